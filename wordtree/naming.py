"""From the names that people and datasets use to nodes."""

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from wordtree.errors import AmbiguousName, TreeError, UnknownName
from wordtree.label_sets import COCO, VOC
from wordtree.text import fold
from wordtree.tree import WordTree

SYNSET_ID = re.compile(r"n[0-9]{8}")
MAX_REPORTED = 20  # faulty names explained in one error; suggestions take a pass over the tree each


def _spelling(name: str) -> str:
    return fold(name).replace(" ", "").replace("/", "")


_USUAL_SENSE = {_spelling(name): id_ for name, id_ in (COCO | VOC).items()}

# COCO's words that have a second everyday sense, each with COCO classes whose company shows that COCO's is meant.
_COMPANY = {
    "mouse": {"keyboard", "laptop", "tv", "tvmonitor", "remote", "cellphone"},
    "keyboard": {"mouse", "laptop", "tv", "tvmonitor", "remote", "cellphone"},
    "kite": {"frisbee", "skis", "snowboard", "sportsball", "skateboard", "surfboard", "tennisracket", "baseballbat"},
    "orange": {"apple", "banana", "broccoli", "carrot", "sandwich", "pizza", "donut", "cake"},
}
_SURELY_COCO = 20  # a list with this many of COCO's names, and mostly those, needs no such company


def resolve_name(tree: WordTree, name: str) -> int:
    """Like `tree.resolve`, but VOC's and COCO's words take those datasets' senses.

    A word that has a second everyday sense in the tree, such as "mouse", is still ambiguous. So is one that is
    also the id of a new root, such as "apple"; "/apple" means that root.
    """
    return _resolve(tree, name, settled=set())


def resolve_names(
    tree: WordTree, names: Iterable[str], overrides: Mapping[str, str] = MappingProxyType({})
) -> list[int]:
    """The node for each of a dataset's class names. `overrides` maps a name to the id or name to use instead.

    The list as a whole decides "mouse", "kite" and the like: COCO's sense holds among COCO's classes, and anywhere
    else they are ambiguous. Likewise a grafted "Apple" is meant in a list of grafted classes, and the fruit in COCO's
    list. One error reports all the names that do not resolve.
    """
    names = list(names)
    replacements = {fold(name): target for name, target in overrides.items()}
    settled, grafted = _settled_by_company(names), _grafted_by_company(tree, names)
    nodes = []
    faults: list[str] = []
    for name in names:
        text = overrides.get(name, replacements.get(fold(name)))
        if len(faults) >= MAX_REPORTED:
            faults.append("the remaining names were not checked")
            break
        try:
            if text is None:
                nodes.append(grafted[name] if name in grafted else _resolve(tree, name, settled))
            else:
                nodes.append(tree.index(text) if text in tree else resolve_name(tree, text))
        except (AmbiguousName, UnknownName) as error:
            faults.append(str(error))
    if faults:
        raise TreeError("; ".join(faults))
    return nodes


def _settled_by_company(names: list[str]) -> set[str]:
    spellings = set(map(_spelling, names))
    known = spellings & _USUAL_SENSE.keys()
    if 2 * len(known) <= len(spellings):
        return set()
    if len(known) >= _SURELY_COCO:
        return known
    return {word for word, company in _COMPANY.items() if known & company}


def _grafted_by_company(tree: WordTree, names: list[str]) -> dict[str, int]:
    """Each name's grafted node, if every name has one and some name can mean nothing else."""
    grafted, only_grafted = {}, False
    for name in names:
        nodes = tree.matches(name)
        ours = [node for node in nodes if not SYNSET_ID.fullmatch(tree.ids[node])]
        if len(ours) != 1:
            return {}
        grafted[name] = ours[0]
        only_grafted |= nodes == ours and _USUAL_SENSE.get(_spelling(name)) not in tree
    return grafted if only_grafted else {}


def _resolve(tree: WordTree, name: str, settled: set[str]) -> int:
    if name.startswith("/") and name[1:] in tree:
        return tree.index(name[1:])
    word = _spelling(name)
    if _USUAL_SENSE.get(word) not in tree:
        return tree.resolve(name)
    usual = tree.index(_USUAL_SENSE[word])
    if word in settled:
        return usual
    rivals = [
        node
        for node in tree.matches(name)
        if node != usual
        and fold(tree.names[node]) == fold(name)
        and (word in _COMPANY or not SYNSET_ID.fullmatch(tree.ids[node]))  # a grafted namesake is never marginal
    ]
    if rivals:
        error = tree.ambiguity(name, [usual, *rivals])
        raise AmbiguousName(f"{error}, writing the id {name} as /{name}", error.candidates) if name in tree else error
    return usual
