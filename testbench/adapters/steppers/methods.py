"""A user's stepper or SciPy solver as a `Method`, to stand wherever a built-in one can."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from testbench.adapters.steppers.calling import Stepper
from testbench.adapters.steppers.loading import load_object
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.probing import recognise, recover_tableau, swinging, tangled
from testbench.diagnosis.tableaus import resembled
from testbench.methods.rules import Control, Method, ScipySolver, StepFunction
from testbench.results.findings import Why
from testbench.solvers.ode.user_code import (
    Rhs,
    StepFailed,
    SteppedSolver,
    accepted,
    contained,
    named_options,
)

_STEP_OPTIONS = ("h", "dt", "step", "step_size", "first_step", "max_step")
_ANY_ERROR = 1e100
_PROBES = [(swinging, [0.8, -0.5], 0.1), (tangled, [0.8, -0.5, 0.3], 0.07)]
_PROBES += _PROBES[:1]
_PROBE_STEPS = 12
"""Past the start-up of any multistep method."""
_LEAKS = Why(
    "keeps-state",
    "The same run gave two results, so it keeps something that can't be put back, or is random. "
    "Give a class or a factory that makes a new stepper.",
)


def user_method(given: Any) -> Method:
    name, thing = load_object(given)
    solver = thing if _is_scipy_solver(thing) else None
    with contained():
        if solver and not _can_be_stepped(solver):
            adaptive = ScipySolver(solver, "jac" in named_options(solver))
            return Method(name, "user", None, adaptive, "a SciPy solver", Control())
        stepper = Stepper(name, partial(_one_step, solver) if solver else thing)
        rule = _with_memory(stepper)
        tableau = None if rule.remembers else recover_tableau(rule.afresh)
        known = (
            resembled(tableau) if tableau else None if rule.remembers else recognise(rule.afresh)
        )
    rule = replace(rule, tableau=tableau, meant=known.rule if known else None)
    order, about = (known.order, f"{known.title}. {known.remark}") if known else (None, "")
    if solver and "rtol" in named_options(solver):
        stepped = SteppedSolver(**vars(rule), solver=solver)
        return Method(name, "user", order, stepped, about.rstrip(". "), Control())
    return Method(name, "user", order, rule, about.rstrip(". "))


def _with_memory(stepper: Stepper) -> StepFunction:
    """Find out by trying whether it keeps anything from one step, or one run, to the next."""

    def runs(between_steps: bool) -> list[Floats]:
        found = []
        for f, start, h in _PROBES:
            t, y = 0.0, np.array(start)
            with suppress(InputError, StepFailed):
                for _ in range(_PROBE_STEPS):
                    t, y = t + h, stepper(f, t, y, h)
                    stepper.reset() if between_steps else None
            stepper.reset()
            found.append(y)
        return found

    def same(ours: list[Floats], theirs: list[Floats]) -> bool:
        # An iteration that starts from its last answer differs by its tolerance.
        return np.allclose(np.hstack(ours), np.hstack(theirs), rtol=0, atol=1e-9, equal_nan=True)

    fresh = runs(False)
    remembers = not same(fresh, runs(True))
    stepper.restores = False
    stepper.restores = not (same(fresh, runs(False)) and (stepper.made or not remembers))
    stepper.reset()
    doubt = None if same(fresh[:1], fresh[-1:]) else _LEAKS
    return StepFunction(stepper, stepper.reset, remembers=remembers and not doubt, doubt=doubt)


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
