import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.errors import InputError
from yolo9000.ops import TreeLayout, tree_log_softmax

from .cases import Maker, assert_close, forests, seeds


def path_to(node, parents):
    return [] if node < 0 else [*path_to(parents[node], parents), node]


@given(forests)
def test_tables_describe_the_tree(parents):
    layout = TreeLayout(parents)
    lengths = [len(path_to(node, parents)) for node in range(len(parents))]
    assert (len(layout), layout.depth, layout.parents.tolist()) == (len(parents), max(lengths, default=0), parents)
    for parent, span in enumerate(layout.children.tolist(), start=-1):
        assert list(range(*span)) == [node for node, above in enumerate(parents) if above == parent]
    for level in range(layout.depth):
        groups = sorted(layout.groups[layout.levels[level] : layout.levels[level + 1]].tolist())
        assert [n for span in groups for n in range(*span)] == [n for n, d in enumerate(lengths) if d == level + 1]


@given(parents=forests.filter(len), count=st.integers(0, 6), seed=seeds)
def test_a_restriction_keeps_just_what_its_nodes_depend_on(device, parents, count, seed):
    make, layout = Maker(seed), TreeLayout(parents).to(device)
    nodes, logits = make.integers(0, len(parents), count).tolist(), make.normal(3, len(parents)).to(device)
    columns, part, positions = layout.restrict(nodes)
    opened = {parents[step] for node in nodes for step in path_to(node, parents)}
    assert columns.tolist() == [node for node, parent in enumerate(parents) if parent in opened]
    assert_close(tree_log_softmax(logits[:, columns], part)[:, positions], tree_log_softmax(logits, layout)[:, nodes])


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ([0], "node 0 has parent 0"),
        ([-1, 2, 0], "node 1 has parent 2"),
        ([-1, -2], "node 1 has parent -2"),
        ([-1, 0, -1], "node 2 is apart"),
        ([-1, -1, 0, 1, 0], "node 4 is apart"),
        ([-1, 0.5], "whole numbers"),
        ([[-1]], "flat list"),
    ],
)
def test_a_tree_out_of_order_is_refused(parents, message):
    with pytest.raises(InputError, match=message):
        TreeLayout(parents)


@pytest.mark.parametrize("node", [-1, 3])
def test_restricting_to_an_unknown_node_is_refused(node):
    with pytest.raises(InputError, match=f"node {node} is not in this tree"):
        TreeLayout([-1, 0, 0]).restrict([1, node])


def test_a_layout_made_while_inferring_can_be_trained_with(device):
    with torch.inference_mode():
        columns, layout, _ = TreeLayout([-1, 0, 0]).to(device).restrict([1])
    logits = torch.zeros(1, 3, device=device, requires_grad=True)
    tree_log_softmax(logits[:, columns], layout)[0, 1].backward()
    assert logits.grad.tolist() == [[0, 0.5, -0.5]]
