"""CUDA graphs. One picture is a few hundred small kernels, and launching them takes longer than running them."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

Output = TypeVar("Output")
PLAIN_CALLS = 2
"""A shape is recorded after so many calls. They choose cuDNN's kernels, and spare a single photo the cost."""
MOST_GRAPHS = 64


class _Recording(NamedTuple, Generic[Output]):
    graph: torch.cuda.CUDAGraph
    input: Tensor
    output: Output


class Replayed(Generic[Output]):
    """`function` of one tensor on a GPU, replayed for shapes that recur. It must never wait for the device.

    A replay overwrites the last one's output, so callers get what `clone` makes of it.
    """

    def __init__(self, function: Callable[[Tensor], Output], clone: Callable[[Output], Output]) -> None:
        self._function, self._clone = function, clone
        self._calls: Counter[torch.Size] = Counter()
        self._recordings: dict[torch.Size, _Recording[Output]] = {}
        self._lock = threading.Lock()

    def __call__(self, x: Tensor) -> Output:
        with self._lock, torch.cuda.device(x.device):
            self._calls[x.shape] += 1
            if x.shape not in self._recordings:
                if self._calls[x.shape] <= PLAIN_CALLS or len(self._recordings) >= MOST_GRAPHS:
                    return self._function(x)
                self._recordings[x.shape] = self._record(x.clone())
            graph, recorded_input, output = self._recordings[x.shape]
            recorded_input.copy_(x)
            graph.replay()
            output = self._clone(output)
            torch.cuda.current_stream().synchronize()  # the next caller may be on another stream
            return output

    def _record(self, x: Tensor) -> _Recording[Output]:
        """All graphs share one pool of memory, since they never run at once."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        pool = next((each.graph.pool() for each in self._recordings.values()), None)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._function(x)  # libraries make their handles and workspaces for each thread and stream
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            return _Recording(graph, x, self._function(x))
