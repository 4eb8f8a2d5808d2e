import runpy
from pathlib import Path

import pytest

import wordtree
from wordtree import default_tree, label_set, resolve_name

TREE = default_tree()


@pytest.mark.parametrize(("name", "size"), [("voc", 20), ("coco", 80), ("imagenet1k", 1000)])
def test_a_datasets_classes_are_present_and_exclude_each_other(name, size):
    nodes = set(map(TREE.index, label_set(name).values()))
    assert len(nodes) == size
    assert not [TREE.describe(node) for node in nodes if nodes.intersection(TREE.path(node)[:-1])]


def test_size_and_top():
    assert len(TREE) >= 9418
    assert {"person", "animal", "plant", "food", "man-made object"} <= {TREE.names[root] for root in TREE.roots}


def test_people_are_only_persons():
    beneath = TREE.subtree(resolve_name(TREE, "person"))[1:]
    assert {TREE.names[node] for node in beneath} == {"ballplayer", "groom", "scuba diver"}
    assert not [word for word in ("Homo sapiens", "crowd", "complexion", "golliwog", "old squaw") if TREE.search(word)]


@pytest.mark.parametrize(
    ("name", "ancestor"),
    [("malamute", "dog"), ("bus", "vehicle"), ("coffee mug", "cup"), ("television", "tv"), ("Granny Smith", "fruit")],
)
def test_things_lie_where_people_look_for_them(name, ancestor):
    assert TREE.is_under(resolve_name(TREE, name), resolve_name(TREE, ancestor))


def test_hardly_any_group_is_a_foregone_conclusion():
    assert [TREE.names[node] for node in range(len(TREE)) if len(TREE.siblings(node)) == 1] == ["cheeseburger"]


def test_unlisted_synsets_fold_into_their_nearest_node(wordnet):
    homo_sapiens, chef, sport_kite, dog, crimson = "n02474777", "n09963574", "n04284869", "n02084071", "n04963588"
    nodes = wordtree.nearest_nodes(TREE, [homo_sapiens, chef, sport_kite, dog, crimson])
    assert [None if node is None else TREE.names[node] for node in nodes] == ["person", "person", "kite", "dog", None]


def test_the_recipe_reproduces_the_shipped_files(wordnet, tmp_path):
    runpy.run_path(str(Path(__file__).parents[2] / "scripts/default_model/build_tree.py"))["main"](tmp_path)
    assert wordtree.load(tmp_path / "default.json") == TREE
    shipped = Path(wordtree.__file__).parent / "data" / "imagenet1k.txt"
    assert (tmp_path / "imagenet1k.txt").read_text() == shipped.read_text()
