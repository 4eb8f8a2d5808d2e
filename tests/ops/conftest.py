import pytest
import torch

from yolo9000 import ops
from yolo9000.ops import backend

PLACES = list(backend._native.cpus) if ops.has_native() else ["unbuilt"]
if torch.cuda.is_available():
    PLACES.append("cuda")


@pytest.fixture(params=PLACES)
def device(request, monkeypatch):
    """Each place where kernels can run here: every instruction set of this processor, and the GPU."""
    assert ops.has_native(), "the extension is not built: run `pip install -e .`"
    if request.param != "cuda":
        monkeypatch.setattr(backend, "_cpu", backend._native.cpus[request.param])
        return "cpu"
    if not ops.has_cuda():
        pytest.skip("the extension was built without nvcc")
    assert backend.runs_natively(torch.empty(0, device="cuda")), "the extension was built for another GPU or driver"
    return "cuda"


@pytest.fixture(params=[place for place in PLACES if place != "cuda"])
def cpu(request, monkeypatch):
    """Every instruction set of this processor, for the kernels that a GPU does not have."""
    assert ops.has_native(), "the extension is not built: run `pip install -e .`"
    monkeypatch.setattr(backend, "_cpu", backend._native.cpus[request.param])


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
