"""Random crops, mirrors, colours and mosaics, on uint8 images and their boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo9000.media.letterbox import GREY, resize

# An image's longer side over the canvas's. A labelled image is cropped least, since its object must stay in view.
ZOOM_BOXED, ZOOM_TILE, ZOOM_LABELLED = (0.6, 1.5), (0.45, 1.2), (0.8, 1.4)
STRETCH = 1.4
HUE, SATURATION, EXPOSURE = 0.02, 1.5, 1.5
"""Darknet turns the hue by up to 0.1, but colour is much of what tells one species from the next."""
KEEP_VISIBLE = 0.3
"""A box of which less stays in view is neither a target nor background."""
MIN_SIDE = 2.0
_QUARTERS = ((0, 0), (1, 0), (0, 1), (1, 1))


class Placed(NamedTuple):
    """An augmented picture, and what became of the boxes of its sources, taken in order."""

    pixels: np.ndarray
    boxes: np.ndarray
    """[N, 4], xyxy in the canvas's pixels and clipped to what can be seen."""
    present: np.ndarray
    """[N]: some of the box is in view."""
    cut: np.ndarray
    """[N]: too little of it is."""

    @classmethod
    def of(cls, canvas: np.ndarray, whole: Sequence[np.ndarray], seen: Sequence[np.ndarray]) -> "Placed":
        """From each source's corners [n, 2, 2] on the canvas, whole and clipped to what can be seen."""
        whole_sides, seen_sides = (np.diff(np.concatenate(part), axis=1)[:, 0] for part in (whole, seen))
        cut = (seen_sides.prod(1) < KEEP_VISIBLE * whole_sides.prod(1)) | (seen_sides.min(1) < MIN_SIDE)
        return cls(canvas, np.concatenate(seen).reshape(-1, 4).astype(np.float32), seen_sides.min(1) > 0.01, cut)


def augment(
    sources: Sequence[tuple[np.ndarray, np.ndarray]],
    size: int,
    zoom: tuple[float, float],
    flip: bool,
    rng: np.random.Generator,
) -> Placed:
    """Put one (image, boxes) pair anywhere on a square canvas, or four around a random point."""
    canvas = np.full((size, size, 3), GREY, dtype=np.uint8)
    regions = quarters(size, rng)
    whole, seen = [], []
    for tile, (image, boxes) in enumerate(sources):
        original = np.array(image.shape[1::-1])
        stretch = log_uniform(rng, 1 / STRETCH, STRETCH) ** np.array([0.5, -0.5])
        extent = np.maximum(1, original / original.max() * size * log_uniform(rng, *zoom) * stretch).astype(int)
        low, high = regions[tile] if len(sources) > 1 else np.array([[0, 0], [size, size]])
        corner = low + (rng.uniform(size=2) * (high - low - extent)).astype(int)

        image, corners = resize(image, *extent.tolist()), boxes.reshape(-1, 2, 2) * (extent / original)
        if flip and rng.uniform() < 0.5:
            image = cv2.flip(image, 1)
            corners[..., 0] = extent[0] - corners[:, ::-1, 0]
        (x1, y1), (x2, y2) = low, high = np.maximum(low, corner), np.minimum(high, corner + extent)
        canvas[y1:y2, x1:x2] = recoloured(image[y1 - corner[1] : y2 - corner[1], x1 - corner[0] : x2 - corner[0]], rng)
        whole.append(corners + corner)
        seen.append(whole[-1].clip(low, high))
    return Placed.of(canvas, whole, seen)


def quarters(size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The corners [2, 2] of four regions that meet at a random point of a square canvas."""
    meeting = (rng.uniform(0.3, 0.7, 2) * size).astype(int)
    return [np.stack([beyond * meeting, np.where(beyond, size, meeting)]) for beyond in np.array(_QUARTERS)]


def recoloured(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = np.arange(256)
    hue = np.rint(levels + rng.uniform(-HUE, HUE) * 180) % 180  # OpenCV's 8-bit hue runs to 180
    saturation, value = (levels * log_uniform(rng, 1 / most, most) for most in (SATURATION, EXPOSURE))
    table = np.stack([hue, saturation, value], axis=1).clip(0, 255).astype(np.uint8)[None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
