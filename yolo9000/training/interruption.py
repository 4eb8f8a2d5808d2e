"""Putting off Ctrl-C and SIGTERM until a run has reached the end of a step and saved it."""

import signal
import sys
from contextlib import ExitStack
from types import FrameType
from typing import Self

from yolo9000.signals import handling


class Interruption:
    """Only notes these signals within its block, whose code must then raise KeyboardInterrupt.

    SIGTERM is delivered after the block. A second Ctrl-C acts at once.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        """The one that has arrived."""
        self._handlers = ExitStack()

    def __enter__(self) -> Self:
        self._handlers.enter_context(handling(self._hold, "SIGINT", "SIGTERM"))
        return self

    def __exit__(self, *_: object) -> None:
        self._handlers.close()
        if self.signal == signal.SIGTERM:
            sys.stdout.flush()
            signal.raise_signal(signal.SIGTERM)

    def _hold(self, number: int, _frame: FrameType | None) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number
        # The loader's workers may have got it too. torch would report their end by raising in the middle of the step.
        self._handlers.enter_context(handling(lambda *_: None, "SIGCHLD"))
