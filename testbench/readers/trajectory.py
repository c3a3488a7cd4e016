"""Reads a table as the runs of a case: the states that it has, and their times."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.readers.state_columns import (
    has_states_as_rows,
    is_evenly_spaced,
    match_columns,
    names_are_plot_axes,
)
from testbench.readers.tables.numbers import PrintedPrecision
from testbench.readers.tables.table import NumberTable

SAME_STEP_FRACTION = 1e-3
"""A gap within this fraction of the median, besides the rounding of the times, is a usual step."""
SAME_VALUE_FRACTION = 1e-9
"""Two rows at one time agree if each state differs by at most this fraction of its largest size."""
SPAN_MARGIN = 0.02
"""A time this fraction of the span outside it may be its end, with few digits or a drift."""
MAX_SHUFFLED_STRETCH = 8
"""If time rises for longer than this many rows on average, the rows are not merely shuffled."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One run of a case, as a user's table or arrays give it."""

    source: str
    """What messages call the run."""
    t: Floats
    """The times, sorted in the direction of the case's span."""
    y: Floats
    """The values, with a row for each of `states`."""
    states: list[int]
    """The indices of the case's states that the table has."""
    time_precision: PrintedPrecision
    """The digits with which the times were printed."""
    printed: list[PrintedPrecision]
    """The digits with which each of `states` was printed."""
    reading: str
    """How the table was read, in sentences."""
    single_precision: bool = False
    """Whether the values came as 32-bit floats. A printed table shows that only by its digits."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """The work that the solver reported, such as its "steps" and "evaluations"."""

    def without(self, skipped: Collection[str], case: OdeCase) -> "Trajectory":
        """Return the run without the states that have these names."""
        kept = [row for row, i in enumerate(self.states) if case.states[i] not in skipped]
        if not kept:
            raise InputError(f"skip: leaves no state of {self.source} to check. Skip fewer.")
        if not skipped:
            return self
        states = [self.states[row] for row in kept]
        printed = [self.printed[row] for row in kept]
        return replace(self, y=self.y[kept], states=states, printed=printed)

    @property
    def even(self) -> bool:
        """Whether most of its rows are a fixed time apart."""
        return len(self.t) < 3 or not self.step or is_evenly_spaced(np.diff(self.t))

    @property
    def step(self) -> float:
        """The usual time between rows, or 0 if they are all at one time.

        Rows at events, and a short last step, do not move it.
        """
        gaps = np.abs(np.diff(self.t))
        gaps = gaps[gaps > 0]
        if not len(gaps):
            return 0.0
        median = np.sort(gaps)[len(gaps) // 2]
        rounding = min(2 * float(self.time_precision.rounding(self.t).max()), median / 2)
        last_is_short = len(gaps) > 1 and gaps[-1] < gaps[:-1].min()
        full_steps = gaps[:-1] if last_is_short else gaps
        usual = full_steps[np.abs(full_steps - median) <= rounding + SAME_STEP_FRACTION * median]
        mean = usual.mean() if 2 * len(usual) > len(gaps) else gaps.mean()
        return float(f"{mean:.12g}")


def trajectories(table: NumberTable, case: OdeCase) -> list[Trajectory]:
    """Return the runs in a table, which are more than one if the time starts again."""
    if has_states_as_rows(table, case):
        table = table.transposed()
    if names_are_plot_axes(table, case):
        table = replace(table, names=[])
    match = match_columns(table, case)
    t = table.finite_column(match.time)
    require_time_in_span(f"{table.source}: {table.title(match.time)}", t, case)
    y = np.array([table.column(column) for column in match.states.values()])
    precisions = [table.precision(column) for column in match.states.values()]
    reading = " ".join([match.reading, *table.notes])
    runs = _split_into_runs(t * np.sign(case.span[1] - case.span[0]))
    if not case.equations.events:  # An event may reset the state, which gives two rows at a time.
        for rows in runs:
            _require_one_value_per_time(table, t, y, rows)

    def source(rows: Ints) -> str:
        if len(runs) > 1:
            return f"{table.source} (from line {table.lines[rows[0]]})"
        return table.source

    time_precision = table.precision(match.time)
    return [
        Trajectory(
            source(rows),
            t[rows],
            y[:, rows],
            list(match.states),
            time_precision,
            precisions,
            reading,
        )
        for rows in runs
    ]


def is_in_span(t: Floats, case: OdeCase) -> Bools:
    """Return which of the times are in the case's span, or as good as."""
    margin = SPAN_MARGIN * case.duration
    return (min(case.span) - margin <= t) & (t <= max(case.span) + margin)


def require_time_in_span(subject: str, t: Floats, case: OdeCase) -> None:
    """Raise InputError if none of the times, which messages call `subject`, is in the span."""
    if not is_in_span(t, case).any():
        start, end = case.span
        raise InputError(
            f"{subject} runs from {t.min():g} to {t.max():g}, and has no time inside the span, "
            f"from {start:g} to {end:g}. Give the run's times, under the name t and in the case's "
            "units."
        )


def _split_into_runs(t: Floats) -> list[Ints]:
    """Return the rows of each run in order of time, given times that rise along a run."""
    bounds = [0, *(np.flatnonzero(np.diff(t) < 0) + 1), len(t)]
    stretches = list(pairwise(bounds))
    first_end_time = t[bounds[1] - 1]
    all_restart = all(end - start > 1 and t[start] < first_end_time for start, end in stretches)
    # Shuffled rows also go back in time, but they do not cover the same times again.
    not_shuffled = len(np.unique(t)) < len(t) or len(t) > MAX_SHUFFLED_STRETCH * len(bounds)
    all_overlap = max(t[bounds[:-1]]) < min(t[np.array(bounds[1:]) - 1])
    if len(stretches) > 1 and all_restart and not_shuffled and all_overlap:
        return [np.arange(start, end) for start, end in stretches]
    return [np.argsort(t, kind="stable")]


def _require_one_value_per_time(table: NumberTable, t: Floats, y: Floats, rows: Ints) -> None:
    """Raise InputError if two of a run's rows have the same time and different values."""
    with np.errstate(all="ignore"):
        sizes = np.abs(y[:, rows]).max(axis=1)[:, None]
        changed = np.abs(np.diff(y[:, rows])) > SAME_VALUE_FRACTION * sizes
    conflicts = (np.diff(t[rows]) == 0) & changed.any(axis=0)
    if conflicts.any():
        i = conflicts.argmax()
        raise table.error_at(
            table.lines[rows[i + 1]],
            f"has the same time as line {table.lines[rows[i]]}, with other values. Print the "
            "time with more digits, and keep each run in a file or block of its own.",
        )
