"""timm's models as backbones."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000.models.outline import Outline, build, outline_of
from yolo9000.models.published import create, published_weights
from yolo9000.models.scene import Scene


def open_backbone(name: str, pretrained: bool, rows: Sequence[int] = ()) -> "Backbone":
    """With `rows`, the model keeps those rows of its own classifier and also gives a `Scene`."""
    outline = outline_of(name)
    return StagedBackbone(name, outline, pretrained, rows) if outline else TimmBackbone(name, pretrained, rows)


class Backbone(nn.Module):
    """Gives a model's last three feature maps, and perhaps a `Scene`, for RGB images in 0-1."""

    mean: Tensor
    std: Tensor

    def __init__(self, channels: list[int], mean: Sequence[float], std: Sequence[float], names_boxes: bool) -> None:
        super().__init__()
        self.channels, self.names_boxes = channels, names_boxes
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)


class TimmBackbone(Backbone):
    """Any model, run by timm."""

    def __init__(self, name: str, pretrained: bool, rows: Sequence[int] = ()) -> None:
        model = create(name, pretrained, features_only=not rows)
        config, channels = model.pretrained_cfg, [level["num_chs"] for level in model.feature_info[:]][-3:]
        super().__init__(channels, config["mean"], config["std"], bool(rows))
        self.model, self.fixed_size = model, config["input_size"][1:] if config.get("fixed_input_size") else None
        if rows:
            classifier = self.model.get_classifier().requires_grad_(False)
            classifier.weight.data, classifier.bias.data = classifier.weight[list(rows)], classifier.bias[list(rows)]

    def forward(self, images: Tensor) -> tuple[list[Tensor], Scene | None]:
        x = (images - self.mean) / self.std
        if self.fixed_size:
            x = F.interpolate(x, self.fixed_size, mode="bilinear", antialias=True)
        if self.names_boxes:
            last, maps = self.model.forward_intermediates(x, indices=3)
            return maps, Scene(last, (images.shape[2], images.shape[3]), self.model.get_classifier())
        maps = self.model(x)[-3:]
        if getattr(self.model, "output_fmt", None) == "NHWC":
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        return maps, None


class StagedBackbone(Backbone):
    """An EfficientNet, built from its outline. `model` holds the stem, `blocks`, the head and the classifier."""

    def __init__(self, name: str, outline: Outline, pretrained: bool, rows: Sequence[int]) -> None:
        super().__init__(outline.channels, outline.mean, outline.std, bool(rows))
        self._stage_ends = outline.stage_ends
        weights = published_weights(name, outline.repository) if pretrained else {}
        with torch.device("meta" if pretrained else "cpu"):
            self.model = build(outline.layers + outline.head * bool(rows))
            if rows:
                self.model.classifier = nn.Linear(outline.head_channels, len(rows)).requires_grad_(False)
        if pretrained:
            for key in ("classifier.weight", "classifier.bias") if rows else ():
                weights[key] = weights[key].index_select(0, torch.tensor(rows))
            self.model.load_state_dict({key: weights[key] for key in self.model.state_dict()}, assign=True)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Scene | None]:
        maps = self.above_trunk(_through(self.trunk(), (images - self.mean) / self.std))
        if not self.names_boxes:
            return maps, None
        *head, classifier = self._sections()[2]
        return maps, Scene(_through(head, maps[-1]), (images.shape[2], images.shape[3]), classifier)

    def trunk(self) -> list[nn.Module]:
        """The layers up to the first of the three maps."""
        stem, stages, _ = self._sections()
        return stem + stages[: self._stage_ends[0]]

    def above_trunk(self, x: Tensor) -> list[Tensor]:
        """All three maps, from the first."""
        maps, stages = [x], self._sections()[1]
        for start, end in pairwise(self._stage_ends):
            maps.append(_through(stages[start:end], maps[-1]))
        return maps

    def _sections(self) -> tuple[list[nn.Module], list[nn.Module], list[nn.Module]]:
        """The layers before the stages, the stages, and the layers after them."""
        layers, stages = list(self.model), self.model.get_submodule("blocks")
        at = layers.index(stages)
        return layers[:at], list(stages.children()), layers[at + 1 :]


def _through(layers: Iterable[nn.Module], x: Tensor) -> Tensor:
    return reduce(lambda x, layer: layer(x), layers, x)
