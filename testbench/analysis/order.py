"""The observed order of convergence, and the verdict on it.

The fit starts from the finest points that are above the floor, since that is where a fault of low
order shows, and takes in coarser ones for as long as they lie on the same line.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.results.records import Level, OrderVerdict

MIN_POINTS = 3
TOO_COARSE = 0.5
"""An error of this much of the solution's size says nothing about order."""
ROUND_OFF = 1e-10
"""A floor above this is too high to call the errors below it exact."""
STALLED = 0.2
"""Slopes within this of zero mean that refining no longer helps."""
FOLLOWS_TOLERANCE = 2 / 3
"""Control of the error in each step gives p/(p + 1) or more, for a method of order p."""


@dataclass(frozen=True)
class Sample:
    """A run, before it is judged. `level.error` is None if it has no finite error."""

    level: Level
    floor: float = 0.0
    """Errors up to this can't be measured."""
    floor_reason: str = "at the round-off floor"
    unusable: str = ""
    """Why it can't be used whatever its error, such as a failed run."""

    @property
    def finite(self) -> bool:
        return self.level.error is not None and math.isfinite(self.level.error)

    @property
    def at_floor(self) -> bool:
        return self.finite and not self.unusable and (self.level.error or 0) <= self.floor


@dataclass(frozen=True)
class OrderFit:
    verdict: OrderVerdict
    message: str
    levels: list[Level]
    """Coarsest first, each marked as used or with the reason why not."""
    order: float | None = None
    uncertainty: float | None = None


def tolerance_for(expected: float) -> float:
    """How far an observed order may be from the expected one. High orders have short ranges."""
    return max(0.15, 0.05 * expected)


def judge_order(
    samples: Sequence[Sample], expected: float | None, tolerance: float | None = None
) -> OrderFit:
    """Judge errors, given as fractions of the solution's size, against the `expected` order.

    With no expectation, any steady positive order is confirmed.
    """
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    reasons = [_exclusion(sample) for sample in samples]
    usable = _finest_run(samples, reasons)
    if len(usable) < MIN_POINTS:
        verdict, message = _without_a_range(samples, reasons, len(usable))
        return OrderFit(verdict, message, _marked(samples, reasons, [], "too few to fit"))

    x = np.log([samples[i].level.h for i in usable])
    y = np.log([samples[i].level.error or math.nan for i in usable])
    slopes = np.diff(y) / np.diff(x)
    tolerance = tolerance or tolerance_for(expected or slopes[-1])
    count = _steady_points(slopes, tolerance / 3)
    window = slopes[1 - count :]
    order = float(np.polyfit(x[-count:], y[-count:], 1)[0])
    uncertainty = float(np.abs(window - order).max() + abs(slopes[-1] - slopes[-2]))
    verdict, message = _verdict(slopes, window, order, uncertainty, expected, tolerance)
    levels = _marked(samples, reasons, usable[-count:], "before the asymptotic range")
    if verdict in ("erratic", "unresolved"):
        return OrderFit(verdict, message, levels)
    return OrderFit(verdict, message, levels, order, uncertainty)


def judge_tolerances(samples: Sequence[Sample]) -> OrderFit:
    """Judge whether the error keeps in step with the tolerance, which is `level.h`.

    Step control makes these errors scatter, so one line is fitted through all the usable ones.
    """
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    reasons = [_exclusion(sample) for sample in samples]
    usable = [i for i, reason in enumerate(reasons) if not reason]
    if len(usable) < MIN_POINTS or (reasons[-1] and not samples[-1].at_floor):
        verdict, message = _without_a_range(samples, reasons, len(_finest_run(samples, reasons)))
        if samples and samples[-1].unusable:  # an adaptive run that gives up has not diverged
            verdict = "unresolved"
        return OrderFit(verdict, message, _marked(samples, reasons, [], "too few to fit"))

    x = np.log10([samples[i].level.h for i in usable])
    y = np.log10([samples[i].level.error or math.nan for i in usable])
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    uncertainty = 2 * math.sqrt(covariance[0, 0])
    figure = f"The error goes as the tolerance to the power {slope:.2f} ± {uncertainty:.2f}"
    if slope < FOLLOWS_TOLERANCE and np.all(y <= x + 1):
        verdict, message = "confirmed", "The error is always within ten times the tolerance."
    elif abs(np.polyfit(x[-4:], y[-4:], 1)[0]) < STALLED:
        verdict, message = "stalled", "Tightening the tolerance no longer reduces the error."
    elif uncertainty > max(0.5, slope / 2):
        verdict = "erratic" if len(usable) > MIN_POINTS + 1 else "unresolved"
        message = f"{figure}, from {len(usable)} runs: too scattered to say that it follows."
    elif FOLLOWS_TOLERANCE - uncertainty <= slope < FOLLOWS_TOLERANCE:
        verdict, message = "unresolved", f"{figure}, which may or may not be enough."
    elif slope < FOLLOWS_TOLERANCE:
        verdict, message = "lower", f"{figure}, well below the 1 that step control aims at."
    else:
        verdict, message = "confirmed", f"{figure}, so the step control works."
    return OrderFit(
        verdict, message, _marked(samples, reasons, usable, ""), float(slope), uncertainty
    )


def _exclusion(sample: Sample) -> str:
    if sample.unusable:
        return sample.unusable
    if not sample.finite:
        return "the error is not finite"
    if sample.at_floor:
        return sample.floor_reason
    if (sample.level.error or 0) > TOO_COARSE:
        return "the error is as large as the solution"
    return ""


def _finest_run(samples: Sequence[Sample], reasons: Sequence[str]) -> list[int]:
    """The last unbroken run of usable points, provided that only the floor comes after it."""
    end = len(samples)
    while end and samples[end - 1].at_floor:
        end -= 1
    start = end
    while start and not reasons[start - 1]:
        start -= 1
    return list(range(start, end))


def _steady_points(slopes: Floats, tolerance: float) -> int:
    """How many of the finest points lie on one line; never fewer than a fit needs."""
    count = MIN_POINTS - 1
    while count < len(slopes) and np.ptp(slopes[-count - 1 :]) <= tolerance:
        count += 1
    return count + 1


def _verdict(
    slopes: Floats,
    window: Floats,
    order: float,
    uncertainty: float,
    expected: float | None,
    tolerance: float,
) -> tuple[OrderVerdict, str]:
    figure = f"{order:.2f} ± {max(uncertainty, 0.01):.2f} from {len(window) + 1} runs"
    recent = ", ".join(f"{slope:.2f}" for slope in slopes[-5:])
    steady = np.ptp(window) <= 2 * tolerance
    if np.abs(slopes[-2:]).max() < STALLED:
        return "stalled", f"Refining no longer reduces the error (slopes {recent})."
    if window.max() < 0:
        return "diverged", f"The error grows as the run is refined (slopes {recent})."
    if expected is None:
        if steady and window.min() > 0:
            return "confirmed", f"Order {figure}. No order was claimed to hold it against."
        return "erratic", f"The error follows no single order (slopes {recent})."

    low, high = expected - tolerance, expected + tolerance
    changes = np.diff(slopes[-3:])
    # Slopes that close in on the expected order count once the last of them has arrived.
    arriving = np.all(np.diff(np.abs(slopes[-3:] - expected)) < 0) and len(slopes) >= 3
    if low <= slopes[-1] <= high and (low <= order <= high or (arriving and steady)):
        return "confirmed", f"Order {figure}, as expected ({expected:g})."
    if window.min() >= low and steady:
        if order <= high:
            return "confirmed", f"Order {figure}, as expected ({expected:g})."
        return "higher", (
            f"Order {figure}, above the {expected:g} expected: on this problem the leading error "
            "term vanishes, or is too small to show."
        )
    if window.min() >= low:
        return "unresolved", (
            f"The error falls at least as fast as order {expected:g}, but not yet at a steady "
            f"rate (slopes {recent})."
        )
    if arriving and slopes[-1] < low and changes[-1] > tolerance / 4:
        return "unresolved", (
            f"The slopes ({recent}) are still rising towards {expected:g} at the finest usable run."
        )
    if steady and order < low and order + uncertainty < expected:
        return "lower", f"Order {figure}, below the {expected:g} expected."
    if len(slopes) >= 3 and np.all(changes < 0) and slopes[-1] < low and slopes[-3] < high + 1:
        return "lower", (
            f"The order drops below {expected:g} as the run is refined (slopes {recent}): "
            "an error of lower order is taking over."
        )
    return "erratic", f"The error follows no single order (slopes {recent})."


def _without_a_range(
    samples: Sequence[Sample], reasons: Sequence[str], usable: int
) -> tuple[OrderVerdict, str]:
    if len(samples) < MIN_POINTS:
        cause = f" At the last, {reasons[-1].rstrip('.')}." if samples and reasons[-1] else ""
        return "unresolved", f"An order needs {MIN_POINTS} runs, not {len(samples)}.{cause}"
    finest = samples[-1]
    errors = [sample.level.error or 0 for sample in samples]
    if all(sample.at_floor for sample in samples):
        if max(errors) <= ROUND_OFF:
            return (
                "exact",
                f"Even the coarsest run is exact but for round-off ({max(*errors, 1e-16):.0e}).",
            )
        return "unresolved", f"Every error is {finest.floor_reason}, so no order can be measured."
    if not finest.finite:
        return "diverged", f"Even the finest run has no finite error: {reasons[-1].rstrip('.')}."
    if errors[-1] > TOO_COARSE and all(sample.finite for sample in samples[-3:]):
        if errors[-1] > 2 * errors[-2] > 4 * errors[-3]:
            return "diverged", f"The error grows as the run is refined, to {errors[-1]:.2g}."
        return "unresolved", f"Even in the finest run {reasons[-1]} ({errors[-1]:.2g})."
    others = "; ".join(dict.fromkeys(reason.partition(":")[0] for reason in reasons if reason))
    if finest.at_floor and not usable:
        return "unresolved", f"As soon as a run is usable, its error is {finest.floor_reason}."
    return "unresolved", (
        f"An order needs {MIN_POINTS} usable runs in a row at the fine end, and there "
        f"{'is' if usable == 1 else 'are'} {usable}. The others: {others}."
    )


def _marked(
    samples: Sequence[Sample], reasons: Sequence[str], used: Sequence[int], otherwise: str
) -> list[Level]:
    return [
        replace(
            sample.level,
            error=sample.level.error if sample.finite else None,
            used=i in used,
            reason="" if i in used else reasons[i] or otherwise,
            trusted=not sample.at_floor,
            floor=sample.floor if math.isfinite(sample.floor) else None,
        )
        for i, sample in enumerate(samples)
    ]
