"""How far a table is from the case's reference, and how much of that the table can vouch for."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.adapters.trajectory import Trajectory
from testbench.analysis.order import Sample
from testbench.base.arrays import Floats
from testbench.results.exhibits import finite
from testbench.results.records import Level
from testbench.solvers.ode.reference.reference import Reference

MARGIN = 10
"""An error must be this many times the rounding for that to leave its slope alone."""
MOST_ROWS = 200_000
"""A longer table is compared at this many of its rows, evenly spread."""
SINGLE = float(np.finfo(np.float32).eps)
STOPS_SHORT = "it stops short"
FILES_FAULT = "hidden by the table's"
SINGLE_FLOOR = "at the round-off floor of single precision"


@dataclass(frozen=True, eq=False)
class Compared:
    run: Trajectory
    sample: Sample
    t: Floats
    """The rows' times, with the digits that printing took from them put back where possible."""


def compare(run: Trajectory, reference: Reference, h: float, until: float) -> Compared:
    """A run counts only if it gets to `until`: the error of a shorter one is smaller for that."""
    case, curve = reference.case, reference.curve
    start, end = case.span[0], float(curve.ends[-1])
    t, blur = _times(run, start, case.span[1], h)
    along = (t - start) * curve.direction
    slack = 1e-12 * case.duration + np.minimum(blur, h / 2)
    inside = np.flatnonzero((along >= -slack) & (along <= abs(end - start) + slack))
    steps = round(abs(until - start) / h)
    level = Level(h, None, steps=steps)
    # The last row may be missing, from a loop that prints before it steps.
    length = abs(until - start)
    if not len(inside) or along[inside[-1]] <= length - min(1.5 * max(h, run.step), length / 4):
        reached = f"its times run from {run.t[0]:g} to {run.t[-1]:g}, not to {until:g}"
        return Compared(run, Sample(level, unusable=f"{STOPS_SHORT}: {reached}"), t)
    if not np.isfinite(run.y[:, inside]).all():
        first = t[inside][np.argmin(np.isfinite(run.y[:, inside]).all(axis=0))]
        return Compared(run, Sample(level, unusable=f"it is not finite: from t = {first:g}"), t)

    rows = inside[:: -(len(inside) // MOST_ROWS + 1)][::-1]
    y, scale = run.y[:, rows], reference.solved.scale[run.states]
    with np.errstate(all="ignore"):
        true, lag = _true_states(run, reference, t[rows], y)
        errors = np.maximum(np.abs(y - true[run.states]).max(axis=1) / scale, lag)
        rates = np.abs(case.values(case.equations.derivatives, t[rows], true))[run.states]
        rates = np.nan_to_num(rates, posinf=0).T / scale
    of_time = (rates * blur[rows, None]).max(axis=0)
    sizes = np.abs(y).max(axis=1)
    of_values = np.array([x.rounding(s) for x, s in zip(run.printed, sizes, strict=True)]) / scale
    # A column such as a constant 1 has few digits because it needs no more, and shows no error.
    shown = np.minimum(of_values + of_time, errors)
    worst = int(np.argmax(shown))
    digits = run.printed[worst].describe(sizes[worst])
    if of_time[worst] > of_values[worst]:
        digits = f"times, which have {run.clock.describe(float(np.abs(t).max()))}"
    floors = {
        "at the round-off floor": reference.round_off(steps),
        "below what the reference can tell": reference.floor,
        f"{FILES_FAULT} {digits}": MARGIN * float(shown[worst]),
    }
    if _single_precision(run, y):
        drift = np.abs(t - _on_grid(t, start, h)).max() if len(t) > steps else 0
        rounding = SINGLE * reference.solved.amplification * (10 + 3 * math.sqrt(steps))
        floors[SINGLE_FLOOR] = (
            rounding + MARGIN * min(drift, SINGLE * steps * case.duration) * rates.max()
        )
    reason = max(floors, key=floors.__getitem__)
    if errors.max() <= floors["at the round-off floor"]:
        reason = "at the round-off floor"
    level = Level(h, finite(errors.max()), steps=steps)
    return Compared(run, Sample(level, float(max(floors.values())), reason), t)


def _on_grid(t: Floats, start: float, h: float) -> Floats:
    return start + np.round((t - start) / h) * h


def _times(run: Trajectory, start: float, end: float, h: float) -> tuple[Floats, Floats]:
    """The times, and how far each may be off. A time rounded from a whole step is that step's."""
    rounding = run.clock.rounding(run.t)
    noise = 1e-9 * h + 1e-14 * np.abs(run.t)
    if (np.abs(_on_grid(run.t, start, h) - run.t) <= noise)[:-1].all() and len(run.t) > 1:
        last_is_sure = (
            abs(_on_grid(run.t, start, h)[-1] - run.t[-1]) <= noise[-1] or run.t[-1] == end
        )
        return run.t, np.append(0 * rounding[:-1], 0 if last_is_sure else rounding[-1])
    grid = _on_grid(run.t, start, abs(end - start) / max(1, round(abs(end - start) / h)))
    fits = (np.abs(grid - run.t) <= 1.001 * rounding + noise) & (rounding < h / 4)
    fits &= fits.mean() > 0.7
    return np.where(fits, grid, run.t), np.where(fits | np.isin(run.t, [start, end]), 0, rounding)


def _true_states(
    run: Trajectory, reference: Reference, t: Floats, y: Floats
) -> tuple[Floats, float]:
    """The states that the rows are held to, and the most that a reset is early or late.

    A run that bounces a little late is not wrong by twice its speed in the meantime. Such rows are
    held to the end of the arc that they are still on, and the lag, as a fraction of the span,
    counts as an error too.
    """
    curve, scale = reference.curve, reference.solved.scale[run.states, None]
    index = curve.index_at(t)
    true, lags = curve.at(t, index), np.zeros(len(t))
    for other, edges in (index - 1, curve.starts), (index + 1, curve.ends):
        rows = np.flatnonzero((other >= 0) & (other < len(curve.arcs)))
        if len(rows):
            sides = np.array([true[:, rows], curve.at(t[rows], other[rows])])
            lag = np.abs(t - edges[index])[rows] / reference.case.duration
            gaps = (np.abs(sides[:, run.states] - y[:, rows]) / scale).max(axis=1)
            nearer = np.maximum(gaps[1], lag) < np.maximum(gaps[0], lags[rows])
            true[:, rows[nearer]], lags[rows[nearer]] = sides[1][:, nearer], lag[nearer]
    return true, float(lags.max())


def _single_precision(run: Trajectory, y: Floats) -> bool:
    """Whether every value is a 32-bit float, as far as its digits can tell, and not by chance."""
    with np.errstate(over="ignore"):
        single = y.astype(np.float32)
    rounding = np.array([x.rounding(row) for x, row in zip(run.printed, y, strict=True)])
    if not (np.abs(single - y) <= 1.001 * rounding + 1e-15 * np.abs(y)).all():
        return False
    # Short binary fractions, such as 0.75, are 32-bit floats in any precision.
    telling = (rounding < np.abs(np.spacing(single)) / 4) & (single.view(np.int32) & 0xF > 0)
    return int(telling.sum()) >= 8
