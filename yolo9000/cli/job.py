"""What `detect` and `classify` share: their sources, the progress bar, the printed lines and the count of faults."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import tyro
from tqdm import tqdm

from yolo9000.cli.model import ModelOptions
from yolo9000.errors import InputError
from yolo9000.media.sources import frames
from yolo9000.results.labelled import Labelled
from yolo9000.results.writers import JsonLinesWriter

Result = TypeVar("Result", bound=Labelled)


@dataclass(frozen=True, kw_only=True)
class JobOptions(ModelOptions):
    """What to read, with which model, and where the records go."""

    sources: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="SOURCE...")]
    """Pictures, videos, folders, globs, or a camera's number (0 is the first)."""
    json: Annotated[Path | None, tyro.conf.arg(metavar="FILE|-")] = None
    """Write one JSON record an image to this file, or with - to standard output."""


class Job:
    """One pass over the sources on a command line. Making it checks the paths, before a model is loaded."""

    def __init__(self, options: JobOptions, classes: object, out: Path | None = None) -> None:
        if not options.sources:
            raise InputError("name at least one picture, folder, glob, video or camera number")
        # OpenCV and FFmpeg would repeat each fault that is reported here, at length.
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self.done = self.failures = 0
        self.frames = frames(list(map(_camera_or_path, options.sources)), self._report_fault, exclude=out)
        named = (options.model, options.weights, options.names, classes)
        self.inputs = self.frames.files + [Path(str(value)) for value in named if _is_file(value)]
        self._json = JsonLinesWriter(options.json, self.inputs) if options.json else None

    @property
    def has_work(self) -> bool:
        """Whether any source exists. If none does, there is no need to wait for a model."""
        return bool(self.frames.files) or self.frames.live

    def run(self, results: Iterable[Result], save: Callable[[Result], Path] | None = None, advice: str = "") -> None:
        """Record, save and print each result as it arrives, then sum up, ending with `advice`."""
        start = time.perf_counter()
        total, unit = self.frames.total, "frame" if self.frames.kind == "video" else "image"
        bar = tqdm(total=total, unit=unit, leave=False, disable=True if total == 1 else None)
        with bar, closing(self._json) if self._json else nullcontext(), _termination_as_interrupt():
            for result in results:
                if self._json:
                    self._json.write(result)
                line = result.summary() + (f" -> {save(result)}" if save else "")
                if not (self._json and self._json.is_stdout):
                    _print(line)
                self.done += 1
                bar.update()
        if self.done:
            seconds = time.perf_counter() - start
            note(f"{_counted(self.done, unit)} in {seconds:.1f} s" + (f"; {advice}" if advice else ""))

    def finish(self) -> int:
        """Say what was not read, and return the exit status."""
        if not self.has_work:
            list(self.frames)  # Reports why.
        if others := self.frames.passed_over:
            note(f"passed over {_counted(len(others), 'other file')}, such as {others[0]}")
        if self.failures and self.done + self.failures > 1:
            note(f"{_counted(self.failures, 'input')} could not be read")
        return 1 if self.failures else 0

    def _report_fault(self, error: InputError) -> None:
        self.failures += 1
        note(f"error: {error}")


def note(text: str) -> None:
    """A line on stderr, clear of the progress bar."""
    tqdm.write(text, file=sys.stderr)


def _print(line: str) -> None:
    # Redrawing the bar is slow, and needed only where the two share a terminal.
    with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():
        print(line, flush=True)


def _camera_or_path(source: str) -> int | str:
    return int(source) if source.isdecimal() and len(source) <= 2 and not Path(source).exists() else source


def _is_file(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113 - Path's raises on a long class list


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Let `kill` and `timeout` unwind as Ctrl-C does, so that a video in progress is finished."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
