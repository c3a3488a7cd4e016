"""Slips of programming rather than of numerics."""

from itertools import pairwise
from typing import Any

import numpy as np

from testbench.analysis.floor import round_off
from testbench.analysis.judge import decide
from testbench.base.arrays import Floats
from testbench.contracts import OrderClaim, Sample
from testbench.diagnosis.differences import ROUNDED
from testbench.diagnosis.probing import SAME, probe_for
from testbench.methods.rules import StepFunction
from testbench.results.records import Level

STEP = 1 / 64


def habits(rule: StepFunction) -> list[str]:
    try:
        return _of_steps(rule) or _of_runs(rule)
    except Exception:  # the runs have told of it
        return []


def mistimes_stages(rule: StepFunction, order: float) -> bool:
    """Whether it has this order on a forced problem once the time is made one of the states.

    If it has, and not otherwise, then its fault lies in the times that it gives f.
    """
    if rule.tableau:
        return not np.allclose(rule.tableau.c, rule.tableau.a.sum(axis=1), rtol=0, atol=ROUNDED)
    if rule.needs.scalar or rule.needs.mechanical:
        return False
    f, y = probe_for(rule.needs)

    def autonomous(t: float, state: Floats) -> Floats:
        return np.append(f(state[-1], state[:-1]), 1)

    single, counts = rule.single_precision, [2 * 2**halvings for halvings in range(6)]
    try:
        ends = [rule.march(autonomous, 0.0, np.append(y, 0), 1 / n, n)[1][-1] for n in counts]
    except Exception:  # the runs have told of it
        return False
    gaps = [float(np.abs(coarse - fine).max()) for coarse, fine in pairwise(ends)]
    samples = [
        Sample(Level(1 / n, gap), round_off(n, single=single))
        for n, gap in zip(counts, gaps, strict=False)
    ]
    return decide(samples, OrderClaim(order)).passed


def _of_steps(rule: StepFunction) -> list[str]:
    f, y = probe_for(rule.needs)
    times, rows = rule.march(f, 1.0, y, STEP, 8)
    if np.array_equal(rows[-1], y):
        return ["It returns y unchanged: return the new y."]
    if np.array_equal(rows[1:], np.round(rows[1:])):
        return ["It returns whole numbers: see that its arrays hold floats."]
    if len(times) > 3 and np.array_equal(rows[1], rows[-1]):
        return ["Its rows are all the last state: `y += …` changes those that were stored too."]
    if rule.spoils_y(f, 1.0, y, STEP):
        return ["It changes y on the way: `z = y` makes no copy, so `z += …` changes both."]
    return []


def _of_runs(rule: StepFunction) -> list[str]:
    """With y' = 1 the state is a clock, to hold the solver's own against."""
    start, seen = 0 * probe_for(rule.needs)[1], list[float]()

    def f(t: float, y: Any) -> Floats:
        seen.append(t)
        return np.append(y[1:], 1) if rule.needs.mechanical else np.ones(len(start))

    def gone(n: int) -> float:
        """As a fraction of the time that its last row stands for."""
        seen.clear()
        times, rows = rule.march(f, 1.0, start, STEP, n)
        return rows[-1, -1] / (times[-1] - 1)

    few, many = gone(16), gone(32)
    if abs(abs(few - 1) * 16 - 1) < 0.1 and abs(abs(many - 1) * 32 - 1) < 0.1:
        return [
            f"Its last state is about one step {'behind' if few < 1 else 'ahead of'} its time: see "
            "whether n counts steps in one place and points in another, or the loop is off by one."
        ]
    if not rule.needs.autonomous and np.ptp(seen) <= STEP + SAME:
        return ["The time that it gives f does not move on from one step to the next."]
    return []
