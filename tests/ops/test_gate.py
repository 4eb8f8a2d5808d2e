import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops.gate import gate_channels, gate_channels_twin


def arguments(images=2, cells=5, channels=32, units=4, dtype=torch.float32):
    torch.manual_seed(cells)
    x, (reduce, expand) = torch.randn(images, cells, channels) + 0.5, torch.randn(2, units, channels).to(dtype) / 4
    return [x.to(dtype), reduce, torch.randn(units), expand, torch.randn(channels)]


@given(
    sizes=st.tuples(st.integers(0, 2), st.integers(1, 9), st.sampled_from([16, 48, 144]), st.integers(1, 5)),
    dtype=st.sampled_from([torch.float32, torch.bfloat16]),
)
def test_the_kernel_is_its_twin(cpu, two_threads, sizes, dtype):
    values = arguments(*sizes, dtype)
    torch.testing.assert_close(gate_channels(*values), gate_channels_twin(*values), atol=1e-5, rtol=2**-7)


@pytest.mark.parametrize("place", range(5))
def test_the_extension_refuses_whatever_would_take_it_out_of_bounds(cpu, place):
    values = arguments()
    tensor = values[place]
    wrongs = [tensor[..., : tensor.shape[-1] // 2].clone(), tensor[None], tensor.double()]
    for wrong in wrongs + [tensor[..., :1].expand_as(tensor)] * (place != 2) + [tensor[:1]] * (place > 0):
        with pytest.raises((TypeError, ValueError)):
            gate_channels(*values[:place], wrong, *values[place + 1 :])
