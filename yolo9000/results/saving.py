"""Naming and writing output files so that none replaces an input or another output."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import cv2

from wordtree.text import UNPRINTABLE
from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.media.images import Pixels, swap_red_and_blue

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")

# Full colour resolution keeps thin lines and text sharp. PNG and TIFF are lossless, and quick by default.
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_SETTINGS = {".jpg": _JPEG, ".jpeg": _JPEG, ".webp": [cv2.IMWRITE_WEBP_QUALITY, 92]}
_MAX_NAME_BYTES = 200  # File systems allow 255; the rest is for numbers and a suffix.
_UNSAFE = re.compile(rf'[{UNPRINTABLE}/\\:*?"<>|]|^[.\- ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def safe_name(text: str) -> str:
    """`text` as one visible file name that any system accepts. Letters of every script are kept."""
    name = _UNSAFE.sub("_", _shortened(text))
    return f"_{name}" if not name or _WINDOWS_DEVICE.match(name) else name


def save_picture(pixels: Pixels, path: Path) -> None:
    """Write a picture whole or not at all, in the format of its suffix."""
    suffix = path.suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: end the name with one of {', '.join(PICTURE_SUFFIXES)}")
    is_encoded, encoded = cv2.imencode(suffix, swap_red_and_blue(pixels), _SETTINGS.get(suffix, []))
    if not is_encoded:
        raise InputError(f"{path}: this format cannot hold {pixels.shape[1]} x {pixels.shape[0]} pixels; use .png")
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.data)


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
    """Equal for paths that are one file, or would be on a disk that ignores letter case and how accents are encoded."""
    return unicodedata.normalize("NFC", os.path.realpath(path).casefold())


def _shortened(text: str) -> str:
    return text.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
