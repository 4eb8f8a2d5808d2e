"""The weights in training: their optimiser, schedule, precision and moving average."""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from yolo9000.devices import has_bf16
from yolo9000.errors import InputError
from yolo9000.memory import keep_freed_memory
from yolo9000.models.checkpoint import load_weights, own_weights
from yolo9000.models.darknet.fitting import is_darknet
from yolo9000.models.network import Network
from yolo9000.models.parts import weighted_layers
from yolo9000.training.batches import Batch
from yolo9000.training.distributed import World
from yolo9000.training.loss import JointLoss, Terms
from yolo9000.training.settings import Settings

FINAL_RATE = 0.02
PRETRAINED_RATE = 0.1
"""A pretrained backbone learns this much slower than the layers on top, or their first gradients would erase it."""
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Diverged(InputError):
    """Resuming would only repeat it."""


class Learner:
    """Updates `network` with AdamW, which needs less tuning than the paper's SGD. `averaged` follows it."""

    def __init__(self, network: Network, settings: Settings, world: World) -> None:
        keep_freed_memory()
        if settings.freeze not in (None, 1):
            network.spec = replace(network.spec, published=False)  # it will change, so checkpoints must hold it
        self.network = network.to(world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(network).eval().requires_grad_(False)
        self.dtype = training_dtype(settings.precision, world.device)
        self._settings, self._world = settings, world

        _freeze(network.train().body.backbone, float(network.spec.published or settings.freeze or 0))
        self._loss = world.parallel(JointLoss(network, settings.pick))
        pretrained = not settings.scratch and not is_darknet(network.spec)
        pace = settings.pace or (PRETRAINED_RATE if pretrained else 1.0)
        paces = {"body.backbone.": pace, "classifier.": settings.class_pace}
        groups = _parameter_groups(network, settings.weight_decay, paces)
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        self._scaler = torch.amp.GradScaler(world.device.type, enabled=self.dtype == torch.float16)
        names = [name for name, tensor in own_weights(network).items() if tensor.is_floating_point()]
        self._followed = [[state[name] for name in names] for state in map(own_weights, (self.averaged, network))]

    def rate(self, step: int) -> float:
        """A linear warm-up, then a cosine."""
        settings = self._settings
        peak = settings.lr or 1e-3 * math.sqrt(settings.batch / 64)
        rise = min(1, (step + 1) / max(1, settings.warmup * settings.steps))
        return peak * rise * (FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * step / settings.steps)) / 2)

    def update(self, step: int, passes: Sequence[Batch]) -> dict[str, float]:
        """Learn from this rank's share of one batch. Returns the loss's terms, as means over the whole batch."""
        world, total = self._world, torch.zeros(len(Terms._fields), device=self._world.device)
        torch.manual_seed(hash((self._settings.seed, step, world.rank)))  # for dropout, so that resuming is exact
        for batch in passes:
            pixels, targets = batch.pixels.to(world.device, non_blocking=True), batch.targets.to(world.device)
            with _advice_on_sizes(), world.one_pass(self._loss, last=batch is passes[-1]):
                with torch.autocast(world.device.type, self.dtype, enabled=self.dtype != torch.float32):
                    terms = torch.stack(self._loss(pixels, targets)) / self._settings.batch
                self._scaler.scale(terms.sum() * world.size).backward()  # the ranks' gradients are averaged
            total += terms.detach()

        losses = dict(zip(Terms._fields, world.sum(total).tolist(), strict=True))
        if broken := [f"{name} = {value}" for name, value in losses.items() if not math.isfinite(value)]:
            raise Diverged(
                f"the loss is not finite at step {step + 1} ({', '.join(broken)}; learning rate {self.rate(step):.2g}):"
                " the checkpoints so far are kept; start from them with a lower --lr, or with --precision fp32"
            )
        for group in self._optimizer.param_groups:
            group["lr"] = self.rate(step) * group["pace"]
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        decay = min(self._settings.average, step / (step + 10))  # a young average must forget the start
        get_ema_multi_avg_fn(decay)(*self._followed, None)
        return losses

    def state(self) -> dict[str, Tensor]:
        """Everything but `averaged` that the next update depends on."""
        state = {f"weights.{name}": tensor for name, tensor in own_weights(self.network).items()}
        for index, moments in self._optimizer.state_dict()["state"].items():
            state |= {f"optimizer.{index}.{name}": tensor for name, tensor in moments.items()}
        scaler = self._scaler.state_dict()
        return state | {f"scaler.{name}": torch.tensor(value, dtype=torch.float64) for name, value in scaler.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in state.items():
            part, name = key.split(".", 1)
            parts[part][name] = tensor
        load_weights(self.network, parts["weights"])

        parameters = [parameter for group in self._optimizer.param_groups for parameter in group["params"]]
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in parts["optimizer"].items():
            index, name = key.split(".")
            # The fused optimiser needs a moment in its parameter's memory order, which the file does not keep.
            moments[int(index)][name] = (
                tensor if name == "step" else torch.empty_like(parameters[int(index)]).copy_(tensor)
            )
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        if parts["scaler"]:
            scaler = self._scaler.state_dict()
            self._scaler.load_state_dict({name: type(value)(parts["scaler"][name]) for name, value in scaler.items()})


@contextmanager
def _advice_on_sizes() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise InputError("out of memory: raise --accumulate, or lower --batch or --imgsz") from error
        if "more than 1 value per channel" in str(error):
            raise InputError(
                "batch norm cannot learn from a single value: raise --batch or --imgsz, or lower --accumulate"
            ) from error
        raise


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return DTYPES[precision]
    if has_bf16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" else torch.float32


def _freeze(backbone: nn.Module, share: float) -> None:
    """Fix the first `share` of the layers, their batch statistics too."""
    layers = weighted_layers(backbone)
    for layer in layers[: round(share * len(layers))]:
        layer.training = False
        for parameter in layer.parameters(recurse=False):
            parameter.requires_grad = False
    if share == 1:
        backbone.eval()


def _parameter_groups(network: Network, weight_decay: float, paces: Mapping[str, float]) -> list[dict]:
    """Biases and batch-norm scales do not decay. `paces` multiply the rate of the names that start so."""
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            decays = parameter.ndim > 1 and not name.endswith("bias")
            pace = next((pace for start, pace in paces.items() if name.startswith(start)), 1.0)
            groups[pace, decays].append(parameter)
    return [
        {"params": parameters, "pace": pace, "weight_decay": weight_decay * decays}
        for (pace, decays), parameters in groups.items()
    ]
