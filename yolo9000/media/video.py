"""Reading videos and cameras, and writing videos, through OpenCV."""

import os
import shutil
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.media.frame import BgrFrame, Frame
from yolo9000.media.images import check_size, swap_red_and_blue

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv", ".3gp"}
    | {".3g2", ".asf", ".mxf", ".ogv", ".vob"}
)
_USUAL_FPS = 30.0  # For sources that state no rate.
_WHOLE = 0.9  # Some containers only estimate their length, so a video that gets this far counts as complete.
_SPARE_BYTES, _INDEX_BYTES = 8 << 20, 64  # Kept free for finishing a video: at least, and more for each frame.


def read_video(source: Path | int, name: PurePath | None = None) -> Generator[Frame]:
    """The upright frames of a video file or camera. One that breaks off raises after its last good frame."""
    path, label = (source, str(source)) if isinstance(source, Path) else (None, f"camera{source}")
    with _capture(source) as capture:
        stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        fps = rate if (rate := capture.get(cv2.CAP_PROP_FPS)) > 0 else _USUAL_FPS
        count, seconds = 0, 0.0
        while (read := capture.read())[0]:
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield BgrFrame(read[1].view(np.uint8), label, count, fps=fps, path=path, name=name)
            count += 1
    if path is None:
        raise InputError(f"camera {source} stopped after {count} frames; check its connection")
    # The time matters where the frame rate varies: there the stated count is only duration times nominal rate.
    if count == 0 or max(count, seconds * fps) + 1 < _WHOLE * stated:
        raise InputError(
            f"{path}: only {count} of {max(stated, 0):.0f} frames can be decoded; copy it again, or convert it to H.264"
        )


def frame_count(path: Path) -> int | None:
    """The number of frames that a video file says it has; None if it does not say, 0 if it cannot be opened."""
    try:
        with _capture(path) as capture:
            count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    except InputError:
        return 0
    return round(count) if count > 0 else None


@contextmanager
def _capture(source: Path | int) -> Iterator[cv2.VideoCapture]:
    if isinstance(source, Path):
        capture = cv2.VideoCapture(_file_name(source), cv2.CAP_FFMPEG)
        fault = f"{source}: not a video that can be read; copy it again, or convert it to H.264"
    else:
        capture = cv2.VideoCapture(source)
        fault = f"camera {source} cannot be opened; check that it is connected and that nothing else is using it"
    try:
        if not capture.isOpened():
            raise InputError(fault)
        try:
            check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _file_name(path: Path) -> Any:
    """Absolute, lest FFmpeg take it for a URL, and as bytes if it is not valid text, on which OpenCV crashes."""
    name = str(path.absolute())
    return name if name.isprintable() else os.fsencode(name)


class VideoLost(InputError):
    """A video could not be finished, so none of its frames are kept."""


class VideoWriter:
    """An MPEG-4 file, which appears at `path` on `close`, holding the frames written until then."""

    def __init__(self, path: Path, fps: float | None, width: int, height: int) -> None:
        self.path, self._count, self._frame_bytes = path, 0, 3 * width * height
        with ExitStack() as stack:
            self._temporary = stack.enter_context(replacing(path))
            self._check_room()
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._writer = cv2.VideoWriter(_file_name(self._temporary), codec, fps or _USUAL_FPS, (width, height))
            if not self._writer.isOpened():
                raise InputError(f"{path}: cannot write a {width} x {height} video there; check the folder")
            self._commit = stack.pop_all()

    def write(self, picture: ArrayLike) -> None:
        """Add an RGB frame of the video's size."""
        self._check_room()
        self._writer.write(swap_red_and_blue(np.asarray(picture)))
        self._count += 1

    def close(self) -> None:
        """Finish the file. OpenCV does not raise when a write fails, so read back how many frames it holds."""
        with self._commit:
            self._writer.release()
            if (frame_count(self._temporary) or 0) < self._count:
                raise VideoLost(f"{self.path}: the video could not be written; make room for it and start it again")

    def _check_room(self) -> None:
        """A video does not play without the index at its end, so stop while there is still room for that."""
        needed = self._frame_bytes + _SPARE_BYTES + _INDEX_BYTES * self._count
        if shutil.disk_usage(self._temporary.parent).free < needed:
            raise InputError(f"{self.path}: the disk is full; make room on it")
