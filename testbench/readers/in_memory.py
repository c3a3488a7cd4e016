"""Reads a run that is handed over in Python: `solve_ivp`'s result, a DataFrame or arrays."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.complex_states import to_real_parts
from testbench.problems.ode.schema import MAX_LISTED_STATES
from testbench.readers.grids import table_from_columns
from testbench.readers.orientation import choose_orientation
from testbench.readers.state_columns import find_time_column, is_time_name
from testbench.readers.tables.numbers import EXACT
from testbench.readers.tables.reader import read_tables
from testbench.readers.tables.table import NumberTable
from testbench.readers.trajectory import Trajectory, require_time_in_span, trajectories
from testbench.sentences import columns as column_sentences

_ACCEPTED_FORMS = "Give solve_ivp's result, a DataFrame, (t, y) or the path of a table."


def split_runs(given: Sequence[Any]) -> list[Any]:
    """Return one item for each run. Nested lists are flattened, unless one is a run's (t, y)."""
    if len(given) == 2 and _is_times(given[0]):
        return [tuple(given)]
    runs = []
    for item in given:
        is_one_run = isinstance(item, str | Mapping) or hasattr(item, "shape") or _is_rows(item)
        if is_one_run or not isinstance(item, Iterable):
            runs.append(item)
        else:
            runs += split_runs(list(item))
    return runs


def _is_times(given: Any) -> bool:
    """Return whether something is a one-dimensional array, or a sequence of numbers."""
    if hasattr(given, "shape"):
        return len(given.shape) == 1
    is_sequence = isinstance(given, list | tuple | range)
    return is_sequence and len(given) > 0 and isinstance(given[0], numbers.Real)


def _is_rows(given: Any) -> bool:
    """Return whether something is a list of lists that is too long to be (t, y)."""
    return isinstance(given, list) and len(given) > 2 and isinstance(given[0], list)


def read_trajectories(given: Any, case: OdeCase) -> list[Trajectory]:
    """Return the runs of a case in a path, a table, a DataFrame, a solver's result or arrays."""
    if isinstance(given, str | os.PathLike):
        return [run for table in read_tables(Path(given)) for run in trajectories(table, case)]
    if isinstance(given, NumberTable):
        return trajectories(given, case)
    if hasattr(given, "columns"):
        return _read_frame(given, case)
    if hasattr(given, "t") and hasattr(given, "y"):
        run = _read_arrays(given.t, given.y, case, states_first=True)
        if getattr(given, "success", True) is False:
            run = replace(run, reading=column_sentences.solver_gave_up(given.message))
        return [run]
    if isinstance(given, Mapping):
        return trajectories(table_from_columns(given), case)
    if isinstance(given, tuple):
        return [_read_arrays(given[0], given[1], case)]
    values = _real_array(given)
    if values.ndim != 2 or len(case.states) + 1 not in values.shape:
        raise InputError(
            f"an array of the shape {values.shape} has no times beside it. {_ACCEPTED_FORMS}"
        )
    ways = [rows for rows in (values.T, values) if len(rows) == len(case.states) + 1]
    t, y = choose_orientation([(rows[0], rows[1:]) for rows in ways], case)
    return [_read_arrays(t, y, case, states_first=True)]


def _read_frame(frame: Any, case: OdeCase) -> list[Trajectory]:
    """Return the runs in a DataFrame. Its index may be the time, unless it only counts the rows."""
    frame = frame.select_dtypes("number")
    index = frame.index
    has_time_column = any(is_time_name(str(name)) for name in frame.columns)
    may_be_time = index.name or (index.dtype.kind == "f" and not has_time_column)
    if may_be_time and index.name not in frame.columns:
        frame = frame.reset_index(names=index.name or "t", allow_duplicates=True)
    names = list(map(str, frame.columns))
    values = _real_array(frame)
    if not values.size or values.shape[1] < 2:
        raise InputError("the DataFrame needs rows, with a column for the time and for a state.")
    table = NumberTable("the DataFrame", names, values, np.arange(len(values)) + 1, [])
    if len(case.states) <= MAX_LISTED_STATES or len(names) != len(case.states) + 1:
        return trajectories(table, case)
    # There are too many states to match one by one.
    states = set(case.states)
    time = find_time_column(table, case, [j for j, name in enumerate(names) if name not in states])
    column_by_name = {name: j for j, name in enumerate(names)}
    if column_by_name.keys() >= states:
        columns = [column_by_name[state] for state in case.states]
    else:
        columns = [j for j in range(len(names)) if j != time]
    return [_read_arrays(values[:, time], values[:, columns].T, case, states_first=True)]


def _real_array(given: Any) -> Floats:
    """Convert to an array of floats, or raise InputError."""
    try:
        if not np.iscomplexobj(given):
            return np.asarray(given, float)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{given!r:.60} is not a run of real numbers. {_ACCEPTED_FORMS}")


def _read_arrays(times: Any, states: Any, case: OdeCase, states_first: bool = False) -> Trajectory:
    """Return a run whose `states` have a row for each state, as from `solve_ivp`, or for each time.

    `states_first` says that a square array has a row for each state.
    """
    t = _real_array(times).ravel()
    is_complex = case.complex_states and np.iscomplexobj(states)
    size = len(case.states) // 2 if is_complex else len(case.states)
    y = np.atleast_2d(states if is_complex else _real_array(states))
    if not len(t) or not np.isfinite(t).all():
        raise InputError("the solution's times are missing, or not finite. Give a complete run.")
    require_time_in_span("the solution", t, case)
    ways = [rows for rows in (y, y.T) if rows.shape == (size, len(t))]
    if not ways:
        raise InputError(
            f"the solution has the shape {y.shape}, but {case.name} has {size:,} states and there "
            f"are {len(t):,} times. Give every state at every time."
        )
    if is_complex:
        ways = [to_real_parts(rows) for rows in ways]
    y = ways[0] if states_first else choose_orientation([(t, rows) for rows in ways], case)[1]
    order = np.argsort(t * np.sign(case.span[1] - case.span[0]), kind="stable")
    indices = list(range(len(case.states)))
    precisions = [EXACT] * len(indices)
    return Trajectory("the solution", t[order], y[:, order], indices, EXACT, precisions, "")
