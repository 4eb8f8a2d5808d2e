"""The settings of a detection, shared by the Python call and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal

from yolo9000.errors import InputError
from yolo9000.models.spec import MAX_SIDE

Precision = Literal["auto", "fp32", "bf16", "mixed"]
Classes = str | PathLike[str] | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class DetectOptions:
    conf: float = 0.25
    """The lowest score to report."""
    hier: float = 0.5
    """A box takes the deepest node whose probability stays above this. Lower gives more specific names."""
    iou: float = 0.45
    """Of two boxes that overlap by more than this, the weaker goes."""
    classes: str | None = None
    """Report only these nodes: voc, coco, imagenet1k, names or ids with commas, or a file with one a line."""
    imgsz: int | None = None
    """The longer side of the network's input, a multiple of 32. By default the model's own."""
    max_det: int = 300
    """The most boxes to report for one picture. Each graft may add as many again."""
    batch: int | None = None
    """Pictures a step. By default 1 on a CPU and 16 on a GPU."""

    def __post_init__(self) -> None:
        for name in ("conf", "hier", "iou"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must lie between 0 and 1, not {getattr(self, name)}")
        for name in ("max_det", "batch"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.imgsz is not None:
            check_imgsz(self.imgsz)


@dataclass(frozen=True)
class Detect:
    """A question for `Model.ask`: where are the objects, and what are they? See `DetectOptions`."""

    conf: float = DetectOptions.conf
    hier: float = DetectOptions.hier
    iou: float = DetectOptions.iou
    classes: Classes | None = None
    max_det: int = DetectOptions.max_det


@dataclass(frozen=True)
class Classify:
    """A question for `Model.ask`: which `top` of `classes` does the whole picture most probably show?"""

    top: int = 5
    classes: Classes | None = None


def check_imgsz(imgsz: int) -> None:
    if imgsz % 32 or not 32 <= imgsz <= MAX_SIDE:
        raise InputError(f"imgsz must be a multiple of 32 from 32 to {MAX_SIDE}, such as 416, not {imgsz}")
