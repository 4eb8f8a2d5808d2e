"""A tree in the form that the kernels read."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolo9000.errors import InputError


class Restriction(NamedTuple):
    """Part of a tree: `tree_log_softmax(logits[:, columns], layout)[:, positions]` scores the chosen nodes."""

    columns: Tensor  # int64 [R], ascending: the nodes of the whole tree that remain
    layout: TreeLayout  # the tree that they form
    positions: Tensor  # int64 [K]: where each chosen node lies among them


class TreeLayout:
    """A forest of C nodes in G sibling groups, as int64 tensors that are never written to.

    It is made from each node's parent in Darknet's order: roots (-1) first, siblings adjacent, parent before child.
    """

    parents: Tensor  # [C]
    children: Tensor  # [C + 1, 2]: row 0 is the range [begin, end) of the roots, row k + 1 that of node k's children
    groups: Tensor  # [G, 2]: the ranges that are not empty, by level from the roots down, then by size
    levels: Tensor  # [depth + 1]: level d is groups[levels[d]:levels[d + 1]]

    def __init__(self, parents: Sequence[int] | np.ndarray) -> None:
        self._parents = up = _as_indices(parents, "parents")
        begins = np.flatnonzero(np.diff(up, prepend=-2))
        _check_order(up, begins)
        groups = np.stack([begins, np.append(begins, len(up))[1:]], axis=1)
        children = np.zeros((len(up) + 1, 2), np.int64)
        children[up[begins] + 1] = groups
        level = _count_ancestors(up)[begins]

        self.parents, self.children = _tensor(up), _tensor(children)
        self.groups = _tensor(groups[np.lexsort((groups[:, 1] - begins, level))])
        self.levels = _tensor(np.append(0, np.bincount(level).cumsum()))

    def __len__(self) -> int:
        return len(self._parents)

    def __repr__(self) -> str:
        return f"TreeLayout({len(self)} nodes, {len(self.groups)} groups, depth {self.depth}, on {self.device})"

    @property
    def depth(self) -> int:
        """The number of nodes on the longest path."""
        return self.levels.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.parents.device

    def to(self, device: torch.device | str) -> TreeLayout:
        """The same tree on another device."""
        moved = copy.copy(self)
        for name in ("parents", "children", "groups", "levels"):
            setattr(moved, name, _tensor(getattr(self, name), device))
        return moved

    def restrict(self, nodes: Sequence[int] | np.ndarray) -> Restriction:
        """Keeps only the sibling groups on the paths to `nodes`, which are all that their probabilities depend on."""
        chosen = _as_indices(nodes, "nodes")
        outside = chosen[(chosen < 0) | (chosen >= len(self))]
        if len(outside):
            raise InputError(f"node {outside[0]} is not in this tree: use numbers from 0 to {len(self) - 1}")

        opened = np.zeros(len(self) + 1, bool)  # by parent; the last entry, -1, stands for the roots
        above = self._parents[chosen]
        while len(above):
            opened[above] = True
            above = self._parents[above[above >= 0]]
            above = above[~opened[above]]
        columns = np.flatnonzero(opened[self._parents])

        renumbered = np.full(len(self) + 1, -1)
        renumbered[columns] = np.arange(len(columns))
        layout = TreeLayout(renumbered[self._parents[columns]]).to(self.device)
        return Restriction(_tensor(columns, self.device), layout, _tensor(renumbered[chosen], self.device))


def _as_indices(values: Sequence[int] | np.ndarray, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a flat list of whole numbers, not {array.dtype} of shape {list(array.shape)}")
    return array.astype(np.int64)


def _check_order(parents: np.ndarray, begins: np.ndarray) -> None:
    misplaced = np.flatnonzero((parents < -1) | (parents >= np.arange(len(parents))))
    if len(misplaced):
        node = misplaced[0]
        raise InputError(f"node {node} has parent {parents[node]}: use an earlier node, or -1 for a root")
    _, first_runs = np.unique(parents[begins], return_index=True)
    if len(first_runs) < len(begins):
        raise InputError(f"node {np.delete(begins, first_runs)[0]} is apart from its siblings: move it next to them")


def _count_ancestors(parents: np.ndarray) -> np.ndarray:
    """Each node's distance from its root, by jumps that double in length."""
    jump = np.append(parents, -1)
    count = (jump >= 0).astype(np.int64)
    while jump.max() >= 0:
        count, jump = count + count[jump], jump[jump]
    return count[:-1]


def _tensor(values: np.ndarray | Tensor, device: torch.device | str = "cpu") -> Tensor:
    """A tensor that autograd may save even if it was made while inferring. Uploading it does not stall the GPU."""
    with torch.inference_mode(False):
        return torch.as_tensor(values).to(device, non_blocking=torch.device(device).type == "cuda")
