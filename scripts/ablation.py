"""Do image labels teach a detector classes that it has no boxes for? python -m scripts.ablation VOC VAL WORK

Five of VOC's classes lose their boxes. The class head is linear and starts at zero, and the backbone's own classifier
is not used, so those classes' names can come only from the image labels.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

import wordtree
import yolo9000
from scripts.benchmarks.timing import print_table
from yolo9000.data import Dataset, open_dataset
from yolo9000.training import distributed
from yolo9000.training.settings import resolve
from yolo9000.training.trainer import fit

HIDDEN = ["bird", "bus", "cat", "cow", "motorbike"]
ARMS = ["no-labels", "best", "largest", "all-boxes"]
DETECTION_BATCH, STEPS = 16, 1000


def class_folders(voc: Dataset, out: Path) -> Dataset:
    """Every class's images, each under the class of its largest object. Nothing else of the boxes is kept."""
    for sample in voc:
        label = voc.classes[sample.labels[np.argmax(sample.areas * ~sample.difficult)]]
        link = out / label / sample.path.name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(sample.path)
    return open_dataset(out, "train", boxes=False)


def run_arm(arm: str, voc_path: Path, val: Path, work: Path, seed: int) -> dict[str, float]:
    """Each class's 11-point AP50. Every arm sees the same detection images."""
    voc, out = open_dataset(voc_path, "train"), work / f"{arm}-{seed}"
    detection = voc if arm == "all-boxes" else voc.without_boxes_of(map(voc.classes.index, HIDDEN))
    labelled = [class_folders(voc, work / f"labels-{out.name}")] if arm in ("best", "largest") else []
    tree, tree_file = wordtree.default_tree(), work / f"tree-{out.name}.json"
    wordtree.save(tree.subset(wordtree.resolve_names(tree, voc.classes)), tree_file)
    given = {
        "out": out,
        "detection": voc_path,
        "backbone": "tf_efficientnetv2_s.in21k",
        "tree": tree_file,
        "steps": STEPS,
        "save_every": STEPS,
        "batch": DETECTION_BATCH * (5 if labelled else 1),
        "lr": 1e-3,
        "imgsz": 320,
        "multiscale": False,
        "pick": "largest" if arm == "largest" else "best",
        "seed": seed,
        "resume": True,
    }
    with distributed.join(None) as world:
        fit(resolve(given), world, [detection], labelled, None)
    report = yolo9000.evaluate(yolo9000.load(out, precision="fp32"), val, coco=False)
    return {row["name"]: 100 * row["voc07_ap50"] for row in report.per_class()}


def main(voc: Path, val: Path, work: Path, arms: Sequence[str], seed: int) -> None:
    rows = []
    for arm in arms:
        others = run_arm(arm, voc, val, work, seed)
        hidden = [others.pop(name) for name in HIDDEN]
        rows.append([arm, *(f"{ap:.1f}" for ap in (fmean(hidden), *hidden, fmean(others.values())))])
    print_table(["arm", "hidden classes", *HIDDEN, "other classes"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("voc", "val", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
