"""A ladder of step counts for a solver that is not ours, and the verdict on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from testbench.analysis.order import MIN_POINTS, OrderFit, Sample, judge_order, tolerance_for
from testbench.results.records import PASSING_ORDER, Convergence


def judge(samples: Sequence[Sample], expected: float | None) -> OrderFit:
    """With no order claimed, only a whole order of 1 or more passes."""
    fit = judge_order(samples, expected)
    if expected is not None or fit.verdict != "confirmed" or fit.order is None:
        return fit
    whole = max(1, round(fit.order))
    if abs(fit.order - whole) <= tolerance_for(whole):
        return fit
    message = (
        f"The slope is {fit.order:.2f}, which is not a whole order. Use smaller steps, or if that "
        "order is meant, claim it."
    )
    return replace(fit, verdict="unresolved", message=message)


def climb(
    measure: Callable[[int], Sample],
    expected: float | None,
    first: int,
    routine: int,
    may_take: Callable[[int], bool],
) -> list[Sample]:
    """Double the steps down to the floor, and at least to `routine` of them if it isn't reached.

    A good slope early on is no reason to stop: a small error of low order shows only later.
    """
    measured, count = {first: measure(first)}, first

    def samples() -> list[Sample]:
        return [measured[steps] for steps in sorted(measured)]

    def passes() -> bool:
        return judge(samples(), expected).verdict in PASSING_ORDER

    while may_take(2 * count):
        bottomed_out = all(sample.at_floor for sample in samples()[-2:])
        if len(measured) > MIN_POINTS and (bottomed_out or (count >= routine and passes())):
            break
        count *= 2
        measured[count] = measure(count)

    for _ in range(2):  # a high order, or a high floor, leaves few runs between the two ends
        if passes() or not measured[count].at_floor:
            break
        above = [steps for steps in sorted(measured) if not measured[steps].at_floor][-3:]
        below = [steps for steps in sorted(measured) if above and steps > above[-1]][:1]
        for coarse, fine in pairwise(above + below):
            if (between := round(math.sqrt(coarse * fine))) not in measured:
                measured[between] = measure(between)
    return samples()


def record(case: str, method: str, fit: OrderFit, expected: float | None, norm: str) -> Convergence:
    return Convergence(
        case, method, fit.verdict, fit.order, expected, fit.message, fit.levels, fit.uncertainty,
        norm=norm,
    )  # fmt: skip
