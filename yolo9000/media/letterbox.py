"""Fitting a picture to a network's input, and finding the way back."""

from typing import NamedTuple

import cv2
import numpy as np

GREY = 128
GRID = 32
"""Input sides are multiples of this, the coarsest stride."""


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear, after averaging blocks of pixels where it would otherwise skip some."""
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


class Letterbox(NamedTuple):
    """A picture scaled and centred on a grey canvas that the network takes."""

    pixels: np.ndarray
    """uint8 [H, W, 3]"""
    size: np.ndarray
    """Width and height of the original."""
    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, imgsz: int, grid: int = GRID) -> "Letterbox":
        """With a longer side of `imgsz`, on the smallest canvas whose sides are multiples of `grid`."""
        size = np.array(image.shape[1::-1])
        inner = np.maximum(1, np.rint(size * imgsz / size.max())).astype(int)
        return cls._centred(image, inner, -inner % grid)

    @classmethod
    def filling(cls, image: np.ndarray, canvas: tuple[int, int], stretch: bool) -> "Letterbox":
        """As large as fits a canvas of this width and height, or stretched over all of it."""
        size = np.array(image.shape[1::-1])
        inner = np.array(canvas) if stretch else np.maximum(1, np.rint(size * (canvas / size).min())).astype(int)
        return cls._centred(image, inner, canvas - inner)

    @classmethod
    def _centred(cls, image: np.ndarray, inner: np.ndarray, margin: np.ndarray) -> "Letterbox":
        size = np.array(image.shape[1::-1])
        (left, top), (right, bottom) = (margin // 2).tolist(), (margin - margin // 2).tolist()
        scaled = resize(image, *inner.tolist())
        pixels = cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(GREY,) * 3)
        return cls(pixels, size, inner / size, margin // 2)

    def to_original(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes [N, 4] in input pixels, as float32 pixels of the original and clipped to it."""
        corners = (boxes.reshape(-1, 2, 2) - self.offset) / self.scale
        return corners.clip(0, self.size).reshape(-1, 4).astype(np.float32)


class Fitting(NamedTuple):
    """How a model wants its pictures. Calling it fits one."""

    canvas: tuple[int, int]
    """The width and height of the input, or with `grid` their upper bounds."""
    grid: int | None = None
    """Shrink the canvas around the picture, to multiples of this."""
    stretch: bool = False

    def __call__(self, image: np.ndarray) -> Letterbox:
        if self.grid:
            return Letterbox.of(image, self.canvas[0], self.grid)
        return Letterbox.filling(image, self.canvas, self.stretch)
