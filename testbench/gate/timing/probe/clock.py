"""Measures the time of a piece of work, without the time that other processes took from it."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from itertools import repeat
from typing import Any

MAX_TICK_SECONDS = 1e-4
"""A CPU clock whose ticks are longer than this is too coarse to time a turn."""
MIN_CPU_SECONDS = 1e-9
"""A turn is taken to last at least this long, so that a ratio of times is always defined."""


def timed(
    function: Callable[..., Any], args: Any, kwargs: Any, calls: int
) -> tuple[Any, list[float]]:
    """Call a function so many times.

    Return its last result, and for one call the seconds of computing, of waiting and in all.
    """
    clock = _cpu_clock()
    result = None
    children_before, sleeps_before = _usage()
    wall_start = time.perf_counter()
    cpu_start = clock()
    for _ in repeat(None, calls):
        result = function(*args, **kwargs)
    cpu = clock() - cpu_start
    wall = time.perf_counter() - wall_start
    children_after, sleeps_after = _usage()
    if clock is time.process_time:
        cpu += children_after - children_before
    # A process that never gave up the core was only ever kept waiting by others.
    waiting = max(wall - cpu, 0) if sleeps_after > sleeps_before else 0
    seconds = max(cpu, MIN_CPU_SECONDS), waiting, max(wall, MIN_CPU_SECONDS)
    return result, [total / calls for total in seconds]


def cpu_seconds() -> float:
    """Return the CPU time so far of this process and its finished children."""
    return time.process_time() + children_seconds()


def children_seconds() -> float:
    """Return the CPU time so far of this process's finished children."""
    return _usage()[0]


@cache
def _cpu_clock() -> Callable[[], float]:
    """Return the CPU clock, or the wall clock where that is too coarse.

    Windows and some sandboxes count CPU time in ticks too long to use.
    """
    readings = [time.process_time()]
    while len(readings) < 4:
        if (now := time.process_time()) > readings[-1]:
            readings.append(now)
    tick = min(readings[2] - readings[1], readings[3] - readings[2])
    if tick < MAX_TICK_SECONDS and os.name == "posix":
        return time.process_time
    return time.perf_counter


def _usage() -> tuple[float, int]:
    """Return the CPU time of finished children, and how often this process gave up the core."""
    if sys.platform == "win32":
        return 0, 0
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime, resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
