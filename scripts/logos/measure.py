"""Brand-or-none accuracy, false logos and added time of a graft that was trained on FlickrLogos-27.

python -m scripts.logos.measure runs/flickr flickrlogos27 --negatives voc07 --plain voc07-val
"""

import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import tyro

import yolo9000
from yolo9000.data import open_dataset
from yolo9000.finetuning.material import gather
from yolo9000.finetuning.options import Options
from yolo9000.finetuning.run import CLASSES_FILE
from yolo9000.media.images import read_image

THRESHOLDS = np.arange(1, 20) / 20
NEGATIVES, TIMED = 135, 40


def main(run: Path, flickr: Path, /, negatives: Path, plain: Path) -> None:
    """The threshold is chosen on the run's validation images and on training images of `negatives`.

    False logos are counted, and detection is timed, on the validation images of `plain`.
    """
    model = yolo9000.load(run)

    def right(paths: Sequence[Path], brands: Sequence[str | None]) -> np.ndarray:
        """[images, thresholds]: whether the best logo above the threshold, or the lack of one, is the brand."""
        results = model.stream(paths, classes=run / CLASSES_FILE, conf=THRESHOLDS[0], max_det=1)
        best = [(found.names[0], found.scores[0]) if len(found) else (None, 0) for found in results]
        pairs = zip(best, brands, strict=True)
        return np.array(
            [[(name if score >= t else None) == brand for t in THRESHOLDS] for (name, score), brand in pairs]
        )

    val, others = gather(Options(data=[flickr], out=run)).val, open_dataset(negatives, "train")
    assert val is not None
    with_logo = right([sample.path for sample in val], [val.classes[sample.labels[0]] for sample in val])
    empty = list(islice(others, NEGATIVES))
    without = right([sample.path for sample in empty], [None] * len(empty))
    balanced = (with_logo.mean(0) + without.mean(0)) / 2
    chosen = int(balanced.argmax())
    threshold = THRESHOLDS[chosen]
    print(f"threshold {threshold:.2f}: {balanced[chosen]:.1%} where it was chosen")

    queries = open_dataset(next(flickr.glob("*query_set_annotation.txt")), "val", boxes=False)
    brands = [queries.classes[sample.label] if sample.label >= 0 else None for sample in queries]
    hits, is_none = right([sample.path for sample in queries], brands)[:, chosen], np.array([not b for b in brands])
    print(f"queries {hits.mean():.1%}: brands {hits[~is_none].mean():.1%}, none {hits[is_none].mean():.1%}")

    paths = [sample.path for sample in open_dataset(plain, "val")]
    scores = np.concatenate([found.under("logo").scores for found in model.stream(paths)])
    for conf in (0.25, 0.5):
        print(f"false logos per 100 images at conf {conf}: {100 * (scores >= conf).sum() / len(paths):.1f}")

    models = {"without": yolo9000.load(), "with": model}
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for pixels in map(read_image, paths[:TIMED]):
        for name, each in models.items():
            began = time.perf_counter()
            each.detect(pixels)
            seconds[name].append(time.perf_counter() - began)
    print(*(f"{1000 * median(times):.0f} ms {name} the graft" for name, times in seconds.items()), sep=", ")


if __name__ == "__main__":
    tyro.cli(main)
