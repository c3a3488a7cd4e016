"""Turns the ratios of time that pairs of processes measured into an interval and a decision."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from testbench.gate.checks import Result

CONFIDENCE = 0.95
"""The level of the two-sided interval on a ratio."""
MIN_PAIRS = 5
"""The trimmed mean needs this many pairs, which is the fewest from which it trims any."""
MIN_PAIRS_TO_FAIL = 8
"""A false alarm is the worse mistake, so it takes more pairs to fail than to pass."""
MAX_PAIRS = 20
"""A benchmark that is undecided after this many pairs is inconclusive."""
TRIM_FRACTION = 0.2
"""The trimmed mean drops this fraction of the values at each end."""
MIN_SCATTER = 0.002
"""The scatter of log(ratio) counts as at least this, since a few pairs may agree by luck."""

SLOW_START_SECONDS = 2
"""A start that takes this much CPU, or in which numba compiles, is made as seldom as can be."""
MIN_SLOW_START_PAIRS_TO_FAIL = 4
"""With slow starts, this many pairs can fail a benchmark of a small suite."""
MAX_SLOW_START_PAIRS = 12
"""With slow starts, a benchmark is inconclusive after this many pairs."""
ASSUMED_SCATTER = 0.015
"""The scatter of log(ratio) where there are too few pairs to tell. The calibration finds less."""
MAX_STANDARD_ERROR = 1
"""A single pair's standard error is capped at this, which also stands in if it is unknown."""


@dataclass(frozen=True)
class Ratio:
    """An estimate of the new time over the old, with its confidence interval."""

    estimate: float
    low: float
    high: float
    pairs: int

    def decide(self, threshold: float, pairs_to_fail: int = MIN_PAIRS_TO_FAIL) -> Result:
        """Return the result, which is inconclusive while the interval contains 1 + threshold."""
        limit = 1 + threshold
        if self.low > limit and self.pairs >= pairs_to_fail:
            return "fail"
        # One pair that shows a gain may just have had a slow process on the old side.
        if self.high > limit or (self.pairs == 1 and not self.low < 1 < self.high):
            return "inconclusive"
        return "improved" if self.high < 1 / limit else "pass"


def slow_start_pairs_to_fail(benchmarks: int) -> int:
    """Return how many pairs it takes to fail, in a suite of this size whose starts are slow.

    It is one more for four times the benchmarks, so that a suite has no more false alarms than one
    benchmark. At worst a process is fast or slow at the toss of a coin, and then one pair in four
    looks slower.
    """
    floor_log4 = (benchmarks.bit_length() - 1) // 2
    return min(MIN_PAIRS_TO_FAIL, MIN_SLOW_START_PAIRS_TO_FAIL + floor_log4)


def estimate_from_few_pairs(ratios: Sequence[float], standard_error: float | None) -> Ratio:
    """Return Student's interval on log(ratio), but no narrower than `ASSUMED_SCATTER` gives.

    This is for fewer than `MIN_PAIRS`. If there is only one, the `standard_error` of its own turns
    is added in quadrature.
    """
    logs = list(map(math.log, ratios))
    normal_quantile = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    if len(logs) == 1:
        if standard_error is None or standard_error > MAX_STANDARD_ERROR:
            standard_error = MAX_STANDARD_ERROR
        margin = normal_quantile * math.hypot(ASSUMED_SCATTER, standard_error)
    else:
        student_margin = statistics.stdev(logs) * _student_quantile(len(logs) - 1)
        margin = max(normal_quantile * ASSUMED_SCATTER, student_margin)
    return _ratio_from_logs(statistics.fmean(logs), margin / math.sqrt(len(logs)), len(logs))


def estimate_ratio(ratios: Sequence[float]) -> Ratio:
    """Return the trimmed mean of the logarithms, with Tukey and McLaughlin's interval.

    Trimming is for the odd process that is slow for all its life.
    """
    centre, standard_error, kept = trimmed_mean(list(map(math.log, ratios)), MIN_SCATTER)
    return _ratio_from_logs(centre, standard_error * _student_quantile(kept - 1), len(ratios))


def trimmed_mean(values: Sequence[float], min_scatter: float = 0) -> tuple[float, float, int]:
    """Return the trimmed mean, its standard error, and the number k of values that it kept.

    The standard error is s √n / k, where s is the standard deviation of the n winsorised values.
    """
    cut = int(TRIM_FRACTION * len(values))
    kept = sorted(values)[cut : len(values) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    scatter = max(statistics.stdev(winsorised), min_scatter)
    return statistics.fmean(kept), scatter * math.sqrt(len(values)) / len(kept), len(kept)


def _student_quantile(degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit  # This is slow to import.

    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))


def _ratio_from_logs(centre: float, margin: float, pairs: int) -> Ratio:
    return Ratio(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin), pairs)
