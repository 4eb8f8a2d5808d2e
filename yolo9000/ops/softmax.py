"""The hierarchical softmax, in log space."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from yolo9000.ops.backend import define, runs_natively
from yolo9000.ops.checks import FLOATS, INDICES, check
from yolo9000.ops.layout import TreeLayout


def tree_log_softmax(logits: Tensor, layout: TreeLayout, absolute: bool = True) -> Tensor:
    """From logits [N, C] to log P(node) [N, C], or to log P(node | parent) if not `absolute`.

    A logit of -inf gives probability 0, even if all its siblings have it too.
    Groups that no upstream gradient touches get a gradient of exactly zero.
    """
    run = _operator if runs_natively(logits) else tree_log_softmax_twin
    return run(logits, layout.parents, layout.groups, layout.levels, absolute)


def tree_log_softmax_twin(logits: Tensor, parents: Tensor, groups: Tensor, levels: Tensor, absolute: bool) -> Tensor:
    _check(logits, parents, groups, levels)
    logits, limits = logits.float(), torch.finfo(torch.float32)
    group = (parents + 1).expand_as(logits)
    zeros = logits.new_zeros(logits.shape[0], len(parents) + 1)
    top = (zeros + limits.min).scatter_reduce(1, group, logits.detach(), "amax")
    shifted = logits - top.gather(1, group)
    log_p = shifted - zeros.scatter_add(1, group, shifted.exp()).gather(1, group).clamp(min=limits.tiny).log()
    if not absolute:
        return log_p
    log_p, jump = pad(log_p, (0, 1)), pad(parents, (0, 1), value=-1)  # column -1 lies above the roots
    for _ in range((len(levels) - 2).bit_length()):  # each pass doubles the length of path that is summed
        log_p, jump = log_p + log_p[:, jump], jump[jump]
    return log_p[:, :-1].contiguous()


def _check(logits: Tensor, parents: Tensor, groups: Tensor, levels: Tensor) -> None:
    check(
        layout=(parents, INDICES, ("C",)),
        groups=(groups, INDICES, ("G", 2)),
        levels=(levels, INDICES, ("L",)),
        logits=(logits, FLOATS, ("N", "C")),
    )


def _output(logits: Tensor, parents: Tensor, groups: Tensor, levels: Tensor, absolute: bool) -> Tensor:
    _check(logits, parents, groups, levels)
    return logits.new_empty(logits.shape, dtype=torch.float32)


def _gradient(d_log_p: Tensor, logits: Tensor, *rest: Any) -> Tensor:
    check(logits=(logits, FLOATS, ("N", "C")), d_log_p=(d_log_p, FLOATS, ("N", "C")))
    return _output(logits, *rest)


def _save(ctx: Any, inputs: tuple, output: Tensor) -> None:
    *tensors, ctx.absolute = inputs
    ctx.save_for_backward(*tensors)


@torch.autograd.function.once_differentiable
def _backward(ctx: Any, d_log_p: Tensor) -> tuple[Tensor | None, ...]:
    return _backward_operator(d_log_p, *ctx.saved_tensors, ctx.absolute), None, None, None, None


_ARGUMENTS = "Tensor logits, Tensor parents, Tensor groups, Tensor levels, bool absolute"
_operator = define(f"tree_log_softmax({_ARGUMENTS}) -> Tensor", _output)
_backward_operator = define(f"tree_log_softmax_backward(Tensor d_log_p, {_ARGUMENTS}) -> Tensor", _gradient)
torch.library.register_autograd("yolo9000::tree_log_softmax", _backward, setup_context=_save)
