"""One case at many values of its parameters, threaded and vectorised."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.expressions.evaluate import evaluate
from testbench.methods.rules import Method, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.batches import LANES, Stepper, batches_for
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
from testbench.solvers.ode.ending import RUNAWAY
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import DEFAULT_STEPS, Stepping, choose_stepping

MAX_MEMBERS = 10_000_000


@dataclass(frozen=True)
class Ensemble:
    """How each member's run ended. The paths are not kept."""

    states: tuple[str, ...]
    final: Floats = field(repr=False)
    """A row for each member and a column for each state."""
    t: Floats = field(repr=False)
    status: np.ndarray = field(repr=False)
    steps: Ints = field(repr=False)
    seconds: float


def solve_many(
    case: OdeCase,
    method: Method,
    parameters: Mapping[str, Any],
    dt: Any = None,
    until: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    threads: int | None = None,
) -> Ensemble:
    """Each parameter or initial value, `dt` and `until` may be an array with an entry a member."""
    started = time.perf_counter()
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}; give 1 or more.")
    settings = {key: value for key, value in [("#dt", dt), ("#until", until)] if value is not None}
    given = _columns({**parameters, **settings})
    count = max(map(len, given.values()), default=1)
    member = partial(_member, case, method, given, rtol, atol)
    first, stepping = member(0)
    threads = min(threads or os.cpu_count() or 1, count if method.compiled and case.portable else 1)
    capped = case.max_step or (method.control and method.control.fewest_steps > 1)
    plain = not (case.equations.events or len(case.break_points) or capped)
    new_batch = plain and isinstance(first, FormulaCase) and batches_for(first, method, stepping)
    rows, status = np.zeros((count, STATE + len(case.states))), np.full(count, "", "U11")
    if new_batch and isinstance(case, FormulaCase):
        rows = _rows(case, stepping, given, count)
        for i in _doubtful(rows):
            member(i)  # refuses it in the same words as a single run would
        status = _in_batches(new_batch, len(case.states), rows, min(threads, -(-count // LANES)))
        if isinstance(method.rule, Taylor):  # a single run has a way on where the series fail
            status[status != "finished"] = ""
    _one_by_one(member, method, rows, status, threads)
    final = rows[:, STATE : STATE + len(case.states)].copy()
    steps = rows[:, STEPS].astype(np.int64)
    return Ensemble(
        case.states, final, rows[:, TIME].copy(), status, steps, time.perf_counter() - started
    )


def _columns(given: Mapping[str, Any]) -> dict[str, Floats]:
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
    values = {name: float(column[i]) for name, column in given.items()}
    dt, until = values.pop("#dt", None), values.pop("#until", None)
    changed = case.with_parameters(values).ending_at(until)
    return changed, choose_stepping(changed, method, dt, rtol, atol)


def _rows(case: FormulaCase, stepping: Stepping, given: Mapping[str, Floats], count: int) -> Floats:
    """Every member's span, step, initial values and parameters."""
    values = {name: given.get(name, value) for name, value in case.parameters.items()}
    values["#all"] = np.empty(count)
    rows = np.zeros((STATE + len(case.states) + len(case.parameters) + 1, count))
    rows[[START, END]] = evaluate(case.ends, values)
    rows[END] = given.get("#until", rows[END] if case.until is None else case.until)
    if "#dt" in given:
        rows[DT] = np.where(given["#dt"] > 0, given["#dt"], np.nan)
    elif stepping.dt:
        own = case.steps.get("dt")
        rows[DT] = (
            evaluate([own], values)[0] if own else np.abs(rows[END] - rows[START]) / DEFAULT_STEPS
        )
    initial = evaluate(case.starts, values | {"t": rows[START], "t0": rows[START]})
    columns = [given.get(name, row) for name, row in zip(case.states, initial, strict=True)]
    for i, column in enumerate(
        [*columns, *(values[name] for name in case.parameters), rows[START]]
    ):
        rows[STATE + i] = column
    return rows.T.copy()


def _doubtful(rows: Floats) -> list[int]:
    """The first member that can't be run, if there is one, and the one with the most steps."""
    spans, steps = np.abs(rows[:, END] - rows[:, START]), rows[:, DT]
    unfit = ~np.isfinite(rows).all(axis=1) | (spans == 0) | (steps < 0)
    return [int(unfit.argmax()), int((spans / np.where(steps > 0, steps, np.inf)).argmax())]


def _in_batches(new_batch: Callable[[], Stepper], n: int, rows: Floats, threads: int) -> np.ndarray:
    size = np.maximum(1, np.abs(rows[:, STATE : STATE + n]).max(axis=1))

    def run(share: int, check: Callable[..., None]) -> None:
        march = new_batch()
        mine = rows[share::threads].copy()  # interleaved, as neighbours cost about the same
        while not march(mine):
            check()
        rows[share::threads] = mine

    _threaded(run, threads)
    huge = (np.abs(rows[:, STATE : STATE + n]).max(axis=1) > RUNAWAY * size) & (rows[:, DT] > 0)
    return np.where(
        rows[:, ENDING] == Ending.FINISHED, "finished", np.where(huge, "diverged", "failed")
    )


def _one_by_one(
    member: Callable[[int], tuple[OdeCase, Stepping]],
    method: Method,
    rows: Floats,
    status: np.ndarray,
    threads: int,
) -> None:
    """Those with no status yet: for events, break points and methods with no vectorised form."""
    left = np.flatnonzero(status == "")

    def run(share: int, check: Callable[..., None]) -> None:
        for i in left[share::threads].tolist():
            case, stepping = member(i)
            solution = integrate(case, method, stepping, max_rows=2, progress=check)
            if solution.refusal:
                raise solution.refusal
            rows[i, TIME], rows[i, STEPS], status[i] = (
                solution.t[-1],
                solution.steps,
                solution.status,
            )
            rows[i, STATE : STATE + len(case.states)] = solution.y[:, -1]

    _threaded(run, max(1, min(threads, len(left))))


def _threaded(run: Callable[[int, Callable[..., None]], None], threads: int) -> None:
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
