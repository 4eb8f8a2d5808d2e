"""One picture and where it came from."""

import copy
import weakref
from pathlib import Path, PurePath
from typing import Any, Self

from yolo9000.errors import InputError
from yolo9000.media.images import Pixels, read_image


class Frame:
    """A picture, or one frame of a video.

    `source` is what messages and JSON call it, and `name` the relative path that outputs are named after. `index`
    (from 0) and `fps` are set for videos and cameras. `path` is the file that it was read from, if any.
    """

    def __init__(
        self,
        pixels: Pixels,
        source: str = "image",
        index: int | None = None,
        *,
        fps: float | None = None,
        path: Path | None = None,
        name: PurePath | None = None,
    ) -> None:
        self.source, self.index, self.fps = source, index, fps
        self.path = path.absolute() if path else None
        self.name = name or PurePath(PurePath(source).name)
        self.height, self.width = pixels.shape[:2]
        self._pixels: Pixels | weakref.ref[Pixels] | None = pixels
        self._version = self._file_version()

    @property
    def pixels(self) -> Pixels:
        """uint8 RGB [H, W, 3], upright. A released frame reads its file again unless someone still holds them."""
        pixels = self._pixels() if isinstance(self._pixels, weakref.ref) else self._pixels
        if pixels is not None:
            return pixels
        if self.path is None or self._file_version() != self._version:
            raise InputError(f"{self.source} has changed or gone since it was read; run the model on it again")
        return read_image(self.path)

    def released(self) -> Self:
        """This frame without a hold on its pixels, if they can be read again. Results keep their frames this way."""
        if self._version is None or self._pixels is None or isinstance(self._pixels, weakref.ref):
            return self
        light = copy.copy(self)
        light._pixels = weakref.ref(self._pixels)
        return light

    def _file_version(self) -> tuple[int, int] | None:
        """The size and time of the picture file; None for videos, arrays and pipes, which cannot be read again."""
        if self.path is None or self.index is not None or not self.path.is_file():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_pixels": None} if isinstance(self._pixels, weakref.ref) else {})

    def __str__(self) -> str:
        return self.source if self.index is None else f"{self.source} frame {self.index}"

    def __repr__(self) -> str:
        return f"<Frame {self}, {self.width} x {self.height}>"
