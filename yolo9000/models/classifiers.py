"""Class heads. All kinds answer two questions about a few chosen boxes, and never about every cell."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yolo9000 import ops
from yolo9000.models.scene import Scene

Nodes = Sequence[int] | np.ndarray


class Picks(NamedTuple):
    """The N boxes to be named."""

    features: Tensor
    """[N, D], from each box's cell."""
    anchors: Tensor
    """[N], which of the class head's matrices: the cell's anchor, counted on over the scales if each has its own."""
    images: Tensor
    """[N], which image of the batch."""
    boxes: Tensor
    """[N, 4], xyxy in input pixels."""
    scene: Scene | None


class TreeClassifier(nn.Module):
    """A softmax over each group of siblings."""

    def __init__(self, parents: Nodes) -> None:
        super().__init__()
        self._layouts = {torch.device("cpu"): ops.TreeLayout(parents)}

    def layout(self, device: torch.device) -> ops.TreeLayout:
        if device not in self._layouts:
            self._layouts[device] = self._layouts[torch.device("cpu")].to(device)
        return self._layouts[device]

    def logits(self, picks: Picks, columns: Tensor) -> Tensor:
        """[N, R], for the columns [R] of the layout."""
        raise NotImplementedError

    def log_probs(self, picks: Picks, nodes: Nodes) -> Tensor:
        """The absolute log probability [N, K] of K nodes. Only the sibling groups on their paths are computed."""
        columns, layout, positions = self.layout(picks.features.device).restrict(nodes)
        return ops.tree_log_softmax(self.logits(picks, columns), layout).index_select(1, positions)

    def log_prob_of_own(self, picks: Picks, nodes: Tensor) -> Tensor:
        """The absolute log probability [N] of one node [N] for each box."""
        distinct, places = nodes.unique(return_inverse=True)
        return self.log_probs(picks, distinct.cpu().numpy()).gather(1, places[:, None]).squeeze(1)

    def loss(self, picks: Picks, nodes: Tensor) -> Tensor:
        """-log P(node) [N]: one cross-entropy for each sibling group at and above the node."""
        return -self.log_prob_of_own(picks, nodes)

    def descend(self, picks: Picks, hier: float) -> tuple[Tensor, Tensor]:
        """Each box's path [N, depth] of nodes (then -1) while it stays above `hier`, and their probabilities."""
        raise NotImplementedError


class LinearClassifier(TreeClassifier):
    """The paper's head: the class channels of the last 1 x 1 convolution, kept as one matrix an anchor."""

    def __init__(self, parents: Nodes, anchors: int, channels: int) -> None:
        super().__init__(parents)
        self.weight = nn.Parameter(torch.zeros(anchors, len(parents), channels))
        self.bias = nn.Parameter(torch.zeros(anchors, len(parents)))

    def logits(self, picks: Picks, columns: Tensor) -> Tensor:
        weight, bias = self.weight.index_select(1, columns), self.bias.index_select(1, columns)
        logits = nn.functional.linear(picks.features, weight.flatten(0, 1), bias.flatten()).unflatten(1, bias.shape)
        return logits.gather(1, picks.anchors[:, None, None].expand(-1, 1, len(columns))).squeeze(1)

    def descend(self, picks: Picks, hier: float) -> tuple[Tensor, Tensor]:
        layout = self.layout(picks.features.device)
        return ops.tree_descend_linear(picks.features, self.weight, self.bias, picks.anchors, layout, hier)


class SigmoidClassifier(LinearClassifier):
    """YOLOv3's head: a flat list of classes that do not compete. It is always asked for classes, never to descend."""

    def __init__(self, parents: Nodes, anchors: int, channels: int) -> None:
        super().__init__(parents, anchors, channels)
        nn.init.constant_(self.bias, -math.log(len(parents)))

    def log_probs(self, picks: Picks, nodes: Nodes) -> Tensor:
        columns = torch.as_tensor(nodes, dtype=torch.int64, device=self.bias.device)
        return nn.functional.logsigmoid(self.logits(picks, columns).float())

    def loss(self, picks: Picks, nodes: Tensor) -> Tensor:
        """One binary cross-entropy for every class."""
        columns = torch.arange(self.bias.shape[1], device=nodes.device)
        logits, truth = self.logits(picks, columns).float(), (columns == nodes[:, None]).float()
        return nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(1)


class GivenClassifier(TreeClassifier):
    """YOLOv1's head: a cell's features already are the probabilities of a flat list of classes."""

    def log_probs(self, picks: Picks, nodes: Nodes) -> Tensor:
        columns = torch.as_tensor(nodes, dtype=torch.int64, device=picks.features.device)
        return picks.features.float().index_select(1, columns).log()
