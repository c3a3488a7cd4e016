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
from testbench.methods.rules import Method, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled.ensemble import (
    DT,
    END,
    ENDING,
    IDLE,
    START,
    STATE,
    STEPS,
    TIME,
    Batch,
    march,
)
from testbench.solvers.ode.compiled.state import Ending
from testbench.solvers.ode.ending import RUNAWAY
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import DEFAULT_STEPS, Stepping, choose_stepping
from testbench.solvers.ode.specialised import Specialised, specialised
from testbench.solvers.ode.workspace import workspace

LANES = 32
MAX_MEMBERS = 10_000_000
ROUNDS = 5000
"""Steps of every lane between returns to Python."""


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
    forms = specialised(case.equations, method) if isinstance(case, FormulaCase) else None
    capped = case.max_step or (method.control and method.control.fewest_steps > 1)
    plain = not (case.equations.events or len(case.break_points) or capped)
    if forms and plain and isinstance(case, FormulaCase):
        rows = _rows(case, stepping, given, count)
        for i in _doubtful(rows):
            member(i)  # refuses it in the same words as a single run would
        status = _in_batches(first, method, stepping, forms, rows, min(threads, -(-count // LANES)))
    else:
        rows, status = _one_by_one(member, method, count, len(case.states), threads)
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


def _in_batches(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    forms: Specialised,
    rows: Floats,
    threads: int,
) -> np.ndarray:
    n, kernel = len(case.states), forms.side_by_side(LANES)
    size = np.maximum(1, np.abs(rows[:, STATE : STATE + n]).max(axis=1))
    estimates = len(method.rule.errors) if isinstance(method.rule, Tableau) else 0

    def run(share: int, check: Callable[..., None]) -> None:
        work, _, _ = workspace(case, method, stepping, False, None)
        work.run["functions"]["kernel"], work.run["control"]["max_step"] = kernel, np.inf
        room = np.zeros((3 + len(work.p) + (4 + estimates) * n, LANES))
        p, vectors = room[3 : 3 + len(work.p)], room[3 + len(work.p) :].reshape(-1, n, LANES)
        runs, holding = np.full(LANES, work.run), np.array([IDLE] * LANES + [0])
        y, f, y_new, f_new = vectors[:4]
        batch = Batch(runs, holding, room, p, y, f, y_new, f_new, vectors[4:])
        mine = rows[share::threads].copy()  # interleaved, as neighbours cost about the same
        while not march(work, batch, mine, ROUNDS):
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
    count: int,
    n: int,
    threads: int,
) -> tuple[Floats, np.ndarray]:
    """For events, break points and methods with no vectorised form."""
    rows, status = np.zeros((count, STATE + n)), np.empty(count, "U11")

    def run(share: int, check: Callable[..., None]) -> None:
        for i in range(share, count, threads):
            case, stepping = member(i)
            solution = integrate(case, method, stepping, max_rows=2, progress=check)
            if solution.refusal:
                raise solution.refusal
            rows[i, TIME], rows[i, STEPS], rows[i, STATE:] = (
                solution.t[-1],
                solution.steps,
                solution.y[:, -1],
            )
            status[i] = solution.status

    _threaded(run, threads)
    return rows, status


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
