"""The eigenvalues that matter to a step, of a case too large for a matrix, from products alone.

Arnoldi's method finds the outermost ones first, and those are the ones that limit a step.
"""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.probing import CENTRAL

DEPTH = 80
"""The end of a dense spectrum, such as diffusion's, is then found to a few parts in 10,000."""
CONVERGED = 0.005
"""A residual, in its eigenvalue. That is the precision to which a limit is stated."""
DISSIPATIVE = 0.01
"""Of its radius: how far right of the axis a numerical range may reach and still be used."""
UNBALANCED = 100
"""Rows whose sizes differ this much are of fields in different units."""
Product = Callable[[Floats], Floats]


def outer_spectrum(case: OdeCase, t: float, y: Floats, depth: int = DEPTH) -> Complexes:
    """`depth` values, some of them repeated; NaN if the Jacobian is not finite."""
    hessenberg = _arnoldi(_balanced(_product(case, t, y), len(y)), len(y), depth)
    if not np.isfinite(hessenberg).all():
        return np.full(depth, np.nan, complex)
    square = hessenberg[:-1]
    values, vectors = np.linalg.eig(square)
    residuals, outermost = hessenberg[-1, -1] * np.abs(vectors[-1]), np.abs(values).argmax()
    if residuals[outermost] > CONVERGED * abs(values[outermost]):
        # Upwind differences: the Ritz values stay well inside, and it is the range that counts.
        edge = _numerical_range(square)
        if edge.real.max() <= DISSIPATIVE * np.abs(edge).max():
            values, residuals = edge, np.maximum(edge.real, 0)
    # A real part within its own uncertainty would make a neutral wave decay or grow.
    blurred = (np.abs(values.real) <= residuals) & (np.abs(values.imag) > residuals)
    values = np.where(blurred, 1j * values.imag, values)
    return np.resize(values, depth).astype(complex)


def _product(case: OdeCase, t: float, y: Floats) -> Product:
    """The Jacobian times a vector, by a central difference."""
    size = (np.abs(y).max() or 1) * (CENTRAL if case.dependence.nonlinear else 1)

    def product(v: Floats) -> Floats:
        step = size / np.abs(v).max()
        return (case.rhs(t, y + step * v) - case.rhs(t, y - step * v)) / (2 * step)

    return product


def _balanced(product: Product, n: int) -> Product:
    """In a wave equation the velocities' rows are ω² times the others, which misleads Arnoldi."""
    random = np.random.default_rng(0)
    rows = np.sqrt(np.mean([product(random.choice([-1.0, 1], n)) ** 2 for _ in range(32)], axis=0))
    low, high = np.quantile(rows[rows > 0], [0.1, 0.9]) if (rows > 0).any() else (1, 1)
    if not high > UNBALANCED * low:
        return product
    scale = np.where(rows > np.sqrt(low * high), np.sqrt(high / low), 1)
    return lambda v: product(v * scale) / scale


def _arnoldi(product: Product, n: int, depth: int) -> Floats:
    """The Hessenberg matrix, with one row more than it has columns."""
    basis, hessenberg = np.empty((depth + 1, n)), np.zeros((depth + 1, depth))
    start = np.random.default_rng(0).normal(size=n)
    basis[0] = start / np.linalg.norm(start)
    for j in range(depth):
        v = product(basis[j])
        size = np.linalg.norm(v)
        for _ in range(2):  # once leaves it short of orthogonal
            parts = basis[: j + 1] @ v
            v -= parts @ basis[: j + 1]
            hessenberg[: j + 1, j] += parts
        hessenberg[j + 1, j] = rest = np.linalg.norm(v)
        if not rest > 1e-8 * size:  # there are no more distinct eigenvalues
            return hessenberg[: j + 2, : j + 1]
        basis[j + 1] = v / rest
    return hessenberg


def _numerical_range(matrix: Floats) -> Complexes:
    """Points of its edge, each the furthest in one direction (Johnson, 1978)."""
    half = []
    for turn in np.exp(1j * np.linspace(0, np.pi, max(2, len(matrix) // 2))):
        furthest = np.linalg.eigh(turn * matrix + (turn * matrix).conj().T)[1][:, -1]
        half.append(furthest.conj() @ matrix @ furthest)
    return np.concatenate([half, np.conj(half)])
