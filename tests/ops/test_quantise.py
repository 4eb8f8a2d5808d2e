import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops import backend
from yolo9000.ops.quantise import quantise, quantise_twin

from .cases import INF, NAN


@given(
    shape=st.sampled_from([(2, 3, 48), (1, 1, 16), (20, 30, 32)]),
    border=st.integers(0, 2),
    scale=st.sampled_from([3, 0, 1e-6, 1e6]),
    shift=st.sampled_from([0, 9, -9]),
    dtype=st.sampled_from([torch.float32, torch.bfloat16]),
)
def test_levels_lead_back_to_within_half_a_step(cpu, two_threads, shape, border, scale, shift, dtype):
    torch.manual_seed(0)
    x = ((torch.randn(shape) + shift) * scale).to(dtype)
    padded = torch.nn.functional.pad(x, (0, 0, *[border] * 4))
    found, twins = quantise(x, border), quantise_twin(x, border)
    assert found[1:] == pytest.approx(twins[1:], rel=1e-5)
    for levels, step, zero in (found, twins):
        assert ((levels.double() - zero) * step - padded).abs().max() <= 0.501 * step


@pytest.mark.parametrize("odd", [NAN, INF, -INF, -3e38])
def test_any_number_gives_a_zero_level_that_is_a_byte(cpu, odd):
    assert 0 <= quantise(torch.tensor([[[odd, 3e38] * 8]]), 1)[2] <= 255


def test_the_extension_refuses_whatever_would_take_it_out_of_bounds(cpu):
    x, levels = torch.zeros(4, 4, 16), torch.zeros(4, 4, 16, dtype=torch.uint8)
    wrongs = [(x, 1, levels), (x, -1, levels[:2, :2].clone()), (x, 2**63 - 1, levels[:2, :2].clone()), (x, 0, x)]
    for wrong in [*wrongs, (x[..., :8].clone(), 0, levels[..., :8].clone()), (x[:1].expand_as(x), 0, levels)]:
        with pytest.raises((TypeError, ValueError)):
            backend.launch("quantise", *wrong)
