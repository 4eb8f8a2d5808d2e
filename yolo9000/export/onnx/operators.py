"""Our operators in ONNX's terms, for those whose PyTorch twins loop on their data and so cannot be traced."""

from collections.abc import Callable
from typing import Any

import torch
from onnx import TensorProto
from onnxscript import opset18 as op

import yolo9000.ops  # noqa: F401 - registers torch.ops.yolo9000

OPSET = op.version
LOWEST = -1e30
"""The logit of padding. With -inf an ended path would hold NaN, on which int8 calibration fails."""
Value = Any
"""A tensor of the graph that is being built."""


def nms(boxes: Value, scores: Value, iou: float, groups: Value | None) -> Value:
    """`ops.nms`. Each group that is present becomes a class of NonMaxSuppression, in which only its boxes score."""
    count = op.Shape(scores)
    _, ranking = op.TopK(scores, count)
    # Ranks stand in for the scores: they have no ties, and leave 0 free to mean "of another group".
    merit = op.Unsqueeze(op.Cast(op.Range(op.Squeeze(count), 0, -1), to=TensorProto.FLOAT), [0])
    if groups is not None:
        groups = op.Gather(groups, ranking)
        present, *_ = op.Unique(groups)
        merit = op.Where(op.Equal(op.Unsqueeze(present, [1]), groups), merit, 0.0)
    ranked = op.Unsqueeze(op.Gather(boxes, ranking), [0])
    triples = op.NonMaxSuppression(ranked, op.Unsqueeze(merit, [0]), count, [float(iou)], [0.5])
    kept = op.Gather(triples, 2, axis=1)
    return op.Gather(ranking, op.TopK(kept, op.Shape(kept), largest=0)[0])


def tree_descend(logits: Value, children: Value, depth: int, hier: float) -> tuple[Value, Value]:
    """`ops.tree_descend`."""
    return _walk(lambda columns: op.GatherElements(logits, columns, axis=1), logits, children, depth, hier)


def tree_descend_linear(
    features: Value, weight: Value, bias: Value, slots: Value, children: Value, depth: int, hier: float
) -> tuple[Value, Value]:
    """`ops.tree_descend_linear`. It reads only the rows of the groups that it visits."""
    _, count, channels = weight.shape
    first = op.Unsqueeze(op.Mul(slots, count), [1])
    weight, bias, column = op.Reshape(weight, [-1, channels]), op.Reshape(bias, [-1]), op.Unsqueeze(features, [2])

    def logits(columns: Value) -> Value:
        rows = op.Add(first, columns)
        return op.Add(op.Squeeze(op.MatMul(op.Gather(weight, rows), column), [2]), op.Gather(bias, rows))

    return _walk(logits, features, children, depth, hier)


def _walk(
    logits: Callable[[Value], Value], boxes: Value, children: Value, depth: int, hier: float
) -> tuple[Value, Value]:
    """All N `boxes` go down a level together, their groups padded to the widest, W. `logits` maps [N, W] to [N, W]."""
    node = op.Unsqueeze(op.Expand(op.Constant(value_int=-1), op.Shape(boxes, end=1)), [1])  # [N, 1]
    begins, ends = (op.Gather(children, side, axis=1) for side in (0, 1))
    nodes: list[Value] = []
    chances: list[Value] = []
    for level in range(depth):
        begin = op.Gather(begins, op.Add(node, 1))
        size = op.Sub(op.Gather(ends, op.Add(node, 1)), begin)
        if level:
            size = op.Where(op.Less(node, 0), 0, size)  # this path has ended
        places = op.Range(0, op.Clip(op.ReduceMax(size, keepdims=0), 1), 1)
        inside = op.Less(places, size)
        group = op.Where(inside, logits(op.Where(inside, op.Add(begin, places), 0)), LOWEST)
        best = op.ArgMax(group, axis=1)
        chance = op.GatherElements(op.Softmax(group, axis=1), best, axis=1)
        node = op.Add(begin, best)
        if level:
            chance = op.Mul(chance, chances[-1])
            goes_on = op.And(op.Greater(size, 0), op.Greater(chance, float(hier)))
            node, chance = op.Where(goes_on, node, -1), op.Where(goes_on, chance, 0.0)
        nodes.append(node)
        chances.append(chance)
    return op.Concat(*nodes, axis=1), op.Concat(*chances, axis=1)


TRANSLATIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.ops.yolo9000.nms.default: nms,
    torch.ops.yolo9000.tree_descend.default: tree_descend,
    torch.ops.yolo9000.tree_descend_linear.default: tree_descend_linear,
}
