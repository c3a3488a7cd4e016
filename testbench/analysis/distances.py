"""Errors from the distances between runs, for where there is no reference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from testbench.contracts import Axis, OrderClaim, Run, Sample
from testbench.results.findings import Why
from testbench.results.records import COMPLETED


def of_ladder(axis: Axis, runs: Sequence[Run], samples: Sequence[Sample]) -> list[Sample]:
    """The samples of runs along an axis, with errors from their distances if it measures those."""
    if not axis.distance:
        return list(samples)
    gaps = [
        axis.distance(a, b) if a.status in COMPLETED and b.status in COMPLETED else math.nan
        for a, b in pairwise(runs)
    ]
    return from_distances(
        samples, gaps, axis.claim.order if isinstance(axis.claim, OrderClaim) else 1
    )


def from_distances(
    samples: Sequence[Sample], distances: Sequence[float], order: float = 1
) -> list[Sample]:
    """Each run's error from its distance to the next finer, as if this order held.

    On an even ladder that scales all errors alike, so it can't bend the order that is observed.
    """
    found = []
    for coarse, fine, distance in zip(samples, samples[1:], distances, strict=False):
        error = distance / (1 - (fine.level.h / coarse.level.h) ** order)
        spoilt = fine.unusable and Why(fine.unusable.reason, "the next finer run is unusable")
        level = replace(coarse.level, error=error)
        found.append(replace(coarse, level=level, unusable=coarse.unusable or spoilt))
    return found
