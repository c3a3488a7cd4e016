"""From the ratios that pairs of processes measured to an interval, and a decision."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from testbench.gate.checks import Result

CONFIDENCE = 0.95
FEWEST_PAIRS = 5
PAIRS_TO_FAIL = 8
"""A false alarm is the worse mistake, so it takes more to fail than to pass."""
MOST_PAIRS = 20
TRIMMED = 0.2
LEAST_SCATTER = 0.002
"""A few pairs may agree by luck more closely than processes really do."""

DEAR_SECONDS = 2
"""A start that takes this much CPU, or in which numba compiles, is made as seldom as can be."""
DEAR_PAIRS_TO_FAIL, MOST_DEAR_PAIRS = 4, 12
USUAL_SCATTER = 0.015
"""Of the pairs' ratios, where there are too few to tell. The calibration finds less."""


@dataclass(frozen=True)
class Ratio:
    estimate: float
    low: float
    high: float
    pairs: int

    def decision(self, threshold: float, pairs_to_fail: int = PAIRS_TO_FAIL) -> Result:
        """Nothing is decided until the whole interval lies on one side of the limit."""
        limit = 1 + threshold
        if self.low > limit and self.pairs >= pairs_to_fail:
            return "fail"
        # One pair that shows a gain may just have had a slow process on the old side.
        if self.high > limit or (self.pairs == 1 and not self.low < 1 < self.high):
            return "inconclusive"
        return "improved" if self.high < 1 / limit else "pass"


def dear_pairs_to_fail(benchmarks: int) -> int:
    """One more for four times the benchmarks, so that a suite has no more false alarms than one.

    At worst a process is fast or slow at the toss of a coin, and one pair in four looks slower.
    """
    return min(PAIRS_TO_FAIL, DEAR_PAIRS_TO_FAIL + (benchmarks.bit_length() - 1) // 2)


def early_ratio(ratios: Sequence[float], error: float) -> Ratio:
    """From under `FEWEST_PAIRS`: Student's interval, but no narrower than the usual scatter's.

    `error` is that of a single pair's own turns.
    """
    logs, level = list(map(math.log, ratios)), (1 + CONFIDENCE) / 2
    normal = statistics.NormalDist().inv_cdf(level)
    if len(logs) == 1:
        margin = normal * math.hypot(USUAL_SCATTER, min(error, 1))
    else:
        margin = max(normal * USUAL_SCATTER, statistics.stdev(logs) * _student(len(logs) - 1))
    return _around(statistics.fmean(logs), margin / math.sqrt(len(logs)), len(logs))


def estimate_ratio(ratios: Sequence[float]) -> Ratio:
    """The trimmed mean of the logarithms, with Tukey and McLaughlin's interval.

    Trimming is for the odd process that is slow for its whole life.
    """
    centre, error, kept = trimmed_mean(list(map(math.log, ratios)), LEAST_SCATTER)
    return _around(centre, error * _student(kept - 1), len(ratios))


def trimmed_mean(values: Sequence[float], least_scatter: float = 0) -> tuple[float, float, int]:
    """With its standard error, and the number of values that it kept."""
    cut = int(TRIMMED * len(values))
    kept = sorted(values)[cut : len(values) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    scatter = max(statistics.stdev(winsorised), least_scatter)
    return statistics.fmean(kept), scatter * math.sqrt(len(values)) / len(kept), len(kept)


def _student(freedom: int) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def _around(centre: float, margin: float, pairs: int) -> Ratio:
    return Ratio(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin), pairs)
