"""Everything that a model can be pointed at, as one lazy stream of frames."""

import io
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from yolo9000.errors import InputError
from yolo9000.media.frame import Frame
from yolo9000.media.images import as_rgb, is_tensor
from yolo9000.media.letterbox import Fitting, Letterbox
from yolo9000.media.listing import MediaFile, list_media
from yolo9000.media.prefetch import helper_threads, run_ahead
from yolo9000.media.video import frame_count, read_video

__all__ = ["ErrorHandler", "Frame", "Frames", "SkippedInput", "frames"]

T = TypeVar("T")
ErrorHandler = Callable[[InputError], object]

READ_AHEAD = 8
"""Decoded frames that may wait for the model."""


class SkippedInput(UserWarning):
    """One input among several could not be read, and the rest went on."""


class _Camera(NamedTuple):
    number: int


class _InMemory(NamedTuple):
    image: Any


_Entry = MediaFile | _Camera | _InMemory | Frame | InputError | Iterator[Any]
_Picture = MediaFile | Frame


def frames(
    source: Any, on_error: ErrorHandler | None = None, *, bgr: bool = False, exclude: Path | None = None, skip: int = 0
) -> "Frames":
    """Open a file, folder, glob, camera number, image in memory, 4-d batch or `Frame`, or any iterable of these.

    `on_error` is called, on the caller's thread, for each input that cannot be read. Without it, a lone input raises
    `InputError`, and one among several gives a `SkippedInput` warning. `bgr` is as in `as_rgb`, and `exclude` as in
    `list_media`. `skip` leaves out the first so many pictures, frames and faults. The result of an earlier call is
    returned as it is.
    """
    return source if isinstance(source, Frames) else Frames(source, on_error, bgr, exclude, skip)


class Frames:
    """The frames of a source, in order. Files are listed at once; pixels are decoded as the iteration nears them.

    `kind` is "image" for a single picture, "video" if a video file or camera is among the sources, else "images".
    `live` says that frames arrive in real time, so that waiting to fill a batch would add lag. `files` are the files
    to be read, and `passed_over` the others that the folders and globs held.
    """

    def __init__(self, source: Any, on_error: ErrorHandler | None, bgr: bool, exclude: Path | None, skip: int) -> None:
        self._on_error, self._bgr, self._exclude, self.skip = on_error, bgr, exclude, skip
        self._faults_after: list[int] = []  # For each fault, the number of frames before it.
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
        return max(0, total - self.skip)

    def __iter__(self) -> Generator[Frame]:
        return self._prepared(_whole, helper_threads(), READ_AHEAD)

    def fitted(self, fitting: Fitting, threads: int, depth: int) -> Generator[tuple[Frame, Letterbox]]:
        """Each frame with its network input, made on `threads` other threads up to `depth` frames ahead."""
        return self._prepared(partial(_fitted, fitting), threads, depth)

    def skip_after(self, done: int) -> int:
        """The `skip` with which a new pass would go on after the first `done` frames of the latest one."""
        return self.skip + done + sum(before < done for before in self._faults_after)

    def _prepared(self, prepare: Callable[[_Picture], T], threads: int, depth: int) -> Generator[T]:
        done, self._faults_after = 0, []
        with closing(self._pictures(self._entries, count(), threads)) as pictures:
            jobs = (partial(_attempt, prepare, picture) for picture in islice(pictures, self.skip, None))
            with closing(run_ahead(jobs, depth, threads if self._can_read_ahead else 0)) as outcomes:
                for outcome in outcomes:
                    if isinstance(outcome, InputError):
                        self._faults_after.append(done)
                        self._report(outcome)
                    else:
                        done += 1
                        yield outcome

    @property
    def _can_read_ahead(self) -> bool:
        """Not in a camera or an iterator, whose frames would grow stale in the queue."""
        return self.kind != "image" and not any(isinstance(entry, _Camera | Iterator) for entry in self._entries)

    def _report(self, fault: InputError) -> None:
        if self._on_error:
            self._on_error(fault)
        elif self._is_lone:
            raise fault
        else:
            warnings.warn(f"skipped {fault}", SkippedInput, stacklevel=3)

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

    def _pictures(
        self, entries: Iterable[_Entry], numbers: Iterator[int], threads: int
    ) -> Generator[_Picture | InputError]:
        """Each frame or unread picture file, or the fault in its place. `numbers` names the images in memory."""
        for entry in entries:
            if isinstance(entry, Iterator):
                for item in entry:  # The caller's own code, whose errors are not ours to report.
                    yield from self._pictures(list(self._list(item)), numbers, threads)
                continue
            try:
                match entry:
                    case MediaFile(is_video=True):
                        yield from _video(entry, threads)
                    case _Camera(number):
                        yield from read_video(number)
                    case _InMemory(image):
                        yield self._from_memory(image, "image" if self._is_single else f"image{next(numbers)}")
                    case _:
                        yield entry
            except InputError as error:
                yield error

    def _from_memory(self, image: Any, name: str) -> Frame:
        try:  # A copy, because results are drawn later and capture loops reuse their buffers.
            return Frame(as_rgb(image, self._bgr), name)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error


def _is_collection(source: Any) -> bool:
    if isinstance(source, np.ndarray) or is_tensor(source):
        return source.ndim == 4 or (source.ndim == 1 and isinstance(source, np.ndarray) and source.dtype.kind in "UO")
    return isinstance(source, Iterable) and not isinstance(source, bytes | bytearray | memoryview | Mapping | io.IOBase)


def _is_moving(entry: _Entry) -> bool:
    return isinstance(entry, _Camera) or (isinstance(entry, MediaFile) and entry.is_video)


def _attempt(prepare: Callable[[_Picture], T], picture: _Picture | InputError) -> T | InputError:
    try:
        return picture if isinstance(picture, InputError) else prepare(picture)
    except InputError as error:
        return error


def _whole(picture: _Picture) -> Frame:
    return picture if isinstance(picture, Frame) else Frame.read(*picture)


def _fitted(fitting: Fitting, picture: _Picture) -> tuple[Frame, Letterbox]:
    return (picture, picture.fitted(fitting)) if isinstance(picture, Frame) else Frame.read_fitted(*picture, fitting)


def _video(file: MediaFile, threads: int) -> Iterator[Frame]:
    with (
        closing(read_video(*file)) as video,
        closing(run_ahead(repeat(partial(next, video, None)), READ_AHEAD, min(1, threads))) as ahead,
    ):
        yield from iter(ahead.__next__, None)
