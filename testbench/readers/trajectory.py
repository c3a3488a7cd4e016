"""A table as runs of a case: which column is what, and at which times."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.readers.tables.header import bare
from testbench.readers.tables.numbers import Printed, all_whole
from testbench.readers.tables.table import LARGEST, NumberTable

_TIME = re.compile(
    r"(?:t|times?|zeit|temps|tiempo|tempo|tijd|tid|время|時間|时间|時刻)(?:_\w+)?", re.I
)
_COUNTER = re.compile(r"|i|j|k|n|#|steps?|index|iter\w*|dt|h", re.IGNORECASE)
AGREES = 1e-3
"""Of a state's size. An initial value may have been typed with few digits."""
NEAR_END = 1e-4
"""Of the span: a clock in single precision gets this near."""


@dataclass(frozen=True, eq=False)
class Trajectory:
    source: str
    t: Floats
    """In the case's direction."""
    y: Floats
    """A row for each of `states`."""
    states: list[int]
    """Those of the case's states that the table has."""
    clock: Printed
    printed: list[Printed]
    reading: str
    """How the table was read, in sentences."""

    def without(self, skipped: Collection[str], case: OdeCase) -> "Trajectory":
        kept = [row for row, i in enumerate(self.states) if case.states[i] not in skipped]
        if not kept:
            raise InputError(f"skip: leaves no state of {self.source} to check. Skip fewer.")
        states, printed = [self.states[row] for row in kept], [self.printed[row] for row in kept]
        return replace(self, y=self.y[kept], states=states, printed=printed) if skipped else self

    @property
    def even(self) -> bool:
        """Whether most of its rows are a fixed time apart."""
        return len(self.t) < 3 or not self.step or _even(np.diff(self.t))

    @property
    def step(self) -> float:
        """The usual one. Rows at events, and a short last step, do not move it."""
        gaps = np.abs(np.diff(self.t))
        gaps = gaps[gaps > 0]
        if not len(gaps):
            return 0.0
        usual = np.sort(gaps)[len(gaps) // 2]
        blur = min(2 * float(self.clock.rounding(self.t).max()), usual / 2)
        regular = gaps[:-1] if len(gaps) > 1 and gaps[-1] < gaps[:-1].min() else gaps
        near = regular[np.abs(regular - usual) <= blur + 1e-3 * usual]
        return float(f"{(near if 2 * len(near) > len(gaps) else gaps).mean():.12g}")


def trajectories(table: NumberTable, case: OdeCase) -> list[Trajectory]:
    """More than one if the time starts again."""
    if _lies_sideways(table, case):
        table = table.transposed()
    if _names_only_axes(table, case):
        table = replace(table, names=[])
    time, columns, reading = _match_columns(table, case)
    t = table.measured(time)
    y = np.array([table.column(column) for column in columns.values()])
    printed = [table.printed(column) for column in columns.values()]
    reading = " ".join([reading, *table.notes])
    runs = _runs(table, t * np.sign(case.span[1] - case.span[0]), y, bool(case.equations.events))
    return [
        Trajectory(
            table.source + f" (from line {table.lines[rows[0]]})" * (len(runs) > 1),
            t[rows],
            y[:, rows],
            list(columns),
            table.printed(time),
            printed,
            reading,
        )
        for rows in runs
    ]


def _steady(values: Floats) -> bool:
    before, after = values[:-1], values[1:]
    return len(values) > 1 and bool((after > before).all() or (after < before).all())


def _lies_sideways(table: NumberTable, case: OdeCase) -> bool:
    rows, columns = table.values.shape
    if table.labels and _TIME.fullmatch(bare(table.labels[0])) and len(set(table.labels)) == rows:
        return rows > 1
    too_wide = columns > len(case.states) + 1 and columns > rows
    named = any(_TIME.fullmatch(bare(name)) for name in table.names)
    return 1 < rows <= len(case.states) + 3 and too_wide and not named and _steady(table.values[0])


def _names_only_axes(table: NumberTable, case: OdeCase) -> bool:
    """Plotting programs, and many textbooks, call the time x and the solution y."""
    names = [bare(name) for name in table.names]
    if not names or names[0] not in case.states or any(map(_TIME.fullmatch, names)):
        return False
    return bool(table.values[0, 0] == case.span[0]) and _steady(table.values[:4, 0])


def _match_columns(table: NumberTable, case: OdeCase) -> tuple[int, dict[int, int], str]:
    """The time's column, a column for each state that has one, and those choices in words."""
    names, width = [bare(name) for name in table.names], table.values.shape[1]
    columns = {
        i: j for i, state in enumerate(case.states) if (j := _named(table, case, state)) >= 0
    }
    free = [j for j in range(width) if j not in columns.values()]
    if not free:
        raise table.fault(table.lines[0], "no column is the time. Add one, named t.")
    clocks = [j for j in free if names and _TIME.fullmatch(names[j])]
    spare = not clocks and len(free) > 1 + len(case.states) - len(columns)
    if spare and _counts_rows(table, free):
        free = free[1:]
    likeness = {j: _likeness_to_time(table.values[:, j], case.span) for j in clocks or free}
    # The first may be in any order. Another must do more than rise from the start to replace it.
    time, *others = likeness
    time = max([time, *(j for j in others if likeness[j] >= 2)], key=likeness.__getitem__)
    free = [
        j
        for j in free
        if j != time
        and not (names and (_COUNTER.fullmatch(names[j]) or names[j] in case.invariants))
    ]
    by_name, unnamed = set(columns), [i for i in range(len(case.states)) if i not in columns]
    if not columns or len(free) == len(unnamed):
        # Under another name a column may be anything, so it must begin where its state does.
        # But a banner above a last row is no header, if it names neither the time nor a state.
        headed = names and (clocks or columns or len(table.values) > 1)
        columns |= {
            i: j
            for i, j in zip(unnamed, free, strict=False)
            if not headed or _starts_from(table, time, j, case.span[0], case.initial[i])
        }
    if not (columns := dict(sorted(columns.items()))):
        raise table.fault(
            table.lines[0],
            "no column has a state's name, or begins with its initial value. Name them "
            f"{', '.join(case.states)}.",
        )

    placed = [
        f"{case.states[i]} is {table.title(j)}" for i, j in columns.items() if i not in by_name
    ]
    parts = [f"by name: {_few([case.states[i] for i in sorted(by_name)])}"] * bool(by_name)
    parts += [f"by position: {_few(placed)}"] * bool(placed)
    reading = f"The time is {table.title(time)}; states were matched {'; and '.join(parts)}."
    if absent := [state for i, state in enumerate(case.states) if i not in columns]:
        reading += f" Not in the table, so not checked: {_few(absent)}."
    return time, columns, reading


def _starts_from(table: NumberTable, time: int, column: int, start: float, initial: float) -> bool:
    """A loop that steps before it prints begins a step from there."""
    elapsed = np.abs(table.values[:, time] - start)
    rows = np.argsort(elapsed, kind="stable")[:3]
    values = table.values[rows, column]
    with np.errstate(all="ignore"):
        size = max(abs(initial), np.nan_to_num(np.abs(table.values[:, column]), posinf=0).max())
        allowed = (
            AGREES * min(size, abs(initial) or size) + table.printed(column).rounding(values)[0]
        )
        if len(rows) > 1 and 0 < elapsed[rows[0]] <= 0.6 * elapsed[rows[1]]:
            allowed += 2 * np.abs(np.diff(values)).max()
        return bool(abs(values[0] - initial) <= allowed)


def _likeness_to_time(values: Floats, span: tuple[float, float]) -> float:
    """A clock goes one way, from the start of the span to its end, and mostly in even steps."""
    with np.errstate(all="ignore"):
        along = (values - span[0]) / (span[1] - span[0])
        gaps = np.diff(along)
    if not np.isfinite(along).all():
        return 0
    if not len(gaps):
        return 2 * float(abs(along[0] - 1) < NEAR_END or along[0] == 0)
    usual = np.median(gaps)
    if np.mean(gaps > 0) < 0.9:  # but for events, and further runs
        return 0
    starts, ends = abs(along[0]) < 1.5 * usual, abs(along[-1] - 1) < 1.5 * max(gaps[-1], usual)
    exactly = int(along[0] == 0) + int(abs(along[-1] - 1) < NEAR_END)
    return starts * (1 + 1.5 * ends + _even(gaps) + exactly / 8)


def _even(gaps: Floats) -> bool:
    usual = np.median(gaps)
    return bool(np.mean(np.abs(gaps - usual) < 0.02 * abs(usual)) > 0.7)


def _few(items: list[str]) -> str:
    return ", ".join(items[:6]) + f" and {len(items) - 6} more" * (len(items) > 6)


def _named(table: NumberTable, case: OdeCase, state: str) -> int:
    """The column with this state's name, or −1."""
    names = [bare(name) for name in table.names]
    loose = [
        "" if name in (*case.states, "t") else re.sub(r"_(?:m|s|rad|m_s|mps)$", "", name.lower())
        for name in names
    ]
    for spellings, wanted in (table.names, state), (names, state), (loose, state.lower()):
        if spellings.count(wanted) > 1:
            raise table.fault(
                table.lines[0], f"two columns above it are named {state}. Rename one."
            )
        if wanted in spellings:
            return spellings.index(wanted)
    return -1


def _counts_rows(table: NumberTable, free: list[int]) -> bool:
    first, second = table.values[:, free[0]], table.values[:, free[1]]
    if not np.abs([first, second]).max() < LARGEST:
        return False
    whole = _steady(first) and first[0] in (0, 1) and all_whole(first)
    if not (whole and _steady(second)):
        return False
    rates = np.diff(second)[:-1] / np.diff(first)[:-1]
    return len(rates) > 1 and bool(np.ptp(rates) <= 0.05 * np.abs(rates).max())


def _runs(table: NumberTable, t: Floats, y: Floats, resets: bool) -> list[Ints]:
    """The rows of each run, in order of time."""
    starts = [0, *(np.flatnonzero(np.diff(t) < 0) + 1), len(t)]
    again = all(b - a > 1 and t[a] < t[starts[1] - 1] for a, b in pairwise(starts))
    # Shuffled rows also go back in time, but they do not cover the same times again.
    repeats = len(np.unique(t)) < len(t) or len(t) > 8 * len(starts)
    overlap = max(t[starts[:-1]]) < min(t[np.array(starts[1:]) - 1])
    if len(starts) > 2 and again and repeats and overlap:
        runs = [np.arange(a, b) for a, b in pairwise(starts)]
    else:
        runs = [np.argsort(t, kind="stable")]
    for rows in () if resets else runs:
        with np.errstate(all="ignore"):
            change = np.abs(np.diff(y[:, rows])) > 1e-9 * np.abs(y[:, rows]).max(axis=1)[:, None]
        for i in np.flatnonzero((np.diff(t[rows]) == 0) & change.any(axis=0))[:1]:
            raise table.fault(
                table.lines[rows[i + 1]],
                f"has the same time as line {table.lines[rows[i]]}, with other values. Print the "
                "time with more digits, and keep each run in a file or block of its own.",
            )
    return runs
