"""All that a model's networks say of a batch."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from yolo9000.media.letterbox import GRID
from yolo9000.models.network import Network, Predictions


@dataclass(frozen=True)
class Ensemble:
    """A model's own network and then its grafts, which all see the same images."""

    networks: list[Network]
    sharing: list[bool]
    """For each graft, whether it can go on from the first network's trunk."""

    @classmethod
    def of(cls, networks: list[Network]) -> "Ensemble":
        return cls(networks, [graft.shares_trunk(networks[0]) for graft in networks[1:]])

    def __call__(self, images: Tensor) -> list[Predictions]:
        """`images` is uint8 RGB, [B, H, W, 3]."""
        first, grafts = self.networks[0](images), zip(self.networks[1:], self.sharing, strict=True)
        close = [first, *(graft(images, first.trunk if shares else None) for graft, shares in grafts)]
        return [
            _with_overview(predictions, network, images) if network.spec.overview else predictions
            for network, predictions in zip(self.networks, close, strict=True)
        ]


def _with_overview(close: Predictions, network: Network, images: Tensor) -> Predictions:
    """Adds the predictors of a second pass at just over half the size, in which the largest objects look familiar."""
    _, height, width, _ = images.shape
    size = [(side // (2 * GRID) + 1) * GRID for side in (height, width)]
    far = network(F.interpolate(images.permute(0, 3, 1, 2).float(), size, mode="bilinear").permute(0, 2, 3, 1))
    x, y = far.boxes[..., 0::2] * width / size[1], far.boxes[..., 1::2] * height / size[0]
    return replace(
        close,
        boxes=torch.cat([close.boxes, torch.stack([x, y], dim=3).flatten(2)], dim=1),
        objectness=torch.cat([close.objectness, far.objectness], dim=1),
        raw=close.raw + far.raw,
        cells=torch.cat([close.cells, far.cells], dim=1),
    )
