"""Runs of one case at many values of its parameters, threaded and vectorised."""

import math
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.expressions.evaluate import evaluate
from testbench.methods.rules import Method, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.batches import LANES, BatchStepper, batch_stepper_factory
from testbench.solvers.ode.compiled.ensemble import (
    DT,
    END,
    ENDING,
    START,
    STATE,
    STEPS,
    TIME,
)
from testbench.solvers.ode.compiled.state import Ending
from testbench.solvers.ode.ending import RUNAWAY_FACTOR
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import DEFAULT_STEPS, Stepping, choose_stepping

if TYPE_CHECKING:
    import pandas as pd

MAX_MEMBERS = 10_000_000
"""An ensemble may have at most this many members."""


@dataclass(frozen=True)
class Ensemble:
    """The result of `solve_many`: how each member's run ended. The paths are not kept.

    Attributes
    ----------
    states : tuple of str
        The names of the states.
    final : ndarray, shape (n_members, n_states)
        The last state of each run.
    t, status, steps : ndarray, shape (n_members,)
        For each run, the time that it reached, how it ended, and its number of steps.
    seconds : float
        The time that all of the runs took.

    Examples
    --------
    >>> import testbench as tb
    >>> ensemble = tb.solve_many("hanging-spring", "rk4", dt=[0.01, 0.02], until=1)
    >>> ensemble.to_frame()["steps"].tolist()
    [100, 50]
    """

    states: tuple[str, ...]
    final: Floats = field(repr=False)
    t: Floats = field(repr=False)
    status: np.ndarray = field(repr=False)
    steps: Ints = field(repr=False)
    seconds: float

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each member: its last time and states, status and steps."""
        import pandas as pd  # slow to import

        frame = pd.DataFrame(np.column_stack([self.t, self.final]), columns=["t", *self.states])
        return pd.concat(
            [frame, pd.DataFrame({"status": self.status, "steps": self.steps})], axis=1
        )


def solve_many(
    case: OdeCase,
    method: Method,
    parameters: Mapping[str, ArrayLike],
    dt: ArrayLike | None = None,
    until: ArrayLike | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    threads: int | None = None,
) -> Ensemble:
    """Solve the case once for each member, and return how each run ended.

    Each parameter or initial value, `dt` and `until` may be an array with an entry for each member.
    """
    started = time.perf_counter()
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}; give 1 or more.")
    # No parameter's name can start with "#".
    settings = {key: value for key, value in [("#dt", dt), ("#until", until)] if value is not None}
    given = _broadcast_values({**parameters, **settings})
    count, n = max(map(len, given.values()), default=1), len(case.states)
    member = partial(_member, case, method, given, rtol, atol)
    first, stepping = member(0)
    max_threads = count if method.compiled and case.portable else 1
    threads = min(threads or os.cpu_count() or 1, max_threads)

    limits_steps = case.max_step or (method.control and method.control.min_steps > 1)
    needs_single_runs = case.equations.events or len(case.break_points) or limits_steps
    new_batch = None
    if isinstance(first, FormulaCase) and not needs_single_runs:
        new_batch = batch_stepper_factory(first, method, stepping)
    rows = np.zeros((count, STATE + n))
    status = np.full(count, "", "U11")
    if new_batch and isinstance(case, FormulaCase):
        rows = _member_rows(case, stepping, given, count)
        for i in _members_to_validate(rows):
            member(i)  # refuses it in the same words as a single run would
        status = _solve_in_batches(new_batch, n, rows, min(threads, math.ceil(count / LANES)))
        if isinstance(method.rule, Taylor):  # a single run has a fallback where the series fail
            status[status != "finished"] = ""
    _solve_singly(member, method, rows, status, threads)
    final = rows[:, STATE : STATE + n].copy()
    steps = rows[:, STEPS].astype(np.int64)
    return Ensemble(
        case.states, final, rows[:, TIME].copy(), status, steps, time.perf_counter() - started
    )


def _broadcast_values(given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """Return each given value as an array with an entry for each member."""
    try:
        arrays = {name: np.atleast_1d(np.asarray(value, float)) for name, value in given.items()}
    except (TypeError, ValueError):
        raise InputError("parameters: give each a number, or an array of numbers.") from None
    shapes = {
        name.lstrip("#"): array.shape for name, array in arrays.items() if array.shape != (1,)
    }
    count = max((shape[0] for shape in shapes.values()), default=1)
    if set(shapes.values()) - {(count,)} or not 0 < count <= MAX_MEMBERS:
        raise InputError(
            f"the arrays have the shapes {shapes}. Give flat arrays of one length, from 1 to "
            f"{MAX_MEMBERS:,}, with an entry for each member."
        )
    return {name: np.broadcast_to(array, count) for name, array in arrays.items()}


def _member(
    case: OdeCase,
    method: Method,
    given: Mapping[str, Floats],
    rtol: float | None,
    atol: float | None,
    i: int,
) -> tuple[OdeCase, Stepping]:
    """Return the case and the stepping of member i."""
    values = {name: float(column[i]) for name, column in given.items()}
    dt, until = values.pop("#dt", None), values.pop("#until", None)
    changed = case.with_parameters(values).ending_at(until)
    return changed, choose_stepping(changed, method, dt, rtol, atol)


def _member_rows(
    case: FormulaCase, stepping: Stepping, given: Mapping[str, Floats], count: int
) -> Floats:
    """Return a row for each member, with its span, step, initial values and parameters."""
    values = {name: given.get(name, value) for name, value in case.parameters.items()}
    values["#all"] = np.empty(count)
    rows = np.zeros((STATE + len(case.states) + len(case.parameters) + 1, count))
    rows[[START, END]] = evaluate(case.ends, values)
    rows[END] = given.get("#until", rows[END] if case.until is None else case.until)
    if "#dt" in given:
        rows[DT] = np.where(given["#dt"] > 0, given["#dt"], np.nan)
    elif stepping.dt:
        if dt_formula := case.steps.get("dt"):
            rows[DT] = evaluate([dt_formula], values)[0]
        else:
            rows[DT] = np.abs(rows[END] - rows[START]) / DEFAULT_STEPS
    initial = evaluate(case.starts, values | {"t": rows[START], "t0": rows[START]})
    columns = [given.get(name, row) for name, row in zip(case.states, initial, strict=True)]
    columns += [values[name] for name in case.parameters]
    columns.append(rows[START])  # t0 follows the parameters in p
    for i, column in enumerate(columns):
        rows[STATE + i] = column
    return rows.T.copy()


def _members_to_validate(rows: Floats) -> list[int]:
    """Return the first member that can't be run (or else member 0), and the one with most steps."""
    spans, steps = np.abs(rows[:, END] - rows[:, START]), rows[:, DT]
    invalid = ~np.isfinite(rows).all(axis=1) | (spans == 0) | (steps < 0)
    return [int(invalid.argmax()), int((spans / np.where(steps > 0, steps, np.inf)).argmax())]


def _solve_in_batches(
    new_batch: Callable[[], BatchStepper], n: int, rows: Floats, threads: int
) -> np.ndarray:
    """Run every member in vectorised batches, fill in `rows`, and return each one's status."""
    initial_size = np.maximum(1, np.abs(rows[:, STATE : STATE + n]).max(axis=1))

    def run(share: int, check: Callable[..., None]) -> None:
        march = new_batch()
        share_rows = rows[share::threads].copy()  # interleaved, as neighbours cost about the same
        while not march(share_rows):
            check()
        rows[share::threads] = share_rows

    _run_on_threads(run, threads)
    ran_away = (np.abs(rows[:, STATE : STATE + n]).max(axis=1) > RUNAWAY_FACTOR * initial_size) & (
        rows[:, DT] > 0
    )
    return np.where(
        rows[:, ENDING] == Ending.FINISHED, "finished", np.where(ran_away, "diverged", "failed")
    )


def _solve_singly(
    member: Callable[[int], tuple[OdeCase, Stepping]],
    method: Method,
    rows: Floats,
    status: np.ndarray,
    threads: int,
) -> None:
    """Run singly the members that have no status yet, and fill in their rows and statuses.

    That is for events, break points and methods with no vectorised form.
    """
    pending = np.flatnonzero(status == "")

    def run(share: int, check: Callable[..., None]) -> None:
        for i in pending[share::threads].tolist():
            case, stepping = member(i)
            solution = integrate(case, method, stepping, max_rows=2, progress=check)
            if solution.refusal:
                raise solution.refusal
            status[i] = solution.status
            rows[i, TIME] = solution.t[-1]
            rows[i, STEPS] = solution.steps
            rows[i, STATE : STATE + len(case.states)] = solution.y[:, -1]

    _run_on_threads(run, max(1, min(threads, len(pending))))


def _run_on_threads(run: Callable[[int, Callable[..., None]], None], threads: int) -> None:
    """Call `run(share, check)` for each share. `check` raises once another has, or on Ctrl-C."""
    stopped = threading.Event()

    def check(*_: object) -> None:
        if stopped.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(run, share, check) for share in range(1, threads)]
        try:
            run(0, check)
            for other in others:
                other.result()
        finally:
            stopped.set()
