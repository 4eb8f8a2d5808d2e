"""Placing the classes of several datasets in one tree."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

import wordtree
from wordtree import TreeError, UnknownName, WordTree
from wordtree.naming import SYNSET_ID
from wordtree.text import fold
from yolo9000.data.dataset import Dataset
from yolo9000.errors import InputError

NEW = "new"
_LEADING_ID = re.compile(rf"{SYNSET_ID.pattern}(?![0-9a-z])")  # as in "n01440764" or "n02085620-Chihuahua"


def parse_overrides(pairs: Iterable[str]) -> dict[str, str]:
    """The values of `--labels NAME=ID` as a mapping."""
    overrides: dict[str, str] = {}
    for pair in pairs:
        name, _, target = (part.strip() for part in pair.rpartition("="))
        if not name or not target:
            raise InputError(f"--labels takes NAME=ID or NAME={NEW}, not {pair!r}")
        if overrides.setdefault(name, target) != target:
            raise InputError(f"--labels gives {name!r} both {overrides[name]} and {target}; keep one")
    return overrides


def overrides_for(datasets: Sequence[Dataset], overrides: Mapping[str, str]) -> dict[str, str]:
    """Those of `overrides` that name a class of `datasets`. `unite` takes any other for a typing error."""
    known = {fold(key) for dataset in datasets for name in dataset.classes for key in _keys(dataset, name)}
    return {key: target for key, target in overrides.items() if fold(key) in known}


def unite(
    datasets: Sequence[Dataset], tree: WordTree, overrides: Mapping[str, str] = {}, graft_unknown: bool = False
) -> tuple[WordTree, list[np.ndarray]]:
    """A tree that holds every class of `datasets`, and for each dataset the node of each class, int64 [classes].

    `overrides` maps a class's name, or "DATASET:NAME", to a node's id or name, or to "new" for a new root. Synset ids
    that the tree lacks come in from WordNet. Other names that it lacks become new roots if `graft_unknown`, and are
    otherwise an error, as ambiguous names always are. Nodes may be renumbered, so use the tree that is returned.
    """
    if unused := sorted(overrides.keys() - overrides_for(datasets, overrides).keys()):
        raise InputError(f"--labels names {unused[0]!r}, which is not a class of any dataset; check its spelling")
    targets = [_targets(dataset, overrides) for dataset in datasets]
    tree = wordtree.extend(tree, [text for each in targets for text in each.values() if SYNSET_ID.fullmatch(text)])

    new: dict[str, str] = {}  # by folded name, so that "Acme" and "acme" are one class
    placed: list[dict[str, str]] = []
    faults = []
    for dataset, stated in zip(datasets, targets, strict=True):
        unknown = _unknown(tree, [name for name in dataset.classes if name not in stated]) if graft_unknown else set()
        ids = {n: new.setdefault(fold(n), n) for n in dataset.classes if n in unknown or stated.get(n) == NEW}
        rest = [name for name in dataset.classes if name not in ids]
        try:
            nodes = wordtree.resolve_names(tree, rest, stated)
        except TreeError as error:
            faults.append(f"in {dataset.name}, {error}")
        else:
            placed.append(ids | {name: tree.ids[node] for name, node in zip(rest, nodes, strict=True)})
    if faults:
        advice = f"Say which node a name means with --labels NAME=ID, or make it a new class with --labels NAME={NEW}"
        raise TreeError(f"{'; '.join(dict.fromkeys(faults))}. {advice}")

    tree = tree.graft([(name,) for name in new.values()])
    return tree, [
        np.array([tree.index(ids[name]) for name in dataset.classes], np.int64)
        for dataset, ids in zip(datasets, placed, strict=True)
    ]


def _keys(dataset: Dataset, name: str) -> tuple[str, str]:
    """How an override may name a class, the more specific way first."""
    return f"{dataset.name}:{name}", name


def _targets(dataset: Dataset, overrides: Mapping[str, str]) -> dict[str, str]:
    """What is stated outright for some classes: an override, or the synset id that the name begins with."""
    folded = {fold(key): target for key, target in overrides.items()}
    targets = {}
    for name in dataset.classes:
        stated = [overrides.get(key) or folded.get(fold(key)) for key in _keys(dataset, name)]
        match = _LEADING_ID.match(name.lower())
        if target := next(filter(None, stated), match and match[0]):
            targets[name] = target
    return targets


def _unknown(tree: WordTree, names: Sequence[str]) -> set[str]:
    """The names that mean nothing in `tree`, not even as VOC or COCO spells them."""
    unmatched = [name for name in names if not tree.matches(name)]
    if not unmatched:
        return set()
    # A failure searches its tree for suggestions, so ask a tree that holds only those two datasets' classes.
    usual = {id_ for label_set in ("voc", "coco") for id_ in wordtree.label_set(label_set).values() if id_ in tree}
    small = tree.subset([0, *map(tree.index, usual)])
    unknown = set()
    for name in unmatched:
        try:
            wordtree.resolve_name(small, name)
        except UnknownName:
            unknown.add(name)
    return unknown
