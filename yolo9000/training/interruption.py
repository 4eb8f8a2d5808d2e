"""Putting off Ctrl-C and SIGTERM until a run has reached the end of a step and saved it."""

import signal
import sys
import threading
from types import FrameType
from typing import Any, Self


class Interruption:
    """Only notes these signals within its block, whose code must then raise KeyboardInterrupt.

    SIGTERM is delivered after the block. A second Ctrl-C acts at once.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        """The one that has arrived."""
        self._usual: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._take(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._usual.items():
            signal.signal(number, handler)
        if self.signal == signal.SIGTERM:
            sys.stdout.flush()
            signal.raise_signal(signal.SIGTERM)

    def _hold(self, number: int, _frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        # The loader's workers may have got it too. torch would report their end by raising in the middle of the step.
        if hasattr(signal, "SIGCHLD"):
            self._take(signal.SIGCHLD, lambda *_: None)

    def _take(self, number: int, handler: Any) -> None:
        self._usual.setdefault(number, signal.signal(number, handler))
