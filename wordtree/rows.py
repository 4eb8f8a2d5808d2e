"""Darknet's row order: roots first, siblings adjacent, every parent before its children."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from wordtree.errors import BadNode, TreeError

MAX_NODES = 1_000_000  # WordNet has 82,115 nouns
MAX_DEPTH = 256  # and is 20 deep


def number_ids(ids: Sequence[str]) -> dict[str, int]:
    """The row of each id. Raises unless the ids are unique and their number is within the limit."""
    if not 0 < len(ids) <= MAX_NODES:
        raise TreeError(f"a tree needs between 1 and {MAX_NODES:,} nodes, not {len(ids):,}")
    rows: dict[str, int] = {}
    for node, id_ in enumerate(ids):
        if not id_ or rows.setdefault(id_, node) != node:
            raise BadNode(node, f"the id {id_!r} is empty or used twice; give every node an id of its own")
    return rows


def group_rows(ids: Sequence[str], parents: Sequence[int]) -> tuple[dict[int, range], int]:
    """The children of each parent, and the tree's depth. Raises unless the rows are in order and within the limit."""
    groups: dict[int, range] = {}
    depths: list[int] = []
    for parent, siblings in groupby(parents):
        node, count = len(depths), len(list(siblings))
        if not -1 <= parent < node:
            raise BadNode(
                node, f"the parent of {ids[node]!r} is {parent}; it must be -1 or an earlier row, counted from 0"
            )
        if parent in groups:
            raise BadNode(
                node, f"{ids[node]!r} is apart from its siblings; move it next to the rows whose parent is {parent}"
            )
        if (depth := 1 if parent < 0 else depths[parent] + 1) > MAX_DEPTH:
            raise BadNode(node, f"{ids[node]!r} is more than {MAX_DEPTH} levels deep; flatten the tree")
        groups[parent] = range(node, node + count)
        depths += [depth] * count
    return groups, max(depths)


def order_rows(parent_of: Mapping[str, str | None]) -> tuple[list[str], list[int]]:
    """Ids and parent rows, breadth first. Siblings keep the order they have in `parent_of`; a root maps to None."""
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for id_, parent in parent_of.items():
        children[parent].append(id_)
    ids, parents = list(children[None]), [-1] * len(children[None])
    for row, id_ in enumerate(ids):  # grows as we go
        ids += children[id_]
        parents += [row] * len(children[id_])
    if len(ids) < len(parent_of):
        raise TreeError(f"{min(parent_of.keys() - ids)!r} does not lead to a root; mend its parent")
    return ids, parents
