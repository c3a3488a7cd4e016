"""This module reads a Jacobian and its sparsity pattern, in any of `solve_ivp`'s forms."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from testbench.base.arrays import Floats, Ints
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


@dataclass(frozen=True, eq=False)
class ReshapedJacobian:
    """This is a square Jacobian, from a function that gives a number or a band's diagonals."""

    given: Callable[..., Any]
    to_square: Callable[[Any], Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.to_square(self.given(*arguments))


class Band(NamedTuple):
    """These are the user's `lband` and `uband`, as LSODA takes them."""

    lower: int
    upper: int
    packed_jac: Callable[..., Any] | None = None
    """This is the user's `jac`, if it is a function that gives a row for each diagonal."""

    @property
    def offsets(self) -> Ints:
        """Return the offsets of the diagonals, from the top one down."""
        return np.arange(self.upper, -self.lower - 1, -1)


class Jacobian(NamedTuple):
    """This is all that the user has said of the Jacobian. What is unknown is None."""

    function: Callable[..., Any] | None = None
    """This is `jac(t, y, *args)`, which gives a square matrix."""
    pattern: Any = None
    band: Band | None = None


def read_band(lband: Any, uband: Any, n: int) -> Band | None:
    """Return the band of a Jacobian of `n` states, or None if neither width is given."""
    if lband is None and uband is None:
        return None
    for key, width in ("lband", lband), ("uband", uband):
        if width is not None and not (isinstance(width, numbers.Integral) and 0 <= int(width) < n):
            raise InputError(f"{key}: is {width!r:.60}; give a whole number from 0 to {n - 1}.")
    band = Band(int(lband or 0), int(uband or 0))
    _require_few_entries("lband and uband", len(band.offsets) * n)
    return band


def read_jacobian(
    jac: Any,
    pattern: Any,
    band: Band | None,
    t: float,
    y: Floats,
    args: tuple[Any, ...],
    *,
    square_is_full: bool,
) -> Jacobian:
    """Return the Jacobian, whose function is called at (t, y) to learn its shape.

    A band may have as many diagonals as there are states. `square_is_full` says that a square
    matrix is then the Jacobian itself, as for Radau, and not its diagonals, as for LSODA.
    """
    if jac is None and pattern is None and band is None:
        return Jacobian()
    import scipy.sparse

    n = len(y)
    if band:
        pattern = _from_diagonals(band, n, np.ones((len(band.offsets), n)))
    function = jac if jac is None or callable(jac) else ConstantJacobian(jac)
    if function is not None:
        at_start = _call_jacobian(function, t, y, args)
        shape, is_sparse = _shape_or_none(at_start), scipy.sparse.issparse(at_start)
        is_flat = shape is not None and len(shape) < 2
        if is_flat and np.asarray(at_start).dtype.kind in "iufc":  # LSODA takes it as one row
            shape = 1, np.size(at_start)
        is_full = is_sparse or (square_is_full and shape == (n, n))
        if band and shape == (len(band.offsets), n) and not is_full:
            band = band._replace(packed_jac=jac if callable(jac) else None)
            function = ReshapedJacobian(function, partial(_from_diagonals, band, n))
        elif is_flat and shape == (n, n):
            function = ReshapedJacobian(function, np.atleast_2d)
        else:
            _require_square("jac", at_start, n)
        if pattern is None and is_sparse:
            pattern = at_start
    if pattern is None:
        return Jacobian(function)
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
    return Jacobian(function, pattern, band)


def _from_diagonals(band: Band, n: int, diagonals: Any) -> Any:
    """Return the sparse matrix of a band that is packed as for LSODA, a row for each diagonal."""
    import scipy.sparse

    return scipy.sparse.dia_array((np.atleast_2d(diagonals) * 1.0, band.offsets), (n, n))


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
