"""Naming a box: from the roots down, always to the likeliest child."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from yolo9000.ops.backend import define, needs_operator
from yolo9000.ops.checks import FLOATS, INDICES, check
from yolo9000.ops.layout import TreeLayout


def tree_descend(logits: Tensor, layout: TreeLayout, hier: float) -> tuple[Tensor, Tensor]:
    """Follows the best child while its absolute probability is above `hier`, given logits [N, C].

    Returns each path's nodes, int64 [N, depth] padded with -1, and their absolute probabilities, padded with 0.
    The best root is always taken, and the first node wins a tie. There is no gradient.
    """
    run = _dense_operator if needs_operator(logits) else tree_descend_twin
    return run(logits.detach(), layout.children, layout.depth, hier)


def tree_descend_linear(
    features: Tensor, weight: Tensor, bias: Tensor, slots: Tensor, layout: TreeLayout, hier: float
) -> tuple[Tensor, Tensor]:
    """`tree_descend` on `logits[n] = weight[slots[n]] @ features[n] + bias[slots[n]]`, for the visited groups only.

    `features` is [N, D], `weight` [K, C, D], `bias` [K, C] and `slots` int64 [N].
    A slot that is not from 0 to K - 1 gives an empty path.
    """
    run = _linear_operator if needs_operator(features) else tree_descend_linear_twin
    return run(features.detach(), weight.detach(), bias.detach(), slots, layout.children, layout.depth, hier)


def tree_descend_twin(logits: Tensor, children: Tensor, depth: int, hier: float) -> tuple[Tensor, Tensor]:
    nodes, p = _dense_outputs(logits, children, depth, hier)
    everyone = torch.arange(len(logits), device=logits.device)
    _walk(lambda rows, group: logits[rows, group].float(), everyone, children, hier, nodes.fill_(-1), p.zero_())
    return nodes, p


def tree_descend_linear_twin(
    features: Tensor, weight: Tensor, bias: Tensor, slots: Tensor, children: Tensor, depth: int, hier: float
) -> tuple[Tensor, Tensor]:
    def logits(slot: int, rows: Tensor, group: slice) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return features[rows].float() @ weight[slot, group].float().T + bias[slot, group].float()

    nodes, p = _linear_outputs(features, weight, bias, slots, children, depth, hier)
    nodes, p = nodes.fill_(-1), p.zero_()
    for slot in range(len(weight)):
        _walk(partial(logits, slot), (slots == slot).nonzero()[:, 0], children, hier, nodes, p)
    return nodes, p


def _walk(
    logits: Callable[[Tensor, slice], Tensor], rows: Tensor, children: Tensor, hier: float, nodes: Tensor, p: Tensor
) -> None:
    """Writes the paths of `rows`. Rows that have reached the same node take the next step together."""
    pending = [(-1, 0, rows)]
    while pending:
        parent, level, rows = pending.pop()
        begin, end = children[parent + 1].tolist()
        if begin == end:
            continue
        group = logits(rows, slice(begin, end))
        top, best = group.max(dim=1)
        chance = group.softmax(dim=1).amax(dim=1).masked_fill(top.isneginf(), 0)
        if level:
            chance *= p[rows, level - 1]
            rows, best, chance = (values[chance > hier] for values in (rows, best, chance))
        nodes[rows, level], p[rows, level] = begin + best, chance
        pending += [(begin + child, level + 1, rows[best == child]) for child in best.unique().tolist()]


def _dense_outputs(logits: Tensor, children: Tensor, depth: int, hier: float) -> tuple[Tensor, Tensor]:
    check(layout=(children, INDICES, ("C + 1", 2)), logits=(logits, FLOATS, ("N", children.shape[0] - 1)))
    return _paths(logits, depth)


def _linear_outputs(
    features: Tensor, weight: Tensor, bias: Tensor, slots: Tensor, children: Tensor, depth: int, hier: float
) -> tuple[Tensor, Tensor]:
    count = children.shape[0] - 1
    check(
        layout=(children, INDICES, ("C + 1", 2)),
        features=(features, FLOATS, ("N", "D")),
        weight=(weight, FLOATS, ("K", count, "D")),
        bias=(bias, FLOATS, ("K", count)),
        slots=(slots, INDICES, ("N",)),
    )
    return _paths(features, depth)


def _paths(rows: Tensor, depth: int) -> tuple[Tensor, Tensor]:
    shape = rows.shape[0], depth
    return rows.new_empty(shape, dtype=torch.int64), rows.new_empty(shape, dtype=torch.float32)


_REST = "Tensor children, int depth, float hier) -> (Tensor, Tensor)"
_dense_operator = define(f"tree_descend(Tensor logits, {_REST}", _dense_outputs)
_linear_operator = define(
    f"tree_descend_linear(Tensor features, Tensor weight, Tensor bias, Tensor slots, {_REST}", _linear_outputs
)
