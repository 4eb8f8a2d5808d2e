"""FlickrLogos-27: one file of boxes in six cumulative subsets, and one of query images with a brand or `none`."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from yolo9000.data.disk import Watcher
from yolo9000.data.index import Box, Builder, Index
from yolo9000.data.readers.tables import corners, image_name, number, read_table
from yolo9000.errors import InputError

FORMAT = "FlickrLogos-27"
IMAGES = "flickr_logos_27_dataset_images"
BOXES_ENDING, QUERIES_ENDING = "training_set_annotation.txt", "query_set_annotation.txt"
TEST_LIST = "test-images.txt"
LAST_SUBSET = 6
NO_LOGO = "none"


class _Row(NamedTuple):
    image: str
    brand: str
    subset: int
    xyxy: tuple[float, float, float, float]


def read_flickr27(disk: Watcher, file: Path, listed: Path | None, training: bool, boxes: bool) -> Index:
    """Read the training images or the held-out ones: those `listed`, or else those that only the last subset has."""
    builder, images = Builder(disk, file.parent, boxes), _image_folder(disk, file)
    table = list(read_table(disk, file, "file class subset x1 y1 x2 y2", _parse_row))
    classes = sorted({row.brand for row in table})
    labels = {name: label for label, name in enumerate(classes)}
    boxes_of: dict[str, dict[Box, None]] = defaultdict(dict)  # each later subset repeats a box, which is no fault
    for row in table:
        boxes_of[row.image][Box(row.xyxy, labels[row.brand])] = None
    early = {row.image for row in table if row.subset < LAST_SUBSET}
    held_out = _read_test_list(disk, listed, boxes_of) if listed else [name for name in boxes_of if name not in early]

    names = sorted(early.difference(held_out)) if training else held_out
    unseen = {_digest(disk, images / name) for name in held_out if training and disk.has_file(images / name)}
    for name in names:
        image = images / name
        if not (builder.admits(image) and (size := builder.size_of(image))):
            continue
        if unseen and _digest(disk, image) in unseen:
            builder.drop("image is a copy of a held-out one", image)
        else:
            builder.add(image, size, list(boxes_of[name]))
    return builder.finish(FORMAT, classes, exhaustive=True)


def read_flickr27_queries(disk: Watcher, file: Path, training: bool) -> Index:
    """Read the query images. One marked `none` has the label -1, so a training set leaves it out."""
    builder, images = Builder(disk, file.parent, boxes=False), _image_folder(disk, file)
    table = list(read_table(disk, file, "file class", lambda name, brand: (images / image_name(name), brand)))
    classes = sorted({brand for _, brand in table if brand.lower() != NO_LOGO})
    labels = {name: label for label, name in enumerate(classes)}
    for image, brand in table:
        if training and brand not in labels:
            builder.drop("image shows no class, so has no label to learn", image)
        elif builder.admits(image):
            builder.add_class_images(image.parent, [image.name], labels.get(brand, -1))
    return builder.finish(f"{FORMAT} queries", classes, exhaustive=False)


def _parse_row(image: str, brand: str, subset: str, *xyxy: str) -> _Row:
    if number(subset) not in range(1, LAST_SUBSET + 1):
        raise ValueError(f"the subset must be 1 to {LAST_SUBSET}, not {subset[:60]}")
    return _Row(image_name(image), brand, int(number(subset)), corners(*xyxy))


def _read_test_list(disk: Watcher, listed: Path, known: Collection[str]) -> list[str]:
    def annotated(name: str) -> str:
        if name not in known:
            raise ValueError(f"{name[:80]!r} is not an image of the annotation file; write its name as it is there")
        return name

    return list(read_table(disk, listed, "file", annotated))


def _image_folder(disk: Watcher, file: Path) -> Path:
    folders = [name for name in disk.list_folder(file.parent).folders if name.lower() == IMAGES]
    if not folders:
        raise InputError(f"{file.parent} has no folder {IMAGES}; unpack {IMAGES}.tar.gz there")
    return file.parent / folders[0]


def _digest(disk: Watcher, image: Path) -> bytes:
    disk.watch(image)
    with image.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
