"""FlickrLogos-47: a list of images for each split, and a file of boxes beside each image that shows a logo."""

import re
from functools import partial
from pathlib import Path

from yolo9000.data.disk import Watcher
from yolo9000.data.index import Box, Builder, Index
from yolo9000.data.readers.tables import NO_LOGO, corners, number, read_table
from yolo9000.errors import InputError

CLASS_TABLE, IMAGE_LIST = "className2ClassID.txt", "filelist.txt"
_COLUMNS = "x1 y1 x2 y2 class_id dummy mask difficult truncated"
_MASK = re.compile(r"\.mask[^.]*\.png$", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_LEVELS = re.compile(r"(.+)_(symbol|text)", re.IGNORECASE)


def read_flickr47(disk: Watcher, class_table: Path, listed: Path, boxes: bool) -> Index:
    builder = Builder(disk, class_table.parent, boxes)
    ids, classes = zip(*sorted(_read_classes(disk, class_table).items()), strict=True)
    parse_box = partial(_parse_box, {id_: label for label, id_ in enumerate(ids)})
    for _, row in disk.read_list(listed):
        image = listed.parent / row.replace("\\", "/")
        if _MASK.search(image.name):
            builder.drop("file is a mask", image)
        elif builder.admits(image) and (size := builder.size_of(image)):
            if disk.has_file(file := image.with_suffix(".gt_data.txt")):
                builder.add(image, size, list(read_table(disk, file, _COLUMNS, parse_box)))
            elif image.parent.name.lower() == NO_LOGO:
                builder.add(image, size, [])
            else:
                builder.drop("annotation file missing", file)
    branches = [match.groups() if (match := _LEVELS.fullmatch(name)) else (name,) for name in classes]
    return builder.finish("FlickrLogos-47", classes, exhaustive=True, class_ids=ids, branches=branches)


def _read_classes(disk: Watcher, file: Path) -> dict[int, str]:
    """The name of each class id."""
    classes: dict[int, str] = {}
    names: set[str] = set()

    def parse(name: str, text: str) -> tuple[int, str]:
        if not (id_ := number(text)).is_integer():
            raise ValueError(f"the id must be a whole number, not {text[:60]}")
        if id_ in classes or name in names:
            raise ValueError("this name or id is on an earlier line too; give each class one line")
        if _TOTAL.fullmatch(name) and classes and id_ in (sum(classes), len(classes)):
            raise ValueError(f"{name!r} looks like a spreadsheet's total; remove it or, if it is a brand, put it first")
        return int(id_), name

    for id_, name in read_table(disk, file, "name id", parse):
        classes[id_] = name
        names.add(name)
    if not classes:
        raise InputError(f"{file}: no class; write a name and its id on each line")
    return classes


def _parse_box(labels: dict[int, int], *fields: str) -> Box:
    *xyxy, class_id, _dummy, _mask, difficult, _truncated = fields
    if number(class_id) not in labels:
        raise ValueError(f"class {class_id[:60]} is not in {CLASS_TABLE}")
    if number(difficult) not in (0, 1):
        raise ValueError(f"difficult must be 0 or 1, not {difficult[:60]}")
    return Box(corners(*xyxy), labels[int(number(class_id))], difficult=bool(number(difficult)))
