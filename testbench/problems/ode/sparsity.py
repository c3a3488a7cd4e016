"""What a user says of a Jacobian, in any of `solve_ivp`'s forms: a function, and a pattern."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import quietly, where_raised
from testbench.problems.ode.schema import MAX_DENSE

MAX_ENTRIES = 2**24
"""Of a sparse Jacobian. Its factors have several times as many."""


@dataclass(frozen=True, eq=False)
class Constant:
    """A Jacobian that is given as a matrix."""

    matrix: Any

    def __call__(self, *_: Any) -> Any:
        return self.matrix


def jacobian_of(
    jac: Any, pattern: Any, lband: Any, uband: Any, t: float, y: Floats, args: tuple[Any, ...]
) -> tuple[Callable[..., Any] | None, Any]:
    """`jac(t, y, *args)` if there is one, and the pattern if it is known."""
    if jac is None and pattern is None and lband is None and uband is None:
        return None, None
    import scipy.sparse

    n = len(y)
    function = jac if jac is None or callable(jac) else Constant(jac)
    if lband is not None or uband is not None:
        offsets = _band(lband, uband, n)
        pattern = scipy.sparse.dia_array((np.ones((len(offsets), n)), offsets), (n, n))
        if function and _shape(_called(function, t, y, args)) == (len(offsets), n):
            packed = function  # as LSODA takes it, a row for each diagonal

            def function(*given: Any) -> Any:
                return scipy.sparse.dia_array((np.asarray(packed(*given), float), offsets), (n, n))

    if function:
        first = _called(function, t, y, args)
        _require_square("jac", first, n)
        pattern = first if pattern is None and scipy.sparse.issparse(first) else pattern
    if pattern is None:
        return function, None
    _require_square("jac_sparsity", pattern, n)
    count = pattern.nnz if scipy.sparse.issparse(pattern) else np.count_nonzero(pattern)
    _require_few("jac_sparsity", int(count))
    pattern = scipy.sparse.csc_array(pattern).astype(bool)
    pattern.eliminate_zeros()
    if not function and (longest := np.bincount(pattern.indices, minlength=1).max()) > MAX_DENSE:
        raise InputError(
            f"jac_sparsity: has a row of {longest:,} entries, so a Jacobian by differences would "
            "take as many evaluations. Give jac, or leave the weak couplings out of the pattern."
        )
    return function, pattern


def _band(lband: Any, uband: Any, n: int) -> np.ndarray:
    """The offsets of its diagonals, from the top."""
    for key, width in ("lband", lband), ("uband", uband):
        if width is not None and not (isinstance(width, numbers.Integral) and 0 <= int(width) < n):
            raise InputError(f"{key}: is {width!r:.60}; give a whole number from 0 to {n - 1}.")
    offsets = np.arange(uband or 0, -(lband or 0) - 1, -1)
    _require_few("lband and uband", len(offsets) * n)
    return offsets


def _called(jac: Callable[..., Any], t: float, y: Floats, args: tuple[Any, ...]) -> Any:
    try:
        with quietly():
            return jac(t, y.copy(), *args)
    except MemoryError:
        raise InputError("jac: is too large to be dense. Return a sparse matrix.") from None
    except Exception as error:
        raise InputError(f"at t = {t:.12g}, jac raised {where_raised(error)}.") from None


def _shape(matrix: Any) -> tuple[int, ...] | None:
    try:
        return tuple(np.shape(matrix))
    except ValueError:
        return None


def _require_square(key: str, matrix: Any, n: int) -> None:
    if (shape := _shape(matrix)) != (n, n):
        raise InputError(f"{key}: has the shape {shape}. Give a matrix of {n:,} by {n:,}.")


def _require_few(key: str, entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise InputError(
            f"{key}: {entries:,} entries are over the limit of {MAX_ENTRIES:,}. Give the sparsity "
            "of the strong couplings only."
        )
