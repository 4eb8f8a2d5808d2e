"""A model in one safetensors file. docs/checkpoints.md describes the format."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import isfinite
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from wordtree.text import printable
from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.media.letterbox import GRID
from yolo9000.models.blank import Blank
from yolo9000.models.darknet.fitting import describe, is_darknet
from yolo9000.models.network import Network
from yolo9000.models.outline import outline_of
from yolo9000.models.published import create
from yolo9000.models.records import from_record
from yolo9000.models.spec import Spec, require

FORMAT = 2
DEFAULT_MODEL = Path(__file__).parents[1] / "weights" / "default.safetensors"
BEST, LAST = "best.safetensors", "last.safetensors"
PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle")

MAX_GRAFTS = 100
MAX_PUBLISHED = 1_000_000_000
"""The weights of a backbone that is downloaded. The default one has 48 million."""
MAX_DISCARDED = 250_000_000
"""The weights that timm may make and then drop, such as a backbone's own classifier."""
MAX_TABLES = 50_000_000
"""The zeros that a network may hold besides those that the file fills."""


@dataclass
class Checkpoint:
    spec: Spec
    weights: dict[str, Tensor]
    notes: dict[str, Any] = field(default_factory=dict)
    """How the model was made: the training settings, the step, the metrics."""
    state: dict[str, Tensor] = field(default_factory=dict)
    """What only a resumed run needs."""
    grafts: list["Checkpoint"] = field(default_factory=list)
    """Detectors of further classes that run beside this one, oldest first."""

    def network(self) -> Network:
        """Without the grafts, which have networks of their own."""
        held = sum(tensor.numel() for tensor in self.weights.values())
        try:
            if self.spec.published and not outline_of(self.spec.backbone):
                with Blank(MAX_PUBLISHED):  # a giant is refused before it is downloaded; none has an outline
                    create(self.spec.backbone, pretrained=False, features_only=False)
            with Blank(held + (MAX_PUBLISHED if self.spec.published else MAX_DISCARDED), held + MAX_TABLES):
                network = Network(self.spec)
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError) as error:  # timm's, of any kind
            raise InputError(f"the checkpoint's network cannot be built: {error!r:.200}") from error
        load_weights(network, self.weights)
        return network

    def save(self, path: Path) -> None:
        record = {"format": FORMAT, **self._record()}
        tensors = _prefixed("model.", self.weights) | _prefixed("state.", self.state)
        if self.grafts:
            record["grafts"] = [graft._record() for graft in self.grafts]
        for number, graft in enumerate(self.grafts):
            tensors |= _prefixed(f"graft.{number}.", graft.weights)
        header = json.dumps(record, separators=(",", ":"))
        with replacing(path) as temporary:
            try:
                save_file(tensors, temporary, {"yolo9000": header})
            except SafetensorError as error:
                raise OSError(f"could not write {path}: {error}") from error

    @classmethod
    def read(cls, path: Path, state: bool = False) -> "Checkpoint":
        if Path(path).suffix.lower() in PICKLES:
            raise InputError(f"{path} is named as a pickle, which can run code: give a .safetensors checkpoint")
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["yolo9000"])
                if header["format"] <= FORMAT:
                    return cls._whole(header, file, state)
        except (SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
            reason = printable(f"{error!s:.200}")
            raise InputError(f"{path} is not a whole yolo9000 checkpoint ({reason}): check the path") from error
        raise InputError(f"{path} has format {header['format']!s:.20}: upgrade yolo9000 to open it")

    def _record(self) -> dict[str, Any]:
        spec = {item.name: getattr(self.spec, item.name) for item in fields(Spec)}
        return {"spec": spec | {"tree": self.spec.tree.to_dict()}, "notes": self.notes}

    @classmethod
    def _whole(cls, header: dict[str, Any], file: Any, state: bool) -> "Checkpoint":
        records = header.get("grafts", [])
        require(len(records) <= MAX_GRAFTS, f"it has more than {MAX_GRAFTS} grafts")
        whole = cls._part(header, _section(file, "model."))
        whole.state = _section(file, "state.") if state else {}
        whole.grafts = [cls._part(record, _section(file, f"graft.{n}.")) for n, record in enumerate(records)]
        for graft in whole.grafts:
            ours, theirs = whole.spec, graft.spec
            is_alike = (ours.backbone, ours.cfg) == (theirs.backbone, theirs.cfg)
            require(is_alike and ours.anchors and theirs.anchors, "a graft must be a detector on the model's backbone")
        return whole

    @classmethod
    def _part(cls, record: dict[str, Any], weights: dict[str, Tensor]) -> "Checkpoint":
        spec = from_record(Spec, record["spec"])
        spec.check()
        _check_architecture(spec)
        require(isinstance(record["notes"], dict), "notes must be an object")
        for name, tensor in weights.items():
            require(not tensor.is_complex() and is_finite(tensor.float()), f"{name!r:.80} holds NaN or infinity")
        return cls(spec, weights, record["notes"])


def locate(model: str | Path | None) -> Path:
    """The checkpoint meant by a file, a run's folder, or None for the default model."""
    path = DEFAULT_MODEL if model is None else Path(model).expanduser()
    for candidate in (path, path / BEST, path / LAST):
        if candidate.is_file():
            return candidate
    raise InputError(f"no model at {path}: give a .safetensors checkpoint or the folder of a training run")


def own_weights(network: Network) -> dict[str, Tensor]:
    """The network's state, without a backbone that timm can supply."""
    state = network.state_dict()
    return {k: v for k, v in state.items() if not (network.spec.published and k.startswith("body.backbone."))}


def load_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    expected = {name: tensor.shape for name, tensor in own_weights(network).items()}
    if differing := expected.items() ^ {name: tensor.shape for name, tensor in weights.items()}.items():
        raise InputError(f"the checkpoint's weights do not fit its architecture, such as {min(differing)[0]!r:.80}")
    network.load_state_dict(weights, strict=False)


def is_finite(tensor: Tensor) -> bool:
    """In one pass and with no copy, since NaN and infinity both show in the extremes."""
    return not tensor.numel() or all(map(isfinite, tensor.aminmax()))


def _check_architecture(spec: Spec) -> None:
    if is_darknet(spec):
        require(not spec.prior and not spec.published, "a Darknet model has no prior and no published backbone")
        require(not spec.overview, "a Darknet model has no overview")
        describe(spec)  # which holds it to the limits of a cfg
    else:
        counts = [len(scale) for scale in spec.anchors]
        require(counts == counts[:1] * 3, "a timm backbone has three scales, with as many anchors each")
        require(not spec.overview or (spec.anchors and not spec.prior), "an overview needs anchors and no prior")
        require(spec.imgsz % GRID == 0, f"imgsz must be a multiple of {GRID}")


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _section(file: Any, prefix: str) -> dict[str, torch.Tensor]:
    names = file.keys()
    return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}
