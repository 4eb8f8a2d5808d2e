"""The default model's class head, against the plain sums that it stands for."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wordtree import WordTree
from yolo9000.models.classifiers import Picks
from yolo9000.models.prior import PriorClassifier, prior_rows
from yolo9000.models.scene import Scene
from yolo9000.models.spec import Spec


class Votes:
    """Stands for a scene whose classifier gives these probabilities."""

    def __init__(self, p):
        self.p = p

    def logits(self, images, boxes):
        return self.p.log()


def picks_with(p, features=None):
    zeros = torch.zeros(len(p), dtype=torch.long)
    return Picks(
        torch.zeros(len(p), 4) if features is None else features, zeros, zeros, torch.zeros(len(p), 4), Votes(p)
    )


@st.composite
def specs(draw):
    """A random forest, in which every leaf and some inner nodes have rows."""
    count = draw(st.integers(1, 25))
    parent_of = {str(i): None if (up := draw(st.integers(-1, i - 1))) < 0 else str(up) for i in range(count)}
    tree = WordTree.from_parents(parent_of, {node_id: [node_id] for node_id in parent_of})
    sizes = [draw(st.integers(int(node in tree.leaves), 3)) for node in range(count)]
    rows = iter(draw(st.permutations(range(0, 2 * sum(sizes), 2))))
    prior = {node_id: [next(rows) for _ in range(size)] for node_id, size in zip(tree.ids, sizes, strict=True) if size}
    return Spec("none", tree, 32, prior=prior, learned=draw(st.lists(st.sampled_from(tree.ids), unique=True)))


@given(specs(), st.integers(0, 99))
def test_untrained_a_node_has_the_mass_of_the_rows_beneath_it(spec, seed):
    tree, rows = spec.tree, prior_rows(spec)
    p = torch.randn(3, len(rows), generator=torch.Generator().manual_seed(seed)).mul(2).softmax(1)
    beneath = [
        [rows.index(row) for kin in tree.subtree(node) for row in spec.prior.get(tree.ids[kin], [])]
        for node in range(len(tree))
    ]
    expected = torch.stack([p[:, columns].sum(1) for columns in beneath], dim=1)
    torch.testing.assert_close(PriorClassifier(spec, 4).log_probs(picks_with(p), range(len(tree))).exp(), expected)


@given(specs(), st.integers(0, 99), st.sampled_from([0.5, 0.7]))
def test_descent_ends_at_the_deepest_node_above_hier(spec, seed, hier):
    torch.manual_seed(seed)
    classifier = PriorClassifier(spec, 4)
    for parameter in classifier.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    picks = picks_with(torch.randn(5, len(prior_rows(spec))).mul(3).softmax(1), torch.randn(5, 4))
    everything = classifier.log_probs(picks, range(len(spec.tree))).exp().detach()
    for p, path, path_p in zip(everything, *classifier.descend(picks, hier), strict=True):
        best_root = int(p[: len(spec.tree.roots)].argmax())
        deepest = max((p > hier).nonzero().flatten().tolist(), default=best_root)
        assert path[path >= 0].tolist() == list(spec.tree.path(deepest))
        torch.testing.assert_close(path_p[path >= 0], p[path[path >= 0]])


def test_an_ordinary_bicycle_is_not_forced_to_be_a_kind_of_one():
    tree = WordTree.flat(["bicycle"]).graft([("bicycle", "tandem")])
    classifier = PriorClassifier(Spec("none", tree, 32, prior={"bicycle": [0], "bicycle/tandem": [1]}), 4)
    paths, _ = classifier.descend(picks_with(torch.tensor([[0.9, 0.1], [0.1, 0.9]])), hier=0.05)
    assert paths.tolist() == [[0, -1], [0, 1]]


def test_training_cannot_touch_a_node_outside_the_learned_list():
    tree = WordTree.flat(["dog", "fish", "harp"])
    classifier = PriorClassifier(
        Spec("none", tree, 32, prior={"dog": [0], "fish": [1], "harp": [2]}, learned=["dog"]), 4
    )
    torch.nn.init.normal_(classifier.weight)
    _, fish, harp = classifier.log_probs(picks_with(torch.tensor([[0.2, 0.6, 0.2]]), torch.ones(1, 4)), [0, 1, 2])[0]
    assert (fish - harp).exp().item() == pytest.approx(3)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 5))
def test_pooling_is_the_mean_over_the_boxs_pixels(seed, height, width):
    rng = np.random.default_rng(seed)
    features = torch.from_numpy(rng.normal(size=(2, 3, height, width))).float()
    size = np.array([width, height]) * 4
    low = rng.integers(0, size - 3)
    (x1, y1), (x2, y2) = low, rng.integers(low + 4, size + 1)
    scene = Scene(features, (height * 4, width * 4), torch.nn.Linear(3, 1))
    pixels = features.repeat_interleave(4, 2).repeat_interleave(4, 3)
    pooled = scene.pool(torch.tensor([1]), torch.tensor([[x1, y1, x2, y2]], dtype=torch.float32))
    torch.testing.assert_close(pooled[0], pixels[1, :, y1:y2, x1:x2].mean((1, 2)))


def test_a_speck_or_a_box_off_the_map_takes_the_nearest_cell():
    features = torch.arange(4.0).view(1, 1, 2, 2)
    boxes = torch.tensor([[48.0, 16, 48, 16], [-90, 80, -50, 99]])
    assert Scene(features, (64, 64), torch.nn.Linear(1, 1)).pool(torch.tensor([0, 0]), boxes).tolist() == [[1], [2]]
