"""Make the default model from scratch: python -m scripts.default_model DATA WORK

DATA holds voc07/, coco/ and imagenet/, as docs/model-card.md describes. What WORK already holds is not made again,
so the recipe can be stopped and started. It needs WordNet and the `recipe` extra.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import yolo9000
from scripts.default_model.empty_scenes import write_empty_scenes
from scripts.default_model.weights import write_shipped, write_untrained
from yolo9000.models.checkpoint import DEFAULT_MODEL

CONFIGS = Path(__file__).parent


def made(path: Path, make: Callable[[Path], None]) -> Path:
    if not path.exists():
        unfinished = path.with_name(f"unfinished-{path.name}")
        make(unfinished)
        unfinished.rename(path)
    return path


def main(data: Path, work: Path, out: Path) -> None:
    def model_label(folder: Path) -> None:
        from scripts.default_model.label_boxes import label_boxes  # the only step that needs transformers

        label_boxes(data / "imagenet", folder)

    detection = [
        data / "voc07",
        data / "coco",
        made(work / "imagenet-boxes", model_label),
        made(work / "empty", lambda folder: write_empty_scenes(data / "coco", folder)),
    ]
    untrained = made(work / "untrained.safetensors", lambda file: write_untrained(detection[:3], file))
    boxes = yolo9000.train(
        config=CONFIGS / "boxes.yaml", model=untrained, detection=detection, out=work / "boxes", resume=True
    )
    joint = yolo9000.train(
        config=CONFIGS / "joint.yaml",
        model=boxes,
        detection=detection,
        classification=data / "imagenet",
        out=work / "joint",
        resume=True,
    )
    write_shipped(joint, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--out", type=Path, default=DEFAULT_MODEL, help="by default the package's own file")
    main(**vars(parser.parse_args()))
