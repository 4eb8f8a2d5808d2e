"""Naming any box with the backbone's own image classifier, from features pooled over that box."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass
class Scene:
    """A backbone's last map, and the classifier that was trained on that map's average."""

    features: Tensor
    """[B, D, H, W]"""
    size: tuple[int, int]
    """Height and width of the input, in pixels."""
    classifier: nn.Module

    @torch.no_grad()
    def logits(self, images: Tensor, boxes: Tensor) -> Tensor:
        """The classifier's rows [N, R] for boxes [N, 4] (xyxy, input pixels) in the images [N]."""
        return self.classifier(self.pool(images, boxes))

    def pool(self, images: Tensor, boxes: Tensor) -> Tensor:
        """The exact mean [N, D] of the features under each box: 16 look-ups, whatever its size."""
        _, _, height, width = self.features.shape
        rows, row_weights = _span(boxes[:, 1::2] * (height / self.size[0]), height)
        columns, column_weights = _span(boxes[:, 0::2] * (width / self.size[1]), width)
        taps = (images[:, None, None] * (height + 1) + rows[:, :, None]) * (width + 1) + columns[:, None, :]
        weights = row_weights[:, :, None] * column_weights[:, None, :]
        if torch.compiler.is_exporting():  # where embedding_bag becomes a loop over the boxes
            return (weights.flatten(1)[:, None] @ self._sums[taps.flatten(1)]).squeeze(1)
        return F.embedding_bag(taps.flatten(1), self._sums, mode="sum", per_sample_weights=weights.flatten(1))

    @cached_property
    def _sums(self) -> Tensor:
        """The summed-area table, [B * (H + 1) * (W + 1), D]."""
        padded = F.pad(self.features.detach().permute(0, 2, 3, 1).float(), (0, 0, 1, 0, 1, 0))
        return padded.cumsum_(1).cumsum_(2).flatten(0, 2).contiguous()


def _span(ends: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """Four entries [N, 4] of a running sum, and weights that turn them into the mean between `ends` [N, 2].

    A span is clipped to the map and widened to at least one cell.
    """
    ends = ends.nan_to_num().clamp(0, cells)
    length = (ends[:, 1:] - ends[:, :1]).clamp(min=1)
    start = torch.minimum(ends.mean(1, keepdim=True) - length / 2, cells - length).clamp(min=0)
    ends = torch.cat([start, start + length], dim=1)
    below = ends.floor().clamp(max=cells - 1)
    above = ends - below
    weights = torch.stack([above[:, 0] - 1, 1 - above[:, 1], -above[:, 0], above[:, 1]], dim=1)
    return torch.cat([below, below + 1], dim=1).long(), weights / length
