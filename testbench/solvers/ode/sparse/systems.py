"""The Jacobians and linear systems of `compiled.linear`, for a case too large to be dense."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.dae import Dae
from testbench.problems.ode.functions import Functions
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode.callbacks import C_FUNCTION, Callbacks
from testbench.solvers.ode.compiled.linear import Jacobians, System
from testbench.solvers.ode.compiled.state import Workspace
from testbench.solvers.ode.sparse import jacobian
from testbench.solvers.ode.sparse.jacobian import Entries
from testbench.solvers.ode.sparse.solvers import Factor, Solve, factorisation
from testbench.solvers.ode.steppers import mass_arrays


class _Stages:
    """Each stage's Jacobian, and the pattern of coupling ⊗ J that they make together."""

    factor: Factor
    places: Ints
    """With a mass matrix, the place in the pattern of each entry of J and then of M."""

    def __init__(
        self, equations: Functions, work: Workspace, coupling: Floats, dae: Dae | None
    ) -> None:
        self.equations, self.work, self.coupling = equations, work, coupling
        self.n = len(work.y)
        self.dae = dae
        self.scratch = np.empty((4 if dae else 3) * self.n)
        self.entries: dict[int, Entries] = {}
        self.pattern_known = False
        """Whether `factor` was chosen for the present pattern."""
        self.rhs = C_FUNCTION(int(work.run["functions"]["rhs"]))

    def _slope(self, t: float, y: Floats) -> Floats:
        out = np.empty(self.n)
        self.work.run["counts"]["evaluations"] += 1
        self.rhs(t, y.ctypes.data, self.work.p.ctypes.data, out.ctypes.data)
        return out

    def renew(self, t: float) -> None:
        """Evaluate the Jacobian that `compiled.linear.linearise` asks for in `scratch`."""
        y, increments, header, *terms = self.scratch.reshape(-1, self.n)
        stage = int(header[0])
        if self.equations.jac:
            new = jacobian.from_user_function(self.equations, t, y)
        else:
            # The increments suit double precision, and a coarser function would not feel them.
            increments = increments * max(1, self.equations.coarse_rounding / math.ulp(1)) ** 0.5
            new = jacobian.by_differences(self.equations, partial(self._slope, t), y, increments)
        if self.dae:  # |J|·|y|, for `compiled.mass.rescale`
            terms[0][:] = np.bincount(new.rows, np.abs(new.values * y[new.columns]), self.n)
        old = self.entries.get(stage)
        self.entries[stage] = new
        same_pattern = old is not None and all(map(np.array_equal, old[:2], new[:2]))
        if not same_pattern:
            self.pattern_known = False

    def factors(self, diagonal: complex, h: float) -> Solve:
        """Factor diagonal·M − h·coupling ⊗ J, and return its solver."""
        count = len(self.coupling)
        blocks = [(s, r, self.entries[r]) for s, r in np.argwhere(self.coupling).tolist()]
        values = [-h * self.coupling[s, r] * block.values for s, r, block in blocks]
        if self.dae:
            places = self.dae.entries[:, :2].T.astype(np.int64)
            mass = Entries(places[0], places[1], self.dae.entries[:, 2])
            blocks += [(s, s, mass) for s in range(count)]
            values += [diagonal * mass.values] * count
        if not self.pattern_known:
            rows = np.concatenate([block.rows * count + s for s, _, block in blocks])
            columns = np.concatenate([block.columns * count + r for _, r, block in blocks])
            size = self.n * count
            if self.dae:  # M and J share places, whose values are summed
                distinct, self.places = np.unique(rows * size + columns, return_inverse=True)
                rows, columns = np.divmod(distinct, size)
            self.factor = factorisation(rows, columns, size)
            self.pattern_known = True
        if not self.dae:
            return self.factor(np.concatenate(values), diagonal)
        sums = np.zeros(self.places.max() + 1, type(diagonal))
        np.add.at(sums, self.places, np.concatenate(values))
        return self.factor(sums, 0 * diagonal)


class _System:
    """The callbacks of one `System`.

    The diagonal to factor with comes in `x[0]`, and the right-hand side to solve for in `x`.
    """

    solver: Solve

    def __init__(self, stages: _Stages, dtype: type) -> None:
        self.stages = stages
        self.x: np.ndarray = np.empty(stages.n * len(stages.coupling), dtype)

    def factor(self, h: float) -> None:
        self.solver = self.stages.factors(self.x[0], h)

    def solve(self, _: float) -> None:
        self.x[:] = self.solver(self.x)


def sparse_algebra(
    equations: Functions,
    work: Workspace,
    callbacks: Callbacks,
    jac: UserFunction | None,
    n: int,
    coupling: Floats,
    dtypes: Sequence[type],
    dae: Dae | None = None,
) -> tuple[Jacobians, list[System]]:
    """Return Jacobians and systems whose work is done by callbacks to SciPy."""
    stages, systems = _Stages(equations, work, coupling, dae), []
    for dtype in dtypes:
        system = _System(stages, dtype)
        addresses = [
            callbacks.wrap_scalar_function(None, method) for method in (system.factor, system.solve)
        ]
        systems.append(
            System(coupling, system.x, np.empty((0, 0), dtype), np.empty(0, np.int64), *addresses)
        )
    renew = callbacks.wrap_scalar_function(jac, stages.renew)
    return Jacobians(np.empty((0, 0, 0)), stages.scratch, renew, *mass_arrays(dae)), systems
