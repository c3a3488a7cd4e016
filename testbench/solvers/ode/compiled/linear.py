"""Jacobians and linear systems, real or complex: the one interface that implicit methods use.

A small system is dense, and solved here. A large one is held by `solvers.ode.sparse`, and reached
through the addresses that it gives.
"""

import math
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    clamp_time,
    copy,
    inline,
    inner,
    rhs,
)
from testbench.solvers.ode.compiled.state import EPSILON, Workspace


@bundle
class Jacobians(NamedTuple):
    """A Jacobian for each stage."""

    matrices: Floats
    """The transposes: row j of each is the derivative of the slopes by state j."""
    scratch: Floats
    """Scratch space of the size of three states."""
    renew: int
    """The address of a callback that evaluates a large case's Jacobian, or 0."""


@bundle
class System(NamedTuple):
    """The linear system (diagonal·I − h·coupling ⊗ J)·x = b.

    A state's stages lie side by side, so that a banded Jacobian gives a banded matrix.
    """

    coupling: Floats
    x: np.ndarray
    """The right-hand side b, which the solution replaces."""
    matrix: np.ndarray
    pivots: Ints
    factor: int
    solve: int
    """The addresses of the callbacks that factor and solve a large system; 0 for a dense one."""


@inner
def linearise(work: Workspace, jacobians: Jacobians, stage: int, t: float, y: Floats) -> None:
    """Evaluate one stage's Jacobian at (t, y), by the best means that the case offers."""
    n, scratch = len(y), jacobians.scratch
    t = clamp_time(work.run.clock, t)
    work.run.counts.jacobians += 1
    if jacobians.renew:
        copy(y, scratch)
        _difference_increments(work, y, scratch[n:])
        scratch[2 * n] = stage
        call(jacobians.renew, t, scratch, scratch, scratch)
    elif work.run.functions.jvp:
        _jacobian_by_products(work, t, y, scratch, jacobians.matrices[stage])
    elif work.run.functions.jac:
        out = jacobians.matrices[stage]
        call(work.run.functions.jac, t, y, work.p, out)
        for i in range(n):
            for j in range(i):
                out[i, j], out[j, i] = out[j, i], out[i, j]
    else:
        _jacobian_by_differences(work, t, y, scratch, jacobians.matrices[stage])


@inner
def factor(system: System, jacobians: Jacobians, diagonal: complex, h: float) -> None:
    """Form the system's matrix, and replace it by its LU factors."""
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
    _lu_decompose(system.matrix, system.pivots)


@inline
def solve(system: System) -> None:
    """Replace `system.x` by the solution. A singular matrix gives NaN."""
    if system.solve:
        call(system.solve, 0.0, system.x, system.x, system.x)
    else:
        _lu_solve(system.matrix, system.pivots, system.x)


@inner
def _difference_increments(work: Workspace, y: Floats, out: Floats) -> None:
    """Write each state's finite-difference increment. One near zero is sized by the tolerances."""
    control = work.run.control
    largest = 0.0
    for i in range(len(y)):
        largest = max(largest, abs(y[i]))
    largest = largest if largest > 0 else 1.0
    for i in range(len(y)):
        small = control.atol * work.weights[i] / control.rtol if control.rtol else 1e-5 * largest
        size = max(abs(y[i]), min(max(small, 1e-8 * largest), largest))
        out[i] = (y[i] + math.sqrt(EPSILON) * size) - y[i]


@inner
def _jacobian_by_differences(
    work: Workspace, t: float, y: Floats, scratch: Floats, out: Floats
) -> None:
    """Write the transposed Jacobian, by one-sided differences."""
    n = len(y)
    perturbed, increments, slope = scratch[:n], scratch[n : 2 * n], scratch[2 * n :]
    copy(y, perturbed)
    _difference_increments(work, y, increments)
    rhs(work, t, y, slope)
    for j in range(n):
        perturbed[j] = y[j] + increments[j]
        rhs(work, t, perturbed, out[j])
        if not all_finite(out[j]):  # at the edge of the function's domain
            increments[j] = -increments[j]
            perturbed[j] = y[j] + increments[j]
            rhs(work, t, perturbed, out[j])
        perturbed[j] = y[j]
        for i in range(n):
            out[j, i] = (out[j, i] - slope[i]) / increments[j]


@inner
def _jacobian_by_products(
    work: Workspace, t: float, y: Floats, scratch: Floats, out: Floats
) -> None:
    """Write the transposed Jacobian, from its exact product with each unit vector."""
    n = len(y)
    for j in range(n):
        for i in range(n):
            scratch[i], scratch[n + i] = y[i], i == j
        call(work.run.functions.jvp, t, scratch, work.p, out[j])
        if not all_finite(out[j]):  # at a corner, such as a speed of zero, take a difference
            increment = math.sqrt(EPSILON) * max(abs(y[j]), 1e-5)
            scratch[j] += increment
            rhs(work, t, scratch[:n], out[j])
            copy(y, scratch)
            rhs(work, t, scratch[:n], scratch[n : 2 * n])
            for i in range(n):
                out[j, i] = (out[j, i] - scratch[n + i]) / increment


@inner
def _lu_decompose(matrix: np.ndarray, pivots: Ints) -> None:
    """Factor in place as LU, with partial pivoting. The diagonal holds the pivots' reciprocals."""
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
def _lu_solve(matrix: np.ndarray, pivots: Ints, x: np.ndarray) -> None:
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
