"""Tells how many cores a benchmark asks for, and whether the machine had them to give."""

import os
from collections.abc import Sequence
from pathlib import Path

MIN_PARALLEL_CORES = 1.1
"""A benchmark that keeps more cores than this busy, on average, would lose by being held to one."""
MIN_PARALLEL_POLLS = 3
"""It must be seen with several threads at work in this many polls, as one may be a handover."""
MIN_GRANTED_FRACTION = 0.75
"""The machine is crowded if a benchmark gets less than this fraction of the cores it asks for."""


def usable_cores() -> list[int]:
    """Return the cores that we may use, or none where processes can't be pinned."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def can_poll_state() -> bool:
    """Return whether the system shows the state of a process and of its children, as Linux does."""
    return Path("/proc/thread-self/children").exists()


def runnable_threads(pid: int | str) -> int:
    """Count the threads of a process, and of all below it, that run or wait for a core.

    Other work on the machine does not change this count. A thread that has started programs counts
    only while none of those does, since it is usually just about to wait for them.
    """
    count = 0
    try:
        for task in Path(f"/proc/{pid}/task").iterdir():
            below = sum(map(runnable_threads, (task / "children").read_text().split()))
            count += below or (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    except OSError:  # The process, or a thread of it, has just ended.
        return max(count, 1)
    return count


def cores_asked(polls: Sequence[int]) -> float:
    """Return the mean number of cores that the polled threads could have kept busy."""
    available = len(usable_cores()) or 1
    return sum(min(count, available) for count in polls) / len(polls) if polls else 0


def cores_while_awake(polls: Sequence[int]) -> float:
    """Return that mean without the polls in which all were asleep, or 0 if there are no others."""
    return cores_asked([count for count in polls if count])


def shows_several_cores(polls: Sequence[int], *, has_parts: bool) -> bool:
    """Return whether polls show work on several cores.

    A program with parts may have just one among many that does this, and then the mean says little.
    """
    if len(usable_cores()) < 2 or sum(count > 1 for count in polls) < MIN_PARALLEL_POLLS:
        return False
    return has_parts or cores_while_awake(polls) > MIN_PARALLEL_CORES
