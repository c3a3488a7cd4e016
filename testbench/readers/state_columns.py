"""Decides which column of a table is the time, and which holds each of a case's states."""

import re
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.readers.tables.header import bare_name
from testbench.readers.tables.numbers import all_whole
from testbench.readers.tables.table import MAX_MAGNITUDE, NumberTable
from testbench.sentences import columns as column_sentences
from testbench.sentences import symbols as symbol_sentences

INITIAL_VALUE_TOLERANCE = 1e-3
"""A column may begin this fraction from its initial value, which may be typed with few digits."""
SPAN_END_TOLERANCE = 1e-4
"""Times in single precision get within this fraction of the span from its end."""
MIN_RISING_FRACTION = 0.9
"""The time rises between this fraction of the rows, which allows for events and further runs."""
MIN_SCORE_TO_REPLACE_FIRST = 2
"""A later column needs this `_time_score`, which takes more than rising from the start."""
EVEN_GAP_TOLERANCE = 0.02
"""A gap within this fraction of the median counts as even."""
MIN_EVEN_FRACTION = 0.7
"""Times are evenly spaced if more than this fraction of their gaps are even."""
ONE_STEP_RATIO = 0.6
"""After one step, the first row is about half as far from the start as the second."""
COUNTER_TOLERANCE = 0.05
"""Time per count of a step counter may vary by this fraction."""

_TIME_WORDS = "times?|zeit|temps|tiempo|tempo|tijd|tid|время|時間|时间|時刻"
_TIME_NAME = re.compile(rf"(?:t|{_TIME_WORDS})(?:_\w+)?", re.IGNORECASE)
_TIME_OR_TEMPERATURE = re.compile(r"T(?:_\w+)?")
_ENERGY_NAME = re.compile(
    r".*energ.*|.*eng|[kp]e|e_?(?:k|p|kin|pot|tot|total|pair|mol)|kinetic.*", re.IGNORECASE
)
_BOOKKEEPING_NAME = re.compile(r"|i|j|k|n|#|steps?|index|iter\w*|dt|h", re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"_(?:m|s|rad|m_s|mps)$")


class ColumnMatch(NamedTuple):
    """The columns of a table that hold a run."""

    time: int
    states: dict[int, int]
    """The column of each state that has one, by the state's index and in that order."""
    reading: str
    """Those choices, in sentences."""


def has_states_as_rows(table: NumberTable, case: OdeCase) -> bool:
    """Return whether a table has a row for the time and for each state, and needs transposing."""
    rows, columns = table.values.shape
    labels = table.row_labels
    if labels and _TIME_NAME.fullmatch(bare_name(labels[0])) and len(set(labels)) == rows:
        return rows > 1
    few_rows = 1 < rows <= len(case.states) + 3
    too_wide = columns > len(case.states) + 1 and columns > rows
    has_time_column = any(_TIME_NAME.fullmatch(bare_name(name)) for name in table.names)
    return few_rows and too_wide and not has_time_column and _is_monotonic(table.values[0])


def names_are_plot_axes(table: NumberTable, case: OdeCase) -> bool:
    """Return whether the first column is the time, although it has a state's name.

    Plotting programs, and many textbooks, call the time x and the solution y.
    """
    names = [bare_name(name) for name in table.names]
    if not names or names[0] not in case.states or any(map(_TIME_NAME.fullmatch, names)):
        return False
    return bool(table.values[0, 0] == case.span[0]) and _is_monotonic(table.values[:4, 0])


def is_time_name(name: str) -> bool:
    """Return whether a column's name can only mean the time, which `T` need not."""
    bare = bare_name(name)
    return bool(_TIME_NAME.fullmatch(bare)) and not _TIME_OR_TEMPERATURE.fullmatch(bare)


def find_time_column(table: NumberTable, case: OdeCase, free: list[int]) -> int:
    """Return which of the `free` columns is the time.

    The name `t` wins, then any other name for the time, and then the values decide.
    """
    names = {j: bare_name(table.name(j)) for j in free}
    named = [j for j in free if names[j] == "t"] or [j for j in free if is_time_name(names[j])]
    if named:
        return _choose_time_column(table, named, case.span)
    capitals = [j for j in free if _TIME_OR_TEMPERATURE.fullmatch(names[j])]
    others = [j for j in free if j not in capitals]
    if like_time := [j for j in capitals if _meets_span_end(table.values[:, j], case.span)]:
        others = [j for j in others if not _BOOKKEEPING_NAME.fullmatch(names[j])]
        return _choose_time_column(table, like_time + others, case.span)
    if capitals:  # The others are not the time merely for coming first.
        others = [j for j in others if _meets_span_end(table.values[:, j], case.span)]
        others = [j for j in others if not _BOOKKEEPING_NAME.fullmatch(names[j])]
    if not others:
        cause = "no column is the time"
        if capitals:
            start, end = case.span
            cause += f", for {table.title(capitals[0])} does not run from {start:g} to {end:g}"
        raise table.error_at(table.lines[0], f"{cause}. Give the time a column, named t.")
    return _choose_time_column(table, others, case.span)


def match_columns(table: NumberTable, case: OdeCase) -> ColumnMatch:
    """Find the time's column, and match states with columns by name and then by position."""
    names = [bare_name(name) for name in table.names]
    by_name = {}
    for i, state in enumerate(case.states):
        column = _find_named_column(table, case, state)
        if column is not None:
            by_name[i] = column
    free = [j for j in range(table.values.shape[1]) if j not in by_name.values()]
    names_time = any(_TIME_NAME.fullmatch(names[j]) for j in free if names)
    has_spare_column = not names_time and len(free) > 1 + len(case.states) - len(by_name)
    if has_spare_column and _is_step_counter(table.values[:, free[0]], table.values[:, free[1]]):
        free = free[1:]
    time = find_time_column(table, case, free)
    # A banner above a last row is no header, if it names neither the time nor a state.
    has_header = names and (names_time or by_name or len(table.values) > 1)
    lookalikes = {i: j for i, j in by_name.items() if _is_other_symbol(table, case, time, i, j)}
    by_name = {i: j for i, j in by_name.items() if i not in lookalikes}
    passed_over = [
        symbol_sentences.not_the_state(table.title(j), case.states[i], case.initial[i])
        for i, j in lookalikes.items()
    ]
    unmatched = [i for i in range(len(case.states)) if i not in by_name]

    def may_be_state(column: int) -> bool:
        if not names:
            return True
        return not (_BOOKKEEPING_NAME.fullmatch(names[column]) or names[column] in case.invariants)

    free = [j for j in free if j != time and may_be_state(j)]
    by_position = {}
    if not by_name or len(free) == len(unmatched):
        by_position = dict(zip(unmatched, free, strict=False))
        if has_header:
            by_position = _borne_out_by_start(table, case, time, by_position)
    columns = dict(sorted((by_name | by_position).items()))
    if not columns:
        message = (
            "no column has a state's name, or begins with its initial value. Name them "
            f"{', '.join(case.states)}."
        )
        raise table.error_at(table.lines[0], " ".join([message, *passed_over]))
    reading = column_sentences.states_matched(
        table.title(time),
        by_name=[case.states[i] for i in by_name],
        by_position={case.states[i]: table.title(j) for i, j in by_position.items()},
        absent=[state for i, state in enumerate(case.states) if i not in columns],
    )
    return ColumnMatch(time, columns, " ".join([reading, *passed_over]))


def _is_other_symbol(table: NumberTable, case: OdeCase, time: int, state: int, column: int) -> bool:
    """Return whether a column with a state's letter in the other case is something else.

    `V` may be a program's way to print v, or a volume. The value at the start tells which.
    """
    symbol, name = case.states[state], bare_name(table.name(column))
    if sum(map(str.isalpha, symbol)) > 1 or name.startswith(symbol) or table.name(column) == symbol:
        return False
    start = case.span[0]
    first, *later = np.unique(np.abs(table.values[:, time] - start))
    has_start = first == 0 or (len(later) > 0 and first <= ONE_STEP_RATIO * later[0])
    return bool(has_start) and not _starts_from(table, time, column, start, case.initial[state])


def _borne_out_by_start(
    table: NumberTable, case: OdeCase, time: int, columns: dict[int, int]
) -> dict[int, int]:
    """Return those of the columns, by state, that may be taken for states despite their names.

    Each must begin where its state does. Much else begins at 0, so that counts only if all of them
    fit. A column that is named as an energy needs both: a value other than 0, and that all fit.
    """
    fitting = {
        i: j
        for i, j in columns.items()
        if _starts_from(table, time, j, case.span[0], case.initial[i])
    }
    all_fit = len(fitting) == len(columns)

    def is_borne_out(state: int, column: int) -> bool:
        is_distinctive = bool(case.initial[state] != 0)
        if _ENERGY_NAME.fullmatch(bare_name(table.name(column))):
            return is_distinctive and all_fit
        return is_distinctive or all_fit

    return {i: j for i, j in fitting.items() if is_borne_out(i, j)}


def _find_named_column(table: NumberTable, case: OdeCase, state: str) -> int | None:
    """Return the column with a state's name: exactly, or without units, or in any case."""
    bare_names = [bare_name(name) for name in table.names]
    # A name that is exactly another state's, or the time's, is not matched loosely.
    loose_names = [
        "" if name in (*case.states, "t", "t_s") else _UNIT_SUFFIX.sub("", name.lower())
        for name in bare_names
    ]
    for names, wanted in (table.names, state), (bare_names, state), (loose_names, state.lower()):
        if names.count(wanted) > 1:
            raise table.error_at(
                table.lines[0], f"two columns above it are named {state}. Rename one."
            )
        if wanted in names:
            return names.index(wanted)
    return None


def _choose_time_column(
    table: NumberTable, candidates: list[int], span: tuple[float, float]
) -> int:
    """Return the first candidate, whose rows may be in any order, unless another is likelier."""
    scores = {j: _time_score(table.values[:, j], span) for j in candidates}
    first, *others = candidates
    rivals = [j for j in others if scores[j] >= MIN_SCORE_TO_REPLACE_FIRST]
    return max([first, *rivals], key=lambda j: scores[j])


def _meets_span_end(values: Floats, span: tuple[float, float]) -> bool:
    """Return whether values, in any order, could be times from the span's start or to its end."""
    ordered = np.unique(values[np.isfinite(values)])[:: 1 if span[0] < span[1] else -1]
    if len(ordered) < min(2, len(values)):
        return False
    return _time_score(ordered, span) > 0 or _time_score(values[-1:], span) > 0


def _time_score(values: Floats, span: tuple[float, float]) -> float:
    """Score how like the time a column is.

    The time goes one way, from the start of the span to its end, and mostly in even steps.
    """
    with np.errstate(all="ignore"):
        progress = (values - span[0]) / (span[1] - span[0])
        gaps = np.diff(progress)
    if not np.isfinite(progress).all():
        return 0
    starts_exactly = progress[0] == 0
    ends_exactly = abs(progress[-1] - 1) < SPAN_END_TOLERANCE
    if not len(gaps):
        return MIN_SCORE_TO_REPLACE_FIRST if starts_exactly or ends_exactly else 0
    median_gap = np.median(gaps)
    starts_near = abs(progress[0]) < 1.5 * median_gap
    if np.mean(gaps > 0) < MIN_RISING_FRACTION or not starts_near:
        return 0
    score = 1.0
    if abs(progress[-1] - 1) < 1.5 * max(gaps[-1], median_gap):
        score += 1.5
    if is_evenly_spaced(gaps):
        score += 1
    # These two only break ties.
    if starts_exactly:
        score += 0.125
    if ends_exactly:
        score += 0.125
    return score


def _starts_from(table: NumberTable, time: int, column: int, start: float, initial: float) -> bool:
    """Return whether a column has the value `initial` at the time `start`.

    A loop that steps before it prints begins one step from there, which is allowed for.
    """
    elapsed = np.abs(table.values[:, time] - start)
    rows = np.argsort(elapsed, kind="stable")[:3]
    values = table.values[rows, column]
    with np.errstate(all="ignore"):
        size = abs(initial) or np.nan_to_num(np.abs(table.values[:, column]), posinf=0).max()
        tolerance = INITIAL_VALUE_TOLERANCE * size + table.precision(column).rounding(values)[0]
        if len(rows) > 1 and 0 < elapsed[rows[0]] <= ONE_STEP_RATIO * elapsed[rows[1]]:
            tolerance += 2 * np.abs(np.diff(values)).max()
        return bool(abs(values[0] - initial) <= tolerance)


def _is_step_counter(column: Floats, next_column: Floats) -> bool:
    """Return whether a column counts steps from 0 or 1, and the next keeps pace as time would."""
    if not np.abs([column, next_column]).max() < MAX_MAGNITUDE:
        return False
    counts = _is_monotonic(column) and column[0] in (0, 1) and all_whole(column)
    if not (counts and _is_monotonic(next_column)):
        return False
    steps = np.diff(next_column)[:-1] / np.diff(column)[:-1]  # The last step may be short.
    return len(steps) > 1 and bool(np.ptp(steps) <= COUNTER_TOLERANCE * np.abs(steps).max())


def _is_monotonic(values: Floats) -> bool:
    """Return whether there are several values, which strictly rise or strictly fall."""
    before, after = values[:-1], values[1:]
    return len(values) > 1 and bool((after > before).all() or (after < before).all())


def is_evenly_spaced(gaps: Floats) -> bool:
    """Return whether most of these gaps between times are near their median."""
    median = np.median(gaps)
    is_even = np.abs(gaps - median) < EVEN_GAP_TOLERANCE * abs(median)
    return bool(np.mean(is_even) > MIN_EVEN_FRACTION)
