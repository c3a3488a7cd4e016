"""This module finds the constraints, hidden ones too, of a DAE that is linearised and frozen.

The equations are M·δ′ = J·δ + ρ(t). Luenberger's shuffle algorithm combines their rows until some
have no derivative. Those are constraints: they are differentiated, and the search starts again.
The number of rounds is the index. Every array has a first axis for the points of linearisation.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Bools, Floats, Ints
from testbench.problems.ode.dae import MAX_INDEX

EXACT_PRECISION = 1e-12
"""Exact entries that cancel to this fraction of their size have left only round-off."""


class _Shuffled(NamedTuple):
    """A row holds the coefficients of δ′, of δ, and of ρ and each of its derivatives in turn."""

    ode: Floats
    constraints: Floats
    """Points with fewer constraints than others have rows of zeros last."""
    differentiations: Ints
    """Each constraint is found after this many. It is -1 for a row of zeros."""
    regular: Bools


class Pencil:
    """This is the pair (M, J) at several points. J's entries have the relative `precision`."""

    def __init__(self, mass: Floats, jacobians: Floats, precision: float) -> None:
        is_finite = np.asarray(np.isfinite(jacobians).all(axis=(1, 2)))
        self.jacobians = np.where(is_finite[:, None, None], jacobians, 0)
        self._n = len(mass)
        self._rows = _shuffle(mass, self.jacobians, precision)
        self._columns = _shuffle(mass.T, self.jacobians.transpose(0, 2, 1), precision)
        self.differentiations = self._rows.differentiations
        self.counts: Ints = (self.differentiations >= 0).sum(axis=1)
        """This is the number of constraints at each point."""
        self.index: Ints = self.differentiations.max(axis=1, initial=-1) + 1
        counts_agree = self.counts == (self._columns.differentiations >= 0).sum(axis=1)
        self.regular: Bools = is_finite & self._rows.regular & self._columns.regular & counts_agree
        """At these points the equations determine every variable, at an index of 3 at most."""

    def _forcing(self, rows: Floats) -> Floats:
        """Return the rows' coefficients of ρ, with an axis for the order of its derivative."""
        return rows[..., 2 * self._n :].reshape(*rows.shape[:2], MAX_INDEX, self._n)

    @property
    def constraint_forcing(self) -> Floats:
        """Return how each constraint is combined from the equations and their derivatives."""
        return self._forcing(self._rows.constraints)

    @property
    def variable_indices(self) -> Ints:
        """Return each variable's index. The variables are the equations of the transposed pair."""
        is_used = self._forcing(self._columns.constraints).any(axis=1)
        return (is_used * np.arange(1, MAX_INDEX + 1)[:, None]).max(axis=1).clip(1)

    @cached_property
    def response(self) -> Floats:
        """Return the δ that removes a unit residual from each constraint, as a column for each.

        It lies in the subspace that the differential equations do not evolve. So it leaves the
        differential variables alone at index 1, and moves a mechanism normal to its constraints.
        """
        n, count = self._n, self.differentiations.shape[1]
        directions = np.zeros((len(self.regular), n, count))
        found = self._forcing(self._columns.constraints)[:, :count, 0].transpose(0, 2, 1)
        directions[..., : found.shape[2]] = found
        coupling = self._rows.constraints[..., n : 2 * n] @ directions
        coupling += np.eye(count) * (self.differentiations < 0)[:, None]
        return -directions @ _inverses(coupling)

    @cached_property
    def sensitivity(self) -> Floats:
        """Return |∂δ/∂ρ|, with axes for the variable, the order of ρ's derivative and its row."""
        return np.abs(np.einsum("pic,pcjk->pijk", self.response, self.constraint_forcing))

    @cached_property
    def _solved_ode(self) -> Floats:
        return _inverses(self._rows.ode[..., : self._n]) @ self._rows.ode

    @property
    def ode_jacobians(self) -> Floats:
        """Return the Jacobian of the underlying ODE, which has a zero mode for each constraint."""
        jacobians = self._solved_ode[..., self._n : 2 * self._n]
        return np.where(self.regular[:, None, None], jacobians, np.nan)

    def residuals(self, defects: Floats) -> Floats:
        """Return the constraints at δ = 0, given ρ and its derivatives along the second axis."""
        return np.einsum("pcjk,pjk->pc", self.constraint_forcing[:, :, : defects.shape[1]], defects)

    def derivatives(self, start: Floats, defects: Floats) -> Floats:
        """Return δ and its derivatives, one more than ρ has, for the solution from `start`."""
        count, forcing = defects.shape[1], self._forcing(self._solved_ode)
        result = [start]
        for order in range(count):
            forced = np.einsum("pijk,pjk->pi", forcing[:, :, : count - order], defects[:, order:])
            result.append(np.einsum("pik,pk->pi", self.ode_jacobians, result[-1]) + forced)
        return np.stack(result, axis=1)


def _inverses(matrices: Floats) -> Floats:
    """Return the inverse of each matrix, or NaN for one that is singular."""
    with np.errstate(all="ignore"):
        is_singular = ~np.isfinite(np.linalg.slogdet(matrices)[1])[:, None, None]
    identity = np.eye(matrices.shape[1])
    return np.where(is_singular, np.nan, np.linalg.inv(np.where(is_singular, identity, matrices)))


def _shuffle(mass: Floats, jacobians: Floats, precision: float) -> _Shuffled:
    """Run the shuffle algorithm for up to `MAX_INDEX` rounds."""
    points, n = jacobians.shape[:2]
    rows = np.zeros((points, n, (2 + MAX_INDEX) * n))
    rows[..., :n], rows[..., n : 2 * n], rows[..., 2 * n : 3 * n] = mass, jacobians, np.eye(n)
    errors = EXACT_PRECISION * np.abs(rows)
    errors[..., n : 2 * n] = precision * np.abs(jacobians)
    constraints, differentiations = [rows[:, :0]], [np.empty((points, 0), np.int64)]
    is_constraint = np.zeros((points, n), bool)
    for count in range(MAX_INDEX + 1):
        is_constraint = _eliminate(rows, errors, is_new=is_constraint)
        if count == MAX_INDEX or not is_constraint.any():
            break
        used = is_constraint.any(axis=0)
        constraints.append(rows[:, used] * is_constraint[:, used, None])
        differentiations.append(np.where(is_constraint[:, used], count, -1))
        rows[is_constraint] = _differentiated(rows[is_constraint], n)
        errors[is_constraint] = np.abs(_differentiated(errors[is_constraint], n))
    counts = np.hstack(differentiations)
    order = np.argsort(counts < 0, axis=1, kind="stable")[:, : (counts >= 0).sum(axis=1).max()]
    return _Shuffled(
        rows,
        np.take_along_axis(np.concatenate(constraints, axis=1), order[..., None], axis=1),
        np.take_along_axis(counts, order, axis=1),
        is_constraint.sum(axis=1) == 0,
    )


def _differentiated(constraints: Floats, n: int) -> Floats:
    """Return the rows of the constraints' time derivatives."""
    zeros = np.zeros((len(constraints), 2 * n))
    return np.hstack([constraints[:, n : 2 * n], zeros, -constraints[:, 2 * n : -n]])


def _eliminate(rows: Floats, errors: Floats, is_new: Bools) -> Bools:
    """Do Gaussian elimination on the coefficients of δ′, and return which rows are left with none.

    An entry counts as zero if it has cancelled to within its entry of `errors`, and not if it is
    small. So unlike a rank from singular values, the result does not depend on units. Pivoting
    is complete, except that the rows which are new in this round come last.
    """
    points, n = np.arange(len(rows)), rows.shape[1]
    sizes = np.abs(rows[..., :n]).max(axis=2)
    is_waiting = np.ones_like(is_new)
    for _ in range(n - 1):
        old_sizes = sizes * (is_waiting & ~is_new)
        candidates = np.where(old_sizes.any(axis=1, keepdims=True), old_sizes, sizes * is_waiting)
        if not candidates.any():
            break
        chosen = np.where(
            candidates.any(axis=1), candidates.argmax(axis=1), is_waiting.argmax(axis=1)
        )
        is_waiting[points, chosen] = False
        pivot_rows = rows[points, chosen]
        columns = np.abs(pivot_rows[:, :n]).argmax(axis=1)
        pivots = pivot_rows[points, columns, None]
        weights = is_waiting / np.where(pivots == 0, np.inf, pivots)
        multiples = rows[points, :, columns] * weights
        touched = np.flatnonzero(multiples.any(axis=0))
        if len(touched):
            multiples = multiples[:, touched, None]
            multiple_errors = (errors[points, :, columns] * np.abs(weights))[:, touched, None]
            inherited = np.maximum(
                np.abs(multiples) * errors[points, chosen, None],
                multiple_errors * np.abs(pivot_rows[:, None]),
            )
            errors[:, touched] = np.maximum(errors[:, touched], inherited * (multiples != 0))
            left = rows[:, touched] - multiples * pivot_rows[:, None]
            rows[:, touched] = np.where(np.abs(left) > errors[:, touched], left, 0)
            sizes[:, touched] = np.abs(rows[:, touched, :n]).max(axis=2)
    return sizes == 0
