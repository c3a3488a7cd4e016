"""Tells whether a command fits its work to a fixed time, so that its time can't show a slowdown."""

import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .clock import children_seconds

MIN_CPU_SECONDS = 0.04
"""A command that computes for less than this is mostly its own start, and is not examined."""
RUNNING_SECONDS = 0.004
"""A command that is being held back runs for this long at a time."""
STOPPED_SECONDS = 0.028
"""It is then stopped for this long, which leaves it less than even a busy machine does."""
MAX_DELAY_SECONDS = 10
"""Holding a command back may cost this much time."""
MAX_WORK_FRACTION = 0.7
"""Fixed work takes the same CPU time when it is held back, and never as little as this fraction."""
ROUND_SECONDS = 0.05
"""A time that someone chose is a multiple of this."""
MAX_START_SECONDS = 0.004
"""A compiled program takes no longer than this to start and to end."""
MAX_JITTER_SECONDS = 0.0002
"""A loop that watches the CPU clock usually ends within this of its median time."""

_HARNESS_OUTPUT = re.compile(
    r"^Run on \(\d+ X |^benchmark name +samples"  # Google Benchmark and Catch2
    r"|\bns/op\b|\bns/iter\b|\btime: +\[[\d.]+ \w+ "  # Go, nanobench, JMH and Rust's two
    r"|loops?, best of \d|^Name \(time in |Mean \+- std dev"  # timeit, pytest-benchmark, pyperf
    r"|BenchmarkTools\.Trial|Time \(mean ± ",  # Julia and hyperfine
    re.M,
)
_UNIT = r"(?:iter|loop|op|call|run|step|sweep|rep|sample|round|pass|eval)[a-z]*"
_COUNT = re.compile(
    rf"(?<![\w.])(\d+) {_UNIT}\b(?! ?/| per)|\b{_UNIT}\"?[ :=]+(\d+)(?![\w.]| ?/)", re.I
)


class Run(NamedTuple):
    """One run of a command."""

    cpu: float
    wall: float
    printed: str


def names_a_harness(printed: str) -> bool:
    """Return whether output is that of a harness which repeats a benchmark until time is up."""
    return bool(_HARNESS_OUTPUT.search(printed))


def watches_cpu_clock(runs: Sequence[Run]) -> bool:
    """Return whether the runs' CPU time is steadier than the work that they say they did.

    If what they print changes and holds no count, the time must be both steady and round.
    """
    times = [run.cpu for run in runs]
    if len(runs) < 3 or min(times) < MIN_CPU_SECONDS or len({run.printed for run in runs}) == 1:
        return False
    counts = [[int(a or b) for a, b in _COUNT.findall(run.printed)] for run in runs]
    if len(set(map(len, counts))) == 1 and any(counts):
        totals = [sum(run_counts) for run_counts in counts]
        if min(totals) and max(totals) / min(totals) - 1 > 3 * (max(times) / min(times) - 1):
            return True
    median = statistics.median(times)
    jitter = statistics.median(abs(seconds - median) for seconds in times)
    return jitter < MAX_JITTER_SECONDS and median % ROUND_SECONDS < MAX_START_SECONDS


def watches_wall_clock(
    runs: Sequence[Run], start: Callable[[], subprocess.Popen[bytes]], timeout: float
) -> bool:
    """Return whether a command does less work when it is kept stopped for most of its run."""
    cpu, wall = min(run.cpu for run in runs), max(run.wall for run in runs)
    if sys.platform != "linux" or statistics.median(run.cpu for run in runs) < MIN_CPU_SECONDS:
        return False
    seconds = min(wall + MAX_DELAY_SECONDS, (timeout - wall) / 2)
    # The second run must bear out the first.
    return all(_cpu_when_held_back(start, seconds) < MAX_WORK_FRACTION * cpu for _ in range(2))


def _cpu_when_held_back(start: Callable[[], subprocess.Popen[bytes]], seconds: float) -> float:
    before = children_seconds()
    deadline = time.monotonic() + seconds
    with start() as process:
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(RUNNING_SECONDS)
            stopped = _stop_tree(process.pid)
            time.sleep(STOPPED_SECONDS)
            for pid in stopped:
                with suppress(OSError):
                    os.kill(pid, signal.SIGCONT)
    return children_seconds() - before


def _stop_tree(pid: int) -> list[int]:
    """Stop a process and all below it, and return their ids."""
    stopped = [pid]
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                stopped += _stop_tree(int(child))
    return stopped
