"""timm's models as backbones."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import timm
import torch
from safetensors import SafetensorError
from timm.models.efficientnet import EfficientNet, EfficientNetFeatures
from torch import Tensor, nn
from torch.nn import functional as F

from yolo9000.errors import InputError
from yolo9000.models.scene import Scene

# A backbone has no use for the published classifier's layers, which timm would remark on at every load.
logging.getLogger("timm.models._builder").addFilter(lambda record: "Unexpected keys" not in record.getMessage())


class TimmBackbone(nn.Module):
    """Gives a timm model's last three feature maps for RGB images in 0-1."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool, rows: Sequence[int] = ()) -> None:
        """With `rows`, the model keeps those rows of its own classifier and also gives a `Scene`."""
        super().__init__()
        self.model = _create(name, pretrained, features_only=not rows)
        self.names_boxes = bool(rows)
        if rows:
            classifier = self.model.get_classifier().requires_grad_(False)
            classifier.weight.data, classifier.bias.data = classifier.weight[list(rows)], classifier.bias[list(rows)]
        config = self.model.pretrained_cfg
        self.fixed_size = config["input_size"][1:] if config.get("fixed_input_size") else None
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(config["std"]).view(3, 1, 1), persistent=False)
        self.channels = [level["num_chs"] for level in self.model.feature_info[:]][-3:]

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

    def trunk(self) -> nn.Module | None:
        """The layers up to the first of the three maps, if this is a model that `above_trunk` can go on with."""
        if type(self.model) not in (EfficientNet, EfficientNetFeatures):
            return None
        return nn.Sequential(self.model.conv_stem, self.model.bn1, *self.model.blocks[: self._stage_ends[0]])

    def above_trunk(self, x: Tensor) -> list[Tensor]:
        """All three maps, from the first."""
        maps = [x]
        for start, end in pairwise(self._stage_ends):
            maps.append(self.model.blocks[start:end](maps[-1]))
        return maps

    @property
    def _stage_ends(self) -> list[int]:
        return [level["stage"] for level in self.model.feature_info[:]][-3:]


def has_published_weights(name: str) -> bool:
    """Whether timm offers pretrained weights under this name."""
    return any(name in (known, known.partition(".")[0]) for known in timm.list_pretrained())


def _create(name: str, pretrained: bool, features_only: bool) -> Any:
    # Only timm's own names: a checkpoint must not be able to send us to any repository or folder.
    if not timm.is_model(name):
        raise InputError(f"unknown backbone {name!r}: use a .cfg, a name such as yolov2, or a model of timm")
    try:
        file = _published_file(name) if pretrained else None
        source = {"file": file, "custom_load": False} if file else None
        return timm.create_model(name, pretrained, pretrained_cfg_overlay=source, features_only=features_only)
    except (SafetensorError, EOFError) as error:
        copy = Path(file).resolve() if file else f"the cached copy of {name}"
        raise InputError(f"{copy} is damaged: delete it, and the backbone will be downloaded again") from error
    except OSError as error:
        raise _not_downloaded(name, error) from error
    except RuntimeError as error:
        raise InputError(f"timm cannot make a backbone of {name!r}: {str(error).splitlines()[0]}") from error


def _published_file(name: str) -> str | None:
    """The weights in the hub's cache, where timm would ask the hub at every load. None leaves the search to timm."""
    config = timm.get_pretrained_cfg(name)
    if not config or not config.hf_hub_id or config.hf_hub_filename:
        return None
    repository, safe, pickled = config.hf_hub_id, "model.safetensors", "pytorch_model.bin"
    for file in (safe, pickled):  # timm reads a pickle with weights_only
        if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
            return cached
    try:
        return hub.hf_hub_download(repository, safe if hub.file_exists(repository, safe) else pickled)
    except Exception as error:  # the hub's several transports have no error in common
        raise _not_downloaded(name, error) from error


def _not_downloaded(name: str, error: Exception) -> InputError:
    return InputError(
        f"could not download the backbone timm/{name} ({getattr(error, 'strerror', None) or type(error).__name__}): "
        "connect to huggingface.co once and try again, or point HF_HOME at a cache that holds it"
    )
