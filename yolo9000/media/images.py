"""The one image reader: any picture, in a file or in memory, as a viewer would show it."""

import io
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from yolo9000.errors import InputError

Pixels = NDArray[np.uint8]
"""An upright picture: uint8 RGB [H, W, 3], contiguous."""

MAX_PIXELS = 175_000_000
"""Just under the size at which Pillow itself refuses a file."""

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
_OVERSHOOT = 0.25  # Cubic resizing rings a little past 0-1; normalised or 0-255 values go far past it.


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Decode a picture file: EXIF rotation applied, transparency laid on white, the first page if it has several."""
    with _opened(path) as image:
        return _from_pillow(image)


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The width and height of `read_image(path)`, from the file's header alone."""
    with _opened(path) as image:
        return (image.height, image.width) if _orientation(image) >= 5 else image.size


def as_rgb(image: Any, bgr: bool = False) -> Pixels:
    """Convert a PIL image, an [H, W, C] array or a [C, H, W] tensor. The result may share the input's memory.

    C is 1, 3, 4 (alpha last) or absent. Values are uint8, uint16 or floats in 0-1. `bgr` says that an array's or
    tensor's colours are in OpenCV's order.
    """
    if isinstance(image, Image.Image):
        with _decoding():
            check_size(*image.size)
            return _from_pillow(image)
    array = _to_uint8(_channels_last(image))
    if array.shape[2] == 1:
        return array.repeat(3, axis=2)
    if array.shape[2] == 4:
        array = _from_pillow(Image.fromarray(array))
    return np.ascontiguousarray(array[..., ::-1] if bgr else array)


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
        raise InputError(f"over the limit of {MAX_PIXELS:,} pixels; scale it down or tile it") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise InputError(f"the picture is damaged or cut short ({error}); copy or save it again") from error


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """A picture with its header read and checked. Faults, those of the block included, name the file."""
    try:
        with Path(path).open("rb") as file, _decoding(), Image.open(file) as image:
            if image.format == "EPS":  # Pillow would hand it to Ghostscript, which runs it as a program.
                raise UnidentifiedImageError
            check_size(*image.size)
            yield image
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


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
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey at 255 instead of scaling it.
        grey = np.asarray(image)
        image = Image.fromarray(_to_uint8(grey if image.mode == "F" else grey.clip(0, 65535).astype(np.uint16)))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):  # With a damaged profile, the plain formula below is near enough.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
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


def _to_uint8(array: np.ndarray) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.type is np.uint16:
        return (array >> 8).astype(np.uint8)
    if array.dtype.kind not in "fb":
        raise InputError(f"the range of {array.dtype} pixels is unknown; convert them to uint8, or to floats in 0-1")
    low, high = float(array.min()), float(array.max())
    if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
        raise InputError(
            f"float pixels must lie in 0-1, not {low:.3g} to {high:.3g}; divide by 255, or undo the normalisation"
        )
    return np.rint(array.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
