"""The object that users hold: a network, and the way from any source through it to results."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
import torch

from wordtree import WordTree
from yolo9000.darknet import is_darknet_model, read_darknet
from yolo9000.devices import choose_device
from yolo9000.engine import Engine, choose_arithmetic
from yolo9000.errors import InputError
from yolo9000.inference.classes import ClassList
from yolo9000.inference.options import Classes, Classify, Detect, DetectOptions, Precision
from yolo9000.inference.parts import Part, best_guesses, joined
from yolo9000.inference.selection import Found
from yolo9000.inference.streaming import Pictures, stream_answers
from yolo9000.media.letterbox import Fitting, Letterbox
from yolo9000.media.sources import ErrorHandler, Frames, frames
from yolo9000.models.checkpoint import Checkpoint, locate
from yolo9000.models.ensemble import Ensemble
from yolo9000.models.network import Network, Predictions
from yolo9000.models.spec import Resize
from yolo9000.results import Classification, Detections

Result = TypeVar("Result", Detections, Classification)
Answerer = Callable[[list[Predictions], Pictures], Iterator[Result]]


def load(
    model: str | Path | None = None,
    *,
    weights: str | Path | None = None,
    names: str | Path | None = None,
    resize: Resize | None = None,
    device: str | torch.device | None = None,
    precision: Precision = "auto",
) -> "Model":
    """Load a checkpoint, a training run's best checkpoint, or by default the model that ships in the package.

    A Darknet model is a .cfg file or a name such as "yolov3", with its `weights`, and with `names` if its classes do
    not lie near. `resize` overrides how pictures are fitted to the input. It runs on a GPU if there is one, unless
    `device` says otherwise, and in the fastest arithmetic that it has, unless `precision` is "fp32".
    """
    where = choose_device(device)
    if resize not in (None, *get_args(Resize)):
        raise InputError(f"resize must be letterbox or stretch, not {resize!r}")
    grafts = []
    if is_darknet_model(model, weights):
        network, files = read_darknet(model, weights, names)
    elif names is not None:
        raise InputError("a checkpoint carries its own classes: --names is for a Darknet model")
    else:
        files = [locate(model)]
        checkpoint = Checkpoint.read(files[0])
        network, grafts = checkpoint.network(), [graft.network().to(where) for graft in checkpoint.grafts]
    network.spec = replace(network.spec, resize=resize or network.spec.resize)
    return Model(network.to(where), files, grafts, precision)


class Model:
    """A trained network, ready for use. It keeps no state between calls, so threads may share it."""

    def __init__(
        self,
        network: Network,
        files: Sequence[Path] = (),
        grafts: Sequence[Network] = (),
        precision: Precision = "fp32",
    ) -> None:
        networks = [each.eval() for each in (network, *grafts)]
        self.network, self.grafts = networks[0], networks[1:]
        self.predict = Ensemble.of(networks)
        """The networks as they were trained, for exporting. Pictures go through the engine's copies."""
        self.arithmetic = choose_arithmetic(precision, self.device)
        self.tree = reduce(WordTree.merged, (each.spec.tree for each in networks))
        self._parts = [Part(network, self.tree), *(Part(graft, self.tree, network) for graft in grafts)]
        self.can_detect = bool(network.spec.anchors)
        self.boxed = frozenset(id_ for each in networks for id_ in each.spec.boxed)
        """The ids of the classes that had boxes in training."""
        self.files = tuple(path.absolute() for path in files)
        """What it was read from."""

    def __repr__(self) -> str:
        kind = "detector" if self.can_detect else "classifier"
        return f"<yolo9000 {kind} on {self.network.spec.backbone}: {len(self.tree):,} nodes, {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights and CUDA graphs cannot be copied, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_engine"}

    @property
    def device(self) -> torch.device:
        return self.network.anchors.device

    def detect(self, source: Any, **options: Any) -> Any:
        """Find and name the objects in `source`. The options are those of `stream`.

        One picture gives `Detections`; a folder, glob, list or batch gives a list of them; a video or camera gives
        an iterator, so that it can be of any length.
        """
        opened = frames(source, options.pop("on_error", None), bgr=options.pop("bgr", False))
        return _gathered(opened, self.stream(opened, **options))

    def classify(self, source: Any, **options: Any) -> Any:
        """Name each whole picture. The options are those of `stream_classify`; results are grouped as in `detect`."""
        opened = frames(source, options.pop("on_error", None), bgr=options.pop("bgr", False))
        return _gathered(opened, self.stream_classify(opened, **options))

    def stream(
        self,
        source: Any,
        *,
        conf: float = DetectOptions.conf,
        hier: float = DetectOptions.hier,
        iou: float = DetectOptions.iou,
        classes: Classes | None = None,
        imgsz: int | None = None,
        max_det: int = DetectOptions.max_det,
        batch: int | None = None,
        bgr: bool = False,
        on_error: ErrorHandler | None = None,
        progress: bool = False,
    ) -> Iterator[Detections]:
        """Yield each picture's `Detections` in order, in constant memory.

        Without `classes`, an object gets one box, whose score is its objectness and whose name is the deepest node
        with a probability above `hier`. With `classes`, a score is objectness times the class's probability, and
        boxes compete only within a class. Arrays are RGB unless `bgr`. An unreadable file among several goes to
        `on_error`, by default as a warning, and the others go on.
        """
        questions = [Detect(conf, hier, iou, classes, max_det)]
        answers = self.ask(source, questions, imgsz=imgsz, batch=batch, bgr=bgr, on_error=on_error, progress=progress)
        return _only(answers)

    def stream_classify(
        self,
        source: Any,
        *,
        top: int = 5,
        classes: Classes | None = None,
        imgsz: int | None = None,
        batch: int | None = None,
        bgr: bool = False,
        on_error: ErrorHandler | None = None,
        progress: bool = False,
    ) -> Iterator[Classification]:
        """Yield each picture's `top` most probable `classes`, by default among the tree's most specific nodes."""
        questions = [Classify(top, classes)]
        answers = self.ask(source, questions, imgsz=imgsz, batch=batch, bgr=bgr, on_error=on_error, progress=progress)
        return _only(answers)

    def ask(
        self,
        source: Any,
        questions: Sequence[Detect | Classify],
        *,
        imgsz: int | None = None,
        batch: int | None = None,
        bgr: bool = False,
        on_error: ErrorHandler | None = None,
        progress: bool = False,
    ) -> Generator[tuple[Any, ...]]:
        """For each picture in order, yield a result for each question, all from one pass through the network."""
        answerers = [self._detector(each) if isinstance(each, Detect) else self._namer(each) for each in questions]
        DetectOptions(imgsz=imgsz, batch=batch)  # Checks them.
        opened, fitting = frames(source, on_error, bgr=bgr), self.fitting(imgsz)
        return stream_answers(
            opened,
            fitting,
            self._engine,
            answerers,
            batch=batch,
            device=self.device,
            dtype=self.arithmetic.dtype,
            progress=progress,
        )

    def fitting(self, imgsz: int | None = None) -> Fitting:
        """How pictures are made into the network's input."""
        spec, grid = self.network.spec, self.network.body.grid
        if spec.resize == "letterbox" and grid:
            return Fitting((imgsz or spec.imgsz,) * 2, grid)
        return Fitting(self.network.input_size(imgsz), stretch=spec.resize == "stretch")

    def fit(self, pixels: np.ndarray, imgsz: int | None = None) -> Letterbox:
        """A picture as the network's input."""
        return self.fitting(imgsz)(pixels)

    def class_list(self, classes: Classes | None) -> ClassList | None:
        """The list that a detection with these `classes` scores, or None if it descends the tree."""
        return ClassList.parse(self.tree, classes) if classes is not None else self._flat_classes

    def selector(self, options: DetectOptions, wanted: ClassList | None) -> Callable[[list[Predictions]], Found]:
        """Chooses the boxes to report. The ONNX export traces it, so it must stay within tensor operations."""
        selectors = [part.selector(options, wanted) for part in self._parts]
        return lambda predictions: joined([f(each) for f, each in zip(selectors, predictions, strict=True) if f])

    def _detector(self, question: Detect) -> Answerer[Detections]:
        if not self.can_detect:
            raise InputError("this model is an image classifier: use classify, or train it with --detection data")
        options = DetectOptions(question.conf, question.hier, question.iou, max_det=question.max_det)
        wanted = self.class_list(question.classes)
        select = self.selector(options, wanted)

        def answer(predictions: list[Predictions], pictures: Pictures) -> Iterator[Detections]:
            images, all_boxes, *columns = (column.cpu().numpy() for column in select(predictions))
            for image, (frame, letterbox) in enumerate(pictures):
                rows = np.flatnonzero(images == image)
                boxes = letterbox.to_original(all_boxes[rows])
                seen = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)  # not those in the margin
                scores, labels, path_probs = (column[rows[seen]] for column in columns)
                names = [(wanted or self.tree).names[label] for label in labels.tolist()]
                nodes = wanted.nodes[labels] if wanted else labels
                yield Detections(boxes[seen], scores, nodes, names, path_probs, self.tree, frame)

        return answer

    def _namer(self, question: Classify) -> Answerer[Classification]:
        if question.top < 1:
            raise InputError(f"top must be at least 1, not {question.top}")
        wanted = ClassList.parse(self.tree, question.classes) if question.classes is not None else self._leaves
        namers = [part.namer(wanted, question.top) for part in self._parts]

        def answer(predictions: list[Predictions], pictures: Pictures) -> Iterator[Classification]:
            guessed = [name(each) for name, each in zip(namers, predictions, strict=True) if name]
            for (frame, _), *guesses in zip(pictures, *guessed, strict=True):
                best, scores, path_probs = best_guesses(guesses, question.top)
                names = [wanted.names[k] for k in best]
                yield Classification(wanted.nodes[best], names, scores, path_probs, self.tree, frame)

        return answer

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.predict, self.arithmetic)

    @cached_property
    def _leaves(self) -> ClassList:
        return ClassList.of_nodes(self.tree, np.unique(np.concatenate([part.leaves for part in self._parts])).tolist())

    @property
    def _flat_classes(self) -> ClassList | None:
        """A model whose classes are a flat list behaves as if all of them were asked for."""
        return self._leaves if len(self.tree.roots) == len(self.tree) else None


def _only(answers: Generator[tuple[Any, ...]]) -> Iterator[Any]:
    with closing(answers):
        for (answer,) in answers:
            yield answer


def _gathered(source: Frames, results: Iterator[Result]) -> Result | list[Result] | Iterator[Result] | None:
    if source.kind == "video":
        return results
    found = list(results)
    return found if source.kind == "images" else next(iter(found), None)
