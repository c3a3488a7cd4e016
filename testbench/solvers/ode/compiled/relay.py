"""Calls to a model that is plain Python. Through ctypes a call would cost as much as the model."""

from typing import Any

import numba
from numba.extending import intrinsic

COUNT, CALLBACK, BUFFERS = range(3)
"""The indices in p of the number of states, the callback's id, and buffers for y and the slopes."""


@intrinsic
def _call_python(typing: Any, identity: Any, t: Any) -> Any:
    """Call the Python object with this `id` on t, holding the interpreter's lock."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        function, time = builder.inttoptr(args[0], python.pyobj), python.float_from_double(args[1])
        result = python.call_function_objargs(function, [time])
        with builder.if_then(numba.core.cgutils.is_null(builder, result), likely=False):
            python.err_write_unraisable(function)
        python.decref(result)
        python.decref(time)
        python.gil_release(lock)

    return numba.void(identity, t), generate


def relay(t: float, y: Any, p: Any, out: Any) -> None:
    """Copy y to its buffer in p, call the Python callback, and copy the slopes to `out`."""
    n = int(p[COUNT])
    for i in range(n):
        p[BUFFERS + i] = y[i]
    _call_python(int(p[CALLBACK]), t)
    for i in range(n):
        out[i] = p[BUFFERS + n + i]
