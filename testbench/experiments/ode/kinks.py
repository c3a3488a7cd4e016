"""When the samples of an interpolated table in a case, and not the solver, limit an order."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.arrays import Floats
from testbench.contracts import Judgement, Obstacle
from testbench.problems.ode.case import Kinks, OdeCase
from testbench.sentences import ode as ode_sentences

MAX_ORDERS = {"hold": 1, "linear": 2, "cubic": 4}
"""For each interpolation, the highest order of any method whose steps pass over the samples."""
MIN_LIMITING_SAMPLES = 20
"""With fewer samples, the steps can be as long as those of any ladder."""
MAX_FORCED_STEPS_PER_SAMPLE = 3
"""With no more steps than this to a sample, it is the samples that set the steps."""
ALIGNMENT_TOLERANCE = 1e-6
"""A sample that is within this fraction of a step from the step's end falls on that end."""


def sample_times(case: OdeCase) -> Floats:
    """Return the times of all the tables' samples that are inside the span, in rising order."""
    return np.unique(np.concatenate([[], *(table.times for table in case.kinks)]))


def _sample_gaps(case: OdeCase) -> Floats:
    return np.diff(np.sort(np.append(sample_times(case), case.span)))


def fewest_steps(case: OdeCase) -> int:
    """Return the fewest even steps that are no longer than the widest gap between samples.

    Steps that fall on the samples are preferred, if there are at most four times as many.
    """
    fewest = math.ceil(case.duration / _sample_gaps(case).max() - ALIGNMENT_TOLERANCE)
    aligned = aligned_steps(case)
    return aligned if aligned and aligned <= 4 * fewest else fewest


def _fall_on_steps(case: OdeCase, times: Floats, h: float) -> bool:
    counts = (times - case.span[0]) / h
    return bool((np.abs(counts - counts.round()) <= ALIGNMENT_TOLERANCE).all())


def aligned_steps(case: OdeCase) -> int | None:
    """Return the fewest even steps that fall on all the samples, if those lie on such a grid."""
    times = sample_times(case)
    if not len(times):
        return None
    count = round(case.duration / _sample_gaps(case).min())
    return count if _fall_on_steps(case, times, case.duration / count) else None


def roughest_table_passed_over(case: OdeCase, steps: Sequence[float]) -> Kinks | None:
    """Return the roughest table whose samples some of these even steps pass over."""
    passed_over = [
        table
        for table in case.kinks
        if not all(_fall_on_steps(case, table.times, h) for h in steps)
    ]
    return min(passed_over, key=lambda table: MAX_ORDERS[table.between], default=None)


def steps_skip_samples(case: OdeCase, judgement: Judgement) -> bool:
    """Return whether even the finest steps skip samples, so that the error need not fall at all."""
    count = len(sample_times(case))
    return bool(judgement.levels) and judgement.levels[-1].h * count > case.duration / 2


def solver_limits_order(case: OdeCase, table: Kinks, judgement: Judgement) -> bool:
    """Return whether the solver has a steady order that is lower than the samples allow."""
    is_lower = (judgement.order or 0) < MAX_ORDERS[table.between] - 0.5
    return judgement.settled and is_lower and not steps_skip_samples(case, judgement)


def close_sample_obstacles(case: OdeCase, judgement: Judgement) -> list[Obstacle]:
    """Return an obstacle if steps that end on the samples were set by them, and show no order."""
    count = len(sample_times(case))
    verdict, reason = judgement.verdict, judgement.reason
    if count < MIN_LIMITING_SAMPLES or verdict == "diverged" or reason == "run-failed":
        return []
    forced_steps = MAX_FORCED_STEPS_PER_SAMPLE * count
    unforced = [
        level
        for level in judgement.levels
        if level.trusted and level.error is not None and level.steps > forced_steps
    ]
    # A multistep method starts again at each sample, which scatters its slopes.
    if len(unforced) >= MIN_RUNS and verdict != "erratic":
        return []
    if judgement.passed and verdict != "exact":
        return []
    if judgement.settled and verdict == "lower" and reason != "ignores-tolerance":
        return []
    message = ode_sentences.samples_too_close(case.kinks[0].table, count)
    return [Obstacle("case-limits-order", message)]


def explain_limited_order(case: OdeCase, table: Kinks) -> str:
    """Return the sentences on how this table limits the order, and how to get round that."""
    times_known = len(table.times) > 0
    aligned = aligned_steps(case) if times_known else None
    order = MAX_ORDERS[table.between]
    return ode_sentences.samples_limit_order(
        table.table, table.between, order, times_known, aligned
    )
