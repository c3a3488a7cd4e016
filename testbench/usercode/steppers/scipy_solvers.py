"""Subclasses of SciPy's `OdeSolver`, as plain functions that take the steps they are told to."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.user_code import Rhs, named_options, supported_options
from testbench.usercode.steppers.estimates import FIRST_STEP, SPAN_IN_STEPS
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.functions import PLAIN_RHS_ARGUMENTS
from testbench.usercode.steppers.memory import PROBE_STEPS
from testbench.usercode.steppers.results import Block, Layout
from testbench.usercode.steppers.roles import roles_for

_ACCEPT_ALL_ATOL = 1e100
"""No step fails this absolute tolerance."""
_BASE_PARAMETERS = {"self", "fun", "t0", "y0", "t_bound", "vectorized"}
"""Every `OdeSolver` takes these, so they are not its options."""


def is_scipy_solver(solver: object) -> bool:
    """Return whether this is a subclass of `OdeSolver`. SciPy is imported only for a class."""
    if not isinstance(solver, type):
        return False
    from scipy.integrate import OdeSolver

    return issubclass(solver, OdeSolver)


def _step_options(solver: type, h: float) -> dict[str, float]:
    """Return h for each option whose name suggests a step, or a bound such as `max_step`."""
    names = named_options(solver) - _BASE_PARAMETERS
    return {name: h for name in names if "h" in roles_for(name)[:2]}


def _count_options(solver: type, steps: int) -> dict[str, float]:
    """Return the number of steps for each option whose name suggests one."""
    names = named_options(solver) - _BASE_PARAMETERS
    return {name: steps for name in names if "n" in roles_for(name)[:1]}


def _take_fixed_steps(solver: type, f: Rhs, t: float, y: Floats, h: float, steps: int) -> Floats:
    """Return the state after steps of exactly h, with tolerances that no step can fail."""
    options = _step_options(solver, abs(h) * (1 + 1e-9) if steps == 1 else abs(h))
    options |= {"first_step": abs(t + h - t), "rtol": 1.0, "atol": _ACCEPT_ALL_ATOL}
    instance = solver(f, t, y, t + steps * h, **supported_options(solver, options))
    for _ in range(steps):
        instance.step()
    if abs(instance.t - t - steps * h) > 1e-6 * abs(h) + 4 * np.spacing(abs(t)):
        raise ArithmeticError("the solver did not take the step that was asked for")
    if instance.nlu:
        raise ArithmeticError("the solver is implicit, and solves its stages only to the tolerance")
    return instance.y


def _one_step(solver: type, f: Rhs, t: float, y: Floats, h: float) -> Floats:
    return _take_fixed_steps(solver, f, t, y, h, 1)


def as_step(solver: type) -> Callable[..., Floats] | None:
    """Return `step(f, t, y, h)`, if starting the solver afresh for each step gives its method.

    That is not so if it remembers earlier steps, or solves its stages only to the tolerance.
    """

    def f(t: float, y: Floats) -> Floats:
        return np.sin(t + y)

    h = 0.5
    with suppress(Exception):
        start = restarted = np.array([0.5])
        for i in range(PROBE_STEPS):
            restarted = _one_step(solver, f, i * h, restarted, h)
        in_one_run = _take_fixed_steps(solver, f, 0, start, h, PROBE_STEPS)
        has_no_memory = np.allclose(restarted, in_one_run, rtol=0, atol=1e-13)
        if has_no_memory and "jac" not in named_options(solver):
            return partial(_one_step, solver)
    return None


def as_loop(solver: type) -> Callable[..., list[tuple[float, Floats]]] | None:
    """Return a loop that keeps one object for a run, if the solver can be told its step."""

    def loop(
        f: Rhs, t0: float, y: Floats, h: float, n: int, tol: float, jac: Callable[..., Any]
    ) -> list[tuple[float, Floats]]:
        options = _step_options(solver, h) | _count_options(solver, n)
        options |= supported_options(solver, {"rtol": tol, "atol": tol, "jac": jac})
        instance = solver(f, t0, y, t0 + n * h, **options)
        rows = [(t0, y.copy())]
        # Its clock may fall short of the end by round-off, and leave a sliver of a step.
        while instance.status == "running" and instance.t < t0 + (n - 1e-6) * h:
            if message := instance.step():
                raise ArithmeticError(message)
            rows.append((instance.t, np.copy(instance.y)))
        return rows

    return loop if _step_options(solver, 0) or _count_options(solver, 0) else None


def as_solve_ivp(solver: type, adaptive: bool) -> tuple[Callable[..., SimpleNamespace], Form]:
    """Return a function that drives the solver over a span as `solve_ivp` does, and its form."""
    from scipy.integrate import OdeSolution

    def solve(
        f: Rhs,
        span: tuple[float, float],
        y: Floats,
        rtol: float,
        atol: float,
        jac: Callable[..., Any],
        h: float | None = None,
        dense_output: bool = False,
    ) -> SimpleNamespace:
        start, end = span
        options = supported_options(solver, {"rtol": rtol, "atol": atol, "jac": jac})
        if h:
            options |= _step_options(solver, abs(h))
            options |= _count_options(solver, round(abs((end - start) / h)))
        instance = solver(f, start, y, end, **options)
        times = [start]
        states = [np.copy(instance.y)]
        pieces = []
        while instance.status == "running":
            if message := instance.step():
                raise ArithmeticError(message)
            times.append(instance.t)
            states.append(np.copy(instance.y))
            if dense_output:
                pieces.append(instance.dense_output())
        return SimpleNamespace(
            t=times, y=states, sol=OdeSolution(times, pieces) if pieces else None
        )

    roles = {name: name for name in ["f", "span", "y", "rtol", "atol", "jac"]}
    if not adaptive:
        roles["h"] = "h"
    layout = Layout("fields", (Block("t", "t"), Block("y", "y")))
    return solve, Form(roles, {}, PLAIN_RHS_ARGUMENTS, "array", layout=layout)


def run_pair_probe(solver: type, f: Rhs, tolerance: float) -> None:
    """Run the solver on one equation from t = 0 and y = 0, as `recover_pair` needs."""
    options = {"rtol": tolerance, "atol": tolerance, "first_step": FIRST_STEP}
    end = FIRST_STEP * SPAN_IN_STEPS
    with suppress(Exception):
        instance = solver(f, 0.0, np.zeros(1), end, **supported_options(solver, options))
        while instance.status == "running":
            instance.step()
