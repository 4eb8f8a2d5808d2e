"""From the names that people and datasets use to nodes."""

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from wordtree.errors import AmbiguousName, TreeError, UnknownName
from wordtree.label_sets import COCO, VOC
from wordtree.tree import WordTree, fold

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

    A word that has a second everyday sense in the tree, such as "mouse", is still ambiguous.
    """
    return _resolve(tree, name, settled=set())


def resolve_names(
    tree: WordTree, names: Iterable[str], overrides: Mapping[str, str] = MappingProxyType({})
) -> list[int]:
    """The node for each of a dataset's class names. `overrides` maps a name to the id or name to use instead.

    The list as a whole decides "mouse", "kite" and the like: COCO's sense holds among COCO's classes, and anywhere
    else they are ambiguous. One error reports all the names that do not resolve.
    """
    names = list(names)
    replacements = {fold(name): target for name, target in overrides.items()}
    settled = _settled_by_company(names)
    nodes = []
    faults: list[str] = []
    for name in names:
        text = overrides.get(name, replacements.get(fold(name)))
        if len(faults) >= MAX_REPORTED:
            faults.append("the remaining names were not checked")
            break
        try:
            nodes.append(_resolve(tree, name, settled) if text is None else resolve_name(tree, text))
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
    return {word for word, company in _COMPANY.items() if known & company or len(known) >= _SURELY_COCO}


def _resolve(tree: WordTree, name: str, settled: set[str]) -> int:
    word = _spelling(name)
    if name in tree or _USUAL_SENSE.get(word) not in tree:
        return tree.resolve(name)
    usual = tree.index(_USUAL_SENSE[word])
    contested = word in _COMPANY and word not in settled
    rivals = [
        node
        for node in tree.matches(name)
        if node != usual
        and fold(tree.names[node]) == fold(name)
        and (contested or not SYNSET_ID.fullmatch(tree.ids[node]))  # a grafted namesake is never marginal
    ]
    if rivals:
        raise tree.ambiguity(name, [usual, *rivals])
    return usual
