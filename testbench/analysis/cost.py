"""Which method is cheapest for a given error."""

import math
from collections.abc import Sequence

from testbench.results.records import DEFAULT_TARGET, Cheapest, Convergence, Cost, Level

MEASURABLE = 1e-4
"""Seconds. In a shorter run, the cost of starting it hides that of the method."""


def by_time(costs: Sequence[Cost]) -> bool:
    return min(cost.seconds for cost in costs) >= MEASURABLE


def ranked_costs(costs: Sequence[Cost]) -> list[Cost]:
    """Cheapest first: by time where that can be measured, and else by evaluations."""
    timed = by_time(costs)
    return sorted(costs, key=lambda cost: cost.seconds if timed else cost.evaluations)


def tied_with_first(costs: Sequence[Cost]) -> list[str]:
    best, *others = costs
    return [x.method for x in others if x.seconds - x.spread <= best.seconds + best.spread]


def cheapest(ladders: Sequence[Convergence], target: float = DEFAULT_TARGET) -> Cheapest:
    """Adaptive methods are taken as they are used, with tolerances."""
    costs = [_cost(each.method, each.tolerances or each.levels, target) for each in ladders]
    reached = sorted((cost for cost in costs if cost), key=lambda cost: cost.seconds)
    if not reached:
        return Cheapest(target, f"No method was seen to reach an error of {target:g}.", [])

    best, frugal = reached[0], min(reached, key=lambda cost: cost.evaluations)
    if not by_time(reached):
        message = (
            f"For an error of {target:g}, {frugal.method} needs the fewest evaluations: "
            f"{frugal.evaluations:,.0f}{' at most' * frugal.bound}. The best runs are too short to "
            "be ranked by time."
        )
        return Cheapest(target, message, reached)
    tied = tied_with_first(reached)
    message = (
        f"For an error of {target:g} the fastest method is {best.method}: "
        f"{duration(best.seconds)} and {best.evaluations:,.0f} evaluations"
        f"{' at most' if best.bound else ''}."
    )
    if tied:
        message += f" Within the spread of the timings it ties with {', '.join(tied)}."
    if frugal.evaluations < best.evaluations:
        message += f" {frugal.method} needs the fewest evaluations, {frugal.evaluations:,.0f}."
    return Cheapest(target, message, reached)


def _cost(method: str, levels: Sequence[Level], target: float) -> Cost | None:
    """Where the error falls through the target for the last time, interpolated in logarithms."""
    levels = sorted(levels, key=lambda level: -level.h)
    good = len(levels)
    while good and (error := levels[good - 1].error) is not None and error <= target:
        good -= 1
    if good == len(levels):
        return None
    fine, coarse = levels[good], levels[good - 1]
    if not fine.seconds or (not fine.trusted and (fine.floor or 0) > target):
        return None
    if not (good and coarse.error and coarse.seconds and fine.error and fine.trusted):
        return Cost(method, fine.evaluations, fine.seconds, fine.spread or 0, bound=True)
    share = math.log(coarse.error / target) / math.log(coarse.error / fine.error)
    seconds = coarse.seconds * (fine.seconds / coarse.seconds) ** share
    evaluations = coarse.evaluations * (fine.evaluations / coarse.evaluations) ** share
    return Cost(method, evaluations, seconds, (fine.spread or 0) * seconds / fine.seconds)


def duration(seconds: float) -> str:
    unit, size = ("µs", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s", 1)
    return f"{seconds / size:.3g} {unit}"
