import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops.mass import softmax_mass, softmax_mass_twin

from .cases import INF, makers


@given(make=makers(-INF), boxes=st.sampled_from([3, 0, 1]), rows=st.sampled_from([37, 16, 1, 1200]))
def test_the_kernel_is_its_twin(cpu, two_threads, make, boxes, rows):
    logits = make.normal(boxes, rows)
    logits[:, 0] = 0
    logits, order = make.place(logits, "cpu"), make.integers(0, 2**30, rows).argsort()
    spans = make.integers(0, rows + 1, 2, 20).sort(0).values
    expected = softmax_mass_twin(logits, order, spans)
    torch.testing.assert_close(softmax_mass(logits, order, spans), expected, rtol=1e-4, atol=1e-12)


def test_a_tiny_mass_after_a_large_one_keeps_its_digits(cpu):
    logits, spans = torch.tensor([[-20.0, 0.0]]), torch.tensor([[0, 1, 0], [1, 2, 2]])
    found = softmax_mass(logits, torch.tensor([1, 0]), spans)
    torch.testing.assert_close(found.log(), torch.tensor([[0.0, -20.0, 0.0]]))
