"""Winograd's F(2 x 2, 3 x 3), after Lavin and Gray: 16 multiplications for four outputs, in place of 36.

A 3 x 3 convolution with a padding of one becomes `spread`, a 1 x 1 convolution in 16 groups by `grouped_weight`, and
`collect`. Maps are channels-last [B, H, W, C] in float32 or bfloat16, with C a multiple of 16. Nothing has a gradient.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo9000.ops.backend import define, runs_natively
from yolo9000.ops.checks import check

_DTYPES = (torch.float32, torch.bfloat16)
_SPREAD = [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]
_WEIGHT = [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]]
_COLLECT = [[1, 1, 1, 0], [0, 1, -1, -1]]


def grouped_weight(weight: Tensor) -> Tensor:
    """From [K, C, 3, 3] to [16 * K, C, 1, 1]."""
    return (_both_ways(_WEIGHT, weight) @ weight.reshape(-1, 9).T).view(-1, weight.shape[1], 1, 1)


def spread(x: Tensor) -> Tensor:
    """The transformed 4 x 4 tiles [B, ceil(H / 2), ceil(W / 2), 16 * C] around each 2 x 2 of a map."""
    return _spread(x.contiguous()) if x.is_cpu and runs_natively(x) else spread_twin(x)


def collect(tiles: Tensor, bias: Tensor, slope: float, height: int, width: int) -> Tensor:
    """The map [B, height, width, K] from products [B, *, *, 16 * K], after `bias` [K] and a leaky ReLU's `slope`."""
    run = _collect if tiles.is_cpu and runs_natively(tiles) else collect_twin
    return run(tiles.contiguous(), bias.contiguous(), slope, height, width)


def spread_twin(x: Tensor) -> Tensor:
    padded = F.pad(x.float(), (0, 0, 1, 1 + x.shape[2] % 2, 1, 1 + x.shape[1] % 2))
    windows = padded.unfold(1, 4, 2).unfold(2, 4, 2).flatten(4)
    return (_both_ways(_SPREAD, padded) @ windows.mT).flatten(3).to(x.dtype)


def collect_twin(tiles: Tensor, bias: Tensor, slope: float, height: int, width: int) -> Tensor:
    products = tiles.float().unflatten(3, (16, -1))
    squares = (_both_ways(_COLLECT, products) @ products).unflatten(3, (2, 2))
    whole = squares.transpose(2, 3).flatten(3, 4).flatten(1, 2)
    return F.leaky_relu(whole[:, :height, :width] + bias, slope).to(tiles.dtype)


def _both_ways(matrix: list, like: Tensor) -> Tensor:
    """The transform of a flattened tile's rows and columns."""
    return torch.kron(like.new_tensor(matrix), like.new_tensor(matrix))


def _tiles(x: Tensor) -> Tensor:
    check(x=(x, _DTYPES, ("B", "H", "W", "C")))
    return x.new_empty(x.shape[0], (x.shape[1] + 1) // 2, (x.shape[2] + 1) // 2, 16 * x.shape[3])


def _map(tiles: Tensor, bias: Tensor, slope: float, height: int, width: int) -> Tensor:
    check(tiles=(tiles, _DTYPES, ("B", (height + 1) // 2, (width + 1) // 2, 16 * len(bias))))
    return tiles.new_empty(tiles.shape[0], height, width, len(bias))


_spread = define("winograd_spread(Tensor x) -> Tensor", _tiles)
_collect = define("winograd_collect(Tensor tiles, Tensor bias, float slope, int height, int width) -> Tensor", _map)
