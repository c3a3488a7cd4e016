"""The buffers and the code with which the members of an ensemble are stepped side by side."""

from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method, Tableau, Taylor
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled import taylor
from testbench.solvers.ode.compiled.ensemble import IDLE, Batch, march, march_series
from testbench.solvers.ode.compiled.state import Workspace
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.specialised import specialised_steps
from testbench.solvers.ode.taylor.kernels import Kernels
from testbench.solvers.ode.taylor.stepper import allocate_buffer, taylor_code_for
from testbench.solvers.ode.workspace import workspace

LANES = 32
"""Each thread steps this many members at once."""
STEPS_PER_CALL = 5000
"""Every lane takes this many steps between returns to Python."""

BatchStepper = Callable[[Floats], bool]
"""Steps the members with these rows for a while, and returns whether all have ended."""


def batch_stepper_factory(
    case: FormulaCase, method: Method, stepping: Stepping
) -> Callable[[], BatchStepper] | None:
    """Return a function that makes a stepper for each thread.

    Return None if the method has no vectorised form for this case.
    """

    def new_work() -> Workspace:
        work = workspace(case, method, stepping, False, None)[0]
        work.run["control"]["max_step"] = np.inf
        return work

    if case.equations.tables:
        return None
    if isinstance(method.rule, Taylor):
        series = taylor_code_for(case.equations)
        order = method.rule.order_at(stepping.rtol)
        kernels = None if series.switch_formulas else series.written_out(order, LANES)
        return partial(_taylor_stepper, new_work, kernels, order) if kernels else None
    if steps := specialised_steps(case.equations, method):
        estimates = len(method.rule.errors) if isinstance(method.rule, Tableau) else 0
        return partial(_kernel_stepper, new_work, steps.batch_kernel(LANES), estimates)
    return None


def _idle_batch(work: Workspace, buffer: Floats, p: Floats, *vectors: Floats) -> Batch:
    """Return a batch whose lanes are all idle."""
    return Batch(np.full(LANES, work.run), np.array([IDLE] * LANES + [0]), buffer, p, *vectors)


def _kernel_stepper(new_work: Callable[[], Workspace], kernel: int, estimates: int) -> BatchStepper:
    """Return a stepper for a Runge–Kutta or splitting kernel with so many error estimates."""
    work = new_work()
    work.run["functions"]["kernel"] = kernel
    first_vector = 3 + len(work.p)  # after t, h, the new t and the parameters
    buffer = np.zeros((first_vector + (4 + estimates) * len(work.y), LANES))
    vectors = buffer[first_vector:].reshape(-1, len(work.y), LANES)
    batch = _idle_batch(work, buffer, buffer[3:first_vector], *vectors[:4], vectors[4:])
    return lambda members: march(work, batch, members, STEPS_PER_CALL)


def _taylor_stepper(
    new_work: Callable[[], Workspace], kernels: Kernels, order: int
) -> BatchStepper:
    """Return a stepper for the Taylor method."""
    work = new_work()
    buffer, rows = allocate_buffer(kernels, order, work)
    buffer[taylor.UNIT] = 1  # of the idle lanes
    row_indices = taylor.COEFFICIENTS, taylor.F, taylor.Y_NEW, taylor.F_NEW, taylor.ESTIMATE
    *vectors, estimate = (rows[row, : len(work.y)] for row in row_indices)
    batch = _idle_batch(work, buffer, np.zeros((len(work.p), LANES)), *vectors, estimate[None])
    functions = np.array([kernels.expand, kernels.evaluate], np.int64)
    return lambda members: march_series(work, batch, members, STEPS_PER_CALL, functions, rows)
