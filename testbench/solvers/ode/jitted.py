"""A user's numba function as machine code that the steppers call, with no Python in between.

Its `args` are run-time data, so that another value needs no compiling and a changed array is seen.
They lie in the vector p as numba lays them out, after the buffers for two states. Nothing here is
cached on disk, as the user's code may change.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload

from testbench.base.arrays import Floats
from testbench.base.jit import SIGNATURE
from testbench.base.numba_internals import size_in_bytes
from testbench.solvers.ode.compiled.relay import BUFFERS


@lru_cache(maxsize=64)
def storage_size(args_type: Any) -> int:
    """Return how many of p's numbers are taken up by `args` of this numba type."""
    return size_in_bytes(args_type) // 8 + 1


def _pointer(context: Any, builder: Any, storage: Any, storage_type: Any, args_type: Any) -> Any:
    """Generate a pointer to the start of `storage`, typed for the arguments."""
    data = context.make_array(storage_type)(context, builder, storage).data
    return builder.bitcast(data, context.get_value_type(args_type).as_pointer())


@intrinsic
def _put(typing: Any, storage: Any, args: Any) -> Any:
    """Store `args` in `storage`, and take a reference to them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        context.nrt.incref(builder, args, values[1])
        builder.store(values[1], _pointer(context, builder, values[0], storage, args), align=8)

    return numba.void(storage, args), generate


@intrinsic
def _drop(typing: Any, storage: Any, args: Any) -> Any:
    """Release the reference to the arguments in `storage`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        held = builder.load(_pointer(context, builder, values[0], storage, args), align=8)
        context.nrt.decref(builder, args, held)

    return numba.void(storage, args), generate


@numba.njit
def lend_args(storage: Floats, args: tuple[Any, ...], done: bool) -> None:
    """Put `args` in `storage` for the length of a run, or when `done` release them."""
    if done:
        _drop(storage, args)
    else:
        _put(storage, args)


def _store(value: Any, out: Floats) -> None:
    """Copy any kind of returned numbers to `out`; NaN if they are too many or too few."""


@overload(_store, inline="always")
def _store_for(value, out):  # type: ignore[no-untyped-def]
    def store_sequence(value, out):  # type: ignore[no-untyped-def]
        fits = len(value) == len(out)
        for i in range(len(out)):
            out[i] = value[i] if fits else math.nan

    if isinstance(value, numba.types.Number | numba.types.Boolean):
        return lambda value, out: _store((value,), out)
    if isinstance(value, numba.types.Tuple):
        return lambda value, out: _store(np.array(value), out)
    if isinstance(value, numba.types.Array) and value.ndim != 1:
        return lambda value, out: _store(value.ravel(), out)
    return store_sequence


@lru_cache(maxsize=64)
def compile_callback(
    function: Callable[..., Any], args_type: Any, n: int, size: int, version: int
) -> Any:
    """Return `function` behind a C signature, or None if numba can't compile that.

    The function takes n states and returns `size` numbers. `version` is there for the cache: it
    changes when the function is recompiled.
    """

    @intrinsic
    def load_args(typing: Any, storage: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            args = builder.load(_pointer(context, builder, values[0], storage, args_type), align=8)
            context.nrt.incref(builder, args_type, args)
            return args

        return args_type(storage), generate

    def call(t: float, y: Any, p: Any, out: Any) -> None:
        p_array = numba.carray(p, BUFFERS + 2 * n + 1)
        result = numba.carray(out, size)
        y_copy = p_array[BUFFERS : BUFFERS + n]
        for i in range(n):
            y_copy[i] = y[i]
        arguments = (t, y_copy) + load_args(p_array[BUFFERS + 2 * n :])  # noqa: RUF005
        try:
            _store(function(*arguments), result)
        except Exception:
            result[:] = math.nan

    try:
        return numba.cfunc(SIGNATURE, error_model="numpy")(call)
    except NumbaError:
        return None
