"""Calls of the equations, and small operations on vectors."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

from testbench.base.arrays import Floats
from testbench.base.jit import compiled, compiled_callee
from testbench.solvers.ode.compiled.state import Record, Workspace

entry = compiled()
"""Compiles a function that Python calls."""
plain_entry = compiled(loops="plain")
"""Compiles such a function sooner, if its loops would gain nothing from being vectorised."""
unrolled_entry = compiled(loops="unrolled")
"""Compiles a function that Python calls and that factors matrices, with its loops unrolled."""
inner = compiled_callee()
"""Compiles a function that only compiled code calls."""
cold = compiled_callee(cold=True)
"""Compiles such a function for size, if a run spends little of its time in the function's loops."""
inline = compiled_callee(forceinline=True)
"""Compiles a function on the hot path into each of its callers."""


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
def clamp_time(clock: Record, t: float) -> float:
    """Return `t`, moved off a break point to the side that the step is on."""
    return min(max(t, clock.earliest), clock.latest)


@inline
def rhs(work: Workspace, t: float, y: Floats, out: Floats) -> None:
    """Write f(t, y) to `out`, and count the evaluation."""
    call(work.run.functions.rhs, clamp_time(work.run.clock, t), y, work.p, out)
    work.run.counts.evaluations += 1
    track_undefined(work, clamp_time(work.run.clock, t), y, out)


@inline
def track_undefined(work: Workspace, t: float, y: Floats, out: Floats) -> None:
    """Record (t, y) if `out` is not finite there, and the run keeps track of such points."""
    if work.run.control.tracks_undefined:
        _note_undefined(work, t, y, out)


@cold
def _note_undefined(work: Workspace, t: float, y: Floats, out: Floats) -> None:
    if not all_finite(out) and all_finite(y):
        work.undefined[0] = t
        copy(y, work.undefined[1:])


@inline
def squared(x: float) -> float:
    """Return x·x. Interpreted, `x**2` would call pow, which can round the other way."""
    return x * x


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
def weighted_sum(h: float, weights: Floats, rows: Floats, count: int, i: int) -> float:
    """Return component i of Σ h·weights[j]·rows[j], over the first `count` rows.

    Each weight is multiplied by h, since that product need not wait for the newest row.
    """
    total = 0.0
    for j in range(count):
        total += h * weights[j] * rows[j, i]
    return total


@inline
def combine(base: Floats, h: float, weights: Floats, rows: Floats, count: int, out: Floats) -> None:
    """Write base + h·Σ weights[j]·rows[j] to `out`, over the first `count` rows."""
    for i in range(len(base)):
        out[i] = base[i] + weighted_sum(h, weights, rows, count, i)


@inline
def end_rhs(work: Workspace) -> None:
    """Evaluate the slope at the end of the step, unless it is known."""
    if not work.run.memory.f_new_known:
        rhs(work, work.run.clock.t_new, work.y_new, work.f_new)
        work.run.memory.f_new_known = True


@inline
def hermite(work: Workspace) -> None:
    """Fill in `work.dense` with the cubic Hermite interpolant through both ends of the step."""
    end_rhs(work)
    h = work.run.clock.h
    for i in range(len(work.y)):
        change = work.y_new[i] - work.y[i]
        work.dense[0, i] = change
        work.dense[1, i] = h * work.f[i] - change
        work.dense[2, i] = 2 * change - h * (work.f[i] + work.f_new[i])
    work.run.output.terms = 3


@inline
def interpolate(work: Workspace, theta: float, out: Floats) -> None:
    """Write the state at the fraction `theta` of the step to `out`."""
    for i in range(len(work.y)):
        total = 0.0
        for j in range(work.run.output.terms - 1, -1, -1):
            total = (total + work.dense[j, i]) * (1 - theta if j % 2 else theta)
        out[i] = work.y_new[i] if theta == 1 else work.y[i] + total
