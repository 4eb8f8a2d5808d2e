import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from yolo9000.ops import backend, winograd


@given(
    seed=st.integers(0, 99),
    shape=st.tuples(st.integers(0, 2), st.integers(1, 7), st.integers(1, 7), st.sampled_from([16, 48])),
    slope=st.sampled_from([0.1, 0.0, 1.0]),
)
def test_the_three_steps_make_a_convolution(cpu, seed, shape, slope):
    torch.manual_seed(seed)
    x, weight, bias = torch.randn(shape), torch.randn(32, shape[3], 3, 3) / 10, torch.randn(32)
    products = F.conv2d(winograd.spread(x).permute(0, 3, 1, 2), winograd.grouped_weight(weight), groups=16)
    found = winograd.collect(products.permute(0, 2, 3, 1), bias, slope, *shape[1:3])
    expected = F.leaky_relu(F.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=1), slope)
    torch.testing.assert_close(found.permute(0, 3, 1, 2), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_kernels_round_as_their_twins_do(cpu, two_threads, dtype):
    torch.manual_seed(0)
    x, bias = torch.randint(-255, 256, (2, 5, 6, 32)).to(dtype), torch.randint(9, (32,)).float()  # sums are exact
    tiles = winograd.spread(x)
    assert torch.equal(tiles, winograd.spread_twin(x))
    assert torch.equal(winograd.collect(tiles, bias, 0.125, 5, 6), winograd.collect_twin(tiles, bias, 0.125, 5, 6))


def test_the_extension_refuses_whatever_would_take_it_out_of_bounds(cpu):
    right = {"tiles": torch.zeros(2, 2, 2, 512), "bias": torch.zeros(32), "map": torch.zeros(2, 3, 4, 32)}
    for name, tensor in right.items():
        smaller = [tensor.narrow(axis, 0, tensor.shape[axis] // 2).clone() for axis in range(tensor.ndim)]
        for wrong in [
            *smaller,
            tensor.half(),
            tensor[..., :1].expand_as(tensor),
            *[tensor.bfloat16()] * (name != "bias"),
        ]:
            tiles, bias, map_ = (right | {name: wrong}).values()
            with pytest.raises((TypeError, ValueError)):
                backend.launch("winograd_collect", tiles, bias, 0.1, 3, 4, map_)
            if name != "bias":
                with pytest.raises((TypeError, ValueError)):
                    backend.launch("winograd_spread", map_, tiles)
    with pytest.raises(ValueError, match="wrong shape"):
        winograd.spread(torch.zeros(1, 4, 4, 24))
