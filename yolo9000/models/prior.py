"""The default model's class head: what the backbone already knows, corrected by training."""

import numpy as np
import torch
from torch import Tensor, nn

from yolo9000 import ops
from yolo9000.models.classifiers import Nodes, Picks, TreeClassifier
from yolo9000.models.spec import Spec

UNKNOWN_MASS = 1e-3
"""The prior of a node that the backbone has no row for: unlikely, yet within the learned term's reach."""
LEAST_MASS = 1e-12
"""Keeps logarithms finite, and lies well above the rounding of a float64 running sum."""


def prior_rows(spec: Spec) -> list[int]:
    """The rows of the backbone's classifier that are used, in the order in which the backbone keeps them."""
    return sorted(row for rows in spec.prior.values() for row in rows)


class PriorClassifier(TreeClassifier):
    """A node's logit is `gain * log(mass) + learned`.

    `mass` is the probability that the backbone gives to the rows at and beneath the node. `learned` is linear in the
    cell's features, and exists only for `spec.learned`, so a small training set cannot teach that the other nodes
    never occur. `gain` comes from the cell too: it says how far to trust the backbone, which sees little of a small
    box. Groups with a learned term and groups without have a gain each.

    An inner node with rows of its own gets a hidden child, "none of these", so that an ordinary bicycle does not
    have to be one of the tree's kinds of bicycle. The layout's columns are the nodes and these hidden children.
    """

    node_of_column: Tensor
    row_order: Tensor
    spans: Tensor
    floors: Tensor
    learned_row: Tensor
    gain_row: Tensor

    def __init__(self, spec: Spec, channels: int) -> None:
        tree = spec.tree
        rows = [spec.prior.get(node_id, []) for node_id in tree.ids]
        nodes, parents = _with_hidden_children(tree.parents, rows)
        shown = nodes >= 0
        column_of_node = np.flatnonzero(shown)
        super().__init__(np.where(parents >= 0, column_of_node[parents], -1))
        self.column_of_node = column_of_node

        # With the rows in depth-first order, a column's mass is the difference of two entries of a running sum.
        order, starts, own, beneath = _depth_first(tree.parents, rows)
        start = starts[np.where(shown, nodes, parents)]
        count = np.where(shown, beneath[nodes], own[parents])

        learned = column_of_node[[tree.index(node_id) for node_id in spec.learned]]
        learned_row = np.full(len(nodes), len(learned))
        learned_row[learned] = np.arange(len(learned))
        tables = {
            "node_of_column": np.append(nodes, -1),  # the padding of a path, -1, finds the last entry
            "row_order": np.searchsorted(prior_rows(spec), order),
            "spans": np.stack([start, start + count]),
            "floors": np.where(count > 0, LEAST_MASS, UNKNOWN_MASS).astype(np.float32),
            "learned_row": learned_row,
            "gain_row": np.isin(parents, parents[learned]).astype(np.int64),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)
        self.weight = nn.Parameter(torch.zeros(1, len(learned), channels))
        self.bias = nn.Parameter(torch.zeros(1, len(learned)))
        self.log_gain = nn.Linear(channels, 2)
        nn.init.zeros_(self.log_gain.weight)
        nn.init.zeros_(self.log_gain.bias)

    def logits(self, picks: Picks, columns: Tensor) -> Tensor:
        log_mass = self._log_mass(picks, columns)
        with torch.autocast(picks.features.device.type, enabled=False):
            features = picks.features.float()
            gain = self.log_gain(features).clamp(max=2).exp().index_select(1, self.gain_row[columns])
            learned = nn.functional.pad(nn.functional.linear(features, self.weight[0], self.bias[0]), (0, 1))
            return gain * log_mass + learned.index_select(1, self.learned_row[columns])

    def log_probs(self, picks: Picks, nodes: Nodes) -> Tensor:
        return super().log_probs(picks, self.column_of_node[np.asarray(nodes, dtype=np.int64)])

    def descend(self, picks: Picks, hier: float) -> tuple[Tensor, Tensor]:
        layout = self.layout(picks.features.device)
        every = torch.arange(len(layout), device=picks.features.device)
        columns, p = ops.tree_descend(self.logits(picks, every), layout, hier)
        nodes = self.node_of_column[columns]
        return nodes, p * (nodes >= 0)

    def _log_mass(self, picks: Picks, columns: Tensor) -> Tensor:
        assert picks.scene is not None
        mass = ops.softmax_mass(picks.scene.logits(picks.images, picks.boxes), self.row_order, self.spans[:, columns])
        return torch.maximum(mass, self.floors[columns]).log_()


def _with_hidden_children(parents: tuple[int, ...], rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's node (-1 if it is hidden) and parent node. A hidden child follows the last of its siblings."""
    last_child = {parent: node for node, parent in enumerate(parents) if parent >= 0 and rows[parent]}
    places = [node + 1 for node in last_child.values()]
    return np.insert(np.arange(len(parents)), places, -1), np.insert(parents, places, list(last_child))


def _depth_first(
    parents: tuple[int, ...], rows: list[list[int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All rows in depth-first order, and for each node where its rows start, how many it owns, how many it covers."""
    own = [len(node_rows) for node_rows in rows]
    beneath = [*own, 0]  # the last entry serves the roots' parent, -1
    for node in reversed(range(len(parents))):
        beneath[parents[node]] += beneath[node]
    order, starts, free = [0] * beneath[-1], [], [0] * len(beneath)
    for node, parent in enumerate(parents):
        starts.append(free[parent])
        free[parent] += beneath[node]
        free[node] = starts[node] + own[node]
        order[starts[node] : free[node]] = rows[node]
    return np.array(order), np.array(starts), np.array(own), np.array(beneath[:-1])
