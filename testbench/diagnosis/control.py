"""Faults in an adaptive solver's own parts: its error estimate, step control and interpolant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import HIGH_ORDER, MIN_RUNS
from testbench.contracts import Defect, Evidence, Judgement, Note, Obstacle, OrderClaim, Sample
from testbench.results.records import Level
from testbench.sentences import control as control_sentences

LOOSEST_TOLERANCE = 1e-3
"""A ladder of tolerances starts from this one."""
MIN_USABLE_TOLERANCE = 1e-12
"""At a tighter tolerance, round-off in the estimate adds steps."""
MIN_COUNTED_STEPS = 30
"""In a run with fewer steps, the first and the last count for too much."""
MAX_INSPECTED_STEPS = 20_000
"""Only a run of up to this many steps is inspected, since the interpolant of each is kept."""
ORDER_MARGIN = 0.5
"""Orders are integers, so this margin parts the right one from the next below."""
STEP_EXPONENT_SCATTER = 0.025
"""The exponent that counts of steps give may be off by this, which is 12% in two decades.

The exponents of high orders lie closer together than this.
"""
ERROR_SCATTER = 0.2
"""An error varies by this fraction of itself with the steps that the control happens to take."""
MAX_ERROR_IN_TOLERANCES = 30
"""An estimate may be some times too low by chance, but not this many times in every run."""
CUBIC_INTERPOLANT_ORDER = 4
"""The error of a cubic interpolant has this order, and any method may use one."""
INTERPOLANT_FLOOR = 1e-13
"""An interpolant's error below this is round-off."""
MIN_STEP_COUNT_GROWTH = 1.3
"""The number of steps must grow by this factor, for a slope against it to mean anything."""


@dataclass(frozen=True)
class Inspection:
    """What the single steps of one run show."""

    steps: int
    local_error: float
    """The largest error that one step made, in tolerances."""
    interpolant_error: float
    """The usual error of the interpolant inside a step, as a fraction of the solution's size."""
    gap: float
    """The most that the interpolant misses an end of its step by, in tolerances."""


@dataclass(frozen=True)
class StepControl:
    """What is known of one solver's step control, and the means to learn more."""

    claim: OrderClaim | None
    """The order that is claimed for the solver's step."""
    inspect: Callable[[float], Inspection | None]
    """Looks at single steps of the run with a given tolerance, if that can be done."""
    estimate_order: Callable[[float], float | None]
    """Gives the order that the error estimate needs, from the order of the step."""

    def diagnose(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        """Return the first fault that the runs with tolerances, and any with fixed steps, prove."""
        defect = self._find_defect(adaptive.levels, fixed)
        if not defect:
            return []
        if not fixed:
            return [defect]
        return [defect, Note(control_sentences.with_fixed_steps(fixed.message))]

    def _step_order(self, fixed: Judgement | None) -> float | None:
        """Return the claimed order of the step, or else the one that fixed steps show."""
        if self.claim:
            return self.claim.order
        return round(fixed.order or 0) if fixed else None

    def _find_defect(self, levels: Sequence[Level], fixed: Judgement | None) -> Defect | None:
        order = self._step_order(fixed)
        tolerances = [level.h for level in _usable(levels) if level.steps <= MAX_INSPECTED_STEPS]
        inspections = list(filter(None, map(self.inspect, tolerances[-MIN_RUNS:])))
        # On a case that is stiff or not smooth, steps multiply through no fault of the estimate.
        is_regular = fixed.passed if fixed else bool(inspections)
        if not (order and is_regular):
            return _single_step_defect(inspections, None)
        needed = self.estimate_order(order)
        if not fixed and (defect := _step_order_defect(levels, order)):
            return defect
        # Every estimate has at least order 0, so a need of 0 or less can't be missed.
        if needed and needed > 0 and (defect := _estimate_defect(levels, needed)):
            return defect
        return _single_step_defect(inspections, order)


def lowest_estimate_order(order: float) -> float:
    """Return the lowest order allowed of the estimate of a solver that can't be looked into.

    This is one less than usual, since the solver may bound the error for each unit of time.
    """
    return order - 2


def uncounted_step_obstacles(
    judgement: Judgement, claim: OrderClaim | None, advice: str
) -> list[Obstacle]:
    """Return an obstacle if an order is claimed, and the solver's steps are not counted.

    A solver that takes only tolerances shows its order in no other way.
    """
    is_counted = len({level.steps for level in judgement.levels}) >= MIN_RUNS
    if not claim or is_counted or judgement.verdict == "exact":
        return []
    return [Obstacle("too-few-steps", control_sentences.too_few_steps(advice), blocks="pass")]


def _usable(levels: Sequence[Level]) -> list[Level]:
    """Return the runs that have an error, and whose steps are not set by round-off."""
    return [
        level
        for level in levels
        if level.error is not None
        and level.h >= MIN_USABLE_TOLERANCE
        and level.code != "single-precision"
    ]


def _estimate_defect(levels: Sequence[Level], needed: float) -> Defect | None:
    """Return a defect if the steps multiply too fast for an estimate of the needed order.

    An error estimate of order q makes the number of steps go as tolerance^(−1/(q + 1)).
    """
    runs = [level for level in _usable(levels) if level.steps >= MIN_COUNTED_STEPS][-3:]
    if len(runs) < 2:
        return None
    loose, tight = runs[0], runs[-1]
    exponent = math.log(tight.steps / loose.steps) / math.log(loose.h / tight.h)
    if exponent <= max(1 / (needed - ORDER_MARGIN + 1), 1 / (needed + 1) + STEP_EXPONENT_SCATTER):
        return None
    message = control_sentences.estimate_order(
        max(0, 1 / exponent - 1), needed, (tight.h, tight.steps), (loose.h, loose.steps)
    )
    return Defect("estimate-order", message)


def _step_order_defect(levels: Sequence[Level], claimed: float) -> Defect | None:
    """Return a defect if the error falls too slowly with the number of steps.

    This is the test of the step's order for a solver that takes no fixed steps.
    """
    errors = {
        level.steps: level.error
        for level in levels
        if level.used and level.steps >= MIN_COUNTED_STEPS
    }
    samples = [
        Sample(Level(1 / steps, error), stderr=ERROR_SCATTER) for steps, error in errors.items()
    ]
    needed = min(claimed, HIGH_ORDER)  # a higher one reaches round-off before it shows in full
    judgement = decide(samples, OrderClaim(needed - ORDER_MARGIN / 2))
    if judgement.outcome != "fail" or not judgement.order:
        return None
    return Defect("below-claim", control_sentences.below_claim(judgement.order, claimed))


def _single_step_defect(inspections: Sequence[Inspection], order: float | None) -> Defect | None:
    """Return a fault that single steps show, in runs at tighter and tighter tolerances.

    One odd run is chance, so the runs must agree.
    """
    if len(inspections) < 2:
        return None
    gap = min(inspection.gap for inspection in inspections[-2:])
    if gap > MAX_ERROR_IN_TOLERANCES:
        return Defect("interpolant-ends", control_sentences.interpolant_ends(gap))
    step_error = min(inspection.local_error for inspection in inspections)
    if step_error > MAX_ERROR_IN_TOLERANCES:
        return Defect("error-over-tolerance", control_sentences.error_over_tolerance(step_error))
    loose, tight = inspections[0], inspections[-1]
    if (
        tight.interpolant_error < INTERPOLANT_FLOOR
        or tight.steps < MIN_STEP_COUNT_GROWTH * loose.steps
    ):
        return None
    observed = math.log(loose.interpolant_error / tight.interpolant_error) / math.log(
        tight.steps / loose.steps
    )
    # Of a solver whose order varies, only the least can be asked.
    needed = min(CUBIC_INTERPOLANT_ORDER, order - 1) if order else 2
    if observed >= needed - ORDER_MARGIN:
        return None
    message = control_sentences.interpolant_order(max(0, observed), needed)
    return Defect("interpolant-order", message)
