"""VOC: an XML file for each image, with corners counted from 1."""

from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath

from yolo9000.data.disk import Watcher
from yolo9000.data.index import Box, Builder, Index, is_image
from yolo9000.data.readers.voc_xml import read_annotation
from yolo9000.errors import InputError


def is_xml(name: str) -> bool:
    return name.lower().endswith(".xml")


def read_voc(disk: Watcher, root: Path, annotations: Path, images: Path, listed: Path | None, boxes: bool) -> Index:
    """Read the images that the file `listed` names or, without one, all that have an XML file."""
    builder = Builder(disk, root, boxes)
    xml_of = files_by_stem(builder, annotations, is_xml)
    image_of = files_by_stem(builder, images, is_image)
    found = []
    for stem in _listed_stems(disk, listed, xml_of) if listed else xml_of:
        if stem not in xml_of:
            builder.drop("annotation file missing", annotations / f"{stem}.xml")
            continue
        annotation = read_annotation(disk, xml_of[stem], first_pixel=1)
        image = image_of.get(stem) or images / f"{stem}.jpg"
        # <filename> is often stale: it counts if it differs only by its suffix, or if it takes no other file's image.
        named = PureWindowsPath(annotation.filename)
        is_free = stem not in image_of and named.stem not in xml_of
        stated = image.parent / named.name
        if (named.stem == image.stem or is_free) and is_image(named.name) and disk.has_file(stated):
            image = stated
        if builder.admits(image) and (size := builder.size_of(image, annotation.size)):
            found.append((image, size, annotation.objects))
    if not listed:
        for image in sorted(set(image_of.values()) - {image for image, _, _ in found}):
            if str(image.relative_to(images).with_suffix("")) not in xml_of:
                builder.drop("image without an annotation file", image)

    classes = sorted({item.name for _, _, objects in found for item in objects})
    labels = {name: label for label, name in enumerate(classes)}
    for image, size, objects in found:
        builder.add(image, size, [Box(item.xyxy, labels[item.name], item.difficult) for item in objects])
    return builder.finish("VOC XML", classes, exhaustive=True)


def files_by_stem(builder: Builder, top: Path, wanted: Callable[[str], bool]) -> dict[str, Path]:
    """The wanted files beneath `top`, by their path from it without the suffix."""
    found: dict[str, Path] = {}
    for folder, files in builder.disk.walk(top):
        prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
        for name in filter(wanted, files):
            path = folder / name
            if found.setdefault(prefix + path.stem, path) is not path:
                builder.drop("file differs from another only by its suffix", path)
    return found


def _listed_stems(disk: Watcher, listed: Path, known: dict[str, Path]) -> Iterator[str]:
    for line, row in disk.read_list(listed):
        if row not in known and row.split()[1:] in (["1"], ["0"], ["-1"]):
            raise InputError(f"{listed}, line {line}: this is one class's list; give a split such as trainval.txt")
        path = row.replace("\\", "/")
        if path not in known and (is_image(path) or is_xml(path)):
            path = path.rpartition(".")[0]
        yield path if path in known else path.rpartition("/")[2]
