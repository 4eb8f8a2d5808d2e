"""Bodies on a timm backbone.

The detector departs from the paper's single map with a passthrough: it predicts at strides 8, 16 and 32, and mixes
them downwards and upwards. A frozen backbone cannot learn where objects are, so the neck has to.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000.errors import InputError
from yolo9000.models.backbones import Backbone
from yolo9000.models.parts import Body, ConvBlock, Maps, Residual

WIDTHS = [96, 192, 256]
BOX_WIDTHS = [64, 128, 192]
CLASS_WIDTH = 128


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> ConvBlock:
    return ConvBlock(inputs, outputs, size, nn.SiLU(inplace=True), stride)


def residual(width: int) -> Residual:
    return Residual(conv(width, width // 2), conv(width // 2, width))


class Context(nn.Module):
    """Lets each cell see the strongest responses within 5, 9 and 13 cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.mix = conv(width, width // 2, 1), conv(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [self.narrow(x)]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return x + self.mix(torch.cat(pooled, dim=1))


class Pyramid(Body):
    """The detector. Its three scales do the work of the paper's anchors, so each has one."""

    backbone: Backbone
    anchor_count = 3
    strides: tuple[int, ...] = (8, 16, 32)
    scale_xy = (2.0, 2.0, 2.0)
    anchor_ratio = 4.0
    excused_iou = 1.0  # a box has up to twelve predictors; any other that finds it is a duplicate

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        if len(backbone.channels) < len(WIDTHS):
            raise InputError("this backbone gives fewer than three feature maps: choose another")
        self.backbone = backbone
        self.box_channels, self.class_channels = BOX_WIDTHS, CLASS_WIDTH
        self.lateral = nn.ModuleList(conv(c, width, 1) for c, width in zip(backbone.channels, WIDTHS, strict=True))
        self.context = Context(WIDTHS[-1])
        self.to_finer = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.downward = nn.ModuleList(nn.Sequential(residual(width), residual(width)) for width in WIDTHS)
        self.to_coarser = nn.ModuleList(conv(fine, coarse, stride=2) for fine, coarse in pairwise(WIDTHS))
        self.upward = nn.ModuleList(residual(width) for width in WIDTHS[1:])
        self.box_towers = nn.ModuleList(
            nn.Sequential(conv(width, box), conv(box, box)) for width, box in zip(WIDTHS, BOX_WIDTHS, strict=True)
        )
        self.class_towers = nn.ModuleList(conv(width, CLASS_WIDTH) for width in WIDTHS)

    def forward(self, images: Tensor) -> Maps:
        levels, scene = self.backbone(images)
        return self.neck(levels, images.shape[2], images.shape[3])._replace(scene=scene)

    def neck(self, levels: list[Tensor], height: int, width: int) -> Maps:
        """From the backbone's three maps of an input of this size."""
        maps = []
        for level, lateral, stride in zip(levels, self.lateral, self.strides, strict=True):
            size = (height // stride, width // stride)  # a transformer's maps have other strides
            maps.append(lateral(level if level.shape[2:] == size else F.interpolate(level, size, mode="bilinear")))

        maps[2] = self.downward[2](self.context(maps[2]))
        for i in (1, 0):
            maps[i] = self.downward[i](maps[i] + F.interpolate(self.to_finer[i](maps[i + 1]), scale_factor=2))
        for i in (0, 1):
            maps[i + 1] = self.upward[i](maps[i + 1] + self.to_coarser[i](maps[i]))

        return Maps(
            [tower(x) for tower, x in zip(self.box_towers, maps, strict=True)],
            [tower(x) for tower, x in zip(self.class_towers, maps, strict=True)],
            trunk=levels[0],
        )


class Plain(Body):
    """The image classifier: the backbone's last map and nothing more."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.box_channels, self.class_channels, self.strides = [], backbone.channels[-1], []

    def forward(self, images: Tensor) -> Maps:
        levels, _ = self.backbone(images)
        return Maps([], levels[-1:])
