"""Steppers written in Python, run through the same loop and event search as the compiled ones."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import format_user_exception
from testbench.methods.rules import Method, ScipySolver
from testbench.methods.user_rules import StepFunction
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.callbacks import C_FUNCTION
from testbench.solvers.ode.compiled.manual import begin_step, end_step
from testbench.solvers.ode.compiled.state import DENSE_TERMS, Ending, Events, Workspace
from testbench.solvers.ode.interpreter import Interpreter, as_python
from testbench.solvers.ode.steppers import dense_basis
from testbench.solvers.ode.user_code import (
    StepFailed,
    SteppedSolver,
    guarding_user_code,
    supported_options,
)

MAX_CALLS_PER_STEP = 100_000
"""One step may call f this often, besides the calls for a Jacobian.

An iteration that takes more is never going to end.
"""
_NODES = (1 - np.cos(np.pi * np.arange(DENSE_TERMS + 1) / DENSE_TERMS)) / 2
"""The Chebyshev points in θ at which a SciPy solver's interpolant is read."""
_TO_DENSE = np.linalg.inv(dense_basis(_NODES[1:], DENSE_TERMS))
"""The matrix that takes changes of state at those points to the terms of `Workspace.dense`."""


class PythonStepper:
    """Drives a Python stepper. A subclass takes the steps; alone it gives a user's loop its f.

    Only the stepper's own time and evaluations are counted, not those of the loop around it.
    """

    def __init__(self, method: Method, work: Workspace, events: Events) -> None:
        self.method, self.work, self.events = method, work, events
        self.n = len(work.y)
        self.evaluations = 0
        self.max_evaluations = math.inf
        self.pause_after = math.inf
        self.failure: str | None = None
        """Why the stepper's own step failed, if that ended the run."""
        self.interpolant_gap = 0.0
        """See `Solution.interpolant_gap`."""
        self.argument, self.result = np.zeros(2 * self.n), np.zeros(self.n)
        self.state = self.argument[: self.n]
        self.pointers = [array.ctypes.data for array in (self.argument, work.p, self.result)]
        self.use(None)
        self.time_bounds = -np.inf, np.inf
        """f is evaluated between these times, which keeps it on one side of a break point."""
        self.tracks_undefined = bool(work.run["control"]["tracks_undefined"])

    def use(self, interpreter: Interpreter | None) -> None:
        """Run the loop round the steps in this interpreter, or with None as compiled code."""
        work, events = self.work, self.events
        begin, end = begin_step, end_step
        self.rhs: Callable[..., None] = C_FUNCTION(int(work.run["functions"]["rhs"]))
        self.rhs_arguments: Sequence[object] = self.pointers
        if interpreter:
            work, events = interpreter.work, interpreter.events
            begin, end = as_python(begin_step), as_python(end_step)
        if interpreter and not self.work.run["functions"]["rhs"]:
            self.rhs, self.rhs_arguments = interpreter.rhs, (self.state, self.result)
        self.begin_step, self.end_step = partial(begin, work), partial(end, work, events)

    def f(self, t: float, y: ArrayLike) -> Floats:
        """Return the case's slopes in a new array, and count the call."""
        self.evaluations += 1
        if self.evaluations > self.max_evaluations:
            raise StepFailed(run_sentences.too_many_calls(self.method.name))
        self.state[...] = y
        earliest, latest = self.time_bounds
        if not earliest <= t <= latest:
            t = min(max(t, earliest), latest)
        self.rhs(t, *self.rhs_arguments)
        if (
            self.tracks_undefined
            and not math.isfinite(self.result @ self.result)
            and np.isfinite(y).all()
        ):
            self.work.undefined[0], self.work.undefined[1:] = t, y
        return self.result.copy()

    def step(self) -> None:
        """Take one step into `work.y_new`."""
        raise NotImplementedError

    def close(self) -> None:
        """Leave nothing behind for the next run."""

    def march(self) -> float:
        """Step until the run ends or `pause_after` seconds are used, and return the seconds."""
        run = self.work.run
        seconds = 0.0
        paused = False
        clock, ending = run["clock"], run["ending"]
        run["control"]["pause_at"] = 2**62
        with guarding_user_code(self.method.name, self.method.rule.timeout):
            try:
                while seconds < self.pause_after and self.begin_step():
                    self.time_bounds = float(clock["earliest"]), float(clock["latest"])
                    started = time.perf_counter()
                    self.step()
                    seconds += time.perf_counter() - started
                    if not ending["code"]:
                        self.end_step()
                paused = not ending["code"]
            finally:
                if not paused:
                    self.close()
        run["counts"]["evaluations"] = self.evaluations
        return seconds


class _FunctionStepper(PythonStepper):
    """Drives a user's function that takes one step of a given size."""

    last_h: float | None = None

    def __init__(self, method: Method, work: Workspace, events: Events) -> None:
        super().__init__(method, work, events)
        assert isinstance(method.rule, StepFunction)
        self.rule = method.rule
        self.clock, self.memory = work.run["clock"], work.run["memory"]

    def close(self) -> None:
        self.rule.reset()

    def step(self) -> None:
        t, h, y = float(self.clock["t"]), float(self.clock["h"]), self.work.y
        # As for a built-in method, an event or a new step size voids what the stepper remembers.
        if self.last_h and (h != self.last_h or self.memory["steps_since_restart"] == 0):
            self.rule.reset()
        self.last_h = h
        self.max_evaluations = self.evaluations + MAX_CALLS_PER_STEP + 1000 * self.n
        try:
            y_new = self.rule.step(self.f, t, y.copy(), h)
        except ArithmeticError as error:
            y_new = y * np.nan
            self.failure = str(error)
        self.work.y_new[:] = np.ravel(y_new)
        if self.failure or math.isfinite(np.add.reduce(self.work.y_new)):
            return
        if np.isfinite(self.result).all():  # otherwise the equations are at fault
            self.failure = run_sentences.result_not_finite()


class _ScipyStepper(PythonStepper):
    """Drives a solver with the interface of SciPy's `OdeSolver`, which chooses its own steps."""

    solver: Any = None

    def __init__(
        self, method: Method, work: Workspace, events: Events, scipy_options: dict[str, Any]
    ) -> None:
        import scipy.integrate

        super().__init__(method, work, events)
        assert isinstance(method.rule, ScipySolver | SteppedSolver)
        solver_class: Any = method.rule.solver
        self.solver_class = (
            getattr(scipy.integrate, solver_class)
            if isinstance(solver_class, str)
            else solver_class
        )
        control = work.run["control"]
        options: dict[str, Any] = {
            name: float(control[name]) for name in ("rtol", "atol", "max_step")
        }
        if work.weights.max() > 1:
            options["atol"] *= work.weights
        jacobian = {"jac": self.jacobian} if method.implicit else {}
        self.options = supported_options(
            self.solver_class, {**options, **jacobian, **scipy_options}
        )
        self.jvp = C_FUNCTION(int(work.run["functions"]["jvp"]))

    def jacobian(self, t: float, y: Floats) -> Floats:
        """Return the exact Jacobian, from its product with each unit vector."""
        self.work.run["counts"]["jacobians"] += 1
        matrix = np.empty((self.n, self.n))
        self.state[...] = y
        for j, direction in enumerate(np.eye(self.n)):
            self.argument[self.n :] = direction
            self.jvp(t, *self.pointers)
            matrix[:, j] = self.result
        return np.nan_to_num(matrix, posinf=0, neginf=0)  # Newton's method forgives a poor entry

    def step(self) -> None:
        try:
            self._advance()
        except Exception as error:
            if self.method.portable:
                raise
            raise InputError(f"{self.method.name} raised {format_user_exception(error)}.") from None

    def _advance(self) -> None:
        """Take one step. The solver is made anew after a reset, or for a new time to stop at."""
        work, clock = self.work, self.work.run["clock"]
        t, limit = float(clock["t"]), float(clock["limit"])
        if work.run["memory"]["steps_since_restart"] == 0 or self.solver.t_bound != limit:
            size = min(float(clock["proposed_size"]), abs(limit - t))
            clock["proposed_size"] = 0
            first = supported_options(self.solver_class, {"first_step": size}) if size else {}
            self.solver = self.solver_class(
                self.f, t, work.y.copy(), limit, **self.options, **first
            )
        try:
            self.solver.step()
        except (ArithmeticError, ValueError, RuntimeError):
            if np.isfinite(self.result).all() and np.abs(self.argument).max() < 1e100:
                raise
            self.solver.status = "failed"
        if self.solver.status == "failed" or self.solver.t == t:
            work.y_new[:] = self.result
            work.run["ending"]["code"] = Ending.STEP_UNDERFLOW
            return
        clock["t_new"], clock["h"] = self.solver.t, self.solver.t - t
        work.y_new[:] = self.solver.y
        if work.run["output"]["wants_dense"]:
            with suppress(NotImplementedError):  # without one of its own it gets the loop's cubic
                self._fit_interpolant(self.solver.dense_output()(t + _NODES * clock["h"]).T)

    def _fit_interpolant(self, values: Floats) -> None:
        """Fit `work.dense` to the states at `_NODES`, whose first and last are the step's ends."""
        work, control = self.work, self.work.run["control"]
        ends = [work.y, work.y_new]
        allowed = control["atol"] + control["rtol"] * np.abs(ends).max(axis=0)
        self.interpolant_gap = max(
            self.interpolant_gap, float((np.abs(values[[0, -1]] - ends) / allowed).max())
        )
        values[-1] = work.y_new
        work.dense[:] = _TO_DENSE @ (values[1:] - work.y)
        work.run["output"]["terms"] = DENSE_TERMS


def python_stepper_for(
    method: Method, work: Workspace, events: Events, scipy_options: dict[str, Any] | None = None
) -> PythonStepper:
    """Return the driver for a method in Python. A SciPy solver also gets `scipy_options`."""
    chooses_steps = isinstance(method.rule, SteppedSolver) and work.run["control"]["rtol"] > 0
    if chooses_steps or isinstance(method.rule, ScipySolver):
        return _ScipyStepper(method, work, events, scipy_options or {})
    return _FunctionStepper(method, work, events)
