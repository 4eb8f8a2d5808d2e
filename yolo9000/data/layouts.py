"""Telling a dataset's format and splits from its layout."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from yolo9000.data import cache
from yolo9000.data.dataset import Dataset
from yolo9000.data.disk import Listing, list_folder
from yolo9000.data.index import Index, is_image
from yolo9000.data.readers import coco, folders, ilsvrc, voc
from yolo9000.data.splits import PREFERRED, Split, choose, is_split, kind_of
from yolo9000.errors import InputError

EXPECTED = (
    "expected COCO JSON (instances_*.json or _annotations.coco.json), VOC (Annotations/ and JPEGImages/), "
    "YOLO (data.yaml), Darknet (a .data file), ILSVRC (Data/CLS-LOC/), or one folder of images for each class"
)
VOC_PREFERRED = {**PREFERRED, "val": ("test", "val")}  # VOC's val is a part of trainval
_PARTS = ("images", "labels", "annotations")  # how the names of a dataset's own folders end, and no class's does


class Source(NamedTuple):
    """A dataset that has been recognised but not read."""

    home: Path
    split: str
    read: partial[Index]


class Request(NamedTuple):
    split: Split
    boxes: bool


def open_dataset(path: str | os.PathLike[str], split: Split, boxes: bool = True) -> Dataset:
    """Open a dataset's folder, annotation file or list of images. It is read once, and again only if it changes.

    `split` chooses among several splits; a path that holds only one gives that one. With `boxes` false each image
    has a label and no boxes. Class folders never have boxes, so check `has_boxes` if you need them.
    """
    if split not in PREFERRED:
        raise InputError(f"split must be 'train' or 'val', not {split!r}; for another, give its folder or file")
    given = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (links stay: labels may lie beside one)
    if not given.exists():
        raise InputError(f"{path}: no such file or folder")
    source = (_from_folder if given.is_dir() else _from_file)(given, Request(split, boxes))
    location = cache.locate(f"{source.read.func.__name__} {source.read.keywords}", source.read)
    return Dataset(location, source.home.name, source.split)


def _from_file(file: Path, request: Request) -> Source:
    if file.suffix.lower() == ".json":
        return _coco_file(file, request)
    if file.suffix.lower() == ".txt":
        for root in file.parents[:3]:
            if source := _voc(root, list_folder(root), request, listed=file):
                return source
    raise InputError(f"{file}: not an annotation file or a list of a dataset's images; {EXPECTED}")


def _from_folder(folder: Path, request: Request) -> Source:
    listing = list_folder(folder)
    if source := _annotated(folder, listing, request):
        return source
    splits = list(filter(is_split, listing.folders))
    # "train" is a class too, so among other folders it counts as a split only if it holds more than images.
    if splits and (splits == listing.folders or len(splits) > 1 or not _is_flat(folder / splits[0])):
        name = choose(folder, splits, PREFERRED[request.split])
        return _from_folder(folder / name, request)._replace(home=folder, split=name)
    if len(listing.folders) <= 8:
        inner = [name for name in listing.folders if _holds_dataset(folder / name)]
        if len(inner) == 1:
            return _from_folder(folder / inner[0], request)
        if inner:
            raise InputError(f"{folder} holds several datasets ({', '.join(inner)}); give the path of each")
    if not listing.folders and any(map(is_image, listing.files)):
        raise InputError(f"{folder} holds images but no labels; {EXPECTED}")
    if not listing.folders or any(name.lower().endswith(_PARTS) for name in listing.folders):
        raise InputError(f"{folder}: layout not recognised; {EXPECTED}")
    return Source(*_named(folder), partial(folders.read_class_folders, root=folder))


def _annotated(folder: Path, listing: Listing, request: Request) -> Source | None:
    """The dataset in `folder`, if it has one of the layouts with annotation files."""
    finders: list[Callable[[Path, Listing, Request], Source | None]] = [_ilsvrc, _voc, _coco]
    return next(filter(None, (find(folder, listing, request) for find in finders)), None)


def _is_flat(folder: Path) -> bool:
    listing = list_folder(folder)
    return not listing.folders and not any(name.lower().endswith((".json", ".xml", ".txt")) for name in listing.files)


def _holds_dataset(folder: Path) -> bool:
    """Whether `folder` is a dataset in its own right, as VOCdevkit/VOC2007 is, and so no class folder."""
    names = {name.lower() for names in list_folder(folder) for name in names}
    return bool(names & {"annotations", "labels", "data.yaml", "voc2007", "voc2012"}) or {"train", "val"} <= names


def _named(folder: Path) -> tuple[Path, str]:
    """The dataset that `folder` belongs to, and the split that it is, if any."""
    return (folder.parent, folder.name) if is_split(folder.name) else (folder, "")


def _child(folder: Path, listing: Listing, *names: str) -> Path | None:
    """The first of the folders `names`, in any letter case."""
    return next((folder / found for name in names for found in listing.folders if found.lower() == name), None)


def _ilsvrc(folder: Path, _listing: Listing, request: Request) -> Source | None:
    if len(folder.parents) > 2 and folder.parents[1].name in ("Data", "Annotations"):  # a split, given by its path
        root, tasks, splits = folder.parents[2], [folder.parent.name], [folder.name]
    else:
        root, tasks, splits = folder, ["CLS-LOC", "DET"], []
    task = next((task for task in tasks if task in ("CLS-LOC", "DET") and (root / "Data" / task).is_dir()), None)
    if not task or not (splits := splits or list_folder(root / "Data" / task).folders):
        return None
    part = Path(task, choose(root / "Data" / task, splits, PREFERRED[request.split]))
    lists = [place / name for place in (root, root.parent) for name in ilsvrc.CLASS_LISTS if task == "CLS-LOC"]
    class_list = next(filter(Path.is_file, lists), None)
    boxes = request.boxes and (root / "Annotations" / part).is_dir()
    return Source(
        root, part.name, partial(ilsvrc.read_ilsvrc, root=root, part=part, class_list=class_list, boxes=boxes)
    )


def _voc(folder: Path, listing: Listing, request: Request, listed: Path | None = None) -> Source | None:
    annotations, images = _child(folder, listing, "annotations"), _child(folder, listing, "jpegimages", "images")
    if not (annotations and images and any(map(voc.is_xml, list_folder(annotations).files))):
        if not (any(map(voc.is_xml, listing.files)) and any(map(is_image, listing.files))):
            return None
        annotations = images = folder
    lists = folder / "ImageSets" / "Main"
    if not listed and lists.is_dir():
        names = [name for name in list_folder(lists).files if is_split(name.lower().removesuffix(".txt"))]
        listed = lists / choose(lists, names, VOC_PREFERRED[request.split]) if names else None
    read = partial(
        voc.read_voc, root=folder, annotations=annotations, images=images, listed=listed, boxes=request.boxes
    )
    return Source(folder, listed.stem, read) if listed else Source(*_named(folder), read)


def _coco(folder: Path, listing: Listing, request: Request) -> Source | None:
    files = [folder / name for name in listing.files if name.lower().endswith(".json")]
    if annotations := _child(folder, listing, "annotations"):
        files += [annotations / name for name in list_folder(annotations).files if name.lower().endswith(".json")]
    files = [file for file in files if "instances" in file.name or "coco.json" in file.name] or list(
        filter(coco.looks_like_coco, files)
    )
    if not files:
        return None
    names = [str(file.relative_to(folder)) for file in files]
    return _coco_file(folder / choose(folder, names, PREFERRED[request.split]), request)


def _coco_file(file: Path, request: Request) -> Source:
    home, split = _named(file.parent.parent if file.parent.name.lower() == "annotations" else file.parent)
    return Source(home, split or kind_of(file.stem) or "", partial(coco.read_coco, file=file, boxes=request.boxes))
