"""A trained network's fast copy. The code that joins its layers stays the same; only the layers are replaced."""

import copy
from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from yolo9000.engine.convolutions import ACTIVATIONS, fused_conv
from yolo9000.engine.layers import FASTER, NativeGate, PackedLinear
from yolo9000.engine.precision import FP32, Arithmetic
from yolo9000.models.backbones import TimmBackbone
from yolo9000.models.network import Network
from yolo9000.models.parts import Gate


@torch.no_grad()
def fuse(network: Network, arithmetic: Arithmetic) -> Network:
    """The body computes in `arithmetic`. The heads stay in fp32, since a box's position needs more than eight bits."""
    fused = _with_children(network, dict(network.named_children()))
    if not network.spec.published:  # int8 cost a graft 0.4 mAP, and is unmeasured on Darknet's large models
        arithmetic = arithmetic._replace(int8=False)
    fused.body = _fused(network.body, arithmetic)
    fused.box_heads = _fused(network.box_heads, FP32)
    return fused


def _fused(module: nn.Module, arithmetic: Arithmetic) -> Any:
    if isinstance(module, TimmBackbone):  # what its code does with its layers is not known here
        return copy.deepcopy(module).to(memory_format=torch.channels_last)
    if type(module) is nn.Conv2d:
        return fused_conv(module, None, None, arithmetic)
    if type(module) is nn.Linear:
        return PackedLinear(module, arithmetic.dtype)
    if isinstance(module, Gate) and NativeGate.suits(module):
        return NativeGate(module, arithmetic.dtype)
    if isinstance(module, nn.Sequential):
        return _with_children(module, dict(_fused_in_order(module, arithmetic)))
    return _with_children(module, {name: _fused(child, arithmetic) for name, child in module.named_children()})


def _fused_in_order(layers: nn.Sequential, arithmetic: Arithmetic) -> Iterator[tuple[str, nn.Module]]:
    waiting = deque((name, layer) for name, layer in layers.named_children() if not isinstance(layer, nn.Identity))

    def take(kinds: type | tuple[type, ...]) -> Any:
        return waiting.popleft()[1] if waiting and isinstance(waiting[0][1], kinds) else None

    while waiting:
        name, layer = waiting.popleft()
        if type(layer) is nn.Conv2d:
            yield name, fused_conv(layer, take(nn.BatchNorm2d), take(ACTIVATIONS), arithmetic)
        else:
            yield name, _fused(layer, arithmetic)


def _with_children(module: nn.Module, children: dict[str, Any]) -> Any:
    """A copy that shares everything else, of a faster class if there is one."""
    shallow = copy.copy(module)
    shallow.__class__, shallow._modules = FASTER.get(type(module), type(module)), children
    return shallow
