"""A user's stepper or SciPy solver as a `Method`, to stand wherever a built-in one can."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from testbench.adapters.steppers.calling import Stepper
from testbench.adapters.steppers.loading import load_object
from testbench.base.arrays import Floats
from testbench.diagnosis.probing import recognise, recover_tableau
from testbench.diagnosis.tableaus import order_of
from testbench.methods.rules import Control, Method, ScipySolver, StepFunction
from testbench.solvers.ode.user_code import Rhs, SteppedSolver, accepted, contained, named_options

_STEP_OPTIONS = ("h", "dt", "step", "step_size", "first_step", "max_step")
_ANY_ERROR = 1e100


def user_method(given: Any) -> Method:
    name, thing = load_object(given)
    solver = thing if _is_scipy_solver(thing) else None
    with contained():
        if solver and not _can_be_stepped(solver):
            rule = ScipySolver(solver, "jac" in named_options(solver))
            return Method(name, "user", None, rule, "a SciPy solver", Control())
        stepper = Stepper(name, partial(_one_step, solver) if solver else thing)
        tableau = recover_tableau(stepper)
        known = None if tableau else recognise(stepper)
    order = (order_of(tableau) or None) if tableau else known.order if known else None
    if solver and "rtol" in named_options(solver):
        stepped = SteppedSolver(stepper, tableau, solver=solver)
        return Method(name, "user", order, stepped, "a SciPy solver", Control())
    return Method(name, "user", order, StepFunction(stepper, tableau), "a Python stepper")


def _is_scipy_solver(thing: object) -> bool:
    if not isinstance(thing, type):
        return False
    from scipy.integrate import OdeSolver

    return issubclass(thing, OdeSolver)


def _held(solver: type, f: Rhs, t: float, y: Floats, h: float, steps: int) -> Floats:
    """Steps of exactly h, with tolerances that no step can fail."""
    options = dict.fromkeys(_STEP_OPTIONS, abs(h) * (1 + 1e-9 * (steps == 1)))
    options |= {"first_step": abs(t + h - t), "rtol": 1.0, "atol": _ANY_ERROR}
    run = solver(f, t, y, t + steps * h, **accepted(solver, options))
    for _ in range(steps):
        run.step()
    if abs(run.t - t - steps * h) > 1e-6 * abs(h) + 4 * np.spacing(abs(t)):
        raise ArithmeticError("it did not take the step that was asked for")
    return run.y


def _one_step(solver: type, f: Rhs, t: float, y: Floats, h: float) -> Floats:
    return _held(solver, f, t, y, h, 1)


def _can_be_stepped(solver: type) -> bool:
    """Whether starting it afresh for each step gives the method itself.

    That is not so if it remembers earlier steps, or solves its stages only to the tolerance.
    """

    def f(t: float, y: Floats) -> Floats:
        return np.sin(t + y)

    with suppress(Exception):
        start = np.array([0.5])
        afresh = _one_step(solver, f, 0.5, _one_step(solver, f, 0, start, 0.5), 0.5)
        forgets = np.allclose(afresh, _held(solver, f, 0, start, 0.5, 2), rtol=0, atol=1e-13)
        return forgets and "jac" not in named_options(solver)
    return False
