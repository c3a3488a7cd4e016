"""The rule for an order: what the rates between successive runs prove.

The error of a method of order p is a·h^p + b·h^(p+1) + …, so its rates close in on p, and their
distance from p shrinks as h does. A pass needs rates that are at the claim or above it and are
staying there. A failure needs rates that can't get there. Everything else is undecided.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from testbench.analysis.judge import thresholds as limits
from testbench.analysis.judge.thresholds import STALLED, tolerance_for
from testbench.base.arrays import Floats
from testbench.results.findings import OUTCOMES, Reason


@dataclass(frozen=True)
class Fit:
    """A straight line through the finest runs."""

    order: float
    uncertainty: float
    runs: int


@dataclass(frozen=True, eq=False)
class Rates:
    """The usable runs of a ladder, coarsest first."""

    log_h: Floats
    log_errors: Floats
    stderr: Floats
    """Of each error, as a fraction of it."""
    floored: bool
    """The next finer run is at the floor, so finer runs have nothing more to show."""

    @cached_property
    def values(self) -> Floats:
        return np.diff(self.log_errors) / np.diff(self.log_h)

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def previous(self) -> float:
        return float(self.values[-2:][0])

    @cached_property
    def _noise(self) -> Floats:
        """The standard deviation of each rate."""
        return np.hypot(self.stderr[1:], self.stderr[:-1]) / -np.diff(self.log_h)

    @property
    def _ratio(self) -> float:
        """By which h falls from the previous rate to the last."""
        return math.exp(np.ptp(self.log_h[-3:]) / 2)

    def _remaining(self, change: float) -> float:
        """How far rates that have just changed by this much have still to move."""
        return change / (self._ratio - 1)

    def against(self, claim: float) -> Reason:
        """What the rates say of the claim that the order is this or more."""
        if len(self.values) == 1:
            near = abs(self.last - claim) <= tolerance_for(claim)
            return "as-claimed" if near else "far-from-claim"
        smooth = self._reached(claim) or self._not_falling() or self._out_of_reach(claim)
        if smooth and OUTCOMES[smooth] == "pass" and not self._is_belied(claim):
            return smooth
        if self._scatters(claim):
            return self._through_scatter(claim) or self._unsettled(claim)
        return smooth or self._unsettled(claim)

    def alone(self) -> Reason:
        """With no claim: whether they have settled on some order."""
        if len(self.values) == 1:
            return "unclaimed" if self.last >= STALLED else "too-few-runs"
        if failure := self._proven(self._not_falling()):
            return failure
        whole = max(1, round(self.last))
        if self.against(whole) == "as-claimed" or (self._settled and self.last >= STALLED):
            return "unclaimed"
        high = self.floored and whole >= limits.HIGH_ORDER
        agree = abs(self.last - self.previous) <= 2 * tolerance_for(whole)
        if high and agree and self.last <= max(self.previous, whole) + tolerance_for(whole) / 3:
            return "unclaimed"
        return "not-asymptotic" if agree or self._is_monotone else "unsteady-order"

    def falling(self) -> Reason:
        """What the rates say of the claim that the error tends to zero, at whatever order."""
        if failure := self._proven(self._not_falling()):
            return failure
        limit = self.last + self._remaining(min(0, self.last - self.previous))
        steadily = min(self.previous, self.last) >= STALLED and limit >= STALLED
        return "error-falls" if steadily and len(self.values) > 1 else "not-asymptotic"

    def fit(self, order: float) -> Fit:
        """It takes in coarser runs for as long as they lie on the line, or within their scatter."""
        if self._scatters(order):
            line = self._line_through_scatter
            return Fit(line.order, limits.LIKELY * line.uncertainty, line.runs)
        runs, close = min(limits.MIN_RUNS, len(self.log_h)), tolerance_for(order) / 3
        while runs < len(self.log_h) and np.ptp(self.values[-runs:]) <= close:
            runs += 1
        slope = float(np.polyfit(self.log_h[-runs:], self.log_errors[-runs:], 1)[0])
        spread = np.abs(self.values[1 - runs :] - slope).max() + abs(self.last - self.previous)
        return Fit(slope, float(spread), runs)

    # Rates that vary smoothly

    def _reached(self, claim: float) -> Reason | None:
        tolerance, last, previous = tolerance_for(claim), self.last, self.previous
        if last < claim - tolerance:
            return None
        change = math.copysign(max(0, abs(last - previous) - self._noise[-1]), last - previous)
        # A term of lower order would have shown by the floor.
        hides_nothing = self.floored and min(previous, last) >= claim and change <= 2 * tolerance
        # Runs that are crowded above the floor have rates that wobble, and no finer ones to come.
        above = self.values[-3:] - claim
        near = len(above) == 3 and above.min() >= -tolerance / 3 and above.max() <= tolerance
        hides_nothing |= self.floored and bool(near)
        if last <= claim + tolerance:
            return "as-claimed" if hides_nothing or self._is_arriving(claim, change) else None
        whole = max(claim, round(last))
        remaining = self._remaining(change)
        on_higher = max(abs(last - whole), abs(remaining)) <= tolerance and self._is_regular(whole)
        descending = -2 * tolerance <= remaining < 0 and self._is_arriving(claim, change)
        if hides_nothing or descending or (on_higher and self._is_arriving(whole, change)):
            return "above-claim"
        return None

    def _is_belied(self, claim: float) -> bool:
        """Whether the last rate may be near the claim by chance, and the earlier ones are not."""
        line, tolerance = self._line_through_scatter, tolerance_for(claim)
        doubtful = self._noise[-1] > tolerance
        return doubtful and line.order + limits.LIKELY * line.uncertainty < claim - tolerance

    def _is_arriving(self, order: float, change: float) -> bool:
        """Whether rates that have just changed by this much are not on their way past an order."""
        tolerance, beyond = tolerance_for(order), self.last - order
        if abs(change) <= limits.AT_REST:
            return True
        if change < 0:
            return beyond >= -tolerance / 3 and beyond + self._remaining(change) >= -tolerance
        # Before two terms cancel, the rates run upwards from the order of the higher one. Less
        # remains if the next term is two orders higher, as in a symmetric method.
        least_remaining = change / (self._ratio**2 - 1)
        return beyond <= tolerance / 3 and beyond + least_remaining <= tolerance

    def _not_falling(self) -> Reason | None:
        rise = max(0, self.last - self.previous)
        reach = self.last + limits.REACH * self._remaining(rise)
        if max(abs(self.previous), abs(self.last)) < STALLED and reach < limits.ORDER_GAP:
            return "error-stalls"
        if self.last < limits.ORDER_GAP and self._levels_off:
            return "error-stalls"
        # An error that has just passed through zero grows for a run or two, ever more slowly.
        if max(self.previous, self.last) < 0 and reach < limits.ORDER_GAP:
            return "error-grows" if self.last <= -STALLED else "error-stalls"
        return None

    @property
    def _levels_off(self) -> bool:
        """Whether the last four errors are c + a·h^q, in which the level c has taken over."""
        gains, steps = -np.diff(np.exp(self.log_errors[-4:])), -np.diff(self.log_h[-4:])
        if len(gains) < 3 or gains.min() <= 0 or np.ptp(steps) > limits.EVEN_LADDER * steps.min():
            return False
        powers = -np.diff(np.log(gains)) / steps[1:]
        if powers.min() < limits.ORDER_GAP or np.ptp(powers) > tolerance_for(powers[-1]):
            return False
        to_come = gains[-1] / math.expm1(powers[-1] * steps[-1])
        return bool(limits.REACH * to_come < math.exp(self.log_errors[-1]))

    def _out_of_reach(self, claim: float) -> Reason | None:
        least, recent = claim - tolerance_for(claim), self.values[-3:]
        rise = max(0, self.last - self.previous)
        if self.last + limits.REACH * self._remaining(rise) >= least:
            return None
        # A rate far above the claim tells of terms that cancelled, which unsettles the next few.
        cancelled = self.values[-4:].max() > claim + limits.CANCELLING
        if self._settled and self.previous < least and not cancelled:
            return "below-claim"
        if len(recent) == 3 and self.last + limits.REACH * np.ptp(recent) < least:
            return "below-claim"
        dropping = len(recent) == 3 and (np.diff(recent) < 0).all() and self.previous < least
        if dropping and self.last < claim - limits.ORDER_GAP and not cancelled:
            return "order-drops"
        return None

    @property
    def _settled(self) -> bool:
        """Whether the last two rates are at one order, and not just passing a turning point."""
        order = round(self.last / limits.ORDER_GAP) * limits.ORDER_GAP
        near = limits.ON_HALF_ORDER if order % 1 else limits.ON_ORDER * max(1, order / 2)
        before, after = abs(self.previous - order), abs(self.last - order)
        limit = self.last + self._remaining(self.last - self.previous)
        on_order = after <= min(near, before) and (before <= near or abs(limit - order) <= near / 3)
        change = abs(self.last - self.previous) / math.log2(self._ratio)
        return on_order or change <= limits.VERY_STEADY

    @property
    def _is_monotone(self) -> bool:
        changes = np.diff(self.values[-3:])
        return bool((changes >= 0).all() or (changes <= 0).all())

    def _is_regular(self, order: float) -> bool:
        """Whether the last three rates move one way, or are all near this order."""
        near = np.abs(self.values[-3:] - order).max() <= tolerance_for(order)
        return self._is_monotone or bool(near)

    def _unsettled(self, claim: float) -> Reason:
        if not self._is_monotone:
            return "unsteady-order"
        closing = abs(self.last - claim) < abs(self.previous - claim)
        return "not-asymptotic" if closing else "leaving-claim"

    # Rates that scatter

    @cached_property
    def _zigzags(self) -> bool:
        """Whether the rates keep turning, which no sum of a few powers of h does."""
        changes = np.diff(self.values[1 - limits.MOST_FITTED :])
        turns = changes[1:] * changes[:-1] < 0
        return bool(turns.sum() >= 2 and turns[-2:].any())

    def _scatters(self, order: float) -> bool:
        moves = np.abs(np.diff(self.values[-3:])).max(initial=0)
        close = tolerance_for(order) / 3
        return bool(self._noise[-2:].max() > close or (self._zigzags and moves > close))

    def _weighted_line(self, most: int) -> tuple[Fit, float]:
        """The line through the finest runs, and how many times their known scatter they miss it by.

        Its uncertainty is one standard deviation, from that scatter or from the misses.
        """
        x, y, known = self.log_h[-most:], self.log_errors[-most:], self.stderr[-most:]
        weights = 1 / np.maximum(known, max(limits.AT_REST, known.max() / 10))
        line, covariance = np.polyfit(x, y, 1, w=weights, cov="unscaled")
        misses = weights * (y - np.polyval(line, x))
        misfit = math.sqrt(float(misses @ misses) / max(1, len(x) - 2))
        return Fit(float(line[0]), math.sqrt(covariance[0, 0]) * max(1, misfit), len(x)), misfit

    @cached_property
    def _line_through_scatter(self) -> Fit:
        """Coarse runs are left out if they bend it. Rates that zigzag need all that there are."""
        lines = [self._weighted_line(runs) for runs in range(limits.MOST_FITTED, 2, -1)]
        straight = [line for line, misfit in lines if misfit <= 1]
        if self._zigzags:
            return next((line for line in straight if line.runs > limits.MIN_RUNS), lines[0][0])
        return next(iter(straight), lines[-1][0])

    def _through_scatter(self, claim: float) -> Reason | None:
        tolerance, lower = tolerance_for(claim), claim - min(1, claim / 2)
        whole, (finest, _) = self._line_through_scatter, self._weighted_line(limits.MIN_RUNS)

        def holds(line: Fit) -> bool:
            return line.order >= claim - max(tolerance, limits.LIKELY * line.uncertainty)

        def excludes_lower(line: Fit) -> bool:
            return line.order - limits.CERTAIN * line.uncertainty > lower

        if holds(finest) and holds(whole) and excludes_lower(whole):
            above = whole.order > claim + tolerance + limits.LIKELY * whole.uncertainty
            return "above-claim" if above else "as-claimed"
        # Rates that rise as well as scatter may be on their way to the claim. One rise alone may
        # be the scatter's doing.
        rise = max(0, self.last - self.previous) if self._is_monotone else 0
        chance = limits.LIKELY * self._noise[-1] if len(self.values) == 2 else 0
        rise += limits.REACH * self._remaining(max(0, rise - chance))
        recent, _ = self._weighted_line(limits.MIN_RUNS + 1)
        best = max(
            whole.order + limits.CERTAIN * whole.uncertainty,
            recent.order + limits.LIKELY * recent.uncertainty,
            max(finest.order, self.last if rise else 0) + rise,
        )
        if best >= claim - tolerance or whole.order > claim - limits.ORDER_GAP:
            return None
        if abs(whole.order) + whole.uncertainty < STALLED:
            return "error-stalls"
        steady = limits.LIKELY * whole.uncertainty <= limits.ORDER_GAP / 2
        return self._not_falling() or ("below-claim" if steady else "no-single-order")

    def _proven(self, failure: Reason | None) -> Reason | None:
        """With no claim, scatter must not be able to hide an error that falls at first order."""
        return failure if failure and OUTCOMES[self.against(1)] == "fail" else None
