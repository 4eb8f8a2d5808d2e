"""From a batch of pixels to the predictions of a model's networks."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from yolo9000.engine.fusing import fuse
from yolo9000.engine.graphs import Replayed
from yolo9000.engine.precision import Arithmetic
from yolo9000.errors import InputError
from yolo9000.memory import keep_freed_memory
from yolo9000.models.backbones import TimmBackbone
from yolo9000.models.ensemble import Ensemble
from yolo9000.models.network import Predictions


class Engine:
    """Fast copies of an ensemble's networks, as they are now. Threads may share it."""

    def __init__(self, ensemble: Ensemble, arithmetic: Arithmetic) -> None:
        keep_freed_memory()
        first = ensemble.networks[0]
        self._device = first.anchors.device
        self._fused = replace(ensemble, networks=[fuse(network, arithmetic) for network in ensemble.networks])
        # A classifier copies its one box from the host, and timm's own code might do anything.
        is_recordable = first.spec.anchors and not isinstance(first.body.backbone, TimmBackbone)
        replays = self._device.type == "cuda" and is_recordable
        self._run = Replayed(self._fused, _cloned, self._device) if replays else self._fused

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> list[Predictions]:
        """`pixels` is uint8 RGB [B, H, W, 3]."""
        try:
            return self._run(torch.from_numpy(pixels).to(self._device))
        except torch.OutOfMemoryError as error:
            raise InputError(f"{self._device} ran out of memory: lower batch (now {len(pixels)}) or imgsz") from error


def _cloned(predictions: list[Predictions]) -> list[Predictions]:
    return [
        replace(
            each,
            boxes=each.boxes.clone(),
            objectness=each.objectness.clone(),
            raw=list(map(Tensor.clone, each.raw)),
            cells=each.cells.clone(),
            scene=each.scene and replace(each.scene, features=each.scene.features.clone()),
            trunk=None,
        )
        for each in predictions
    ]
