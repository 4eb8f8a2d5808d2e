"""A model in one safetensors file. docs/checkpoints.md describes the format."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from wordtree import WordTree
from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.models.network import Network
from yolo9000.models.spec import Spec

FORMAT = 1
DEFAULT_MODEL = Path(__file__).parents[1] / "weights" / "default.safetensors"
BEST, LAST = "best.safetensors", "last.safetensors"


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
        network = Network(self.spec)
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
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["yolo9000"])
                if header["format"] > FORMAT:
                    raise InputError(f"{path} has format {header['format']}: upgrade yolo9000 to open it")
                whole = cls._part(header, _section(file, "model."))
                whole.state = _section(file, "state.") if state else {}
                for number, record in enumerate(header.get("grafts", ())):
                    whole.grafts.append(cls._part(record, _section(file, f"graft.{number}.")))
                return whole
        except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a whole yolo9000 checkpoint ({error}): check the path") from error

    def _record(self) -> dict[str, Any]:
        spec = {item.name: getattr(self.spec, item.name) for item in fields(Spec)}
        return {"spec": spec | {"tree": self.spec.tree.to_dict()}, "notes": self.notes}

    @classmethod
    def _part(cls, record: dict[str, Any], weights: dict[str, Tensor]) -> "Checkpoint":
        return cls(
            Spec(**record["spec"] | {"tree": WordTree.from_dict(record["spec"]["tree"])}), weights, record["notes"]
        )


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
        raise InputError(f"the checkpoint's weights do not fit its architecture, starting with {min(differing)[0]}")
    network.load_state_dict(weights, strict=False)


def _prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _section(file: Any, prefix: str) -> dict[str, torch.Tensor]:
    names = file.keys()
    return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}
