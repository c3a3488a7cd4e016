"""Compiling with numba, behind a cache that can't go stale.

numba notices a change only in a function's own file, not in those it calls. So the cache is keyed
by every source file in the function's folder, and the rule is: compiled code uses functions and
constants of its own folder only. Call each cached function with one set of argument types, since
two processes that add different ones at once can corrupt numba's index.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from testbench.base.cache import cache_folder, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])


@contextmanager
def caching_in(folder: Path) -> Iterator[None]:
    """Functions decorated inside are cached in `folder`; the user's own numba code is not."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = previous


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached, with IEEE division (no exception on zero). Options go to numba."""

    def decorate(function: Function) -> Function:
        key = source_digest(Path(__file__).parent, Path(inspect.getfile(function)).parent)
        settings = {"cache": True, "error_model": "numpy", "nogil": True, **options}
        with caching_in(cache_folder("compiled") / key):
            return cast(Function, numba.njit(**settings)(function))

    return decorate
