"""Compiling with numba, behind a cache that can't go stale.

Compiled code is kept under the source of every file in its function's folder. So the rule is:
compiled code uses functions and constants of its own folder only.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from testbench.base.cache import digest, source_digest
from testbench.base.errors import InputError
from testbench.base.numba_internals import EntryPipeline, HelperPipeline

Function = TypeVar("Function", bound=Callable[..., Any])
_VECTOR = numba.types.CPointer(numba.float64)
SIGNATURE = numba.void(numba.float64, _VECTOR, _VECTOR, _VECTOR)
"""Of whatever compiled steppers call through a pointer: f(t, y, p, out)."""


_COMPILER = [Path(__file__).with_name(f"{x}.py") for x in ("jit", "numba_internals", "bundles")]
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


def _pipeline(function: Callable[..., Any], unrolled: bool) -> Any:
    source = source_digest(*_COMPILER, Path(inspect.getfile(function)).parent)
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    key = digest(source, function.__module__, function.__qualname__, held)
    return partial(EntryPipeline, key, unrolled)


@cache  # also keeps the machine code alive
def pointed_to(function: Callable[..., None]) -> Any:
    """`function` with the `SIGNATURE` and an `address`, cached."""
    pipeline = _pipeline(function, False)
    return numba.cfunc(SIGNATURE, error_model="numpy", pipeline_class=pipeline)(function)


def compiled(*, unrolled: bool = False, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit` for what Python calls: cached, and without the interpreter's lock.

    Its loops are vectorised. If they are nested, it may pay to have them `unrolled` as well, which
    takes longer to compile. Other options go to numba.
    """

    def decorate(function: Function) -> Function:
        settings = {"nogil": True, "pipeline_class": _pipeline(function, unrolled)}
        return cast(Function, numba.njit(**_OPTIONS | settings | options)(function))

    return decorate


def helper(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` for what only compiled code calls. It is optimised and cached with that."""
    settings = {"no_cpython_wrapper": True, "pipeline_class": HelperPipeline}
    return numba.njit(**_OPTIONS | settings | options)
