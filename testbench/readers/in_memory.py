"""Reads a run that is handed over in Python: a solver's result, a DataFrame or arrays."""

import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from testbench.analysis.floor import is_single_precision
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tensors import SINGLE_EPSILON, type_epsilon, without_tensors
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

_ACCEPTED_FORMS = "Give (t, y), a result of SciPy or Diffrax, a DataFrame or the path of a table."
_SCIPY_COUNTS = {"nfev": "evaluations", "njev": "Jacobians"}
"""The counts of work in a result of `solve_ivp`, each with the gate's name for it."""
_DIFFRAX_COUNTS = {"num_accepted_steps": "steps", "num_rejected_steps": "rejected steps"}
"""The same for the `stats` of a Diffrax `Solution`."""


def split_runs(given: Sequence[Any]) -> list[Any]:
    """Return one item for each run. Nested lists are flattened, unless one is a run's (t, y)."""
    if len(given) >= 2 and _is_times(given[0]) and not _is_rows(given):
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
    return is_sequence and len(given) > 0 and _is_number(given[0])


def _is_number(given: Any) -> bool:
    return isinstance(given, numbers.Real) or getattr(given, "shape", None) == ()


def _is_rows(given: Any) -> bool:
    """Return whether something is a list of lists that is too long to be (t, y)."""
    return isinstance(given, list) and len(given) > 2 and isinstance(given[0], list)


def read_returned_run(result: Any, case: OdeCase, step_times: Floats | None) -> Trajectory:
    """Return the one run that a user's function returned.

    That may be whatever a saved run may be. It may also be the last state alone or, if the
    `step_times` are known, the states at those times alone.
    """
    if result is None:
        raise InputError(f"is None, so the function may lack a `return`. {_ACCEPTED_FORMS}")
    size = len(case.states)
    states = _states_without_times(result, case, step_times)
    if states is not None and states.size == size:
        result = (case.span[1] if step_times is None else step_times[-1], result)
    elif states is not None:
        result = (step_times, result)
    elif _is_number(result):
        raise InputError(
            f"is one number, and {case.name} has {size:,} states. Return the solution, or if that "
            "number is its error, give the function to observed_order."
        )
    elif isinstance(result, list) and len(result) == 2 and _is_times(result[0]):
        result = tuple(result)
    run, *others = read_trajectories(result, case)
    if others:
        raise InputError("the time starts again. Return one run only.")
    return run


def _states_without_times(given: Any, case: OdeCase, step_times: Floats | None) -> Floats | None:
    """Return the array of a result that holds only the last state, or only each step's."""
    is_array = hasattr(given, "shape") or isinstance(given, list | tuple | numbers.Real)
    if not is_array or hasattr(given, "columns") or case.complex_states:
        return None
    try:
        values = _real_array(given)
    except InputError:  # as when the parts of (t, y) differ in shape
        return None
    size = len(case.states)
    times = np.array(case.span[1:]) if step_times is None else step_times
    if values.size == size:
        times = times[-1:]
    elif values.size != size * len(times) or len(times) not in values.shape:
        return None
    by_time = values if values.shape[:1] == times.shape else values.T
    # Times that stand where the first state should are not to be judged as one.
    has_times = size > 1 and np.allclose(by_time.reshape(len(times), -1)[:, 0], times)
    return None if has_times else values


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
        counts = {name: int(getattr(given, key, 0)) for key, name in _SCIPY_COUNTS.items()}
        return [replace(run, counts={name: count for name, count in counts.items() if count})]
    if hasattr(given, "ts") and hasattr(given, "ys"):
        return [_read_diffrax_solution(given, case)]
    if isinstance(given, Mapping):
        return _read_columns(given, case)
    if isinstance(given, tuple) and len(given) >= 2:
        return [_read_parts(given[0], given[1:], case)]
    values = _real_array(given)
    if values.ndim != 2 or len(case.states) + 1 not in values.shape:
        raise InputError(
            f"an array of the shape {values.shape} has no times beside it. {_ACCEPTED_FORMS}"
        )
    ways = [rows for rows in (values.T, values) if len(rows) == len(case.states) + 1]
    t, y = choose_orientation([(rows[0], rows[1:]) for rows in ways], case)
    run = _read_arrays(t, y, case, states_first=True)
    return [replace(run, single_precision=_is_single_precision(given))]


def _read_columns(columns: Mapping[str, Any], case: OdeCase) -> list[Trajectory]:
    """Return the runs in a dictionary of columns, or in one that holds just `t` and `y`."""
    if columns.keys() == {"t", "y"} and np.ndim(without_tensors(columns["y"])) > 1:
        return [_read_arrays(columns["t"], columns["y"], case)]
    table = table_from_columns({name: without_tensors(columns[name]) for name in columns})
    single = any(map(_is_single_precision, columns.values()))
    return [replace(run, single_precision=single) for run in trajectories(table, case)]


def _read_diffrax_solution(solution: Any, case: OdeCase) -> Trajectory:
    """Return the run in a Diffrax `Solution`, whose states may be an array or a tree of them.

    Its arrays have room for the most steps allowed, and the rows that were not used hold infinity.
    """
    if solution.ts is None or isinstance(solution.ts, Mapping | list | tuple):
        raise InputError("the solution has no single set of times. Use SaveAt(steps=True).")
    times = np.ravel(without_tensors(solution.ts))
    saved = ~np.isinf(times)

    def saved_rows(tree: Any) -> list[Any]:
        """Return the leaves of a tree, each with its saved rows only."""
        if is_dataclass(tree):
            tree = vars(tree)
        if isinstance(tree, Mapping):
            tree = _in_order_of_states(tree, case)
        if isinstance(tree, list | tuple):
            return [leaf for branch in tree for leaf in saved_rows(branch)]
        leaf = np.asarray(without_tensors(tree))
        if leaf.shape[:1] != saved.shape:
            raise InputError("the solution holds a batch of runs. Give one run, without vmap.")
        return [leaf.reshape(len(saved), -1)[saved]]

    states = np.hstack(saved_rows(solution.ys))
    run = _read_arrays(times[saved], states.T, case, states_first=True)
    stats = getattr(solution, "stats", {})
    counts = {name: int(stats[key]) for key, name in _DIFFRAX_COUNTS.items() if key in stats}
    return replace(run, counts=counts)


def _in_order_of_states(parts: Mapping[str, Any], case: OdeCase) -> list[Any]:
    """Return a dictionary's values in the order of the states. JAX sorts them by their keys."""
    if len(parts) == 1:
        return list(parts.values())
    if parts.keys() != set(case.states):
        raise InputError(
            f"the solution's parts are {', '.join(map(str, parts))}, which are not the states of "
            f"{case.name}. Give (solution.ts, part, part, ...), in the order of the states."
        )
    return [parts[state] for state in case.states]


def _read_parts(times: Any, parts: Sequence[Any], case: OdeCase) -> Trajectory:
    """Return the run in (t, y), or in (t, x, v, ...), whose parts hold the states between them.

    Whatever follows the last state is left out.
    """
    count = np.size(without_tensors(times))
    size = len(case.states)
    columns: list[Floats] = []
    if len(parts) > 1 and not case.complex_states and _real_array(parts[0]).size < count * size:
        for part in parts:
            if sum(len(each.T) for each in columns) >= size:
                break
            values = _real_array(part)
            if count not in (*values.shape, 1):
                break
            by_time = values if values.shape[:1] == (count,) else values.T
            columns.append(by_time.reshape(count, -1))
    if not columns:
        return _read_arrays(times, parts[0], case)
    run = _read_arrays(times, np.hstack(columns).T, case, states_first=True)
    single = any(map(_is_single_precision, parts[: len(columns)]))
    return replace(run, single_precision=single or run.single_precision)


def _is_single_precision(values: Any) -> bool:
    """Return whether the values are 32-bit floats. Those with still fewer digits are refused."""
    epsilon = type_epsilon(values)
    if epsilon > SINGLE_EPSILON:
        raise InputError(
            "the solution is in half precision, whose round-off hides a solver's own error. "
            "Compute it in float32 or float64."
        )
    return epsilon == SINGLE_EPSILON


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
        values = without_tensors(given)
        if not np.iscomplexobj(values):
            return np.asarray(values, float)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{given!r:.60} is not a run of real numbers. {_ACCEPTED_FORMS}")


def _read_arrays(times: Any, states: Any, case: OdeCase, states_first: bool = False) -> Trajectory:
    """Return a run whose `states` have a row for each state, as from `solve_ivp`, or for each time.

    `states_first` says that a square array has a row for each state.
    """
    t = _real_array(times).ravel()
    # A clock in single precision limits the comparison, whatever the states are in.
    has_single_times = _is_single_precision(times) or is_single_precision(t)
    if has_single_times:  # the ends of the span need not be 32-bit floats
        for end in case.span:
            t = np.where(np.abs(t - end) <= SINGLE_EPSILON * abs(end), end, t)
    single = _is_single_precision(states) or has_single_times
    states = without_tensors(states)
    is_complex = case.complex_states and np.iscomplexobj(states)
    size = len(case.states) // 2 if is_complex else len(case.states)
    y = np.atleast_2d(states if is_complex else _real_array(states))
    if not len(t) or not np.isfinite(t).all():
        raise InputError("the solution's times are missing, or not finite. Give a complete run.")
    require_time_in_span("the solution", t, case)
    if y.ndim > 2 and len(y) == len(t):  # a batch of one, or a state that is itself a matrix
        y, states_first = y.reshape(len(t), -1).T, True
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
    return Trajectory("the solution", t[order], y[:, order], indices, EXACT, precisions, "", single)
