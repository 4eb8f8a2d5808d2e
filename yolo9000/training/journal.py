"""Keeping a run's record: its metrics, its validation and its checkpoints."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from yolo9000.data import Dataset
from yolo9000.errors import InputError
from yolo9000.evaluation import Report
from yolo9000.inference.model import Model
from yolo9000.models.checkpoint import Checkpoint, own_weights
from yolo9000.training.batches import Batch
from yolo9000.training.distributed import World
from yolo9000.training.learner import Learner
from yolo9000.training.pictures import SAMPLE_COUNT, draw_predictions
from yolo9000.training.run_folder import PREDICTIONS, UNREADABLE, RunFolder
from yolo9000.training.settings import Settings

ROW_EVERY = 20


class Journal:
    """All ranks keep one, and validate together. Only the main rank writes."""

    def __init__(
        self, settings: Settings, folder: RunFolder, world: World, notes: dict[str, Any], stock: Checkpoint | None
    ) -> None:
        """`notes` are those of the checkpoint being resumed, or what a new run wants its checkpoints to say.

        With `stock`, the network is saved as a graft on that model.
        """
        self._settings, self._folder, self._world, self._stock = settings, folder, world, stock
        self._notes: dict[str, Any] = {"step": 0, "best": None, "history": [], "unreadable": []} | notes
        self._unreadable = set(self._notes["unreadable"])
        self._recent: list[dict[str, float]] = []
        self._clock = time.perf_counter()

    @property
    def step(self) -> int:
        """The number of updates so far."""
        return self._notes["step"]

    @property
    def is_due(self) -> bool:
        return self.step % self._settings.save_every == 0 or self.step == self._settings.steps

    def record(self, losses: dict[str, float], rate: float, passes: Sequence[Batch]) -> None:
        self._notes["step"] += 1
        self._recent.append(losses)
        self._unreadable.update(fault for batch in passes for fault in batch.unreadable)
        if self.step % ROW_EVERY == 0 or self.is_due:
            means = {f"{name}_loss": fmean(row[name] for row in self._recent) for name in losses}
            speed = len(self._recent) * self._settings.batch / (time.perf_counter() - self._clock)
            self._notes["history"].append({"step": self.step, **means, "lr": rate, "images_per_second": speed})
            self._recent, self._clock = [], time.perf_counter()

    def save(self, learner: Learner, validation: Callable[[Model], Report] | None, shown: Dataset) -> None:
        """Validate, then write the checkpoints, the table, the curves and predictions on some images of `shown`."""
        notes, weights, model = self._notes, own_weights(learner.averaged), Model(learner.averaged)
        if broken := next((name for name, tensor in weights.items() if not tensor.isfinite().all()), None):
            raise InputError(f"{broken} is not finite at step {self.step}: train with a lower --lr")
        notes["unreadable"] = sorted(set().union(*self._world.gather(self._unreadable)))
        metrics, is_best = {}, True
        if validation:
            report = validation(model)
            metrics, is_best = report.summary(), notes["best"] is None or report.score >= notes["best"]
            notes["best"] = report.score if is_best else notes["best"]
            notes["history"][-1] |= metrics
        if not self._world.is_main:
            return

        # `last` goes after `best`: if the run dies between them, the resumed run repeats the steps and writes both.
        about = {"step": self.step, "metrics": metrics, "settings": self._settings.record(whole_paths=False)}
        if is_best:
            self._write(Checkpoint(learner.averaged.spec, weights, about), self._folder.best)
        self._folder.write_history(notes["history"])
        self._write(Checkpoint(learner.averaged.spec, weights, about | notes, learner.state()), self._folder.last)
        spread = np.unique(np.linspace(0, len(shown) - 1, SAMPLE_COUNT).astype(int))
        self._folder.write_samples(PREDICTIONS, draw_predictions(model, [shown[int(i)].path for i in spread]))

        scores = "".join(f", {name} {value:.3f}" for name, value in metrics.items())
        tqdm.write(f"step {self.step}: saved{scores}")
        if notes["unreadable"]:
            self._folder.write_unreadable(notes["unreadable"])
            tqdm.write(f"{len(notes['unreadable'])} images could not be read: see {self._folder.path / UNREADABLE}")
        self._clock = time.perf_counter()

    def _write(self, trained: Checkpoint, path: Path) -> None:
        stock = self._stock
        (replace(stock, grafts=[*stock.grafts, trained], state=trained.state) if stock else trained).save(path)
