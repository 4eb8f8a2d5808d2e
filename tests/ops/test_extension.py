"""The extension, called without the checks of `yolo9000.ops`. scripts/sanitize sees any step out of bounds."""

from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops import TreeLayout, backend

from .cases import INF, NAN, Maker, grow, makers

LAYOUT = TreeLayout(grow([3, 2, 1, 20, 5], seed=0))
UNWRITTEN = -77
OUTPUTS = {
    "decode_boxes": ["boxes", "objectness"],
    "tree_log_softmax": ["log_p"],
    "tree_log_softmax_backward": ["d_logits"],
    "tree_descend": ["nodes", "p"],
    "tree_descend_linear": ["nodes", "p"],
    "nms": ["indices"],
    "softmax_mass": ["mass"],
}
pytestmark = [
    pytest.mark.parametrize("name", OUTPUTS),
    pytest.mark.parametrize("cpu", backend._native.cpus if backend.has_native() else []),
]


def arguments(name, make, n=4, size=6, layout=LAYOUT):
    """For `n` rows, with `size` features or columns of cells."""

    def floats(*shape):
        return make.place(make.normal(*shape), "cpu")

    def output(*shape, dtype=torch.float32):
        return torch.full(shape, UNWRITTEN, dtype=dtype)

    count, depth = len(layout), layout.depth
    softmax = {"logits": floats(n, count), "parents": layout.parents, "groups": layout.groups, "levels": layout.levels}
    descent = {"children": layout.children, "depth": depth, "hier": 0.0}
    descent |= {"nodes": output(n, depth, dtype=torch.int64), "p": output(n, depth)}
    return {
        "decode_boxes": {"raw": floats(n, 10, 3, size), "anchors": floats(2, 2), "stride": 8, "scale_xy": 1}
        | {"max_log_scale": 10, "boxes": output(n, 6 * size, 4), "objectness": output(n, 6 * size)},
        "tree_log_softmax": softmax | {"absolute": True, "log_p": output(n, count)},
        "tree_log_softmax_backward": {"d_log_p": floats(n, count), **softmax}
        | {"absolute": True, "d_logits": output(n, count)},
        "tree_descend": {"logits": floats(n, count), **descent},
        "tree_descend_linear": {"features": floats(n, size), "weight": floats(2, count, size), "bias": floats(2, count)}
        | {"slots": make.integers(0, 2, n), **descent},
        "nms": {"boxes": floats(n, 4), "scores": floats(n), "iou": 0.3, "groups": make.integers(0, 2, n)}
        | {"indices": output(n, dtype=torch.int64)},
        "softmax_mass": {"logits": floats(n, size), "order": torch.arange(size), "spans": make.integers(0, 9, 2, 5)}
        | {"mass": output(n, 5)},
    }[name]


def call(cpu, name, values):
    return getattr(backend._native, name)(backend._native.cpus[cpu](1), *values.values())


def tensors(values):
    return [(key, value) for key, value in values.items() if isinstance(value, torch.Tensor)]


def test_a_size_that_disagrees_with_the_others_is_refused(cpu, name):
    values = arguments(name, Maker(0))
    for key, tensor in tensors(values):
        for axis, change in product(range(tensor.ndim), (-1, 1)):
            if name != "nms" and (key, axis) in [("groups", 0), ("levels", 0)]:
                continue  # a tree may have any number of these
            shape = [size + change * (k == axis) for k, size in enumerate(tensor.shape)]
            with pytest.raises(ValueError, match="has the wrong shape"):
                call(cpu, name, values | {key: tensor.new_zeros(shape)})


def test_a_tensor_of_another_kind_is_refused_by_name(cpu, name):
    values = arguments(name, Maker(0))
    for key, tensor in tensors(values):
        freed = tensor.clone()
        freed.untyped_storage().resize_(0)
        strangers = [tensor[None], tensor[0], tensor.to(torch.int8), tensor.double(), tensor.to("meta"), freed]
        strangers += [tensor.numpy(), *([] if (name, key) == ("nms", "groups") else [None])]
        if key in OUTPUTS[name]:
            strangers += [tensor.new_zeros(1).expand_as(tensor), Maker(0, strides="gaps").place(tensor, "cpu")]
        for stranger in strangers:
            with pytest.raises((TypeError, ValueError), match=f"^{key} "):
                call(cpu, name, values | {key: stranger})


@given(
    make=makers(NAN, INF, -INF),
    n=st.sampled_from([17, 0, 1, 9]),
    size=st.sampled_from([17, 0, 1, 70]),
    layout=st.sampled_from([LAYOUT, LAYOUT, TreeLayout([-1]), TreeLayout([])]),
    limit=st.sampled_from([40, 3, 2**63 - 1]),
)
def test_any_numbers_and_any_tables_stay_within_bounds(cpu, name, make, n, size, layout, limit):
    values = arguments(name, make, n, size, layout)
    for key, tensor in tensors(values):
        if tensor.dtype == torch.int64 and key not in OUTPUTS[name]:
            noise = make.integers(-limit - 1, limit, *tensor.shape)
            values[key] = make.place(torch.where(make.integers(0, 3, *tensor.shape) == 0, noise, tensor), "cpu")
    kept = call(cpu, name, values)
    for key in OUTPUTS[name]:
        assert UNWRITTEN not in values[key][:kept]
    if "nodes" in values:
        assert set(values["nodes"].flatten().tolist()) <= set(range(-1, len(layout)))
    if name == "nms":
        assert len(set(values["indices"][:kept].tolist()) & set(range(n))) == kept
