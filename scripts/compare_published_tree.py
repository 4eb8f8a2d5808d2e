"""Compare our builder with the published YOLO9000 tree, and with the paper's 1,369-node tree for ImageNet-1k."""

from collections import defaultdict
from pathlib import Path

import networkx as nx
import tyro

import wordtree
from wordtree import WordTree
from wordtree.builder import hypernym_graph, splice_out, with_one_child
from wordtree.wordnet import open_wordnet

SAME = "same parent"
OTHER_PATH = "several paths in WordNet, and the published tree took another"
ONLY_CHILD = "an only child, which the published tree lifts up"
LIFTED = "lifted up in the published tree although it has siblings"
NOT_WORDNET = "the published parent is not an ancestor in WordNet 3.0"


def compare(published: WordTree) -> dict[str, list[str]]:
    """The ids of `published`, grouped by how its parents relate to ours among the same ids."""
    built = wordtree.build(published.ids, collapse=False, corrections=False)
    ours = splice_out(built.parent_ids(), set(built.ids) - set(published.ids))
    graph = hypernym_graph(open_wordnet(), published.ids, {})
    single = with_one_child(ours)
    groups = defaultdict(list)
    for id_, parent in published.parent_ids().items():
        if parent == ours[id_]:
            reason = SAME
        elif parent is None or built.is_under(built.index(id_), built.index(parent)):
            reason = ONLY_CHILD if ours[id_] in single else LIFTED
        else:
            reason = OTHER_PATH if nx.has_path(graph, id_, parent) else NOT_WORDNET
        groups[reason].append(id_)
    return dict(groups)


def main(tree: tyro.conf.Positional[Path]) -> None:
    """Report how far the builder reproduces the published trees.

    Args:
        tree: Darknet's data/9k.tree, whose ids are those of 9k.labels.
    """
    published = wordtree.load(tree)
    print("published:", published.summary())
    print("ours from its ids:", wordtree.build(published.ids, corrections=False).summary())
    for reason, ids in compare(published).items():
        examples = "" if reason == SAME else ": " + ", ".join(published.describe(published.index(i)) for i in ids[:4])
        print(f"{len(ids):6,} {reason}{examples}")
    imagenet1k = wordtree.label_set("imagenet1k").values()
    for collapse in (False, True):
        built = wordtree.build(imagenet1k, collapse=collapse, corrections=False)
        print(f"ImageNet-1k, {collapse=}:", built.summary())


if __name__ == "__main__":
    tyro.cli(main)
