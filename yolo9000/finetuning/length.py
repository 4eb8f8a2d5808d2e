"""How long to train: enough for the data, and no longer than the machine manages in the time given."""

import copy
import time
from dataclasses import replace
from statistics import fmean, median

from yolo9000.finetuning.material import Material
from yolo9000.media.letterbox import GRID
from yolo9000.training.distributed import World
from yolo9000.training.learner import Learner
from yolo9000.training.settings import Settings
from yolo9000.training.start import Start
from yolo9000.training.trainer import draw_batches, place

EPOCHS = 20
"""On FlickrLogos-27, validation falls after that."""
LEAST_DETECTOR_STEPS, LEAST_CLASSIFIER_STEPS = 600, 300
WARM_STEPS, TIMED_STEPS = 3, 5
TRAINING_SHARE = 0.94
"""Of a run's time. The rest goes to validating and saving."""


def enough_steps(material: Material, batch: int) -> int:
    least = LEAST_DETECTOR_STEPS if material.detection else LEAST_CLASSIFIER_STEPS
    return max(least, EPOCHS * sum(map(len, material.training)) // batch)


def steps_within(minutes: float, start: Start, material: Material, settings: Settings, world: World) -> int:
    """Times a few steps of a copy of the network, on crops of about the mean area."""
    area = fmean(side**2 for side in settings.crops or [start.network.spec.imgsz])
    side = round(area**0.5 / GRID) * GRID
    settings = replace(settings, crops=[side] if settings.crops else [], accumulate=1)
    learner = Learner(copy.deepcopy(start.network), settings, world)
    sources = place(material.detection, material.classification, start.classes, start.network.spec.tree)
    seconds = []
    for step, batch in enumerate(
        draw_batches(sources, replace(settings, workers=0), start.network.spec, world, range(WARM_STEPS + TIMED_STEPS))
    ):
        began = time.perf_counter()
        learner.update(step, [batch])
        seconds.append(time.perf_counter() - began)
    steps = TRAINING_SHARE * 60 * minutes / (median(seconds[WARM_STEPS:]) * area / side**2)
    return min(world.gather(max(1, int(steps))))
