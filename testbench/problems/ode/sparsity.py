"""This module reads a Jacobian and its sparsity pattern, in any of `solve_ivp`'s forms."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import format_user_exception, silencing_user_code
from testbench.problems.ode.schema import MAX_DENSE_STATES

MAX_SPARSE_ENTRIES = 2**24
"""A sparse Jacobian may have this many entries. Its factors have several times as many."""


@dataclass(frozen=True, eq=False)
class ConstantJacobian:
    """This is a Jacobian that was given as a matrix, in the form of a function."""

    matrix: Any

    def __call__(self, *_: Any) -> Any:
        return self.matrix


def read_jacobian(
    jac: Any, pattern: Any, lband: Any, uband: Any, t: float, y: Floats, args: tuple[Any, ...]
) -> tuple[Callable[..., Any] | None, Any]:
    """Return the function `jac(t, y, *args)` and the sparsity pattern, each None if unknown.

    The function is called at (t, y) to check its shape.
    """
    if jac is None and pattern is None and lband is None and uband is None:
        return None, None
    import scipy.sparse

    n = len(y)
    function = jac if jac is None or callable(jac) else ConstantJacobian(jac)
    if lband is not None or uband is not None:
        offsets = _band_offsets(lband, uband, n)
        pattern = scipy.sparse.dia_array((np.ones((len(offsets), n)), offsets), (n, n))
        if function and _shape_or_none(_call_jacobian(function, t, y, args)) == (len(offsets), n):
            packed = function  # as LSODA takes it, a row for each diagonal

            def function(*given: Any) -> Any:
                return scipy.sparse.dia_array((np.asarray(packed(*given), float), offsets), (n, n))

    if function:
        at_start = _call_jacobian(function, t, y, args)
        _require_square("jac", at_start, n)
        if pattern is None and scipy.sparse.issparse(at_start):
            pattern = at_start
    if pattern is None:
        return function, None
    _require_square("jac_sparsity", pattern, n)
    count = pattern.nnz if scipy.sparse.issparse(pattern) else np.count_nonzero(pattern)
    _require_few_entries("jac_sparsity", int(count))
    pattern = scipy.sparse.csc_array(pattern).astype(bool)
    pattern.eliminate_zeros()
    longest_row = np.bincount(pattern.indices, minlength=1).max()
    if not function and longest_row > MAX_DENSE_STATES:
        raise InputError(
            f"jac_sparsity: has a row of {longest_row:,} entries, so a Jacobian by differences "
            "would take as many evaluations. Give jac, or leave the weak couplings out of the "
            "pattern."
        )
    return function, pattern


def _band_offsets(lband: Any, uband: Any, n: int) -> np.ndarray:
    """Return the offsets of a band's diagonals, from the top one down."""
    for key, width in ("lband", lband), ("uband", uband):
        if width is not None and not (isinstance(width, numbers.Integral) and 0 <= int(width) < n):
            raise InputError(f"{key}: is {width!r:.60}; give a whole number from 0 to {n - 1}.")
    offsets = np.arange(uband or 0, -(lband or 0) - 1, -1)
    _require_few_entries("lband and uband", len(offsets) * n)
    return offsets


def _call_jacobian(jac: Callable[..., Any], t: float, y: Floats, args: tuple[Any, ...]) -> Any:
    """Return the user's Jacobian at (t, y), turning any exception into an `InputError`."""
    try:
        with silencing_user_code():
            return jac(t, y.copy(), *args)
    except MemoryError:
        raise InputError("jac: is too large to be dense. Return a sparse matrix.") from None
    except Exception as error:
        raise InputError(f"at t = {t:.12g}, jac raised {format_user_exception(error)}.") from None


def _shape_or_none(matrix: Any) -> tuple[int, ...] | None:
    """Return the matrix's shape, or None if its rows differ in length."""
    try:
        return tuple(np.shape(matrix))
    except ValueError:
        return None


def _require_square(key: str, matrix: Any, n: int) -> None:
    shape = _shape_or_none(matrix)
    if shape != (n, n):
        raise InputError(f"{key}: has the shape {shape}. Give a matrix of {n:,} by {n:,}.")


def _require_few_entries(key: str, entries: int) -> None:
    if entries > MAX_SPARSE_ENTRIES:
        raise InputError(
            f"{key}: {entries:,} entries are over the limit of {MAX_SPARSE_ENTRIES:,}. Give the "
            "sparsity of the strong couplings only."
        )
