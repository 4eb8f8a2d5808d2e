"""The flags that choose a model, for every verb that runs one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

import yolo9000

if TYPE_CHECKING:
    from yolo9000.inference.model import Model


@dataclass(frozen=True, kw_only=True)
class ModelFiles:
    model: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """A checkpoint, a run's folder, a Darknet .cfg or a name such as yolov3, instead of the default model."""
    weights: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A Darknet model's .weights file. By default the one with the cfg's name."""
    names: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """A Darknet model's classes: a .names, .data or .tree file, voc or coco. By default looked for near the cfg."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(ModelFiles):
    resize: Literal["letterbox", "stretch"] | None = None
    """Fit pictures to the network with grey margins or by stretching. By default as the model was trained."""
    device: Annotated[str | None, tyro.conf.arg(metavar="DEVICE")] = None
    """Such as cpu or cuda:1. By default, a GPU if there is one."""

    def load(self) -> "Model":
        return yolo9000.load(self.model, weights=self.weights, names=self.names, resize=self.resize, device=self.device)
