"""How far a table is from the case's reference, and how much of that the table can vouch for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, is_single
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.contracts import BEYOND_REFERENCE, ROUND_OFF, SINGLE, Sample
from testbench.problems.ode.case import OdeCase
from testbench.readers.trajectory import Trajectory
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

LEAST_DRIFT = 1e-10
"""Of a clock, as a fraction of the span. The rows may hide how many steps it has added up."""
MOST_RATES = 20_000


@dataclass(eq=False)
class Printout(Solution):
    """The rows of a table that lie in the span. A state that it lacks is NaN."""

    table: Trajectory | None = None
    blur: Floats = field(default_factory=lambda: np.zeros(1))
    """How far each time may be off, after the digits that printing took are put back."""
    rounding: float = 0
    """Of the values, as a fraction of their size."""
    single: bool = False
    lag: float = 0
    """The most that a reset is early or late, as a fraction of the span."""
    fault: Why | None = None
    refusal: InputError | None = None
    """Why it could not be read."""
    counts: Mapping[str, int] = field(default_factory=dict)
    slow: bool = False


def failed(case: OdeCase, why: Why) -> Printout:
    t, y, arcs = np.array(case.span[:1]), case.initial[:, None], np.zeros(1, np.int64)
    return Printout("failed", why.words, t, y, arcs, [], case.span[1], fault=why)


def printout(
    table: Trajectory, case: OdeCase, h: float, mend: str, until: float | None = None
) -> Printout:
    """A run counts only if it gets to the end: the error of a shorter one is smaller for that."""
    reference = reference_for(case) if case.equations.events else None
    start, end = case.span[0], float(reference.curve.ends[-1]) if reference else case.span[1]
    until = end if until is None else until
    t, blur = _times(table, start, case.span[1], h)
    along, length = (t - start) * np.sign(end - start), abs(until - start)
    slack = _drift(start, end, h) + np.minimum(blur, h / 2)
    rows = np.flatnonzero((along >= -slack) & (along <= abs(end - start) + slack))
    # An adaptive run ends on its own time for the last event, which may be a little late.
    stopped = reference and reference.solved.solution.status == "stopped" and not table.even
    late = bool(stopped) and len(rows) == len(t) - 1 and along[-1] > length
    rows = np.arange(len(t)) if late else rows
    last_step = max(h, table.step, np.ptp(along[-2:]) * (along[-1] > length))
    finite = np.isfinite(table.y[:, rows]).all(axis=0)
    run = Printout("finished", f"Reached t = {until:g}.", t, t, rows, [], until, table=table)
    if not finite.all():
        said = f"it is not finite: from t = {t[rows][finite.argmin()]:g}"
        run.status, run.message = "diverged", f"It {said[3:].replace(':', '')}."
        run.fault, rows = Why("run-failed", said), rows[: max(1, finite.argmin())]
    # The last row may be missing, from a loop that prints before it steps, or steps over the end.
    elif not len(rows) or along[rows[-1]] <= length - min(1.5 * last_step, length / 4):
        fault = "has no row near the end" if along[-1] > length else "stops short"
        said = f"it {fault}: its times run from {t[0]:.9g} to {t[-1]:.9g}, not to {until:g}"
        short = failed(case, Why("stops-short", said))
        return replace(short, message=f"In {table.source} {said}. {mend}", table=table, until=until)

    run.t, run.blur, run.steps, y = t[rows], blur[rows], round(length / h), table.y[:, rows]
    run.y, run.arcs = np.full((len(case.states), len(rows)), np.nan), np.zeros(len(rows), np.int64)
    run.y[table.states] = y
    roundings = np.array([x.rounding(row) for x, row in zip(table.printed, y, strict=True)])
    run.single = is_single(y, roundings)
    with np.errstate(all="ignore"):
        # A column such as a constant 1 has few digits because it needs no more.
        moving = np.where(np.ptp(y, axis=1) > 0, roundings.max(axis=1) / np.abs(y).max(axis=1), 0)
        run.rounding = max(float(moving.max()), run.single * SINGLE_EPSILON)
        if reference:
            index, run.lag = _arcs(table.states, reference, run.t, y)
            run.arcs = reference.curve.arcs[index]
            run.lag = max(run.lag, late * float(along[-1] / length - 1))
    return run


def compare(run: Printout, reference: Reference, h: float) -> Sample:
    level, table = Level(h, None, steps=run.steps, evaluations=run.evaluations), run.table
    if run.fault or not table:
        crashed = run.fault and not table and Why("crashed", f"the run failed: {run.message}")
        return Sample(level, unusable=crashed or run.fault)
    case, curve, t = reference.case, reference.curve, run.t
    y, scale = run.y[table.states], reference.solved.scale[table.states]
    with np.errstate(all="ignore"):
        true = curve.at(t, np.searchsorted(curve.arcs, run.arcs))
        errors = np.maximum(np.abs(y - true[table.states]).max(axis=1) / scale, run.lag)
        # The rates only set a floor, and a Python model takes long to give each.
        few = slice(None, None, len(t) // MOST_RATES + 1)
        rates = np.abs(case.values(case.equations.derivatives, t[few], true[:, few]))[table.states]
        rates = np.nan_to_num(rates, posinf=0).T / scale
    of_time = (rates * run.blur[few, None]).max(axis=0)
    sizes = np.abs(y).max(axis=1)
    of_values = np.array([x.rounding(s) for x, s in zip(table.printed, sizes, strict=True)]) / scale
    # A column that needs few digits shows no error.
    shown = np.minimum(of_values + of_time, errors)
    worst = int(np.argmax(shown))
    digits = table.printed[worst].describe(sizes[worst])
    if of_time[worst] > of_values[worst]:
        digits = f"times, which have {table.clock.describe(float(np.abs(t).max()))}"
    floors = {
        ROUND_OFF: reference.round_off(run.steps),
        BEYOND_REFERENCE: reference.floor,
        Why("too-few-digits", f"hidden by the table's {digits}"): FLOOR_MARGIN
        * float(shown[worst]),
    }
    if run.single:  # and its clock may be too
        lag = np.abs(t - _on_grid(t, case.span[0], h)).max() if len(t) > run.steps else 0
        lag = min(lag, SINGLE_EPSILON * run.steps * case.duration)
        floors[SINGLE] = reference.round_off(run.steps, True) + FLOOR_MARGIN * lag * rates.max()
    why = ROUND_OFF if errors.max() <= floors[ROUND_OFF] else max(floors, key=floors.__getitem__)
    return Sample(replace(level, error=float(errors.max())), float(max(floors.values())), why)


def worst_place(run: Printout, reference: Reference) -> tuple[str, float]:
    """The state that has the largest error, and the time."""
    errors = np.abs(reference.curve.differences(run)) / reference.solved.scale[:, None]
    state, row = np.unravel_index(np.nan_to_num(errors, nan=-1).argmax(), errors.shape)
    return reference.case.states[state], float(run.t[row])


def _drift(start: float, end: float, h: float) -> float:
    """The most that a clock is off by, which adds up its steps."""
    duration = abs(end - start)
    return max(LEAST_DRIFT * duration, EPSILON * max(abs(start), abs(end)) * duration / h)


def _on_grid(t: Floats, start: float, h: float) -> Floats:
    return start + np.round((t - start) / h) * h


def _times(run: Trajectory, start: float, end: float, h: float) -> tuple[Floats, Floats]:
    """The times, and how far each may be off. A time rounded from a whole step is that step's."""
    rounding = run.clock.rounding(run.t)
    noise = 1e-9 * h + 1e-14 * np.abs(run.t)
    grid = _on_grid(run.t, start, abs(end - start) / max(1, round(abs(end - start) / h)))
    if (np.abs(grid - run.t) <= min(_drift(start, end, h), h / 4)).all():
        return grid, 0 * rounding
    if (np.abs(_on_grid(run.t, start, h) - run.t) <= noise)[:-1].all() and len(run.t) > 1:
        last_is_sure = (
            abs(_on_grid(run.t, start, h)[-1] - run.t[-1]) <= noise[-1] or run.t[-1] == end
        )
        return run.t, np.append(0 * rounding[:-1], 0 if last_is_sure else rounding[-1])
    fits = (np.abs(grid - run.t) <= 1.001 * rounding + _drift(start, end, h)) & (rounding < h / 4)
    fits &= fits.mean() > 0.7
    return np.where(fits, grid, run.t), np.where(fits | np.isin(run.t, [start, end]), 0, rounding)


def _arcs(states: list[int], reference: Reference, t: Floats, y: Floats) -> tuple[Ints, float]:
    """The index of the arc that each row is held to, and the most that a reset is early or late.

    A run that bounces a little late is not wrong by twice its speed in the meantime. Such rows are
    held to the end of the arc that they are still on, and the lag counts as an error too.
    """
    curve, scale = reference.curve, reference.solved.scale[states, None]
    index = curve.index_at(t)
    others = np.clip([index, index - 1, index + 1], 0, len(curve.arcs) - 1)
    lags = np.abs(t - np.array([t, curve.starts[index], curve.ends[index]]))
    lags /= reference.case.duration
    gaps = [(np.abs(curve.at(t, other)[states] - y) / scale).max(axis=0) for other in others]
    nearest = np.maximum(gaps, lags).argmin(axis=0), np.arange(len(t))
    return others[nearest], float(lags[nearest].max())
