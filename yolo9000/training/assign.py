"""Which predictors answer for each true box, and which may not be called background."""

from typing import NamedTuple

import torch
from torch import Tensor

from yolo9000.models.network import Network, Predictions
from yolo9000.training.batches import Targets

IGNORED_OVERLAP = 0.5
"""As in scoring: a box is excused if its IoU with a difficult box, or its share inside a crowd, is above this."""


class Assignment(NamedTuple):
    """N predictors and the boxes that they answer for."""

    images: Tensor
    predictors: Tensor
    targets: Tensor
    """[N], rows of `Targets.boxes`."""
    iou: Tensor
    """[N], of the predicted box with the true one."""
    excused: Tensor
    """[B, P]: too near a true or ignored box to be background."""
    best_iou: Tensor
    """[B, P], with any box of the image."""


@torch.no_grad()
def assign(network: Network, predictions: Predictions, targets: Targets) -> Assignment:
    batch, count = predictions.objectness.shape
    iou, inside = _overlaps(predictions.boxes[targets.images], targets.boxes[:, None])  # [T, P]
    best_iou = _per_image(iou, targets.images, batch)
    on_ignored = torch.where(targets.crowd[:, None], inside, iou) * targets.ignored[:, None]
    excused = _per_image(on_ignored, targets.images, batch) > IGNORED_OVERLAP
    excused |= best_iou > network.body.excused_iou

    rows, predictors = _candidates(network, predictions, targets.boxes)
    excused[targets.images[rows], predictors] = True
    real = ~targets.ignored[rows]
    rows, predictors = rows[real], predictors[real]

    # A predictor that several boxes claim goes to the one that it already fits best.
    by_fit = iou[rows, predictors].argsort(descending=True, stable=True)
    claims, order = (targets.images[rows] * count + predictors)[by_fit].sort(stable=True)
    winners = by_fit[order[claims.diff(prepend=claims.new_tensor([-1])) > 0]]
    rows, predictors = rows[winners], predictors[winners]
    return Assignment(targets.images[rows], predictors, rows, iou[rows, predictors], excused, best_iou)


def _candidates(network: Network, predictions: Predictions, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs of a box and a predictor whose cell can reach the box's centre and whose anchor suits its shape.

    For the paper's networks that is one cell and the one best anchor.
    """
    body, anchors = network.body, network.anchors  # [S, A, 2]
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2])[:, None, None]
    shape_iou, _ = _overlaps(*(torch.cat([torch.zeros_like(wh), wh], dim=-1) for wh in (sides, anchors)))
    suits = torch.maximum(sides / anchors, anchors / sides).amax(-1) < body.anchor_ratio  # [T, S, A]
    suits.flatten(1).scatter_(1, shape_iou.flatten(1).argmax(1, keepdim=True), True)

    predictors, valid, first = [], [], 0
    for scale, (raw, stride) in enumerate(zip(predictions.raw, body.strides, strict=True)):
        height, width = raw.shape[2:]
        steps = torch.arange(round(body.scale_xy[scale]), device=boxes.device)
        neighbours, slots = torch.cartesian_prod(steps, steps), torch.arange(raw.shape[1] // 5, device=boxes.device)
        x, y = ((centres / stride - (len(steps) - 1) / 2).floor().long()[:, None] + neighbours).unbind(-1)
        on_grid = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        predictors.append((first + (y * width + x)[..., None] * len(slots) + slots).flatten(1))
        valid.append((on_grid[..., None] & suits[:, scale, None, : len(slots)]).flatten(1))
        first += height * width * len(slots)
    rows, columns = torch.cat(valid, dim=1).nonzero(as_tuple=True)
    return rows, torch.cat(predictors, dim=1)[rows, columns]


def _overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU of boxes [..., 4] that broadcast, and the share of `a` that lies in `b`."""
    width, height = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).relu_().unbind(-1)
    area_a, area_b = ((box[..., 2] - box[..., 0]) * (box[..., 3] - box[..., 1]) for box in (a, b))
    common = width * height
    return common / (area_a + area_b - common), common / area_a.clamp(min=1e-9)


def _per_image(values: Tensor, images: Tensor, batch: int) -> Tensor:
    """The largest of `values` [T, P] within each image, [B, P]."""
    largest = values.new_zeros(batch, values.shape[1])
    return largest.scatter_reduce_(0, images[:, None].expand_as(values), values, "amax")
