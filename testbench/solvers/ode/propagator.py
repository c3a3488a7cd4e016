"""What the real stepper does to y' = J·y in one step, found by running it."""

from collections.abc import Callable, Mapping

import numpy as np
from numba.extending import register_jitable

from testbench.base.arrays import Floats
from testbench.base.jit import compile_cfunc
from testbench.methods.needs import with_states_reordered
from testbench.methods.rules import Method, Multistep, ScipySolver, Splitting, Tableau
from testbench.methods.user_rules import UserCode
from testbench.solvers.ode.compiled.state import Ending
from testbench.solvers.ode.python_steppers import python_stepper_for
from testbench.solvers.ode.steppers import build_stepper
from testbench.solvers.ode.workspace import bare_workspace


def _product(t: float, y: Floats, p: Floats, out: Floats) -> None:
    """Write J·y. The vector p holds n and then the matrix J."""
    _multiply(p, y, 0, out)


def _jacobian_product(t: float, y: Floats, p: Floats, out: Floats) -> None:
    """Write J·v, where v follows the n states in y."""
    _multiply(p, y, int(p[0]), out)


@register_jitable
def _multiply(p: Floats, y: Floats, first: int, out: Floats) -> None:
    n = int(p[0])
    for i in range(n):
        out[i] = 0.0
        for j in range(n):
            out[i] += p[1 + i * n + j] * y[first + j]


class Propagator:
    """Measures a step's matrix by starting the stepper from each unit vector in turn.

    No theory of the method is used.
    """

    def __init__(self, method: Method, jacobian: Floats, velocity_of: Mapping[int, int]) -> None:
        self.jacobian = jacobian
        n = len(jacobian)
        p = np.append(n, jacobian)
        self.work, self.events = bare_workspace(np.zeros(n), p, np.ones(1), 0.0)
        self.work.run["functions"]["rhs"] = compile_cfunc(_product).address
        self.work.run["functions"]["jvp"] = compile_cfunc(_jacobian_product).address
        self.work.run["control"]["max_steps"] = self.work.run["control"]["pause_at"] = 2**62
        self.history = None
        self.march: Callable[[], object]
        if isinstance(method.rule, ScipySolver | UserCode):
            python_stepper = python_stepper_for(
                with_states_reordered(method, velocity_of), self.work, self.events
            )
            self.march = python_stepper.march
        else:
            assert isinstance(method.rule, Tableau | Splitting | Multistep), "no fixed steps"
            march, arguments = build_stepper(
                method.rule, n, adaptive=False, velocity_of=velocity_of, forces_use_velocity=True
            )
            self.march = lambda: march(self.work, self.events, *arguments)
            self.history = arguments[0] if isinstance(method.rule, Multistep) else None

    def matrix(self, dt: float) -> Floats:
        """Return the matrix of one step of size dt. A step that fails gives a column of NaN.

        For a multistep method it acts on all the states that a step uses, the newest first.
        """
        n, run = len(self.jacobian), self.work.run
        depth = len(self.history.y) if self.history else 1
        self.work.breaks[0] = run["clock"]["end"] = run["clock"]["dt"] = dt
        run["memory"]["factored_h"] = 0
        columns = []
        for disturbance in np.eye(depth * n).reshape(-1, depth, n):
            run["clock"]["t"] = 0
            run["output"]["rows"] = 0
            run["ending"]["code"] = Ending.RUNNING
            run["memory"]["f_known"] = False
            run["memory"]["steps_since_restart"] = depth
            self.work.y[:] = disturbance[0]
            if self.history:
                self.history.y[:-1] = disturbance[1:]
                self.history.f[:-1] = disturbance[1:] @ self.jacobian.T
            self.march()
            finished = run["ending"]["code"] == Ending.FINISHED
            after = self.work.y if finished else self.work.y * np.nan
            columns.append(np.append(after, disturbance[:-1]))
        return np.array(columns).T
