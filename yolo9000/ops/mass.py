"""The probability of whole subtrees under a flat softmax."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from yolo9000.ops.backend import define, runs_natively
from yolo9000.ops.checks import FLOATS, INDICES, check


def softmax_mass(logits: Tensor, order: Tensor, spans: Tensor) -> Tensor:
    """The sums [N, K] of softmax(logits [N, R])[:, order] over K spans. It has no gradient.

    `order` [R] is a permutation, and `spans` [2, K] holds the starts and then the ends.
    """
    run = _operator if logits.is_cpu and runs_natively(logits) else softmax_mass_twin
    return run(logits.detach(), order, spans)


def softmax_mass_twin(logits: Tensor, order: Tensor, spans: Tensor) -> Tensor:
    _check(logits, order, spans)
    p = logits.softmax(1, dtype=torch.float32)
    sums = pad(p.index_select(1, order), (1, 0)).cumsum(1, dtype=torch.float64)
    return (sums.index_select(1, spans[1]) - sums.index_select(1, spans[0])).float()


def _check(logits: Tensor, order: Tensor, spans: Tensor) -> None:
    check(logits=(logits, FLOATS, ("N", "R")), order=(order, INDICES, ("R",)), spans=(spans, INDICES, (2, "K")))


def _output(logits: Tensor, order: Tensor, spans: Tensor) -> Tensor:
    _check(logits, order, spans)
    return logits.new_empty(logits.shape[0], spans.shape[1], dtype=torch.float32)


_operator = define("softmax_mass(Tensor logits, Tensor order, Tensor spans) -> Tensor", _output)
