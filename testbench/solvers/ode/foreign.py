"""Steppers written in Python, run through the same loop and event search as the compiled ones."""

import math
import time
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import where_raised
from testbench.methods.rules import Method, ScipySolver, StepFunction
from testbench.solvers.ode.callbacks import FUNCTION
from testbench.solvers.ode.compiled.manual import begin_step, end_step
from testbench.solvers.ode.compiled.state import DENSE_TERMS, Ending, Events, Work
from testbench.solvers.ode.steppers import dense_basis
from testbench.solvers.ode.user_code import (
    StepFailed,
    SteppedSolver,
    accepted,
    contained,
)

MOST_CALLS = 100_000
"""Of f in one step, besides those for a Jacobian. An iteration that takes more will never end."""
_NODES = (1 - np.cos(np.pi * np.arange(DENSE_TERMS + 1) / DENSE_TERMS)) / 2
_TO_DENSE = np.linalg.inv(dense_basis(_NODES[1:], DENSE_TERMS))


class Foreign:
    """Only the stepper's own time and evaluations are counted, not those of the loop around it."""

    def __init__(self, method: Method, work: Work, events: Events) -> None:
        self.method, self.work, self.events = method, work, events
        self.n = len(work.y)
        self.evaluations, self.most = 0, math.inf
        self.failure = ""
        """What the stepper raised, if that ended the run."""
        self.gap = 0.0
        self.argument, self.result = np.zeros(2 * self.n), np.zeros(self.n)
        self.pointers = [array.ctypes.data for array in (self.argument, work.p, self.result)]
        self.rhs = FUNCTION(int(work.run["functions"]["rhs"]))
        self.fence = -np.inf, np.inf
        self.watched = bool(work.run["control"]["watched"])

    def f(self, t: float, y: Any) -> Floats:
        self.evaluations += 1
        if self.evaluations > self.most:
            raise StepFailed(f"{self.method.name} went on calling f, and was stopped")
        self.argument[: self.n] = y
        t = min(max(t, self.fence[0]), self.fence[1])
        self.rhs(t, *self.pointers)
        if self.watched and not math.isfinite(self.result @ self.result) and np.isfinite(y).all():
            self.work.undefined[0], self.work.undefined[1:] = t, y
        return self.result.copy()

    def step(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Leave nothing behind for the next run."""

    def march(self, pause_after: float) -> float:
        run, seconds, paused = self.work.run, 0.0, False
        clock, ending = run["clock"], run["ending"]
        run["control"]["pause"] = 2**62
        with contained(self.method.name, self.method.rule.timeout):
            try:
                while seconds < pause_after and begin_step(self.work):
                    self.fence = float(clock["earliest"]), float(clock["latest"])
                    started = time.perf_counter()
                    self.step()
                    seconds += time.perf_counter() - started
                    if ending["code"] == Ending.RUNNING:
                        end_step(self.work, self.events)
                paused = ending["code"] == Ending.RUNNING
            finally:
                if not paused:
                    self.close()
        run["counts"]["evaluations"] = self.evaluations
        return seconds


class _Function(Foreign):
    last_h = 0.0

    def __init__(self, method: Method, work: Work, events: Events) -> None:
        super().__init__(method, work, events)
        assert isinstance(method.rule, StepFunction)
        self.rule, self.clock, self.memory = method.rule, work.run["clock"], work.run["memory"]

    def close(self) -> None:
        self.rule.reset()

    def step(self) -> None:
        t, h, y = float(self.clock["t"]), float(self.clock["h"]), self.work.y
        # What it remembers is void after an event, or for another step, as a built-in's is.
        if self.last_h and (h != self.last_h or self.memory["history"] == 0):
            self.rule.reset()
        self.last_h, self.most = h, self.evaluations + MOST_CALLS + 1000 * self.n
        try:
            y_new = self.rule.step(self.f, t, y.copy(), h)
        except ArithmeticError as error:
            y_new, self.failure = y * np.nan, str(error)
        self.work.y_new[:] = np.ravel(y_new)
        if not (self.failure or math.isfinite(self.work.y_new.sum())):
            self.failure = "its result is not finite" * bool(np.isfinite(self.result).all())


class _Scipy(Foreign):
    solver: Any = None

    def __init__(self, method: Method, work: Work, events: Events, told: dict[str, Any]) -> None:
        import scipy.integrate

        super().__init__(method, work, events)
        assert isinstance(method.rule, ScipySolver | SteppedSolver)
        kind: Any = method.rule.solver
        self.kind = getattr(scipy.integrate, kind) if isinstance(kind, str) else kind
        control = work.run["control"]
        options: dict[str, Any] = {x: float(control[x]) for x in ("rtol", "atol", "max_step")}
        if work.weights.max() > 1:
            options["atol"] *= work.weights
        jacobian = {"jac": self.jacobian} if method.implicit else {}
        self.options = accepted(self.kind, {**options, **jacobian, **told})
        self.jvp = FUNCTION(int(work.run["functions"]["jvp"]))

    def jacobian(self, t: float, y: Floats) -> Floats:
        self.work.run["counts"]["jacobians"] += 1
        matrix = np.empty((self.n, self.n))
        self.argument[: self.n] = y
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
            raise InputError(f"{self.method.name} raised {where_raised(error)}.") from None

    def _advance(self) -> None:
        work, clock = self.work, self.work.run["clock"]
        t, limit = float(clock["t"]), float(clock["limit"])
        if work.run["memory"]["history"] == 0 or self.solver.t_bound != limit:
            size, clock["size"] = min(float(clock["size"]), abs(limit - t)), 0
            first = accepted(self.kind, {"first_step": size}) if size else {}
            self.solver = self.kind(self.f, t, work.y.copy(), limit, **self.options, **first)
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
                self._interpolant(self.solver.dense_output()(t + _NODES * clock["h"]).T)

    def _interpolant(self, values: Floats) -> None:
        """`values` are at the nodes, of which the first and the last are the ends of the step."""
        work, control, ends = self.work, self.work.run["control"], [self.work.y, self.work.y_new]
        allowed = control["atol"] + control["rtol"] * np.abs(ends).max(axis=0)
        self.gap = max(self.gap, float((np.abs(values[[0, -1]] - ends) / allowed).max()))
        values[-1] = work.y_new
        work.dense[:] = _TO_DENSE @ (values[1:] - work.y)
        work.run["output"]["terms"] = DENSE_TERMS


def foreign_stepper(
    method: Method, work: Work, events: Events, told: dict[str, Any] | None = None
) -> Foreign:
    """A SciPy solver is `told` these options besides the run's."""
    chooses_steps = isinstance(method.rule, SteppedSolver) and work.run["control"]["rtol"] > 0
    if chooses_steps or isinstance(method.rule, ScipySolver):
        return _Scipy(method, work, events, told or {})
    return _Function(method, work, events)
