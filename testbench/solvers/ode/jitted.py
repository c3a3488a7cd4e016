"""A user's numba function as machine code that the steppers call, with no Python in between.

Its `args` are run-time data, so that another value needs no compiling and a changed array is seen.
They lie in the vector p as numba lays them out, after room for two
states. Nothing here is cached on disk, as the user's code may change.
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
from testbench.base.numba_internals import bytes_of
from testbench.solvers.ode.compiled.relay import BUFFERS


@lru_cache(maxsize=64)
def room_for(kind: Any) -> int:
    """How many of p's numbers `args` of this type take up."""
    return bytes_of(kind) // 8 + 1


def _pointer(context: Any, builder: Any, room: Any, room_type: Any, kind: Any) -> Any:
    data = context.make_array(room_type)(context, builder, room).data
    return builder.bitcast(data, context.get_value_type(kind).as_pointer())


@intrinsic
def _put(typing: Any, room: Any, args: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        context.nrt.incref(builder, args, values[1])
        builder.store(values[1], _pointer(context, builder, values[0], room, args), align=8)

    return numba.void(room, args), generate


@intrinsic
def _drop(typing: Any, room: Any, args: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        held = builder.load(_pointer(context, builder, values[0], room, args), align=8)
        context.nrt.decref(builder, args, held)

    return numba.void(room, args), generate


@numba.njit
def lend(room: Floats, args: tuple[Any, ...], done: bool) -> None:
    """Put `args` in `room`, or when `done` let go of them."""
    if done:
        _drop(room, args)
    else:
        _put(room, args)


def _store(value: Any, out: Floats) -> None:
    """`out` = whatever kind of numbers was returned; NaN if they are too many or too few."""


@overload(_store, inline="always")
def _store_for(value, out):  # type: ignore[no-untyped-def]
    def of_sequence(value, out):  # type: ignore[no-untyped-def]
        fits = len(value) == len(out)
        for i in range(len(out)):
            out[i] = value[i] if fits else math.nan

    if isinstance(value, numba.types.Number | numba.types.Boolean):
        return lambda value, out: _store((value,), out)
    if isinstance(value, numba.types.Tuple):
        return lambda value, out: _store(np.array(value), out)
    if isinstance(value, numba.types.Array) and value.ndim != 1:
        return lambda value, out: _store(value.ravel(), out)
    return of_sequence


@lru_cache(maxsize=64)
def jitted(function: Callable[..., Any], kind: Any, n: int, size: int, version: int) -> Any:
    """`function` behind a C signature, from n states to `size` numbers; None if numba can't.

    `version` changes when the function is recompiled.
    """

    @intrinsic
    def lent(typing: Any, room: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            args = builder.load(_pointer(context, builder, values[0], room, kind), align=8)
            context.nrt.incref(builder, kind, args)
            return args

        return kind(room), generate

    def call(t: float, y: Any, p: Any, out: Any) -> None:
        held, result = numba.carray(p, BUFFERS + 2 * n + 1), numba.carray(out, size)
        mine = held[BUFFERS : BUFFERS + n]
        for i in range(n):
            mine[i] = y[i]
        given = (t, mine) + lent(held[BUFFERS + 2 * n :])  # noqa: RUF005
        try:
            _store(function(*given), result)
        except Exception:
            result[:] = math.nan

    try:
        return numba.cfunc(SIGNATURE, error_model="numpy")(call)
    except NumbaError:
        return None
