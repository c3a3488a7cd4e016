"""Finds which method is cheapest for a given error."""

import math
from collections.abc import Sequence

from testbench.results.records import DEFAULT_TARGET, Cheapest, Convergence, Cost, Level
from testbench.sentences import cost as cost_sentences
from testbench.sentences.phrases import paragraph

MIN_TIMED_SECONDS = 1e-4
"""In a shorter run, the cost of starting hides the cost of the method."""


def can_rank_by_time(costs: Sequence[Cost]) -> bool:
    """Return whether every run is long enough for the methods to be ranked by time."""
    return min(cost.seconds for cost in costs) >= MIN_TIMED_SECONDS


def tied_with_first(costs: Sequence[Cost]) -> list[str]:
    """Return the other methods whose timings overlap the first's, or are too short to rank."""
    best, *others = costs
    slowest_of_best = best.seconds + best.spread
    return [
        cost.method
        for cost in others
        if cost.seconds - cost.spread <= slowest_of_best or cost.seconds < MIN_TIMED_SECONDS
    ]


def cheapest(ladders: Sequence[Convergence], target: float = DEFAULT_TARGET) -> Cheapest:
    """Compare what each method needs to reach an error of `target`.

    An adaptive method is costed as it is used: with tolerances, and not with fixed steps.
    """
    costs = [
        _cost_at_target(ladder.method, ladder.tolerances or ladder.levels, target)
        for ladder in ladders
    ]
    reached = sorted((cost for cost in costs if cost), key=lambda cost: cost.seconds)
    if not reached:
        return Cheapest(target, cost_sentences.none_reached(target), [])

    fastest = reached[0]
    if not can_rank_by_time(reached):
        quick = [cost.method for cost in reached if cost.seconds < MIN_TIMED_SECONDS]
        message = cost_sentences.too_short_to_time(target, quick, MIN_TIMED_SECONDS)
        return Cheapest(target, message, reached)
    sentences = [cost_sentences.fastest(target, fastest)]
    if tied := tied_with_first(reached):
        sentences.append(cost_sentences.ties(fastest.method, tied))
    return Cheapest(target, paragraph(sentences), reached)


def _cost_at_target(method: str, levels: Sequence[Level], target: float) -> Cost | None:
    """Return the cost where the error falls through the target for the last time, if it does.

    The cost is interpolated in logarithms between the runs on either side.
    """
    levels = sorted(levels, key=lambda level: -level.h)
    first_met = len(levels)
    while first_met and (error := levels[first_met - 1].error) is not None and error <= target:
        first_met -= 1
    if first_met == len(levels):
        return None
    fine, coarse = levels[first_met], levels[first_met - 1]
    if not fine.seconds or (not fine.trusted and (fine.floor or 0) > target):
        return None
    if not (first_met > 0 and coarse.error and coarse.seconds and fine.error and fine.trusted):
        return Cost(method, fine.evaluations, fine.seconds, fine.spread or 0, bound=True)
    fraction = math.log(coarse.error / target) / math.log(coarse.error / fine.error)
    seconds = coarse.seconds * (fine.seconds / coarse.seconds) ** fraction
    evaluations = coarse.evaluations * (fine.evaluations / coarse.evaluations) ** fraction
    return Cost(method, evaluations, seconds, (fine.spread or 0) * seconds / fine.seconds)
