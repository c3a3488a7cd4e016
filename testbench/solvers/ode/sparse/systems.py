"""The Jacobians and linear systems of `compiled.linear`, for a case too large to be dense."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.functions import Functions
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode.callbacks import FUNCTION, Callbacks
from testbench.solvers.ode.compiled.linear import Jacobians, System
from testbench.solvers.ode.compiled.state import Work
from testbench.solvers.ode.sparse import jacobian
from testbench.solvers.ode.sparse.jacobian import Entries
from testbench.solvers.ode.sparse.solvers import Factor, Solve, factorisation


class _Stages:
    """Each stage's Jacobian, and the pattern of coupling ⊗ J that they make together."""

    factor: Factor

    def __init__(self, equations: Functions, work: Work, coupling: Floats) -> None:
        self.equations, self.work, self.coupling = equations, work, coupling
        self.n = len(work.y)
        self.probe = np.empty(3 * self.n)
        self.entries: dict[int, Entries] = {}
        self.planned = False
        self.rhs = FUNCTION(int(work.run["functions"]["rhs"]))

    def _slope(self, t: float, y: Floats) -> Floats:
        out = np.empty(self.n)
        self.work.run["counts"]["evaluations"] += 1
        self.rhs(t, y.ctypes.data, self.work.p.ctypes.data, out.ctypes.data)
        return out

    def renew(self, t: float) -> None:
        y, nudges, rest = self.probe.reshape(3, -1)
        if self.equations.jac:
            new = jacobian.given(self.equations, t, y)
        else:
            new = jacobian.by_differences(self.equations, lambda x: self._slope(t, x), y, nudges)
        old, self.entries[int(rest[0])] = self.entries.get(int(rest[0])), new
        self.planned &= old is not None and all(map(np.array_equal, old[:2], new[:2]))

    def factors(self, diagonal: complex, h: float) -> Solve:
        count = len(self.coupling)
        blocks = [(s, r, self.entries[r]) for s, r in np.argwhere(self.coupling).tolist()]
        if not self.planned:
            rows = np.concatenate([each.rows * count + s for s, _, each in blocks])
            columns = np.concatenate([each.columns * count + r for _, r, each in blocks])
            self.factor, self.planned = factorisation(rows, columns, self.n * count), True
        values = [-h * self.coupling[s, r] * each.values for s, r, each in blocks]
        return self.factor(np.concatenate(values), diagonal)


class _System:
    solver: Solve

    def __init__(self, stages: _Stages, kind: type) -> None:
        self.stages = stages
        self.x: np.ndarray = np.empty(stages.n * len(stages.coupling), kind)

    def factor(self, h: float) -> None:
        self.solver = self.stages.factors(self.x[0], h)

    def solve(self, _: float) -> None:
        self.x[:] = self.solver(self.x)


def sparse_algebra(
    equations: Functions,
    work: Work,
    callbacks: Callbacks,
    jac: UserFunction | None,
    n: int,
    coupling: Floats,
    kinds: Sequence[type],
) -> tuple[Jacobians, list[System]]:
    stages, systems = _Stages(equations, work, coupling), []
    for kind in kinds:
        system = _System(stages, kind)
        addresses = [callbacks.of_number(None, each) for each in (system.factor, system.solve)]
        systems.append(
            System(coupling, system.x, np.empty((0, 0), kind), np.empty(0, np.int64), *addresses)
        )
    renew = callbacks.of_number(jac, stages.renew)
    return Jacobians(np.empty((0, 0, 0)), stages.probe, renew), systems
