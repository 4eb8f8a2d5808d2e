"""The default model before its training, and as it ships."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch
from timm.data import ImageNetInfo

import wordtree
from yolo9000.data import open_dataset
from yolo9000.models.checkpoint import Checkpoint, locate, own_weights
from yolo9000.models.network import Network
from yolo9000.models.spec import Spec
from yolo9000.training.start import PERSON, fitted_anchors

BACKBONE = "tf_efficientnetv2_s.in21k"


def write_untrained(detection: list[Path], out: Path) -> None:
    """The default tree, the backbone's prior over it, anchors for the data, and a random head. Needs WordNet."""
    tree = wordtree.default_tree()
    # The tree's own synsets, and the well-populated ones that it leaves out: each kind of person votes for "person".
    wanted = {*tree.ids, *ImageNetInfo("imagenet-12k").label_names()}
    rows = {
        synset: row for row, synset in enumerate(ImageNetInfo("imagenet-21k-goog").label_names()) if synset in wanted
    }
    prior = defaultdict(list)
    for row, node in zip(rows.values(), wordtree.nearest_nodes(tree, list(rows)), strict=True):
        if node is not None:
            prior[tree.ids[node]].append(row)

    spec = Spec(BACKBONE, tree, 416, published=True, prior=dict(prior), stops=[PERSON])
    spec = replace(spec, anchors=fitted_anchors(spec, [open_dataset(path, "train") for path in detection]))
    torch.manual_seed(0)
    Checkpoint(spec, own_weights(Network(spec))).save(out)


def write_shipped(run: Path, out: Path) -> None:
    """The run's weights with their kernels in half precision, which halves the file."""
    trained = Checkpoint.read(locate(run))
    weights = {name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in trained.weights.items()}
    replace(trained, weights=weights).save(out)
