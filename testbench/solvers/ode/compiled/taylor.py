"""The Taylor method's loop. Its series come from code that is generated for each case."""

import math
from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import reject, squared_error_norm
from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    clamp_time,
    copy,
    entry,
    inline,
    inner,
    rhs,
)
from testbench.solvers.ode.compiled.search import NODES, is_resolved
from testbench.solvers.ode.compiled.state import (
    EPSILON,
    SEARCH_NODES,
    Ending,
    Events,
    Record,
    Workspace,
)
from testbench.solvers.ode.compiled.timeline import plan_adaptive_step, prepare_step

MAX_ORDER = 24
"""The buffer has space for series of up to this order."""
ROWS = MAX_ORDER + 2
"""The rows that a series takes. Terms are summed in pairs, so one beyond the last may be read."""
# The buffer holds these cells, then these rows with an entry for each state, and then the series
# that the looped form of the code keeps for itself.
T, H, T_NEW, UNIT, SIZE, ORDER, RTOL, STALLS, HEADER = range(9)
ATOL, CARRY, NEW_CARRY, Y_NEW, SLOPE, F, F_NEW, ESTIMATE, COEFFICIENTS = range(9)

# The indices in `Series.functions`.
EXPAND, EVALUATE, SWITCHES = range(3)

MAX_DEFECT = 4
"""A step's defect may reach this many tolerances.

The defect is the first neglected term times its order.
"""
MIN_DEFECT_RTOL = 1e-13
"""No tighter rtol is asked of the defect, since it is a difference of rounded slopes."""
MAX_REJECTIONS = 40
"""The series are given up after this many rejections of one step."""
MAX_STALLS = 20
"""After this many stalled steps in a row, the solution is taken to slide along a switch."""
MAX_PIECES = 100_000
"""The search of one step for a switch is given up after this many pieces."""
STALL_FRACTION = 1e-10
"""A step that meets a switch within this fraction of the time has stalled."""


@bundle
class Series(NamedTuple):
    """The generated functions of one case, and the arrays that they work in."""

    functions: Ints
    """The addresses at `EXPAND`, `EVALUATE` and `SWITCHES`. The last may be 0."""
    buffer: Floats
    rows: Floats
    """The rows of `buffer`, as a view."""
    switches: Floats
    """The output of `SWITCHES` at the start of the step, and at each node of a piece."""
    node_values: Floats


@inline
def plan_series_step(run: Record, size: float) -> bool:
    """Plan a step from the size that the series allow. Return False if they are of no use here."""
    clock = run.clock
    if not size > 0 or clock.rejections > MAX_REJECTIONS:
        return False
    clock.proposed_size = min(size, clock.proposed_size) if clock.rejections else size
    if not plan_adaptive_step(run):
        run.ending.code = Ending.RUNNING
        return False
    return True


@inline
def check_defect(run: Record, squared_defect: float) -> bool:
    """Return whether the series solves the equations at the end of the step. If not, shorten it.

    Its last terms alone would miss a series with gaps, and one that goes on through a kink.
    """
    max_squared = (MAX_DEFECT * max(1.0, MIN_DEFECT_RTOL / run.control.rtol)) ** 2
    if squared_defect <= max_squared:
        run.clock.rejections = 0
        return True
    reject(run, 0.6 if squared_defect <= 1e4 * max_squared else 0.2)
    return False


@inline
def time_unit(clock: Record, unit: float) -> float:
    """Return the unit of time for the series: `unit`, unless that is far from the step size.

    Time is counted in steps so that no coefficient overflows, and a power of 2 costs no digit.
    """
    if unit / 64 < clock.proposed_size < 64 * unit:
        return unit
    span = abs(clock.end - clock.start)
    size = min(clock.proposed_size, span) if clock.proposed_size else span / 1000
    return math.ldexp(1.0, math.frexp(size)[1])


@inline
def _evaluate(work: Workspace, series: Series, h: float) -> None:
    """Sum the series at a step of h, into `work.y_new`."""
    series.buffer[H] = h
    call(series.functions[EVALUATE], 0.0, series.buffer, work.p, series.buffer)
    for i in range(len(work.y)):
        work.y_new[i] = series.rows[Y_NEW, i]


@inline
def _squared_defect(work: Workspace, series: Series, t: float, h: float) -> float:
    """Return the squared norm of h·(f − the series' slope) at t, in units of the tolerance."""
    rhs(work, t, work.y_new, work.f_new)
    for i in range(len(work.y)):
        series.rows[ESTIMATE, i] = h * work.f_new[i] - series.rows[SLOPE, i]
    return squared_error_norm(work, work.y, work.y_new, series.rows[ESTIMATE : ESTIMATE + 1])


@inner
def _has_switched(work: Workspace, series: Series, h: float, node: int) -> bool:
    """Return whether some formula is on another branch after h. Store the values under `node`."""
    clock, values, start = work.run.clock, series.switches[1 + node], series.switches[0]
    _evaluate(work, series, h)
    call(series.functions[SWITCHES], clamp_time(clock, clock.t + h), work.y_new, work.p, values)
    switched = False
    for k in range(len(values) // 3):
        switched |= values[k] < start[k] or values[k] > start[k]
    return switched


@inner
def _keeps_its_branches(work: Workspace, series: Series, left: float, right: float) -> bool:
    """Return whether every formula is certain to stay on its branch over this piece of the step."""
    for j in range(SEARCH_NODES - 1, -1, -1):
        h = left + (right - left) * NODES[j] if j < SEARCH_NODES - 1 else right
        if _has_switched(work, series, h, j):
            return False
    count = series.switches.shape[1] // 3
    for k in range(count):
        noise = max(series.switches[0, 2 * count + k], series.switches[SEARCH_NODES, 2 * count + k])
        for j in range(SEARCH_NODES):
            series.node_values[j] = series.switches[1 + j, count + k]
        values = series.node_values
        if all_finite(values) and not is_resolved(values, 16 * EPSILON * noise):
            return False
    return True


@inner
def _first_switch(work: Workspace, series: Series) -> float:
    """Return the least step that ends on another branch; 0 if there is none, NaN if undecided."""
    clock = work.run.clock
    call(series.functions[SWITCHES], series.buffer[T], work.y, work.p, series.switches[0])
    left, width = 0.0, clock.h
    for _ in range(MAX_PIECES):
        work.run.counts.pieces += 1
        right = clock.h if abs(left + width) >= abs(clock.h) else left + width
        resolution = EPSILON * max(abs(clock.t), abs(right), 1e-3 * abs(clock.h))
        indivisible = abs(right - left) <= resolution
        if indivisible and _has_switched(work, series, right, 0):
            return right
        if not (indivisible or _keeps_its_branches(work, series, left, right)):
            width = (right - left) / 2
        elif right == clock.h:
            return 0.0
        else:
            left, width = right, 2 * (right - left)
    return math.nan


@inner
def _step_to_switch(work: Workspace, series: Series, h: float) -> bool:
    """End the step just past the switch, so that the next one starts on the new branch."""
    clock = work.run.clock
    t = clock.t + h
    if abs(t - clock.t) < abs(h):
        t += clock.direction * EPSILON * abs(t)
    if (clock.t_new - t) * clock.direction > 0:
        clock.t_new, clock.h = t, t - clock.t
    before = 0.999 * h  # rounding may put the case's own function on either branch at h
    _evaluate(work, series, before)
    if not check_defect(work.run, _squared_defect(work, series, clock.t + before, before)):
        return False
    _evaluate(work, series, clock.h)
    stalled = abs(h) < STALL_FRACTION * (abs(clock.t) + series.buffer[UNIT])
    series.buffer[STALLS] = series.buffer[STALLS] + 1 if stalled else 0
    return True


@inner
def _interpolant(work: Workspace, series: Series) -> None:
    """Write the step's own polynomial, in the basis of `Workspace.dense`."""
    terms, n = int(series.buffer[ORDER]), len(work.y)
    while terms > 1 and _all_zero(series.rows[COEFFICIENTS + terms, :n]):
        terms -= 1
    x, power = work.run.clock.h / series.buffer[UNIT], 1.0
    for j in range(terms):
        power *= x
        for i in range(n):
            work.dense[j, i] = series.rows[COEFFICIENTS + 1 + j, i] * power
    for first in range(0, terms, 2):  # divide by 1 − θ, and then by θ
        for i in range(n):
            total = 0.0
            for j in range(terms - 1, first, -1):
                total += work.dense[j, i]
                work.dense[j, i] = -total
            work.dense[first, i] += total
    work.run.output.terms = terms


@inline
def _all_zero(values: Floats) -> bool:
    zero = True
    for i in range(len(values)):
        zero &= values[i] == 0
    return zero


@entry
def march(work: Workspace, events: Events, series: Series) -> bool:
    """Take steps until the run ends or pauses.

    Return False where the series are of no use: where they overflow, or slide along a switch.
    """
    clock, n = work.run.clock, len(work.y)
    if series.buffer[UNIT] == 0 or work.run.counts.evaluations == 0:
        series.buffer[UNIT] = time_unit(clock, 0.0)
        series.buffer[STALLS] = 0
        work.run.memory.steps_since_restart = 0
    while prepare_step(work):
        series.buffer[T] = clamp_time(clock, clock.t)
        for i in range(n):
            series.rows[COEFFICIENTS, i] = work.y[i]
            series.rows[CARRY, i] = (
                series.rows[CARRY, i] if work.run.memory.steps_since_restart else 0.0
            )
        call(series.functions[EXPAND], 0.0, series.buffer, work.p, series.buffer)
        work.run.counts.evaluations += int(series.buffer[ORDER])
        sliding = series.buffer[STALLS] > MAX_STALLS
        if sliding or not plan_series_step(work.run, series.buffer[SIZE]):
            return False
        switch = _first_switch(work, series) if series.functions[SWITCHES] else 0.0
        if switch == 0:
            _evaluate(work, series, clock.h)
            if not all_finite(work.y_new):
                return False
            if not check_defect(work.run, _squared_defect(work, series, clock.t_new, clock.h)):
                continue
            work.run.memory.f_new_known = True
            series.buffer[STALLS] = 0
        elif math.isnan(switch):
            return False
        elif not _step_to_switch(work, series, switch):
            continue
        if work.run.output.wants_dense:
            _interpolant(work, series)
        copy(series.rows[NEW_CARRY, :n], series.rows[CARRY])
        series.buffer[UNIT] = time_unit(clock, series.buffer[UNIT])
        finish_step(work, events)
    return True
