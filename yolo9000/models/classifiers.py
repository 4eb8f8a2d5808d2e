"""Class heads. Both kinds answer two questions about a few chosen boxes, and never about every cell."""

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
    """[N], which of the cell's anchors."""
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
