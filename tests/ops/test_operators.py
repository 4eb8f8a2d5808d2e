"""What the operations have in common: they behave as PyTorch's own do."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from yolo9000 import ops
from yolo9000.ops import backend

from .cases import Maker, assert_close, grow

LAYOUT = ops.TreeLayout(grow([3, 2, 1, 20, 5], seed=0))
NAMES = ["decode_boxes", "tree_log_softmax", "tree_descend", "tree_descend_linear", "nms"]
each_operation = pytest.mark.parametrize("name", NAMES)


def arguments(name, device):
    make, size = Maker(0), len(LAYOUT)
    corners = make.normal(40, 2)
    values = {
        "decode_boxes": [make.normal(2, 10, 3, 4), make.normal(2, 2).abs(), 8.0, 1.1],
        "tree_log_softmax": [make.normal(4, size), LAYOUT, True],
        "tree_descend": [make.normal(4, size), LAYOUT, 0.01],
        "tree_descend_linear": [
            *(make.normal(4, 6), make.normal(2, size, 6), make.normal(2, size), make.integers(0, 2, 4)),
            *(LAYOUT, 0.01),
        ],
        "nms": [torch.cat([corners, corners + 2], dim=1), make.normal(40), 0.3, make.integers(0, 2, 40)],
    }[name]
    return [value.to(device) if hasattr(value, "to") else value for value in values]


class Recorder(torch.overrides.TorchFunctionMode):
    """Notes the calls that reach the registered operators."""

    def __init__(self):
        self.calls = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "namespace", None) == "yolo9000":
            self.calls.append((function, args))
        return function(*args, **(kwargs or {}))


@each_operation
def test_the_registered_operator_runs_and_passes_opcheck(device, name):
    first, *rest = arguments(name, device)
    with Recorder() as recorder:
        getattr(ops, name)(first.requires_grad_(), *rest)
    [(operator, args)] = recorder.calls
    assert operator.name() == f"yolo9000::{name}"
    torch.library.opcheck(operator, args)


@each_operation
def test_autocast_inference_and_a_missing_extension_change_nothing(device, name, monkeypatch):
    operation, args = getattr(ops, name), arguments(name, device)
    expected = operation(*args)
    for built in (True, False):
        monkeypatch.setattr(backend, "_BUILT", built)
        with torch.autocast(device, torch.bfloat16), torch.inference_mode(), Recorder() as recorder:
            assert_close(operation(*args), expected)
        assert len(recorder.calls) == built


@each_operation
def test_python_threads_do_not_disturb_each_other(device, name):
    first, *rest = arguments(name, device)
    inputs = [first * scale for scale in range(1, 33)]

    def run(tensor):
        return getattr(ops, name)(tensor, *rest)

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(run, inputs)), list(map(run, inputs)), rtol=0, atol=0)


@each_operation
def test_a_wrong_type_shape_or_device_is_named(device, name):
    operation, (first, *rest) = getattr(ops, name), arguments(name, device)
    with pytest.raises(TypeError, match=r"not torch\.float64"):
        operation(first.double(), *rest)
    for misshapen in (first[:, 1:], first[0]):
        with pytest.raises(ValueError, match="must have shape"):
            operation(misshapen, *rest)
    with pytest.raises(ValueError, match=r"is on .*meta"):
        operation(first.to("meta"), *rest)


@pytest.mark.parametrize("name", NAMES[1:4])
@pytest.mark.parametrize("limit", [40, 2**62])
def test_a_corrupt_layout_is_kept_within_bounds(device, name, limit):
    args = arguments(name, device)
    [layout] = [arg for arg in args if isinstance(arg, ops.TreeLayout)]
    for seed, table in enumerate(["parents", "children", "groups", "levels"]):
        setattr(layout, table, Maker(seed).integers(-limit, limit, *getattr(layout, table).shape).to(device))
        result = getattr(ops, name)(args[0].requires_grad_(), *args[1:])
        if name == "tree_log_softmax":
            assert torch.autograd.grad(result.sum(), args[0])[0].shape == args[0].shape
        else:
            assert -1 <= result[0].min() <= result[0].max() < len(layout)


if torch.cuda.is_available():

    @pytest.mark.parametrize("device", ["cuda"], indirect=True)
    @pytest.mark.parametrize("name", NAMES[:4])
    def test_kernels_follow_the_current_stream_and_never_wait(device, name):
        """A CUDA graph records only the current stream, and cannot be captured across a synchronisation."""
        operation, (first, *rest) = getattr(ops, name), arguments(name, device)
        expected, buffer, graph = operation(first, *rest), torch.zeros_like(first), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            found = operation(buffer, *rest)
        buffer.copy_(first)
        graph.replay()
        assert_close(found, expected, rtol=0, atol=0)
