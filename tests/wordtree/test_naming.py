import pytest

from wordtree import AmbiguousName, TreeError, default_tree, label_set, read_names, resolve_name, resolve_names

TREE = default_tree()
RODENT, DEVICE = "n02330245", "n03793489"


def ids(names, overrides=None):
    return [TREE.ids[node] for node in resolve_names(TREE, names, overrides or {})]


@pytest.mark.parametrize("name", ["voc", "coco"])
@pytest.mark.parametrize("respell", [str, str.upper, lambda name: name.replace(" ", "_")])
def test_a_datasets_own_names_take_its_senses(name, respell):
    assert ids(map(respell, label_set(name))) == list(label_set(name).values())


@pytest.mark.parametrize("name", ["voc", "coco"])
def test_darknets_spellings_and_order(published, name):
    assert ids(read_names(published / f"{name}.names")) == list(label_set(name).values())


@pytest.mark.parametrize(
    "word", ["dog", "cat", "vehicle", "car", "bird", "fish", "animal", "person", "food", "fruit", "plant", "orange"]
)
def test_plain_words_resolve(word):
    assert TREE.names[resolve_name(TREE, word)] == word


@pytest.mark.parametrize("word", ["crane", "mouse", "kite", "keyboard"])
def test_words_with_two_everyday_senses_are_ambiguous(word):
    with pytest.raises(AmbiguousName) as caught:
        resolve_name(TREE, word)
    assert len(caught.value.candidates) == 2
    assert all(TREE.ids[node] in str(caught.value) for node in caught.value.candidates)


@pytest.mark.parametrize("names", [["mouse"], ["mouse", "hamster", "rat"], ["cat", "dog", "mouse"], ["kite", "bird"]])
def test_cocos_sense_needs_cocos_company(names):
    with pytest.raises(TreeError, match="is ambiguous"):
        ids(names)


def test_company_or_an_override_settles_it():
    assert ids(["mouse", "laptop"])[0] == DEVICE
    assert ids(["Mouse", "laptop"], {"mouse": RODENT})[0] == RODENT


def test_one_error_reports_every_name():
    with pytest.raises(TreeError, match=r"'crane' is ambiguous.*'girafe' is not in the tree: did you mean 'giraffe'"):
        ids(["crane", "dog", "girafe"])


def test_a_grafted_namesake_is_not_passed_over():
    tree = TREE.graft([("logo", "apple")])
    with pytest.raises(AmbiguousName, match="logo/apple"):
        resolve_name(tree, "apple")
