"""How far a table is from the case's reference, and how small an error its digits can show."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, is_single_precision
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.contracts import ROUND_OFF, SINGLE_PRECISION_FLOOR, Sample
from testbench.problems.ode.case import OdeCase
from testbench.readers.trajectory import Trajectory
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.sentences import floors as floor_sentences
from testbench.sentences import tables as table_sentences
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

MIN_CLOCK_DRIFT = 1e-10
"""A clock may be off by this fraction of the span, since rows can hide how many steps it summed."""
MAX_DERIVATIVE_ROWS = 20_000
"""Derivatives are taken at no more rows: they only set a floor, and a Python model is slow."""


@dataclass(eq=False)
class TableRun(Solution):
    """A run that is made of the rows of a table that lie in the span. A missing state is NaN."""

    table: Trajectory | None = None
    time_uncertainty: Floats = field(default_factory=lambda: np.zeros(1))
    """How far each time may be off, after the digits that printing took are put back."""
    rounding: float = 0
    """The rounding of the values, as a fraction of their size."""
    single_precision: bool = False
    reset_lag: float = 0
    """The most that a reset is early or late, as a fraction of the span."""
    fault: Why | None = None
    """Why the run can't be used."""
    refusal: InputError | None = None
    """Why the table could not be read."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """The counts of work that the program printed."""
    is_slow: bool = False
    """Whether the program took much of its time limit, or all of it."""


def failed_run(case: OdeCase, why: Why) -> TableRun:
    """Return a run that has nothing but the case's initial state."""
    t = np.array(case.span[:1])
    y = case.initial[:, None]
    arcs = np.zeros(1, np.int64)
    return TableRun("failed", why.message, t, y, arcs, [], case.span[1], fault=why)


def run_from_table(
    table: Trajectory, case: OdeCase, h: float, until: float | None = None
) -> TableRun:
    """Return the run that a table with steps of `h` records.

    A run counts only if it gets to `until`, or by default to the end of the span, because a
    shorter one has a smaller error for being shorter.
    """
    reference = reference_for(case) if case.equations.events else None
    start = case.span[0]
    end = float(reference.curve.ends[-1]) if reference else case.span[1]
    until = end if until is None else until
    t, uncertainty = _restore_times(table, start, case.span[1], h)
    elapsed = (t - start) * np.sign(end - start)
    duration = abs(until - start)
    slack = _clock_drift(start, end, h) + np.minimum(uncertainty, h / 2)
    rows = np.flatnonzero((elapsed >= -slack) & (elapsed <= abs(end - start) + slack))
    passes_end = bool(elapsed[-1] > duration)
    # An adaptive run ends on its own time for the last event, which may be a little late.
    stopped = reference and reference.numerical.solution.status == "stopped" and not table.even
    ends_late = bool(stopped) and len(rows) == len(t) - 1 and passes_end
    if ends_late:
        rows = np.arange(len(t))
    last_step = max(h, table.step, np.ptp(elapsed[-2:]) if passes_end else 0)
    is_finite = np.isfinite(table.y[:, rows]).all(axis=0)
    run = TableRun("finished", table_sentences.reached(until), t, t, rows, [], until, table=table)
    if not is_finite.all():
        first_bad = is_finite.argmin()
        run.status = "diverged"
        run.message = table_sentences.not_finite(t[rows][first_bad])
        run.fault = Why("run-failed", table_sentences.not_finite_clause(t[rows][first_bad]))
        rows = rows[: max(1, first_bad)]
    # The last row may be missing, from a loop that prints before it steps, or steps over the end.
    elif not len(rows) or elapsed[rows[-1]] <= duration - min(1.5 * last_step, duration / 4):
        clause = table_sentences.stops_short_clause(t[0], t[-1], until, passes_end)
        message = table_sentences.stops_short(table.source, clause, from_program=False)
        short = failed_run(case, Why("stops-short", clause))
        return replace(short, message=message, table=table, until=until)

    y = table.y[:, rows]
    run.t = t[rows]
    run.time_uncertainty = uncertainty[rows]
    run.steps = round(duration / h)
    run.y = np.full((len(case.states), len(rows)), np.nan)
    run.y[table.states] = y
    run.segments = np.zeros(len(rows), np.int64)
    run.rounding, run.single_precision = _relative_rounding(table, y)
    if reference:
        with np.errstate(all="ignore"):
            segments, run.reset_lag = _match_segments(table.states, reference, run.t, y)
            run.segments = reference.curve.segments[segments]
            if ends_late:
                run.reset_lag = max(run.reset_lag, float(elapsed[-1] / duration - 1))
    return run


def _relative_rounding(table: Trajectory, y: Floats) -> tuple[float, bool]:
    """Return the largest relative rounding of the values, and whether they are single precision."""
    roundings = np.array([form.rounding(row) for form, row in zip(table.printed, y, strict=True)])
    single_precision = is_single_precision(y, roundings)
    with np.errstate(all="ignore"):
        # A column such as a constant 1 has few digits because it needs no more.
        relative = np.where(np.ptp(y, axis=1) > 0, roundings.max(axis=1) / np.abs(y).max(axis=1), 0)
    return max(float(relative.max()), SINGLE_EPSILON if single_precision else 0.0), single_precision


def compare(run: TableRun, reference: Reference, h: float) -> Sample:
    """Return the run's largest relative error, and the highest of the floors under it."""
    level = Level(h, None, steps=run.steps, evaluations=run.evaluations)
    table = run.table
    if run.fault and not table:
        crash = Why("crashed", floor_sentences.run_failed("failed", run.message))
        return Sample(level, unusable=crash)
    if run.fault or not table:
        return Sample(level, unusable=run.fault)

    case, curve, t = reference.case, reference.curve, run.t
    y = run.y[table.states]
    scale = reference.numerical.scale[table.states]
    thinned = slice(None, None, len(t) // MAX_DERIVATIVE_ROWS + 1)
    with np.errstate(all="ignore"):
        true = curve.at(t, np.searchsorted(curve.segments, run.segments))
        errors = np.maximum(np.abs(y - true[table.states]).max(axis=1) / scale, run.reset_lag)
        derivatives = reference.slopes(t[thinned], true[:, thinned])
        speeds = np.nan_to_num(np.abs(derivatives)[table.states], posinf=0).T / scale

    from_times = (speeds * run.time_uncertainty[thinned, None]).max(axis=0)
    sizes = np.abs(y).max(axis=1)
    roundings = [form.rounding(size) for form, size in zip(table.printed, sizes, strict=True)]
    from_values = np.array(roundings) / scale
    # A column that needs few digits shows no error.
    from_digits = np.minimum(from_values + from_times, errors)
    worst = int(np.argmax(from_digits))
    if from_times[worst] > from_values[worst]:
        cause = floor_sentences.time_digits(table.time_precision.describe(float(np.abs(t).max())))
    else:
        cause = floor_sentences.table_digits(table.printed[worst].describe(sizes[worst]))
    floors = {
        ROUND_OFF: reference.round_off(run.steps),
        reference.floored_by: reference.floor,
        Why("too-few-digits", cause): FLOOR_MARGIN * float(from_digits[worst]),
    }
    possible_floor = 0.0
    if run.single_precision:  # and its clock may be too
        # A step's matrix or coefficient that is rounded once errs the same way in every step.
        possible_floor = run.steps * SINGLE_EPSILON / 2
        lag = np.abs(t - _snap_to_steps(t, case.span[0], h)).max() if len(t) > run.steps else 0
        lag = min(lag, SINGLE_EPSILON * run.steps * case.duration)
        floors[SINGLE_PRECISION_FLOOR] = (
            reference.round_off(run.steps, True) + FLOOR_MARGIN * lag * speeds.max()
        )
    why = ROUND_OFF if errors.max() <= floors[ROUND_OFF] else max(floors, key=floors.__getitem__)
    level = replace(level, error=float(errors.max()))
    return Sample(level, float(max(floors.values())), why, possible_floor=possible_floor)


def locate_largest_error(run: TableRun, reference: Reference) -> tuple[str, float]:
    """Return the state that has the largest error, and the time at which it has it."""
    errors = np.abs(reference.curve.differences(run)) / reference.numerical.scale[:, None]
    state, row = np.unravel_index(np.nan_to_num(errors, nan=-1).argmax(), errors.shape)
    return reference.case.states[state], float(run.t[row])


def _clock_drift(start: float, end: float, h: float) -> float:
    """Return the most that round-off can put into a clock that adds up its steps."""
    duration = abs(end - start)
    return max(MIN_CLOCK_DRIFT * duration, EPSILON * max(abs(start), abs(end)) * duration / h)


def _snap_to_steps(t: Floats, start: float, h: float) -> Floats:
    return start + np.round((t - start) / h) * h


def _restore_times(table: Trajectory, start: float, end: float, h: float) -> tuple[Floats, Floats]:
    """Return the table's times, and how far each may be off.

    A time that was rounded from the end of a step is put back there.
    """
    t = table.t
    rounding = table.time_precision.rounding(t)
    drift = _clock_drift(start, end, h)
    duration = abs(end - start)
    even_times = _snap_to_steps(t, start, duration / max(1, round(duration / h)))
    if (np.abs(even_times - t) <= min(drift, h / 4)).all():
        return even_times, 0 * rounding
    # Steps of h that do not divide the span leave a last one that is shorter.
    on_step = np.abs(_snap_to_steps(t, start, h) - t) <= 1e-9 * h + 1e-14 * np.abs(t)
    if on_step[:-1].all() and len(t) > 1:
        last_is_exact = on_step[-1] or t[-1] == end
        return t, np.append(0 * rounding[:-1], 0 if last_is_exact else rounding[-1])
    fits = (np.abs(even_times - t) <= 1.001 * rounding + drift) & (rounding < h / 4)
    fits &= fits.mean() > 0.7
    return np.where(fits, even_times, t), np.where(fits | np.isin(t, [start, end]), 0, rounding)


def _match_segments(
    states: list[int], reference: Reference, t: Floats, y: Floats
) -> tuple[Ints, float]:
    """Return the index of the segment that each row is compared with, and the largest reset lag.

    A run that bounces a little late is not wrong by twice its speed in the meantime. Such rows are
    compared with the end of the segment that they are still on, and the lag counts as an error too.
    """
    curve = reference.curve
    scale = reference.numerical.scale[states, None]
    index = curve.index_at(t)
    candidates = np.clip([index, index - 1, index + 1], 0, len(curve.segments) - 1)
    lags = np.abs(t - np.array([t, curve.starts[index], curve.ends[index]]))
    lags /= reference.case.duration
    gaps = [(np.abs(curve.at(t, row)[states] - y) / scale).max(axis=0) for row in candidates]
    nearest = np.maximum(gaps, lags).argmin(axis=0), np.arange(len(t))
    return candidates[nearest], float(lags[nearest].max())
