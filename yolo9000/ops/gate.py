"""EfficientNet's squeeze and excitation in one step. As PyTorch's layers, it costs more to start than to compute."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo9000.ops.backend import launch, runs_natively


def gate_channels(x: Tensor, reduce: Tensor, reduce_bias: Tensor, expand: Tensor, expand_bias: Tensor) -> Tensor:
    """Scales the channels of x [B, cells, C] by a function of their means. It has no gradient.

    `reduce` and `expand` are both [S, C]. All are contiguous float32 or bfloat16, and C is a multiple of 16.
    """
    if not (x.is_cpu and runs_natively(x)):
        return gate_channels_twin(x, reduce, reduce_bias, expand, expand_bias)
    gated = torch.empty_like(x)
    launch("gate_channels", x, reduce, reduce_bias, expand, expand_bias, gated)  # the dispatcher would double its time
    return gated


def gate_channels_twin(x: Tensor, reduce: Tensor, reduce_bias: Tensor, expand: Tensor, expand_bias: Tensor) -> Tensor:
    hidden = F.silu(x.float().mean(1, keepdim=True) @ reduce.float().T + reduce_bias)
    return (x * (hidden @ expand.float() + expand_bias).sigmoid()).to(x.dtype)
