"""Jacobians and small dense linear systems, real or complex."""

import math
from typing import Any

from testbench.base.arrays import Floats, Ints
from testbench.solvers.ode.compiled.primitives import all_finite, call, copy, inner, inside, rhs
from testbench.solvers.ode.compiled.state import EPSILON, Work


@inner
def jacobian(w: Work, t: float, y: Floats, probe: Floats, out: Floats) -> None:
    """Row j of `out` is the derivative of the slopes by state j. `probe` has room for 2 states."""
    n = len(y)
    w.run.counts.jacobians += 1
    for j in range(n):
        for i in range(n):
            probe[i], probe[n + i] = y[i], i == j
        call(w.run.functions.jvp, inside(w.run.clock, t), probe, w.p, out[j])
        if not all_finite(out[j]):  # at a corner, such as a speed of zero, take a difference
            nudge = math.sqrt(EPSILON) * max(abs(y[j]), 1e-5)
            probe[j] += nudge
            rhs(w, t, probe[:n], out[j])
            copy(y, probe)
            rhs(w, t, probe[:n], probe[n:])
            for i in range(n):
                out[j, i] = (out[j, i] - probe[n + i]) / nudge


@inner
def factor(matrix: Any, pivots: Ints) -> None:
    """LU in place, with partial pivoting. A singular matrix shows as NaN in the solution."""
    n = len(pivots)
    for k in range(n):
        best, largest = k, 0.0
        for i in range(k, n):
            size = abs(matrix[i, k].real) + abs(matrix[i, k].imag)
            if size > largest:
                best, largest = i, size
        pivots[k] = best
        for j in range(n):
            matrix[k, j], matrix[best, j] = matrix[best, j], matrix[k, j]
        inverse = 1 / matrix[k, k] if largest > 0 else math.nan
        matrix[k, k] = inverse
        pivot_row = matrix[k, k + 1 :]
        for i in range(k + 1, n):
            multiple = matrix[i, k] * inverse
            matrix[i, k] = multiple
            if multiple != 0:
                row = matrix[i, k + 1 :]
                for j in range(len(row)):
                    row[j] -= multiple * pivot_row[j]


@inner
def back_substitute(matrix: Any, pivots: Ints, x: Any) -> None:
    """Overwrite the right-hand side `x` with the solution."""
    n = len(pivots)
    for i in range(n):
        x[i], x[pivots[i]] = x[pivots[i]], x[i]
    for i in range(n):
        total = x[i]
        for j in range(i):
            total -= matrix[i, j] * x[j]
        x[i] = total
    for i in range(n - 1, -1, -1):
        total = x[i]
        for j in range(i + 1, n):
            total -= matrix[i, j] * x[j]
        x[i] = total * matrix[i, i]
