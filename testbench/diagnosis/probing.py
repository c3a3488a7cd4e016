"""Recovering a one-step solver's coefficients by watching how it calls f.

One call of f is answered with 1, and all others with 0. The state passed to each later call then
has one entry of A, and the result has one of b. The times of the calls give c.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.methods.equations import Equations
from testbench.methods.known import KnownMethod, tableau_step
from testbench.methods.known_implicit import KNOWN_IMPLICIT
from testbench.methods.rules import SolverRequirements, Tableau
from testbench.methods.tableau_file import MAX_STAGES
from testbench.methods.user_rules import StepFunction
from testbench.sentences import slips as slip_sentences
from testbench.solvers.ode.user_code import Rhs, Step, StepFailed

SAME_STEP_TOLERANCE = 1e-11
"""Two explicit steps, or two of their coefficients, are the same if they agree to this."""
IMPLICIT_STEP_TOLERANCE = 1e-7
"""Two implicit steps need only agree to this, since their equations are solved only so well."""
NOISE_PROBE_STEP = 0.125
"""This is the step with which a solver's response to noise and rounding is measured."""
FAINT_NOISE = 1e-12
"""Noise of this size in f is far under the last digit of single precision."""
LOUD_NOISE = 1e-5
"""Noise of this size in f is well over the last digit of single precision."""
MAX_DIFFERENCE_INCREMENT = 1e-4
"""A finite difference with a larger increment is a fault, and sets no floor."""
MAX_STATE_ROUNDING = 2e-10
"""Shares of y that are typed with ten digits add up to 1 within this. More is a fault."""
RESTING_STEPS = 32
"""In a run of this many steps, a multistep method's starter counts for little."""


class StopProbe(BaseException):
    """Raised by f to end a run. It is no Exception, so that it gets past a solver's handlers."""


def _coupled_rhs(t: float, y: Floats) -> Floats:
    """Return the slope of a forced nonlinear system of three equations."""
    return np.array([np.sin(y[1] + t) - y[2], y[0] * y[2] + np.cos(2 * t), t * y[1] - y[0] ** 2])


def _scalar_rhs(t: float, y: Floats) -> Floats:
    """Return the slope of one forced nonlinear equation."""
    y = np.asarray(y)  # a solver may hand over a list
    return np.sin(3 * y + t) - t * y**2


def oscillator_rhs(t: float, y: Floats) -> Floats:
    """Return the slope of a nonlinear oscillator, whose state is a position and its velocity."""
    return np.array([y[1], -np.sin(y[0]) - y[0] ** 2])


def oscillator_start() -> Floats:
    """Return a new array with the state from which that oscillator starts."""
    return np.array([0.8, -0.5])


def probe_problem(needs: SolverRequirements) -> tuple[Rhs, Floats]:
    """Return f and the initial state of the hardest problem that such a solver can be given."""
    if needs.mechanical:
        return oscillator_rhs, oscillator_start()
    f = _scalar_rhs if needs.scalar else _coupled_rhs
    start = np.array([0.8] if needs.scalar else [0.8, -0.5, 0.3])
    if needs.autonomous:
        return (lambda t, y: f(0.7, y)), start
    return f, start


def exact_jacobian(f: Rhs, t: float, y: Floats) -> Floats:
    """Return ∂f/∂y of an analytic f to round-off, by a complex step."""
    return np.array([f(t, y + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(y))]).T


def steps_agree(
    step: Step, other: Step, f: Rhs, y: Floats, tolerance: float = SAME_STEP_TOLERANCE
) -> bool:
    """Return whether two steppers give the same result, at two times and sizes of step."""
    with suppress(StepFailed, InputError):
        return all(
            np.abs(step(f, t, y.copy(), h) - other(f, t, y.copy(), h)).max() <= tolerance
            for t, h in [(0.7, 0.31), (-0.4, 0.17)]
        )
    return False


@dataclass(frozen=True)
class CallTrace:
    """What one step passed to f, and what it returned."""

    times: Floats
    """The time of each call of f."""
    states: Floats
    """The state at each call, followed by the result."""


def trace_calls(
    run: Callable[[Rhs], Floats], answer: Callable[[int, Floats], Floats]
) -> CallTrace | None:
    """Return what a run passes to an f that gives `answer(index of the call, state)`.

    Return None if the run fails, never calls f, calls it too often, or is not finite.
    """
    times: list[float] = []
    states: list[Floats] = []

    def f(time: float, y: Floats) -> Floats:
        if len(times) == MAX_STAGES:
            raise StopProbe
        states.append(np.array(y, float).ravel())
        times.append(float(time))
        return answer(len(times) - 1, states[-1])

    with suppress(StopProbe, StepFailed, InputError, ValueError):
        result = run(f)
        rows = np.array([*states, result])
        if times and np.isfinite(rows).all():
            return CallTrace(np.array(times), rows)
    return None


def impulse_responses(
    run: Callable[[Rhs], Floats], answer: Callable[[float, Floats], Floats]
) -> Floats | None:
    """Return the states of a step when each call of f in turn gets an impulse of 1.

    f gives `answer(impulse, state)`, where the impulse is 0 in all other calls. The result is
    indexed by call, component and the call that got the 1. It is None if the calls vary in number.
    """

    def response_to(chosen: int) -> CallTrace | None:
        return trace_calls(run, lambda call, y: answer(1.0 if call == chosen else 0.0, y))

    first = response_to(0)
    if not first:
        return None
    calls = len(first.times)
    traces = [first, *map(response_to, range(1, calls))]
    states = [trace.states for trace in traces if trace and len(trace.times) == calls]
    return np.stack(states, axis=-1) if len(states) == calls else None


@dataclass(frozen=True)
class _Stages:
    """The coefficients of one step, where each state is y_shares[i]·y + h·slope_shares[i]·k.

    The shares have a row for each call of f, and a last one for the result.
    """

    times: Floats
    """The time of each call of f, in steps after t."""
    slope_shares: Floats
    y_shares: Floats


def _probe_stages(step: Step, t: float, h: float) -> _Stages | None:
    """Return the coefficients that a step from t of size h shows, if it can be traced."""
    at_rest = trace_calls(lambda f: step(f, t, np.ones(1), h), lambda call, y: np.zeros(1))
    responses = impulse_responses(
        lambda f: step(f, t, np.zeros(1), h), lambda impulse, y: np.array([impulse])
    )
    if not at_rest or responses is None or len(responses) != len(at_rest.states):
        return None
    return _Stages((at_rest.times - t) / h, responses[:, 0] / h, at_rest.states[:, 0])


def recover_tableau(step: Step, needs: SolverRequirements = SolverRequirements()) -> Tableau | None:  # noqa: B008
    """Return the stepper's tableau, or None unless it gives its steps on a nonlinear problem."""
    stages = None if needs.mechanical else _probe_stages(step, 0, 1)
    if not stages:
        return None
    *rows, weights = stages.slope_shares.tolist()
    tableau = Tableau(rows, weights, [] if needs.autonomous else stages.times.tolist())

    def recovered_step(f: Rhs, t: float, y: Floats, h: float) -> Floats:
        return tableau_step(tableau, f, t, y, h)

    # The system's Jacobian has a zero diagonal, which is all that some implicit steps look at.
    problems = probe_problem(needs), probe_problem(replace(needs, scalar=True))
    return tableau if all(steps_agree(step, recovered_step, *each) for each in problems) else None


def _is_linear_in_stages(step: Step, needs: SolverRequirements) -> bool:
    """Return whether the shares that probing finds for one step give it on a nonlinear problem."""
    f, y = probe_problem(needs)
    t, h = 0.7, 0.31
    stages = _probe_stages(step, t, h)
    if not stages:
        return False
    slopes = np.zeros((len(stages.times), len(y)))
    for i, time in enumerate(stages.times):
        slopes[i] = f(t + h * time, stages.y_shares[i] * y + h * stages.slope_shares[i] @ slopes)
    predicted = stages.y_shares[-1] * y + h * stages.slope_shares[-1] @ slopes
    with suppress(StepFailed, InputError):
        return bool(np.abs(step(f, t, y.copy(), h) - predicted).max() <= SAME_STEP_TOLERANCE)
    return False


def malformed_stages(step: Step, needs: SolverRequirements) -> list[str]:
    """Say what keeps a stepper that is shaped like a Runge–Kutta method from being one."""
    if needs.mechanical or not _is_linear_in_stages(step, needs):
        return []
    unit = _probe_stages(step, 0, 1)
    halved = _probe_stages(step, 0, 0.5)
    later = _probe_stages(step, 4, 1)
    if not (unit and halved and later and len(unit.times) == len(halved.times) == len(later.times)):
        return []
    faults = []
    for i, call in enumerate([*range(1, len(unit.times) + 1), None]):
        # In an exponential method the shares are functions of h by design, and not its powers.
        y_share = unit.y_shares[i]
        is_scaled = abs(y_share - 1) > SAME_STEP_TOLERANCE
        if is_scaled and np.isclose(halved.y_shares[i], [y_share, y_share / 2]).any():
            faults.append(slip_sentences.scaled_y(call, y_share))
        shares = unit.slope_shares[i]
        with_wrong_powers = np.outer([2, 0.5], shares)  # what h⁰ and h² give at half the step
        has_wrong_power = np.isclose(halved.slope_shares[i], with_wrong_powers, 1e-9, 0).any(axis=0)
        misscaled = np.flatnonzero(has_wrong_power & (np.abs(shares) > SAME_STEP_TOLERANCE))
        if len(misscaled):
            faults.append(slip_sentences.misscaled_slope(call, int(misscaled[0]) + 1))
    time_changes = np.abs([halved.times - unit.times, later.times - unit.times]).max(axis=0)
    for i in np.flatnonzero(time_changes > SAME_STEP_TOLERANCE).tolist():
        faults.append(slip_sentences.malformed_time(i + 1))
    return faults


def _noise_gain(step: Step, needs: SolverRequirements, noise: float) -> float:
    """Return how many times a step magnifies noise in f. A plain sum of slopes gives about 1."""
    f, y = probe_problem(needs)
    t, h = 0.7, NOISE_PROBE_STEP
    calls = count(1)

    def noisy_f(time: float, state: Floats) -> Floats:
        slope = f(time, state)
        return slope + noise * np.cos(next(calls) ** 2 + np.arange(slope.size))

    # Only the solver's own differences count, so those that it is handed are free of noise.
    quiet = Equations(f, partial(exact_jacobian, f), lambda time, state: 0 * state)
    with suppress(StepFailed, InputError):
        change = step(replace(quiet, f=noisy_f), t, y.copy(), h) - step(quiet, t, y.copy(), h)
        return float(np.abs(change).max() / (noise * h))
    return 1.0


@dataclass(frozen=True)
class Arithmetic:
    """What limits the precision of a stepper's results."""

    is_single: bool = False
    """Whether it works in single precision."""
    increment: float | None = None
    """About the increment of its finite differences of f, if it takes any."""


def probe_arithmetic(step: Step, needs: SolverRequirements) -> Arithmetic:
    """Find whether a stepper works in single precision, or takes finite differences.

    Single precision swallows faint noise and passes on louder. A difference quotient magnifies
    noise by the step over its increment, in proportion, where an iteration that merely stops one
    turn sooner or later does not.
    """
    if _rounds_time_to_single(step, needs):
        return Arithmetic(is_single=True)
    gain = _noise_gain(step, needs, FAINT_NOISE)
    fainter_gain = _noise_gain(step, needs, FAINT_NOISE / 10)
    if gain == 0:
        return Arithmetic(is_single=_noise_gain(step, needs, LOUD_NOISE) > 0.01)
    is_proportional = gain / 2 < fainter_gain < 2 * gain
    increment = NOISE_PROBE_STEP / gain
    if is_proportional and increment <= MAX_DIFFERENCE_INCREMENT:
        return Arithmetic(increment=increment)
    return Arithmetic()


def probe_state_rounding(rule: StepFunction) -> float:
    """Return the fraction by which a step changes a state at rest, if rounding can explain that.

    A method in Shu and Osher's form, or a multistep one, takes a mean of several states. If the
    shares miss 1 in their last digit, every step errs the same way, however short it is.
    """
    start = np.zeros_like(probe_problem(rule.needs)[1])
    start[0] = 1
    with suppress(StepFailed, InputError), np.errstate(all="ignore"):
        _, rows = rule.march(lambda t, y: np.zeros(len(start)), 0.0, start, 1 / 64, RESTING_STEPS)
        change = float(abs(rows[-1, 0] - 1)) / RESTING_STEPS
        if EPSILON / 2 < change <= MAX_STATE_ROUNDING:  # less is any solver's round-off
            return change
    return 0.0


def _rounds_time_to_single(step: Step, needs: SolverRequirements) -> bool:
    """Return whether it tells neighbouring 32-bit values of t or of h apart, and nothing closer."""
    f, y = probe_problem(needs)
    t, h = 0.75, NOISE_PROBE_STEP

    def differs_at(other_t: float, other_h: float) -> bool:
        return not np.array_equal(step(f, other_t, y.copy(), other_h), step(f, t, y.copy(), h))

    same_single = 1 + SINGLE_EPSILON / 64
    next_single = 1 + 2 * SINGLE_EPSILON
    with suppress(StepFailed, InputError):
        rounds_t = differs_at(t * next_single, h) and not differs_at(t * same_single, h)
        rounds_h = differs_at(t, h * next_single) and not differs_at(t, h * same_single)
        return rounds_t or rounds_h
    return False


def recognise_implicit(
    step: Step,
    needs: SolverRequirements = SolverRequirements(),  # noqa: B008
) -> KnownMethod | None:
    """Return the known implicit method whose steps the stepper takes, if there is one."""
    for known in KNOWN_IMPLICIT:

        def known_step(f: Rhs, t: float, y: Floats, h: float, known: KnownMethod = known) -> Floats:
            return known.step(f, t, y, h, {})

        if steps_agree(step, known_step, *probe_problem(needs), IMPLICIT_STEP_TOLERANCE):
            return known
    return None
