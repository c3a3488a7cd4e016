"""Subclasses of SciPy's `OdeSolver`, as plain functions that take the steps they are told to."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.user_code import Rhs, accepted, named_options
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.functions import PLAIN
from testbench.usercode.steppers.results import Layout, Pick
from testbench.usercode.steppers.roles import roles_for

_ANY_ERROR = 1e100
_ALWAYS = {"self", "fun", "t0", "y0", "t_bound", "vectorized"}


def is_scipy_solver(thing: object) -> bool:
    if not isinstance(thing, type):
        return False
    from scipy.integrate import OdeSolver

    return issubclass(thing, OdeSolver)


def _options(solver: type, role: str, value: Any) -> dict[str, Any]:
    names = named_options(solver) - _ALWAYS
    return {name: value for name in names if role in roles_for(name)[: 1 + (role == "h")]}


def _held(solver: type, f: Rhs, t: float, y: Floats, h: float, steps: int) -> Floats:
    """Steps of exactly h, with tolerances that no step can fail."""
    options = _options(solver, "h", abs(h) * (1 + 1e-9 * (steps == 1)))
    options |= {"first_step": abs(t + h - t), "rtol": 1.0, "atol": _ANY_ERROR}
    run = solver(f, t, y, t + steps * h, **accepted(solver, options))
    for _ in range(steps):
        run.step()
    if abs(run.t - t - steps * h) > 1e-6 * abs(h) + 4 * np.spacing(abs(t)):
        raise ArithmeticError("it did not take the step that was asked for")
    return run.y


def _one_step(solver: type, f: Rhs, t: float, y: Floats, h: float) -> Floats:
    return _held(solver, f, t, y, h, 1)


def as_step(solver: type) -> Callable[..., Floats] | None:
    """If starting it afresh for each step gives the method itself.

    That is not so if it remembers earlier steps, or solves its stages only to the tolerance.
    """

    def f(t: float, y: Floats) -> Floats:
        return np.sin(t + y)

    with suppress(Exception):
        start = afresh = np.array([0.5])
        for i in range(12):  # past any starter
            afresh = _one_step(solver, f, i / 2, afresh, 0.5)
        forgets = np.allclose(afresh, _held(solver, f, 0, start, 0.5, 12), rtol=0, atol=1e-13)
        if forgets and "jac" not in named_options(solver):
            return partial(_one_step, solver)
    return None


def as_loop(solver: type) -> Callable[..., Any] | None:
    """One object for a whole run, if it can be told its step."""

    def loop(f: Rhs, t0: float, y: Floats, h: float, n: int, tol: float, jac: Any) -> Any:
        options = _options(solver, "h", h) | _options(solver, "n", n)
        options |= accepted(solver, {"rtol": tol, "atol": tol, "jac": jac})
        run = solver(f, t0, y, t0 + n * h, **options)
        rows = [(t0, y.copy())]
        # Its clock may fall short of the end by round-off, and leave a sliver of a step.
        while run.status == "running" and run.t < t0 + (n - 1e-6) * h:
            if message := run.step():
                raise ArithmeticError(message)
            rows.append((run.t, np.copy(run.y)))
        return rows

    return loop if _options(solver, "h", 0) or _options(solver, "n", 0) else None


def as_solve_ivp(solver: type, adaptive: bool) -> tuple[Callable[..., Any], Form]:
    """A function that drives it to the end of a span as `solve_ivp` does, and its form."""
    from scipy.integrate import OdeSolution

    def solve(
        f: Rhs, span: tuple[float, float], y: Floats, rtol: float, atol: float, jac: Any,
        h: float = 0, dense_output: bool = False,
    ) -> SimpleNamespace:  # fmt: skip
        options = accepted(solver, {"rtol": rtol, "atol": atol, "jac": jac})
        if h:
            options |= _options(solver, "h", abs(h))
            options |= _options(solver, "n", round(abs((span[1] - span[0]) / h)))
        run = solver(f, span[0], y, span[1], **options)
        times, states, pieces = [span[0]], [np.copy(run.y)], []
        while run.status == "running":
            if message := run.step():
                raise ArithmeticError(message)
            times.append(run.t)
            states.append(np.copy(run.y))
            pieces += [run.dense_output()] if dense_output else []
        return SimpleNamespace(t=times, y=states, sol=pieces and OdeSolution(times, pieces))

    roles = {
        name: name for name in ["f", "span", "y", "rtol", "atol", "jac"] + ["h"] * (not adaptive)
    }
    layout = Layout("fields", (Pick("t", "t"), Pick("y", "y")))
    return solve, Form(roles, {}, PLAIN, "array", layout=layout)


def attempt_of(solver: type, f: Rhs, tolerance: float) -> None:
    """For `pairs.recover_pair`."""
    options = {"rtol": tolerance, "atol": tolerance, "first_step": 0.125}
    with suppress(Exception):
        run = solver(f, 0.0, np.zeros(1), 8.0, **accepted(solver, options))
        while run.status == "running":
            run.step()
