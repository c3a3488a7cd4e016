"""Counts the allocations that compiled code makes, from the statistics of numba's runtime."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numba.core.registry import CPUDispatcher
from numba.core.runtime import _nrt_python as runtime

Result = TypeVar("Result")


def with_allocations(run: Callable[[], Result]) -> tuple[Result, int]:
    """Return the result of `run`, and how often compiled functions allocated during it.

    `run` must keep to one thread.

    The runtime also counts each array that Python passes in. Those are taken off, since how often
    a loop returns to Python depends on the clock.
    """
    count = 0
    original_call = CPUDispatcher.__call__

    def counting_call(function: CPUDispatcher, /, *args: object, **kwargs: object) -> object:
        nonlocal count
        before = runtime.memsys_get_stats_alloc()
        result = original_call(function, *args, **kwargs)
        allocations = runtime.memsys_get_stats_alloc() - before
        count += max(0, allocations - _count_arrays((*args, *kwargs.values())))
        return result

    was_counting = runtime.memsys_stats_enabled()
    runtime.memsys_enable_stats()
    CPUDispatcher.__call__ = counting_call
    try:
        return run(), count
    finally:
        del CPUDispatcher.__call__
        if not was_counting:
            runtime.memsys_disable_stats()


def _count_arrays(value: object) -> int:
    """Count the arrays in an argument, which may be a nest of tuples."""
    if isinstance(value, tuple):
        return sum(map(_count_arrays, value))
    return 1 if isinstance(value, np.ndarray) else 0
