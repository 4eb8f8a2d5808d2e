"""Running with little memory, time or disk."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

resource = pytest.importorskip("resource")

LOAD_EACH = """
import resource, sys, yolo9000
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        print(yolo9000.load(path, device="cpu"))
    except yolo9000.InputError as error:
        print(error)
"""


def refusals(paths):
    """Why each model does not load, in a process that has 2 GB and a minute for them all, imports included."""
    command = [sys.executable, "-c", LOAD_EACH, *paths]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}  # each thread's stack counts as memory
    return subprocess.check_output(command, env=environment, text=True, timeout=300).splitlines()


@contextmanager
def disk_full_after(size):
    """Writing fails once a file has this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
