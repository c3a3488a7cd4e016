"""The observed order of convergence, and the one judge of it.

The fit starts from the finest points that are above the floor, since that is where a fault of low
order shows, and takes in coarser ones for as long as they lie on the same line.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from testbench.analysis.floor import SINGLE_MARGIN
from testbench.base.arrays import Floats
from testbench.results.findings import OUTCOMES, Reason, Why, passes
from testbench.results.records import COMPLETED, Claimant, Level, OrderVerdict

MIN_POINTS = 3
"""Two slopes are the fewest that can be seen to agree."""
TOO_COARSE = 0.5
"""An error of this much of the solution's size says nothing about order."""
EXACT = 1e-10
"""A floor above this is too high to call the errors below it exact."""
STALLED = 0.2
"""Slopes within this of zero mean that refining no longer helps."""
AT_REST = 0.002
"""A slope that moves by less is not going anywhere: sampling the error moves it as much."""
SHARP = 0.03
"""A slope this near a whole order, for each unit of that, gains nothing from more runs."""
HIGH_ORDER = 4
"""From here up, errors often reach the floor before their slope has come to rest."""
ROUND_OFF = Why("round-off", "at the round-off floor")
SINGLE = Why("single-precision", "at the round-off floor of single precision")
BEYOND_REFERENCE = Why("beyond-reference", "beyond the reference")

_ORDER = "Order {order:.2f} ± {doubt:.2f} from {runs} runs"
# fmt: off
_SAID: dict[Reason, tuple[OrderVerdict, str]] = {
    "as-claimed": ("confirmed", _ORDER + ", as expected ({claim:g})."),
    "above-claim": ("higher", _ORDER + ", above the {claim:g} expected: on this problem the "
                    "leading error term vanishes, or is too small to show."),
    "unclaimed": ("observed", _ORDER + ". No order was claimed to hold it against."),
    "below-claim": ("lower", _ORDER + ", below the {claim:g} expected."),
    "order-drops": ("lower", "The order drops below {claim:g} as the run is refined (slopes "
                    "{slopes}): an error of lower order is taking over."),
    "no-single-order": ("erratic", "The error follows no single order (slopes {slopes})."),
    "unsteady-order": ("erratic", "The error follows no single order (slopes {slopes})."),
    "error-stalls": ("stalled", "Refining no longer reduces the error (slopes {slopes})."),
    "error-grows": ("diverged", "The error grows as the run is refined (slopes {slopes})."),
    "not-asymptotic": ("unresolved", "The slopes ({slopes}) have not settled by the finest usable "
                       "run, and may yet come to {claim:g} or more."),
    "leaving-claim": ("unresolved", "The slopes ({slopes}) are moving away from {target:g}, so "
                      "they do not show the order yet. Add finer runs."),
    "fractional-order": ("unresolved", "The slope is {order:.2f}, which is not a whole order. Use "
                         "smaller steps, or if that order is meant, claim it."),
}
# fmt: on


@dataclass(frozen=True)
class Claim:
    order: float
    by: Claimant = "user"
    note: str = ""
    stage_order: int = 0
    stiff_from: float = math.inf
    """At larger steps than this, theory lets the order fall as far as the stage order."""


@dataclass(frozen=True)
class Sample:
    """A run, before it is judged. `level.error` is None if it has no finite error."""

    level: Level
    floor: float = 0.0
    """Errors up to this can't be measured."""
    floored_by: Why = ROUND_OFF
    unusable: Why | None = None
    """Whatever its error, as after a failed run."""

    @classmethod
    def of(
        cls, run: Any, h: float, error: float | None, floor: float, floored_by: Why = ROUND_OFF
    ) -> "Sample":
        seconds, done = run.seconds or None, run.status in COMPLETED
        level = Level(h, error, steps=run.steps, evaluations=run.evaluations, seconds=seconds)
        failure = Why("run-failed", f"the run {run.status}: {run.message}")
        if done:
            return cls(level, floor, floored_by)
        return cls(replace(level, error=None), unusable=failure)

    @property
    def error(self) -> float:
        return math.nan if self.level.error is None else self.level.error

    @property
    def at_floor(self) -> bool:
        return not self.unusable and self.error <= self.floor

    @property
    def excluded(self) -> Why | None:
        if self.unusable or self.at_floor:
            return self.unusable or self.floored_by
        if not math.isfinite(self.error):
            return Why("run-failed", "the error is not finite")
        coarse = Why("too-coarse", "the error is as large as the solution")
        return coarse if self.error > TOO_COARSE else None


@dataclass(frozen=True)
class OrderFit:
    verdict: OrderVerdict
    reason: Reason
    message: str
    levels: list[Level]
    """Coarsest first, each marked as used or with the reason why not."""
    claim: Claim | None = None
    order: float | None = None
    uncertainty: float | None = None
    settled: bool = False
    """Finer runs would add little."""
    sharp: bool = False
    """So would runs in between."""
    reading: str = ""
    """How the runs were read, if they are tables."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the finding."""

    @property
    def passed(self) -> bool:
        return passes(self.reason)

    @property
    def failed(self) -> bool:
        return OUTCOMES[self.reason] == "fail"

    def noted(self, *notes: str) -> "OrderFit":
        return replace(self, message=" ".join(filter(None, [self.message, *notes])))

    def withdrawn(self, reason: Reason, message: str) -> "OrderFit":
        """The same evidence, but no order drawn from it."""
        unknown: dict[str, Any] = {"verdict": "unresolved", "order": None, "uncertainty": None}
        return replace(self, reason=reason, message=message, **unknown)

    def doubted(self, reason: Reason, note: str) -> "OrderFit":
        slope = "" if self.order is None else f" The finest runs have a slope of {self.order:.2f}."
        undecided = self.verdict == "unresolved"
        return self.withdrawn(reason, f"{self.message} {note}" if undecided else note + slope)


def tolerance_for(order: float) -> float:
    """How far an observed order may be from the claim. High orders have short ranges."""
    return max(0.15, 0.05 * order)


def judge_order(
    samples: Sequence[Sample], claim: Claim | None, scatter: float = 0, fewest: int = MIN_POINTS
) -> OrderFit:
    """Judge errors, given as fractions of the solution's size. Slopes may wander by `scatter`."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    usable = finest_usable(samples)
    if len(usable) < fewest:
        return without_a_range(samples, claim)

    x, y = np.log([(samples[i].level.h, samples[i].error) for i in usable]).T
    slopes = np.diff(y) / np.diff(x)
    tolerance = max(scatter, tolerance_for(claim.order if claim else slopes[-1]))
    count = min(MIN_POINTS, len(usable))
    while count < len(usable) and np.ptp(slopes[-count:]) <= tolerance / 3:
        count += 1
    order = float(np.polyfit(x[-count:], y[-count:], 1)[0])
    doubt = float(np.abs(slopes[1 - count :] - order).max() + np.ptp(slopes[-2:]))
    floored = samples[-1].at_floor and samples[-1].floored_by in (ROUND_OFF, BEYOND_REFERENCE)
    scatter = max(scatter, samples[usable[-1]].floor / samples[usable[-1]].error / SINGLE_MARGIN)
    rise = (slopes[-1] - slopes[-2:][0]) * math.log(4) / np.ptp(x[-3:])
    trend = _Trend(
        slopes, slopes[1 - count :], float(rise), order, doubt, tolerance, scatter, floored
    )

    reason = trend.against(claim.order) if claim else trend.alone()
    verdict, text = _SAID[reason]
    message = text.format(
        order=order,
        doubt=max(doubt, 0.01),
        runs=count,
        slopes=", ".join(f"{slope:.2f}" for slope in slopes[-5:]),
        claim=claim and claim.order,
        target=trend.target(claim.order if claim else 1),
    )
    early = Why("not-asymptotic", "before the asymptotic range")
    fit = OrderFit(verdict, reason, message, marked(samples, usable[-count:], early), claim)
    if verdict not in ("erratic", "unresolved") or reason == "fractional-order":
        sharp = fit.passed and abs(order - round(order)) <= SHARP * max(1, order)
        settled = trend.at_rest(fit.passed)
        fit = replace(fit, order=order, uncertainty=doubt, settled=settled, sharp=sharp)
    if claim and not fit.passed and math.exp(x[-1]) > claim.stiff_from:
        for reduced in range(max(1, claim.stage_order), math.ceil(claim.order)):
            note = (
                f"The case is stiff at these steps, so the order falls from {claim.order:g} "
                f"towards the stage order, {claim.stage_order}."
            )
            stiff = judge_order(samples, Claim(reduced, "theory", note))
            if stiff.reason == "as-claimed":
                return stiff
    return fit.noted(claim.note if claim else "")


@dataclass(frozen=True)
class _Trend:
    slopes: Floats
    """From each usable run to the next, the finest last."""
    window: Floats
    """Those in the fit."""
    rise: float
    """Of the last slope, for each halving."""
    order: float
    doubt: float
    tolerance: float
    scatter: float
    floored: bool
    """Finer runs have nothing more to show."""

    @property
    def steady(self) -> bool:
        return bool(np.ptp(self.window) <= 2 * self.tolerance)

    def target(self, least: float) -> float:
        """The order that the slopes point to, if it is `least` or more."""
        last = float(self.slopes[-1])
        return least if last <= least + self.tolerance else max(least, round(last))

    def leaving(self, least: float) -> bool:
        """In the asymptotic range slopes close in on the order. Cancelling terms push them off."""
        (before, last), target = self.slopes[-2:][[0, -1]], self.target(least)
        if last > least and (self.floored or (last < before and target > least)):
            return False  # no fault of low order hides there, or it is coming down to the claim
        receding = abs(last - target) > max(self.tolerance / 3, abs(before - target) + AT_REST)
        passing_by = abs(last - target) > self.tolerance and last > before + AT_REST
        return bool((receding or passing_by) and abs(last - before) > self.scatter)

    def at_rest(self, passed: bool) -> bool:
        """Whether the slope is at a whole number and stays. To fail, it must be nearer still."""
        before, last = np.abs(self.slopes[-2:][[0, -1]] - round(self.order))
        near = SHARP * max(1, self.order / 2) if passed else SHARP / 3
        # Where slopes may scatter widely, one of them alone may be whole by chance.
        chance = self.scatter >= self.tolerance and before > self.scatter / 2
        return bool(last <= min(near, max(before, AT_REST)) and not chance)

    def _not_falling(self) -> Reason | None:
        if np.abs(self.slopes[-2:]).max() < STALLED:
            return "error-stalls"
        return "error-grows" if self.window.max() < 0 else None

    def alone(self) -> Reason:
        if reason := self._not_falling():
            return reason
        if not (self.steady and self.window.min() > 0):
            return "unsteady-order"
        whole = max(1, round(self.order))
        if self.floored and whole >= HIGH_ORDER:
            rising = self.window[-1] - self.window[0] > self.tolerance / 3
            short = abs(self.slopes[-1] - whole) > self.tolerance
            return "leaving-claim" if rising and short else "unclaimed"
        if min(abs(self.order - whole), abs(self.slopes[-1] - whole)) > self.tolerance:
            return "fractional-order"
        return "leaving-claim" if self.leaving(whole) else "unclaimed"

    def against(self, claim: float) -> Reason:
        if reason := self._not_falling():
            return reason
        low, high, last = claim - self.tolerance, claim + self.tolerance, self.slopes[-1]
        recent, enough = self.slopes[-3:], len(self.slopes) >= 3
        # Slopes that close in on the claim count once the last of them has arrived.
        arriving = enough and bool(np.all(np.diff(np.abs(recent - claim)) < 0))
        centred = low <= self.order <= high and (self.steady or self.floored)
        arrived = low <= last <= high and (centred or (arriving and self.steady))
        if arrived or (self.steady and self.window.min() >= low):
            if self.leaving(claim):
                return "leaving-claim"
            return "as-claimed" if arrived or self.order <= high else "above-claim"
        rising = (arriving or self.floored) and last < low and self.rise > self.tolerance / 4
        if rising or self.window.min() >= low:
            return "not-asymptotic"
        if self.steady and self.order < low and self.order + self.doubt < claim:
            return "below-claim"
        if enough and np.all(np.diff(recent) < 0) and last < low and recent[0] < high + 1:
            return "order-drops"
        # Terms that cancel make slopes scatter about the order, but not under it on the whole.
        return "no-single-order" if self.slopes[-5:].mean() < low else "unsteady-order"


def finest_usable(samples: Sequence[Sample]) -> list[int]:
    """The last unbroken run of usable points, provided that only the floor comes after it."""
    end = len(samples)
    while end and samples[end - 1].at_floor:
        end -= 1
    start = end
    while start and not samples[start - 1].excluded:
        start -= 1
    return list(range(start, end))


def without_a_range(samples: Sequence[Sample], claim: Claim | None) -> OrderFit:
    """The verdict on samples, coarsest first, of which too few are usable for a fit."""

    def found(reason: Reason, message: str, verdict: OrderVerdict = "unresolved") -> OrderFit:
        levels = marked(samples, [], Why("too-few-runs", "too few to fit"))
        exact = verdict == "exact"
        return OrderFit(verdict, reason, message, levels, claim, settled=exact, sharp=exact)

    last, errors = samples[-1].excluded if samples else None, [each.error for each in samples]
    if len(samples) < MIN_POINTS:
        cause = f" At the last, {last.words.rstrip('.')}." if last else ""
        return found(
            "too-few-runs", f"An order needs {MIN_POINTS} runs, not {len(samples)}.{cause}"
        )
    if last and all(sample.at_floor for sample in samples):
        if max(errors) > EXACT:
            return found(last.reason, f"Every error is {last.words}, so no order can be measured.")
        message = f"Even the coarsest run is exact but for round-off ({max(*errors, 1e-16):.0e})."
        return found("exact" if claim else "unclaimed", message, "exact")
    if last and not math.isfinite(errors[-1]):
        message = f"Even the finest run has no finite error: {last.words.rstrip('.')}."
        return found("error-grows", message, "diverged")
    if last and errors[-1] > TOO_COARSE:
        if errors[-1] > 2 * errors[-2] > 4 * errors[-3]:
            message = f"The error grows as the run is refined, to {errors[-1]:.2g}."
            return found("error-grows", message, "diverged")
        return found(last.reason, f"Even in the finest run {last.words} ({errors[-1]:.2g}).")
    usable = len(finest_usable(samples))
    if last and samples[-1].at_floor and not usable:
        return found(last.reason, f"As soon as a run is usable, its error is {last.words}.")
    others = {why.reason: why.words.partition(":")[0] for x in samples if (why := x.excluded)}
    return found(
        last.reason if last else "too-few-runs",
        f"An order needs {MIN_POINTS} usable runs in a row at the fine end, and there "
        f"{'is' if usable == 1 else 'are'} {usable}. The others: {'; '.join(others.values())}.",
    )


def marked(samples: Sequence[Sample], used: Sequence[int], otherwise: Why) -> list[Level]:
    levels = []
    for i, sample in enumerate(samples):
        code, words = (None, "") if i in used else sample.excluded or otherwise
        error, floor = (x if math.isfinite(x) else None for x in (sample.error, sample.floor))
        level = replace(sample.level, error=error, floor=floor, trusted=not sample.at_floor)
        levels.append(replace(level, used=i in used, code=code, reason=words))
    return levels


def unscaled(h: Floats, errors: Floats, floor: float = 0, why: Why = ROUND_OFF) -> list[Sample]:
    """Samples of errors that are not fractions of anything, so that none is too coarse."""
    scale = float(errors.max()) / TOO_COARSE or 1.0
    return [Sample(Level(x, y / scale), floor / scale, why) for x, y in zip(h, errors, strict=True)]


def from_distances(
    samples: Sequence[Sample], distances: Sequence[float], claim: Claim | None
) -> list[Sample]:
    """Each run's error from its distance to the next finer, as if the claimed order held.

    On an even ladder that scales all errors alike, so it can't bend the order that is observed.
    """
    found = []
    for coarse, fine, distance in zip(samples, samples[1:], distances, strict=False):
        error = distance / (1 - (fine.level.h / coarse.level.h) ** (claim.order if claim else 1))
        spoilt = fine.unusable and Why(fine.unusable.reason, "the next finer run is unusable")
        level = replace(coarse.level, error=error)
        found.append(replace(coarse, level=level, unusable=coarse.unusable or spoilt))
    return found
