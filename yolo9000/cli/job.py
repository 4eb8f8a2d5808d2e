"""What `detect` and `classify` share: their sources, the progress bar, the printed lines and the count of faults."""

import os
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import cv2
import tyro
from PIL import Image
from tqdm import tqdm

from wordtree.text import printable
from yolo9000.cli.model import ModelOptions
from yolo9000.cli.recording import Recorder
from yolo9000.errors import InputError
from yolo9000.media.sources import frames
from yolo9000.media.video import VideoLost
from yolo9000.results.labelled import Labelled
from yolo9000.results.writers import AnnotatedWriter, JsonLinesWriter

if TYPE_CHECKING:
    from yolo9000.inference.model import Model


@dataclass(frozen=True, kw_only=True)
class JobOptions(ModelOptions):
    """What to read, with which model, and where the records go."""

    sources: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="SOURCE...")]
    """Pictures, videos, folders, globs, or a camera's number (0 is the first)."""
    json: Annotated[Path | None, tyro.conf.arg(metavar="FILE|-")] = None
    """Write one JSON record an image to this file, or with - to standard output."""
    skip: int = 0
    """Go on with a run that stopped: leave out this many pictures and frames, and add to its outputs."""


class Job:
    """One pass over the sources on a command line. Making it checks the paths, before a model is loaded.

    `lists` are the values of the flags that may name a file of classes.
    """

    def __init__(self, options: JobOptions, lists: Iterable[str | None], out: Path | None = None) -> None:
        if not options.sources:
            raise InputError("name at least one picture, folder, glob, video or camera number")
        if options.skip < 0:
            raise InputError(f"skip must be at least 0, not {options.skip}")
        if options.json and out and out.resolve().is_relative_to(options.json.resolve()):
            raise InputError(f"--out needs the name {options.json} for itself; give --json another")
        cv2.setNumThreads(1)  # Its pool would take turns with the network's on the same cores.
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # The reader has a limit of its own.
        self._options, self._done, self._failures = options, 0, 0
        sources = list(map(_camera_or_path, options.sources))
        self.frames = frames(sources, self._report_fault, exclude=out, skip=options.skip)
        named = (options.model, options.weights, options.names, *lists)
        self.inputs = self.frames.files + [Path(str(value)) for value in named if _is_file(value)]
        self._json = JsonLinesWriter(options.json, self.inputs, append=options.skip > 0) if options.json else None

    @property
    def has_work(self) -> bool:
        """Whether any source exists. If none does, there is no need to wait for a model."""
        return bool(self.frames.files) or self.frames.live

    def load(self) -> "Model":
        """The model, which may come from more files than the command line names."""
        model = self._options.load()
        if self._json:
            self._json.protect(model.files)
        return model

    def run(self, results: Iterable[Labelled], pictures: AnnotatedWriter | None = None, advice: str = "") -> None:
        """Record, save and print each result as it arrives, then sum up, ending with `advice`."""
        start, recorder = time.perf_counter(), Recorder(self._json, pictures)
        total, unit = self.frames.total, "frame" if self.frames.kind == "video" else "image"
        bar = tqdm(total=total, unit=unit, leave=False, disable=True if total == 1 else None)
        try:
            with bar, closing(recorder.lines(results)) as lines:
                for line in lines:
                    if not (self._json and self._json.is_stdout):
                        _print(line)
                    bar.update()
        except (KeyboardInterrupt, InputError, OSError) as error:
            if recorder.done and not isinstance(error, VideoLost):
                error.add_note(f"{_counted(recorder.done, unit)} done")
                if not self.frames.live:
                    error.add_note(f"to go on, run it again with --skip {self.frames.skip_after(recorder.done)}")
            raise
        self._done = recorder.done
        if self._done or self.frames.skip:
            seconds = time.perf_counter() - start
            note(f"{_counted(self._done, unit)} in {seconds:.1f} s" + (f"; {advice}" if advice else ""))

    def finish(self) -> int:
        """Say what was not read, and return the exit status."""
        if not self.has_work:
            self.frames.skip = 0
            list(self.frames)  # Reports why.
        if others := self.frames.passed_over:
            note(f"passed over {_counted(len(others), 'other file')}, such as {others[0]}")
        if self._failures and self._done + self._failures > 1:
            note(f"{_counted(self._failures, 'input')} could not be read")
        return 1 if self._failures else 0

    def _report_fault(self, error: InputError) -> None:
        self._failures += 1
        note(f"error: {error}")


def note(text: str) -> None:
    """A line on stderr, clear of the progress bar."""
    tqdm.write(printable(text), file=sys.stderr)


def _print(line: str) -> None:
    # Redrawing the bar is slow, and needed only where the two share a terminal.
    with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():
        print(printable(line), flush=True)


def _camera_or_path(source: str) -> int | str:
    return int(source) if source.isdecimal() and len(source) <= 2 and not Path(source).exists() else source


def _is_file(value: object) -> bool:
    return isinstance(value, str | Path) and os.path.isfile(value)  # noqa: PTH113 - Path's raises on a long class list


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
