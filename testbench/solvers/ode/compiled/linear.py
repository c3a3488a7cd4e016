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
    cold,
    copy,
    inline,
    inner,
    rhs,
)
from testbench.solvers.ode.compiled.state import EPSILON, Workspace

MIN_INCREMENT_FRACTION = 1e-4
"""An increment under this fraction of the largest state's leaves a constraint under four digits."""


@bundle
class Jacobians(NamedTuple):
    """A Jacobian for each stage."""

    matrices: Floats
    """The transposes: row j of each is the derivative of the slopes by state j."""
    scratch: Floats
    """Scratch space of the size of three states, or of five with a mass matrix."""
    renew: int
    """The address of a callback that evaluates a large case's Jacobian, or 0."""
    mass: Floats
    """The row, column and value of each nonzero entry of the mass matrix, if there is one."""
    scaling: Floats
    """With a mass matrix, what `compiled.mass` weighs each variable by."""


@bundle
class System(NamedTuple):
    """The linear system (diagonal·M − h·coupling ⊗ J)·x = b, where M is I for an ODE.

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
        if work.run.control.has_mass:
            _restore_lost_differences(work, t, y, scratch, jacobians.matrices[stage])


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
    mass = jacobians.mass
    if jacobians.scaling.size:
        for k in range(len(mass)):
            for s in range(stages):
                row, column = int(mass[k, 0]) * stages + s, int(mass[k, 1]) * stages + s
                system.matrix[row, column] += diagonal * mass[k, 2]
    else:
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


@cold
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


@cold
def _jacobian_by_differences(
    work: Workspace, t: float, y: Floats, scratch: Floats, out: Floats
) -> None:
    """Write the transposed Jacobian, by one-sided differences."""
    n = len(y)
    perturbed, increments, slope = scratch[:n], scratch[n : 2 * n], scratch[2 * n : 3 * n]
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
def term_sizes(transposed: Floats, y: Floats, out: Floats) -> None:
    """Write |J|·|y|, which is about the size of the terms that each component of f sums."""
    for i in range(len(y)):
        out[i] = 0.0
        for j in range(len(y)):
            out[i] += abs(transposed[j, i] * y[j])


@cold
def _restore_lost_differences(
    work: Workspace, t: float, y: Floats, scratch: Floats, out: Floats
) -> None:
    """Take a wider difference for each tiny state, and use it where round-off hid the narrow one.

    An ODE forgives such an entry, but in a constraint it can make the system singular.
    """
    n = len(y)
    perturbed, increments, slope = scratch[:n], scratch[n : 2 * n], scratch[2 * n : 3 * n]
    terms, wide_slope = scratch[3 * n : 4 * n], scratch[4 * n :]
    term_sizes(out, y, terms)
    largest = 0.0
    for j in range(n):
        largest = max(largest, abs(y[j]))
    wide = math.sqrt(EPSILON) * (largest if largest > 0 else 1.0)
    for j in range(n):
        if abs(increments[j]) < MIN_INCREMENT_FRACTION * wide:
            perturbed[j] = y[j] + wide
            rhs(work, t, perturbed, wide_slope)
            perturbed[j] = y[j]
            for i in range(n):
                entry = (wide_slope[i] - slope[i]) / wide
                noise = 4 * EPSILON * (terms[i] + abs(slope[i])) / abs(increments[j])
                if abs(entry - out[j, i]) <= noise:
                    out[j, i] = entry


@cold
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
        # Compiled code divides complex numbers as Python does, and NumPy rounds differently.
        inverse = 1 / matrix[k, k].item() if largest > 0 else math.nan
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
