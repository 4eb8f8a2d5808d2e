"""Greedy non-maximum suppression."""

import torch
from torch import Tensor

from yolo9000.errors import InputError
from yolo9000.ops.backend import define, launch, needs_operator
from yolo9000.ops.checks import FLOATS, INDICES, check


def nms(boxes: Tensor, scores: Tensor, iou: float, groups: Tensor | None = None) -> Tensor:
    """Returns the indices of the boxes [N, 4], xyxy, that no better kept box overlaps by more than `iou`.

    They come best first, and the earlier of two equal `scores` [N] is the better. Boxes compete only within their
    group, int64 [N] of any values: the image for one box an object, or `image * K + class` for one a class.
    """
    if not 0 <= iou <= 1:
        raise InputError(f"iou must be from 0 to 1, not {iou}")
    run = _operator if needs_operator(boxes) else nms_twin
    return run(boxes, scores, iou, groups)


def nms_twin(boxes: Tensor, scores: Tensor, iou: float, groups: Tensor | None) -> Tensor:
    _check(boxes, scores, groups)
    device, scores, groups = boxes.device, scores.cpu(), None if groups is None else groups.cpu()
    low, high = boxes.detach().float().cpu().split(2, dim=1)  # a loop like this one is slower on a GPU
    areas = (high - low).prod(dim=1)
    kept = torch.zeros_like(scores, dtype=torch.bool)
    rest = ranking = scores.argsort(descending=True, stable=True)
    while len(rest):
        best, rest = rest[0], rest[1:]
        kept[best] = True
        common = (high[rest].minimum(high[best]) - low[rest].maximum(low[best])).clamp(min=0).prod(dim=1)
        overlaps = (common / (areas[best] + areas[rest] - common)).double() > iou
        rest = rest[~(overlaps if groups is None else overlaps & (groups[rest] == groups[best]))]
    return ranking[kept[ranking]].to(device)


def _check(boxes: Tensor, scores: Tensor, groups: Tensor | None) -> None:
    check(boxes=(boxes, FLOATS, ("N", 4)), scores=(scores, FLOATS, ("N",)), groups=(groups, INDICES, ("N",)))


def _fake(boxes: Tensor, scores: Tensor, iou: float, groups: Tensor | None) -> Tensor:
    _check(boxes, scores, groups)
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


def _run(boxes: Tensor, scores: Tensor, iou: float, groups: Tensor | None) -> Tensor:
    _check(boxes, scores, groups)
    if boxes.is_cpu:
        indices = torch.empty_like(scores, dtype=torch.int64)
        return indices.resize_(launch("nms", boxes, scores, iou, groups, indices))

    # On a GPU torch does the sorting, and lends the kernel its workspace. The last line alone waits for the device.
    # That sort goes by bits, so it gets one kind of zero, and no NaN: those rank first, as they do on a CPU.
    scores = scores.float().nan_to_num(nan=torch.inf, neginf=-torch.inf) + 0
    order = ranking = scores.argsort(descending=True, stable=True)
    if groups is not None:
        groups, by_group = groups[ranking].sort(stable=True)
        order = ranking[by_group]
    workspace, kept = order.new_zeros(len(order) // 32 + 2), torch.empty_like(order, dtype=torch.bool)
    launch("nms_sorted", boxes, order, iou, groups, workspace, kept)
    return ranking[kept[ranking]]


_operator = define("nms(Tensor boxes, Tensor scores, float iou, Tensor? groups) -> Tensor", _fake, _run)
