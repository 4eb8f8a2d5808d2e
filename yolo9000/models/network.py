"""A body, a box head and a class head, put together from a `Spec`."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from yolo9000 import ops
from yolo9000.models import darknet
from yolo9000.models.backbones import TimmBackbone
from yolo9000.models.classifiers import LinearClassifier, Picks, TreeClassifier
from yolo9000.models.parts import Body, Maps
from yolo9000.models.prior import PriorClassifier, prior_rows
from yolo9000.models.pyramid import Plain, Pyramid
from yolo9000.models.scene import Scene
from yolo9000.models.spec import Spec

INITIAL_OBJECTNESS_LOGIT = -6.0
"""Nearly every predictor sees background; starting there spares training a first, violent correction."""


@dataclass(frozen=True)
class Predictions:
    """What a network says of B images before any box is named.

    A predictor is one anchor in one cell; the P predictors run by scale, row, column and anchor. An image
    classifier has a single predictor, whose box is the whole image.
    """

    boxes: Tensor
    """[B, P, 4], xyxy in input pixels."""
    objectness: Tensor
    """[B, P], a probability."""
    raw: list[Tensor]
    """[B, A * 5, H, W] for each scale: tx, ty, tw, th and the objectness logit."""
    cells: Tensor
    """[B, P / A, D], the features that the class head reads."""
    scene: Scene | None

    def objectness_logits(self) -> Tensor:
        """[B, P]"""
        return torch.cat([raw[:, 4::5].permute(0, 2, 3, 1).flatten(1) for raw in self.raw], dim=1).float()

    def pick(self, images: Tensor, predictors: Tensor) -> Picks:
        """Gather what the class head needs for N predictors. No gradient flows from it to the boxes."""
        cells = self.cells.shape[1]
        anchors = self.boxes.shape[1] // cells
        features = self.cells.flatten(0, 1).index_select(0, images * cells + predictors // anchors)
        return Picks(features, predictors % anchors, images, self.boxes.detach()[images, predictors], self.scene)


class Network(nn.Module):
    """Gives the same `Predictions` in training and in use; `classifier` then names the boxes that matter."""

    anchors: Tensor
    """[scales, A, 2], width and height in input pixels."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.body = _body(spec)
        self.register_buffer("anchors", torch.tensor(spec.anchors, dtype=torch.float32), persistent=False)
        count = len(spec.anchors[0]) if spec.anchors else 1
        channels = self.body.box_channels if spec.anchors else []
        self.box_heads = nn.ModuleList(_box_head(inputs, count) for inputs in channels)
        self.classifier: TreeClassifier = (
            PriorClassifier(spec, self.body.class_channels)
            if spec.prior
            else LinearClassifier(spec.tree.parents, count, self.body.class_channels)
        )

    def forward(self, images: Tensor) -> Predictions:
        """`images` is uint8 RGB, [B, H, W, 3], with sides that are multiples of 32."""
        return self.predict(self.body(images.permute(0, 3, 1, 2) / 255), images.shape[1], images.shape[2])

    def predict(self, maps: Maps, height: int, width: int) -> Predictions:
        """The heads alone, on the body's output for an input of this size."""
        cells = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps.cls]
        features = torch.cat(cells, dim=1) if len(cells) > 1 else cells[0]
        if not self.spec.anchors:
            whole = torch.tensor([0.0, 0, width, height], device=features.device).expand(len(features), 1, 4)
            return Predictions(whole, torch.ones_like(whole[..., 0]), [], features.mean(1, keepdim=True), maps.scene)
        raw = [head(level) for head, level in zip(self.box_heads, maps.box, strict=True)]
        scales = zip(raw, self.anchors, self.body.strides, strict=True)
        boxes, objectness = zip(*(ops.decode_boxes(*scale, self.body.scale_xy) for scale in scales), strict=True)
        return Predictions(torch.cat(boxes, dim=1), torch.cat(objectness, dim=1), raw, features, maps.scene)


def anchor_shape(backbone: str) -> tuple[int, int]:
    """The number of scales, and of anchors in all, that a detector on this backbone has by default."""
    if backbone in darknet.ARCHITECTURES:
        return 1, darknet.ARCHITECTURES[backbone].anchor_count
    return 3, Pyramid.anchor_count


def _body(spec: Spec) -> Body:
    if spec.backbone in darknet.ARCHITECTURES:
        return darknet.ARCHITECTURES[spec.backbone]() if spec.anchors else darknet.Yolo9000()
    backbone = TimmBackbone(spec.backbone, spec.published, prior_rows(spec))
    return Pyramid(backbone) if spec.anchors else Plain(backbone)


def _box_head(channels: int, anchors: int) -> nn.Conv2d:
    head = nn.Conv2d(channels, anchors * 5, 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.tensor([0, 0, 0, 0, INITIAL_OBJECTNESS_LOGIT]).repeat(anchors))
    return head
