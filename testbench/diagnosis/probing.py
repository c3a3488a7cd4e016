"""Recovering a one-step solver's coefficients by watching how it calls f.

One call of f is answered with 1, and all others with 0. The state passed to each later call then
has one entry of A, and the result has one of b. The times of the calls give c.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import numpy as np

from testbench.analysis.floor import SINGLE_EPSILON
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.methods.known import KNOWN, Known, tableau_step
from testbench.methods.rules import Needs, Splitting, Tableau
from testbench.methods.tableau_file import MAX_STAGES
from testbench.solvers.ode.user_code import Rhs, Step, StepFailed

SAME = 1e-11
ITERATED = 1e-7
"""An implicit step is solved only so well."""
GAIN_STEP = 0.125
FAINT, LOUD = 1e-12, 1e-5
"""Noise in f: far under the last digit of single precision, and well over it."""
LARGEST_INCREMENT = 1e-4
"""Of a difference. A larger one is a fault, and no floor."""


class Enough(BaseException):
    """Raised by f to end a run. Not an Exception, so that it gets past a solver's own handlers."""


def tangled(t: float, y: Floats) -> Floats:
    return np.array([np.sin(y[1] + t) - y[2], y[0] * y[2] + np.cos(2 * t), t * y[1] - y[0] ** 2])


def swinging(t: float, y: Floats) -> Floats:
    return np.array([y[1], -np.sin(y[0]) - y[0] ** 2])


def probe_for(needs: Needs) -> tuple[Rhs, Floats]:
    """The hardest problem that such a solver can be given, and its start."""
    if needs.mechanical:
        return swinging, np.array([0.8, -0.5])
    f = (lambda t, y: np.sin(3 * y + t) - t * y**2) if needs.scalar else tangled
    start = np.array([0.8] if needs.scalar else [0.8, -0.5, 0.3])
    return (lambda t, y: f(0.7, y)) if needs.autonomous else f, start


def agree(step: Step, other: Step, f: Rhs, y: Floats, tolerance: float = SAME) -> bool:
    with suppress(StepFailed, InputError):
        return all(
            np.abs(step(f, t, y.copy(), h) - other(f, t, y.copy(), h)).max() <= tolerance
            for t, h in [(0.7, 0.31), (-0.4, 0.17)]
        )
    return False


@dataclass(frozen=True)
class Trace:
    times: Floats
    """Of each call of f."""
    states: Floats
    """At each call, and last the result."""


def trace(run: Callable[[Rhs], Floats], answer: Callable[[int, Floats], Floats]) -> Trace | None:
    """What a run passes to an f that gives `answer(number of the call, state)`."""
    times: list[float] = []
    states: list[Floats] = []

    def f(time: float, y: Floats) -> Floats:
        if len(times) == MAX_STAGES:
            raise Enough
        states.append(np.array(y, float).ravel())
        times.append(float(time))
        return answer(len(times) - 1, states[-1])

    with suppress(Enough, StepFailed, InputError, ValueError):
        result = run(f)
        if times and np.isfinite(rows := np.array([*states, result])).all():
            return Trace(np.array(times), rows)
    return None


def responses(
    run: Callable[[Rhs], Floats], answer: Callable[[float, Floats], Floats]
) -> Floats | None:
    """By call, component and the call that was answered with 1. `answer` gets that 1, or a 0."""

    def to(j: int) -> Trace | None:
        return trace(run, lambda i, y: answer(float(i == j), y))

    if not (first := to(0)):
        return None
    found = [first, *map(to, range(1, len(first.times)))]
    states = [x.states for x in found if x and len(x.times) == len(found)]
    return np.stack(states, axis=-1) if len(states) == len(found) else None


@dataclass(frozen=True)
class _Stages:
    """A row for each call of f, and but for the times a last one for the result."""

    times: Floats
    slopes: Floats
    carried: Floats
    """The share of y itself."""


def _stages(step: Step, t: float, h: float) -> _Stages | None:
    still = trace(lambda f: step(f, t, np.ones(1), h), lambda i, y: np.zeros(1))
    moved = responses(lambda f: step(f, t, np.zeros(1), h), lambda unit, y: np.array([unit]))
    if not still or moved is None or len(moved) != len(still.states):
        return None
    return _Stages((still.times - t) / h, moved[:, 0] / h, still.states[:, 0])


def recover_tableau(step: Step, needs: Needs = Needs()) -> Tableau | None:  # noqa: B008
    """None unless the coefficients found also reproduce its steps on a nonlinear problem."""
    found = None if needs.mechanical else _stages(step, 0, 1)
    if not found:
        return None
    *rows, weights = found.slopes.tolist()
    tableau = Tableau(rows, weights, [] if needs.autonomous else found.times.tolist())
    reproduced = agree(step, lambda *given: tableau_step(tableau, *given), *probe_for(needs))
    return tableau if reproduced else None


def _predicts(step: Step, needs: Needs) -> bool:
    """Whether the shares that probing finds for one step give that step on a nonlinear problem."""
    (f, y), t, h = probe_for(needs), 0.7, 0.31
    if not (stages := _stages(step, t, h)):
        return False
    slopes = np.zeros((len(stages.times), len(y)))
    for i, time in enumerate(stages.times):
        slopes[i] = f(t + h * time, stages.carried[i] * y + h * stages.slopes[i] @ slopes)
    predicted = stages.carried[-1] * y + h * stages.slopes[-1] @ slopes
    with suppress(StepFailed, InputError):
        return bool(np.abs(step(f, t, y.copy(), h) - predicted).max() <= SAME)
    return False


def malformations(step: Step, needs: Needs) -> list[str]:
    """What keeps a stepper that is shaped like a Runge–Kutta method from being one."""
    if needs.mechanical or not _predicts(step, needs):
        return []
    plain, shorter, later = _stages(step, 0, 1), _stages(step, 0, 0.5), _stages(step, 4, 1)
    if not (
        plain and shorter and later and len({len(x.times) for x in (plain, shorter, later)}) < 2
    ):
        return []
    places = [f"the state given to call {i} of f" for i in range(1, len(plain.times) + 1)]
    faults = []
    for i, place in enumerate([*places, "the result"]):
        # In an exponential method the shares are functions of h by design, and not its powers.
        carried, shares = plain.carried[i], plain.slopes[i]
        if abs(carried - 1) > SAME and np.isclose(shorter.carried[i], [carried, carried / 2]).any():
            faults.append(f"In {place}, y is multiplied by {carried:.12g}: start from y.")
        as_power = np.isclose(shorter.slopes[i], np.outer([2, 0.5], shares), 1e-9, 0).any(axis=0)
        for j in np.flatnonzero(as_power & (np.abs(shares) > SAME))[:1]:
            faults.append(f"In {place}, k{j + 1} is not multiplied by h exactly once.")
    moved = np.abs([shorter.times - plain.times, later.times - plain.times]).max(axis=0)
    for i in np.flatnonzero(moved > SAME).tolist():
        faults.append(f"The time given to call {i + 1} of f is not t plus a fixed fraction of h.")
    return faults


def noise_gain(step: Step, needs: Needs, noise: float) -> float:
    """How many times a step magnifies noise of this size in f. A plain sum of slopes gives 1."""
    (f, y), t, h, calls = probe_for(needs), 0.7, GAIN_STEP, count(1)

    def noisy(time: float, state: Floats) -> Floats:
        slope = f(time, state)
        return slope + noise * np.cos(next(calls) ** 2 + np.arange(slope.size))

    with suppress(StepFailed, InputError):
        change = step(noisy, t, y.copy(), h) - step(f, t, y.copy(), h)
        return float(np.abs(change).max() / (noise * h))
    return 1.0


def arithmetic_of(step: Step, needs: Needs) -> tuple[bool, float]:
    """Whether it works in single precision, and the increment of any differences that it takes.

    Single precision swallows faint noise and passes on louder. A difference quotient magnifies
    noise by the step over its increment, in proportion, where an iteration that merely stops one
    turn sooner or later does not.
    """
    if _rounds_time_to_single(step, needs):
        return True, 0.0
    faint, fainter = (noise_gain(step, needs, noise) for noise in (FAINT, FAINT / 10))
    if faint == 0:
        return noise_gain(step, needs, LOUD) > 0.01, 0.0
    proportional = faint / 2 < fainter < 2 * faint
    increment = GAIN_STEP / faint
    return False, increment if proportional and increment <= LARGEST_INCREMENT else 0.0


def _rounds_time_to_single(step: Step, needs: Needs) -> bool:
    """Whether it tells neighbouring 32-bit values of t or of h apart, and nothing closer."""
    f, y = probe_for(needs)

    def differs(t: float, h: float) -> bool:
        return not np.array_equal(step(f, t, y.copy(), h), step(f, 0.75, y.copy(), GAIN_STEP))

    close, next_single = 1 + SINGLE_EPSILON / 64, 1 + 2 * SINGLE_EPSILON
    with suppress(StepFailed, InputError):
        in_t = differs(0.75 * next_single, GAIN_STEP) and not differs(0.75 * close, GAIN_STEP)
        in_h = differs(0.75, GAIN_STEP * next_single) and not differs(0.75, GAIN_STEP * close)
        return in_t or in_h
    return False


def recognise(step: Step, needs: Needs = Needs()) -> Known | None:  # noqa: B008
    """The implicit method whose steps it takes."""
    for known in KNOWN:
        rule = known.rule
        if isinstance(rule, Splitting) or not rule.implicit:
            continue

        def other(f: Rhs, t: float, y: Floats, h: float, known: Known = known) -> Floats:
            return known.step(f, t, y, h, {})

        if agree(step, other, *probe_for(needs), ITERATED):
            return known
    return None
