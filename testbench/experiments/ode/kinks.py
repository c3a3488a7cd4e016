"""When it is the samples of a table, and not a solver, that limit an order."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.contracts import Judgement, Obstacle
from testbench.problems.ode.case import Kinks, OdeCase

ORDERS = {"hold": 1, "linear": 2, "cubic": 4}
"""The most that any method has, with steps that pass over the samples."""
MANY_SAMPLES = 20
"""With fewer, the steps can be as long as those of any ladder."""
FORCED = 3
"""With no more steps than this to a sample, it is the samples that set them."""
ON_STEP = 1e-6
"""Of a step: a sample this near its end falls on it."""


def sample_times(case: OdeCase) -> np.ndarray:
    """Those inside the span, rising."""
    return np.unique(np.concatenate([[], *(each.times for each in case.kinks)]))


def fewest_steps(case: OdeCase) -> int:
    """Even ones, none of which is longer than a gap between samples; on them, if that is cheap."""
    widest = np.diff(np.sort(np.append(sample_times(case), case.span))).max()
    fewest, aligned = math.ceil(case.duration / widest - ON_STEP), aligned_steps(case)
    return aligned if aligned and aligned <= 4 * fewest else fewest


def fall_on_steps(case: OdeCase, times: np.ndarray, h: float) -> bool:
    counts = (times - case.span[0]) / h
    return bool((np.abs(counts - counts.round()) <= ON_STEP).all())


def aligned_steps(case: OdeCase) -> int | None:
    """The fewest even steps that fall on all the samples, if those lie on such a grid."""
    if not len(times := sample_times(case)):
        return None
    count = round(case.duration / np.diff(np.sort(np.append(times, case.span))).min())
    return count if fall_on_steps(case, times, case.duration / count) else None


def passed_over(case: OdeCase, steps: Sequence[float]) -> Kinks | None:
    """The roughest table whose samples some of these even steps pass over."""
    missed = [x for x in case.kinks if not all(fall_on_steps(case, x.times, h) for h in steps)]
    return min(missed, key=lambda each: ORDERS[each.between], default=None)


def is_coarser(case: OdeCase, seen: Judgement) -> bool:
    """Whether even the finest steps skip samples, so that the error need not fall at all."""
    count = len(sample_times(case))
    return bool(seen.levels) and seen.levels[-1].h * count > case.duration / 2


def is_below_them(case: OdeCase, kinks: Kinks, seen: Judgement) -> bool:
    """Whether the solver has a steady order that is lower than the samples allow."""
    least = ORDERS[kinks.between] - 0.5
    return seen.settled and (seen.order or 0) < least and not is_coarser(case, seen)


def hidden_by_samples(case: OdeCase, seen: Judgement) -> list[Obstacle]:
    """For steps that end on the samples: no order shows if it is those that set the steps."""
    count = len(sample_times(case))
    free = [
        x for x in seen.levels if x.trusted and x.error is not None and x.steps > FORCED * count
    ]
    # A multistep method starts again at each sample, which scatters its slopes.
    enough = len(free) >= MIN_RUNS and seen.verdict != "erratic"
    shown = enough or (seen.passed and seen.verdict != "exact")
    if count < MANY_SAMPLES or shown or seen.verdict == "diverged" or seen.reason == "run-failed":
        return []
    if seen.settled and seen.verdict == "lower" and seen.reason != "ignores-tolerance":
        return []
    said = (
        f"Every step ends on one of the {count:,} samples of the table '{case.kinks[0].table}' or "
        "before it. They are too close to show the solver's own order."
    )
    return [Obstacle("case-limits-order", said)]


def explanation(case: OdeCase, kinks: Kinks) -> str:
    what = "jumps" if kinks.between == "hold" else "kinks"
    said = (
        f"The {what} at the samples of the table '{kinks.table}' limit the order, not the solver: "
        f"steps that pass over them have order {ORDERS[kinks.between]} at best."
    )
    mends = ['use between = "cubic"'] * (kinks.between != "cubic")
    if len(kinks.times):
        count = aligned_steps(case)
        example = f", as with {count:,} steps or a multiple" if count else ""
        mends.insert(0, f"end the steps on the samples{example}")
    return f"{said} To see the solver's own, {', or '.join(mends) or 'try a smooth case'}."
