"""The .weights file: a header, then every layer's arrays as float32, with no names or shapes."""

import struct
from collections.abc import Mapping
from itertools import accumulate
from math import prod
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.models.checkpoint import is_finite
from yolo9000.models.darknet.body import DarknetBody
from yolo9000.models.darknet.layers import Anchored
from yolo9000.models.darknet.modules import Weighted
from yolo9000.models.darknet.net import Net
from yolo9000.models.network import Network

Weights = dict[int, dict[str, Tensor]]
"""For each layer that has any, its arrays as `Layer.arrays` lists them."""

_VERSION = struct.Struct("<3i")
_HEADER = _VERSION.pack(0, 2, 0) + bytes(8)  # no images seen, so Darknet's schedule starts from its beginning


def read_weights(path: Path, net: Net, partial: bool = False) -> Weights:
    """With `partial`, the file may end after any layer, as darknet19_448.conv.23 does."""
    with path.open("rb") as file:
        major, minor, _ = _VERSION.unpack(file.read(_VERSION.size).ljust(_VERSION.size, b"\0"))
        header = _VERSION.size + (8 if 10 * major + minor >= 2 and max(major, minor) < 1000 else 4)
        count = _layers_held(path, net, header, partial)
        file.seek(header)
        weights: Weights = {}
        for index in range(count):
            for name, shape in net.arrays(index).items():
                array = torch.from_numpy(np.fromfile(file, "<f4", prod(shape)))
                if not is_finite(array):
                    raise InputError(f"{path}: layer {index} holds NaN or infinity; the file is damaged or diverged")
                if name == "variance" and array.min() < 0:
                    raise InputError(f"{path}: layer {index} has a negative variance; it is damaged or of another cfg")
                is_transposed = name == "matrix" and max(major, minor) > 1000
                weights.setdefault(index, {})[name] = array.view(shape[::-1]).T if is_transposed else array.view(shape)
    return weights


def _layers_held(path: Path, net: Net, header: int, partial: bool) -> int:
    size = path.stat().st_size
    ends = [header + 4 * floats for floats in accumulate(map(net.floats, range(len(net.layers))))]
    count = ends.index(size) + 1 if size in ends and size > header else 0
    if size == ends[-1] or (partial and count):
        return count
    advice = f"it holds only layers 0 to {count - 1}, which is a start for training" if count else None
    raise InputError(
        f"{path} has {size:,} bytes, but this network's weights take {ends[-1]:,}: "
        f"{advice or 'the file is cut short or belongs to another cfg'}"
    )


def write_weights(path: Path, net: Net, weights: Weights) -> None:
    """Write the layers in `weights`. The first few alone make a partial file."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(_HEADER)
        for index in sorted(weights):
            for name in net.arrays(index):
                file.write(weights[index][name].detach().to("cpu", torch.float32).numpy().astype("<f4").tobytes())


def get_weights(network: Network) -> Weights:
    """The network's weights, with each head's box and class rows joined into Darknet's one layer."""
    weights = {}
    for index, views in _views(network).items():
        shapes = _net(network).arrays(index)
        weights[index] = {name: torch.cat(parts, dim=1).reshape(shapes[name]) for name, parts in views.items()}
    return weights


def set_weights(network: Network, weights: Mapping[int, Mapping[str, Tensor]]) -> None:
    """Copy in the layers that `weights` has, splitting each head's last layer into box and class rows."""
    views = _views(network)
    for index, arrays in weights.items():
        for name, parts in views[index].items():
            rows = [part.shape[1] for part in parts]
            whole = arrays[name].reshape(len(parts[0]), sum(rows), *parts[0].shape[2:])
            for part, values in zip(parts, whole.split(rows, dim=1), strict=True):
                part.copy_(values)


def _views(network: Network) -> dict[int, dict[str, list[Tensor]]]:
    """Each of Darknet's arrays as views of the network's own tensors, to be joined along their second dimension.

    The first dimension is a head's anchors.
    """
    net, first = _net(network), 0
    views = {
        int(index): {name: [array[None]] for name, array in module.arrays().items()}
        for index, module in network.body.backbone.named_children()
        if isinstance(module, Weighted)
    }
    classes = network.classifier.state_dict()
    for scale, head in enumerate(net.heads if classes else []):
        _, matrix = net.arrays(head.linear)
        count = len(network.spec.anchors[scale]) if net.detects else 1
        slots, first = slice(first, first + count), first + count
        parts = {"bias": [classes["bias"][slots]]}
        parts[matrix] = [classes["weight"][slots, :, : network.body.box_channels[scale]]]
        if isinstance(net.head, Anchored):
            boxes = network.box_heads[scale].state_dict()
            parts["bias"].insert(0, boxes["bias"].view(count, 5))
            parts[matrix].insert(0, boxes["weight"].view(count, 5, -1))
        views[head.linear] = parts
    return views


def _net(network: Network) -> Net:
    assert isinstance(network.body, DarknetBody)
    return network.body.net
