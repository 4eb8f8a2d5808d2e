"""What the bodies of all networks have in common."""

from typing import NamedTuple

from torch import Tensor, nn

from yolo9000.models.scene import Scene


class Maps(NamedTuple):
    """A body's output: one map [B, channels, H, W] a scale, finest first."""

    box: list[Tensor]
    cls: list[Tensor]
    scene: Scene | None = None


class Body(nn.Module):
    """Turns RGB images [B, 3, H, W] in 0-1 into `Maps`."""

    backbone: nn.Module
    """The part that a classifier and a detector share."""
    box_channels: list[int]
    class_channels: int
    strides: list[int]
    scale_xy: float = 1.0
    """How many cells wide the region is in which a predictor can put a box's centre."""
    anchor_ratio: float = 1.0
    """A box trains its best anchor, and any other whose sides are within this factor of its own."""
    excused_iou: float = 0.6
    """A predictor that overlaps a true box by more than this is never trained as background."""


class ConvBlock(nn.Sequential):
    """Convolution, batch norm, activation."""

    def __init__(self, inputs: int, outputs: int, size: int, activation: nn.Module, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), activation
        )
