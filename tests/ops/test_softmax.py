import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops import TreeLayout, tree_log_softmax
from yolo9000.ops.softmax import tree_log_softmax_twin

from .cases import INF, NAN, Maker, assert_close, assert_gradients_close, counts, large_layout, layouts, makers, seeds


def twin(logits, layout, absolute=True):
    return tree_log_softmax_twin(logits, layout.parents, layout.groups, layout.levels, absolute)


def hold_to_twin(device, make, layout, rows, absolute):
    logits = make.normal(rows, len(layout), scale=4).requires_grad_()
    own = make.place(logits, device).requires_grad_()
    found, expected = tree_log_softmax(own, layout.to(device), absolute), twin(logits, layout, absolute)
    assert_close(found, expected, rtol=1e-5, atol=1e-5)
    upstream = Maker(make.seed + 1).normal(rows, len(layout))
    found.backward(make.place(upstream, device))
    expected.backward(upstream)
    if NAN not in make.specials and INF not in make.specials:
        assert_gradients_close(own.grad, logits.grad)
    else:  # a group with either has no gradient to speak of, but the others must not suffer
        sound = ~twin(logits.detach(), layout, absolute=False).isnan()
        assert_gradients_close(own.grad.cpu()[sound], logits.grad[sound])
        assert own.grad.cpu()[~sound].isnan().all()


@given(make=makers(-INF, NAN, INF), layout=layouts, rows=counts, absolute=st.booleans())
def test_values_and_gradients_match_the_twin(device, make, layout, rows, absolute):
    hold_to_twin(device, make, layout, rows, absolute)


def test_a_large_tree_on_several_threads(device, two_threads):
    hold_to_twin(device, Maker(0), large_layout(), 37, absolute=True)


def test_a_batch_of_many_rows(device, two_threads):
    hold_to_twin(device, Maker(0), large_layout().restrict(range(0, 9000, 3000)).layout, 300, absolute=True)


@given(seed=seeds, size=st.integers(1, 3000), scale=st.sampled_from([1e-3, 1, 30, 1e4, 1e30]))
def test_a_flat_list_is_an_ordinary_softmax(device, seed, size, scale):
    logits = Maker(seed).normal(2, size, scale=scale)
    found = tree_log_softmax(logits.to(device), TreeLayout([-1] * size).to(device))
    assert_close(found, logits.double().log_softmax(dim=1).float(), rtol=1e-5, atol=1e-5)


@given(layout=layouts.filter(len), seed=seeds)
def test_the_leaves_share_a_probability_of_one(device, layout, seed):
    log_p = tree_log_softmax(Maker(seed).normal(3, len(layout), scale=10).to(device), layout.to(device)).cpu()
    leaves = ~torch.isin(torch.arange(len(layout)), layout.parents)
    assert_close(log_p[:, leaves].exp().sum(dim=1), torch.ones(3))


@given(layout=layouts.filter(len), seed=seeds)
def test_only_the_groups_on_a_labels_path_get_a_gradient(device, layout, seed):
    make = Maker(seed)
    logits, label = make.normal(2, len(layout)).to(device).requires_grad_(), make.integers(0, len(layout)).item()
    tree_log_softmax(logits, layout.to(device))[0, label].backward()
    touched = set(map(tuple, logits.grad.nonzero().tolist()))
    on_path = layout.restrict([label]).columns.tolist()
    assert touched == {(0, node) for node in on_path if (layout.parents == layout.parents[node]).sum() > 1}


def test_a_subtree_can_be_masked_with_minus_infinity(device):
    logits = torch.tensor([[0, -INF, 3, -INF, -INF]], device=device, requires_grad=True)
    log_p = tree_log_softmax(logits, TreeLayout([-1, -1, 0, 1, 1]).to(device))
    log_p[0, 2].backward()
    assert log_p.tolist() == [[0, -INF, 0, -INF, -INF]]
    assert logits.grad.tolist() == [[0] * 5]


def test_a_deep_path_does_not_underflow(device):
    layout = TreeLayout([-1, -1, *np.repeat(np.arange(0, 598, 2), 2)])
    log_p = tree_log_softmax(torch.zeros(1, 600, device=device), layout.to(device))
    assert log_p[0, -1].item() == pytest.approx(-300 * np.log(2), rel=1e-5)


def test_darknets_conditionals_come_back(device, shared):
    folder = shared / "darknet" / "toy-tree"
    parents = np.loadtxt(folder / "toy.tree", usecols=1, dtype=int)
    conditional = torch.from_numpy(np.load(folder / "expected.npy")[..., 5:]).reshape(-1, len(parents))
    shifts = Maker(0).normal(len(conditional), len(parents) + 1, scale=5)[:, parents]
    logits, layout = (conditional.log() + shifts).to(device), TreeLayout(parents).to(device)
    assert_close(tree_log_softmax(logits, layout, absolute=False).exp(), conditional, rtol=0, atol=1e-6)

    absolute = conditional.clone()
    for node in np.flatnonzero(parents >= 0):
        absolute[:, node] *= absolute[:, parents[node]]
    assert_close(tree_log_softmax(logits, layout).exp(), absolute, rtol=0, atol=1e-6)
