"""Boxes and labels on a picture, legible at any size."""

import colorsys
import math
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolo9000.errors import InputError
from yolo9000.media.images import Pixels

Colour = tuple[int, int, int]

_SMALLEST_FONT = 10


def draw_boxes(pixels: Pixels, boxes: np.ndarray, labels: Sequence[str], keys: Sequence[str]) -> Image.Image:
    """`drawn_boxes` as a PIL image."""
    return Image.fromarray(drawn_boxes(pixels, boxes, labels, keys))


def drawn_boxes(
    pixels: Pixels, boxes: np.ndarray, labels: Sequence[str], keys: Sequence[str], font: Path | None = None
) -> Pixels:
    """Draw `boxes` [N, 4] (xyxy pixels, best first) on a copy of the picture. Equal `keys` get equal colours."""
    picture, (height, width) = pixels.copy(), pixels.shape[:2]
    scale = math.sqrt(width * height)
    line, font_size = max(1, round(scale / 240)), max(_SMALLEST_FONT, round(scale / 40))
    corners = np.rint(boxes).clip(0, [width - 1, height - 1] * 2).astype(int).tolist()
    colours = [colour_of(key) for key in keys]
    tags = [_tag(label, colour, font, font_size, width) for label, colour in zip(labels, colours, strict=True)]
    places = place_labels(corners, [tag.size for tag in tags], (width, height))
    # The best are drawn last, and all labels after all lines, so that what matters most is never covered.
    for (x1, y1, x2, y2), colour in zip(corners[::-1], colours[::-1], strict=True):
        box = picture[y1 : max(y1, y2) + 1, x1 : max(x1, x2) + 1]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = colour
    for tag, (left, top) in zip(tags[::-1], places[::-1], strict=True):
        picture[top : top + tag.height, left : left + tag.width] = np.asarray(tag)[: height - top, : width - left]
    return picture


def colour_of(key: str) -> Colour:
    """A vivid colour that depends on `key` alone, so a class looks the same in every picture and run."""
    digest = zlib.crc32(key.encode())
    hue, saturation, value = digest % 360 / 360, (0.65, 0.9)[digest >> 16 & 1], (0.8, 1.0)[digest >> 17 & 1]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, value))
    return red, green, blue


def place_labels(
    boxes: Sequence[Sequence[int]], sizes: Sequence[tuple[int, int]], bounds: tuple[int, int]
) -> list[tuple[int, int]]:
    """Each label's top left corner: touching its box, inside `bounds`, and covering the least of earlier labels."""
    placed = np.zeros((len(boxes), 4), int)
    for row, ((x1, y1, x2, y2), size) in enumerate(zip(boxes, sizes, strict=True)):
        width, height = size
        stacked = range(y1 + height, y2, height)[:6]
        tops = [y1 - height, y1, *stacked[:1], y2 + 1 - height, y2 + 1, *stacked[1:]]
        starts = np.array([(left, top) for top in tops for left in (x1, x2 + 1 - width)])
        starts = starts.clip(0, np.maximum(np.subtract(bounds, size), 0))
        ends = starts + size
        shared = np.minimum(ends[:, None], placed[:row, 2:]) - np.maximum(starts[:, None], placed[:row, :2])
        best = shared.clip(0).prod(axis=2).sum(axis=1).argmin()  # [candidates, earlier labels, 2] -> a candidate
        placed[row] = *starts[best], *ends[best]
    return [(left, top) for left, top in placed[:, :2].tolist()]


def _tag(label: str, colour: Colour, face: Path | None, font_size: int, room: int) -> Image.Image:
    """A label on its coloured ground, in smaller type if it would be wider than `room`."""
    text = " ".join(label.split())
    length = _font(face, font_size).getlength(text)
    if length + font_size / 2 > room:
        font_size = max(_SMALLEST_FONT, int(font_size * room / (length + font_size / 2)))
        length = min(room, _font(face, font_size).getlength(text))
    font, margin = _font(face, font_size), font_size // 4
    tag = Image.new("RGB", (math.ceil(length) + 2 * margin, sum(font.getmetrics()) + margin), colour)
    ImageDraw.Draw(tag).text((margin, margin // 2), text, fill=_ink(colour), font=font)
    return tag


def _ink(ground: Colour) -> str:
    """Black or white, whichever has the higher WCAG contrast ratio on `ground`."""
    luminance = np.dot((np.array(ground) / 255) ** 2.2, (0.2126, 0.7152, 0.0722))
    return "black" if luminance > 0.179 else "white"


@lru_cache(maxsize=64)
def _font(face: Path | None, size: int) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(face or _dejavu_sans(), size)
    except OSError as error:
        raise InputError(f"{face}: {error}; name a TrueType or OpenType file") from error


@cache
def _dejavu_sans() -> Path:
    """It covers more scripts than Pillow's own font. Matplotlib ships it, but is too slow to import."""
    return Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")))
