"""Counting the memory that compiled code allocates, from the statistics of numba's runtime."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.core.registry import CPUDispatcher
from numba.core.runtime import _nrt_python as runtime

Result = TypeVar("Result")


def with_allocations(run: Callable[[], Result]) -> tuple[Result, int]:
    """What `run` returns, and how often compiled functions allocated while it ran on one thread.

    The runtime also counts each array that Python passes in. Those are taken off, since how often
    a loop returns to Python depends on the clock.
    """
    count, call = 0, CPUDispatcher.__call__

    def counting(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal count
        before = runtime.memsys_get_stats_alloc()
        result = call(function, *args, **kwargs)
        made = runtime.memsys_get_stats_alloc() - before
        count += max(0, made - _arrays((*args, *kwargs.values())))
        return result

    was_counting = runtime.memsys_stats_enabled()
    runtime.memsys_enable_stats()
    CPUDispatcher.__call__ = counting
    try:
        return run(), count
    finally:
        del CPUDispatcher.__call__
        if not was_counting:
            runtime.memsys_disable_stats()


def _arrays(value: Any) -> int:
    return sum(map(_arrays, value)) if isinstance(value, tuple) else isinstance(value, np.ndarray)
