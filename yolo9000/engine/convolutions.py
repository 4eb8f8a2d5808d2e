"""Convolutions for inference alone. On x86 each is one call of oneDNN, on weights already in its kernels' order."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000 import ops
from yolo9000.ops import winograd
from yolo9000.ops.checks import CHANNEL_STEP

ONEDNN = torch.ops.mkldnn
_POST_OPERATIONS: dict[type, str] = {
    nn.SiLU: "swish",
    nn.ReLU: "relu",
    nn.LeakyReLU: "leaky_relu",
    nn.Sigmoid: "sigmoid",
}
ACTIVATIONS = tuple(_POST_OPERATIONS)
"""Those that can be part of a convolution."""

WINOGRAD_CHANNELS, WINOGRAD_CELLS = 128, 11 * 11
"""With fewer channels the transforms cost more than they save, and with fewer cells reading the larger weights does."""


class Window(NamedTuple):
    padding: Any
    stride: Any
    dilation: Any
    groups: int


def has_onednn(tensor: Tensor) -> bool:
    return tensor.is_cpu and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def fused_conv(conv: nn.Conv2d, norm: Any, activation: nn.Module | None, dtype: torch.dtype) -> nn.Module:
    """One layer for a convolution, its batch norm if any, and its activation, computed in `dtype`."""
    window = Window(conv.padding, conv.stride, conv.dilation, conv.groups)
    if (
        (conv.kernel_size, window) == ((3, 3), Window((1, 1), (1, 1), (1, 1), 1))
        and all(count >= WINOGRAD_CHANNELS and count % CHANNEL_STEP == 0 for count in conv.weight.shape[:2])
        and isinstance(activation, nn.LeakyReLU)
        and has_onednn(conv.weight)
        and ops.has_native()
    ):
        return WinogradConv(conv, norm, activation, window, dtype)
    return DirectConv(*_folded(conv, norm), activation, window, dtype)


class DirectConv(nn.Module):
    def __init__(
        self, weight: Tensor, bias: Tensor | None, activation: nn.Module | None, window: Window, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self._dtype, self._onednn, self._window, self._activation = dtype, has_onednn(weight), window, activation
        self._weight = weight.to(dtype, memory_format=torch.preserve_format if self._onednn else torch.channels_last)
        self._bias = bias if bias is None or self._onednn else bias.to(dtype)
        slope = [activation.negative_slope] if isinstance(activation, nn.LeakyReLU) else []
        self._post = _POST_OPERATIONS.get(type(activation), "none"), slope, ""
        self._by_shape: dict[torch.Size, Tensor] = {}
        self._by_order: dict[bytes, Tensor] = {}

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype is not self._dtype:
            x = x.to(self._dtype)
        if self._onednn:
            weight = self._by_shape.get(x.shape)
            weight = self._pack(x.shape) if weight is None else weight
            return ONEDNN._convolution_pointwise.default(x, weight, self._bias, *self._window, *self._post)
        x = F.conv2d(x, self._weight, self._bias, **self._window._asdict())
        return self._activation(x) if self._activation else x

    __call__: Any = forward  # it has no hooks, and there are hundreds of these in a pass

    def _pack(self, shape: torch.Size) -> Tensor:
        """oneDNN's order depends on the input's shape, but most shapes agree, and they share one copy."""
        packed = ONEDNN._reorder_convolution_weight(self._weight, *self._window, shape)
        order = ONEDNN._get_mkldnn_serialized_md(packed).numpy().tobytes()
        return self._by_shape.setdefault(shape, self._by_order.setdefault(order, packed))


class WinogradConv(nn.Module):
    """Darknet's wide 3 x 3 layers, in 4/9 of the multiplications. Either form of the weights is made on first use."""

    def __init__(
        self, conv: nn.Conv2d, norm: Any, activation: nn.LeakyReLU, window: Window, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self._conv, self._norm, self._activation, self._window, self._dtype = conv, norm, activation, window, dtype

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if height * width < WINOGRAD_CELLS:
            return self._direct(x)
        multiply, bias = self._transformed
        tiles = winograd.spread(x.to(self._dtype).permute(0, 2, 3, 1))
        row = tiles.view(1, 1, -1, tiles.shape[3]).permute(0, 3, 1, 2)
        products = multiply(row).permute(0, 2, 3, 1).reshape(*tiles.shape[:3], -1)
        return winograd.collect(products, bias, self._activation.negative_slope, height, width).permute(0, 3, 1, 2)

    @cached_property
    def _direct(self) -> DirectConv:
        return DirectConv(*_folded(self._conv, self._norm), self._activation, self._window, self._dtype)

    @cached_property
    def _transformed(self) -> tuple[DirectConv, Tensor]:
        weight, bias = _folded(self._conv, self._norm)
        pointwise = Window((0, 0), (1, 1), (1, 1), 16)
        return DirectConv(winograd.grouped_weight(weight), None, None, pointwise, self._dtype), bias


@torch.no_grad()
def _folded(conv: nn.Conv2d, norm: Any) -> tuple[Tensor, Tensor]:
    weight, bias = conv.weight, conv.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias
    if norm is not None:
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        weight, bias = nn.utils.fuse_conv_bn_weights(weight, bias, *statistics)
    return weight.detach(), bias.detach()
