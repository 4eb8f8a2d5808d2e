"""Layers for inference alone. On x86 each is one call of oneDNN, on weights that are already in its kernels' order."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ONEDNN = torch.ops.mkldnn
_POST_OPERATIONS = {nn.SiLU: "swish", nn.ReLU: "relu", nn.LeakyReLU: "leaky_relu", nn.Sigmoid: "sigmoid"}
ACTIVATIONS = tuple(_POST_OPERATIONS)
"""Those that can be part of a convolution."""


def has_onednn(tensor: Tensor) -> bool:
    return tensor.is_cpu and torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


class FusedConv(nn.Module):
    """A convolution, its batch norm and its activation, computed in `dtype`."""

    def __init__(
        self, conv: nn.Conv2d, norm: nn.BatchNorm2d | None, activation: nn.Module | None, dtype: torch.dtype
    ) -> None:
        super().__init__()
        weight, bias = conv.weight, conv.bias if conv.bias is not None else conv.weight.new_zeros(conv.out_channels)
        if norm is not None:
            assert norm.running_mean is not None and norm.running_var is not None  # noqa: PT018
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight, bias = weight * gain[:, None, None, None], norm.bias + gain * (bias - norm.running_mean)
        self._dtype, self._onednn, self._activation = dtype, has_onednn(weight), activation
        self._weight = weight.detach().to(dtype)
        self._bias = bias.detach().to(torch.float32 if self._onednn else dtype)
        if not self._onednn:
            self._weight = self._weight.contiguous(memory_format=torch.channels_last)
        self._window = conv.padding, conv.stride, conv.dilation, conv.groups
        slope = [activation.negative_slope] if isinstance(activation, nn.LeakyReLU) else []
        self._post = _POST_OPERATIONS.get(type(activation), "none"), slope, ""  # type: ignore[arg-type]
        self._by_shape: dict[torch.Size, Tensor] = {}
        self._by_order: dict[bytes, Tensor] = {}

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype is not self._dtype:
            x = x.to(self._dtype)
        if self._onednn:
            weight = self._by_shape.get(x.shape)
            weight = self._pack(x.shape) if weight is None else weight
            return _ONEDNN._convolution_pointwise.default(x, weight, self._bias, *self._window, *self._post)
        padding, stride, dilation, groups = self._window
        x = F.conv2d(x, self._weight, self._bias, stride, padding, dilation, groups)
        return self._activation(x) if self._activation else x

    __call__: Any = forward  # it has no hooks, and looking for them costs as much as a small layer

    def _pack(self, shape: torch.Size) -> Tensor:
        """oneDNN's order depends on the input's shape, but most shapes agree, and they share one copy."""
        packed = _ONEDNN._reorder_convolution_weight(self._weight, *self._window, shape)
        order = _ONEDNN._get_mkldnn_serialized_md(packed).numpy().tobytes()
        return self._by_shape.setdefault(shape, self._by_order.setdefault(order, packed))


class FusedLinear(nn.Module):
    """A linear layer computed in `dtype`, for any number of rows."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight, self._bias = linear.weight.detach().to(dtype), linear.bias.detach().to(dtype)
        self._onednn = has_onednn(self._weight)
        if self._onednn:
            self._weight = _ONEDNN._reorder_linear_weight(self._weight, 8)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._bias.dtype)
        if not len(x):
            return x.new_empty(0, len(self._bias))
        if self._onednn:
            return _ONEDNN._linear_pointwise.default(x, self._weight, self._bias, "none", [], "")
        return F.linear(x, self._weight, self._bias)
