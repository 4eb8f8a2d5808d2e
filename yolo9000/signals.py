"""Taking over signals for the length of a block."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType


@contextmanager
def handling(handler: Callable[[int, FrameType | None], object], *names: str) -> Iterator[None]:
    """`handler` receives the signals of these names, as far as the system has them and this is the main thread.

    One that is ignored, as under nohup, or whose handler was not set from Python, is left as it is.
    """
    with ExitStack() as stack:
        for name in names if threading.current_thread() is threading.main_thread() else ():
            if (number := getattr(signal, name, None)) and signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
