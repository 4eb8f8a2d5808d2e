"""The one image reader: any picture, in a file or in memory, as a viewer would show it."""

import os
import re
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from yolo9000.errors import InputError
from yolo9000.media.colours import to_srgb, to_uint8
from yolo9000.media.letterbox import Size

Pixels = NDArray[np.uint8]
"""An upright picture: uint8 RGB [H, W, 3], contiguous."""

MAX_PIXELS = 400_000_000
"""Twice what the largest phone cameras take."""

# Pillow refuses twice its own setting, which holds for the whole process. One that the program has chosen stands.
_PILLOW_DEFAULT = 2**30 // 12
if Image.MAX_IMAGE_PIXELS == _PILLOW_DEFAULT:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".webp", ".avif", ".heic", ".heif"}
    | {".bmp", ".gif", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"}
)
"""What counts as a picture when a folder is listed. A file's content, not its suffix, says how it is decoded."""

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CHANNELS = (1, 3, 4)
_HEIC = re.compile(rb".{4}ftyp(.{4}){0,6}he[iv][cx]", re.DOTALL)


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Decode a picture file: EXIF rotation applied, transparency laid on white, the first page if it has several."""
    return read_reduced(path, lambda size: size)[0]


def read_reduced(path: str | os.PathLike[str], needed: Callable[[Size], Size]) -> tuple[Pixels, Size]:
    """As `read_image`, with the picture's full size. `needed` says, of that size, how many pixels would do.

    A JPEG is decoded at a half, quarter or eighth of its size if that is enough, which is several times quicker.
    """
    with _opened(path) as image:
        size = _turned(image.size, image)
        if image.format in ("JPEG", "MPO") and (enough := needed(size)) != size:
            image.draft(None, _turned(enough, image))
        return _from_pillow(image), size


def image_size(path: str | os.PathLike[str]) -> Size:
    """The width and height of `read_image(path)`, from the file's header alone."""
    with _opened(path) as image:
        return _turned(image.size, image)


def as_rgb(image: Any, bgr: bool = False) -> Pixels:
    """Convert a PIL image, an [H, W, C] array or a [C, H, W] tensor. The result never shares the input's memory.

    C is 1, 3, 4 (alpha last) or absent. Values are uint8, uint16 or floats in 0-1. `bgr` says that an array's or
    tensor's colours are in OpenCV's order.
    """
    if isinstance(image, Image.Image):
        with _decoding():
            check_size(*image.size)
            return _from_pillow(image)
    array = to_uint8(_channels_last(image))
    if array.shape[2] == 1:
        return array.repeat(3, axis=2)
    if array.shape[2] == 4:
        array = _from_pillow(Image.fromarray(array))
    return swap_red_and_blue(array) if bgr else np.array(array, order="C")


def swap_red_and_blue(pixels: Pixels) -> Pixels:
    """A copy in RGB of a picture in OpenCV's BGR, or the reverse."""
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB).view(np.uint8)


def is_tensor(value: object) -> bool:
    """Whether `value` is a torch tensor, without importing torch: whoever made one has done that."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def check_size(width: int, height: int) -> None:
    """Refuse a picture that is empty or past the limit."""
    if width * height == 0:
        raise InputError(f"the image is empty ({width} x {height} pixels)")
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels; scale it down or tile it")


@contextmanager
def _decoding() -> Iterator[None]:
    """Turn the many things that decoders raise into one line."""
    try:
        yield
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError("not a picture in a format that can be read; save it as JPEG or PNG") from None
    except Image.DecompressionBombError:
        limit = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS))
        raise InputError(f"over the limit of {limit:,} pixels; scale it down or tile it") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"the picture is damaged or cut short ({error}); copy or save it again") from error


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """A picture with its header read and checked. Faults, those of the block included, name the file."""
    try:
        with Path(path).open("rb") as file, _decoding():
            if not (start := file.peek(1)):
                raise InputError("the file is empty; copy or save it again")
            if _HEIC.match(start):
                _enable_heic()
            with Image.open(file) as image:
                if image.format == "EPS":  # Pillow would hand it to Ghostscript, which runs it as a program.
                    raise UnidentifiedImageError
                check_size(*image.size)
                yield image
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@cache
def _enable_heic() -> None:
    try:
        import_module("pillow_heif").register_heif_opener()
    except ModuleNotFoundError:
        raise InputError("HEIC needs a decoder; run pip install pillow-heif, or save the picture as JPEG") from None


def _turned(size: Size, image: Image.Image) -> Size:
    """A size as stored to the same upright, or the reverse."""
    return (size[1], size[0]) if _orientation(image) >= 5 else size


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied. Like a viewer, ignore a damaged EXIF block."""
    if image.format != "TIFF":  # Pillow turns these itself.
        with suppress(SyntaxError, ValueError, struct.error):
            # Called on the base class, since the PNG reader's own version decodes every pixel first.
            tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            return int(tag) if tag in _TURNS else 1
    return 1


def _from_pillow(image: Image.Image) -> Pixels:
    turn = _TURNS.get(_orientation(image))
    image = to_srgb(image)
    return np.array(image if turn is None else image.transpose(turn))


def _channels_last(image: Any) -> np.ndarray:
    """An array or tensor as an [H, W, C] array."""
    if is_tensor(image):
        axis, expected, fix = 0, "a tensor must be [C, H, W]", "permute(2, 0, 1)"
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    elif isinstance(image, np.ndarray):
        axis, expected, fix = -1, "an array must be [H, W, C]", "transpose(1, 2, 0)"
    else:
        raise InputError(f"cannot use a {type(image).__name__} as an image; pass a path, array, PIL image or tensor")
    if image.ndim == 2:
        image = np.expand_dims(image, axis)
    if image.ndim != 3 or image.shape[axis] not in _CHANNELS:
        hint = f"; use .{fix}" if image.ndim == 3 and image.shape[-1 - axis] in _CHANNELS else ""
        raise InputError(f"{expected} with 1, 3 or 4 channels, not {list(image.shape)}{hint}")
    image = np.moveaxis(image, axis, -1)
    check_size(image.shape[1], image.shape[0])
    return image
