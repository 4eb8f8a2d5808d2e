"""timm's architectures and their published weights. timm takes longer to import than torch, so only on demand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from yolo9000.errors import InputError

SAFE, PICKLED = "model.safetensors", "pytorch_model.bin"

# A backbone has no use for the published classifier's layers, which timm would remark on at every load.
logging.getLogger("timm.models._builder").addFilter(lambda record: "Unexpected keys" not in record.getMessage())


def has_published_weights(name: str) -> bool:
    """Whether timm offers pretrained weights under this name."""
    import timm

    return any(name in (known, known.partition(".")[0]) for known in timm.list_pretrained())


def create(name: str, pretrained: bool, features_only: bool) -> Any:
    """timm's model of this name."""
    import timm

    # Only timm's own names: a checkpoint must not be able to send us to any repository or folder.
    if not timm.is_model(name):
        raise InputError(f"unknown backbone {name!r}: use a .cfg, a name such as yolov2, or a model of timm")
    config = timm.get_pretrained_cfg(name) if pretrained else None
    file = _fetch(name, config.hf_hub_id) if config and config.hf_hub_id and not config.hf_hub_filename else None
    source = {"file": file, "custom_load": False} if file else None
    with _explained(name, file):
        return timm.create_model(name, pretrained, pretrained_cfg_overlay=source, features_only=features_only)


def published_weights(name: str, repository: str | None) -> dict[str, Tensor]:
    """The state of an architecture that takes its repository's file as it is."""
    file = _fetch(name, repository) if repository else None
    if not file or not file.endswith(SAFE):
        return create(name, pretrained=True, features_only=False).state_dict()
    with _explained(name, file):
        return load_file(file)


def _fetch(name: str, repository: str) -> str:
    """The weights in the hub's cache. timm would ask the hub at every load."""
    for file in (SAFE, PICKLED):  # timm reads a pickle with weights_only
        if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
            return cached
    try:
        return hub.hf_hub_download(repository, SAFE if hub.file_exists(repository, SAFE) else PICKLED)
    except Exception as error:  # the hub's several transports have no error in common
        raise _not_downloaded(name, error) from error


@contextmanager
def _explained(name: str, file: str | None) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, EOFError) as error:
        copy = Path(file).resolve() if file else f"the cached copy of {name}"
        raise InputError(f"{copy} is damaged: delete it, and the backbone will be downloaded again") from error
    except OSError as error:
        raise _not_downloaded(name, error) from error
    except RuntimeError as error:
        raise InputError(f"timm cannot make a backbone of {name!r}: {str(error).splitlines()[0]}") from error


def _not_downloaded(name: str, error: Exception) -> InputError:
    return InputError(
        f"could not download the backbone timm/{name} ({getattr(error, 'strerror', None) or type(error).__name__}): "
        "connect to huggingface.co once and try again, or point HF_HOME at a cache that holds it"
    )
