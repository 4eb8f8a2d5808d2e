"""The layers other than convolutions that are faster when no gradient is needed."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000.engine.convolutions import ONEDNN, has_onednn
from yolo9000.models.darknet.modules import MaxPool
from yolo9000.models.parts import Gate, Residual


class InPlaceGate(Gate):
    """Its input is never read again. On a CPU, pooling is also a third of the cost of `mean`."""

    def forward(self, x: Tensor) -> Tensor:
        means = F.avg_pool2d(x, x.shape[2:]) if x.is_cpu else x.mean((2, 3), keepdim=True)
        return x.mul_(nn.Sequential.forward(self, means))


class InPlaceResidual(Residual):
    def forward(self, x: Tensor) -> Tensor:
        return nn.Sequential.forward(self, x).add_(x)


class BareMaxPool(MaxPool):
    """torch's pooling also writes where each maximum was, which is four times the bytes of the maxima."""

    def forward(self, x: Tensor) -> Tensor:
        if (self.layer.size, self.layer.stride, self.layer.padding) != (2, 2, 1) or x.shape[2] % 2 or x.shape[3] % 2:
            return super().forward(x)
        rows = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
        return torch.maximum(rows[..., ::2], rows[..., 1::2])


FASTER: dict[type, type] = {Gate: InPlaceGate, Residual: InPlaceResidual, MaxPool: BareMaxPool}


class PackedLinear(nn.Module):
    """A linear layer computed in `dtype`, for any number of rows."""

    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight, self._bias = linear.weight.detach().to(dtype), linear.bias.detach().to(dtype)
        self._onednn = has_onednn(self._weight)
        if self._onednn:
            self._weight = ONEDNN._reorder_linear_weight(self._weight, 8)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._bias.dtype)
        if not len(x):
            return x.new_empty(0, len(self._bias))
        if self._onednn:
            return ONEDNN._linear_pointwise.default(x, self._weight, self._bias, "none", [], "")
        return F.linear(x, self._weight, self._bias)
