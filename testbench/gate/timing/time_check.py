"""Makes the check on a benchmark's time from the pairs that have measured it."""

import math
import statistics
from collections.abc import Sequence

from testbench.gate.checks import Check
from testbench.gate.timing import ratio
from testbench.gate.timing.pair_timing import PairTiming
from testbench.sentences import timing as timing_sentences

CROWDED_MARGIN_FACTOR = 2
"""On a crowded machine the wall clock's noise has long tails, so to fail takes a wider margin."""
MIN_KEPT_CORES_FRACTION = 0.7
"""A benchmark has lost parallel work if it keeps under this fraction of its cores beyond one."""


def judge_time(
    name: str, pairs: Sequence[PairTiming], threshold: float, pairs_to_fail: int
) -> Check:
    """Return a benchmark's check, from the pairs that have timed it so far."""
    ratios = [pair.ratio for pair in pairs]
    if len(ratios) < ratio.MIN_PAIRS:
        change = ratio.estimate_from_few_pairs(ratios, pairs[0].standard_error)
    else:
        change = ratio.estimate_ratio(ratios)
    result = change.decide(threshold, pairs_to_fail)
    asked = [pair.cores_asked for pair in pairs if pair.cores_asked]
    cores = None
    if 2 * len(asked) >= len(pairs):
        old_cores, new_cores = map(statistics.median, zip(*asked, strict=True))
        cores = old_cores, new_cores
    crowded = sum(pair.crowded for pair in pairs) > ratio.TRIM_FRACTION * len(pairs)
    if crowded and result == "fail":
        margin = CROWDED_MARGIN_FACTOR * math.log(change.estimate / change.low)
        if math.log(change.estimate) - margin <= math.log1p(threshold):
            result = "inconclusive"
    elif crowded and cores and cores[1] - 1 < MIN_KEPT_CORES_FRACTION * (cores[0] - 1):
        result = "inconclusive"  # The old side never had the cores that would show its advantage.

    before = statistics.median(pair.seconds[0] for pair in pairs)
    interval = change.low, change.high
    opening = "crowded" if crowded and result == "inconclusive" else result
    sentences = [timing_sentences.timed(opening, before, change.estimate, interval, change.pairs)]
    if cores:
        sentences.append(timing_sentences.timed_on_all_cores(*cores))
    if opening == "crowded":
        sentences.append(timing_sentences.machine_crowded())
    after = before * change.estimate
    return Check("time", name, result, " ".join(sentences), before, after, interval, change.pairs)
