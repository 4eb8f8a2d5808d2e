"""The network that a run starts with: new, or a checkpoint's, with a tree that holds all the data's classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import wordtree
from wordtree import WordTree
from yolo9000.darknet.reading import is_cfg, is_darknet_model, read_darknet, read_net
from yolo9000.darknet.weights import read_weights, set_weights
from yolo9000.data import Dataset
from yolo9000.data.anchors import fit_anchors
from yolo9000.data.labels import overrides_for, parse_overrides, unite
from yolo9000.errors import InputError
from yolo9000.media.letterbox import GRID
from yolo9000.models.checkpoint import Checkpoint, locate, own_weights
from yolo9000.models.darknet import cfg
from yolo9000.models.darknet.architectures import ARCHITECTURES
from yolo9000.models.darknet.net import Net
from yolo9000.models.network import Network, anchor_shape
from yolo9000.models.published import has_published_weights
from yolo9000.models.spec import Spec
from yolo9000.training.settings import Settings

PERSON = "n00007846"
MIN_EXAMPLES = 20
"""A class with fewer keeps to the backbone's prior, which has seen hundreds."""


class Start(NamedTuple):
    network: Network
    classes: list[list[str]]
    """For each dataset, the id of each of its classes."""
    stock: Checkpoint | None = None
    """The model on which the network is a graft, if it is one."""


def starting_network(
    settings: Settings, detection: Sequence[Dataset], classification: Sequence[Dataset], val: Dataset | None
) -> Start:
    datasets = [*detection, *classification]
    earlier = None if settings.backbone else read_earlier(settings)
    if earlier and earlier.grafts:
        raise InputError(
            f"{settings.model} has grafts, and training would leave them behind: train the model that it grew from, "
            "or add classes with yolo9000 finetune"
        )
    base = earlier.spec.tree if earlier else wordtree.load(settings.tree) if settings.tree else None
    overrides = parse_overrides(settings.labels)
    for_val_alone = overrides_for([val] if val else [], overrides).keys() - overrides_for(datasets, overrides).keys()
    tree, classes = _united_tree(base, datasets, {k: v for k, v in overrides.items() if k not in for_val_alone})
    if settings.flat:
        ids = list(dict.fromkeys(class_id for part in classes for class_id in part))
        tree = WordTree(ids, [tree.names[tree.index(class_id)] for class_id in ids], [-1] * len(ids))
    return Start(network_for(settings, earlier, tree, classes, detection, classification), classes)


def network_for(
    settings: Settings,
    earlier: Checkpoint | None,
    tree: WordTree,
    classes: list[list[str]],
    detection: Sequence[Dataset],
    classification: Sequence[Dataset],
) -> Network:
    """A network for `tree`, with all of `earlier` that fits it, or else a new one on `settings.backbone`."""
    datasets = [*detection, *classification]
    if earlier:
        imgsz = settings.imgsz or earlier.spec.imgsz + -earlier.spec.imgsz % GRID
        spec = replace(earlier.spec, tree=tree, imgsz=imgsz, resize="letterbox")  # as training shows pictures
    else:
        spec = _new_spec(settings, tree)
    if detection and not spec.anchors:
        spec = replace(spec, imgsz=settings.imgsz or 416)
        spec = replace(spec, anchors=fitted_anchors(spec, detection, settings.anchors))
    elif settings.anchors:
        raise InputError("--anchors is for a new detector; a trained one keeps its own, and a classifier has none")

    counted = [dict(zip(ids, dataset.counts(), strict=True)) for ids, dataset in zip(classes, datasets, strict=True)]
    boxed = {class_id for counts in counted[: len(detection)] for class_id, count in counts.items() if count}
    spec = replace(spec, boxed=sorted({*spec.boxed, *boxed}), learned=_learned(spec, counted))
    spec = replace(spec, stops=_stops(spec, {*spec.stops, *spec.boxed, *chain(*classes)}))

    torch.manual_seed(settings.seed)
    network = Network(spec)
    if earlier:
        _inherit(network, earlier)
    elif settings.weights:
        _take_hidden_layers(network, read_net(settings.backbone), settings.weights)
    return network


def fitted_anchors(spec: Spec, detection: Sequence[Dataset], count: int | None = None) -> list[list[list[float]]]:
    """k-means anchors for a detector on `spec`'s backbone, the smallest at the finest scale."""
    scales, usual = anchor_shape(spec)
    if (count or usual) % scales:
        raise InputError(f"{spec.backbone} predicts at {scales} scales, so --anchors must be a multiple of {scales}")
    sizes = np.concatenate([dataset.box_sizes() for dataset in detection]) * spec.imgsz
    return fit_anchors(sizes, count or usual).reshape(scales, -1, 2).astype(float).round(1).tolist()


def read_earlier(settings: Settings, partial: bool = True) -> Checkpoint:
    """The model that `settings.model` names, in any format. With `partial`, Darknet weights may lack layers."""
    model = settings.model  # a whole path by now, even if it was typed as the name of an architecture
    if not is_darknet_model(model.name if model and not model.exists() else model, settings.weights):
        if settings.names:
            raise InputError("a checkpoint carries its own classes: --names is for a Darknet model")
        earlier = Checkpoint.read(locate(model))
        earlier.network()  # refuses weights that do not fit
        return earlier
    _trainable(model)
    torch.manual_seed(settings.seed)  # for the layers that partial weights lack
    network, _ = read_darknet(model, settings.weights, settings.names, partial=partial)
    return Checkpoint(network.spec, own_weights(network))


def _new_spec(settings: Settings, tree: WordTree) -> Spec:
    name, imgsz = settings.backbone or "", settings.imgsz or 224
    if name in ARCHITECTURES or is_cfg(name):
        return Spec(Path(name).stem, tree, imgsz, cfg=cfg.write(_trainable(name)))
    if settings.weights:
        raise InputError(f"--weights is for Darknet's architectures, and {name} is none: leave it out")
    if not (settings.scratch or has_published_weights(name)):
        raise InputError(f"timm has no weights for {name!r}: check the name, or start from random ones with --scratch")
    return Spec(name, tree, imgsz, published=not settings.scratch)


def _trainable(model: str | Path | None) -> Net:
    net = read_net(model)
    if net.grid != GRID:
        raise InputError(f"{model} runs here but cannot be trained: its input's sides must be free in steps of {GRID}")
    return net


def _take_hidden_layers(network: Network, net: Net, path: Path) -> None:
    """A new model has classes and anchors of its own, so the heads in the file are of no use to it."""
    hidden = {int(index) for index, _ in network.body.backbone.named_children()} - {head.linear for head in net.heads}
    set_weights(network, {i: arrays for i, arrays in read_weights(path, net, partial=True).items() if i in hidden})


def _united_tree(
    base: WordTree | None, datasets: Sequence[Dataset], overrides: dict[str, str]
) -> tuple[WordTree, list[list[str]]]:
    """`base` and the datasets' classes. Unless `base` is a tree of the user's own, they come from the default tree."""
    default = wordtree.default_tree()
    if base is None:
        known = default
    elif base == default or not _grew_from(base, default):
        known = base
    else:
        words = {tree.ids[node]: tree.words(node) for tree in (default, base) for node in range(len(tree))}
        known = WordTree.from_parents(default.parent_ids() | base.parent_ids(), words)
    known, nodes = unite(datasets, known, overrides, graft_unknown=True)
    classes = [[known.ids[node] for node in part] for part in nodes]
    needed = {class_id for ids in (*classes, base.ids if base else ()) for class_id in ids}
    return base if base and len(needed) == len(base) else known.subset(map(known.index, needed)), classes


def _grew_from(tree: WordTree, default: WordTree) -> bool:
    """Whether the trees share nodes and agree on their parents."""
    ours, theirs = tree.parent_ids(), default.parent_ids()
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(ours[node_id] == theirs[node_id] for node_id in shared)


def _learned(spec: Spec, counted: Sequence[dict[str, int]]) -> list[str]:
    """The nodes above and at each class that is well covered, or of which the backbone knows nothing."""
    if not spec.prior:
        return []
    tree = spec.tree
    known = {step for node_id in spec.prior for step in tree.path(tree.index(node_id))}
    learned = set(spec.learned)
    for counts in counted:
        for class_id, count in counts.items():
            if count >= MIN_EXAMPLES or (count and tree.index(class_id) not in known):
                learned.update(tree.ids[step] for step in tree.path(tree.index(class_id)))
    return sorted(learned)


def _stops(spec: Spec, labelled: set[str]) -> list[str]:
    """Person, and each class with a single leaf beneath it, where a softmax would make every horse a sorrel.

    A prior needs only the first rule: it can tell that an object is none of a node's children.
    """
    tree = spec.tree
    leaves_beneath = Counter(step for leaf in tree.leaves for step in tree.path(leaf)[:-1])
    beneath = {class_id: leaves_beneath[tree.index(class_id)] for class_id in labelled}
    return sorted(k for k, leaves in beneath.items() if (leaves and k == PERSON) or (leaves == 1 and not spec.prior))


@torch.no_grad()
def _inherit(network: Network, earlier: Checkpoint) -> None:
    """Take every weight that still has a place. The class head's rows follow their ids to their new places."""
    before, after = (spec.learned if spec.prior else spec.tree.ids for spec in (earlier.spec, network.spec))
    place = {node_id: row for row, node_id in enumerate(after)}
    state = network.state_dict()
    same_features = all(name in earlier.weights for name in own_weights(network) if name.startswith("body."))
    for name, tensor in earlier.weights.items():
        if name in ("classifier.weight", "classifier.bias"):
            if same_features and tensor.shape[2:] == state[name].shape[2:]:
                state[name][:, [place[node_id] for node_id in before]] = tensor.to(state[name].dtype)
        elif name in state:
            state[name].copy_(tensor)
