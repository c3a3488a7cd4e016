"""Calling a user's solver in its own form, as a plain step or a plain loop."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import format_user_exception
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.entry import STEP_METHODS, EntryPoint
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.functions import (
    adapt_derivatives,
    adapt_rhs,
    classify_rhs_arguments,
    right_hand_sides,
    to_container,
)
from testbench.usercode.steppers.results import Layout, SolverOutput
from testbench.usercode.steppers.roles import DERIVATIVE_ROLES, END_ROLES, make_a_loop

MAX_SANE_STATE = 1e30
"""A solver that fails on a larger state has blown up, and is not tried again with a tiny step."""
ITERATION_TOLERANCES = 1e-12, 1e-12
"""A solver with fixed steps gets this rtol and atol, which can only be for its iterations."""
MAX_ITERATIONS = 50
"""A solver with fixed steps gets this for the role `most`."""
MAX_ADAPTIVE_STEPS = 10**6
"""A solver that chooses its steps gets this for the role `most`."""
MASS = 1.0
"""A solver gets this for the role `mass`, so that a force is an acceleration."""
RETRY_STEPS = 12
"""A loop that failed is tried again with this many tiny steps, which any starter fits into."""

Tolerances = tuple[float, float]
"""An rtol and an atol."""
StepResult = tuple[float, Floats, SolverOutput]
"""The time that a step reached, the new state, and all that the solver returned."""
_Result = TypeVar("_Result")


class Caller:
    """Calls one solver in one form.

    The solver gets copies, and what it returns is copied, so it may change or reuse either.
    """

    def __init__(self, entry: EntryPoint, form: Form, checkpoint: Checkpoint) -> None:
        self.entry = entry
        self.form = form
        self._checkpoint = checkpoint
        takes_a_span = make_a_loop(set(form.roles.values()))
        made_with_state = any(
            form.roles.get(parameter.name) in ("y", "x") for parameter in entry.setup_parameters
        )
        self.holds_state = made_with_state and (entry.method in STEP_METHODS or not takes_a_span)
        """Whether the solver keeps the state itself, and is asked for one step after another."""
        self.runs_as_loop = takes_a_span or self.holds_state or entry.is_generator
        """Whether the solver is run a span at a time, and can't be given single steps."""
        self._takes_start_time = form.has("t0", "span", "times")
        """If it does not, the solver's own clock begins at 0."""
        self._takes_derivatives = form.has(*DERIVATIVE_ROLES)
        parameters = form.roles.items()
        self._time_parameters = [(name, role) for name, role in parameters if role in ("t0", "t1")]
        self._state_parameters = [
            (name, role) for name, role in parameters if role in ("y", "x", "v", "slope")
        ]
        self.restores_checkpoint = True
        """This is False for a solver that keeps nothing, which spares its own logs and counters."""
        self.tolerances = ITERATION_TOLERANCES
        self.reset()

    def reset(self) -> None:
        """Make the solver forget every step that it has taken."""
        if self.restores_checkpoint:
            self._checkpoint.restore()
        self._instance: Any = None
        self._run_key: object = None
        self._last_slope: Floats | None = None

    def with_constants(self, constants: Mapping[str, Any]) -> "Caller":
        """Return another caller, which passes these in place of what their roles would give."""
        form = replace(self.form, constants={**self.form.constants, **constants})
        other = Caller(self.entry, form, self._checkpoint)
        other.restores_checkpoint = self.restores_checkpoint
        return other

    def clock_offset(self, start: float) -> float:
        """Return how far the solver's own clock is behind, in a call that begins at `start`."""
        return 0.0 if self._takes_start_time else start

    @property
    def _layout(self) -> Layout:
        assert self.form.layout
        return self.form.layout

    def invoke(
        self, f: Rhs, t: float, y: Floats, h: float, n: float, tolerances: Tolerances
    ) -> SolverOutput:
        """Call the solver once, after making its object if it needs one.

        `n` is the number of steps, which must be an integer if the solver takes a count.
        """
        # A derivative that is passed no time is taken at the start of each step.
        run_key = f, h, n, tolerances, t if self._takes_derivatives else None
        if self._run_key != run_key:
            self._arguments = self._run_arguments(f, t, y, h, n, tolerances)
            self._run_key = run_key
        arguments = self._arguments
        start = t if self._takes_start_time else 0.0
        for name, role in self._time_parameters:
            arguments[name] = start if role == "t0" else start + n * h
        states = {}
        for name, role in self._state_parameters:
            part = y if role == "y" else self._part_of_state(role, f, t, y)
            arguments[name] = states[role] = to_container(part, self.form.container)
        if self._instance is None:
            self._instance = self.entry.instantiate(arguments)
        value = self.entry.call(self._instance, arguments)
        if hasattr(value, "__next__"):  # it may yield one array again and again, and never end
            max_rows = None if self.form.has(*END_ROLES, "n", "times") else round(n) + 1
            value = [copy.deepcopy(row) for row in islice(value, max_rows)]
        return SolverOutput(value, self._instance, states)

    def _part_of_state(self, role: str, f: Rhs, t: float, y: Floats) -> Floats:
        """Return the positions, the velocities or the slope at the start of a step."""
        half = len(y) // 2
        if role == "x":
            return y[:half]
        if role == "v":
            return y[half:]
        if self._last_slope is not None:
            return self._last_slope
        return f(t, y)[half:] if self.form.mechanical else f(t, y)

    def _run_arguments(
        self, f: Rhs, t: float, y: Floats, h: float, n: float, tolerances: Tolerances
    ) -> dict[str, Any]:
        """Return the arguments that stay the same through a run, by the parameters' names."""
        form = self.form
        start = t if self._takes_start_time else 0.0
        rtol, atol = tolerances
        by_role = {
            "span": (start, start + n * h),
            "duration": n * h,
            "times": start + h * np.arange(n + 1) if form.has("times") else None,
            "h": h,
            "n": n + 1 if form.counts_points else n,
            "tol": rtol,
            "rtol": rtol,
            "atol": atol,
            "hmax": abs(n * h) / 4,
            "hmin": 1e-14 * abs(n * h),
            "most": MAX_ITERATIONS if form.has("h", "n") else MAX_ADAPTIVE_STEPS,
            "mass": MASS,
            "args": (),
            "size": len(y) // 2 if form.mechanical else len(y),
        }
        for role, function in right_hand_sides(f, form, y).items():
            if form.arguments_of(role) is None:
                by_role[role] = self._learning_rhs(function, role, t, y, start)
            else:
                by_role[role] = adapt_rhs(function, form, t, y, t - start, role)
        if self._takes_derivatives:
            by_role |= adapt_derivatives(f, form, t, y, h, t - start)
        return {name: by_role.get(role) for name, role in form.roles.items()} | {**form.constants}

    def _learning_rhs(
        self, f: Rhs, role: str, t: float, y: Floats, start: float
    ) -> Callable[..., Any]:
        """Return an f that learns from its first call how the solver calls it."""
        learnt: Callable[..., Any] | None = None

        def function(*positional: Any, **keywords: Any) -> Any:
            nonlocal learnt
            if self.form.arguments_of(role) is None:
                passed = dict(enumerate(positional)) | keywords
                constants = [MASS, *self.form.constants.values()]
                arguments = classify_rhs_arguments(passed, self.form, start, y, constants)
                if not (self.runs_as_loop or self.form.has("t0", "span")):
                    # A lone step that is told no time can only pass a dummy.
                    arguments = [(key, meaning) for key, meaning in arguments if meaning != "t"]
                self.form = self.form.with_arguments(role, arguments)
            learnt = learnt or adapt_rhs(f, self.form, t, y, t - start, role)
            return learnt(*positional, **keywords)

        return function

    def step(self, f: Rhs, t: float, y: Floats, h: float) -> Floats:
        """Return the state after one step, whether the solver is a step or a loop."""
        if not self.runs_as_loop:
            return self.guarded_step(f, t, y, h)[1]
        for n in (1, 2):  # a loop may leave out its last row
            times, states = self.loop(f, t, y, h, n)
            after_one_step = np.flatnonzero(np.abs(times - t - h) <= 1e-6 * abs(h))
            if len(after_one_step):
                return states[after_one_step[0]]
        raise StepFailed(f"{self.entry.name} gives no row after one step")

    def guarded_step(
        self, f: Rhs, t: float, y: Floats, h: float, tolerances: Tolerances | None = None
    ) -> StepResult:
        """Take one step, and raise `StepFailed` or `InputError` for whatever the solver raises."""
        rtol_and_atol = tolerances or self.tolerances
        return self._guard(lambda h, _: self.unguarded_step(f, t, y, h, rtol_and_atol), y, h, 1)

    def unguarded_step(
        self, f: Rhs, t: float, y: Floats, h: float, tolerances: Tolerances, n: int = 1
    ) -> StepResult:
        """Take one step of a run of `n`, and pass on whatever the solver raises."""
        returned = self.invoke(f, t, y, h, n, tolerances)
        layout = self._layout
        times, states = self._read(returned, layout, len(y), one_row=True)
        if layout.slope_key is not None:
            self._last_slope = layout.extra_outputs(returned)[layout.slope_key]
        reached = t + h if times is None else times[0] + self.clock_offset(t)
        new_y = states[0] + y if layout.is_increment else states[0]
        return reached, new_y, returned

    def loop(
        self, f: Rhs, t: float, y: Floats, h: float, n: int, tolerances: Tolerances | None = None
    ) -> tuple[Floats, Floats]:
        """Return the times and the states of a run of n steps, from a fresh start."""

        def run(h: float, n: int) -> tuple[Floats, Floats]:
            self.reset()
            try:
                return self._unguarded_loop(f, t, y, h, n, tolerances or self.tolerances)
            finally:
                self.reset()

        return self._guard(run, y, h, n)

    def _unguarded_loop(
        self, f: Rhs, t: float, y: Floats, h: float, n: int, tolerances: Tolerances
    ) -> tuple[Floats, Floats]:
        if not self.holds_state:
            returned = self.invoke(f, t, y, h, n, tolerances)
            return self.rows_from_start(returned, self._layout, t, y, h, n)
        rows = [y]
        for i in range(n):
            returned = self.invoke(f, t + i * h, rows[-1], h, n, tolerances)
            _, states = self._read(returned, self._layout, len(y), one_row=True)
            rows.append(states[0])
        return t + h * np.arange(n + 1), np.array(rows)

    def rows_from_start(
        self, returned: SolverOutput, layout: Layout, t: float, y: Floats, h: float, n: int
    ) -> tuple[Floats, Floats]:
        """Return a run's times and states, with the start even if the solver left that out."""
        times, states = self._read(returned, layout, len(y), one_row=False)
        if times is not None:
            times = times + self.clock_offset(t)
        elif layout.final_state_only:
            times = np.array([t + n * h])
        else:
            first_step = 0 if layout.includes_start else 1
            times = t + h * (first_step + np.arange(len(states)))
        if abs(times[0] - t) <= 1e-9 * abs(h):
            return times, states
        return np.append(t, times), np.vstack([y, states])

    def _read(
        self, returned: SolverOutput, layout: Layout, size: int, one_row: bool
    ) -> tuple[Floats | None, Floats]:
        """Return any times and the states in a result, or raise `InputError` if it has none."""
        try:
            times, states = layout.read(returned, size)
            if not one_row or len(states) == 1:
                return times, states
        except ValueError:
            pass
        expects_rows = self.runs_as_loop and not self.holds_state
        raise InputError(describe_wrong_result(self.entry, returned, size, expects_rows))

    def _guard(self, call: Callable[[float, int], _Result], y: Floats, h: float, n: int) -> _Result:
        """Return `call(h, n)`, and if the solver raises, find out whether the step is to blame.

        Failing at a step that is too large is a finding, and raises `StepFailed`. Failing at a tiny
        step too is bad input.
        """
        try:
            return call(h, n)
        except (InputError, StepFailed):
            raise
        except (Exception, SystemExit) as error:
            cause = f"{self.entry.name} {describe_exception(error)}"
            if not isinstance(error, OverflowError) and np.abs(y).max() < MAX_SANE_STATE:
                try:
                    call(h * (1e-4 if self.runs_as_loop else 1e-9), RETRY_STEPS)
                except (Exception, SystemExit):
                    raise InputError(f"{cause}. {self.describe_call(len(y))}") from None
            raise StepFailed(cause) from None

    def describe_call(self, size: int) -> str:
        """Return a sentence that shows how the solver is called on a state of this length."""
        length = size // 2 if self.form.mechanical else size
        if self.form.container == "float":
            state = "a number"
        elif self.form.container == "list":
            state = f"a list, here of length {length}"
        else:
            state = f"a NumPy array, here of length {length}"
        arguments = replace(self.form, layout=None, returns=()).as_text(self.entry.required)
        return (
            f"The solver is called as {self.entry.name}({arguments}), where the state is {state}."
        )

    def overwrites_y(self, f: Rhs, t: float, y: Floats, h: float) -> bool:
        """Return whether a step leaves the y that it got neither as it was nor at its result."""
        if self.runs_as_loop or self.form.container != "array":
            return False
        _, result, returned = self.guarded_step(f, t, y, h)
        self.reset()
        passed = returned.arguments
        after = passed["y"] if "y" in passed else np.append(passed["x"], passed["v"])
        return not np.all((after == y) | (after == result))


def describe_exception(error: BaseException) -> str:
    """Return what a solver did in raising this, as the rest of a sentence."""
    if isinstance(error, SystemExit):
        return f"tried to end the program, with {format_user_exception(error)}"
    return f"raised {format_user_exception(error)}"


def describe_wrong_result(
    entry: EntryPoint, returned: SolverOutput, size: int, expects_rows: bool
) -> str:
    """Return a message that shows a result with no states in it, and says what to return."""
    shown = " ".join(repr(returned.value).split())
    if shape := getattr(returned.value, "shape", None):
        shown = f"an array of shape {shape}"
    expected = (
        "a row of states for each step, with or without times" if expects_rows else "the new y"
    )
    if "v" in returned.arguments:
        expected += ", with both positions and velocities"
    return f"{entry.name} returned {shown:.80}. Return {expected}; a state has length {size} here."
