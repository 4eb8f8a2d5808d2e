"""Give ImageNet training images model-labelled boxes, from OWL-ViT and each image's label.

VOC and COCO box 80 kinds of thing. These boxes show the detector that fish, tools and instruments are objects too.
"""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_area, box_convert, box_iou
from tqdm import tqdm
from transformers import OwlViTForObjectDetection, OwlViTProcessor

import wordtree
from yolo9000.data import open_dataset
from yolo9000.media.images import read_image

TEACHER = "google/owlvit-base-patch32"
SCENES = ("n09287968", "n08630985")  # landform, place: an alp or a seashore is a scene, not an object in one
MIN_SCORE = 0.02
NEARLY_AS_GOOD = 0.5
"""Another box is another instance if it scores this share of the best one."""


@dataclass
class Teacher:
    model: OwlViTForObjectDetection
    processor: OwlViTProcessor

    def features(self, image: np.ndarray) -> Tensor:
        """[1, H, W, D]"""
        pixels = self.processor(images=Image.fromarray(image), return_tensors="pt")["pixel_values"]
        with torch.autocast("cpu", torch.bfloat16):
            return self.model.image_embedder(pixels)[0].float()

    def queries(self, words: list[str]) -> Tensor:
        """[1, Q, D]"""
        text = self.processor(text=[f"a photo of a {word}" for word in words], return_tensors="pt", truncation=True)
        pooled = self.model.owlvit.text_model(text["input_ids"], text["attention_mask"]).pooler_output
        return self.model.owlvit.text_projection(pooled)[None]

    def boxes(self, features: Tensor, queries: Tensor) -> Tensor:
        """[N, 4], xyxy fractions: the best box for the queries, and the other instances."""
        cells = features.flatten(1, 2)
        scores = self.model.class_predictor(cells, queries)[0][0].sigmoid().mean(1)
        boxes = box_convert(self.model.box_predictor(cells, features)[0], "cxcywh", "xyxy").clamp(0, 1)
        kept = boxes[:0]
        for row in scores.argsort(descending=True):
            if scores[row] < max(MIN_SCORE, NEARLY_AS_GOOD * float(scores.max())):
                break
            if not _nested(boxes[row, None], kept).any():
                kept = torch.cat([kept, boxes[row, None]])
        return kept


def _nested(box: Tensor, others: Tensor) -> Tensor:
    """Whether `box` is mostly a part of each of `others`, or that of it."""
    iou, areas = box_iou(box, others)[0], box_area(others)
    common = iou * (box_area(box) + areas) / (1 + iou)
    return common > 0.6 * torch.minimum(box_area(box), areas)


@torch.inference_mode()
def label_boxes(folders: Path, out: Path) -> None:
    """Write the images of the class folders that the teacher can box to `out`, in the ILSVRC layout."""
    teacher = Teacher(OwlViTForObjectDetection.from_pretrained(TEACHER), OwlViTProcessor.from_pretrained(TEACHER))
    tree, dataset = wordtree.default_tree(), open_dataset(folders, "train", boxes=False)

    @cache
    def queries(node: int) -> Tensor:  # the teacher has not heard of a tench, but knows a fish
        return teacher.queries([*tree.words(node)[:2], *(tree.names[step] for step in tree.path(node)[-3:-1])])

    for sample in tqdm(dataset, unit="image"):
        synset = dataset.classes[sample.label]
        if tree.ids[tree.path(tree.index(synset))[0]] in SCENES:
            continue
        image = read_image(sample.path)
        boxes = teacher.boxes(teacher.features(image), queries(tree.index(synset)))
        if len(boxes):
            picture, annotation = (out / part / "CLS-LOC/train" / synset for part in ("Data", "Annotations"))
            for folder in (picture, annotation):
                folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(sample.path, picture)
            _annotation(synset, boxes, *image.shape[1::-1]).write(annotation / f"{sample.path.stem}.xml")


def _annotation(synset: str, boxes: Tensor, width: int, height: int) -> ElementTree.ElementTree:
    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in children.items():
            ElementTree.SubElement(element, name).text = str(value)
        return element

    root = ElementTree.Element("annotation")
    add(root, "source", annotation=f"model-labelled by {TEACHER}")
    add(root, "size", width=width, height=height)
    for xmin, ymin, xmax, ymax in (boxes * torch.tensor([width, height] * 2)).round().int().tolist():
        add(add(root, "object", name=synset), "bndbox", xmin=xmin, ymin=ymin, xmax=xmax - 1, ymax=ymax - 1)  # inclusive
    return ElementTree.ElementTree(root)
