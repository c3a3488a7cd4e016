"""A large case's Jacobian, as its entries: the user's own, or by differences."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.functions import Functions
from testbench.solvers.ode.compiled.colouring import colour


class Entries(NamedTuple):
    rows: Ints
    columns: Ints
    values: Floats


class _Colouring(NamedTuple):
    rows: Ints
    columns: Ints
    groups: list[tuple[Ints, Ints]]
    """For each colour, its columns and the places of their entries."""


def given(equations: Functions, t: float, y: Floats) -> Entries:
    assert equations.jac
    matrix = scipy.sparse.csr_array(equations.jac(t, y.copy(), *equations.args), dtype=float)
    if matrix.shape != (len(y), len(y)):
        raise ValueError(f"it returned the shape {matrix.shape}")
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    return Entries(entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)


def by_differences(
    equations: Functions, f: Callable[[Floats], Floats], y: Floats, nudges: Floats
) -> Entries:
    """Columns that share no row are nudged together. With no pattern each is nudged alone."""
    slope = f(y)

    def change(which: Ints | int) -> Floats:
        """Backwards, if forwards leaves the function's domain."""
        for sign in (1, -1):
            moved = y.copy()
            moved[which] += sign * nudges[which]
            if np.isfinite(found := sign * (f(moved) - slope)).all():
                break
        return found

    if equations.sparsity is None:
        matrix = np.array([change(j) for j in range(len(y))])
        columns, rows = np.nonzero(matrix)
        return Entries(rows, columns, matrix[columns, rows] / nudges[columns])
    rows, columns, groups = _colouring(equations)
    values = np.empty(len(rows))
    for which, places in groups:
        values[places] = change(which)[rows[places]]
    return Entries(rows, columns, values / nudges[columns])


@lru_cache(maxsize=2)
def _colouring(equations: Functions) -> _Colouring:
    by_columns, n = equations.sparsity, len(equations.states)
    by_rows = by_columns.tocsr()
    parts = [x.astype(np.int64) for m in (by_columns, by_rows) for x in (m.indptr, m.indices)]
    barred, colours = np.full(n + 1, -1), np.full(n, -1)
    colour(parts[0], parts[1], parts[2], parts[3], barred, colours)
    columns = np.repeat(np.arange(n), np.diff(by_columns.indptr))
    count = colours.max() + 1
    groups = zip(_grouped(colours, count), _grouped(colours[columns], count), strict=True)
    return _Colouring(parts[1], columns, list(groups))


def _grouped(colours: Ints, count: int) -> list[Ints]:
    ends = np.bincount(colours, minlength=count).cumsum()
    return np.split(np.argsort(colours, kind="stable"), ends[:-1])
