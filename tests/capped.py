"""Running with little memory, time or disk."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

resource = pytest.importorskip("resource")

CAPS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({mib} << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)
"""


def printed_by(code, arguments, mib, seconds):
    """The lines that `code` prints in a process with so much memory and CPU time, imports included."""
    command = [sys.executable, "-c", CAPS.format(mib=mib, seconds=seconds) + code, *arguments]
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # each thread's stack counts as memory
    return subprocess.check_output(command, env=os.environ | one_thread, text=True, timeout=300).splitlines()


@contextmanager
def disk_full_after(size):
    """Writing fails once a file has this many bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
