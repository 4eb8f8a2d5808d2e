"""Everything that defines a model except its weights."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from wordtree import WordTree
from wordtree.rows import MAX_NODES
from yolo9000.errors import InputError

Resize = Literal["letterbox", "stretch"]

MAX_SIDE = 4096
MAX_ANCHORS = 1000
MAX_ANCHOR_SIDE = 1_000_000


@dataclass(frozen=True)
class Spec:
    """A model's architecture and classes. Nodes are named by id, so a spec stays true when its tree grows."""

    backbone: str
    """A timm model, a name in `darknet.architectures`, or with `cfg` any name."""
    tree: WordTree
    imgsz: int
    """The longer side of the input, in pixels, unless the caller asks for another."""
    anchors: list[list[list[float]]] = field(default_factory=list)
    """[scale][anchor][width, height] in input pixels, finest scale first. Empty for an image classifier."""
    published: bool = False
    """The backbone still holds timm's published weights, so checkpoints leave it out."""
    prior: dict[str, list[int]] = field(default_factory=dict)
    """For each node, the rows of the backbone's own classifier that vote for it. Empty for a plain linear head."""
    learned: list[str] = field(default_factory=list)
    """The nodes that have a trained term on top of the prior."""
    stops: list[str] = field(default_factory=list)
    """Nodes beneath which a box is named only when `classes` asks."""
    boxed: list[str] = field(default_factory=list)
    """The classes that had boxes in training."""
    cfg: str = ""
    """A Darknet model's layers, as cfg text. The tree, anchors and size above take the place of its own."""
    resize: Resize = "letterbox"
    """How a picture is fitted to the input."""
    overview: bool = False
    """In use, the network also sees each picture at about half the size. It has then learned only smaller objects."""

    def check(self) -> None:
        """Refuse values that are absurd or contradict each other, as those from a file may."""
        anchors, rows = list(chain(*self.anchors)), list(chain(*self.prior.values()))
        require(1 <= self.imgsz <= MAX_SIDE, f"imgsz must lie from 1 to {MAX_SIDE}")
        require(all(self.anchors) and len(anchors) <= MAX_ANCHORS, f"scales need anchors, {MAX_ANCHORS:,} at most")
        require(
            all(len(sides) == 2 and all(0 <= side <= MAX_ANCHOR_SIDE for side in sides) for sides in anchors),
            f"an anchor is a width and a height from 0 to {MAX_ANCHOR_SIDE:,}",
        )
        # timm reads a name with a colon or a slash as a repository or a folder.
        require(self.cfg or re.fullmatch(r"[\w.-]{1,100}", self.backbone), f"unknown backbone {self.backbone!r:.60}")
        require(not self.prior or (rows and anchors), "a prior needs rows and anchors")
        sound = {row for row in rows if 0 <= row < MAX_NODES}
        require(len(sound) == len(rows), f"a prior's rows must be distinct, from 0 up and below {MAX_NODES:,}")
        for name in ("prior", "learned", "stops", "boxed"):
            if strangers := [id_ for id_ in getattr(self, name) if id_ not in self.tree]:
                raise InputError(f"{name} has the id {strangers[0]!r:.60}, which the tree lacks")


def require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(fault)
