"""What a run leaves on disk. Every file is written whole or not at all."""

import csv
from collections.abc import Sequence

import yaml
from PIL import Image

from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.models.checkpoint import BEST, LAST
from yolo9000.training.pictures import contact_sheet, plot_curves
from yolo9000.training.settings import RUN_MARK, SETTINGS_FILE, Settings, is_run

DATA_REPORT, UNREADABLE, METRICS, CURVES = "data.txt", "unreadable.txt", "metrics.csv", "curves.png"
BATCH, PREDICTIONS = "samples/batch.jpg", "samples/predictions.jpg"


class RunFolder:
    def __init__(self, settings: Settings) -> None:
        """Refuses a folder that holds anything, unless it is a run that is to be resumed or replaced."""
        self.path, self._settings = settings.out, settings
        self.best, self.last = self.path / BEST, self.path / LAST
        if not is_run(self.path):
            if self.path.exists() and any(not item.name.startswith(".") for item in self.path.iterdir()):
                raise InputError(f"{self.path} holds other files: give --out a new or empty folder")
        elif not (settings.resume or settings.overwrite):
            raise InputError(f"{self.path} already holds a run: add --resume or --overwrite, or choose another --out")
        elif settings.overwrite and settings.model and settings.model.resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"--overwrite would delete the starting model in {self.path}: choose another --out")
        elif settings.resume and self.best.exists() and not self.last.exists():
            raise InputError(f"{self.path} has no {LAST} to resume from: give it as --model, with another --out")

    def begin(self, data_report: str) -> None:
        if self._settings.overwrite:
            for name in (LAST, BEST, UNREADABLE, METRICS, CURVES, BATCH, PREDICTIONS):
                (self.path / name).unlink(missing_ok=True)
        for leftover in self.path.glob(".partial-*"):  # of a save that was killed
            leftover.unlink()
        settings = yaml.safe_dump(self._settings.record(), sort_keys=False, allow_unicode=True)
        self._write(SETTINGS_FILE, RUN_MARK + settings)
        self._write(DATA_REPORT, data_report + "\n")

    def write_history(self, history: Sequence[dict[str, float]]) -> None:
        with replacing(self.path / METRICS) as temporary, temporary.open("w", newline="") as file:
            table = csv.DictWriter(file, list(dict.fromkeys(name for row in history for name in row)))
            table.writeheader()
            table.writerows({name: float(f"{v:.6g}") if v % 1 else v for name, v in row.items()} for row in history)
        with replacing(self.path / CURVES) as temporary:
            plot_curves(history, temporary)

    def write_samples(self, name: str, pictures: Sequence[Image.Image]) -> None:
        with replacing(self.path / name) as temporary:
            contact_sheet(pictures).save(temporary, quality=90)

    def write_unreadable(self, faults: Sequence[str]) -> None:
        self._write(UNREADABLE, "".join(f"{fault}\n" for fault in faults))

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="backslashreplace")
