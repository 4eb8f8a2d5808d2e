"""What an exported file says of itself, in its metadata. docs/export.md lists the keys."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

FORMAT = 1
USAGE = """\
A yolo9000 detector, with resizing, decoding, naming and NMS inside. Every metadata value is JSON.
image: uint8 [height, width, 3], one upright RGB picture, neither resized nor normalised.
boxes: float32 [N, 4], x1, y1, x2, y2 in its pixels, best first. N may be 0.
scores: float32 [N].
labels: int64 [N], places in the metadata's `names` and `ids`.
path_probs: float32 [N, depth], absolute probabilities from the root of `tree` to the label, padded with 0.
"""


@dataclass(frozen=True)
class Description:
    names: list[str]
    ids: list[str]
    """For each label, the name to show and its node."""
    tree: dict[str, Any]
    """`WordTree.to_dict`"""
    boxed: list[str]
    listed: bool
    """The labels are a list of classes that are each scored, and not the nodes that a descent may reach."""
    options: dict[str, Any]
    """The conf, hier, iou, imgsz and max_det that are built in."""
    int8: bool
    yolo9000_format: int = FORMAT

    def to_metadata(self) -> dict[str, str]:
        return {key: json.dumps(value, separators=(",", ":")) for key, value in asdict(self).items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        return cls(**{field.name: json.loads(metadata[field.name]) for field in fields(cls)})
