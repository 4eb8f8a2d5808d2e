"""Naming and writing output files so that none replaces an input or another output."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from yolo9000.errors import InputError
from yolo9000.files import replacing

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")

_MAX_NAME_BYTES = 200  # File systems allow 255; the rest is for numbers and a suffix.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[.\- ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def safe_name(text: str) -> str:
    """`text` as one visible file name that any system accepts. Letters of every script are kept."""
    name = _UNSAFE.sub("_", _shortened(text))
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def is_same_file(first: Path, second: Path) -> bool:
    """Whether both exist and are one file, under whatever links or spellings."""
    return first.exists() and second.exists() and first.samefile(second)


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a picture whole or not at all, in the format of its suffix."""
    suffix = path.suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: end the name with one of {', '.join(PICTURE_SUFFIXES)}")
    # Full colour resolution keeps thin lines and text sharp in JPEG; light compression keeps PNG quick.
    options = {} if suffix.startswith(".tif") else {"quality": 92, "subsampling": 0, "compress_level": 1}
    with replacing(path) as temporary:
        picture.save(temporary, None, **options)


class OutputNames:
    """Hands out paths that are free: x.jpg, then x-2.jpg and so on.

    With `overwrite`, a file that was there before counts as free, unless it is one of `protected`.
    """

    def __init__(self, protected: Iterable[Path] = (), overwrite: bool = False) -> None:
        self._overwrite = overwrite
        self._taken = {_key(path) for path in protected}
        self._last_number: dict[str, int] = {}
        self.renamed = 0

    def claim(self, wanted: Path) -> Path:
        """`wanted` or the next free name after it. The caller then writes that file."""
        path, key = wanted, _key(wanted)
        while _key(path) in self._taken or (not self._overwrite and os.path.lexists(path)):
            number = self._last_number[key] = self._last_number.get(key, 1) + 1
            path = wanted.with_stem(f"{_shortened(wanted.stem)}-{number}")
        if self._overwrite:  # Otherwise the file itself is the record, and memory stays flat.
            self._taken.add(_key(path))
        self.renamed += path != wanted
        return path


def _key(path: Path) -> str:
    """Equal for paths that are one file, or would be on a disk that ignores letter case."""
    return os.path.realpath(path).casefold()


def _shortened(text: str) -> str:
    return text.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
