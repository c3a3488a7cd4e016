"""An adaptive solver's own parts: its error estimate, its step control and its interpolant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.bound import FLOOR_MARGIN
from testbench.analysis.order import (
    HIGH_ORDER,
    MIN_POINTS,
    STALLED,
    Claim,
    OrderFit,
    Sample,
    marked,
    tolerance_for,
    without_a_range,
)
from testbench.base.arrays import Floats
from testbench.results.findings import Reason, Why
from testbench.results.records import Level, OrderVerdict

PROPORTIONAL = Claim(1, "theory")
LOOSEST = 1e-3
FOLLOWS = 2 / 3
"""Control of the error in each step gives the power p/(p + 1) or more, for a method of order p."""
NEAR = 10
"""An error within this many times the tolerance is what was asked for, whatever its trend."""
ENOUGH = 5
"""Step control scatters the errors, so a line through fewer says little."""
MANY_STEPS = 30
"""With fewer, the first step and the last count for too much."""
PRECISE = 1e-12
"""At a tighter tolerance, round-off in the estimate adds steps."""
SLACK = 0.5
"""Orders are whole, so this parts the right one from the next below."""
SCATTER = 0.025
"""Of the power that counts of steps give: 12% in two decades. High orders lie closer than this."""
OVER = 30
"""An estimate may be some times too low by chance, but not this many in every run."""
CUBIC = 4
"""The order of the error of a cubic interpolant, which any method may use."""
INTERPOLATED = 1e-13
"""An interpolant's error below this is round-off."""
MIN_GROWTH = 1.3
"""Of the number of steps, for a slope against it to mean anything."""


def judge_tolerances(samples: Sequence[Sample]) -> OrderFit:
    """The tolerance is `level.h`. One line is fitted through all the usable errors."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    usable = [i for i, sample in enumerate(samples) if not sample.excluded]
    if len(usable) < MIN_POINTS or (samples[-1].excluded and not samples[-1].at_floor):
        fit = replace(without_a_range(samples, PROPORTIONAL), settled=len(samples) > ENOUGH)
        gave_up = samples and samples[-1].unusable  # which is not to diverge
        return fit.withdrawn(gave_up.reason, fit.message) if gave_up else fit

    x, y = np.log10([(samples[i].level.h, samples[i].error) for i in usable]).T
    (power, _), covariance = np.polyfit(x, y, 1, cov=True)
    doubt = 2 * math.sqrt(covariance[0, 0])
    figure = f"The error goes as the tolerance to the power {power:.2f} ± {doubt:.2f}"
    found: tuple[OrderVerdict, Reason, str]
    if power < FOLLOWS and np.all(y <= x + math.log10(NEAR)):
        found = "confirmed", "follows-tolerance", "The error is within ten times the tolerance"
    elif _stalls(x[-4:], y[-4:]) and not samples[-1].at_floor:
        found = "stalled", "ignores-tolerance", "A tighter tolerance no longer reduces the error"
    elif doubt > max(0.5, power / 2):
        said = f"{figure}, from {len(usable)} runs: too scattered to say that it follows"
        found = "erratic" if len(usable) >= ENOUGH else "unresolved", "unsteady-order", said
    elif FOLLOWS - doubt <= power < FOLLOWS:
        found = "unresolved", "not-asymptotic", f"{figure}, which may or may not be enough"
    elif power < FOLLOWS:
        found = "lower", "ignores-tolerance", f"{figure}, well below the 1 that is aimed at"
    else:
        found = "confirmed", "follows-tolerance", figure
    levels = marked(samples, usable, Why("too-few-runs", ""))
    fit = OrderFit(found[0], found[1], f"{found[2]}.", levels, PROPORTIONAL, float(power), doubt)
    return replace(fit, settled=len(samples) > ENOUGH, sharp=len(usable) >= ENOUGH)


def _stalls(log_tolerances: Floats, log_errors: Floats) -> bool:
    """An estimate that vanishes by chance spoils one run, which is scatter and no stall."""
    level = np.ptp(log_errors) < STALLED * np.ptp(log_tolerances)
    return bool(level and abs(np.polyfit(log_tolerances, log_errors, 1)[0]) < STALLED)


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


def worst_ratio(levels: Sequence[Level]) -> float | None:
    return max((x.error / x.h for x in levels if x.trusted and x.error is not None), default=None)


def judge_floors(levels: Sequence[Level], bound: float) -> Why:
    """A bound on error over tolerance, for runs that show only that their error is at the floor."""
    floored = [x for x in levels if not x.trusted and x.error is not None]
    shown = [x.h for x in floored if (x.error or 0) + (x.floor or 0) / FLOOR_MARGIN <= bound * x.h]
    allowed = f"within {bound:g} times the tolerance"
    if shown:
        return Why("meets-target", f"Its error is {allowed}, as far down as {min(shown):.0e}.")
    reason: Reason = next((x.code for x in floored if x.code), "too-few-runs")
    return Why(reason, f"Whether its error is {allowed} can't be told from these runs.")


def least_estimate(order: float) -> float:
    """For a solver that can't be looked into. It may bound the error for each unit of time."""
    return order - 2


def needing_steps(fit: OrderFit, claim: Claim | None, mend: str) -> OrderFit:
    """A solver that takes only tolerances can't pass for an order unless its steps are counted."""
    if not (claim and fit.passed) or len({level.steps for level in fit.levels}) >= MIN_POINTS:
        return fit
    said = f"{fit.message} But its order shows only against the number of its steps. {mend}"
    return fit if fit.verdict == "exact" else fit.withdrawn("too-few-steps", said)


def judge_estimate(levels: Sequence[Level], claim: float) -> Why | None:
    """An error estimate of order q makes the number of steps go as tolerance^(−1/(q + 1))."""
    runs = [x for x in levels if x.error is not None and x.steps >= MANY_STEPS and x.h >= PRECISE]
    if len(runs) < 2:
        return None
    coarse, fine = runs[-3:][0], runs[-1]
    power = math.log(fine.steps / coarse.steps) / math.log(coarse.h / fine.h)
    if power <= max(1 / (claim - SLACK + 1), 1 / (claim + 1) + SCATTER):
        return None
    return Why(
        "estimate-order",
        f"Its error estimate has order {max(0, 1 / power - 1):.1f}, not {claim:g}: it takes "
        f"{fine.steps:,} steps at a tolerance of {fine.h:.0e}, against {coarse.steps:,} at "
        f"{coarse.h:.0e}. Check the embedded weights, or if that is meant, claim it as estimate=Q.",
    )


def judge_pace(levels: Sequence[Level], claim: float) -> Why | None:
    """For want of fixed steps: the order of the step shows as error against the number of steps."""
    runs = [(x.steps, x.error) for x in levels if x.used and x.steps >= MANY_STEPS]
    if len(runs) < MIN_POINTS:
        return None
    x, y = np.log(np.array(runs, float)).T
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    order, most = -slope, 2 * math.sqrt(covariance[0, 0]) - slope
    wanted = min(claim, HIGH_ORDER)  # a higher one reaches round-off before it shows in full
    said = f"Against the number of its steps its error has order {order:.1f}, not {claim:g}."
    return Why("below-claim", said) if most < wanted - SLACK - tolerance_for(wanted) else None


def judge_steps(inspections: Sequence[Inspection], order: float | None) -> Why | None:
    """From runs at tighter and tighter tolerances. One odd run is chance, so all must agree."""
    if len(inspections) < 2:
        return None
    if (gap := min(x.gap for x in inspections[-2:])) > OVER:
        said = f"Its interpolant misses an end of its step by {gap:.2g} times the tolerance."
        return Why("interpolant-ends", said)
    if (local := min(x.local for x in inspections)) > OVER:
        return Why(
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
    return Why(
        "interpolant-order",
        f"Between the steps its interpolant has order {max(0, found):.1f}; it needs {wanted:g}.",
    )
