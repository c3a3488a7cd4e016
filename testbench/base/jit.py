"""Compiling with numba, behind a cache that can't go stale.

numba notices a change only in a function's own file, not in those it calls. So the cache is keyed
by every source file in the function's folder, and the rule is: compiled code uses functions and
constants of its own folder only. Call each cached function with one set of argument types, since
two processes that add different ones at once can corrupt numba's index.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from testbench.base.cache import cache_folder, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])
_VECTOR = numba.types.CPointer(numba.float64)
SIGNATURE = numba.void(numba.float64, _VECTOR, _VECTOR, _VECTOR)
"""Of whatever compiled steppers call through a pointer: f(t, y, p, out)."""


@contextmanager
def caching_in(folder: Path) -> Iterator[None]:
    """Functions decorated inside are cached in `folder`; the user's own numba code is not."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = previous


def _folder_for(function: Callable[..., Any]) -> Path:
    key = source_digest(Path(__file__).parent, Path(inspect.getfile(function)).parent)
    return cache_folder("compiled") / key


@cache  # also keeps the machine code alive
def pointed_to(function: Callable[..., None]) -> Any:
    """`function` with the `SIGNATURE` and an `address`, cached."""
    with caching_in(_folder_for(function)):
        return numba.cfunc(SIGNATURE, cache=True, error_model="numpy")(function)


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached, with IEEE division (no exception on zero). Options go to numba."""

    def decorate(function: Function) -> Function:
        settings = {"cache": True, "error_model": "numpy", "nogil": True, **options}
        with caching_in(_folder_for(function)):
            return cast(Function, numba.njit(**settings)(function))

    return decorate
