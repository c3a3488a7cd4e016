"""Slips of programming rather than of numerics."""

from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.probing import SAME, probe_for
from testbench.methods.rules import StepFunction

STEP = 1 / 64


def habits(rule: StepFunction) -> list[str]:
    try:
        return _of_steps(rule) or _of_runs(rule)
    except Exception:  # the runs have told of it
        return []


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
