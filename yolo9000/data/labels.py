"""Placing the classes of several datasets in one tree."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

import wordtree
from wordtree import AmbiguousName, TreeError, UnknownName, WordTree
from wordtree.tree import fold
from yolo9000.data.dataset import Dataset
from yolo9000.errors import InputError

NEW = "new"
MAX_FAULTS_SHOWN = 10
_SYNSET_ID = re.compile(r"n\d{8}")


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


def unite(
    datasets: Sequence[Dataset], tree: WordTree, overrides: Mapping[str, str] = {}, graft_unknown: bool = False
) -> tuple[WordTree, list[np.ndarray]]:
    """A tree that holds every class of `datasets`, and for each dataset the node of each class, int64 [classes].

    `overrides` maps a class's name to a node's id or name, or to "new" for a new root. Synset ids that the tree lacks
    come in from WordNet. Other names that it lacks become new roots if `graft_unknown`, and are otherwise an error,
    as ambiguous names always are. Nodes may be renumbered, so use the tree that is returned.
    """
    names = list(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    targets = _targets(names, overrides)
    absent = [target for target in targets.values() if _SYNSET_ID.fullmatch(target) and target not in tree]
    extended = wordtree.extend(tree, absent) if absent else tree

    ids: dict[str, str] = {}
    new: dict[str, str] = {}  # by folded name, so that "Acme" and "acme" are one class
    faults = []
    for name in names:
        if name in targets and targets[name] == NEW:
            ids[name] = new.setdefault(fold(name), name)
            continue
        try:
            ids[name] = _resolve(tree, extended, targets.get(name, name))
        except (AmbiguousName, UnknownName) as error:
            if graft_unknown and isinstance(error, UnknownName) and name not in targets:
                ids[name] = new.setdefault(fold(name), name)
            else:
                faults.append(str(error))
    if faults:
        more = f"; and {len(faults) - MAX_FAULTS_SHOWN:,} more" if len(faults) > MAX_FAULTS_SHOWN else ""
        raise TreeError(
            f"cannot place {len(faults):,} of the classes in the tree. Say what each means with --labels NAME=ID, "
            f"or make it a new class with --labels NAME={NEW}: {'; '.join(faults[:MAX_FAULTS_SHOWN])}{more}"
        )
    united = extended.graft([(name,) for name in new.values()])
    return united, [np.array([united.index(ids[name]) for name in each.classes], np.int64) for each in datasets]


def _targets(names: Sequence[str], overrides: Mapping[str, str]) -> dict[str, str]:
    """What is stated outright for some of `names`: an override, or the synset id that the name is or begins with."""
    folded = {fold(name): target for name, target in overrides.items()}
    known = set(map(fold, names))
    if unused := [name for name in overrides if fold(name) not in known]:
        raise InputError(f"--labels names {unused[0]!r}, which is not a class of any dataset; check its spelling")
    targets = {}
    for name in names:
        if target := overrides.get(name) or folded.get(fold(name)):
            targets[name] = target
        elif match := re.match(rf"{_SYNSET_ID.pattern}(?![0-9a-z])", name.lower()):
            targets[name] = match[0]
    return targets


def _resolve(tree: WordTree, extended: WordTree, text: str) -> str:
    """The id that `text` means. What one dataset adds to the tree never changes the meaning of another's names."""
    if _SYNSET_ID.fullmatch(text):
        return text
    try:
        return tree.ids[wordtree.resolve_name(tree, text)]
    except UnknownName:
        if extended is tree:
            raise
        return extended.ids[wordtree.resolve_name(extended, text)]
