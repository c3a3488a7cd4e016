"""Jacobians and linear systems, real or complex: the one interface that implicit methods use.

A small system is dense, and solved here. A large one is held by `solvers.ode.sparse`, and reached
through the addresses that it gives.
"""

import math
from typing import Any, NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    copy,
    inline,
    inner,
    inside,
    rhs,
)
from testbench.solvers.ode.compiled.state import EPSILON, Work


@bundle
class Jacobians(NamedTuple):
    """One for each stage."""

    matrices: Floats
    """Row j of each is the derivative of the slopes by state j."""
    probe: Floats
    """Room for three states."""
    renew: int


@bundle
class System(NamedTuple):
    """(diagonal·I − h·coupling ⊗ J)·x = b.

    A state's stages lie side by side, so that a banded Jacobian gives a banded matrix.
    """

    coupling: Floats
    x: Any
    """b, until it is solved."""
    matrix: Any
    pivots: Ints
    factor: int
    solve: int


@inner
def linearise(w: Work, jacobians: Jacobians, stage: int, t: float, y: Floats) -> None:
    n, probe, t = len(y), jacobians.probe, inside(w.run.clock, t)
    w.run.counts.jacobians += 1
    if jacobians.renew:
        copy(y, probe)
        _nudges(w, y, probe[n:])
        probe[2 * n] = stage
        call(jacobians.renew, t, probe, probe, probe)
    elif w.run.functions.jvp:
        _by_products(w, t, y, probe, jacobians.matrices[stage])
    elif w.run.functions.jac:
        out = jacobians.matrices[stage]
        call(w.run.functions.jac, t, y, w.p, out)
        for i in range(n):
            for j in range(i):
                out[i, j], out[j, i] = out[j, i], out[i, j]
    else:
        _by_differences(w, t, y, probe, jacobians.matrices[stage])


@inner
def factor(system: System, jacobians: Jacobians, diagonal: Any, h: float) -> None:
    if system.factor:
        system.x[0] = diagonal
        call(system.factor, h, system.x, system.x, system.x)
        return
    stages, n = len(system.coupling), jacobians.matrices.shape[1]
    for r in range(stages):
        for s in range(stages):
            weight = h * system.coupling[s, r]
            for i in range(n):
                for j in range(n):
                    entry = -weight * jacobians.matrices[r, j, i]
                    system.matrix[i * stages + s, j * stages + r] = entry
    for i in range(stages * n):
        system.matrix[i, i] += diagonal
    _decompose(system.matrix, system.pivots)


@inline
def solve(system: System) -> None:
    """A singular matrix shows as NaN in the solution."""
    if system.solve:
        call(system.solve, 0.0, system.x, system.x, system.x)
    else:
        _back_substitute(system.matrix, system.pivots, system.x)


@inner
def _nudges(w: Work, y: Floats, out: Floats) -> None:
    """The steps of the differences. A state near zero takes its size from the tolerances."""
    control, largest = w.run.control, 0.0
    for i in range(len(y)):
        largest = max(largest, abs(y[i]))
    largest = largest if largest > 0 else 1.0
    for i in range(len(y)):
        small = control.atol * w.weights[i] / control.rtol if control.rtol else 1e-5 * largest
        size = max(abs(y[i]), min(max(small, 1e-8 * largest), largest))
        out[i] = (y[i] + math.sqrt(EPSILON) * size) - y[i]


@inner
def _by_differences(w: Work, t: float, y: Floats, probe: Floats, out: Floats) -> None:
    n = len(y)
    moved, nudges, slope = probe[:n], probe[n : 2 * n], probe[2 * n :]
    copy(y, moved)
    _nudges(w, y, nudges)
    rhs(w, t, y, slope)
    for j in range(n):
        moved[j] = y[j] + nudges[j]
        rhs(w, t, moved, out[j])
        if not all_finite(out[j]):  # at the edge of the function's domain
            nudges[j] = -nudges[j]
            moved[j] = y[j] + nudges[j]
            rhs(w, t, moved, out[j])
        moved[j] = y[j]
        for i in range(n):
            out[j, i] = (out[j, i] - slope[i]) / nudges[j]


@inner
def _by_products(w: Work, t: float, y: Floats, probe: Floats, out: Floats) -> None:
    n = len(y)
    for j in range(n):
        for i in range(n):
            probe[i], probe[n + i] = y[i], i == j
        call(w.run.functions.jvp, t, probe, w.p, out[j])
        if not all_finite(out[j]):  # at a corner, such as a speed of zero, take a difference
            nudge = math.sqrt(EPSILON) * max(abs(y[j]), 1e-5)
            probe[j] += nudge
            rhs(w, t, probe[:n], out[j])
            copy(y, probe)
            rhs(w, t, probe[:n], probe[n : 2 * n])
            for i in range(n):
                out[j, i] = (out[j, i] - probe[n + i]) / nudge


@inner
def _decompose(matrix: Any, pivots: Ints) -> None:
    """LU in place, with partial pivoting."""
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
def _back_substitute(matrix: Any, pivots: Ints, x: Any) -> None:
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
