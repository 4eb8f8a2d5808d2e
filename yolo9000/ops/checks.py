"""Argument checks, shared by the kernels and their twins."""

import torch
from torch import Tensor

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
INDICES = (torch.int64,)


def check(**arguments: tuple[Tensor | None, tuple[torch.dtype, ...], tuple[int | str, ...]]) -> None:
    """Holds each `name=(tensor, dtypes, shape)` to its description, and all of them to one device.

    A letter in a shape stands for any size, the same wherever it appears. None passes for an optional tensor.
    """
    sizes: dict[str, int] = {}
    device = None
    for name, (tensor, dtypes, shape) in arguments.items():
        if tensor is None:
            continue
        if tensor.dtype not in dtypes:
            raise TypeError(f"{name} must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
        device = device or tensor.device
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, but {next(iter(arguments))} is on {device}")
        found = list(tensor.shape)
        if len(found) == len(shape):
            wanted = [sizes.setdefault(s, n) if isinstance(s, str) else s for s, n in zip(shape, found, strict=True)]
            if found == wanted:
                continue
            shape = tuple(wanted)
        raise ValueError(f"{name} must have shape [{', '.join(map(str, shape))}], not {found}")
