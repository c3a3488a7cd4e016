"""The rule for an order: what the rates between successive runs prove.

The error of a method of order p is a·h^p + b·h^(p+1) + …, so its rates close in on p, and their
distance from p shrinks as h does. A pass needs rates that are at the claim or above it and are
staying there. A failure needs rates that can't get there. Everything else is undecided.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from testbench.analysis.judge import thresholds
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, order_tolerance
from testbench.base.arrays import Floats
from testbench.results.findings import OUTCOMES, Reason


@dataclass(frozen=True)
class Fit:
    """The slope of a straight line through log(error) against log(h), over the finest `runs`."""

    order: float
    uncertainty: float
    runs: int


@dataclass(frozen=True, eq=False)
class Rates:
    """The usable runs of a ladder, coarsest first, and what the rates between them prove.

    Each `read_…` method returns a reason. The private ones return None where their test does not
    apply.
    """

    log_h: Floats
    log_errors: Floats
    stderr: Floats
    """The standard deviation of each error, as a fraction of that error."""
    reaches_floor: bool
    """Whether the next finer run is at the floor, so that finer runs have no more to show."""

    @cached_property
    def values(self) -> Floats:
        """The rate from each run to the next, with the finest last."""
        return np.diff(self.log_errors) / np.diff(self.log_h)

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def previous(self) -> float:
        """The rate before the last, or the last if there is only one."""
        return float(self.values[-2:][0])

    @cached_property
    def _rate_stderr(self) -> Floats:
        """The standard deviation of each rate."""
        return np.hypot(self.stderr[1:], self.stderr[:-1]) / -np.diff(self.log_h)

    @property
    def _refinement_ratio(self) -> float:
        """The ratio by which h falls from the previous rate to the last."""
        return math.exp(np.ptp(self.log_h[-3:]) / 2)

    def _remaining_change(self, change: float) -> float:
        """Return how far rates that have just changed by this much have still to move.

        The changes shrink with h, by the ratio r each time, so the rest sum to change/(r − 1).
        """
        return change / (self._refinement_ratio - 1)

    def read_claim(self, claim: float) -> Reason:
        """Return what the rates say of the claim that the order is `claim` or more."""
        if len(self.values) == 1:
            near = abs(self.last - claim) <= order_tolerance(claim)
            return "as-claimed" if near else "far-from-claim"
        if_smooth = (
            self._read_pass(claim) or self._read_stall_or_growth() or self._read_shortfall(claim)
        )
        if if_smooth and OUTCOMES[if_smooth] == "pass" and not self._is_contradicted_by_fit(claim):
            return if_smooth
        if self._scatters(claim):
            return self._read_through_scatter(claim) or self._read_undecided(claim)
        return if_smooth or self._read_undecided(claim)

    def read_unclaimed(self) -> Reason:
        """Return whether the rates have settled on some order, when none is claimed."""
        if len(self.values) == 1:
            return "unclaimed" if self.last >= MAX_STALLED_RATE else "too-few-runs"
        if failure := self._proven_stall_or_growth():
            return failure
        order = max(1, round(self.last))
        if self.read_claim(order) == "as-claimed" or (
            self._has_settled and self.last >= MAX_STALLED_RATE
        ):
            return "unclaimed"
        tolerance = order_tolerance(order)
        cut_short_by_floor = self.reaches_floor and order >= thresholds.HIGH_ORDER
        agree = abs(self.last - self.previous) <= 2 * tolerance
        if cut_short_by_floor and agree and self.last <= max(self.previous, order) + tolerance / 3:
            return "unclaimed"
        return "not-asymptotic" if agree or self._is_monotone else "unsteady-order"

    def read_falling_error(self) -> Reason:
        """Return what the rates say of the claim that the error tends to zero, at any order."""
        if failure := self._proven_stall_or_growth():
            return failure
        final_rate = self.last + self._remaining_change(min(0, self.last - self.previous))
        keeps_falling = (
            min(self.previous, self.last) >= MAX_STALLED_RATE and final_rate >= MAX_STALLED_RATE
        )
        return "error-falls" if keeps_falling and len(self.values) > 1 else "not-asymptotic"

    def fit(self, order: float) -> Fit:
        """Fit an order to the finest runs. `order` is a first guess, which sets the tolerance.

        Coarser runs are included for as long as they lie on the line, or within their scatter.
        """
        if self._scatters(order):
            line = self._line_through_scatter
            return Fit(line.order, thresholds.LIKELY_SIGMAS * line.uncertainty, line.runs)
        runs = min(thresholds.MIN_RUNS, len(self.log_h))
        max_spread = order_tolerance(order) / 3
        while runs < len(self.log_h) and np.ptp(self.values[-runs:]) <= max_spread:
            runs += 1
        slope = float(np.polyfit(self.log_h[-runs:], self.log_errors[-runs:], 1)[0])
        spread = np.abs(self.values[1 - runs :] - slope).max() + abs(self.last - self.previous)
        return Fit(slope, float(spread), runs)

    # Rates that vary smoothly

    def _read_pass(self, claim: float) -> Reason | None:
        """Return a pass if the rates are at the claim, or above it, and are staying there."""
        tolerance = order_tolerance(claim)
        last, previous = self.last, self.previous
        if last < claim - tolerance:
            return None
        beyond_noise = max(0, abs(last - previous) - self._rate_stderr[-1])
        change = math.copysign(beyond_noise, last - previous)
        # A term of lower order would have shown before the floor.
        stays_above = min(previous, last) >= claim and change <= 2 * tolerance
        # Runs that are crowded above the floor have rates that wobble, and no finer ones to come.
        excess = self.values[-3:] - claim
        stays_near = (
            len(excess) == 3 and excess.min() >= -tolerance / 3 and excess.max() <= tolerance
        )
        holds_to_floor = self.reaches_floor and (stays_above or stays_near)
        if last <= claim + tolerance:
            return "as-claimed" if holds_to_floor or self._is_arriving(claim, change) else None

        higher = max(claim, round(last))
        remaining = self._remaining_change(change)
        near_higher = max(abs(last - higher), abs(remaining)) <= tolerance
        on_higher = near_higher and self._is_regular(higher) and self._is_arriving(higher, change)
        descending = -2 * tolerance <= remaining < 0 and self._is_arriving(claim, change)
        return "above-claim" if holds_to_floor or descending or on_higher else None

    def _is_contradicted_by_fit(self, claim: float) -> bool:
        """Return whether the last rate may be near the claim by chance, while the fit is not."""
        line = self._line_through_scatter
        tolerance = order_tolerance(claim)
        is_noisy = self._rate_stderr[-1] > tolerance
        highest_likely = line.order + thresholds.LIKELY_SIGMAS * line.uncertainty
        return is_noisy and highest_likely < claim - tolerance

    def _is_arriving(self, order: float, change: float) -> bool:
        """Return whether rates that have just changed by this much will stop near an order."""
        tolerance = order_tolerance(order)
        excess = self.last - order
        if abs(change) <= thresholds.MAX_RESTING_CHANGE:
            return True
        if change < 0:
            return (
                excess >= -tolerance / 3 and excess + self._remaining_change(change) >= -tolerance
            )
        # Before two terms cancel, the rates run upwards from the order of the higher one. Less
        # remains if the next term is two orders higher, as in a symmetric method.
        least_remaining = change / (self._refinement_ratio**2 - 1)
        return excess <= tolerance / 3 and excess + least_remaining <= tolerance

    @property
    def _highest_reachable_rate(self) -> float:
        """The highest value that the rates could still rise to, with a factor of safety."""
        rise = max(0, self.last - self.previous)
        return self.last + thresholds.REMAINING_CHANGE_SAFETY * self._remaining_change(rise)

    def _read_stall_or_growth(self) -> Reason | None:
        """Return a failure if the error has stopped falling, and its rates can't recover."""
        cannot_recover = self._highest_reachable_rate < thresholds.ORDER_GAP
        if max(abs(self.previous), abs(self.last)) < MAX_STALLED_RATE and cannot_recover:
            return "error-stalls"
        if self.last < thresholds.ORDER_GAP and self._levels_off:
            return "error-stalls"
        # An error that has just passed through zero grows for a run or two, ever more slowly.
        if max(self.previous, self.last) < 0 and cannot_recover:
            return "error-grows" if self.last <= -MAX_STALLED_RATE else "error-stalls"
        return None

    @property
    def _levels_off(self) -> bool:
        """Whether the last four errors are c + a·h^q, in which the constant c has taken over."""
        decreases = -np.diff(np.exp(self.log_errors[-4:]))
        log_ratios = -np.diff(self.log_h[-4:])
        if len(decreases) < 3 or decreases.min() <= 0:
            return False
        if np.ptp(log_ratios) > thresholds.EVEN_LADDER_TOLERANCE * log_ratios.min():
            return False
        powers = -np.diff(np.log(decreases)) / log_ratios[1:]
        if powers.min() < thresholds.ORDER_GAP or np.ptp(powers) > order_tolerance(powers[-1]):
            return False
        remaining_decrease = decreases[-1] / math.expm1(powers[-1] * log_ratios[-1])
        finest_error = math.exp(self.log_errors[-1])
        return bool(thresholds.REMAINING_CHANGE_SAFETY * remaining_decrease < finest_error)

    def _read_shortfall(self, claim: float) -> Reason | None:
        """Return a failure if the rates are under the claim and can't reach it."""
        lowest_passing = claim - order_tolerance(claim)
        if self._highest_reachable_rate >= lowest_passing:
            return None
        # A rate far above the claim tells of terms that cancelled, which unsettles the next few.
        cancelled = self.values[-4:].max() > claim + thresholds.MIN_CANCELLATION_EXCESS
        previous_is_short = self.previous < lowest_passing
        if self._has_settled and previous_is_short and not cancelled:
            return "below-claim"
        recent = self.values[-3:]
        if len(recent) < 3:
            return None
        if self.last + thresholds.REMAINING_CHANGE_SAFETY * np.ptp(recent) < lowest_passing:
            return "below-claim"
        dropping = (np.diff(recent) < 0).all() and previous_is_short
        if dropping and self.last < claim - thresholds.ORDER_GAP and not cancelled:
            return "order-drops"
        return None

    @property
    def _has_settled(self) -> bool:
        """Whether the last two rates are at one order, and not just passing a turning point."""
        order = round(self.last / thresholds.ORDER_GAP) * thresholds.ORDER_GAP
        if order % 1:
            tolerance = thresholds.HALF_ORDER_TOLERANCE
        else:
            tolerance = thresholds.WHOLE_ORDER_TOLERANCE * max(1, order / 2)
        previous_gap, last_gap = abs(self.previous - order), abs(self.last - order)
        final_rate = self.last + self._remaining_change(self.last - self.previous)
        closing_in = last_gap <= min(tolerance, previous_gap)
        will_stay = previous_gap <= tolerance or abs(final_rate - order) <= tolerance / 3
        change_per_halving = abs(self.last - self.previous) / math.log2(self._refinement_ratio)
        return (closing_in and will_stay) or change_per_halving <= thresholds.MAX_STEADY_CHANGE

    @property
    def _is_monotone(self) -> bool:
        """Whether the last three rates move one way."""
        changes = np.diff(self.values[-3:])
        return bool((changes >= 0).all() or (changes <= 0).all())

    def _is_regular(self, order: float) -> bool:
        """Return whether the last three rates move one way, or are all near this order."""
        near = np.abs(self.values[-3:] - order).max() <= order_tolerance(order)
        return self._is_monotone or bool(near)

    def _read_undecided(self, claim: float) -> Reason:
        """Return the reason why rates that prove nothing leave the claim undecided."""
        if not self._is_monotone:
            return "unsteady-order"
        closing = abs(self.last - claim) < abs(self.previous - claim)
        return "not-asymptotic" if closing else "leaving-claim"

    # Rates that scatter

    @cached_property
    def _zigzags(self) -> bool:
        """Whether the rates keep turning, which no sum of a few powers of h does."""
        changes = np.diff(self.values[1 - thresholds.MAX_FITTED_RUNS :])
        turns = changes[1:] * changes[:-1] < 0
        return bool(turns.sum() >= 2 and turns[-2:].any())

    def _scatters(self, order: float) -> bool:
        """Return whether the rates are too noisy, or zigzag too much, to be read one by one."""
        largest_change = np.abs(np.diff(self.values[-3:])).max(initial=0)
        tolerance = order_tolerance(order) / 3
        return bool(
            self._rate_stderr[-2:].max() > tolerance
            or (self._zigzags and largest_change > tolerance)
        )

    def _weighted_line(self, max_runs: int) -> tuple[Fit, float]:
        """Return a weighted fit to the finest runs, and its residual in units of their scatter.

        The uncertainty is one standard deviation, from the known scatter or from the residuals,
        whichever is larger.
        """
        log_h, log_errors = self.log_h[-max_runs:], self.log_errors[-max_runs:]
        stderr = self.stderr[-max_runs:]
        weights = 1 / np.maximum(stderr, max(thresholds.MAX_RESTING_CHANGE, stderr.max() / 10))
        line, covariance = np.polyfit(log_h, log_errors, 1, w=weights, cov="unscaled")
        residuals = weights * (log_errors - np.polyval(line, log_h))
        misfit = math.sqrt(float(residuals @ residuals) / max(1, len(log_h) - 2))
        uncertainty = math.sqrt(covariance[0, 0]) * max(1, misfit)
        return Fit(float(line[0]), uncertainty, len(log_h)), misfit

    @cached_property
    def _line_through_scatter(self) -> Fit:
        """The longest fit that the runs follow to within their scatter.

        Coarse runs are left out if they bend the line. Rates that zigzag need all the runs there
        are.
        """
        lines = [self._weighted_line(runs) for runs in range(thresholds.MAX_FITTED_RUNS, 2, -1)]
        straight = [line for line, misfit in lines if misfit <= 1]
        if self._zigzags:
            return next((line for line in straight if line.runs > thresholds.MIN_RUNS), lines[0][0])
        return next(iter(straight), lines[-1][0])

    def _read_through_scatter(self, claim: float) -> Reason | None:
        """Return the pass or the failure that fitted lines prove in spite of the scatter."""
        likely, certain = thresholds.LIKELY_SIGMAS, thresholds.CERTAIN_SIGMAS
        tolerance = order_tolerance(claim)
        overall = self._line_through_scatter
        finest, _ = self._weighted_line(thresholds.MIN_RUNS)

        def reaches_claim(line: Fit) -> bool:
            return line.order >= claim - max(tolerance, likely * line.uncertainty)

        next_lower_order = claim - min(1, claim / 2)
        excludes_lower = overall.order - certain * overall.uncertainty > next_lower_order
        if reaches_claim(finest) and reaches_claim(overall) and excludes_lower:
            is_above = overall.order > claim + tolerance + likely * overall.uncertainty
            return "above-claim" if is_above else "as-claimed"

        # Rates that rise as well as scatter may be on their way to the claim. A single rise may
        # come from the scatter alone.
        rise = max(0, self.last - self.previous) if self._is_monotone else 0
        by_chance = likely * self._rate_stderr[-1] if len(self.values) == 2 else 0
        still_to_rise = self._remaining_change(max(0, rise - by_chance))
        rise += thresholds.REMAINING_CHANGE_SAFETY * still_to_rise
        recent, _ = self._weighted_line(thresholds.MIN_RUNS + 1)
        highest_possible = max(
            overall.order + certain * overall.uncertainty,
            recent.order + likely * recent.uncertainty,
            max(finest.order, self.last if rise else 0) + rise,
        )
        # Known scatter puts the fit to an order that is a half lower just above it half the time.
        by_scatter = min(likely * self._rate_stderr.min(), tolerance / 2)
        is_near_claim = overall.order - by_scatter > claim - thresholds.ORDER_GAP
        if highest_possible >= claim - tolerance or is_near_claim:
            return None
        if abs(overall.order) + overall.uncertainty < MAX_STALLED_RATE:
            return "error-stalls"
        has_one_order = likely * overall.uncertainty <= thresholds.ORDER_GAP / 2
        shortfall: Reason = "below-claim" if has_one_order else "no-single-order"
        return self._read_stall_or_growth() or shortfall

    def _proven_stall_or_growth(self) -> Reason | None:
        """Return a stall or growth only if scatter can't be hiding convergence at first order."""
        failure = self._read_stall_or_growth()
        return failure if failure and OUTCOMES[self.read_claim(1)] == "fail" else None
