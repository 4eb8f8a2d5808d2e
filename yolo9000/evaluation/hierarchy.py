"""Part credit for a name that is near the true one in the tree."""

from collections.abc import Sequence

import numpy as np

from wordtree import WordTree
from yolo9000.evaluation.records import Tally


def path_credit(said: Sequence[int], true: Sequence[int]) -> tuple[float, float, float]:
    """Hierarchical precision, recall and F of one answer, from the two paths of nodes, root first.

    Steps below the true node are free, since the label "dog" says nothing about breeds. An empty `said` means that
    the object was not found: it has no precision (NaN), and its recall and F are 0.
    """
    if not said:
        return np.nan, 0.0, 0.0
    shared = len(set(said) & set(true))
    judged = shared if shared == len(true) else len(said)
    return shared / judged, shared / len(true), 2 * shared / (judged + len(true))


def hierarchical_metrics(
    answers: Sequence[int], labels: Sequence[int], nodes: Sequence[int], tree: WordTree
) -> dict[str, Tally]:
    """Mean credit over objects, each with its class in `labels` and a node of `tree` (or -1) in `answers`.

    `nodes` [K] are the nodes of the classes.
    """
    credit = [
        path_credit(tree.path(answer) if answer >= 0 else (), tree.path(nodes[label]))
        for answer, label in zip(answers, labels, strict=True)
    ]
    columns = zip(("precision", "recall", "f"), np.reshape(credit, (-1, 3)).T, strict=True)
    return {f"hierarchical_{name}": Tally.of(values, labels, len(nodes)) for name, values in columns}
