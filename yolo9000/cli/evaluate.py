"""`yolo9000 eval`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from yolo9000.cli.model import ModelOptions
from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.inference.options import DetectOptions

STDOUT = Path("-")


@dataclass(frozen=True, kw_only=True)
class Command(ModelOptions):
    """Measure a model on a dataset: AP, IoU and recall, top-1 and top-5, localisation and a hierarchical score."""

    data: Annotated[Path, tyro.conf.arg(metavar="DATA")]
    """A dataset's folder or annotation file. Of several splits, the validation split is used."""
    json: Annotated[Path | None, tyro.conf.arg(metavar="FILE|-")] = None
    """Write the report as one JSON object to this file, or with - to standard output."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Save the JSON report, a CSV of the classes and precision-recall plots in this folder."""
    labels: Annotated[tyro.conf.UseAppendAction[tuple[str, ...]], tyro.conf.arg(metavar="NAME=ID")] = ()
    """Say which node of the model's tree a class of the dataset means."""
    imgsz: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """The network's input size in pixels, instead of the model's own."""
    conf: float = 0.001
    """The lowest score that counts as a detection. A high one understates AP."""
    iou: float = DetectOptions.iou
    """Of two boxes of one class that overlap more than this, only the better is kept."""
    hier: float = DetectOptions.hier
    """For the hierarchical score: a label goes down the tree while its probability stays above this."""
    batch: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """Images in one pass through the network."""
    coco: bool = True
    """Compute COCO's AP."""

    def run(self) -> int:
        from yolo9000.data.labels import parse_overrides
        from yolo9000.evaluation import evaluate, tables

        labels = parse_overrides(self.labels)
        self._check_outputs()
        model = self.load()
        options = {name: getattr(self, name) for name in ("conf", "iou", "hier", "imgsz", "batch", "coco")}
        report = evaluate(model, self.data, labels=labels, progress=sys.stderr.isatty(), **options)
        if self.json == STDOUT:
            sys.stdout.write(report.to_json())
            if problems := tables.problems(report):
                print(problems, file=sys.stderr)
        else:
            print(report)
            if self.json:
                with replacing(self.json) as path:
                    path.write_text(report.to_json(), encoding="utf-8")
        if self.out:
            report.save(self.out)
        return 1 if report.unreadable else 0

    def _check_outputs(self) -> None:
        """Refuse, before the long run, paths that cannot be written or would replace an input or another output."""
        from yolo9000.evaluation.report import FILES, JSON_FILE, check_folder, is_saved_report

        json = self.json.resolve() if self.json and self.json != STDOUT else None
        out = self.out.resolve() if self.out else None
        for folder in filter(None, [out, json and json.parent]):
            if not (nearest := next(filter(Path.exists, [folder, *folder.parents]))).is_dir():
                raise InputError(f"{nearest} is a file, so nothing can be saved in it; name a folder")
        if out:
            check_folder(out)
        if json is None:
            return
        if json.exists() and not json.is_file():
            raise InputError(f"{self.json} is no place for JSON; name a file such as eval.json, or - for the screen")
        if out and (out.is_relative_to(json) or json in [out / name for name in FILES if name != JSON_FILE]):
            raise InputError(f"--out needs the name {self.json} for itself; give --json another")
        # A dataset's files can lie anywhere, so no list of inputs would be complete.
        if json.exists() and json.stat().st_size and not is_saved_report(json):
            raise InputError(f"{self.json} exists and is not an earlier report; remove it or give --json another name")
