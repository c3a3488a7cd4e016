"""Measures what a call costs, in a way that depends little on the machine's speed or its load."""

import math
import os
import time
import timeit
from functools import cache

YARDSTICK_SECONDS = 1e-3
"""The yardstick takes about this much processor time on the standard machine, an AMD EPYC core."""
YARDSTICK_REPEATS = 5
"""The yardstick is timed this often, and its best time is taken."""


def processor_seconds() -> float:
    """Return the processor time that this process and its finished children have used."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def effort(seconds: float) -> float:
    """Return the seconds that a standard machine would take, for this much processor time here."""
    return seconds / _slowness()


@cache
def _slowness() -> float:
    """Return how many times longer this machine takes than the standard one."""
    seconds = timeit.repeat(_yardstick, timer=time.thread_time, repeat=YARDSTICK_REPEATS, number=1)
    # A clock with coarse ticks may show no time at all.
    return min(seconds) / YARDSTICK_SECONDS or 1


def _yardstick() -> float:
    # A loop in Python would be slowed by a debugger, or by measuring coverage.
    return math.fsum(map(math.sqrt, range(15_000)))
