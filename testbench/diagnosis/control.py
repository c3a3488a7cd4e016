"""Faults in an adaptive solver's own parts: its error estimate, step control and interpolant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import HIGH_ORDER, MIN_RUNS
from testbench.contracts import Defect, Evidence, Judgement, Note, Obstacle, OrderClaim, Sample
from testbench.results.records import Level

LOOSEST = 1e-3
"""The tolerance that a ladder starts from."""
PRECISE = 1e-12
"""At a tighter tolerance, round-off in the estimate adds steps."""
MANY_STEPS = 30
"""With fewer, the first step and the last count for too much."""
MOST_INSPECTED = 20_000
"""Steps of a run whose interpolants are kept."""
SLACK = 0.5
"""Orders are whole, so this parts the right one from the next below."""
COUNT_SCATTER = 0.025
"""Of the power that counts of steps give: 12% in two decades. High orders lie closer than this."""
ERROR_SCATTER = 0.2
"""Of an error, as a fraction of it, from which steps the control happens to take."""
OVER = 30
"""An estimate may be some times too low by chance, but not this many in every run."""
CUBIC = 4
"""The order of the error of a cubic interpolant, which any method may use."""
INTERPOLATED = 1e-13
"""An interpolant's error below this is round-off."""
MIN_GROWTH = 1.3
"""Of the number of steps, for a slope against it to mean anything."""


@dataclass(frozen=True)
class Inspection:
    """What single steps of one run show."""

    steps: int
    local: float
    """The largest error that one of them made, in tolerances."""
    between: float
    """The usual error of the interpolant inside one, as a fraction of the solution's size."""
    gap: float
    """The most that the interpolant misses an end of its step by, in tolerances."""


@dataclass(frozen=True)
class StepControl:
    """What is known of one solver's."""

    claim: OrderClaim | None
    """For its step."""
    inspect: Callable[[float], Inspection | None]
    """Looks at single steps of the run with this tolerance, if that can be done."""
    estimate_order: Callable[[float], float | None]
    """The order that its error estimate needs, given that of its step."""

    def diagnose(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        if not (defect := self._defect(adaptive.levels, fixed)):
            return []
        return [defect, Note(f"With fixed steps: {fixed.message}")] if fixed else [defect]

    def _defect(self, levels: Sequence[Level], fixed: Judgement | None) -> Defect | None:
        order = self.claim.order if self.claim else round(fixed.order or 0) if fixed else None
        usable = [x for x in levels if x.error is not None and x.h >= PRECISE]
        tightest = [x.h for x in usable if x.steps <= MOST_INSPECTED][-MIN_RUNS:]
        inspections = [found for h in tightest if (found := self.inspect(h))]
        # On a case that is stiff or not smooth, steps multiply through no fault of the estimate.
        regular = fixed.passed if fixed else inspections
        if not (order and regular):
            return _in_steps(inspections, None)
        estimate = self.estimate_order(order)
        return (
            (None if fixed else _in_order(levels, order))
            or (_in_estimate(levels, estimate) if estimate else None)
            or _in_steps(inspections, order)
        )


def least_estimate(order: float) -> float:
    """For a solver that can't be looked into. It may bound the error for each unit of time."""
    return order - 2


def uncounted_steps(seen: Judgement, claim: OrderClaim | None, mend: str) -> list[Obstacle]:
    """A solver that takes only tolerances can't pass for an order unless its steps are counted."""
    counted = len({level.steps for level in seen.levels}) >= MIN_RUNS
    if not claim or counted or seen.verdict == "exact":
        return []
    said = f"But its order shows only against the number of its steps. {mend}"
    return [Obstacle("too-few-steps", said, blocks="pass")]


def _in_estimate(levels: Sequence[Level], claim: float) -> Defect | None:
    """An error estimate of order q makes the number of steps go as tolerance^(−1/(q + 1))."""
    runs = [x for x in levels if x.error is not None and x.steps >= MANY_STEPS and x.h >= PRECISE]
    if len(runs) < 2:
        return None
    coarse, fine = runs[-3:][0], runs[-1]
    power = math.log(fine.steps / coarse.steps) / math.log(coarse.h / fine.h)
    if power <= max(1 / (claim - SLACK + 1), 1 / (claim + 1) + COUNT_SCATTER):
        return None
    return Defect(
        "estimate-order",
        f"Its error estimate has order {max(0, 1 / power - 1):.1f}, not {claim:g}: it takes "
        f"{fine.steps:,} steps at a tolerance of {fine.h:.0e}, against {coarse.steps:,} at "
        f"{coarse.h:.0e}. Check the embedded weights, or if that is meant, claim it as estimate=Q.",
    )


def _in_order(levels: Sequence[Level], claim: float) -> Defect | None:
    """For want of fixed steps: the order of the step shows as error against the number of steps."""
    errors = {x.steps: x.error for x in levels if x.used and x.steps >= MANY_STEPS}
    samples = [Sample(Level(1 / n, error), stderr=ERROR_SCATTER) for n, error in errors.items()]
    wanted = min(claim, HIGH_ORDER)  # a higher one reaches round-off before it shows in full
    seen = decide(samples, OrderClaim(wanted - SLACK / 2))
    if seen.outcome != "fail" or not seen.order:
        return None
    said = f"Against the number of its steps its error has order {seen.order:.1f}, not {claim:g}."
    return Defect("below-claim", said)


def _in_steps(inspections: Sequence[Inspection], order: float | None) -> Defect | None:
    """From runs at tighter and tighter tolerances. One odd run is chance, so all must agree."""
    if len(inspections) < 2:
        return None
    if (gap := min(x.gap for x in inspections[-2:])) > OVER:
        said = f"Its interpolant misses an end of its step by {gap:.2g} times the tolerance."
        return Defect("interpolant-ends", said)
    if (local := min(x.local for x in inspections)) > OVER:
        return Defect(
            "error-over-tolerance",
            f"Its step control accepts steps whose own error is {local:.2g} times the tolerance. "
            "Check the scale of the error estimate, and that a bad step is taken again.",
        )
    coarse, fine = inspections[0], inspections[-1]
    if fine.between < INTERPOLATED or fine.steps < MIN_GROWTH * coarse.steps:
        return None
    found = math.log(coarse.between / fine.between) / math.log(fine.steps / coarse.steps)
    # Of a solver whose order varies, only the least can be asked.
    wanted = min(CUBIC, order - 1) if order else 2
    if found >= wanted - SLACK:
        return None
    return Defect(
        "interpolant-order",
        f"Between the steps its interpolant has order {max(0, found):.1f}; it needs {wanted:g}.",
    )
