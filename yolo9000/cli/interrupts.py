"""Stopping a long job at a moment when what it has done can still be saved."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from yolo9000.signals import handling


class Interrupts:
    """Within `raised`, Ctrl-C, `kill` and a closed terminal all raise `KeyboardInterrupt`, though never in `held`."""

    def __init__(self) -> None:
        self._is_held = self._is_waiting = False

    def raised(self) -> AbstractContextManager[None]:
        return handling(self._receive, "SIGINT", "SIGTERM", "SIGHUP")

    @contextmanager
    def held(self) -> Iterator[None]:
        """A short block that must not be left half done. An interrupt that arrives in it is raised at its end."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
        if self._is_waiting:
            self._is_waiting = False
            raise KeyboardInterrupt

    def _receive(self, *_: object) -> None:
        if not self._is_held:
            raise KeyboardInterrupt
        self._is_waiting = True
