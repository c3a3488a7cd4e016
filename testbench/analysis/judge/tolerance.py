"""Reads an adaptive solver's errors against its tolerances. A level's `h` is its tolerance."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.judge import thresholds
from testbench.analysis.judge.samples import mark_levels, read_without_fit, why_excluded
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, MIN_RUNS
from testbench.base.arrays import Floats
from testbench.contracts import Judgement, Sample, ToleranceClaim
from testbench.results.findings import Reason, Why
from testbench.results.records import Level, OrderVerdict
from testbench.sentences import tolerance as tolerance_sentences


def read_tolerances(samples: Sequence[Sample], claim: ToleranceClaim) -> Judgement:
    """Judge whether the error follows the tolerance, by one line through all the usable errors."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    usable = [i for i, sample in enumerate(samples) if not why_excluded(sample)]
    if len(usable) >= MIN_RUNS and (samples[-1].at_floor or not why_excluded(samples[-1])):
        min_power = claim.min_power or thresholds.min_tolerance_power(claim.step_order)
        judgement = _read_power_law(samples, usable, min_power)
    else:
        judgement = read_without_fit(samples, has_claim=True)
        # A solver that gives up at a tight tolerance has not diverged.
        if samples and (gave_up := samples[-1].unusable):
            judgement = replace(judgement, verdict="unresolved", reason=gave_up.reason)
    settled = len(samples) > thresholds.MIN_TOLERANCE_RUNS
    return replace(judgement, expected_order=1, claimed_by="theory", settled=settled)


def _read_power_law(
    samples: Sequence[Sample], usable: Sequence[int], min_power: float
) -> Judgement:
    """Fit error = C·tolerance^power to the samples at the `usable` indices, and judge the power."""
    points = [(samples[i].level.h, samples[i].error) for i in usable]
    log_tolerances, log_errors = np.log10(points).T
    (power, _), covariance = np.polyfit(log_tolerances, log_errors, 1, cov=True)
    uncertainty = thresholds.LIKELY_SIGMAS * math.sqrt(covariance[0, 0])
    log_allowed = log_tolerances + math.log10(thresholds.MAX_TOLERANCE_RATIO)

    verdict: OrderVerdict
    reason: Reason
    if power < min_power and np.all(log_errors <= log_allowed):
        verdict, reason = "confirmed", "follows-tolerance"
        message = tolerance_sentences.near_tolerance()
    elif _stalls(log_tolerances[-4:], log_errors[-4:]) and not samples[-1].at_floor:
        verdict, reason = "stalled", "ignores-tolerance"
        message = tolerance_sentences.error_stalls()
    elif uncertainty > max(0.5, power / 2):
        verdict = "erratic" if len(usable) >= thresholds.MIN_TOLERANCE_RUNS else "unresolved"
        reason = "unsteady-order"
        message = tolerance_sentences.too_scattered(power, uncertainty, len(usable))
    elif min_power - uncertainty <= power < min_power:
        verdict, reason = "unresolved", "not-asymptotic"
        message = tolerance_sentences.borderline_power(power, uncertainty)
    elif power < min_power:
        verdict, reason = "lower", "ignores-tolerance"
        message = tolerance_sentences.ignores_tolerance(power, uncertainty)
    else:
        verdict, reason = "confirmed", "follows-tolerance"
        message = tolerance_sentences.follows_tolerance(power, uncertainty)
    return Judgement(
        verdict=verdict,
        reason=reason,
        message=message,
        levels=mark_levels(samples, usable, Why("too-few-runs", "")),
        order=float(power),
        uncertainty=uncertainty,
    )


def _stalls(log_tolerances: Floats, log_errors: Floats) -> bool:
    """Return whether the errors are level, both in their range and in their fitted slope.

    An error estimate that vanishes by chance spoils one run, which is scatter and not a stall.
    """
    narrow_range = np.ptp(log_errors) < MAX_STALLED_RATE * np.ptp(log_tolerances)
    return bool(
        narrow_range and abs(np.polyfit(log_tolerances, log_errors, 1)[0]) < MAX_STALLED_RATE
    )


def worst_ratio(levels: Sequence[Level]) -> float | None:
    """Return the largest ratio of error to tolerance, among errors that are above their floor."""
    ratios = [
        level.error / level.h for level in levels if level.trusted and level.error is not None
    ]
    return max(ratios, default=None)


def read_ratio(levels: Sequence[Level], bound: float) -> Why:
    """Judge whether the error is within `bound` times the tolerance."""
    if ratio := worst_ratio(levels):
        if ratio <= bound:
            return Why("meets-target", tolerance_sentences.ratio_within_bound(bound))
        return Why("misses-target", tolerance_sentences.ratio_over_bound(bound))
    at_floor = [level for level in levels if not level.trusted and level.error is not None]
    largest_possible = {
        level.h: (level.error or 0) + (level.floor or 0) / thresholds.FLOOR_MARGIN
        for level in at_floor
    }
    met = [tolerance for tolerance, error in largest_possible.items() if error <= bound * tolerance]
    if met:
        return Why("meets-target", tolerance_sentences.ratio_within_bound_at_floor(bound, min(met)))
    reason: Reason = next((level.code for level in at_floor if level.code), "too-few-runs")
    return Why(reason, tolerance_sentences.ratio_unknown(bound))
