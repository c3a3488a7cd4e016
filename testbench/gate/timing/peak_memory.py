"""Compares a benchmark's peak memory on the two sides."""

import statistics
from collections.abc import Sequence

from testbench.gate.checks import Check, Result
from testbench.sentences import timing as timing_sentences

MIN_RISE_BYTES = 4 * 10**6
"""A smaller rise passes, since allocators take memory in steps such as a huge page of 2 MB."""
PAIRS_TO_FAIL = 3
"""A rise must show in this many pairs of fresh processes that run nothing but the benchmark."""

Peaks = tuple[int, int]
"""The bytes at the peak, on the old side and on the new."""


def judge_peaks(name: str, pairs: Sequence[Peaks], threshold: float) -> Check:
    """Return the check on peaks. To fail, each of the new side's must exceed each of the old's."""

    def exceeds(peak: float, other: float) -> bool:
        return peak - other > max(threshold * other, MIN_RISE_BYTES)

    old, new = zip(*pairs, strict=True)
    before, after = statistics.median_low(old), statistics.median_low(new)
    result: Result = "improved" if exceeds(before, after) else "pass"
    if exceeds(after, before):
        is_proven = len(pairs) >= PAIRS_TO_FAIL and exceeds(min(new), max(old))
        result = "fail" if is_proven else "inconclusive"
    message = timing_sentences.peak_memory(result, before, after, threshold, MIN_RISE_BYTES)
    return Check("memory", name, result, message, before, after, pairs=len(pairs))
