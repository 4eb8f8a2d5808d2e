"""From a network's predictions to a few named boxes.

A score is objectness times probabilities, so it cannot exceed objectness. Boxes below `conf` are therefore dropped
before any is classified, and the result is the same as if every class of every cell had been computed.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from yolo9000 import ops
from yolo9000.inference.classes import ClassList
from yolo9000.inference.options import DetectOptions
from yolo9000.models.classifiers import TreeClassifier
from yolo9000.models.network import Predictions

CHUNK = 512
"""Boxes classified at once. It bounds the memory when `conf` lets thousands through."""
CLASSIFY_BOXES = 8
"""The boxes that vote when a detector classifies a whole picture."""


class Found(NamedTuple):
    """N boxes of a batch, image by image and best first."""

    images: Tensor
    boxes: Tensor
    """[N, 4], xyxy in input pixels."""
    scores: Tensor
    labels: Tensor
    """[N]: nodes from `by_descent`, places in the list from `by_class`."""
    path_probs: Tensor
    """[N, depth]"""


def by_descent(predictions: Predictions, classifier: TreeClassifier, options: DetectOptions, hidden: Tensor) -> Found:
    """One box an object, named as deep as `hier` allows but never with a node that `hidden` [C] marks.

    Here the score is the objectness, so even NMS can come before the classifier.
    """
    images, predictors = (predictions.objectness >= options.conf).nonzero(as_tuple=True)
    boxes, scores = predictions.boxes[images, predictors], predictions.objectness[images, predictors]
    kept = _best_of_each_image(ops.nms(boxes, scores, options.iou, images), images, predictions, options.max_det)

    chunks = (predictions.pick(images[chunk], predictors[chunk]) for chunk in _chunks(kept))
    paths, p = map(torch.cat, zip(*(classifier.descend(picks, options.hier) for picks in chunks), strict=True))
    shown = (paths >= 0) & ~hidden[paths]
    nodes = paths.gather(1, shown.sum(1, keepdim=True) - 1).squeeze(1)
    return Found(images[kept], boxes[kept], scores[kept], nodes, p * shown)


def by_class(predictions: Predictions, classifier: TreeClassifier, options: DetectOptions, classes: ClassList) -> Found:
    """Each box under every class of the list whose score, objectness times probability, reaches `conf`."""
    places, paths = (torch.from_numpy(a).to(predictions.boxes.device) for a in (classes.places, classes.paths))
    parts = []
    for chunk in _chunks((predictions.objectness >= options.conf).nonzero()):
        images, predictors = chunk.unbind(1)
        picks = predictions.pick(images, predictors)
        p = torch.nn.functional.pad(classifier.log_probs(picks, classes.needed).exp(), (0, 1))
        scores = predictions.objectness[images, predictors, None] * p[:, places]
        rows, labels = (scores >= options.conf).nonzero(as_tuple=True)
        parts.append((images[rows], picks.boxes[rows], scores[rows, labels], labels, p[rows[:, None], paths[labels]]))

    found = Found(*map(torch.cat, zip(*parts, strict=True)))
    kept = ops.nms(found.boxes, found.scores, options.iou, found.images * len(places) + found.labels)
    kept = _best_of_each_image(kept, found.images, predictions, options.max_det)
    return Found(*(column[kept] for column in found))


def whole_image(predictions: Predictions, classifier: TreeClassifier, classes: ClassList) -> Tensor:
    """The probability [B, U] of `classes.needed` for each image: its surest boxes' mean, weighted by objectness."""
    objectness, p = _surest_boxes(predictions, classifier, classes)
    return (torch.nn.functional.normalize(objectness, p=1, dim=1, eps=1e-30)[..., None] * p).sum(1)


def presence(predictions: Predictions, classifier: TreeClassifier, classes: ClassList) -> Tensor:
    """The best score [B, U] that any box has for `classes.needed`. Unlike `whole_image`, it can be low for all."""
    objectness, p = _surest_boxes(predictions, classifier, classes)
    return (objectness[..., None] * p).amax(1)


def _surest_boxes(predictions: Predictions, classifier: TreeClassifier, classes: ClassList) -> tuple[Tensor, Tensor]:
    """The objectness [B, N] of each image's surest boxes, and their probabilities [B, N, U]."""
    objectness, predictors = predictions.objectness.topk(min(CLASSIFY_BOXES, predictions.objectness.shape[1]))
    images = torch.arange(len(objectness), device=objectness.device).repeat_interleave(objectness.shape[1])
    p = classifier.log_probs(predictions.pick(images, predictors.flatten()), classes.needed).exp()
    return objectness, p.unflatten(0, objectness.shape)


def _chunks(rows: Tensor) -> tuple[Tensor, ...]:
    """An exported graph cannot loop over a number of chunks that depends on the picture."""
    return (rows,) if torch.compiler.is_exporting() else rows.split(CHUNK)


def _best_of_each_image(ranked: Tensor, images: Tensor, predictions: Predictions, limit: int) -> Tensor:
    """Regroup the rows `ranked`, which are best first, by image, and keep `limit` of each."""
    if len(predictions.boxes) == 1:
        return ranked[:limit]
    owners, order = images[ranked].sort(stable=True)
    rank = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
    return ranked[order[rank < limit]]
