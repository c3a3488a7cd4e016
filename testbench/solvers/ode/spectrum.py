"""The eigenvalues that limit a step, for a case too large for a matrix, from products alone.

Arnoldi's method finds the outermost ones first, and those are the ones that limit a step.
"""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.probing import central_difference_step

KRYLOV_DIMENSION = 80
"""This many vectors find the end of a dense spectrum, as of diffusion, to a few parts in 10⁴."""
RESIDUAL_TOLERANCE = 0.005
"""A Ritz value has converged if its residual is under this fraction of it.

That is the precision to which a limit is stated.
"""
MAX_UNSTABLE_FRACTION = 0.01
"""A numerical range is used if it reaches at most this fraction of its radius into Re > 0."""
MAX_ROW_RATIO = 100
"""Rows whose sizes differ by more than this factor belong to fields in different units."""
Product = Callable[[Floats], Floats]


def outer_spectrum(case: OdeCase, t: float, y: Floats, depth: int = KRYLOV_DIMENSION) -> Complexes:
    """Return `depth` outer eigenvalues, some repeated; NaN if the Jacobian is not finite."""
    hessenberg = _arnoldi(_balanced(_jacobian_product(case, t, y), len(y)), len(y), depth)
    if not np.isfinite(hessenberg).all():
        return np.full(depth, np.nan, complex)
    square = hessenberg[:-1]
    values, vectors = np.linalg.eig(square)
    residuals = hessenberg[-1, -1] * np.abs(vectors[-1])
    outermost = np.abs(values).argmax()
    if residuals[outermost] > RESIDUAL_TOLERANCE * abs(values[outermost]):
        # Upwind differences: the Ritz values stay well inside, and it is the range that counts.
        edge = _numerical_range(square)
        if edge.real.max() <= MAX_UNSTABLE_FRACTION * np.abs(edge).max():
            values, residuals = edge, np.maximum(edge.real, 0)
    # A real part within its own uncertainty would make a neutral wave decay or grow.
    neutral = (np.abs(values.real) <= residuals) & (np.abs(values.imag) > residuals)
    values = np.where(neutral, 1j * values.imag, values)
    return np.resize(values, depth).astype(complex)


def _jacobian_product(case: OdeCase, t: float, y: Floats) -> Product:
    """Return the function v ↦ J·v at (t, y), by a central difference."""
    relative_step = central_difference_step(case.equations.coarse_rounding)
    size = (np.abs(y).max() or 1) * (relative_step if case.dependence.nonlinear else 1)

    def product(v: Floats) -> Floats:
        step = size / np.abs(v).max()
        return (case.rhs(t, y + step * v) - case.rhs(t, y - step * v)) / (2 * step)

    return product


def _balanced(product: Product, n: int) -> Product:
    """Return the product with a similar matrix whose rows are of like sizes.

    In a wave equation the velocities' rows are ω² times the others, which misleads Arnoldi's
    method.
    """
    random = np.random.default_rng(0)
    row_sizes = np.sqrt(
        np.mean([product(random.choice([-1.0, 1], n)) ** 2 for _ in range(32)], axis=0)
    )
    low, high = (
        np.quantile(row_sizes[row_sizes > 0], [0.1, 0.9]) if (row_sizes > 0).any() else (1, 1)
    )
    if not high > MAX_ROW_RATIO * low:
        return product
    scale = np.where(row_sizes > np.sqrt(low * high), np.sqrt(high / low), 1)
    return lambda v: product(v * scale) / scale


def _arnoldi(product: Product, n: int, depth: int) -> Floats:
    """Return the Hessenberg matrix of Arnoldi's method, with one row more than it has columns."""
    basis, hessenberg = np.empty((depth + 1, n)), np.zeros((depth + 1, depth))
    start = np.random.default_rng(0).normal(size=n)
    basis[0] = start / np.linalg.norm(start)
    for j in range(depth):
        v = product(basis[j])
        size = np.linalg.norm(v)
        for _ in range(2):  # one pass of Gram–Schmidt leaves v short of orthogonal
            projections = basis[: j + 1] @ v
            v -= projections @ basis[: j + 1]
            hessenberg[: j + 1, j] += projections
        hessenberg[j + 1, j] = remainder = np.linalg.norm(v)
        if not remainder > 1e-8 * size:  # there are no more distinct eigenvalues
            return hessenberg[: j + 2, : j + 1]
        basis[j + 1] = v / remainder
    return hessenberg


def _numerical_range(matrix: Floats) -> Complexes:
    """Return points on the edge of the numerical range, one for each direction (Johnson, 1978)."""
    upper_half = []
    for rotation in np.exp(1j * np.linspace(0, np.pi, max(2, len(matrix) // 2))):
        furthest = np.linalg.eigh(rotation * matrix + (rotation * matrix).conj().T)[1][:, -1]
        upper_half.append(furthest.conj() @ matrix @ furthest)
    return np.concatenate([upper_half, np.conj(upper_half)])
