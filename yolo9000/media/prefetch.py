"""Decoding ahead of the model, a bounded distance, on other threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def run_ahead(jobs: Iterable[Callable[[], T]], depth: int, threads: int) -> Generator[T]:
    """The results of `jobs`, in order, with at most `depth` of them waiting. Closing the generator ends its threads."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="yolo9000-decode")
    pending: deque[Future[T]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
