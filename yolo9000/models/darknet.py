"""The paper's networks: Darknet-19, and the YOLOv2 and YOLO9000 detectors on top of it."""

import torch
from torch import Tensor, nn

from yolo9000.models.parts import Body, ConvBlock, Maps

# Table 6 of the paper, as (filters, size). A 2 x 2 max-pool stands between one row and the next.
DARKNET19 = [
    [(32, 3)],
    [(64, 3)],
    [(128, 3), (64, 1), (128, 3)],
    [(256, 3), (128, 1), (256, 3)],
    [(512, 3), (256, 1), (512, 3), (256, 1), (512, 3)],
    [(1024, 3), (512, 1), (1024, 3), (512, 1), (1024, 3)],
]


def convolutions(inputs: int, layers: list[tuple[int, int]]) -> nn.Sequential:
    blocks = nn.Sequential()
    for filters, size in layers:
        blocks.append(ConvBlock(inputs, filters, size, nn.LeakyReLU(0.1, inplace=True)))
        inputs = filters
    return blocks


def reorg(x: Tensor, stride: int = 2) -> Tensor:
    """Darknet's passthrough layer. It has `pixel_unshuffle`'s shape but another order, on which weights depend."""
    b, c, h, w = x.shape
    blocks = x.reshape(b, c // stride**2, h, stride, w, stride).permute(0, 3, 5, 1, 2, 4)
    return blocks.reshape(b, c * stride**2, h // stride, w // stride)


class Darknet19(nn.ModuleList):
    """The 18 convolutions before the classifier. Gives the maps at strides 16 and 32."""

    def __init__(self) -> None:
        inputs = [3] + [stage[-1][0] for stage in DARKNET19[:-1]]
        super().__init__(map(convolutions, inputs, DARKNET19))

    def forward(self, images: Tensor) -> list[Tensor]:
        first, *others = self
        maps = [first(images)]
        for stage in others:
            maps = [maps[-1], stage(nn.functional.max_pool2d(maps[-1], 2))]
        return maps


class Yolo9000(Body):
    """Predicts straight from Darknet-19's last map, as the published yolo9000.cfg does."""

    anchor_count = 3

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Darknet19()
        self.box_channels, self.class_channels, self.strides = [1024], 1024, [32]

    def forward(self, images: Tensor) -> Maps:
        _, coarse = self.backbone(images)
        return Maps([coarse], [coarse])


class YoloV2(Yolo9000):
    """Adds three 3 x 3 convolutions and the passthrough, narrowed to 64 channels as in the published yolov2.cfg."""

    anchor_count = 5

    def __init__(self) -> None:
        super().__init__()
        self.deeper = convolutions(1024, [(1024, 3), (1024, 3)])
        self.passthrough = convolutions(512, [(64, 1)])
        self.merge = convolutions(4 * 64 + 1024, [(1024, 3)])

    def forward(self, images: Tensor) -> Maps:
        fine, coarse = self.backbone(images)
        merged = self.merge(torch.cat([reorg(self.passthrough(fine)), self.deeper(coarse)], dim=1))
        return Maps([merged], [merged])


ARCHITECTURES: dict[str, type[Yolo9000]] = {"darknet19": YoloV2, "yolo9000": Yolo9000}
