"""Everything that a model can be pointed at, as one lazy stream of frames."""

import io
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import count, groupby, repeat
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from yolo9000.errors import InputError
from yolo9000.media.frame import Frame
from yolo9000.media.images import as_rgb, is_tensor, read_image
from yolo9000.media.listing import MediaFile, list_media
from yolo9000.media.prefetch import run_ahead
from yolo9000.media.video import frame_count, read_video

__all__ = ["ErrorHandler", "Frame", "Frames", "SkippedInput", "frames"]

ErrorHandler = Callable[[InputError], object]

READ_AHEAD = 8
"""Decoded frames that may wait for the model."""

_THREADS = min(4, max(1, (os.cpu_count() or 1) // 4))  # Most cores are left to the network.


class SkippedInput(UserWarning):
    """One input among several could not be read, and the rest went on."""


class _Camera(NamedTuple):
    number: int


class _InMemory(NamedTuple):
    image: Any


_Entry = MediaFile | _Camera | _InMemory | Frame | InputError | Iterator[Any]


def frames(
    source: Any, on_error: ErrorHandler | None = None, *, bgr: bool = False, exclude: Path | None = None
) -> "Frames":
    """Open a file, folder, glob, camera number, image in memory, 4-d batch or `Frame`, or any iterable of these.

    `on_error` is called, on the caller's thread, for each input that cannot be read. Without it, a lone input raises
    `InputError`, and one among several gives a `SkippedInput` warning. `bgr` is as in `as_rgb`, and `exclude` as in
    `list_media`. The result of an earlier call is returned as it is.
    """
    return source if isinstance(source, Frames) else Frames(source, on_error, bgr, exclude)


class Frames:
    """The frames of a source, in order. Files are listed at once; pixels are decoded as the iteration nears them.

    `kind` is "image" for a single picture, "video" if a video file or camera is among the sources, else "images".
    `live` says that frames arrive in real time, so that waiting to fill a batch would add lag. `files` are the files
    to be read, and `passed_over` the others that the folders and globs held.
    """

    def __init__(self, source: Any, on_error: ErrorHandler | None, bgr: bool, exclude: Path | None) -> None:
        self._on_error, self._bgr, self._exclude = on_error, bgr, exclude
        self._is_single = True  # Until listing meets a collection.
        self.passed_over: list[Path] = []
        self._entries = list(self._list(source))
        self.files = [entry.path for entry in self._entries if isinstance(entry, MediaFile)]
        self.live = any(isinstance(entry, _Camera) for entry in self._entries)
        self.kind: Literal["image", "images", "video"] = (
            "video" if any(map(_is_moving, self._entries)) else "image" if self._is_single else "images"
        )
        self._is_lone = self._is_single or (isinstance(source, str | os.PathLike) and not self.files)

    @cached_property
    def total(self) -> int | None:
        """How many frames to expect; None for cameras, iterators and videos that do not say."""
        total = 0
        for entry in self._entries:
            if isinstance(entry, MediaFile) and entry.is_video:
                if (length := frame_count(entry.path)) is None:
                    return None
                total += length
            elif isinstance(entry, _Camera | Iterator):
                return None
            elif not isinstance(entry, InputError):
                total += 1
        return total

    def __iter__(self) -> Generator[Frame]:
        with closing(self._read(self._entries, count())) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, Frame):
                    yield outcome
                elif self._on_error:
                    self._on_error(outcome)
                elif self._is_lone:
                    raise outcome
                else:
                    warnings.warn(f"skipped {outcome}", SkippedInput, stacklevel=2)

    def _list(self, source: Any) -> Iterator[_Entry]:
        """Flatten a source. Iterators stay whole, since they may be endless."""
        if isinstance(source, str | os.PathLike):
            listing = list_media(source, self._exclude)
            self._is_single &= listing.is_one_file
            self.passed_over += listing.passed_over
            yield from listing.entries
        elif isinstance(source, Frame):
            yield source
        elif isinstance(source, int) and not isinstance(source, bool):
            yield _Camera(source)
        elif not _is_collection(source):
            yield _InMemory(source)
        else:
            self._is_single = False
            if isinstance(source, Sequence | np.ndarray) or is_tensor(source):
                for item in source:
                    yield from self._list(item)
            else:
                yield iter(source)

    def _read(self, entries: Sequence[_Entry], numbers: Iterator[int]) -> Generator[Frame | InputError]:
        """Each frame, or the fault in its place. `numbers` counts the images in memory, to name them."""
        for are_pictures, run in groupby(entries, lambda entry: isinstance(entry, MediaFile) and not entry.is_video):
            if are_pictures and len(entries) > 1:
                yield from run_ahead((partial(_picture, file) for file in run), READ_AHEAD, _THREADS)
            else:
                for entry in run:
                    yield from self._read_entry(entry, numbers)

    def _read_entry(self, entry: _Entry, numbers: Iterator[int]) -> Iterator[Frame | InputError]:
        try:
            match entry:
                case MediaFile(is_video=True):
                    yield from _video(entry)
                case MediaFile():
                    yield _picture(entry)
                case _Camera(number):
                    yield from read_video(number)  # Not read ahead: frames that wait in a queue grow stale.
                case _InMemory(image):
                    yield self._from_memory(image, "image" if self._is_single else f"image{next(numbers)}")
                case Frame() | InputError():
                    yield entry
        except InputError as error:
            yield error
        if isinstance(entry, Iterator):
            for item in entry:  # The caller's own code, so it runs on the caller's thread.
                yield from self._read(list(self._list(item)), numbers)

    def _from_memory(self, image: Any, name: str) -> Frame:
        try:  # Copied, because results are drawn later and capture loops reuse their buffers.
            return Frame(as_rgb(image, self._bgr).copy(), name)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error


def _is_collection(source: Any) -> bool:
    if isinstance(source, np.ndarray) or is_tensor(source):
        return source.ndim == 4 or (source.ndim == 1 and isinstance(source, np.ndarray) and source.dtype.kind in "UO")
    return isinstance(source, Iterable) and not isinstance(source, bytes | bytearray | memoryview | Mapping | io.IOBase)


def _is_moving(entry: _Entry) -> bool:
    return isinstance(entry, _Camera) or (isinstance(entry, MediaFile) and entry.is_video)


def _picture(file: Any) -> Frame | InputError:
    try:
        return Frame(read_image(file.path), str(file.path), path=file.path, name=file.name)
    except InputError as error:
        return error


def _video(file: MediaFile) -> Iterator[Frame]:
    with (
        closing(read_video(file.path, file.name)) as video,
        closing(run_ahead(repeat(partial(next, video, None)), READ_AHEAD, threads=1)) as ahead,
    ):
        yield from iter(ahead.__next__, None)
