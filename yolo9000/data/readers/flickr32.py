"""FlickrLogos-32: a list of classes and images for each split, and each image's boxes among the masks."""

from functools import partial
from pathlib import Path

from yolo9000.data.disk import Watcher
from yolo9000.data.index import Box, Builder, Index
from yolo9000.data.readers.tables import NO_LOGO, image_name, number, read_table

IMAGES, MASKS = "classes/jpg", "classes/masks"


def read_flickr32(disk: Watcher, listed: Path, boxes: bool) -> Index:
    """The classes are the folders of images, so every split has the same ones."""
    root = listed.parent
    builder = Builder(disk, root, boxes)
    folders, masks = _by_lower_name(disk, root / IMAGES), _by_lower_name(disk, root / MASKS)  # HP's masks are in hp
    brands = sorted(folders.keys() - {NO_LOGO})
    labels = {brand: label for label, brand in enumerate(brands)}

    def parse_entry(brand: str, name: str) -> tuple[str, Path]:
        return brand.lower(), folders.get(brand.lower(), root / IMAGES / brand) / image_name(name)

    for brand, image in read_table(disk, listed, "class file", parse_entry):
        if not (builder.admits(image) and (size := builder.size_of(image))):
            continue
        label = labels.get(brand, -1)
        if not boxes or label < 0:
            builder.add(image, size, [], label)
        elif not disk.has_file(file := masks.get(brand, root / MASKS / brand) / f"{image.name}.bboxes.txt"):
            builder.drop("annotation file missing", file)
        elif found := list(read_table(disk, file, "x y width height", partial(_parse_box, label))):
            builder.add(image, size, found)
        else:
            builder.drop("image of a brand without a box", image)
    return builder.finish("FlickrLogos-32", [folders[brand].name for brand in brands], exhaustive=True)


def _by_lower_name(disk: Watcher, parent: Path) -> dict[str, Path]:
    disk.watch(parent)
    return {name.lower(): parent / name for name in disk.list_folder(parent).folders} if parent.is_dir() else {}


def _parse_box(label: int, *fields: str) -> Box:
    x, y, width, height = map(number, fields)
    return Box((x, y, x + width, y + height), label)
