import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wordtree
from wordtree import AmbiguousName, TreeError, UnknownName, WordTree
from wordtree.rows import MAX_DEPTH, MAX_NODES

WORDS = st.text("abé -'\"", min_size=1, max_size=4).map(lambda text: " ".join(f"x{text}".split()))


@st.composite
def trees(draw):
    """Forests in Darknet's order, whose groups come in any order."""
    parents = [-1] * draw(st.integers(1, 3))
    childless = list(range(len(parents)))
    for _ in range(draw(st.integers(0, 8))):
        parent, size = childless.pop(draw(st.integers(0, len(childless) - 1))), draw(st.integers(1, 3))
        childless += range(len(parents), len(parents) + size)
        parents += [parent] * size
    names = [draw(WORDS) for _ in parents]
    synonyms = [draw(st.lists(WORDS, max_size=1)) for _ in parents]
    return WordTree([f"id{node}" for node in range(len(parents))], names, parents, synonyms)


def ancestry(tree, node):
    return {node} | (set() if tree.parents[node] < 0 else ancestry(tree, tree.parents[node]))


@given(trees(), st.data())
def test_queries_agree_with_the_parent_links(tree, data):
    nodes = range(len(tree))
    a, b = (data.draw(st.sampled_from(nodes)) for _ in range(2))
    assert tree.path(a) == tuple(sorted(ancestry(tree, a)))
    assert tree.subtree(a) == tuple(node for node in nodes if a in ancestry(tree, node))
    assert tree.children(a) == tuple(node for node in nodes if tree.parents[node] == a)
    assert tree.siblings(a) == tuple(node for node in nodes if tree.parents[node] == tree.parents[a])
    assert tree.is_under(a, b) == (b in ancestry(tree, a))
    assert tree.common_ancestor(a, b) == max(ancestry(tree, a) & ancestry(tree, b), default=None)
    assert set(tree.leaves) == set(nodes) - set(tree.parents)
    assert tree.depth == max(len(ancestry(tree, node)) for node in nodes)
    assert a in tree.search(tree.names[a].upper())


@given(trees(), st.data())
def test_pruning_keeps_the_right_nodes_under_their_parents(tree, data):
    node = data.draw(st.integers(0, len(tree) - 1))
    assert tree.subset([node]).ids == tuple(tree.ids[step] for step in tree.path(node))
    pruned = tree.without_descendants(node)
    assert set(tree.ids) - set(pruned.ids) == {tree.ids[below] for below in tree.subtree(node)[1:]}
    assert pruned.parent_ids().items() <= tree.parent_ids().items()


@given(trees(), st.lists(st.lists(WORDS, min_size=1, max_size=3), max_size=4), st.data())
def test_grafting_adds_the_branches_and_moves_nothing(tree, branches, data):
    under = data.draw(st.none() | st.integers(0, len(tree) - 1))
    grown = tree.graft(branches, under)
    assert tree.parent_ids().items() <= grown.parent_ids().items()
    stem = [] if under is None else [tree.names[step] for step in tree.path(under)]
    for branch in branches:
        assert [grown.names[step] for step in grown.path(grown.index(tree.branch_id(branch, under)))] == stem + branch
    assert grown.graft(branches, None if under is None else grown.index(tree.ids[under])) == grown


@given(tree=trees())
def test_round_trips_keep_every_row(tree, tmp_path):
    assert WordTree.from_dict(json.loads(json.dumps(tree.to_dict()))) == tree
    assert pickle.loads(pickle.dumps(tree)) == tree
    wordtree.save(tree, tmp_path / "t.json")
    wordtree.save(tree, tmp_path / "t.tree")
    assert wordtree.load(tmp_path / "t.json") == tree
    assert wordtree.load(tmp_path / "t.tree") == WordTree(tree.ids, tree.names, tree.parents)
    assert wordtree.read_names(tmp_path / "t.labels") == list(tree.ids)


def test_ids_outrank_names_and_names_outrank_synonyms():
    tree = WordTree(["a", "b", "c"], ["Sea lion", "a", "seal"], [-1, -1, -1], [["seal"], ["pup"], ["pup"]])
    assert [tree.resolve(text) for text in ("a", " SEA_LION ", "seal")] == [0, 0, 2]
    with pytest.raises(AmbiguousName) as caught:
        tree.resolve("pup")
    assert caught.value.candidates == (1, 2)
    with pytest.raises(UnknownName, match="did you mean 'sea lion'"):
        tree.resolve("sea loin")


def test_a_repeated_name_in_a_flat_list_is_two_classes():
    tree = WordTree.flat(["crane", "dog", "crane"])
    with pytest.raises(AmbiguousName, match=r"crane#0.*crane#2"):
        tree.resolve("crane")


@pytest.mark.parametrize("branch", ["adidas", (), ("adidas", " "), ("a",) * (MAX_DEPTH + 1), ("b",)])
def test_bad_branches_are_refused(branch):
    with pytest.raises(TreeError):
        WordTree(["a", "b"], ["a", "b"], [-1, 0]).graft([branch])


def test_minus_one_is_not_the_last_node():
    with pytest.raises(IndexError):
        WordTree.flat(["a"]).path(-1)


def test_limits():
    def chain(length):
        return WordTree(map(str, range(length)), ["x"] * length, range(-1, length - 1))

    assert chain(MAX_DEPTH).depth == MAX_DEPTH
    with pytest.raises(TreeError, match="levels deep"):
        chain(MAX_DEPTH + 1)
    for size in (0, MAX_NODES + 1):
        with pytest.raises(TreeError, match="between 1 and"):
            WordTree(["x"] * size, ["x"] * size, [-1] * size)


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"ids": None}, {"names": [1]}, {"names": []}, {"parents": [-1.0]}, {"synonyms": [[1]]}]
)
def test_damaged_records_are_refused(change):
    with pytest.raises(TreeError):
        WordTree.from_dict(WordTree.flat(["a"]).to_dict() | change)


def test_accents_match_however_they_are_encoded():
    assert WordTree.flat(["Citro\u00ebn"]).resolve("citroe\u0308n") == 0  # as macOS spells a folder's name
