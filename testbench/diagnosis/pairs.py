"""Recovering an embedded pair from an adaptive solver's first step, and judging its estimate.

The estimate is hidden inside the solver, but it decides whether that step is taken again. So the
weight of a stage in it is found from how large the stage may be, before the step is rejected.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import significant, simplest_within
from testbench.diagnosis.probing import StopProbe
from testbench.methods.known import KNOWN_PAIRS, KnownMethod, drop_unused_stages
from testbench.methods.rules import Tableau
from testbench.methods.tableau_file import MAX_STAGES
from testbench.methods.trees import attained_order, first_failure
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences.coefficients import Difference
from testbench.solvers.ode.user_code import Rhs, StepFailed

AdaptiveProbe = Callable[[Rhs, float], object]
"""Runs the solver on one equation from t = 0 and y = 0, with one number as rtol and atol."""

TINY_SLOPE = 2.0**-40
"""No estimate rejects a step for this slope, and division by it is exact."""
BISECTION_TOLERANCE = 1e-12
"""The solver is given this tolerance while the largest slope that it accepts is sought."""
MIN_SLOPE = 1e-16
"""That search starts from this lower end."""
MAX_SLOPE = 1e8
"""That search starts from this upper end."""
BISECTIONS = 36
"""This many halvings of the logarithm's range leave the slope known to about 1e-9 of itself."""
WEIGHT_PRECISION = 1e-7
"""A weight of the estimate is found only this well: the scale of errors moves with the state."""
CHECKED_STEPS = 8
"""A recovered tableau must predict this many steps after the first on a nonlinear problem."""
MAX_CHECKED_CALLS = 250
"""That run ends after this many calls of f, which are enough for some steps to be rejected."""
CHECKED_TOLERANCE = 1e-8
"""That run has this tolerance."""


@dataclass(frozen=True)
class _Calls:
    """The time and the state of each call of f."""

    times: Floats
    states: Floats


def _record_calls(
    probe: AdaptiveProbe, slope: Callable[[int, float, float], float], tolerance: float, count: int
) -> _Calls:
    """Return the first `count` calls of an f that gives `slope(index of the call, t, y)`."""
    times: list[float] = []
    states: list[float] = []

    def f(t: float, y: Floats) -> Floats:
        times.append(float(t))
        states.append(float(np.ravel(y)[0]))
        if len(times) >= count:
            raise StopProbe
        return np.array([slope(len(times) - 1, times[-1], states[-1])])

    with suppress(StopProbe, StepFailed, InputError):
        probe(f, tolerance)
    return _Calls(np.array(times), np.array(states))


def _calls_with_slopes(
    probe: AdaptiveProbe, slopes: Mapping[int, float], tolerance: float, count: int
) -> _Calls:
    """Return the first calls of an f that gives these slopes by index, and otherwise 0."""
    return _record_calls(probe, lambda index, t, y: slopes.get(index, 0.0), tolerance, count)


def recover_pair(probe: AdaptiveProbe) -> Tableau | None:
    """Return the solver's tableau, or None if it is no explicit Runge–Kutta method.

    The error estimate is found up to a factor, and only if it is a plain sum of the stages.
    """
    first = _calls_with_slopes(probe, {0: TINY_SLOPE}, 1, MAX_STAGES)
    calls = len(first.times)
    if calls < 3:
        return None
    # After the first step the state stays as it is, and the time goes on.
    is_at_result = np.abs(first.states - first.states[-1]) <= 1e-14 * abs(first.states[-1])
    result_call = np.flatnonzero(~is_at_result).max(initial=0) + 1
    h = first.times[min(result_call, calls - 1)]
    is_past_step = np.abs(first.times[result_call:] - h) > 1e-9 * h
    stages = int(result_call + np.argmax(np.append(is_past_step, True)))
    if not (stages < calls and h > 0):
        return None
    columns = [first.states[:stages]]
    for stage in range(1, stages):
        # The first call keeps its slope too, since the solver may divide by an estimate of zero.
        other = _calls_with_slopes(probe, {0: TINY_SLOPE, stage: TINY_SLOPE}, 1, stages + 1)
        if len(other.times) <= stages or not np.array_equal(other.times[:-1], first.times[:stages]):
            return None
        columns.append(other.states[:stages] - columns[0])
    shares = np.array(columns).T / (h * TINY_SLOPE)
    rows = [
        [simplest_within(share, 1e-14 * max(1, abs(share))) for share in row]
        for row in shares.tolist()
    ]
    weights = rows[result_call]
    times = [simplest_within(time, 1e-14) for time in (first.times[:stages] / h).tolist()]
    if not _predicts_steps(probe, drop_unused_stages(Tableau(rows, weights, times))):
        return None
    errors = _recover_error_weights(probe, times)
    if errors is None:
        return drop_unused_stages(Tableau(rows, weights, times))
    return drop_unused_stages(Tableau(rows, weights, times, [errors.tolist()]), with_estimate=True)


def _nonlinear_slope(t: float, y: float) -> float:
    return 1 + math.sin(3 * y + 2 * t)


def _predicts_steps(probe: AdaptiveProbe, tableau: Tableau) -> bool:
    """Return whether the solver's first steps on a nonlinear problem are those of this tableau.

    A multistep solver can pass for a tableau until it raises its order, a few steps in.
    """
    calls = _record_calls(
        probe, lambda index, t, y: _nonlinear_slope(t, y), CHECKED_TOLERANCE, MAX_CHECKED_CALLS
    )
    times = calls.times.tolist()
    latest_stage = tableau.c.max(initial=0) or 1

    def was_called_at(y: float) -> bool:
        return bool(np.isclose(calls.states, y, rtol=1e-11, atol=0).any())

    def end_of_step(t: float, y: float, h: float) -> float | None:
        """Return where this step ends, or None if f was not called at all of its stages."""
        slopes = np.zeros(len(tableau.b))
        for i, (shares, fraction) in enumerate(zip(tableau.a, tableau.c, strict=True)):
            state = y + h * shares @ slopes
            if not was_called_at(state):
                return None
            slopes[i] = _nonlinear_slope(t + fraction * h, state)
        return y + h * float(tableau.b @ slopes)

    def continues_from(t: float, y: float, steps_taken: int) -> bool:
        """Try every size of step that the times of the later calls suggest."""
        for h in {(time - t) / latest_stage for time in times if time > t}:
            end = end_of_step(t, y, h)
            if end is None:
                continue
            is_last = max(times) <= (t + h * max(1, latest_stage)) * (1 + 1e-12)
            if steps_taken > 0 and is_last:
                return True
            if not was_called_at(end):
                continue
            if steps_taken == CHECKED_STEPS or continues_from(t + h, end, steps_taken + 1):
                return True
        return False

    return continues_from(0.0, 0.0, 0)


def _recover_error_weights(probe: AdaptiveProbe, times: list[float]) -> Floats | None:
    """Return the weight of each stage in the estimate, or None if it is not linear in them."""
    stages = len(times)
    latest = int(np.argmax(times))
    # The last call at the end of the step may belong to the next, so an earlier one measures h.
    timing_stage = max((i for i in range(latest) if times[i] > 0), default=latest)

    def estimate_for(direction: Floats) -> float:
        """Return the size of the estimate, for slopes in this proportion and a step of 1."""
        low, high = MIN_SLOPE, MAX_SLOPE
        estimate = 0.0
        for _ in range(BISECTIONS):
            slope = math.sqrt(low * high)
            slopes = dict(enumerate(slope * direction))
            call_times = _calls_with_slopes(probe, slopes, BISECTION_TOLERANCE, stages + 1).times
            if len(call_times) > stages:
                h = call_times[timing_stage] / times[timing_stage]
                # The calls that follow a rejected step go back into it.
                if call_times[stages] <= h:
                    high = slope
                    estimate = BISECTION_TOLERANCE / (slope * h)
                    continue
            low = slope
        return estimate

    units = np.eye(stages)
    sizes = np.array([estimate_for(unit) for unit in units])
    largest = int(sizes.argmax())
    # A weight has the sign of the largest if the two together give a larger estimate.
    with_largest = np.array(
        [
            estimate_for(units[largest] + unit) if size else 0
            for unit, size in zip(units, sizes, strict=True)
        ]
    )
    weights = np.where(with_largest > sizes[largest], sizes, -sizes)
    mixture = np.cos(np.arange(stages) ** 2)
    nonlinearity = abs(estimate_for(mixture) - abs(weights @ mixture))
    is_linear = nonlinearity <= WEIGHT_PRECISION * sizes[largest]
    return weights if is_linear and sizes[largest] else None


def _embedded_weights(tableau: Tableau) -> Floats:
    """Return b plus a multiple of the estimate's weights. The order does not depend on which."""
    errors = np.array(tableau.errors[0])
    return tableau.b + errors / np.abs(errors).max()


def estimate_order(tableau: Tableau) -> int:
    """Return the order of a pair's embedded method, as far as the order of the step itself."""
    return attained_order(tableau.a, _embedded_weights(tableau), tableau.c, WEIGHT_PRECISION)


def _weight_differences(errors: Floats, pair: Tableau) -> list[Difference]:
    """Return the fewest differences from a known pair's embedded weights, over scalings."""
    known_errors = np.array(pair.errors[0])

    def differences_at(factor: float) -> list[Difference]:
        weights = zip(pair.b + factor * errors, pair.b + known_errors, strict=True)
        comparisons = [
            Difference(coefficient_sentences.embedded_weight_label(stage), actual, expected)
            for stage, (actual, expected) in enumerate(weights, 1)
        ]
        return [
            Difference(
                difference.label,
                simplest_within(difference.actual, WEIGHT_PRECISION / 10),
                simplest_within(difference.expected, 1e-15),
            )
            for difference in significant(comparisons, WEIGHT_PRECISION)
        ]

    in_both = errors * known_errors != 0
    factors = [1, -1, *(known_errors[in_both] / errors[in_both])]
    return min(map(differences_at, factors), key=len)


def _pair_with_same_step(tableau: Tableau) -> tuple[KnownMethod | None, list[Difference]]:
    """Return the first known pair that takes the same step, and how the estimates differ."""
    stages = len(tableau.b)
    agree = partial(np.allclose, rtol=0, atol=WEIGHT_PRECISION)
    for known in KNOWN_PAIRS:
        pair = known.rule
        assert isinstance(pair, Tableau)
        # A last stage that is only the estimate's has dropped out, if it was given no weight.
        dropped = len(pair.b) - stages
        if not (dropped == 0 or (dropped == 1 and pair.fsal)):
            continue
        if agree(tableau.a, pair.a[:stages, :stages]) and agree(tableau.b, pair.b[:stages]):
            return known, _weight_differences(np.pad(tableau.errors[0], (0, dropped)), pair)
    return None, []


def explain_estimate(tableau: Tableau, needed: float) -> str:
    """Say why an estimate lacks the `needed` order, or else name it if it is a known one."""
    order = estimate_order(tableau)
    known, differences = _pair_with_same_step(tableau)
    if order >= needed:
        return coefficient_sentences.same_estimate(known.title) if known and not differences else ""
    if known and differences:
        return coefficient_sentences.estimate_differs(order, needed, known.title, differences)
    embedded = _embedded_weights(tableau)
    failure = first_failure(tableau.a, embedded, tableau.c, tolerance=WEIGHT_PRECISION)
    formula = failure.formula if failure else None
    return coefficient_sentences.estimate_misses(order, needed, formula)
