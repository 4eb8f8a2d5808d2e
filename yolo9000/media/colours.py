"""Pixels of any depth and colour space as 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from yolo9000.errors import InputError

_OVERSHOOT = 0.25  # Cubic resizing rings a little past 0-1; normalised or 0-255 values go far past it.
_UNSEEN = 4  # The many versions of the sRGB profile differ from each other by up to this many levels.


def to_srgb(image: Image.Image) -> Image.Image:
    """The picture in mode RGB, as a viewer shows it: its colour profile applied, and transparency laid on white."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep grey at 255 instead of scaling it.
        image = Image.fromarray(_deep_grey(image))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def to_uint8(array: np.ndarray) -> NDArray[np.uint8]:
    """From uint8, uint16, or floats in 0-1."""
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


def _deep_grey(image: Image.Image) -> NDArray[np.uint8]:
    grey = np.asarray(image)
    if image.mode == "F":
        return to_uint8(grey)
    tags = getattr(image, "tag_v2", {})
    if image.mode != "I" or image.format == "PPM":
        (bits,) = tags.get(258, (16,))  # TIFF's BitsPerSample, which may be 12.
    else:  # 32-bit integers have no agreed white: programs store pictures of 8 and 16 bits in them unscaled.
        grey = grey.clip(0)
        bits = next(bits for bits in (8, 16, 31) if int(grey.max()) < 2**bits)
    levels = (grey >> (bits - 8)).astype(np.uint8)
    return ~levels if tags.get(262) == 0 else levels  # TIFF's WhiteIsZero, which Pillow applies only up to 8 bits.


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From an ICC profile to sRGB. None if it is sRGB already, damaged, or not for this mode: viewers ignore those."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        samples = np.mgrid[32:256:48, 32:256:48, 32:256:48].reshape(3, 1, -1).T
        if np.abs(samples - transform.apply(Image.fromarray(samples.astype(np.uint8)))).max() <= _UNSEEN:
            return None
    return transform
