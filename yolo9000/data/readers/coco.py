"""COCO JSON: boxes are a corner and a size in pixels, and category ids go through the file's own table."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from yolo9000.data.disk import MAX_SPLIT_BYTES, Watcher
from yolo9000.data.index import Box, Builder, Index
from yolo9000.data.splits import kind_of
from yolo9000.errors import InputError

MAX_FOLDERS_TRIED = 100

Id = int | str
Record = dict[str, Any]
T = TypeVar("T")


class _Image(NamedTuple):
    id: Id
    name: str
    size: tuple[float, float]


def looks_like_coco(file: Path) -> bool:
    with file.open("rb") as stream:
        return re.search(rb'"(images|annotations|categories)"\s*:\s*\[', stream.read(1 << 16)) is not None


def read_coco(disk: Watcher, file: Path, boxes: bool) -> Index:
    document = _parse(disk, file)
    images = list(_records(file, document, "images", _image))
    annotations = list(_records(file, document, "annotations", _annotation))
    categories = list(_records(file, document, "categories", _category))
    _check_unique(file, "images", [str(image.id) for image in images])
    _check_unique(file, "categories", [str(category) for category, _, _ in categories])
    _check_not_corners(file, images, annotations)

    builder = Builder(disk, _image_folder(disk, file, [image.name for image in images]), boxes)
    used = {category for _, category, _ in annotations}
    names: dict[Id, str] = {}
    for category, name, is_heading in categories:
        if is_heading and str(category) not in used:
            builder.drop("category only a heading for the others", file, name)
        else:
            names[category] = name
    labels = {str(category): label for label, category in enumerate(names)}

    # A file listed under two ids is one image, with the boxes of both.
    file_of = {str(image.id): builder.root / image.name for image in images}
    boxes_of: dict[Path, list[Box]] = defaultdict(list)
    for number, (image_id, category, box) in enumerate(annotations):
        if category not in labels:
            raise InputError(f"{file}: annotations[{number}] has category_id {category}, which `categories` lacks")
        if image_id in file_of:
            boxes_of[file_of[image_id]].append(box._replace(label=labels[category]))
        else:
            builder.drop("box of an image that is not listed", file, f"image_id {image_id}")
    for image in images:
        path = file_of[str(image.id)]
        if builder.admits(path) and (size := builder.size_of(path, image.size)):
            builder.add(path, size, boxes_of[path], id_json=json.dumps(image.id))
    return builder.finish("COCO JSON", list(names.values()), exhaustive=True, class_ids=list(names))


def _parse(disk: Watcher, file: Path) -> Any:
    def to_record(pairs: list[tuple[str, Any]]) -> Record:
        record = dict(pairs)
        if len(record) < len(pairs):
            for key, count in Counter(key for key, _ in pairs).items():
                if count > 1 and key in ("images", "annotations", "categories", "bbox"):
                    raise InputError(f"{file}: `{key}` is given twice in one object; one of the two would be lost")
        record.pop("segmentation", None)  # most of the file, and most of the memory
        return record

    text = disk.read_text(file, MAX_SPLIT_BYTES)
    try:
        return json.loads(text, object_pairs_hook=to_record)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{file}: nested too deeply, or holds a number too long, to be COCO JSON") from None


def _records(file: Path, document: Any, key: str, convert: Callable[[Record], T]) -> Iterator[T]:
    if not isinstance(document, dict) or not isinstance(document.get(key), list):
        raise InputError(f"{file}: no `{key}` list; COCO JSON has `images`, `annotations` and `categories`")
    for number, record in enumerate(document[key]):
        try:
            if not isinstance(record, dict):
                raise TypeError("it must be an object")
            yield convert(record)
        except KeyError as error:
            raise InputError(f"{file}: {key}[{number}] has no `{error.args[0]}`") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{file}: {key}[{number}] is malformed: {error}") from None


def _id(record: Record, key: str) -> Id:
    value = record[key]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise TypeError(f"`{key}` must be a whole number or a string")
    return value


def _text(record: Record, key: str) -> str:
    value = record[key]
    if not isinstance(value, int | str) or not str(value).strip():
        raise TypeError(f"`{key}` must be a name")
    return str(value).strip()


def _image(record: Record) -> _Image:
    size = float(record.get("width") or 0), float(record.get("height") or 0)
    return _Image(_id(record, "id"), _text(record, "file_name").replace("\\", "/"), size)


def _category(record: Record) -> tuple[Id, str, bool]:
    """The id, the name, and whether it is like the project title that Roboflow writes as category 0."""
    return _id(record, "id"), _text(record, "name"), record["id"] == 0 and record.get("supercategory") == "none"


def _annotation(record: Record) -> tuple[str, str, Box]:
    """The ids of the image and the category, as text, since tools write 7 in one list and "7" in another."""
    try:
        x, y, width, height = map(float, record["bbox"] if isinstance(record["bbox"], list) else [])
    except (TypeError, ValueError):
        raise ValueError(f"`bbox` must be four numbers (x, y, width, height), not {record['bbox']!r:.60}") from None
    area = float(record.get("area") or 0)
    crowd = bool(int(record.get("iscrowd") or 0))
    box = Box((x, y, x + width, y + height), -1, crowd=crowd, area=area if area > 0 else None)
    return str(_id(record, "image_id")), str(_id(record, "category_id")), box


def _check_unique(file: Path, key: str, ids: list[str]) -> None:
    first: dict[str, int] = {}
    for number, value in enumerate(ids):
        if first.setdefault(value, number) != number:
            raise InputError(f"{file}: {key}[{first[value]}] and {key}[{number}] share the id {value}")


def _check_not_corners(file: Path, images: list[_Image], annotations: list[tuple[str, str, Box]]) -> None:
    """Refuse boxes that all fit their image as two corners, while many overhang it as a corner and a size."""
    sizes = {str(image.id): image.size for image in images}
    overhanging = 0
    for image_id, _, box in annotations:
        (x, y, right, bottom), (width, height) = box.xyxy, sizes.get(image_id, (0, 0))
        if not (x <= right - x <= width + 1 and y <= bottom - y <= height + 1):
            return
        overhanging += right > 1.1 * width or bottom > 1.1 * height
    if overhanging >= max(3, len(annotations) / 4):
        raise InputError(f"{file}: each `bbox` looks like x1, y1, x2, y2; write them as x, y, width, height")


def _image_folder(disk: Watcher, file: Path, names: list[str]) -> Path:
    split = file.stem.rpartition("_")[2]
    homes = [file.parent, file.parent.parent] if file.parent.name.lower() == "annotations" else [file.parent]
    usual = [home / folder for home in homes for folder in (split, f"images/{split}", "", "images")]
    # Other folders are tried only if those fail, and never another split's, whose files may have the same names.
    folder = disk.home_of(names, usual) or disk.home_of(
        names, [*_other_folders(disk, homes[-1], file), file.parent.parent]
    )
    if folder is None:
        raise InputError(
            f"{file}: cannot find its images, such as {names[0]}; expected them in {homes[-1]}, "
            f"or in {split}/ or images/ there"
        )
    return folder


def _other_folders(disk: Watcher, home: Path, file: Path) -> list[Path]:
    names = disk.list_folder(home).folders[:MAX_FOLDERS_TRIED]
    kind = kind_of(file.stem)
    return [home / name for name in names if not kind or kind_of(name) in (kind, None)]
