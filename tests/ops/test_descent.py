from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.ops import TreeLayout, tree_descend, tree_descend_linear, tree_log_softmax
from yolo9000.ops.descent import tree_descend_linear_twin, tree_descend_twin

from .cases import INF, NAN, Maker, assert_close, counts, large_layout, layouts, makers

# No simple fractions: tied logits would land on them, and rounding would decide.
thresholds = st.sampled_from([0.0137, -1, 0.2113, 0.6171, 1.01])


def assert_same_paths(found, expected):
    assert_close(found[0], expected[0])
    assert_close(found[1], expected[1], rtol=1e-4, atol=1e-30)


def linear_inputs(make, layout, rows, size):
    """Features, weight, bias and slots, in sixteenths so that every order of adding gives the same logits."""
    whole = replace(make, ties=True)
    features, weight = (
        replace(whole, specials=()).normal(*shape, scale=2) / 4 for shape in [(rows, size), (3, len(layout), size)]
    )
    return features, weight, whole.normal(3, len(layout)), make.integers(0, 3, rows)


@given(make=makers(-INF, NAN, INF), layout=layouts, rows=counts, hier=thresholds)
def test_dense_descent_matches_the_twin(device, make, layout, rows, hier):
    logits = make.normal(rows, len(layout), scale=3)
    found = tree_descend(make.place(logits, device), layout.to(device), hier)
    assert_same_paths(found, tree_descend_twin(logits, layout.children, layout.depth, hier))


@given(make=makers(-INF, NAN, INF), layout=layouts, rows=counts, size=counts, hier=thresholds)
def test_sparse_descent_matches_its_twin_and_the_dense_one(device, make, layout, rows, size, hier):
    features, weight, bias, slots = inputs = linear_inputs(make, layout, rows, size)
    found = tree_descend_linear(*(make.place(tensor, device) for tensor in inputs), layout.to(device), hier)
    assert_same_paths(found, tree_descend_linear_twin(*inputs, layout.children, layout.depth, hier))
    logits = torch.einsum("ncd,nd->nc", weight[slots].float(), features.float()) + bias[slots].float()
    assert_same_paths(found, tree_descend(logits.to(device), layout.to(device), hier))


def test_a_large_tree_on_several_threads(device, two_threads):
    make, layout = Maker(0), large_layout()
    features, weight, bias, _ = linear_inputs(make, layout, 40, 150)
    inputs = features.bfloat16(), weight, bias.half(), torch.ones(40, dtype=torch.int64)
    nodes, p = tree_descend_linear(*(tensor.to(device) for tensor in inputs), layout.to(device), 0.1)
    logits, layout = (features @ weight[1].T + bias[1]).to(device), layout.to(device)
    assert_same_paths((nodes, p), tree_descend(logits, layout, 0.1))
    assert_close(p, tree_log_softmax(logits, layout).gather(1, nodes.clamp(min=0)).exp() * (nodes >= 0))


@pytest.mark.parametrize(
    ("hier", "path"), [(0.1, [0, 2, 4]), (0.125, [0, 2, -1]), (0.25, [0, -1, -1]), (0.9, [0, -1, -1])]
)
def test_hier_must_be_exceeded_and_the_first_node_wins_ties(device, hier, path):
    nodes, p = tree_descend(torch.zeros(1, 6, device=device), TreeLayout([-1, -1, 0, 0, 2, 2]).to(device), hier)
    assert nodes.tolist() == [path]
    assert p.tolist() == [[0.5 ** (level + 1) * (node >= 0) for level, node in enumerate(path)]]


def test_a_slot_out_of_range_gives_an_empty_path(device):
    layout = TreeLayout([-1, 0])
    inputs = torch.ones(5, 4), torch.ones(2, 2, 4), torch.ones(2, 2), torch.tensor([-1, 1, 2, 2**62, -(2**63)])
    found = tree_descend_linear(*(tensor.to(device) for tensor in inputs), layout.to(device), 0.5)
    assert found[0].tolist() == [[-1, -1], [0, 1], [-1, -1], [-1, -1], [-1, -1]]
    assert_same_paths(found, tree_descend_linear_twin(*inputs, layout.children, layout.depth, 0.5))


def test_the_weight_is_never_copied(device):
    layout = TreeLayout([-1, 0, 0]).to(device)
    ones = torch.ones(1, dtype=torch.float16, device=device)
    weight, bias = ones.expand(2**40, 3, 8), ones.expand(2**40, 3)  # a copy would not fit in any memory
    nodes, _ = tree_descend_linear(ones.expand(1, 8), weight, bias, torch.tensor([2**39], device=device), layout, 0.1)
    assert nodes.tolist() == [[0, 1]]
