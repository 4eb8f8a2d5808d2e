"""Asking a model two things of each image for one pass through its network.

Most metrics need its scores for the dataset's classes. The hierarchical ones need what it says when left to itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolo9000.evaluation.metrics import TOP
from yolo9000.evaluation.records import Found
from yolo9000.inference.model import Model
from yolo9000.inference.options import Classify, Detect, DetectOptions
from yolo9000.media.frame import Frame


class Detected(NamedTuple):
    listed: Found  # labels are places in the list of ids
    reported: Found  # at the default `conf`, without a list; labels are nodes


class Classified(NamedTuple):
    guesses: list[int]  # places in the list of ids, best first
    node: int  # the best guess without a list, taken up the tree until its probability is above `hier`


def detect(model: Model, frames: Iterable[Frame], ids: Sequence[str], options: DetectOptions) -> Iterator[Detected]:
    unlisted = Detect(hier=options.hier, iou=options.iou)
    questions = [replace(unlisted, conf=options.conf, classes=_numbered(ids)), unlisted]
    for listed, reported in model.ask(frames, questions, imgsz=options.imgsz, batch=options.batch):
        yield Detected(
            Found(listed.boxes, listed.scores, np.fromiter(map(int, listed.names), np.int64)),
            Found(reported.boxes, reported.scores, reported.nodes),
        )


def classify(model: Model, frames: Iterable[Frame], ids: Sequence[str], options: DetectOptions) -> Iterator[Classified]:
    questions = [Classify(TOP, _numbered(ids)), Classify(top=1)]
    for listed, reported in model.ask(frames, questions, imgsz=options.imgsz, batch=options.batch):
        steps_below_root = np.count_nonzero(reported.path_probs[0, 1:] > options.hier)
        yield Classified(list(map(int, listed.names)), model.tree.path(int(reported.nodes[0]))[steps_below_root])


def _numbered(ids: Sequence[str]) -> dict[str, str]:
    """A class list whose names are its places, since two classes may share a name."""
    return {str(place): id_ for place, id_ in enumerate(ids)}
