"""The time that a piece of work took, without the time that other processes took from it."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from itertools import repeat
from typing import Any

COARSE_TICK = 1e-4


def timed(
    function: Callable[..., Any], args: Any, kwargs: Any, calls: int
) -> tuple[Any, list[float]]:
    """The last result, and for one call the seconds spent computing and those spent waiting."""
    clock, result = _cpu_clock(), None
    children, sleeps = _usage()
    wall, cpu = time.perf_counter(), clock()
    for _ in repeat(None, calls):
        result = function(*args, **kwargs)
    cpu, wall = clock() - cpu, time.perf_counter() - wall
    children_after, sleeps_after = _usage()
    if clock is time.process_time:
        cpu += children_after - children
    # A process that never gave up the core was only ever kept waiting by others.
    waiting = max(wall - cpu, 0) if sleeps_after > sleeps else 0
    return result, [max(cpu, 1e-9) / calls, waiting / calls]


def cpu_seconds() -> float:
    """Of this process and its finished children, so far."""
    return time.process_time() + children_seconds()


def children_seconds() -> float:
    return _usage()[0]


@cache
def _cpu_clock() -> Callable[[], float]:
    """Windows and some sandboxes count CPU time in ticks too long to use."""
    readings = [time.process_time()]
    while len(readings) < 4:
        if (now := time.process_time()) > readings[-1]:
            readings.append(now)
    fine = min(readings[2] - readings[1], readings[3] - readings[2]) < COARSE_TICK
    return time.process_time if fine and os.name == "posix" else time.perf_counter


def _usage() -> tuple[float, int]:
    """The CPU time of finished child processes, and how often this one has given up the core."""
    if sys.platform == "win32":
        return 0, 0
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime, resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
