"""This module checks the start of a DAE that is too large for `pencil`'s dense matrices.

Its constraints must be the zero rows of its mass matrix, and determine whatever M·y leaves open.
That is index 1, as for a grid's boundary conditions or an elliptic equation.
"""

import numpy as np
import scipy.sparse
from scipy.linalg import get_lapack_funcs
from scipy.sparse.linalg import splu

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.problems.ode import consistency
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.dae import Dae, Matrix
from testbench.problems.ode.probing import CENTRAL_DIFFERENCE_STEP
from testbench.problems.ode.schema import MAX_DENSE_STATES, MAX_STATES

MIN_RECIPROCAL_CONDITION = 1e-12
"""A matrix whose rows are scaled alike is singular if its condition number is beyond this."""
_ONLY_INDEX_1 = (
    f"mass: a case of over {MAX_STATES} states must have index 1, with its constraints as zero "
    "rows of the matrix."
)


class _Constraints:
    """These are the zero rows of a mass matrix, with the changes of y that leave M·y alone."""

    def __init__(self, case: OdeCase, mass: Matrix) -> None:
        self.case = case
        self.rows: Ints = np.flatnonzero(abs(mass).sum(axis=1) == 0)
        zero_columns = np.flatnonzero(abs(mass).sum(axis=0) == 0)
        self.free = zero_columns if len(zero_columns) == len(self.rows) else self.rows
        """These variables may be chosen freely, and M·y then gives the others."""
        everything = np.arange(len(case.states))
        self.others = np.delete(everything, self.free)
        differential = mass[np.delete(everything, self.rows)]
        self.scaled = scipy.sparse.diags_array(1 / abs(differential).sum(axis=1)) @ differential
        try:
            self.lu = splu(self.scaled[:, self.others].tocsc())
            is_regular = np.abs(self.lu.U.diagonal()).min(initial=1) > MIN_RECIPROCAL_CONDITION
        except RuntimeError:
            is_regular = False
        if not is_regular:
            raise InputError(f"{_ONLY_INDEX_1} This matrix is singular without those rows too.")

    def _change(self, of_free: Floats) -> Floats:
        change = np.zeros(len(self.case.states))
        change[self.free] = of_free
        change[self.others] = -self.lu.solve(self.scaled @ change)
        return change

    def newton_step(self, t: float, y: Floats) -> Floats | None:
        """Return the correction to `y`; None if the constraints' Jacobian is singular."""
        increment = CENTRAL_DIFFERENCE_STEP * (np.abs(y).max() or 1)
        residuals = self.case.rhs(t, y)[self.rows]
        moves = map(self._change, increment * np.eye(len(self.rows)))
        rises = [self.case.rhs(t, y + move)[self.rows] - residuals for move in moves]
        jacobian = np.transpose(rises) / increment
        sizes = np.abs(jacobian).sum(axis=1)
        if not (np.isfinite(sizes).all() and sizes.all()):
            return None
        decompose, condition, solve = get_lapack_funcs(("getrf", "gecon", "getrs"), (jacobian,))
        lu, pivots, _ = decompose(jacobian / sizes[:, None])
        if not condition(lu, 1.0, "I")[0] > MIN_RECIPROCAL_CONDITION:
            return None
        return self._change(solve(lu, pivots, -residuals / sizes)[0])


def analyse(case: OdeCase, mass: Matrix) -> tuple[Dae, Floats]:
    """Return the DAE's structure and its start, as `consistency.analyse` does for a small one."""
    constraints, n = _Constraints(case, mass), len(case.states)
    rows, t, y = constraints.rows, case.span[0], case.initial
    if len(rows) > MAX_DENSE_STATES:
        raise InputError(
            f"mass: {len(rows):,} constraints are over the limit of {MAX_DENSE_STATES:,}. Use a "
            "coarser grid."
        )
    if len(rows) and constraints.newton_step(t, y) is None:
        raise InputError(f"{_ONLY_INDEX_1} These constraints have a higher index at the start.")
    nearest = project(case, mass, t, y)
    allowed = consistency.START_TOLERANCE * np.abs(y).max()
    if nearest is None or (np.abs(nearest - y) > allowed).any():
        residuals = case.rhs(t, y)[rows]
        worst = np.abs(residuals).argmax()
        subject = f"component {rows[worst]} of {case.name}"
        problem = consistency.describe_residual(subject, residuals[worst])
        raise InputError(f"y0: {problem} {consistency.describe_nearest(case, nearest, allowed)}")
    combinations = scipy.sparse.eye_array(n, format="csr")[rows]
    return Dae(mass, min(1, len(rows)), np.ones(n, np.int64), combinations, True), nearest


def project(case: OdeCase, mass: Matrix, t: float, y: Floats) -> Floats | None:
    """Return the consistent state with the same M·y; None if Newton's method finds none."""
    constraints = _Constraints(case, mass)
    for _ in range(consistency.MAX_ITERATIONS):
        if not case.rhs(t, y)[constraints.rows].any():
            return y
        step = constraints.newton_step(t, y)
        if step is None:
            return None
        y = y + step
        if np.abs(step).max() <= consistency.START_TOLERANCE * np.abs(y).max():
            return y
    return None
