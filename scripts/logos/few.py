"""Copy a few training images of each class into a new COCO dataset.

python -m scripts.logos.few flickrlogos27 5 five-each
"""

import json
import shutil
from pathlib import Path

import numpy as np
import tyro

from yolo9000.data import open_dataset


def main(data: Path, count: int, out: Path, /) -> None:
    """An image counts for the class of its first box."""
    dataset = open_dataset(data, "train")
    shuffled = [dataset[row] for row in np.random.default_rng(0).permutation(len(dataset)).tolist()]
    classes = range(len(dataset.classes))
    chosen = [each for k in classes for each in [s for s in shuffled if s.labels[:1].tolist() == [k]][:count]]
    (out / "images").mkdir(parents=True)
    images: list[dict] = []
    boxes: list[dict] = []
    for number, sample in enumerate(chosen):
        name = f"{number}{sample.path.suffix}"
        shutil.copyfile(sample.path, out / "images" / name)
        images.append(
            {"id": number, "file_name": name, **dict(zip(("width", "height"), sample.size or (), strict=True))}
        )
        for label, (x1, y1, x2, y2) in zip(sample.labels.tolist(), sample.boxes.tolist(), strict=True):
            boxes.append(
                {"id": len(boxes), "image_id": number, "category_id": label, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            )
    categories = [{"id": k, "name": dataset.classes[k]} for k in classes]
    (out / "instances.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))


if __name__ == "__main__":
    tyro.cli(main)
