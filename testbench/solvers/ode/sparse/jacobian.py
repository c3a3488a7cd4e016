"""A large case's Jacobian, as its entries: the user's own, or by differences."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.functions import Functions
from testbench.solvers.ode.compiled.colouring import colour

MAX_SPARSE_FRACTION = 0.05
"""With a larger fraction of nonzero entries, few columns could be perturbed together."""
PATTERN_TOLERANCE = 1e-3
"""Newton's method forgives a Jacobian that is out by this fraction."""


class Entries(NamedTuple):
    """A sparse matrix in coordinate form."""

    rows: Ints
    columns: Ints
    values: Floats


class _Colouring(NamedTuple):
    """A Jacobian's pattern, with its columns in groups that share no row."""

    rows: Ints
    columns: Ints
    groups: list[tuple[Ints, Ints]]
    """For each colour, its columns and the places of their entries."""


_colourings: WeakKeyDictionary[Functions, _Colouring] = WeakKeyDictionary()


def from_user_function(equations: Functions, t: float, y: Floats) -> Entries:
    """Return the entries of the user's own `jac` at (t, y)."""
    assert equations.jac
    matrix = scipy.sparse.csr_array(equations.jac(t, y.copy(), *equations.args), dtype=float)
    if matrix.shape != (len(y), len(y)):
        raise ValueError(f"the matrix has the shape {matrix.shape}")
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    return Entries(entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)


def by_differences(
    equations: Functions, f: Callable[[Floats], Floats], y: Floats, increments: Floats
) -> Entries:
    """Return the entries by finite differences. Columns that share no row are perturbed together.

    With no pattern given, each is perturbed alone, and the pattern that this shows is used for as
    long as one more difference agrees with it.
    """
    slope = f(y)

    def change(group: Ints | int) -> Floats:
        """Return the forward change in f, or the backward one if that leaves f's domain."""
        for sign in (1, -1):
            perturbed = y.copy()
            perturbed[group] += sign * increments[group]
            difference = sign * (f(perturbed) - slope)
            if np.isfinite(difference).all():
                break
        return difference

    def coloured(colouring: _Colouring) -> Entries:
        rows, columns, groups = colouring
        values = np.empty(len(rows))
        for group, places in groups:
            values[places] = change(group)[rows[places]]
        return Entries(rows, columns, values / increments[columns])

    if equations.sparsity is not None and equations not in _colourings:
        _colourings[equations] = _colouring(equations.sparsity)
    if known := _colourings.get(equations):
        entries = coloured(known)
        if equations.sparsity is not None or _predicts_change(entries, f, y, slope, increments):
            return entries
    matrix = np.array([change(j) for j in range(len(y))])
    columns, rows = np.nonzero(matrix)
    if len(rows) < MAX_SPARSE_FRACTION * len(y) ** 2:
        nonzeros = np.c_[[rows, columns], known[:2]] if known else np.array([rows, columns])
        pattern = scipy.sparse.csc_array((np.ones(nonzeros.shape[1], bool), nonzeros), matrix.shape)
        _colourings[equations] = _colouring(pattern + pattern.T)
    return Entries(rows, columns, matrix[columns, rows] / increments[columns])


def _predicts_change(
    entries: Entries, f: Callable[[Floats], Floats], y: Floats, slope: Floats, increments: Floats
) -> bool:
    """Return whether the entries predict the change in f along one random direction."""
    move = increments * np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    terms = entries.values * move[entries.columns]
    expected, size = (
        np.bincount(entries.rows, weights, len(y)) for weights in (terms, np.abs(terms))
    )
    return bool(
        (np.abs(f(y + move) - slope - expected) <= PATTERN_TOLERANCE * (size + size.mean())).all()
    )


def _colouring(by_columns: Any) -> _Colouring:
    """Return the colouring of a pattern that is given as a CSC array."""
    n = by_columns.shape[0]
    by_rows = by_columns.tocsr()
    parts = [
        indices.astype(np.int64)
        for matrix in (by_columns, by_rows)
        for indices in (matrix.indptr, matrix.indices)
    ]
    barred, colours = np.full(n + 1, -1), np.full(n, -1)
    colour(parts[0], parts[1], parts[2], parts[3], barred, colours)
    columns = np.repeat(np.arange(n), np.diff(by_columns.indptr))
    count = colours.max() + 1
    groups = zip(_grouped(colours, count), _grouped(colours[columns], count), strict=True)
    return _Colouring(parts[1], columns, list(groups))


def _grouped(colours: Ints, count: int) -> list[Ints]:
    """Return, for each colour, the indices that have it."""
    ends = np.bincount(colours, minlength=count).cumsum()
    return np.split(np.argsort(colours, kind="stable"), ends[:-1])
