"""From a model and a dataset to a report."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.util import find_spec

import numpy as np

from wordtree import WordTree
from yolo9000.data import Dataset, open_dataset
from yolo9000.data.labels import unite
from yolo9000.errors import InputError
from yolo9000.evaluation import metrics
from yolo9000.evaluation.curves import Curve, class_curves
from yolo9000.evaluation.hierarchy import hierarchical_metrics
from yolo9000.evaluation.outcomes import collect_outcomes
from yolo9000.evaluation.records import Found, Ints, Tally, Truth
from yolo9000.evaluation.report import Report
from yolo9000.inference.model import Model
from yolo9000.inference.options import DetectOptions

MAX_NAMES_SHOWN = 10


def evaluate(
    model: Model,
    data: str | os.PathLike[str] | Dataset,
    *,
    conf: float = 0.001,
    iou: float = 0.45,
    hier: float = DetectOptions.hier,
    imgsz: int | None = None,
    batch: int | None = None,
    labels: Mapping[str, str] = {},
    coco: bool = True,
    progress: bool = False,
) -> Report:
    """Measure `model` on a dataset, or on the validation split of a dataset's folder or annotation file.

    `conf`, `iou`, `imgsz` and `batch` are as in `Model.stream`, and `hier` affects only the hierarchical scores.
    `labels` maps a class's name to the node that it means. Without `coco`, COCO's AP and its library are left out.
    If torch.distributed is initialised, every rank must call this; they share the work and all get the report.
    """
    options = DetectOptions(conf=conf, hier=hier, iou=iou, imgsz=imgsz, batch=batch)
    dataset = data if isinstance(data, Dataset) else open_dataset(data, "val", boxes=model.can_detect)
    detect = model.can_detect and dataset.has_boxes
    check_scorable(dataset, detect, coco)
    nodes, names, places = _scored_classes(dataset, model.tree, labels)
    ids = [model.tree.ids[node] for node in nodes]

    outcomes = collect_outcomes(model, dataset, ids, options, detect, progress)
    unreadable = [outcome.error for outcome in outcomes if outcome.error]
    if len(unreadable) == len(outcomes):
        raise InputError(f"none of the images of {dataset.name} can be read; the first fault is {unreadable[0]}")

    truths = [outcome.truth.renumbered(places) for outcome in outcomes]
    image_labels = [truth.label for truth in truths]
    if detect:
        objects = np.concatenate([truth.labels[truth.counted] for truth in truths]).tolist()
        founds = [outcome.found for outcome in outcomes]
        tallies, curves = _detection_metrics(founds, truths, len(ids), coco, dataset.exhaustive)
        main_metric = "top1_localisation" if not dataset.exhaustive and "top1_localisation" in tallies else "voc_map50"
    else:
        objects = [label for label in image_labels if label >= 0]
        tallies, curves, main_metric = {}, [], "top1"
    tallies |= metrics.label_metrics([outcome.guesses for outcome in outcomes], image_labels, len(ids))
    answers = [answer for outcome in outcomes for answer in outcome.answers]
    tallies |= hierarchical_metrics(answers, objects, nodes, model.tree)
    return Report(
        dataset=f"{dataset.name} ({dataset.split})" if dataset.split else dataset.name,
        images=len(dataset),
        boxes=sum(len(truth.boxes) for truth in truths),
        unreadable=unreadable,
        dropped={reason: dropped.count for reason, dropped in dataset.dropped.items()},
        settings={"conf": conf, "iou": iou, "hier": hier, "imgsz": imgsz},
        names=names,
        ids=ids,
        boxed=np.array([id_ in model.boxed for id_ in ids]),
        objects=np.bincount(objects, minlength=len(ids)),
        tallies=tallies,
        curves=curves,
        main_metric=main_metric,
    )


def _scored_classes(
    dataset: Dataset, tree: WordTree, overrides: Mapping[str, str]
) -> tuple[list[int], list[str], Ints]:
    """The distinct nodes of the dataset's classes, a name for each, and each class's place among them.

    Classes that are one node, such as "Dog" and "dog", are scored as one: apart, each would be the other's false alarm.
    """
    nodes = class_nodes(dataset, tree, overrides)
    names: dict[int, list[str]] = defaultdict(list)
    for name, node in zip(dataset.classes, nodes, strict=True):
        names[node].append(tree.names[node] if name == tree.ids[node] else name)
    places = {node: place for place, node in enumerate(names)}
    joined = [" + ".join(dict.fromkeys(each)) for each in names.values()]
    return list(names), joined, np.array([places[node] for node in nodes], np.int64)


def _detection_metrics(
    founds: Sequence[Found], truths: Sequence[Truth], classes: int, coco: bool, exhaustive: bool
) -> tuple[dict[str, Tally], list[Curve]]:
    curves = class_curves(founds, truths, classes)
    tallies = metrics.coco_metrics(founds, truths, classes) if coco else {}
    tallies |= metrics.voc_metrics(curves, DetectOptions.conf)
    if not exhaustive:
        tallies |= metrics.present_metrics(founds, truths, classes)
    return tallies | metrics.box_metrics(founds, truths, classes), curves


def check_scorable(dataset: Dataset, detect: bool, coco: bool) -> None:
    """Refuse, before the model is run, what could not be scored afterwards."""
    if detect and dataset.counts().sum() == dataset.ignored():
        raise InputError(f"{dataset.name} has no boxes to find (difficult and crowd ones do not count)")
    if not detect and not any(sample.label >= 0 for sample in dataset):
        raise InputError(f"{dataset.name} has no image with a label of its own, which scoring a classifier needs")
    if detect and coco and not find_spec("faster_coco_eval"):
        raise InputError("COCO's AP needs faster-coco-eval; install it, or leave it out with --no-coco or coco=False")


def class_nodes(dataset: Dataset, tree: WordTree, overrides: Mapping[str, str]) -> list[int]:
    """The node of each class. Names are read as in training, but the tree may not grow."""
    united, (nodes,) = unite([dataset], tree, overrides, graft_unknown=True)
    ids = [united.ids[node] for node in nodes]
    if lacking := [name for name, id_ in zip(dataset.classes, ids, strict=True) if id_ not in tree]:
        shown = ", ".join(map(repr, lacking[:MAX_NAMES_SHOWN])) + (" ..." if len(lacking) > MAX_NAMES_SHOWN else "")
        raise InputError(
            f"the model does not know {len(lacking):,} of the {len(ids):,} classes of {dataset.name}: {shown}; "
            "say which of its nodes each one means with --labels NAME=ID, or use a model that was trained on them"
        )
    return [tree.index(id_) for id_ in ids]
