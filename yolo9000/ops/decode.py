"""From the network's box maps to boxes."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from yolo9000.ops.backend import define, runs_natively
from yolo9000.ops.checks import FLOATS, check

MAX_LOG_SCALE = 10.0  # a box is at most e^10 times larger or smaller than its anchor, so its area stays finite


def decode_boxes(raw: Tensor, anchors: Tensor, stride: float, scale_xy: float = 1.0) -> tuple[Tensor, Tensor]:
    """Returns boxes [B, H*W*A, 4], xyxy in input pixels, and objectness [B, H*W*A], in the order row, column, anchor.

    `raw` is [B, A*5, H, W], with tx, ty, tw, th, to for each anchor, and gets a gradient. `anchors` is [A, 2], constant
    widths and heights in input pixels. `stride` is the side of a cell, and a centre ranges over `scale_xy` cells.
    """
    run = _operator if runs_natively(raw) else decode_boxes_twin
    return run(raw, anchors.detach(), stride, scale_xy, MAX_LOG_SCALE)


def decode_boxes_twin(
    raw: Tensor, anchors: Tensor, stride: float, scale_xy: float, max_log_scale: float
) -> tuple[Tensor, Tensor]:
    _check(raw, anchors)
    txy, twh, to = _by_box(raw.float()).split(2, dim=-1)
    rows, columns = (torch.arange(size, device=raw.device) for size in raw.shape[2:])
    cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)[:, :, None]  # [H, W, 1, 2]
    centres = (cells + 0.5 + scale_xy * (txy.sigmoid() - 0.5)) * stride
    halves = 0.5 * anchors.float() * hardtanh(twh, -max_log_scale, max_log_scale).exp()
    return torch.cat([centres - halves, centres + halves], dim=-1).flatten(1, 3), to.sigmoid().flatten(1)


def _by_box(maps: Tensor) -> Tensor:
    """Views [B, A*5, H, W] as [B, H, W, A, 5]."""
    return maps.unflatten(1, (maps.shape[1] // 5, 5)).permute(0, 3, 4, 1, 2)


def _check(raw: Tensor, anchors: Tensor) -> None:
    count = anchors.numel() // 2
    check(anchors=(anchors, FLOATS, ("A", 2)), raw=(raw, FLOATS, ("B", 5 * count, "H", "W")))


def _outputs(raw: Tensor, anchors: Tensor, *_: float) -> tuple[Tensor, Tensor]:
    _check(raw, anchors)
    shape = raw.shape[0], raw.shape[2] * raw.shape[3] * anchors.shape[0]
    return raw.new_empty((*shape, 4), dtype=torch.float32), raw.new_empty(shape, dtype=torch.float32)


def _save(ctx: Any, inputs: tuple, output: tuple) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:]


def _backward(ctx: Any, d_boxes: Tensor, d_objectness: Tensor) -> tuple[Tensor | None, ...]:
    raw, anchors = ctx.saved_tensors
    stride, scale_xy, max_log_scale = ctx.settings
    txy, twh, to = _by_box(raw.float()).split(2, dim=-1)
    d_low, d_high = d_boxes.unflatten(1, txy.shape[1:4]).split(2, dim=-1)
    through_sigmoid = torch.ops.aten.sigmoid_backward
    d_txy = through_sigmoid((d_high + d_low) * (stride * scale_xy), txy.sigmoid())
    d_twh = ((d_high - d_low) * (0.5 * anchors.float()) * twh.exp()).masked_fill(twh.abs() >= max_log_scale, 0)
    d_to = through_sigmoid(d_objectness.reshape(to.shape), to.sigmoid())
    d_raw = torch.cat([d_txy, d_twh, d_to], dim=-1).flatten(3).permute(0, 3, 1, 2)
    return d_raw, None, None, None, None


_operator = define(
    "decode_boxes(Tensor raw, Tensor anchors, float stride, float scale_xy, float max_log_scale) -> (Tensor, Tensor)",
    _outputs,
)
torch.library.register_autograd("yolo9000::decode_boxes", _backward, setup_context=_save)
