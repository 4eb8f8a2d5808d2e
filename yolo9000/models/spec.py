"""Everything that defines a model except its weights."""

from dataclasses import dataclass, field
from typing import Literal

from wordtree import WordTree

Resize = Literal["letterbox", "stretch"]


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
