"""Recovering an explicit Runge–Kutta stepper's coefficients by watching how it calls f.

The i-th call of f is answered with the i-th unit vector. The state passed to each later call then
spells out a row of A, its time gives c, and the result gives b. One further component starts at 1
and has no slope, to show that y itself is carried through.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.methods.known import KNOWN, Known, tableau_step
from testbench.methods.rules import Splitting, Tableau
from testbench.methods.tableau_file import MAX_STAGES
from testbench.solvers.ode.user_code import Rhs, Step, StepFailed

SAME = 1e-11


class _TooManyCalls(BaseException):
    """Not an Exception, so that it gets past a stepper's own handlers."""


@dataclass(frozen=True)
class _Trace:
    """A row for each call of f, and a last one for the result."""

    times: Floats
    slopes: Floats
    carried: Floats


def _trace(step: Step, t: float, h: float) -> _Trace | None:
    times: list[float] = []
    states: list[Floats] = []
    units = np.eye(MAX_STAGES + 1)

    def f(time: float, y: Floats) -> Floats:
        if len(times) == MAX_STAGES:
            raise _TooManyCalls
        states.append(np.array(y, float).reshape(len(units)))
        times.append(float(time))
        return units[len(times) - 1].copy()

    with suppress(_TooManyCalls, StepFailed, InputError):
        result = step(f, t, units[-1], h)
        rows = np.array([*states, result])
        if times and np.isfinite(rows).all() and not rows[:, len(times) : -1].any():
            return _Trace((np.array(times) - t) / h, rows[:, : len(times)] / h, rows[:, -1])
    return None


def tangled(t: float, y: Floats) -> Floats:
    return np.array([np.sin(y[1] + t) - y[2], y[0] * y[2] + np.cos(2 * t), t * y[1] - y[0] ** 2])


def swinging(t: float, y: Floats) -> Floats:
    return np.array([y[1], -np.sin(y[0]) - y[0] ** 2])


def _agree(step: Step, other: Step, f: Rhs, y: list[float], tolerance: float) -> bool:
    with suppress(StepFailed, InputError):
        return all(
            np.abs(step(f, t, np.array(y), h) - other(f, t, np.array(y), h)).max() <= tolerance
            for t, h in [(0.7, 0.31), (-0.4, 0.17)]
        )
    return False


def recover_tableau(step: Step) -> Tableau | None:
    """None unless the coefficients found also reproduce its steps on a nonlinear problem."""
    trace = _trace(step, 0, 1)
    if trace is None:
        return None
    rows = trace.slopes.tolist()
    tableau = Tableau(rows[:-1], rows[-1], trace.times.tolist())
    reproduced = _agree(
        step, lambda *given: tableau_step(tableau, *given), tangled, [0.8, -0.5, 0.3], SAME
    )
    return tableau if reproduced else None


def malformations(step: Step) -> list[str]:
    """What keeps a stepper that is shaped like a Runge–Kutta method from being one."""
    plain, shorter, later = _trace(step, 0, 1), _trace(step, 0, 0.5), _trace(step, 4, 1)
    if not (
        plain and shorter and later and len({len(x.times) for x in (plain, shorter, later)}) < 2
    ):
        return []
    places = [f"the state given to call {i} of f" for i in range(1, len(plain.times) + 1)]
    faults = []
    for i, place in enumerate([*places, "the result"]):
        if abs(plain.carried[i] - 1) > SAME:
            faults.append(f"In {place}, y is multiplied by {plain.carried[i]:.6g}: start from y.")
        for j in np.flatnonzero(np.abs(plain.slopes[i] - shorter.slopes[i]) > SAME)[:1]:
            faults.append(f"In {place}, k{j + 1} is not multiplied by h exactly once.")
    moved = np.abs([shorter.times - plain.times, later.times - plain.times]).max(axis=0)
    for i in np.flatnonzero(moved > SAME).tolist():
        faults.append(f"The time given to call {i + 1} of f is not t plus a fixed fraction of h.")
    return faults


def recognise(step: Step) -> Known | None:
    """The known method whose steps it takes, for those that have no explicit tableau."""
    for known in KNOWN:

        def other(f: Rhs, t: float, y: Floats, h: float, known: Known = known) -> Floats:
            return known.step(f, t, y, h, {0: 1})

        if isinstance(known.rule, Splitting):
            if _agree(step, other, swinging, [0.8, -0.5], SAME):
                return known
        elif known.rule.implicit and _agree(step, other, tangled, [0.8, -0.5, 0.3], 1e-7):
            return known
    return None


def habits(step: Step, unguarded: Callable[..., Any]) -> list[str]:
    """Slips of Python rather than of numerics. `unguarded` is the user's own function."""
    y = np.array([0.8, -0.5])
    try:
        stepped = step(swinging, 1.0, y, 0.01)
        unguarded(swinging, 1.0, given := y.copy(), 0.01)
    except Exception:  # the runs have told of it
        return []
    if np.array_equal(stepped, y):
        return ["It returns y unchanged: return the new y."]
    if np.array_equal(stepped, np.round(stepped)):
        return ["It returns whole numbers: see that its arrays hold floats."]
    if not (np.array_equal(given, y) or np.array_equal(given, stepped)):
        return ["It changes y on the way: `z = y` makes no copy, so `z += …` changes both."]
    return []
