"""A run that is handed over in Python: `solve_ivp`'s result, a DataFrame or arrays."""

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
from testbench.problems.ode.complex_states import joined, parts_of
from testbench.problems.ode.schema import MANY
from testbench.readers.grids import table_of
from testbench.readers.tables.numbers import Printed
from testbench.readers.tables.reader import read_table
from testbench.readers.tables.table import NumberTable
from testbench.readers.trajectory import Trajectory, trajectories

FORMS = "Give solve_ivp's result, a DataFrame, (t, y) or the path of a table."
_EXACT = Printed.of([])


def runs_given(given: Sequence[Any]) -> list[Any]:
    """One item for each run: lists are opened, unless one is a run's (t, y)."""
    if len(given) == 2 and _is_times(given[0]):
        return [tuple(given)]
    runs = []
    for each in given:
        whole = isinstance(each, str | Mapping) or hasattr(each, "shape") or _is_rows(each)
        runs += [each] if whole or not isinstance(each, Iterable) else runs_given(list(each))
    return runs


def _is_times(given: Any) -> bool:
    if hasattr(given, "shape"):
        return len(given.shape) == 1
    return isinstance(given, list | tuple | range) and any(
        isinstance(x, numbers.Real) for x in given[:1]
    )


def _is_rows(given: Any) -> bool:
    return isinstance(given, list) and len(given) > 2 and isinstance(given[0], list)


def trajectories_in(given: Any, case: OdeCase) -> list[Trajectory]:
    if isinstance(given, str | os.PathLike):
        return trajectories(read_table(Path(given)), case)
    if isinstance(given, NumberTable):
        return trajectories(given, case)
    if hasattr(given, "columns"):
        return _of_frame(given, case)
    if hasattr(given, "t") and hasattr(given, "y"):
        run = _of_arrays(given.t, given.y, case, states_first=True)
        failed = getattr(given, "success", True) is False
        return [replace(run, reading=f"The solver gave up: {given.message}") if failed else run]
    if isinstance(given, Mapping):
        return trajectories(table_of(given), case)
    if isinstance(given, tuple):
        return [_of_arrays(given[0], given[1], case)]
    values = _numbers(given)
    if values.ndim != 2 or len(case.states) + 1 not in values.shape:
        raise InputError(f"an array of the shape {values.shape} has no times beside it. {FORMS}")
    t, *y = values.T if values.shape[1] == len(case.states) + 1 else values
    return [_of_arrays(t, y, case, states_first=True)]


def _of_frame(frame: Any, case: OdeCase) -> list[Trajectory]:
    """The time is its index, if that is no mere count of the rows."""
    frame = frame.select_dtypes("number")
    index, n = frame.index, len(case.states)
    if (index.name or index.dtype.kind == "f") and index.name not in frame.columns:
        frame = frame.reset_index(names=index.name or "t", allow_duplicates=True)
    names, values = list(map(str, frame.columns)), _numbers(frame)
    if n > MANY and len(names) == n + 1:  # too many to match one by one
        time = next((j for j, name in enumerate(names) if name.lower() in ("t", "time")), 0)
        places = {name: j for j, name in enumerate(names)}
        in_turn = [j for j in range(n + 1) if j != time]
        columns = [places[x] for x in case.states] if places.keys() >= {*case.states} else in_turn
        return [_of_arrays(values[:, time], values[:, columns].T, case, states_first=True)]
    if not values.size or values.shape[1] < 2:
        raise InputError("the DataFrame needs rows, with a column for the time and for a state.")
    lines = np.arange(len(values)) + 1
    return trajectories(NumberTable("the DataFrame", names, values, lines, []), case)


def _numbers(given: Any) -> Floats:
    try:
        if not np.iscomplexobj(given):
            return np.asarray(given, float)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{given!r:.60} is not a run of real numbers. {FORMS}")


def _of_arrays(times: Any, states: Any, case: OdeCase, states_first: bool = False) -> Trajectory:
    """`states` may have a row for each state, as from `solve_ivp`, or for each time."""
    t, n, initial = _numbers(times).ravel(), len(case.states), case.initial
    if is_complex := case.complex_states and np.iscomplexobj(states):
        n, initial = n // 2, joined(initial)
    y = np.atleast_2d(states if is_complex else _numbers(states))
    if not len(t) or not np.isfinite(t).all():
        raise InputError("the solution's times are missing, or not finite. Give a whole run.")
    if y.shape == (len(t), n) and not (states_first and n == len(t)):
        # Only the initial values can tell which way a square one lies.
        as_it_is = n == len(t) and np.allclose(y[:, 0], initial, atol=0)
        y = y if as_it_is else y.T
    if y.shape != (n, len(t)):
        raise InputError(
            f"the solution has the shape {y.shape}, but {case.name} has {n:,} states and there are "
            f"{len(t):,} times. Give every state at every time."
        )
    order = np.argsort(t * np.sign(case.span[1] - case.span[0]), kind="stable")
    y, n = parts_of(y) if is_complex else y, len(case.states)
    return Trajectory("the solution", t[order], y[:, order], [*range(n)], _EXACT, [_EXACT] * n, "")
