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


@dataclass(frozen=True)
class Ratio:
    estimate: float
    low: float
    high: float
    pairs: int

    def decision(self, threshold: float) -> Result:
        """Nothing is decided until the whole interval lies on one side of the limit."""
        limit = 1 + threshold
        if self.low > limit and self.pairs >= PAIRS_TO_FAIL:
            return "fail"
        if self.high > limit:
            return "inconclusive"
        return "improved" if self.high < 1 / limit else "pass"


def estimate_ratio(ratios: Sequence[float]) -> Ratio:
    """The trimmed mean of the logarithms, with Tukey and McLaughlin's interval.

    Trimming is for the odd process that is slow for its whole life.
    """
    from scipy.special import stdtrit  # slow to import

    logs = sorted(map(math.log, ratios))
    cut = int(TRIMMED * len(logs))
    kept = logs[cut : len(logs) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    scatter = max(statistics.stdev(winsorised), LEAST_SCATTER)
    error = scatter * math.sqrt(len(logs)) / len(kept)
    margin = error * float(stdtrit(len(kept) - 1, (1 + CONFIDENCE) / 2))
    centre = statistics.fmean(kept)
    return Ratio(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin), len(logs))
