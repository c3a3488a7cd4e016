"""The room and the code with which members of an ensemble are stepped side by side."""

from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method, Tableau, Taylor
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled import taylor
from testbench.solvers.ode.compiled.ensemble import IDLE, Batch, march, march_series
from testbench.solvers.ode.compiled.state import Work
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.specialised import specialised
from testbench.solvers.ode.taylor.kernels import Kernels
from testbench.solvers.ode.taylor.stepper import forms_of, room_for
from testbench.solvers.ode.workspace import workspace

LANES = 32
ROUNDS = 5000
"""Steps of every lane between returns to Python."""

Stepper = Callable[[Floats], bool]
"""Steps the members with these rows for a while, and says whether all are done."""


def batches_for(
    case: FormulaCase, method: Method, stepping: Stepping
) -> Callable[[], Stepper] | None:
    """What makes a stepper for each thread. None if the method has no such form for this case."""

    def new_work() -> Work:
        work = workspace(case, method, stepping, False, None)[0]
        work.run["control"]["max_step"] = np.inf
        return work

    if case.equations.tables:
        return None
    if isinstance(method.rule, Taylor):
        series, order = forms_of(case.equations), method.rule.order_at(stepping.rtol)
        kernels = None if series.switch_formulas else series.written_out(order, LANES)
        return partial(_of_series, new_work, kernels, order) if kernels else None
    if forms := specialised(case.equations, method):
        estimates = len(method.rule.errors) if isinstance(method.rule, Tableau) else 0
        return partial(_of_stages, new_work, forms.side_by_side(LANES), estimates)
    return None


def _batch(work: Work, room: Floats, p: Floats, *vectors: Floats) -> Batch:
    return Batch(np.full(LANES, work.run), np.array([IDLE] * LANES + [0]), room, p, *vectors)


def _of_stages(new_work: Callable[[], Work], kernel: int, estimates: int) -> Stepper:
    work = new_work()
    work.run["functions"]["kernel"], first = kernel, 3 + len(work.p)
    room = np.zeros((first + (4 + estimates) * len(work.y), LANES))
    vectors = room[first:].reshape(-1, len(work.y), LANES)
    batch = _batch(work, room, room[3:first], *vectors[:4], vectors[4:])
    return lambda members: march(work, batch, members, ROUNDS)


def _of_series(new_work: Callable[[], Work], kernels: Kernels, order: int) -> Stepper:
    work = new_work()
    room, rows = room_for(kernels, order, work)
    room[taylor.UNIT] = 1  # of the idle lanes
    wanted = taylor.COEFFICIENTS, taylor.F, taylor.Y_NEW, taylor.F_NEW, taylor.ESTIMATE
    *vectors, estimate = (rows[row, : len(work.y)] for row in wanted)
    batch = _batch(work, room, np.zeros((len(work.p), LANES)), *vectors, estimate[None])
    functions = np.array([kernels.expand, kernels.evaluate], np.int64)
    return lambda members: march_series(work, batch, members, ROUNDS, functions, rows)
