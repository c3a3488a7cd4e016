"""A large case's Jacobian, as its entries: the user's own, or by differences."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.functions import Functions
from testbench.solvers.ode.compiled.colouring import colour

SPARSE = 0.05
"""With a larger share of entries, few columns could be nudged together."""
AGREES = 1e-3
"""Newton's method forgives a Jacobian that is out by this much."""


class Entries(NamedTuple):
    rows: Ints
    columns: Ints
    values: Floats


class _Colouring(NamedTuple):
    rows: Ints
    columns: Ints
    groups: list[tuple[Ints, Ints]]
    """For each colour, its columns and the places of their entries."""


_colourings: WeakKeyDictionary[Functions, _Colouring] = WeakKeyDictionary()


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
    """Columns that share no row are nudged together.

    With no pattern given, each is nudged alone, and the pattern that this shows is used for as long
    as one more difference bears it out.
    """
    slope = f(y)

    def change(which: Ints | int) -> Floats:
        """Backwards, if forwards leaves the function's domain."""
        for sign in (1, -1):
            moved = y.copy()
            moved[which] += sign * nudges[which]
            if np.isfinite(found := sign * (f(moved) - slope)).all():
                break
        return found

    def coloured(colouring: _Colouring) -> Entries:
        rows, columns, groups = colouring
        values = np.empty(len(rows))
        for which, places in groups:
            values[places] = change(which)[rows[places]]
        return Entries(rows, columns, values / nudges[columns])

    if equations.sparsity is not None and equations not in _colourings:
        _colourings[equations] = _colouring(equations.sparsity)
    if known := _colourings.get(equations):
        found = coloured(known)
        if equations.sparsity is not None or _borne_out(found, f, y, slope, nudges):
            return found
    matrix = np.array([change(j) for j in range(len(y))])
    columns, rows = np.nonzero(matrix)
    if len(rows) < SPARSE * len(y) ** 2:
        seen = np.c_[[rows, columns], known[:2]] if known else np.array([rows, columns])
        pattern = scipy.sparse.csc_array((np.ones(seen.shape[1], bool), seen), matrix.shape)
        _colourings[equations] = _colouring(pattern + pattern.T)
    return Entries(rows, columns, matrix[columns, rows] / nudges[columns])


def _borne_out(
    found: Entries, f: Callable[[Floats], Floats], y: Floats, slope: Floats, nudges: Floats
) -> bool:
    move = nudges * np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    terms = found.values * move[found.columns]
    expected, size = (np.bincount(found.rows, x, len(y)) for x in (terms, np.abs(terms)))
    return bool((np.abs(f(y + move) - slope - expected) <= AGREES * (size + size.mean())).all())


def _colouring(by_columns: Any) -> _Colouring:
    n = by_columns.shape[0]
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
