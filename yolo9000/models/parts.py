"""What the bodies of all networks have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from yolo9000 import ops
from yolo9000.media.letterbox import GRID
from yolo9000.models.scene import Scene


class Maps(NamedTuple):
    """A body's output: one map [B, channels, H, W] a scale, finest first."""

    box: list[Tensor]
    cls: list[Tensor]
    scene: Scene | None = None
    trunk: Tensor | None = None
    """The backbone's finest map, from which a graft can go on."""


class Body(nn.Module):
    """Turns RGB images [B, 3, H, W] in 0-1 into `Maps`."""

    backbone: nn.Module
    """The part that a classifier and a detector share."""
    box_channels: list[int]
    class_channels: int
    strides: Sequence[float]
    scale_xy: Sequence[float]
    """For each scale, how many cells wide the region is in which a predictor can put a box's centre."""
    grid: int | None = GRID
    """The input's sides are multiples of this. None if the body takes one size only."""
    independent: bool = False
    """A flat list of classes has a sigmoid for each, as in YOLOv3, and not one softmax."""
    anchor_ratio: float = 1.0
    """A box trains its best anchor, and any other whose sides are within this factor of its own."""
    excused_iou: float = 0.6
    """A predictor that overlaps a true box by more than this is never trained as background."""

    def decode(self, raw: Tensor, anchors: Tensor, scale: int) -> tuple[Tensor, Tensor]:
        """One scale's boxes [B, H * W * A, 4] and objectness, from its box map and its anchors [A, 2]."""
        return ops.decode_boxes(raw, anchors, self.strides[scale], self.scale_xy[scale])


def weighted_layers(module: nn.Module) -> list[nn.Module]:
    """The layers that have parameters of their own, from the input on."""
    return [layer for layer in module.modules() if list(layer.parameters(recurse=False))]


class ConvBlock(nn.Sequential):
    """Convolution, batch norm, activation."""

    def __init__(self, inputs: int, outputs: int, size: int, activation: nn.Module, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), activation
        )


class Residual(nn.Sequential):
    """Layers whose output is added to their input."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Gate(nn.Sequential):
    """Squeeze and excitation: the layers turn each channel's mean into a factor for that channel."""

    def forward(self, x: Tensor) -> Tensor:
        # A mean's gradient has the order of its input's axes, and adding it to one in another order is slow.
        means = x.permute(0, 2, 3, 1).mean((1, 2), keepdim=True).permute(0, 3, 1, 2)
        return x * super().forward(means)
