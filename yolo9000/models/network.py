"""A body, a box head and a class head, put together from a `Spec`."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000.models.backbones import StagedBackbone, open_backbone
from yolo9000.models.classifiers import GivenClassifier, LinearClassifier, Picks, SigmoidClassifier, TreeClassifier
from yolo9000.models.darknet.body import DarknetBody, GridBody
from yolo9000.models.darknet.fitting import architecture, describe, input_size, is_darknet
from yolo9000.models.darknet.layers import Detection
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
    """[B, cells of all scales, D], the features that the class head reads. Narrower scales are padded with zeros."""
    scene: Scene | None
    shared_head: bool = True
    """Whether all scales use the same class weights."""
    trunk: Tensor | None = None

    def objectness_logits(self) -> Tensor:
        """[B, P]"""
        return torch.cat([raw[:, 4::5].permute(0, 2, 3, 1).flatten(1) for raw in self.raw], dim=1).float()

    def pick(self, images: Tensor, predictors: Tensor) -> Picks:
        """Gather what the class head needs for N predictors. No gradient flows from it to the boxes."""
        cells, anchors = self._origins(predictors)
        features = self.cells.flatten(0, 1).index_select(0, images * self.cells.shape[1] + cells).float()
        return Picks(features, anchors, images, self.boxes.detach()[images, predictors], self.scene)

    def _origins(self, predictors: Tensor) -> tuple[Tensor, Tensor]:
        """Each predictor's cell, and its place among the class head's matrices."""
        count = self.raw[0].shape[1] // 5 if self.raw else 1
        cells, anchors = predictors // count, predictors % count
        first_predictor = first_cell = first_anchor = 0
        for finer, raw in [] if self.shared_head else pairwise(self.raw):
            first_anchor += count
            first_cell += finer.shape[2] * finer.shape[3]
            first_predictor += finer.shape[2] * finer.shape[3] * count
            count, places = raw.shape[1] // 5, predictors - first_predictor
            cells = torch.where(places >= 0, first_cell + places // count, cells)
            anchors = torch.where(places >= 0, first_anchor + places % count, anchors)
        return cells, anchors


class Network(nn.Module):
    """Gives the same `Predictions` in training and in use; `classifier` then names the boxes that matter."""

    anchors: Tensor
    """[scales, A, 2], width and height in input pixels. A scale with fewer anchors is padded with zeros."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.body = _body(spec)
        counts = [len(scale) for scale in spec.anchors]
        padded = [[*scale, *[[0.0, 0.0]] * (max(counts) - len(scale))] for scale in spec.anchors]
        self.register_buffer("anchors", torch.tensor(padded, dtype=torch.float32), persistent=False)
        self._shared_head = not isinstance(self.body, DarknetBody)
        self.box_heads = nn.ModuleList(
            nn.Identity() if isinstance(self.body, GridBody) else _box_head(inputs, count)
            for inputs, count in zip(self.body.box_channels, counts, strict=False)
        )
        self.classifier = _classifier(spec, self.body, sum(counts[:1] if self._shared_head else counts) or 1)

    def input_size(self, imgsz: int | None = None) -> tuple[int, int]:
        """The width and height to which pictures are stretched, and of any input to a body with one size only."""
        imgsz = imgsz or self.spec.imgsz
        return input_size(self.body.net, imgsz) if isinstance(self.body, DarknetBody) else (imgsz, imgsz)

    def trunk(self) -> nn.Module | None:
        """The first layers, if they are ones that two networks can share."""
        backbone = self.body.backbone
        return nn.Sequential(*backbone.trunk()) if self.spec.anchors and isinstance(backbone, StagedBackbone) else None

    def shares_trunk(self, other: "Network") -> bool:
        """Whether both compute the same `Predictions.trunk`."""
        ours, theirs = self.trunk(), other.trunk()
        if ours is None or theirs is None or self.spec.backbone != other.spec.backbone:
            return False
        return all(map(torch.equal, ours.state_dict().values(), theirs.state_dict().values()))

    def forward(self, images: Tensor, trunk: Tensor | None = None) -> Predictions:
        """`images` is uint8 RGB, [B, H, W, 3], with sides that are multiples of `body.grid`.

        `trunk` saves the first layers' work. It comes from a network that `shares_trunk`, for the same images.
        """
        _, height, width, _ = images.shape
        if trunk is not None:
            assert isinstance(self.body, Pyramid) and isinstance(self.body.backbone, StagedBackbone)  # noqa: PT018
            return self.predict(self.body.neck(self.body.backbone.above_trunk(trunk), height, width), height, width)
        return self.predict(self.body(images.permute(0, 3, 1, 2) / 255), height, width)

    def predict(self, maps: Maps, height: int, width: int) -> Predictions:
        """The heads alone, on the body's output for an input of this size."""
        cells = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps.cls]
        width_of_all = self.body.class_channels
        cells = [F.pad(x, (0, width_of_all - x.shape[2])) if x.shape[2] < width_of_all else x for x in cells]
        features = torch.cat(cells, dim=1) if len(cells) > 1 else cells[0]
        if not self.spec.anchors:
            whole = torch.tensor([0.0, 0, width, height], device=features.device).expand(len(features), 1, 4)
            return Predictions(whole, torch.ones_like(whole[..., 0]), [], features.mean(1, keepdim=True), maps.scene)
        raw = [head(level) for head, level in zip(self.box_heads, maps.box, strict=True)]
        decoded = (self.body.decode(x, self.anchors[scale, : x.shape[1] // 5], scale) for scale, x in enumerate(raw))
        boxes, objectness = (torch.cat(parts, dim=1) for parts in zip(*decoded, strict=True))
        return Predictions(boxes, objectness, raw, features, maps.scene, self._shared_head, maps.trunk)


def anchor_shape(spec: Spec) -> tuple[int, int]:
    """The number of scales, and of anchors in all, that a detector on this backbone has by default."""
    if is_darknet(spec):
        anchors = architecture(spec, detects=True).anchors
        return len(anchors), sum(map(len, anchors))
    return 3, Pyramid.anchor_count


def _body(spec: Spec) -> Body:
    if is_darknet(spec):
        net = describe(spec)
        return GridBody(net) if isinstance(net.head, Detection) else DarknetBody(net)
    backbone = open_backbone(spec.backbone, spec.published, prior_rows(spec))
    return Pyramid(backbone) if spec.anchors else Plain(backbone)


def _classifier(spec: Spec, body: Body, matrices: int) -> TreeClassifier:
    if spec.prior:
        return PriorClassifier(spec, body.class_channels)
    if isinstance(body, GridBody):
        return GivenClassifier(spec.tree.parents)
    kind = SigmoidClassifier if body.independent and spec.tree.depth == 1 else LinearClassifier
    return kind(spec.tree.parents, matrices, body.class_channels)


def _box_head(channels: int, anchors: int) -> nn.Conv2d:
    head = nn.Conv2d(channels, anchors * 5, 1)
    nn.init.normal_(head.weight, std=0.01)
    head.bias = nn.Parameter(torch.tensor([0, 0, 0, 0, INITIAL_OBJECTNESS_LOGIT]).repeat(anchors))
    return head
