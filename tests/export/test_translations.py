import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from timm.layers import Conv2dSame

from yolo9000 import ops
from yolo9000.export.onnx.layers import substitute
from yolo9000.export.onnx.operators import OPSET, TRANSLATIONS

LAYOUT = ops.TreeLayout([-1, -1, 0, 0, 0, 0, 0, 1, 3, 3, 7, 7, 7, 9, 9])  # uneven, with an only child
seeds, counts = st.integers(0, 2**31), st.integers(0, 60)


def translated(function, *examples):
    """`function` as run by ONNX Runtime, on tensors with any number of rows."""

    class Wrapper(torch.nn.Module):
        def forward(self, tensors):
            return function(*tensors)

    rows = torch.export.Dim("rows")
    program = torch.export.export(Wrapper(), (examples,), dynamic_shapes=(({0: rows},) * len(examples),))
    exported = torch.onnx.export(program, opset_version=OPSET, custom_translation_table=TRANSLATIONS, verbose=False)
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString())
    return lambda *tensors: session.run(
        None, {i.name: t.numpy() for i, t in zip(session.get_inputs(), tensors, strict=True)}
    )


def crowd(count):
    """Boxes on a coarse grid, so that overlaps of exactly a half, tied scores and empty boxes all occur."""
    low = torch.randint(4, (count, 2))
    boxes = torch.cat([low, low + torch.randint(4, (count, 2))], dim=1).float()
    return boxes, torch.randint(-2, 3, (count,)).float(), torch.randint(-1, 2, (count,)) * 2**40


def suppress(boxes, scores, groups):
    return ops.nms(boxes, scores, 0.5, groups), ops.nms(boxes, scores, 0.5)


def features(count):
    """Whole numbers, so that siblings tie."""
    return torch.randint(-3, 4, (count, len(LAYOUT))).float(), torch.randint(2, (count,))


@pytest.fixture(scope="module")
def onnx_suppress():
    return translated(suppress, *crowd(5))


@pytest.fixture(scope="module", params=[0.0, 0.41])
def descents(request):
    torch.manual_seed(0)
    weight, bias = torch.randn(2, len(LAYOUT), len(LAYOUT)) / 4, torch.randn(2, len(LAYOUT))

    def descend(x, slots):
        dense = ops.tree_descend(x, LAYOUT, request.param)
        return *dense, *ops.tree_descend_linear(x, weight, bias, slots, LAYOUT, request.param)

    return descend, translated(descend, *features(5))


@given(seeds, counts)
@example(0, 0)
def test_nms_keeps_the_same_boxes_in_the_same_order(onnx_suppress, seed, count):
    torch.manual_seed(seed)
    inputs = crowd(count)
    for found, expected in zip(onnx_suppress(*inputs), suppress(*inputs), strict=True):
        np.testing.assert_array_equal(found, expected)


@given(seeds, counts)
@example(0, 0)
def test_descents_take_the_same_paths(descents, seed, count):
    torch.manual_seed(seed)
    inputs, (descend, onnx_descend) = features(count), descents
    for found, expected in zip(onnx_descend(*inputs), descend(*inputs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)


@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 2), st.integers(1, 4))
def test_same_padding_is_timms_where_the_stride_divides_the_sides(size, stride, dilation, steps):
    convolution, x = Conv2dSame(1, 1, (size, 3), stride, dilation=dilation), torch.randn(1, 1, steps * stride, 6)
    expected = convolution(x)
    substitute(convolution, fixed_sides=False)
    torch.testing.assert_close(convolution(x), expected)
    if stride > 1:
        with pytest.raises(RuntimeError):
            convolution(x[..., 1:])
