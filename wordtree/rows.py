"""Darknet's row order: roots first, siblings adjacent, every parent before its children."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from wordtree.errors import BadNode, TreeError

MAX_NODES = 1_000_000  # WordNet has 82,115 nouns
MAX_DEPTH = 256  # and is 20 deep


def check_rows(ids: Sequence[str], parents: Sequence[int]) -> None:
    """Raise unless ids are unique and the rows are in Darknet's order and within the limits."""
    if not 0 < len(ids) <= MAX_NODES:
        raise TreeError(f"a tree needs between 1 and {MAX_NODES:,} nodes, not {len(ids):,}")
    depths: list[int] = []
    seen_ids: set[str] = set()
    seen_parents: set[int] = set()
    for node, (id_, parent) in enumerate(zip(ids, parents, strict=True)):
        if not id_ or id_ in seen_ids:
            raise BadNode(node, f"the id {id_!r} is empty or used twice; give every node an id of its own")
        if not -1 <= parent < node:
            raise BadNode(node, f"the parent of {id_!r} is {parent}; it must be -1 or an earlier row, counted from 0")
        if parent in seen_parents and parent != parents[node - 1]:
            raise BadNode(
                node, f"{id_!r} is apart from its siblings; move it next to the rows whose parent is {parent}"
            )
        depths.append(1 if parent < 0 else depths[parent] + 1)
        if depths[-1] > MAX_DEPTH:
            raise BadNode(node, f"{id_!r} is more than {MAX_DEPTH} levels deep; flatten the tree")
        seen_ids.add(id_)
        seen_parents.add(parent)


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
