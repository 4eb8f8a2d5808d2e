"""The result of an evaluation."""

import csv
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wordtree.text import printable
from yolo9000.errors import InputError
from yolo9000.evaluation import tables
from yolo9000.evaluation.curves import Curve
from yolo9000.evaluation.records import Flags, Ints, Tally
from yolo9000.files import replacing

JSON_FILE, CSV_FILE, MEAN_PLOT, CLASS_PLOT = FILES = ("eval.json", "eval.csv", "pr.png", "pr-classes.png")


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """A model's scores on a dataset of K classes. All lie between 0 and 1; `str(report)` gives them as tables."""

    dataset: str
    images: int  # the unreadable ones included
    boxes: int  # the difficult and crowd ones included
    unreadable: Sequence[str]  # a message for each such image
    dropped: Mapping[str, int]  # what the dataset's reader left out, by reason
    settings: Mapping[str, Any]
    names: Sequence[str]  # [K], the dataset's own, or the tree's for a bare id; "a + b" for classes of one node
    ids: Sequence[str]  # [K], their nodes
    boxed: Flags  # [K], whether the model saw boxes of the class in training
    objects: Ints  # [K], the boxes to find, or the images to name if the model was run as a classifier
    tallies: Mapping[str, Tally]
    curves: Sequence[Curve]  # [K], or empty if the model was run as a classifier
    main_metric: str

    @property
    def score(self) -> float:
        """The one number by which to choose a checkpoint: the value of `main_metric`. Higher is better."""
        return self.summary()[self.main_metric]

    @property
    def unit(self) -> str:
        """What `objects` counts."""
        return "boxes" if self.curves else "images"

    def metrics(self, classes: Flags | slice | int = slice(None)) -> dict[str, float | None]:
        """Every metric over some of the classes; None where there was nothing to count."""
        return {name: tally.mean(classes) for name, tally in self.tallies.items()}

    def groups(self) -> dict[str, Flags]:
        """The classes that had boxes in training and those that had none, if the images show both kinds."""
        groups = {"boxed": self.boxed, "unboxed": ~self.boxed}
        return groups if all(self.objects[group].any() for group in groups.values()) else {}

    def summary(self) -> dict[str, float]:
        """The metrics as one flat row, with `boxed_` and `unboxed_` copies for the `groups`, and NaN for None."""
        row = self.metrics()
        for prefix, group in self.groups().items():
            row |= {f"{prefix}_{name}": value for name, value in self.metrics(group).items()}
        return {name: math.nan if value is None else value for name, value in row.items()}

    def per_class(self) -> list[dict[str, Any]]:
        """A row for each class, in the dataset's order. Classes that are one node share a row."""
        return [
            {"name": name, "id": self.ids[k], "boxed": bool(self.boxed[k]), self.unit: int(self.objects[k])}
            | {metric.replace("map", "ap"): value for metric, value in self.metrics(k).items()}
            for k, name in enumerate(self.names)
        ]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves, ready for JSON. `map` and `map50` are None if they were not computed."""
        return {
            "dataset": self.dataset,
            "images": self.images,
            "boxes": self.boxes,
            "map": None,
            "map50": None,
            **self.metrics(),
            "main_metric": self.main_metric,
            "boxed": self._group(self.boxed),
            "unboxed": self._group(~self.boxed),
            "unreadable": list(self.unreadable),
            "dropped": dict(self.dropped),
            "settings": dict(self.settings),
            "classes": self.per_class(),
        }

    def _group(self, classes: Flags) -> dict[str, Any]:
        return {"classes": int(np.count_nonzero(self.objects[classes])), **self.metrics(classes)}

    def to_json(self) -> str:
        """`to_dict` as one line."""
        return json.dumps(self.to_dict(), allow_nan=False) + "\n"

    def save(self, folder: str | Path) -> None:
        """Write the JSON, a CSV of the classes and, for detections, the precision-recall plots into `folder`."""
        folder = Path(folder)
        check_folder(folder)
        with replacing(folder / JSON_FILE) as path:
            path.write_text(self.to_json(), encoding="utf-8")
        rows = self.per_class()
        with replacing(folder / CSV_FILE) as path, path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(row | {"name": as_text(row["name"]), "id": as_text(row["id"])} for row in rows)
        if self.curves:
            from yolo9000.evaluation import plots

            title, names = printable(self.dataset), list(map(printable, self.names))
            with replacing(folder / MEAN_PLOT) as path:
                plots.mean_curves(self.curves, self.groups(), title).savefig(path)
            with replacing(folder / CLASS_PLOT) as path:
                plots.class_curves(self.curves, names, title).savefig(path)

    def __str__(self) -> str:
        return tables.render(self)

    def __repr__(self) -> str:
        return f"Report({self.dataset!r}, images={self.images}, {self.main_metric}={self.score:.4f})"


def check_folder(folder: Path) -> None:
    """Refuse a folder in which `Report.save` would replace anything but an earlier report."""
    taken = [folder / name for name in FILES if (folder / name).exists()]
    if links := [path for path in taken if path.is_symlink()]:  # a report writes none, and they may lead to an input
        raise InputError(f"{links[0]} is a link to another file; remove it or choose another folder")
    if taken and not ((folder / JSON_FILE).is_file() and is_saved_report(folder / JSON_FILE)):
        raise InputError(f"{taken[0]} exists and is not of an earlier report; remove it or choose another folder")


def is_saved_report(path: Path) -> bool:
    """Whether a file begins as `Report.to_json` does."""
    with path.open("rb") as file:
        return re.match(rb'\{"dataset": ".*", "images": \d+, "boxes": ', file.read(4096)) is not None


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running `cell` as a formula, or starting a new row within it."""
    return ("'" if cell.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(cell)
