"""The network that a fine-tune trains: a graft, the model's own, or a new one for the new classes alone."""

from dataclasses import replace
from functools import reduce
from itertools import accumulate, chain, pairwise

import torch

import wordtree
from wordtree import WordTree
from yolo9000.errors import InputError
from yolo9000.finetuning.classes import grow, stem
from yolo9000.finetuning.material import Material
from yolo9000.finetuning.options import Options
from yolo9000.models.checkpoint import Checkpoint
from yolo9000.models.darknet.fitting import is_darknet
from yolo9000.models.network import Network
from yolo9000.models.parts import weighted_layers
from yolo9000.training.settings import Settings
from yolo9000.training.start import Start, fitted_anchors, network_for, read_earlier

CLASSIFIER_IMGSZ = 224
FROZEN_WITHOUT_TRUNK = 0.15
"""The share of any other pretrained backbone that stays fixed: about what the default one's trunk is."""


def starting_point(options: Options, settings: Settings, material: Material) -> Start:
    base = None if options.backbone else read_earlier(settings, partial=False)
    known = reduce(WordTree.merged, (x.spec.tree for x in (base, *base.grafts))) if base else wordtree.default_tree()
    tree, classes = grow(stem(known, options.under) if options.under else None, material.training)

    def network(earlier: Checkpoint | None, tree: WordTree) -> Network:
        return network_for(settings, earlier, tree, classes, material.detection, material.classification)

    if base is None:
        return Start(network(None, tree), classes)
    if options.full:
        if base.grafts:
            raise InputError("--full trains one network, and this model has grafts: start from the one it grew from")
        return Start(network(base, known.merged(tree)), classes)
    if not material.detection:
        return Start(network(_as_classifier(base), tree), classes)

    if not base.spec.anchors:
        raise InputError("a graft needs a detector to grow on, and this model is a classifier: add --full")
    if taken := [id_ for id_ in chain(*classes) if id_ in known and not tree.children(tree.index(id_))]:
        raise InputError(
            f"the model already has {known.describe(known.index(taken[0]))}: choose another --under, or start from "
            "the model without it, with all the data at once"
        )
    graft = network(_without_classes(base), tree)
    graft.spec = replace(graft.spec, resize=base.spec.resize, overview=not is_darknet(base.spec))  # of the same input
    _refit_anchors(graft, material)
    return Start(graft, classes, base)


def frozen_share(network: Network, pretrained: bool) -> float:
    """The share of the backbone's layers that stay fixed by default."""
    if trunk := network.trunk():
        return pretrained * len(weighted_layers(trunk)) / len(weighted_layers(network.body.backbone))
    return pretrained * FROZEN_WITHOUT_TRUNK


def _without_classes(base: Checkpoint) -> Checkpoint:
    """Its body and box heads, to go under a plain linear class head."""
    weights = {name: tensor for name, tensor in base.weights.items() if not name.startswith("classifier.")}
    return Checkpoint(replace(base.spec, prior={}, learned=[], stops=[], boxed=[]), weights)


def _as_classifier(base: Checkpoint) -> Checkpoint:
    body = _without_classes(base)
    return replace(body, spec=replace(body.spec, anchors=[], imgsz=CLASSIFIER_IMGSZ))


@torch.no_grad()
def _refit_anchors(network: Network, material: Material) -> None:
    """Fit as many anchors to the new boxes, and shift the heads so that they still predict the boxes they did."""
    spec, counts = network.spec, [len(scale) for scale in network.spec.anchors]
    fitted = list(chain(*fitted_anchors(spec, material.detection, max(counts) * len(counts))))
    anchors = [fitted[start:end] for start, end in pairwise([0, *accumulate(counts)])]
    for head, old, new in zip(network.box_heads, network.anchors, map(torch.tensor, anchors), strict=True):
        head.get_parameter("bias").view(-1, 5)[:, 2:4] += (old[: len(new)] / new).log()
        old[: len(new)] = new
    network.spec = replace(spec, anchors=anchors)
