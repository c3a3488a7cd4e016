"""These decorators compile with numba, behind a cache that can't go stale.

Compiled code is keyed by the source of every file in its function's folder. So compiled code may
use only the functions and constants of its own folder.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from testbench.base.cache import digest, source_digest
from testbench.base.errors import InputError
from testbench.base.numba_internals import CalleePipeline, ColdCalleePipeline, EntryPipeline, Loops

Function = TypeVar("Function", bound=Callable[..., Any])
_VECTOR = numba.types.CPointer(numba.float64)
SIGNATURE = numba.void(numba.float64, _VECTOR, _VECTOR, _VECTOR)
"""Whatever a compiled stepper calls through a pointer has this signature: f(t, y, p, out)."""

_COMPILER_SOURCES = [
    Path(__file__).with_name(f"{module}.py") for module in ("jit", "numba_internals", "bundles")
]
"""These files decide how everything is compiled, so they are a part of every key."""
# Without numba's runtime nothing can allocate, and there is no counting of references, which would
# cost more than a cheap step. Division is IEEE's, with no exception on zero.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def require_jit() -> None:
    """Refuse to go on if numba's compiler is switched off, since the engines can't run without."""
    if numba.config.DISABLE_JIT:
        raise InputError(
            "NUMBA_DISABLE_JIT is set, but the testbench's solvers pass machine addresses to each "
            "other, so they run only when compiled. Unset NUMBA_DISABLE_JIT for this command."
        )


require_jit()


def _cached_pipeline(function: Callable[..., Any], loops: Loops) -> partial[EntryPipeline]:
    """Return a pipeline for numba, whose key covers the function's folder, name and closure."""
    source = source_digest(*_COMPILER_SOURCES, Path(inspect.getfile(function)).parent)
    closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
    key = digest(source, function.__module__, function.__qualname__, closure_values)
    return partial(EntryPipeline, key, loops)


@cache  # This also keeps the machine code alive.
def compile_cfunc(function: Callable[..., None]) -> Any:
    """Return `function` as a cached `numba.cfunc`, which has the `SIGNATURE` and an `address`."""
    pipeline = _cached_pipeline(function, loops="vectorised")
    return numba.cfunc(SIGNATURE, error_model="numpy", pipeline_class=pipeline)(function)


def compiled(*, loops: Loops = "vectorised", **options: Any) -> Callable[[Function], Function]:
    """Return a `numba.njit` decorator for a function that Python calls.

    The function is cached, and releases the interpreter's lock. Nested `loops` may run faster if
    they are unrolled, and short ones gain nothing from being vectorised. Other options go to numba.
    """

    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "pipeline_class": _cached_pipeline(function, loops)}
        return cast(Function, numba.njit(**_OPTIONS | settings | options)(function))

    return decorate


def compiled_callee(*, cold: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Return a `numba.njit` decorator for a function that only compiled code calls.

    The function is optimised and cached as a part of each caller. A `cold` one takes little of a
    run's time, so it is not inlined, unrolled or vectorised, which would take long to compile.
    """
    pipeline = ColdCalleePipeline if cold else CalleePipeline
    settings = {"no_cpython_wrapper": True, "pipeline_class": pipeline}
    return numba.njit(**_OPTIONS | settings | options)
