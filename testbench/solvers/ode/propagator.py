"""What the real stepper does to y' = J·y in one step, found by running it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba.extending import register_jitable

from testbench.base.arrays import Floats
from testbench.base.jit import pointed_to
from testbench.methods.needs import arranged
from testbench.methods.rules import Method, Multistep, ScipySolver, Taylor, UserCode
from testbench.solvers.ode.compiled.state import Ending
from testbench.solvers.ode.foreign import foreign_stepper
from testbench.solvers.ode.steppers import stepper
from testbench.solvers.ode.workspace import bare_workspace


def _product(t: float, y: Any, p: Any, out: Any) -> None:
    """p holds n and then the matrix."""
    _multiply(p, y, 0, out)


def _jacobian_product(t: float, y: Any, p: Any, out: Any) -> None:
    """Its vector follows the n states."""
    _multiply(p, y, int(p[0]), out)


@register_jitable
def _multiply(p: Any, y: Any, first: int, out: Any) -> None:
    n = int(p[0])
    for i in range(n):
        out[i] = 0.0
        for j in range(n):
            out[i] += p[1 + i * n + j] * y[first + j]


class Propagator:
    """Starts the stepper from each unit disturbance in turn. No theory of the method is used."""

    def __init__(self, method: Method, jacobian: Floats, velocity_of: Mapping[int, int]) -> None:
        self.jacobian, n = jacobian, len(jacobian)
        p = np.append(n, jacobian)
        self.work, self.events = bare_workspace(np.zeros(n), p, np.ones(1), 0.0)
        self.work.run["functions"]["rhs"] = pointed_to(_product).address
        self.work.run["functions"]["jvp"] = pointed_to(_jacobian_product).address
        self.work.run["control"]["max_steps"] = self.work.run["control"]["pause"] = 2**62
        self.past = None
        self.march: Callable[[], object]
        if isinstance(method.rule, ScipySolver | UserCode):
            foreign = foreign_stepper(arranged(method, velocity_of), self.work, self.events)
            self.march = lambda: foreign.march(np.inf)
        else:
            assert not isinstance(method.rule, Taylor), "it takes no fixed steps"
            march, arguments = stepper(method.rule, n, False, velocity_of, True)
            self.march = lambda: march(self.work, self.events, *arguments)
            self.past = arguments[0] if isinstance(method.rule, Multistep) else None

    def matrix(self, dt: float) -> Floats:
        """For a multistep method it acts on all the states that a step uses, the newest first."""
        n, clock = len(self.jacobian), self.work.run["clock"]
        depth = len(self.past.y) if self.past else 1
        self.work.breaks[0] = clock["end"] = clock["dt"] = dt
        self.work.run["memory"]["factored"] = 0
        columns = []
        for disturbance in np.eye(depth * n).reshape(-1, depth, n):
            clock["t"] = self.work.run["output"]["rows"] = self.work.run["memory"][
                "f_known"
            ] = self.work.run["ending"]["code"] = 0
            self.work.run["memory"]["history"] = depth
            self.work.y[:] = disturbance[0]
            if self.past:
                self.past.y[:-1] = disturbance[1:]
                self.past.f[:-1] = disturbance[1:] @ self.jacobian.T
            self.march()
            after = (
                self.work.y
                if self.work.run["ending"]["code"] == Ending.FINISHED
                else self.work.y * np.nan
            )
            columns.append(np.append(after, disturbance[:-1]))
        return np.array(columns).T
