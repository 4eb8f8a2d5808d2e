"""Stopping a long job at a moment when what it has done can still be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupts:
    """Within this block, Ctrl-C, `kill` and a closed terminal all raise `KeyboardInterrupt`, though never in `held`."""

    def __init__(self) -> None:
        self._is_held = self._is_waiting = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # As under nohup.
            self._previous = {number: signal.signal(number, self._receive) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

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
