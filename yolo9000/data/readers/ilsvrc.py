"""ILSVRC: Data/TASK/SPLIT beside Annotations/TASK/SPLIT, with corners counted from 0 and classes named by synset."""

from collections.abc import Iterator
from pathlib import Path

from wordtree.naming import SYNSET_ID
from yolo9000.data.disk import Watcher
from yolo9000.data.index import Box, Builder, Index, is_image, only_class
from yolo9000.data.readers.folders import add_class_folder
from yolo9000.data.readers.voc import files_by_stem, is_xml
from yolo9000.data.readers.voc_xml import Object, read_annotation
from yolo9000.errors import InputError

CLASS_LISTS = ("synsets.txt", "LOC_synset_mapping.txt")


def read_ilsvrc(disk: Watcher, root: Path, part: Path, class_list: Path | None, boxes: bool) -> Index:
    """Read `part`, such as CLS-LOC/train. Without a list, the classes are those that occur."""
    images, annotations = root / "Data" / part, root / "Annotations" / part
    builder = Builder(disk, root, boxes)
    classes = _read_class_list(disk, class_list) if class_list else []
    folders, files = disk.list_folder(images)
    if folders and not boxes:
        for name in filter(is_image, files):
            builder.drop("image outside the class folders", images / name)
        classes = classes or folders
        labels = {name: label for label, name in enumerate(classes)}
        for name in folders:
            if name in labels:
                add_class_folder(builder, images / name, labels[name])
            else:
                builder.drop("folder of a class that is not listed", images / name)
        return builder.finish("ILSVRC", classes, exhaustive=False)

    disk.watch(annotations)
    if not annotations.is_dir():
        raise InputError(f"{images} has no labels; expected XML files in {annotations}, or a folder for each class")
    found = list(_annotated(builder, images, annotations))
    occurring = {item.name for _, _, objects in found for item in objects}
    classes = classes or sorted(occurring | {image.parent.name for image, _, _ in found if _in_synset_folder(image)})
    labels = {name: label for label, name in enumerate(classes)}
    for image, size, objects in found:
        for name in [item.name for item in objects if item.name not in labels]:
            builder.drop("box of a class that is not listed", image, name)
        listed = [Box(item.xyxy, labels[item.name], item.difficult) for item in objects if item.name in labels]
        builder.add(image, size, listed, labels.get(image.parent.name, only_class(listed)))
    return builder.finish("ILSVRC", classes, exhaustive=False)


def _in_synset_folder(image: Path) -> bool:
    return SYNSET_ID.fullmatch(image.parent.name) is not None


def _annotated(
    builder: Builder, images: Path, annotations: Path
) -> Iterator[tuple[Path, tuple[int, int], list[Object]]]:
    """Each image that has an XML file, with its size and objects."""
    image_of = files_by_stem(builder, images, is_image)
    xml_of = files_by_stem(builder, annotations, is_xml)
    # Validation images are often sorted into class folders, while their XML files stay in one.
    moved = {image.stem: stem for stem, image in image_of.items() if stem not in xml_of}
    for stem, xml in xml_of.items():
        if (image := image_of.pop(stem if stem in image_of else moved.get(stem, stem), None)) is None:
            builder.drop("image missing", images / f"{stem}.JPEG")
            continue
        annotation = read_annotation(builder.disk, xml, first_pixel=0)
        if size := builder.size_of(image, annotation.size):
            yield image, size, annotation.objects
    for image in image_of.values():
        builder.drop("image without an annotation file", image)


def _read_class_list(disk: Watcher, file: Path) -> list[str]:
    ids = []
    for line, row in disk.read_list(file):
        if not (match := SYNSET_ID.match(row.lower())):
            raise InputError(f"{file}, line {line}: expected a synset id such as n01440764, not {row[:40]!r}")
        ids.append(match[0])
    return list(dict.fromkeys(ids))
