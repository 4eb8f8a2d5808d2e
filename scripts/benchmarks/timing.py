"""Timing contenders side by side, and reporting the result."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import torch

TURN = 0.02  # seconds


def race(
    contenders: Mapping[str, Callable[[], object]],
    seconds: float = 1.0,
    device: str = "cpu",
    *,
    rest: float = 0.0,
    least_rounds: int = 3,
    warm_ups: int = 1,
) -> dict[str, float]:
    """The median seconds of one call of each contender, after a warm-up, waiting for a GPU to finish.

    They take turns for about `seconds`, at least `least_rounds` times, so that a busy spell slows all alike.
    A quick call is repeated within its turn, so that it is not timed on caches that its rival has just emptied.
    A `rest` before each turn lets the last contender's threads stop spinning.
    """
    wait = torch.cuda.synchronize if device.startswith("cuda") else lambda: None

    def timed(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        wait()
        return time.perf_counter() - start

    for run in [*contenders.values()] * warm_ups:
        timed(run)
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < least_rounds or time.perf_counter() < deadline:
        for name, run in contenders.items():
            time.sleep(rest)
            turn_ends = time.perf_counter() + min(TURN, seconds / 5)
            samples[name].append(timed(run))
            while time.perf_counter() < turn_ends:
                samples[name].append(timed(run))
        rounds += 1
    return {name: statistics.median(times) for name, times in samples.items()}


def hardware(device: str = "cpu") -> str:
    """One line that says what the timings were taken on."""
    if device.startswith("cuda"):
        return f"{torch.cuda.get_device_name(device)}, CUDA {torch.version.cuda}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    name, vectors = model[1] if model else platform.machine(), torch.backends.cpu.get_cpu_capability()
    return f"{name} ({vectors}), {torch.get_num_threads()} threads, torch {torch.__version__}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is ready."""
    print("", "| " + " | ".join(header) + " |", "| --- " * len(header) + "|", sep="\n")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
