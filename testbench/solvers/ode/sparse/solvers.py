"""LU factors of diagonal·I + entries, for one pattern: banded, sparse or dense as that allows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import get_lapack_funcs
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from testbench.base.arrays import Ints

Solve = Callable[[Any], Any]
Factor = Callable[[Any, Any], Solve]
"""From the entries' values and the diagonal. A singular matrix gives NaN or infinity."""

BAND_FILL = 5
"""A band pays while it has no more than this many places for each entry."""
DENSE = 0.2
"""With this share of entries, a sparse LU fills in completely."""


def factorisation(rows: Ints, columns: Ints, size: int) -> Factor:
    if len(rows) > DENSE * size**2:
        return _dense(rows, columns, size)

    def narrow(rows: Ints, columns: Ints) -> bool:
        return bool(size * sum(_widths(rows, columns)) <= BAND_FILL * (len(rows) + size))

    if narrow(rows, columns):
        return _banded(rows, columns, size)
    # Periodic ends, and fields that lie one after another, give a band once they are reordered.
    graph = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
    order = reverse_cuthill_mckee(graph).astype(np.int64)
    place = np.argsort(order)
    if not narrow(place[rows], place[columns]):
        return _sparse(rows, columns, size)
    reordered = _banded(place[rows], place[columns], size)

    def factor(values: Any, diagonal: Any) -> Solve:
        solve = reordered(values, diagonal)
        return lambda b: solve(b[order])[place]

    return factor


def _widths(rows: Ints, columns: Ints) -> tuple[int, int]:
    """Below the diagonal and above it."""
    return int((rows - columns).max(initial=0)), int((columns - rows).max(initial=0))


def _banded(rows: Ints, columns: Ints, size: int) -> Factor:
    lower, upper = _widths(rows, columns)
    height = 2 * lower + upper + 1  # LAPACK's layout, with room for the pivoting
    places = columns * height + lower + upper + rows - columns

    def factor(values: Any, diagonal: Any) -> Solve:
        band = np.zeros((size, height), type(diagonal))
        band.ravel()[places] = values
        band[:, lower + upper] += diagonal
        decompose, substitute = get_lapack_funcs(("gbtrf", "gbtrs"), (band,))
        lu, pivots, _ = decompose(band.T, lower, upper, overwrite_ab=True)
        return lambda b: substitute(lu, lower, upper, b, pivots)[0]

    return factor


def _sparse(rows: Ints, columns: Ints, size: int) -> Factor:
    every = np.arange(size)
    places = np.append(rows, every), np.append(columns, every)

    def factor(values: Any, diagonal: Any) -> Solve:
        entries = np.append(values, np.full(size, diagonal))
        matrix = scipy.sparse.csc_array((entries, places), (size, size))
        try:
            # A stencil's pattern is symmetric or nearly so, and this ordering halves its fill.
            return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve
        except RuntimeError:
            return lambda b: b * np.nan

    return factor


def _dense(rows: Ints, columns: Ints, size: int) -> Factor:
    def factor(values: Any, diagonal: Any) -> Solve:
        matrix = np.zeros((size, size), type(diagonal), order="F")
        matrix[rows, columns] = values
        matrix[np.diag_indices(size)] += diagonal
        decompose, substitute = get_lapack_funcs(("getrf", "getrs"), (matrix,))
        lu, pivots, _ = decompose(matrix, overwrite_a=True)
        return lambda b: substitute(lu, pivots, b)[0]

    return factor
