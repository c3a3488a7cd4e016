"""Self-convergence: errors from the distances between runs, where there is no reference."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from testbench.contracts import Axis, OrderClaim, Run, Sample
from testbench.results.findings import Why
from testbench.results.records import COMPLETED
from testbench.sentences import order as order_sentences


def ladder_samples(axis: Axis, runs: Sequence[Run], samples: Sequence[Sample]) -> list[Sample]:
    """Return the samples of a ladder, with errors from distances if its axis measures those."""
    if not axis.distance:
        return list(samples)
    distances = []
    for coarse, fine in pairwise(runs):
        both_completed = coarse.status in COMPLETED and fine.status in COMPLETED
        distances.append(axis.distance(coarse, fine) if both_completed else math.nan)
    order = axis.claim.order if isinstance(axis.claim, OrderClaim) else 1
    return samples_from_distances(samples, distances, order)


def samples_from_distances(
    samples: Sequence[Sample], distances: Sequence[float], order: float = 1
) -> list[Sample]:
    """Estimate each run's error from its distance to the next finer run, as if `order` held.

    The estimate is distance/(1 − (h_fine/h_coarse)^order). On an even ladder that scales all errors
    alike, so the assumed order can't bias the order that is observed.
    """
    estimated = []
    for coarse, fine, distance in zip(samples, samples[1:], distances, strict=False):
        error = distance / (1 - (fine.level.h / coarse.level.h) ** order)
        unusable = coarse.unusable
        if not unusable and fine.unusable:
            unusable = Why(fine.unusable.reason, order_sentences.finer_run_unusable())
        level = replace(coarse.level, error=error)
        estimated.append(replace(coarse, level=level, unusable=unusable))
    return estimated
