"""A map in eight bits, scaled to its own range, so that nothing needs calibrating."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from yolo9000.ops.backend import launch, runs_natively


def quantise(x: Tensor, border: int) -> tuple[Tensor, float, int]:
    """uint8 levels, a step and a zero level: `(levels - zero) * step` is about x, with `border` zeros around it.

    `x` is [H, W, C], contiguous float32 or bfloat16, and C is a multiple of 16.
    """
    if not (x.is_cpu and runs_natively(x)):
        return quantise_twin(x, border)
    height, width, channels = x.shape
    levels = x.new_empty(height + 2 * border, width + 2 * border, channels, dtype=torch.uint8)
    step, zero = launch("quantise", x, border, levels)
    return levels, step, zero


def quantise_twin(x: Tensor, border: int) -> tuple[Tensor, float, int]:
    low, high = min(float(x.min()), 0), max(float(x.max()), 0)
    step = max((high - low) / 254, torch.finfo(torch.float32).tiny)
    zero = int(0.5 - low / step)
    return (pad(x.float(), (0, 0, *[border] * 4)) / step + (zero + 0.5)).to(torch.uint8), step, zero
