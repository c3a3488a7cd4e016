"""Calling the equations, and small operations on vectors."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from testbench.base.arrays import Floats
from testbench.base.jit import compiled, helper
from testbench.solvers.ode.compiled.state import Work

entry = compiled()
"""For what Python calls."""
unrolled_entry = compiled(unrolled=True)
"""The same, if it factors matrices."""
inner = helper()
inline = helper(forceinline=True)
"""For the hot path."""


@intrinsic
def call(typing: Any, address: Any, t: Any, y: Any, p: Any, out: Any) -> Any:
    """Call `void f(double t, double *y, double *p, double *out)` at `address`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        kind = ir.FunctionType(ir.VoidType(), [double, *[double.as_pointer()] * 3])
        arrays = zip(signature.args[2:], args[2:], strict=True)
        data = [
            builder.bitcast(context.make_array(type_)(context, builder, value).data, kind.args[1])
            for type_, value in arrays
        ]
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), [args[1], *data])
        return context.get_dummy_value()

    return numba.void(address, t, y, p, out), generate


@inline
def inside(clock: Any, t: float) -> float:
    """`t`, moved off a break point to the side that the step is on."""
    return min(max(t, clock.earliest), clock.latest)


@inline
def rhs(w: Work, t: float, y: Floats, out: Floats) -> None:
    call(w.run.functions.rhs, inside(w.run.clock, t), y, w.p, out)
    w.run.counts.evaluations += 1
    watch(w, inside(w.run.clock, t), y, out)


@inline
def watch(w: Work, t: float, y: Floats, out: Floats) -> None:
    if w.run.control.watched:
        _note_undefined(w, t, y, out)


@inner
def _note_undefined(w: Work, t: float, y: Floats, out: Floats) -> None:
    if not all_finite(out) and all_finite(y):
        w.undefined[0] = t
        copy(y, w.undefined[1:])


@inline
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inline
def all_finite(values: Floats) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= 0.0 * values[i] == 0
    return finite


@inline
def weighted(h: float, weights: Floats, rows: Floats, count: int, i: int) -> float:
    """h goes with each weight, where it does not have to wait for the newest row."""
    total = 0.0
    for j in range(count):
        total += h * weights[j] * rows[j, i]
    return total


@inline
def combine(base: Floats, h: float, weights: Floats, rows: Floats, count: int, out: Floats) -> None:
    """out = base + h·Σ weights[j]·rows[j], over the first `count` rows."""
    for i in range(len(base)):
        out[i] = base[i] + weighted(h, weights, rows, count, i)


@inline
def end_rhs(w: Work) -> None:
    if not w.run.memory.f_new_known:
        rhs(w, w.run.clock.t_new, w.y_new, w.f_new)
        w.run.memory.f_new_known = True


@inline
def hermite(w: Work) -> None:
    """The cubic interpolant through both ends of the step."""
    end_rhs(w)
    h = w.run.clock.h
    for i in range(len(w.y)):
        change = w.y_new[i] - w.y[i]
        w.dense[0, i] = change
        w.dense[1, i] = h * w.f[i] - change
        w.dense[2, i] = 2 * change - h * (w.f[i] + w.f_new[i])
    w.run.output.terms = 3


@inline
def interpolate(w: Work, theta: float, out: Floats) -> None:
    for i in range(len(w.y)):
        total = 0.0
        for j in range(w.run.output.terms - 1, -1, -1):
            total = (total + w.dense[j, i]) * (1 - theta if j % 2 else theta)
        out[i] = w.y_new[i] if theta == 1 else w.y[i] + total
