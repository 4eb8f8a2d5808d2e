"""From a file name, folder or glob to the pictures and videos that it means."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from yolo9000.errors import InputError
from yolo9000.media.images import IMAGE_SUFFIXES
from yolo9000.media.video import VIDEO_SUFFIXES

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


class MediaFile(NamedTuple):
    """A file to read. `name` is its path from the folder that was asked for."""

    path: Path
    name: PurePath

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


class Listing(NamedTuple):
    """What to read, with each fault in its place, and the files that a folder or glob held besides."""

    entries: list[MediaFile | InputError]
    passed_over: list[Path]
    is_one_file: bool = False


def list_media(source: str | os.PathLike[str], exclude: Path | None = None) -> Listing:
    """List a file, a folder with all below it, or a glob. A name that exists is never taken for a glob.

    Hidden files are left out. So is the folder `exclude`, where it lies below the one that is searched.
    """
    text = os.fspath(source)
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser raises on a file named "~draft.jpg"
    faults: list[InputError] = []
    if text and os.path.isdir(path):  # noqa: PTH112 - unlike Path's, these do not raise on impossible names
        root, found = path, list(_walk(path, faults, set()))
    elif text and os.path.exists(path):  # noqa: PTH110
        return Listing([MediaFile(path, PurePath(path.name))], [], is_one_file=True)
    elif "://" in text:
        return Listing([InputError(f"{text}: addresses are not fetched; download the file first")], [], True)
    elif glob.has_magic(text):
        root = next(filter(os.path.isdir, path.parents))
        pattern = str(path.relative_to(root))
        matches = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        seen: set[Path] = set()
        found = [file for match in matches for file in (_walk(match, faults, seen) if match.is_dir() else [match])]
    else:
        return Listing([InputError(f"{text or repr(text)}: no such file or folder; check the path")], [], True)

    shunned = exclude.resolve() if exclude else None
    if shunned and root.resolve().is_relative_to(shunned):
        shunned = None
    listing = Listing([*faults], [])
    for file in sorted(set(found)):
        if file.suffix.lower() not in MEDIA_SUFFIXES or (shunned and file.resolve().is_relative_to(shunned)):
            listing.passed_over.append(file)
        else:
            name = file.relative_to(root)
            listing.entries.append(MediaFile(file, PurePath(file.name) if ".." in name.parts else name))
    if not listing.entries:
        listing.entries.append(InputError(f"{text}: no pictures or videos there; check the path"))
    return listing


def _walk(folder: Path, faults: list[InputError], seen: set[Path]) -> Iterator[Path]:
    """The visible files below `folder`. Links are followed, into each folder once."""

    def report(error: OSError) -> None:
        faults.append(InputError(f"{error.filename}: {error.strerror}; check the folder's permissions"))

    for parent, folders, files in os.walk(folder, onerror=report, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in files if not name.startswith("."))
