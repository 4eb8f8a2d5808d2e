import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops import decode_boxes
from yolo9000.ops.decode import MAX_LOG_SCALE, decode_boxes_twin

from .cases import DTYPES, INF, NAN, Maker, assert_close, assert_gradients_close, counts, makers

shapes = st.tuples(st.sampled_from([2, 0, 1]), st.sampled_from([3, 1, 0]), st.sampled_from([2, 1, 5]), counts)


def both(make, shape, device, scale_xy):
    """The raw maps and the outputs, for the kernel and for its twin."""
    images, anchor_count, height, width = shape
    raw = make.normal(images, 5 * anchor_count, height, width, scale=5).requires_grad_()
    anchors, own = make.integers(1, 300, anchor_count, 2).to(make.dtype), make.place(raw, device).requires_grad_()
    found = decode_boxes(own, make.place(anchors, device), 16, scale_xy)
    return (own, found), (raw, decode_boxes_twin(raw, anchors, 16, scale_xy, MAX_LOG_SCALE))


@given(make=makers(NAN, INF, -INF), shape=shapes, scale_xy=st.sampled_from([1.0, 1.05, 2.0]))
def test_values_match_the_twin(device, make, shape, scale_xy):
    (_, found), (_, expected) = both(make, shape, device, scale_xy)
    assert_close(found[0], expected[0], rtol=1e-5, atol=5e-4)
    assert_close(found[1], expected[1], rtol=1e-5, atol=1e-30)


@given(make=makers(INF, -INF), shape=shapes, scale_xy=st.sampled_from([1.0, 2.0]))
def test_gradients_match_the_twin(device, make, shape, scale_xy):
    (own, found), (raw, expected) = both(make, shape, device, scale_xy)
    upstream = [Maker(make.seed).normal(*output.shape) / 1024 for output in expected]
    torch.autograd.backward(found, [make.place(gradient, device) for gradient in upstream])
    torch.autograd.backward(expected, upstream)
    assert_close(own.grad, raw.grad, rtol=max(1e-4, 2 * torch.finfo(make.dtype).eps), atol=1e-7)


def test_one_box_worked_by_hand(device):
    raw = torch.zeros(1, 10, 2, 3)
    raw[0, 5:, 1, 2] = torch.tensor([3, 1 / 3, 2, 0.5, 4]).log()  # the second anchor of the last cell
    boxes, objectness = decode_boxes(raw.to(device), torch.tensor([[1.0, 1], [10, 40]], device=device), 32)
    assert_close(boxes[0, 11], torch.tensor([2.75 * 32 - 10, 1.25 * 32 - 10, 2.75 * 32 + 10, 1.25 * 32 + 10]))
    assert_close(objectness[0], torch.tensor([0.5] * 11 + [0.8]))
    assert boxes[0, 2].tolist() == [47.5, 15.5, 48.5, 16.5]  # the first anchor of the second cell


def test_huge_outputs_give_finite_boxes(device):
    raw = torch.full((1, 5, 1, 1), 6e4, dtype=torch.float16, device=device)
    boxes, _ = decode_boxes(raw, torch.full((1, 2), 500.0, device=device), 32)
    assert (boxes[0, 0, 2] - boxes[0, 0, 0]).item() == pytest.approx(500 * math.exp(MAX_LOG_SCALE))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_every_16_bit_number_is_read_as_torch_reads_it(device, dtype):
    numbers = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype).to(device)
    raw, anchors = numbers.expand(1, 5, 1, -1), torch.ones(1, 2, device=device)
    assert_close(decode_boxes(raw, anchors, 1), decode_boxes(raw.float(), anchors, 1), rtol=0, atol=0)
    sizes = decode_boxes(torch.zeros(1, 5 * 2**15, 1, 1, device=device), numbers.view(-1, 2), 0)[0][0, :, 2:]
    assert_close(sizes, numbers.view(-1, 2).float() / 2, rtol=0, atol=1e-37)


def test_a_training_batch_in_channels_last_order(device, two_threads):
    make = Maker(0, torch.bfloat16)
    raw, anchors = make.normal(4, 15, 52, 52).requires_grad_(), make.integers(1, 300, 3, 2).float()
    own = raw.detach().to(device, memory_format=torch.channels_last).requires_grad_()
    found, expected = decode_boxes(own, anchors.to(device), 8), decode_boxes_twin(raw, anchors, 8, 1, MAX_LOG_SCALE)
    assert_close(found, expected, rtol=1e-5, atol=5e-4)
    found[0].square().mean().backward()  # objectness gets no gradient
    expected[0].square().mean().backward()
    assert_gradients_close(own.grad, raw.grad)
