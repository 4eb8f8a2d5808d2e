"""What detections and classifications share: rows that each name a node of the tree, for one frame."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordtree import WordTree
from wordtree.text import printable
from yolo9000.media.frame import Frame

_ROWS_SHOWN = 10


class Step(NamedTuple):
    """A node on the way from the root to a label. `p` is absolute: the product of the conditionals so far."""

    id: str
    name: str
    p: float


class Labelled(ABC):
    """N labels, best first. A picture file's pixels are not kept, so long lists of results stay small."""

    nodes: NDArray[np.int64]
    """[N] rows of `tree`."""
    names: Sequence[str]
    """[N] as shown: the node's name, or the class list's own name for it."""
    scores: NDArray[np.float32]
    """[N] in 0-1."""
    path_probs: NDArray[np.float32]
    """[N, depth] absolute probabilities along `tree.path(node)`, padded with 0."""
    tree: WordTree
    frame: Frame

    def __post_init__(self) -> None:
        self.names = list(self.names)
        self.frame = self.frame.released()

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def source(self) -> str:
        """The file, camera or image that this result is for."""
        return self.frame.source

    @property
    def ids(self) -> list[str]:
        """[N] node ids. Names repeat; these do not."""
        return [self.tree.ids[node] for node in self.nodes.tolist()]

    @property
    def paths(self) -> list[list[Step]]:
        """[N] the steps from the root to each label."""
        return [self._path(row) for row in range(len(self))]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The JSON record."""

    def to_json(self) -> str:
        """The JSON record, as one line of ASCII."""
        return json.dumps(self.to_dict())

    def summary(self) -> str:
        """The best labels and their scores, on one line."""
        shown = [f"{name} {score:.2f}" for name, score in zip(self.names[:_ROWS_SHOWN], self.scores, strict=False)]
        more = f" and {len(self) - len(shown)} more" if len(self) > len(shown) else ""
        return printable(f"{self.frame}: {', '.join(shown) or 'nothing found'}{more}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.summary()}>"

    def _path(self, row: int) -> list[Step]:
        steps = zip(self.tree.path(int(self.nodes[row])), self.path_probs[row].tolist(), strict=False)
        return [Step(self.tree.ids[node], self.tree.names[node], p) for node, p in steps]

    def _frame_record(self) -> dict[str, Any]:
        number = {} if self.frame.index is None else {"frame": self.frame.index}
        return {"source": self.source, **number, "width": self.frame.width, "height": self.frame.height}

    def _label_records(self) -> list[dict[str, Any]]:
        return [
            {"score": round(score, 6), "id": id_, "name": name, "path": [_step_record(step) for step in path]}
            for score, id_, name, path in zip(self.scores.tolist(), self.ids, self.names, self.paths, strict=True)
        ]


def _step_record(step: Step) -> dict[str, Any]:
    return {"id": step.id, "name": step.name, "p": round(step.p, 6)}
