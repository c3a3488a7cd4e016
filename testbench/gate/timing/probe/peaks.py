"""Measures peak resident memory, on Linux. Elsewhere each function returns None."""

import ctypes
import gc
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

SET_CHILD_SUBREAPER = 36
"""The option of `prctl` by which a process adopts the orphans below it."""

# The program waits until the shell has gone, so that we are the ones who collect it.
_START_AND_LEAVE = 'exec 3<&0; (read _ <&3; exec "$@" 3<&-) >/dev/null 2>&1 & echo $!'


def restart_peak() -> int | None:
    """Give back free memory, count the peak from now, and return the bytes that are in use."""
    if sys.platform != "linux":
        return None
    gc.collect()
    with suppress(AttributeError):  # Only glibc has this.
        ctypes.CDLL(None).malloc_trim(0)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
        return own_peak()
    return None


def own_peak() -> int | None:
    """Return the most bytes that this process has held since it started, or since a restart."""
    with suppress(OSError):
        if peak := re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes()):
            return 1024 * int(peak[1])
    return None


def largest_child() -> int:
    """Return the peak of the largest program that this process has run so far."""
    import resource

    return 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def command_peak(words: Sequence[str], folder: str) -> int | None:
    """Run a command, and return the peak of its largest process.

    A process's peak starts at its parent's size, and Python's would hide a small program's. So a
    shell starts the command and leaves it to us.
    """
    if sys.platform != "linux" or ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        return None
    try:
        with subprocess.Popen(
            ["/bin/sh", "-c", _START_AND_LEAVE, "sh", *words],
            cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        ) as shell:  # fmt: skip
            assert shell.stdout
            pid = int(shell.stdout.readline())
            shell.wait()
        _, status, usage = os.wait4(pid, 0)
    finally:
        ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    return None if status else 1024 * usage.ru_maxrss
