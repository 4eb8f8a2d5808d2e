"""Saving each result of a job, so that wherever the job stops, its files agree on how far it got."""

from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from yolo9000.cli.interrupts import Interrupts
from yolo9000.results.labelled import Labelled
from yolo9000.results.writers import AnnotatedWriter, JsonLinesWriter


class Recorder:
    """Writes results to the outputs that were asked for. `done` counts those that are saved whole."""

    def __init__(self, records: JsonLinesWriter | None, pictures: AnnotatedWriter | None) -> None:
        self._records, self._pictures = records, pictures
        self.done = 0

    def lines(self, results: Iterable[Labelled]) -> Generator[str]:
        """Save each result, and yield a line about it. Closing the generator finishes the files.

        A picture is drawn and saved on another thread while the next result is made: much of that time is spent
        waiting for the disk.
        """
        pool = ThreadPoolExecutor(1, thread_name_prefix="yolo9000-save")
        saving: Future[str] | None = None
        interrupts = Interrupts()
        with interrupts.raised():
            try:
                for result in results:
                    if self._pictures is None:
                        with interrupts.held():
                            line = self._save(result)
                        yield line
                        continue
                    pixels = result.frame.in_memory()
                    if saving:
                        yield saving.result()
                    with interrupts.held():
                        saving = pool.submit(self._save, result, pixels)
                if saving:
                    yield saving.result()
            finally:
                with interrupts.held():
                    pool.shutdown()
                    self._close()

    def _save(self, result: Any, pixels: object = None) -> str:
        """`pixels` are only held, which spares reading the picture again to draw it."""
        line = result.summary() + (f" -> {self._pictures.write(result)}" if self._pictures else "")
        if self._records:
            self._records.write(result)
        self.done += 1
        return line

    def _close(self) -> None:
        for writer in filter(None, [self._records, self._pictures]):
            writer.close()
