"""From WordNet's graph to a tree, by the rule of the YOLO9000 paper.

nltk and networkx are slow to import, so they are imported when a tree is built.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from wordtree.corrections import PARENTS
from wordtree.files import AnyPath
from wordtree.tree import WordTree

if TYPE_CHECKING:
    import networkx as nx

    from wordtree.wordnet import WordNet

ENTITY = "n00001740"
# Too general to tell anyone anything: entity, physical entity, object and whole.
TOO_GENERAL = frozenset({ENTITY, "n00001930", "n00002684", "n00003553"})

Lineage = tuple[str, ...]  # a synset, its parent, and so on up to entity
ParentOf = dict[str, str | None]


def build(
    ids: Iterable[str], *, collapse: bool = True, corrections: bool = True, wordnet: AnyPath | None = None
) -> WordTree:
    """The tree of these synsets and their ancestors. The order of `ids` does not matter.

    `collapse` leaves out the ancestors that decide nothing: those with one child, and the most general at the top.
    `corrections` applies `wordtree.corrections`. `wordnet` is WordNet's folder, if it is not in a usual place.
    """
    source, wanted = _open(wordnet), set(ids)
    parent_of = choose_parents(hypernym_graph(source, wanted, PARENTS if corrections else {}), wanted)
    if collapse:
        parent_of = splice_out(parent_of, TOO_GENERAL - wanted)
        parent_of = splice_out(parent_of, with_one_child(parent_of) - wanted)
    return WordTree.from_parents(dict(sorted(parent_of.items())), {id_: source.words(id_) for id_ in parent_of})


def extend(tree: WordTree, ids: Iterable[str], *, wordnet: AnyPath | None = None) -> WordTree:
    """`tree` with the synsets it lacks, each beneath its nearest ancestor in the tree.

    Every node keeps its ancestors. A new synset that WordNet puts between a node and its parent goes between them.
    """
    new = sorted({id_ for id_ in ids if id_ not in tree})
    if not new:
        return tree
    source = _open(wordnet)
    old = [id_ for id_ in tree.ids if source.has(id_)]
    graph = hypernym_graph(source, old + new, PARENTS)
    parent_of, words = tree.parent_ids(), {id_: tree.words(node) for node, id_ in enumerate(tree.ids)}
    lineages = {id_: _lineages(graph, id_) for id_ in old + new}
    for id_ in sorted(new, key=lambda id_: max(map(len, lineages[id_]))):  # ancestors first
        parent_of[id_] = _deepest(parent_of, (lineage[1:] for lineage in lineages[id_]))
        words[id_] = tuple(source.words(id_))
    for id_ in old:
        above = {step for lineage in lineages[id_] for step in lineage[1:] if step in parent_of and step not in tree}
        while between := sorted(step for step in above if parent_of[step] == parent_of[id_]):
            parent_of[id_] = between[0]
    return WordTree.from_parents(parent_of, words)


def nearest_nodes(tree: WordTree, ids: Iterable[str], *, wordnet: AnyPath | None = None) -> list[int | None]:
    """For each synset, its own node, or else the deepest node that is an ancestor of it, or else None."""
    ids = list(ids)
    missing = [id_ for id_ in ids if id_ not in tree]
    graph, parent_of = hypernym_graph(_open(wordnet), missing, PARENTS), tree.parent_ids()
    nearest = (id_ if id_ in tree else _deepest(parent_of, _lineages(graph, id_)) for id_ in ids)
    return [None if id_ is None else tree.index(id_) for id_ in nearest]


def hypernym_graph(source: "WordNet", ids: Iterable[str], corrections: Mapping[str, str]) -> "nx.DiGraph[str]":
    """These synsets and all their ancestors, with an edge from each to each of its parents."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    pending = sorted(set(ids), reverse=True)
    graph.add_nodes_from(pending)
    while pending:
        id_ = pending.pop()
        for parent in [corrections[id_]] if id_ in corrections else source.parents(id_):
            if parent not in graph:
                pending.append(parent)
            graph.add_edge(id_, parent)
    return graph


def choose_parents(graph: "nx.DiGraph[str]", wanted: Iterable[str]) -> ParentOf:
    """The paper's rule: synsets with one path to the root first, then for each other the path adding fewest edges.

    The paper leaves the rest open. We take those others in order of id, and break ties towards the longer path,
    which says more, and then towards lower ids.
    """
    parent_of: ParentOf = {}

    def cost(lineage: Lineage) -> tuple[int, int, Lineage]:
        added = next((count for count, id_ in enumerate(lineage) if id_ in parent_of), len(lineage))
        return added, -len(lineage), lineage

    options = {id_: _lineages(graph, id_) for id_ in wanted}
    for id_ in sorted(options, key=lambda id_: (len(options[id_]) > 1, id_)):
        added, _, lineage = min(map(cost, options[id_]))
        parent_of.update(zip(lineage[:added], (*lineage[1:], None), strict=False))
    return parent_of


def splice_out(parent_of: ParentOf, dropped: Iterable[str]) -> ParentOf:
    """The tree without the `dropped` nodes, whose children move up."""
    gone = set(dropped)
    spliced = {}
    for id_, parent in parent_of.items():
        while parent is not None and parent in gone:
            parent = parent_of[parent]
        if id_ not in gone:
            spliced[id_] = parent
    return spliced


def with_one_child(parent_of: ParentOf) -> set[str]:
    """The nodes whose group of children is no choice at all."""
    return {id_ for id_, count in Counter(parent_of.values()).items() if id_ is not None and count == 1}


def _lineages(graph: "nx.DiGraph[str]", id_: str) -> list[Lineage]:
    import networkx as nx

    return [tuple(path) for path in nx.all_simple_paths(graph, id_, ENTITY)] or [(id_,)]


def _deepest(parent_of: ParentOf, lineages: Iterable[Lineage]) -> str | None:
    """The deepest of the tree's nodes that is the first on one of `lineages`; the lowest id among equals."""

    def depth(id_: str | None) -> int:
        return 0 if id_ is None else 1 + depth(parent_of[id_])

    firsts = {next((id_ for id_ in lineage if id_ in parent_of), None) for lineage in lineages}
    return max(sorted(filter(None, firsts)), key=depth, default=None)


def _open(folder: AnyPath | None) -> "WordNet":
    from wordtree.wordnet import open_wordnet

    return open_wordnet(folder)
