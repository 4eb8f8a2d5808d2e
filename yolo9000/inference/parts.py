"""A model as one or more networks: its own, and one for each graft.

Each part finds, names and suppresses its boxes by itself, and a graft answers only for the nodes that the first part
lacks. So adding a part changes nothing that the others say.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from wordtree import WordTree
from yolo9000.inference import selection
from yolo9000.inference.classes import ClassList
from yolo9000.inference.options import DetectOptions
from yolo9000.inference.selection import Found
from yolo9000.models.network import Network, Predictions


class Guesses(NamedTuple):
    """K classes for one whole picture."""

    labels: np.ndarray
    """[K], places in the list that was asked for."""
    scores: np.ndarray
    path_probs: np.ndarray
    """[K, depth]"""


class Part:
    """One network, speaking in the nodes of its model's `tree`. For a graft, `stock` is the first part's network."""

    def __init__(self, network: Network, tree: WordTree, stock: Network | None = None) -> None:
        self.network, self._tree, self._own, self._is_graft = network, tree, network.spec.tree, stock is not None
        self._nodes = np.array([tree.index(id_) for id_ in self._own.ids])
        """[C]: the model's node for each of the network's."""
        self._answers = np.array([stock is None or id_ not in stock.spec.tree for id_ in self._own.ids])
        self._own_nodes = np.full(len(tree), -1)
        """For each of the model's nodes the network's, or -1 if this part does not answer for it."""
        self._own_nodes[self._nodes[self._answers]] = np.flatnonzero(self._answers)

    @cached_property
    def leaves(self) -> np.ndarray:
        """The most specific of the model's nodes that this part names unasked."""
        stops = [self._own.index(stop) for stop in self.network.spec.stops]
        return self._nodes[sorted({*stops, *(leaf for leaf in self._own.leaves if not self._hidden[leaf])})]

    def selector(self, options: DetectOptions, wanted: ClassList | None) -> Callable[[Predictions], Found] | None:
        """Chooses boxes, labelled with places in `wanted` or else with nodes. None if no class is this part's."""
        classifier, device = self.network.classifier, self.network.anchors.device
        if wanted is None and self._own.depth > 1:
            hidden, nodes, answers = (
                torch.from_numpy(a).to(device) for a in (self._hidden, self._nodes, self._answers)
            )

            def descend(predictions: Predictions) -> Found:
                found = selection.by_descent(predictions, classifier, options, hidden)
                if self._is_graft:
                    rows = answers[found.labels].nonzero().squeeze(1)
                    found = Found(*(column[rows] for column in found))
                return self._translated(found, nodes)

            return descend

        places, share = self._share(wanted or ClassList.of_nodes(self._tree, self.leaves.tolist()))
        if share is None:
            return None
        labels = torch.from_numpy(places if wanted else self.leaves).to(device)
        return lambda predictions: self._translated(selection.by_class(predictions, classifier, options, share), labels)

    def namer(self, wanted: ClassList, top: int) -> Callable[[Predictions], list[Guesses]] | None:
        """Gives each picture its `top` classes of `wanted`. None if no class is this part's."""
        places, share = self._share(wanted)
        if share is None:
            return None
        rate = selection.presence if self._is_graft else selection.whole_image

        def guess(p: np.ndarray) -> Guesses:
            scores = p[share.places]
            best = np.argsort(-scores, kind="stable")[:top]
            path_probs = np.pad(np.pad(p, (0, 1))[share.paths[best]], ((0, 0), (0, self._tree.depth - self._own.depth)))
            return Guesses(places[best], scores[best], path_probs)

        return lambda predictions: list(map(guess, rate(predictions, self.network.classifier, share).cpu().numpy()))

    def _share(self, wanted: ClassList) -> tuple[np.ndarray, ClassList | None]:
        """The places of this part's classes in `wanted`, and those classes as a list for its network."""
        nodes = self._own_nodes[wanted.nodes]
        places = np.flatnonzero(nodes >= 0)
        if self._own is self._tree:
            return places, wanted
        return places, _class_list(self._own, tuple(nodes[places].tolist())) if len(places) else None

    def _translated(self, found: Found, labels: Tensor) -> Found:
        deeper = self._tree.depth - self._own.depth
        path_probs = F.pad(found.path_probs, (0, deeper)) if deeper else found.path_probs
        return found._replace(labels=labels[found.labels], path_probs=path_probs)

    @cached_property
    def _hidden(self) -> np.ndarray:
        """[C]: the nodes beneath the network's stops."""
        hidden = np.zeros(len(self._own), dtype=bool)
        for stop in self.network.spec.stops:
            hidden[list(self._own.subtree(self._own.index(stop))[1:])] = True
        return hidden


_class_list = lru_cache(maxsize=8)(ClassList.of_nodes)
"""Thousands of classes take longer to list than a picture takes to classify."""


def joined(founds: Sequence[Found]) -> Found:
    """Several parts' boxes, best first."""
    if len(founds) == 1:
        return founds[0]
    found = Found(*map(torch.cat, zip(*founds, strict=True)))
    # ONNX's sort is always stable, and its exporter refuses to be asked for that.
    order = found.scores.argsort(descending=True, **({} if torch.compiler.is_exporting() else {"stable": True}))
    return Found(*(column[order] for column in found))


def best_guesses(guesses: Sequence[Guesses], top: int) -> Guesses:
    """The `top` of several parts' guesses. A class that two grafts share keeps its better score."""
    labels, scores, path_probs = map(np.concatenate, zip(*guesses, strict=True))
    ranked = np.argsort(-scores, kind="stable")
    best = ranked[np.sort(np.unique(labels[ranked], return_index=True)[1])][:top]
    return Guesses(labels[best], scores[best], path_probs[best])
