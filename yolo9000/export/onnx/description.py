"""What an exported file says of itself, in its metadata. docs/export.md lists the keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from wordtree import WordTree
from yolo9000.models.records import from_record
from yolo9000.models.spec import require

FORMAT = 1
BUILT_IN = ("conf", "hier", "iou", "imgsz", "max_det")
OUTPUTS: dict[str, list[int | str]] = {
    "boxes": ["N", 4],
    "scores": ["N"],
    "labels": ["N"],
    "path_probs": ["N", "depth"],
}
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
    tree: WordTree
    boxed: list[str]
    listed: bool
    """The labels are a list of classes that are each scored, and not the nodes that a descent may reach."""
    options: dict[str, float]
    """The value of each that is `BUILT_IN`."""
    int8: bool
    yolo9000_format: int = FORMAT

    def to_metadata(self) -> dict[str, str]:
        record = vars(self) | {"tree": self.tree.to_dict()}
        return {key: json.dumps(value, separators=(",", ":")) for key, value in record.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        """For metadata of any origin."""
        require(json.loads(metadata["yolo9000_format"]) == FORMAT, "its format is unknown, so upgrade yolo9000")
        self = from_record(cls, {field.name: json.loads(metadata[field.name]) for field in fields(cls)})
        require(0 < len(self.ids) == len(self.names), "it needs a name for each of its ids")
        require(all(id_ in self.tree for id_ in (*self.ids, *self.boxed)), "it has an id that its tree lacks")
        require(self.options.keys() == set(BUILT_IN), f"its options must be {', '.join(BUILT_IN)}")
        return self
