"""The model card's figures that `yolo9000 eval` does not give: objects far from COCO, and empty scenes."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

import yolo9000
from scripts.benchmarks.timing import print_table
from scripts.default_model.empty_scenes import blanks, empty_crops
from yolo9000.data import Dataset, open_dataset

KINDS = {
    "fish": "n02512053",
    "insects": "n02159955",
    "musical instruments": "n03800933",
    "tools": "n04451818",
    "reptiles": "n01661091",
}


def boxed_at_defaults(model: yolo9000.Model, dataset: Dataset, kind: str) -> tuple[int, int, int]:
    """Counts the images of a kind, those in which one of its objects gets a box, and those where it is named so."""
    tree, images, boxed, named = model.tree, 0, 0, 0
    for sample in dataset:
        if tree.is_under(tree.index(dataset.classes[sample.label]), tree.index(kind)):
            pixels, boxes = sample.load()
            found = model.detect(pixels)
            hits = found[(box_iou(torch.from_numpy(found.boxes), torch.from_numpy(boxes)) >= 0.5).any(1).numpy()]
            images, boxed, named = images + 1, boxed + bool(len(hits)), named + bool(len(hits.under(kind)))
    return images, boxed, named


def main(imagenet_val: Path, coco_val: Path) -> None:
    model = yolo9000.load(precision="fp32")
    imagenet, rng = open_dataset(imagenet_val, "val"), np.random.default_rng(1)
    rows = ((name, *boxed_at_defaults(model, imagenet, kind)) for name, kind in KINDS.items())
    print_table(["kind", "images", "boxed", "boxed and named as that kind"], rows)

    scenes = {"windows without an annotated object": empty_crops(open_dataset(coco_val, "val"), rng)}
    scenes["flat colours, gradients and noise"] = blanks(50, rng)
    counts = {name: [len(found) for found in model.stream(pictures)] for name, pictures in scenes.items()}
    print_table(["scenes", "pictures", "with any box"], ((k, len(v), np.count_nonzero(v)) for k, v in counts.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet_val", type=Path)
    parser.add_argument("coco_val", type=Path)
    main(**vars(parser.parse_args()))
