"""LU factors of diagonal·I + entries, for one pattern: banded, sparse or dense as that allows."""

from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.linalg import get_lapack_funcs
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from testbench.base.arrays import Floats, Ints

Solve = Callable[[np.ndarray], np.ndarray]
"""Maps a right-hand side to the solution."""
Factor = Callable[[Floats, complex], Solve]
"""Factors the matrix with these entries and this diagonal. A singular one gives NaN or inf."""

MAX_BAND_FILL = 5
"""A banded LU is used while the band has no more than this many places for each entry."""
MIN_DENSE_FRACTION = 0.2
"""With more than this fraction of nonzero entries, a sparse LU fills in completely."""


def factorisation(rows: Ints, columns: Ints, size: int) -> Factor:
    """Return the cheapest way to factor matrices with entries at these rows and columns."""
    if len(rows) > MIN_DENSE_FRACTION * size**2:
        return _dense_lu(rows, columns, size)

    def is_narrow(rows: Ints, columns: Ints) -> bool:
        return bool(size * sum(_bandwidths(rows, columns)) <= MAX_BAND_FILL * (len(rows) + size))

    if is_narrow(rows, columns):
        return _banded_lu(rows, columns, size)
    # Periodic ends, and fields that lie one after another, give a band once they are reordered.
    graph = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
    order = reverse_cuthill_mckee(graph).astype(np.int64)
    place = np.argsort(order)
    if not is_narrow(place[rows], place[columns]):
        return _sparse_lu(rows, columns, size)
    reordered = _banded_lu(place[rows], place[columns], size)

    def factor(values: Floats, diagonal: complex) -> Solve:
        solve = reordered(values, diagonal)
        return lambda b: solve(b[order])[place]

    return factor


def _bandwidths(rows: Ints, columns: Ints) -> tuple[int, int]:
    """Return the band's widths below the diagonal and above it."""
    return int((rows - columns).max(initial=0)), int((columns - rows).max(initial=0))


def _banded_lu(rows: Ints, columns: Ints, size: int) -> Factor:
    """Return a factorisation by LAPACK's banded LU."""
    lower, upper = _bandwidths(rows, columns)
    height = 2 * lower + upper + 1  # LAPACK's layout, with space for the pivoting
    places = columns * height + lower + upper + rows - columns

    def factor(values: Floats, diagonal: complex) -> Solve:
        band = np.zeros((size, height), type(diagonal))
        band.ravel()[places] = values
        band[:, lower + upper] += diagonal
        decompose, substitute = get_lapack_funcs(("gbtrf", "gbtrs"), (band,))
        lu, pivots, _ = decompose(band.T, lower, upper, overwrite_ab=True)
        return lambda b: substitute(lu, lower, upper, b, pivots)[0]

    return factor


def _sparse_lu(rows: Ints, columns: Ints, size: int) -> Factor:
    """Return a factorisation by SuperLU."""
    diagonal_indices = np.arange(size)
    places = np.append(rows, diagonal_indices), np.append(columns, diagonal_indices)

    def factor(values: Floats, diagonal: complex) -> Solve:
        entries = np.append(values, np.full(size, diagonal))
        matrix = scipy.sparse.csc_array((entries, places), (size, size))
        try:
            # A stencil's pattern is symmetric or nearly so, and this ordering halves its fill.
            return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve
        except RuntimeError:
            return lambda b: b * np.nan

    return factor


def _dense_lu(rows: Ints, columns: Ints, size: int) -> Factor:
    """Return a factorisation by LAPACK's dense LU."""

    def factor(values: Floats, diagonal: complex) -> Solve:
        matrix = np.zeros((size, size), type(diagonal), order="F")
        matrix[rows, columns] = values
        matrix[np.diag_indices(size)] += diagonal
        decompose, substitute = get_lapack_funcs(("getrf", "getrs"), (matrix,))
        lu, pivots, _ = decompose(matrix, overwrite_a=True)
        return lambda b: substitute(lu, pivots, b)[0]

    return factor
