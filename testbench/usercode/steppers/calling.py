"""Calling a user's solver in its own form, as a plain step or a plain loop."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tracebacks import where_raised
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.entry import STEPS, Entry
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.functions import adapted, classified, jacobian, packed
from testbench.usercode.steppers.results import Layout, Returned
from testbench.usercode.steppers.roles import ENDS, FUNCTIONS, is_loop
from testbench.usercode.steppers.state import Checkpoint

BLOWN_UP = 1e30
ITERATED = 1e-12, 1e-12
"""The tolerances of a solver with fixed steps, which can only be for its iterations."""
MOST_ITERATIONS = 50
MASS = 1.0
EASY_STEPS = 12
"""A run that any starter fits into."""
MOST_TRIES = 10**6
Tolerances = tuple[float, float]


class Caller:
    """The solver gets copies, and what it returns is copied, so it may change or reuse either."""

    def __init__(self, entry: Entry, form: Form, checkpoint: Checkpoint) -> None:
        self.entry, self.form, self._checkpoint = entry, form, checkpoint
        roles = set(form.roles.values())
        holds_state = any(form.roles.get(x.name) in ("y", "x") for x in entry.early)
        self.driven = holds_state and (entry.method in STEPS or not is_loop(roles))
        """It keeps the state itself, and is asked for one step after another."""
        self.loops = is_loop(roles) or self.driven or entry.yields
        self._told_start = form.has("t0", "span", "times")
        """If not, its own clock begins at 0."""
        self._times = [x for x in form.roles.items() if x[1] in ("t0", "t1")]
        self._states = [x for x in form.roles.items() if x[1] in ("y", "x", "v", "slope")]
        self.restores = True
        """False once it is known to need none, which spares its own logs and counters."""
        self.tolerances = ITERATED
        self.reset()

    def reset(self) -> None:
        if self.restores:
            self._checkpoint.restore()
        self._owner: Any = None
        self._setting: object = None
        self._slope: Floats | None = None

    def with_constants(self, constants: Mapping[str, Any]) -> "Caller":
        """Another caller, which passes these in place of what their roles would give."""
        form = replace(self.form, constants={**self.form.constants, **constants})
        other = Caller(self.entry, form, self._checkpoint)
        other.restores = self.restores
        return other

    def clock_offset(self, start: float) -> float:
        """How far the solver's own clock is behind, in a call that begins at `start`."""
        return 0.0 if self._told_start else start

    @property
    def _layout(self) -> Layout:
        assert self.form.layout
        return self.form.layout

    def invoke(
        self, f: Rhs, t: float, y: Floats, h: float, n: float, tolerances: Tolerances
    ) -> Returned:
        """One call, with a new object if it needs one. `n` is whole if the solver takes a count."""
        if self._setting != (setting := (f, h, n, tolerances)):
            self._setting, self._values = setting, self._lasting(f, t, y, h, n, tolerances)
        values, half = self._values, len(y) // 2
        for name, role in self._times:
            start = t if self._told_start else 0.0
            values[name] = start if role == "t0" else start + n * h
        states = {}
        for name, role in self._states:
            if role == "slope":
                part = (
                    f(t, y)[half * self.form.mechanical :] if self._slope is None else self._slope
                )
            else:
                part = y if role == "y" else y[:half] if role == "x" else y[half:]
            values[name] = states[role] = packed(part, self.form.container)
        if self._owner is None:
            self._owner = self.entry.made(values)
        value = self.entry.call(self._owner, values)
        if hasattr(value, "__next__"):  # it may yield one array again and again, and never end
            most = None if self.form.has(*ENDS, "n", "times") else round(n) + 1
            value = [copy.deepcopy(x) for x in islice(value, most)]
        return Returned(value, self._owner, states)

    def _lasting(
        self, f: Rhs, t: float, y: Floats, h: float, n: float, tolerances: Tolerances
    ) -> dict[str, Any]:
        """The arguments that stay the same through a run."""
        form, start, (rtol, atol) = self.form, t if self._told_start else 0.0, tolerances
        known = form.arguments is not None
        by_role = {
            "span": (start, start + n * h),
            "duration": n * h,
            "times": start + h * np.arange(n + 1) if form.has("times") else None,
            "h": h,
            "n": n + bool(form.points),
            "tol": rtol,
            "rtol": rtol,
            "atol": atol,
            "hmax": abs(n * h) / 4,
            "hmin": 1e-14 * abs(n * h),
            "most": MOST_ITERATIONS if form.has("h", "n") else MOST_TRIES,
            "jac": jacobian(f, form, t, t - start),
            "mass": MASS,
            "args": (),
            "size": len(y) // (1 + form.mechanical),
        }
        function = adapted(f, form, t, y, t - start) if known else self._spy(f, t, y, start)
        by_role |= dict.fromkeys(FUNCTIONS, function)
        return {name: by_role.get(role) for name, role in form.roles.items()} | {**form.constants}

    def _spy(self, f: Rhs, t: float, y: Floats, start: float) -> Callable[..., Any]:
        """An f that learns from its first call how it is called."""
        learnt: Callable[..., Any] | None = None

        def function(*ordered: Any, **named: Any) -> Any:
            nonlocal learnt
            if self.form.arguments is None:
                passed = dict(enumerate(ordered)) | named
                arguments = classified(
                    passed, self.form, start, y, [MASS, *self.form.constants.values()]
                )
                # A lone step that is told no time can only pass a dummy.
                timed = self.loops or self.form.has("t0", "span")
                self.form = replace(
                    self.form, arguments=[x for x in arguments if timed or x[1] != "t"]
                )
            learnt = learnt or adapted(f, self.form, t, y, t - start)
            return learnt(*ordered, **named)

        return function

    def step(self, f: Rhs, t: float, y: Floats, h: float) -> Floats:
        if not self.loops:
            return self.whole_step(f, t, y, h)[1]
        for n in (1, 2):  # a loop may leave out its last row
            times, states = self.loop(f, t, y, h, n)
            for row in np.flatnonzero(np.abs(times - t - h) <= 1e-6 * abs(h)):
                return states[row]
        raise StepFailed(f"{self.entry.name} gives no row after one step")

    def whole_step(
        self, f: Rhs, t: float, y: Floats, h: float, tolerances: Tolerances | None = None
    ) -> tuple[float, Floats, Returned]:
        """With the time that it reached, and all else that it returned."""
        given = tolerances or self.tolerances
        return self._guarded(lambda h, _: self.unguarded_step(f, t, y, h, given), y, h)

    def unguarded_step(
        self, f: Rhs, t: float, y: Floats, h: float, tolerances: Tolerances, n: int = 1
    ) -> tuple[float, Floats, Returned]:
        """As `whole_step`, passing on whatever the solver raises. It is one of `n` steps."""
        returned, layout = self.invoke(f, t, y, h, n, tolerances), self._layout
        times, states = self._read(returned, len(y), 1)
        if layout.slope is not None:
            self._slope = layout.spares(returned)[layout.slope]
        reached = t + h if times is None else times[0] + self.clock_offset(t)
        return reached, states[0] + y if layout.change else states[0], returned

    def loop(
        self, f: Rhs, t: float, y: Floats, h: float, n: int, tolerances: Tolerances | None = None
    ) -> tuple[Floats, Floats]:
        def run(h: float, n: int) -> tuple[Floats, Floats]:
            self.reset()
            try:
                return self._rows(f, t, y, h, n, tolerances or self.tolerances)
            finally:
                self.reset()

        return self._guarded(lambda step, easy: run(step, EASY_STEPS if easy else n), y, h)

    def _rows(
        self, f: Rhs, t: float, y: Floats, h: float, n: int, tolerances: Tolerances
    ) -> tuple[Floats, Floats]:
        if not self.driven:
            return self.timed_rows(self.invoke(f, t, y, h, n, tolerances), self._layout, t, y, h, n)
        rows = [y]
        for i in range(n):
            returned = self.invoke(f, t + i * h, rows[-1], h, n, tolerances)
            rows.append(self._read(returned, len(y), 1)[1][0])
        return t + h * np.arange(n + 1), np.array(rows)

    def timed_rows(
        self, returned: Returned, layout: Layout, t: float, y: Floats, h: float, n: int
    ) -> tuple[Floats, Floats]:
        """From the start on, whether or not it returned that."""
        times, states = self._read(returned, len(y), None, layout)
        if times is not None:
            times = times + self.clock_offset(t)
        elif layout.final:
            times = np.array([t + n * h])
        else:
            times = t + h * (np.arange(len(states)) + (not layout.initial))
        if abs(times[0] - t) <= 1e-9 * abs(h):
            return times, states
        return np.append(t, times), np.vstack([y, states])

    def _read(
        self, returned: Returned, size: int, count: int | None, layout: Layout | None = None
    ) -> tuple[Floats | None, Floats]:
        try:
            times, states = (layout or self._layout).read(returned, size)
            if count is None or len(states) == count:
                return times, states
        except ValueError:
            pass
        raise InputError(wrong_result(self.entry, returned, size, self.loops and not self.driven))

    def _guarded(self, call: Callable[[float, bool], Any], y: Floats, h: float) -> Any:
        """Failing at a step that is too large is a finding. Failing at any step is bad input."""
        try:
            return call(h, False)
        except (InputError, StepFailed):
            raise
        except (Exception, SystemExit) as error:
            cause = f"{self.entry.name} {went_wrong(error)}"
            if not isinstance(error, OverflowError) and np.abs(y).max() < BLOWN_UP:
                try:
                    call(h * (1e-4 if self.loops else 1e-9), True)
                except (Exception, SystemExit):
                    raise InputError(f"{cause}. {self.described(len(y))}") from None
            raise StepFailed(cause) from None

    def described(self, size: int) -> str:
        kinds = {"array": "a NumPy array", "list": "a list", "float": "a number"}
        size //= 1 + self.form.mechanical
        length = f", here of length {size}" * (self.form.container != "float")
        call = replace(self.form, layout=None, returns=()).written(self.entry.required)
        state = kinds[self.form.container] + length
        return f"It is called as {self.entry.name}({call}), where the state is {state}."

    def spoils_y(self, f: Rhs, t: float, y: Floats, h: float) -> bool:
        """Whether a step leaves the y that it was given neither as it was nor at its result."""
        if self.loops or self.form.container != "array":
            return False
        _, result, returned = self.whole_step(f, t, y, h)
        self.reset()
        by_role = returned.arguments
        after = by_role["y"] if "y" in by_role else np.append(by_role["x"], by_role["v"])
        return not np.all((after == y) | (after == result))


def went_wrong(error: BaseException) -> str:
    said = where_raised(error)
    return (
        f"tried to end the program, with {said}"
        if isinstance(error, SystemExit)
        else f"raised {said}"
    )


def wrong_result(entry: Entry, returned: Returned, size: int, loops: bool) -> str:
    value = returned.value
    shown = " ".join(repr(value).split())
    if shape := getattr(value, "shape", None):
        shown = f"an array of shape {shape}"
    wanted = "a row of states for each step, with or without times" if loops else "the new y"
    wanted += ", with both positions and velocities" * ("v" in returned.arguments)
    return f"{entry.name} returned {shown:.80}. Return {wanted}; a state has length {size} here."
