"""Reads a quantity against time from a code's log or table, with no case to say what to expect."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.files import read_bytes
from testbench.readers.grids import table_from_columns
from testbench.readers.roles import name_key
from testbench.readers.state_columns import is_time_name
from testbench.readers.tables.lammps import is_lammps_log
from testbench.readers.tables.lammps_stage import Stage, last_stage
from testbench.readers.tables.reader import MAX_BYTES, parse_lines, parse_table
from testbench.readers.tables.table import MAX_MAGNITUDE, NumberTable
from testbench.readers.tables.text import text_lines
from testbench.readers.tables.workbook import is_workbook
from testbench.sentences import series as series_sentences
from testbench.sentences.phrases import paragraph

_CONSERVED_NAME = re.compile(r"econserve|conserved(?:en|energy|quantity)?|consqty")
"""Under a thermostat this is conserved, and the total energy is not."""
_ENERGY_NAMES = (
    _CONSERVED_NAME,
    re.compile(r"tot(?:al)?(?:e|en|eng|energy)|(?:e|energy)tot(?:al)?|hamiltonian"),
    re.compile(r"energy|e"),
)
"""Without a named column, the first of these kinds of name that the table has is taken."""
_STEP_NAME = re.compile(r"n?steps?|step(?:nr|no|number)|ts|iter(?:ation)?s?")
_TIME_STEP_NAME = re.compile(r"dt|Δt|δt|deltat|stepsize")
EVEN_TOLERANCE = 0.01
"""Steps that differ by less than this fraction are one step, printed with few digits."""


@dataclass(frozen=True)
class SavedSeries:
    """One quantity of one run."""

    source: str
    name: str
    t: Floats
    values: Floats
    """The values up to the last that is finite."""
    rounding: float
    """How far printing may have moved a value."""
    dt: float | None
    """The run's step, if the file tells it."""
    row_interval: float | None
    """The time from each row to the next, if the file has times and they are evenly spaced."""
    blows_up_at: float | None
    """The time of the first value that is not finite."""
    stop_message: str | None
    """The error with which the code stopped, if its log has one."""
    reading: str


def read_series(
    given: object, label: str, columns: Sequence[str | int], dt: float | None
) -> list[SavedSeries]:
    """Read the named columns, or else the energy. `label` names a table that is not a file."""
    table, stage = _read_table(given, label)
    if dt is None and stage:
        dt = stage.timestep
    with prefix_errors(table.source):
        chosen = [_named_column(table, name) for name in columns] or [_energy_column(table)]
        time, step = _time_and_step_columns(table, chosen)
    t = _times(table, time, step, dt)
    rows = _rows_in_order(table, t)
    t = t[rows]
    interval = _even_value(np.abs(np.diff(t)), abs(t[-1] - t[0]) / max(1, len(t) - 1))
    if dt is None:
        dt = _step_size(table, time, step)

    notes = [*table.notes]
    if len(rows) < len(table.values):
        notes.append(series_sentences.repeats_dropped(len(table.values) - len(rows)))
    if stage and stage.earlier_runs:
        notes.append(series_sentences.earlier_runs(stage.earlier_runs, stage.first_line + 1))
    found = []
    for column in dict.fromkeys(chosen):
        values = table.column(column)[rows]
        is_finite = np.abs(values) < MAX_MAGNITUDE
        end = len(values) if is_finite.all() else int(is_finite.argmin())
        if not end:
            message = f"{table.title(column)} is not finite from the start. Choose another column."
            raise table.error_at(table.lines[0], message)
        name = table.name(column) or table.title(column)
        sentences = [
            series_sentences.columns_read(
                table.title(column),
                None if time is None else table.title(time),
                None if step is None else table.title(step),
                dt,
            ),
            *notes,
        ]
        if stage and stage.thermostat and not _CONSERVED_NAME.fullmatch(name_key(name)):
            sentences.append(series_sentences.under_thermostat(stage.thermostat))
        series = SavedSeries(
            table.source,
            name,
            t[:end],
            values[:end],
            float(np.median(table.precision(column).rounding(values[:end]))),
            dt,
            None if time is None else interval,
            float(t[end]) if end < len(t) else None,
            stage.error if stage else None,
            paragraph(sentences),
        )
        found.append(series)
    return found


def _read_table(given: object, label: str) -> tuple[NumberTable, Stage | None]:
    """Return the table in a file or in memory and, for a LAMMPS log, the stage that it is from."""
    if isinstance(given, str | os.PathLike):
        data, source = read_bytes(Path(given), MAX_BYTES), os.fspath(given)
        with prefix_errors(source):
            lines = [] if is_workbook(data) else text_lines(data)
        if not is_lammps_log(lines):
            return parse_table(data, source), None
        stage = last_stage(lines)
        return parse_lines([""] * stage.first_line + lines[stage.first_line :], source), stage
    if (
        isinstance(given, np.ndarray)
        and given.ndim == 2
        and given.size
        and given.dtype.kind in "fi"
    ):
        values = np.array(given if len(given) >= given.shape[1] else given.T, float)
        return NumberTable(label, [], values, np.arange(len(values)) + 1, []), None
    if hasattr(given, "select_dtypes"):
        frame = given.select_dtypes("number")
        given = frame.reset_index() if frame.index.name else frame
    elif isinstance(given, tuple) and len(given) == 2:
        given = {"t": given[0], "energy": given[1]}
    elif not isinstance(given, Mapping):
        given = {}
    try:
        table = table_from_columns(given)  # type: ignore[arg-type]
    except InputError:
        table = None
    if table is None or not table.values.size or table.values.shape[1] != len(table.names):
        raise InputError(
            f"{label} has no columns of numbers of one length. Give a path, a DataFrame, a dict "
            "of columns or (t, energy)."
        )
    return NumberTable(label, table.names, table.values, table.lines, []), None


def _named_column(table: NumberTable, name: str | int) -> int:
    """Return the column with this name, in any case and without its unit, or with this number."""
    text = str(name)
    if text in table.names:
        return table.names.index(text)
    matches = [j for j, each in enumerate(table.names) if name_key(each) == name_key(text)]
    if len(matches) == 1:
        return matches[0]
    width = table.values.shape[1]
    if text.isdecimal() and 1 <= int(text) <= width:
        return int(text) - 1
    if not table.names:
        raise InputError(f"has no header. Give the column's number, from 1 to {width}.")
    raise InputError(f"has no column '{text}' of numbers. {suggest(text, table.names)}")


def _energy_column(table: NumberTable) -> int:
    """Return the column whose name says that it is the energy, or the only one beside the time."""
    keys = [name_key(name) for name in table.names]
    for pattern in _ENERGY_NAMES:
        # A lower-case e is an orbit's eccentricity.
        matches = [
            j for j, key in enumerate(keys) if pattern.fullmatch(key) and table.names[j] != "e"
        ]
        if len(matches) == 1:
            return matches[0]
    width = table.values.shape[1]
    others = [
        j
        for j in range(width)
        if not (is_time_name(table.name(j)) or _STEP_NAME.fullmatch(name_key(table.name(j))))
    ]
    if len(others) == 1 or others == [0, 1] == list(range(width)):
        return others[-1]
    choices = ", ".join(table.names) or f"a number from 1 to {width}"
    raise InputError(f"has no column that is plainly the energy. Give --column: {choices:.400}.")


def _time_and_step_columns(table: NumberTable, chosen: list[int]) -> tuple[int | None, int | None]:
    """Return the columns of the time and of the step's number, with None for a missing one."""
    free = [j for j in range(table.values.shape[1]) if j not in chosen]
    step = next((j for j in free if _STEP_NAME.fullmatch(name_key(table.name(j)))), None)
    free = [j for j in free if j != step and not _TIME_STEP_NAME.fullmatch(name_key(table.name(j)))]
    time = next(
        (j for j in free if is_time_name(table.name(j)) and name_key(table.name(j)) != "timestep"),
        None,
    )
    if time is None and step is None and free[:1] == [0]:
        changes = np.diff(table.values[:, 0])
        if not table.names or (changes > 0).all() or (changes < 0).all():
            time = 0
    return time, step


def _times(table: NumberTable, time: int | None, step: int | None, dt: float | None) -> Floats:
    if time is not None:
        return table.finite_column(time)
    if step is not None:
        return table.finite_column(step) * (dt or 1)
    return np.arange(len(table.values), dtype=float)


def _rows_in_order(table: NumberTable, t: Floats) -> list[int]:
    """Return the rows without those that a restart repeats, or refuse a time that turns back."""
    changes = np.diff(t)
    forward = 1 if (changes > 0).sum() >= (changes < 0).sum() else -1
    backward = np.flatnonzero(changes * forward < 0)
    if len(backward):
        raise table.error_at(
            table.lines[backward[0] + 1],
            f"the time turns back to {t[backward[0] + 1]:g}. Give each run a file of its own.",
        )
    if np.count_nonzero(changes) < len(changes) / 2:
        raise table.error_at(
            table.lines[(changes == 0).argmax() + 1],
            "most rows repeat the time of the row before. Print the time with more digits.",
        )
    return [*np.flatnonzero(changes).tolist(), len(t) - 1]


def _step_size(table: NumberTable, time: int | None, step: int | None) -> float | None:
    """Return the run's constant step, from a column of its own or from the times of the steps."""
    for column, name in enumerate(table.names):
        if _TIME_STEP_NAME.fullmatch(name_key(name)):
            steps = np.abs(table.values[1:, column])
            return _even_value(steps, float(np.median(steps)) if len(steps) else 0)
    if time is None or step is None:
        return None
    t, counts = table.values[:, time], table.values[:, step]
    if counts[-1] == counts[0]:
        return None
    dt = (t[-1] - t[0]) / (counts[-1] - counts[0])
    misfit = np.abs(t - t[0] - dt * (counts - counts[0])).max()
    is_constant = misfit <= EVEN_TOLERANCE * abs(t[-1] - t[0]) / 10
    return float(f"{abs(dt):.6g}") if is_constant and dt else None


def _even_value(values: Floats, typical: float) -> float | None:
    """Return the typical value if all but the last, which may be cut short, are about the same."""
    is_even = typical > 0 and (np.abs(values[:-1] / typical - 1) <= 10 * EVEN_TOLERANCE).all()
    return float(f"{np.median(values):.6g}") if is_even else None
