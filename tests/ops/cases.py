"""Inputs for the kernels' tests."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from hypothesis import strategies as st

from yolo9000.ops import TreeLayout

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
NAN, INF = math.nan, math.inf

# Counts on both sides of a vector's and a warp's width.
counts = st.sampled_from([5, 0, 1, 3, 8, 16, 17, 33, 70])
seeds = st.integers(0, 2**32 - 1)

assert_close = partial(torch.testing.assert_close, equal_nan=True, check_device=False)


def grow(sizes, seed):
    """The parents of a forest whose sibling groups have these sizes. Half of the groups hang from a recent node."""
    rng, parents, childless = np.random.default_rng(seed), [], [-1]
    for size in sizes:
        parent = childless.pop(rng.integers(len(childless)) if rng.random() < 0.5 else -1)
        childless += range(len(parents), len(parents) + size)
        parents += [parent] * size
    return parents


forests = st.builds(grow, st.lists(st.sampled_from([2, 1, 3, 5, 16, 17, 40, 150]), max_size=12), seeds)
layouts = forests.map(TreeLayout)


def large_layout():
    """About 10,000 nodes in 1,800 groups."""
    return TreeLayout(grow(np.random.default_rng(0).geometric(0.18, 1800), seed=0))


@dataclass
class Maker:
    """Makes tensors that share their oddities."""

    seed: int
    dtype: torch.dtype = torch.float32
    strides: str = "contiguous"
    ties: bool = False
    specials: tuple = ()

    def __post_init__(self):
        self.generator = torch.Generator().manual_seed(self.seed)

    def normal(self, *shape, scale=1.0):
        values = torch.randn(shape, generator=self.generator) * scale
        values = values.round() if self.ties else values
        for special in self.specials:
            values[torch.rand(shape, generator=self.generator) < 0.02] = special
        return values.to(self.dtype)

    def integers(self, low, high, *shape):
        return torch.randint(low, high, shape, generator=self.generator)

    def place(self, tensor, device):
        """A copy on the device, with this maker's strides."""
        tensor = tensor.detach().to(device, copy=True)
        if self.strides == "reversed":
            axes = list(reversed(range(tensor.ndim)))
            return tensor.permute(axes).contiguous().permute(axes)
        if self.strides == "gaps":
            return torch.stack([torch.ones_like(tensor), tensor], dim=-1)[..., 1]
        return tensor


def makers(*specials):
    return st.builds(
        Maker,
        seeds,
        st.sampled_from(DTYPES),
        st.sampled_from(["contiguous", "reversed", "gaps"]),
        st.booleans(),
        st.sampled_from([(), *((special,) for special in specials), specials]),
    )


def assert_gradients_close(found, expected):
    """Allows for float32 sums taken in another order, and for one step of a narrower type."""
    scale = expected.float().nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0
    assert_close(found, expected, rtol=max(1e-4, 2 * torch.finfo(expected.dtype).eps), atol=1e-5 * max(scale, 1))
