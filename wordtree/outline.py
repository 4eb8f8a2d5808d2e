"""A tree as lines of text."""

from collections.abc import Iterator, Sequence

from wordtree.text import printable
from wordtree.tree import WordTree


def outline(tree: WordTree, node: int | None = None, depth: int | None = None) -> Iterator[str]:
    """Draw `node`, or every root, and `depth` levels beneath it. A node whose children are hidden counts them."""

    def label(node: int, levels: int | None) -> str:
        id_ = "" if tree.ids[node] == tree.names[node] else f"  {tree.ids[node]}"
        hidden = len(tree.subtree(node)) - 1 if levels == 0 else 0
        return printable(tree.names[node] + id_) + (f"  (+{hidden:,})" if hidden else "")

    def by_name(nodes: Sequence[int]) -> list[int]:
        return sorted(nodes, key=lambda node: tree.names[node].casefold())

    def draw(node: int, levels: int | None, head: str, indent: str) -> Iterator[str]:
        yield head + label(node, levels)
        children = [] if levels == 0 else by_name(tree.children(node))
        for child in children:
            branch, bar = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
            yield from draw(child, None if levels is None else levels - 1, indent + branch, indent + bar)

    for top in by_name(tree.roots) if node is None else [node]:
        yield from draw(top, depth, "", "")


def breadcrumbs(tree: WordTree, node: int) -> str:
    """The names from the root down to `node`, as in "animal > bird > owl"."""
    return printable(" > ".join(tree.names[step] for step in tree.path(node)))
