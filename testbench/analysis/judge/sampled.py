"""The rule for an order when the errors are estimated by sampling, with its 95% interval.

The errors are fitted by log e = c + p·log h + b·h, in which b takes up the next term of the error.
The interval on p has two parts. One is the sampling error, from the covariance of the errors, which
are correlated if the runs share their paths. The other allows for terms that the fit leaves out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.judge import thresholds
from testbench.analysis.judge.samples import (
    finest_usable,
    mark_levels,
    read_without_fit,
    why_excluded,
)
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, MIN_RUNS, ORDER_GAP
from testbench.base.arrays import Floats
from testbench.contracts import SAMPLING_NOISE, Judgement, Sample
from testbench.results.findings import OUTCOMES, Reason, Why
from testbench.results.records import OrderVerdict
from testbench.sentences import order as order_sentences

_VERDICT_BY_REASON: dict[Reason, OrderVerdict] = {
    "as-claimed": "confirmed",
    "above-claim": "higher",
    "unclaimed": "observed",
    "below-claim": "lower",
    "order-drops": "lower",
    "error-stalls": "stalled",
    "error-grows": "diverged",
}


@dataclass(frozen=True)
class Slope:
    """An estimate of the order from the finest `runs`."""

    value: float
    stderr: float
    runs: int
    bias: float = 0
    """How far the terms that were not fitted may have moved the value."""

    def margin(self, sigmas: float = thresholds.LIKELY_SIGMAS) -> float:
        """Return half the width of the interval at so many standard deviations."""
        return sigmas * self.stderr + self.bias


@dataclass(frozen=True, eq=False)
class SampledErrors:
    """The usable samples of a ladder, coarsest first. There are at least three."""

    samples: Sequence[Sample]

    @cached_property
    def _h(self) -> Floats:
        return np.array([sample.level.h for sample in self.samples])

    @cached_property
    def _log_errors(self) -> Floats:
        return np.log([sample.error for sample in self.samples])

    @cached_property
    def _covariance(self) -> Floats:
        """The covariance of the errors' logarithms. Without batches they count as independent."""
        stderr = np.array([sample.stderr for sample in self.samples])
        correlation = np.eye(len(stderr))
        if all(sample.batches and np.ptp(sample.batches) for sample in self.samples):
            correlation = np.corrcoef([sample.batches for sample in self.samples])
        least = thresholds.MAX_RESTING_CHANGE**2 * np.eye(len(stderr))
        return correlation * np.outer(stderr, stderr) + least

    def _fit(self, rows: slice, with_next_term: bool = False) -> Slope:
        """Return a weighted fit, whose standard error grows if the runs scatter more than known."""
        h, log_errors = self._h[rows], self._log_errors[rows]
        covariance = self._covariance[rows, rows]
        runs, terms = len(h), np.column_stack([np.log(h), np.ones(len(h))])
        if with_next_term:  # One more row keeps its coefficient to a size that such terms have.
            terms = np.vstack([np.column_stack([terms, h / h[0]]), [0, 0, 1]])
            log_errors = np.append(log_errors, 0)
            covariance = np.pad(covariance, (0, 1))
            covariance[-1, -1] = thresholds.TYPICAL_NEXT_TERM**2
        independent = thresholds.LEAST_INDEPENDENT_VARIANCE * np.diag(np.diag(covariance))
        whitening = np.linalg.inv(np.linalg.cholesky(covariance + independent))
        estimator = np.linalg.pinv(whitening @ terms) @ whitening
        residuals = (whitening @ (log_errors - terms @ estimator @ log_errors))[:runs]
        misfit = residuals @ residuals / max(1, runs - terms.shape[1]) if with_next_term else 1
        variance = estimator[0] @ covariance @ estimator[0] * max(1, misfit)
        return Slope(float(estimator[0] @ log_errors), math.sqrt(variance), runs)

    @cached_property
    def rates(self) -> list[Slope]:
        """The rate from each run to the next, with the finest last."""
        return [self._fit(slice(i, i + 2)) for i in range(len(self.samples) - 1)]

    @cached_property
    def finest(self) -> Slope:
        """The straight line through the finest three runs."""
        return self._fit(slice(-MIN_RUNS, None))

    @cached_property
    def order(self) -> Slope:
        """The order, from as many of the finest runs as give the narrowest interval."""
        most = min(len(self.samples), thresholds.MAX_SAMPLED_RUNS)
        estimates = []
        for runs in range(min(MIN_RUNS + 1, most), most + 1):
            rows = slice(-runs, None)
            curved = self._fit(rows, with_next_term=True)
            correction = abs(curved.value - self._fit(rows).value)
            bias = thresholds.UNFITTED_FRACTION * correction
            if round(curved.value / ORDER_GAP) % 2:
                bias += thresholds.UNFITTED_AT_HALF
            estimates.append(Slope(curved.value, curved.stderr, runs, bias))
        # The narrowest of several intervals is narrow partly by luck, so fewer runs must gain much.
        return min(estimates, key=lambda fit: fit.margin() / thresholds.GAIN_PER_RUN**fit.runs)

    @cached_property
    def _highest_possible(self) -> float:
        """The highest order that the runs leave possible."""
        sigmas = thresholds.SAMPLED_FAILURE_SIGMAS
        previous, last = self.rates[-2:]
        by_chance = thresholds.LIKELY_SIGMAS * (last.stderr + previous.stderr)
        rise = max(0, last.value - previous.value - by_chance)
        highest = self.order.value + self.order.margin(sigmas)
        if self._bends_down:  # The fit is then poor, and the finest runs are a closer bound.
            highest = min(highest, self.finest.value + self.finest.margin(sigmas))
        if rise:
            highest = max(highest, last.value + thresholds.REMAINING_CHANGE_SAFETY * rise)
        return highest

    @cached_property
    def _bends_down(self) -> bool:
        """Whether the slope of the finest runs is surely under that of the coarser ones too."""
        overall = self._fit(slice(-thresholds.MAX_FITTED_RUNS, None))
        return self.finest.value + self.finest.margin(thresholds.CERTAIN_SIGMAS) < overall.value

    def _falls_away(self, order: float) -> bool:
        """Return whether the finest runs have dropped under this order."""
        highest = self.finest.value + self.finest.margin()
        return self._bends_down and highest < order - thresholds.SAMPLED_ORDER_TOLERANCE

    def _reaches(self, claim: float) -> bool:
        """Return whether the interval reaches the claim, and rules out the next lower order."""
        order = self.order
        margin = order.margin(thresholds.CERTAIN_SIGMAS)
        highest = order.value + max(margin, thresholds.SAMPLED_ORDER_TOLERANCE)
        reaches = highest >= claim and order.value - margin > claim - min(ORDER_GAP, claim / 2)
        return reaches and not self._falls_away(claim)

    def read(self, claim: float | None) -> Reason:
        """Return what the interval says of the claim that the order is `claim` or more."""
        order = self.order
        target = claim or max(ORDER_GAP, round(order.value / ORDER_GAP) * ORDER_GAP)
        tolerance = thresholds.order_tolerance(target)
        if self._reaches(target):
            if not claim:
                return "unclaimed"
            is_above = order.value - order.margin() > claim + tolerance
            return "above-claim" if is_above else "as-claimed"
        # A rate far above the claim tells of terms that cancelled, which unsettles the next few.
        steepest = max(rate.value - rate.margin() for rate in self.rates[-4:])
        cancelled = steepest > target + thresholds.MIN_CANCELLATION_EXCESS
        if self._highest_possible < target - tolerance and not cancelled:
            if self.finest.value + self.finest.margin() < -MAX_STALLED_RATE:
                return "error-grows"
            if self.finest.value < MAX_STALLED_RATE:
                return "error-stalls"
            if claim:
                return (
                    "order-drops" if self._bends_down and order.bias > tolerance else "below-claim"
                )
        if self._falls_away(target):
            return "leaving-claim"
        is_noisy = order.margin(thresholds.CERTAIN_SIGMAS) - order.bias > max(order.bias, tolerance)
        if is_noisy:
            return "sampling-noise"
        is_sharp = order.margin() <= thresholds.SAMPLED_ORDER_TOLERANCE
        is_measured = not claim and is_sharp and order.value >= MAX_STALLED_RATE
        return "unclaimed" if is_measured else "not-asymptotic"


def read_sampled(samples: Sequence[Sample], claim: float | None) -> Judgement:
    """Judge samples, coarsest first, by the interval from the finest usable ones."""
    # An error may dip into its noise by chance, which does not break the row of usable ones.
    audible = [i for i, sample in enumerate(samples) if why_excluded(sample) != SAMPLING_NOISE]
    usable = [audible[i] for i in finest_usable([samples[i] for i in audible])]
    if len(usable) < MIN_RUNS:
        return _read_too_few(samples, has_claim=claim is not None)
    errors = SampledErrors([samples[i] for i in usable])
    order, reason = errors.order, errors.read(claim)
    rates = [rate.value for rate in errors.rates]
    if reason == "sampling-noise":
        message = order_sentences.interval_too_wide(order.value, order.margin())
    else:
        message = order_sentences.from_rates(
            reason,
            order=order.value,
            uncertainty=order.margin(),
            runs=order.runs,
            rates=rates,
            claimed=claim or round(order.value / ORDER_GAP) * ORDER_GAP,
        )
    outcome = OUTCOMES[reason]
    is_sharp = order.margin() <= thresholds.ORDER_TOLERANCE
    needed = (thresholds.LIKELY_SIGMAS * order.stderr / thresholds.SAMPLED_ORDER_TOLERANCE) ** 2
    wants_samples = reason == "sampling-noise" or (outcome != "undecided" and not is_sharp)
    unused = Why("not-asymptotic", order_sentences.before_asymptotic_range())
    return Judgement(
        verdict=_VERDICT_BY_REASON.get(reason, "unresolved"),
        reason=reason,
        message=message,
        levels=mark_levels(samples, usable[-order.runs :], unused),
        rates=rates,
        order=order.value,
        uncertainty=order.margin(),
        settled=outcome == "fail" or (outcome != "undecided" and is_sharp),
        more_samples=max(2, needed) if wants_samples else None,
    )


def _read_too_few(samples: Sequence[Sample], has_claim: bool) -> Judgement:
    """Judge too few usable samples, and say what would lift enough of them out of their noise."""
    judgement = read_without_fit(samples, has_claim)
    is_noisy = any(level.code == "sampling-noise" for level in judgement.levels)
    if judgement.outcome != "undecided" or not is_noisy:
        return judgement
    shortfalls = sorted(sample.floor / sample.error for sample in samples if sample.error > 0)
    factor = max(4, max(shortfalls[: MIN_RUNS + 1], default=1) ** 2)
    return replace(judgement, reason="sampling-noise", more_samples=factor)
