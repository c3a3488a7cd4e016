"""The Taylor method's loop. Its series come from code that is generated for each case."""

import math
from typing import Any, NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import error_norm, reject
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    copy,
    entry,
    inline,
    inner,
    inside,
    rhs,
)
from testbench.solvers.ode.compiled.search import NODES, settled
from testbench.solvers.ode.compiled.state import EPSILON, SAMPLES, Ending, Events, Work
from testbench.solvers.ode.compiled.timeline import adaptive_step, ready

MAX_ORDER = 24
ROWS = MAX_ORDER + 2
"""Of a series. They are summed in pairs, so one more than the last may be read."""
# The room: these cells, then these rows with an entry for each state, then the loops' own.
T, H, T_NEW, UNIT, SIZE, ORDER, RTOL, STALLS, HEADER = range(9)
ATOL, CARRY, NEW_CARRY, Y_NEW, SLOPE, F, F_NEW, ESTIMATE, COEFFICIENTS = range(9)

EXPAND, EVALUATE, SWITCHES = range(3)

LEEWAY = 4
"""Tolerances that a step's defect may reach. That is the first neglected term times its order."""
FINEST_DEFECT = 1e-13
"""No tighter rtol is asked of it, since it is a difference of rounded slopes."""
MOST_REJECTIONS, MOST_STALLS, MOST_PIECES = 40, 20, 100_000
STALLED = 1e-10
"""Of the time: a step that meets a switch sooner than this has gone nowhere."""


@bundle
class Series(NamedTuple):
    functions: Ints
    """The addresses at `EXPAND`, `EVALUATE` and `SWITCHES`. The last may be 0."""
    room: Floats
    rows: Floats
    """Part of `room`."""
    switches: Floats
    """The output of that function at the start of the step, and at each node of a piece."""
    samples: Floats


@inline
def propose(run: Any, size: float) -> bool:
    """Plan a step from the size that the series allow. False if they are of no use here."""
    c = run.clock
    if not size > 0 or c.rejections > MOST_REJECTIONS:
        return False
    c.size = min(size, c.size) if c.rejections else size
    if not adaptive_step(run):
        run.ending.code = Ending.RUNNING
        return False
    return True


@inline
def holds(run: Any, squared_defect: float) -> bool:
    """Whether the series still solves the equations at the end of the step. If not, shorten it.

    Its last terms alone would miss a series with gaps, and one that goes on through a kink.
    """
    most = (LEEWAY * max(1.0, FINEST_DEFECT / run.control.rtol)) ** 2
    if squared_defect <= most:
        run.clock.rejections = 0
        return True
    reject(run, 0.6 if squared_defect <= 1e4 * most else 0.2)
    return False


@inline
def unit_for(c: Any, unit: float) -> float:
    """Time is counted in steps, so that no coefficient overflows. A power of 2 costs no digit."""
    if unit / 64 < c.size < 64 * unit:
        return unit
    span = abs(c.end - c.start)
    return math.ldexp(1.0, math.frexp(min(c.size, span) if c.size else span / 1000)[1])


@inline
def _evaluate(w: Work, s: Series, h: float) -> None:
    s.room[H] = h
    call(s.functions[EVALUATE], 0.0, s.room, w.p, s.room)
    for i in range(len(w.y)):
        w.y_new[i] = s.rows[Y_NEW, i]


@inline
def _squared_defect(w: Work, s: Series, t: float, h: float) -> float:
    rhs(w, t, w.y_new, w.f_new)
    for i in range(len(w.y)):
        s.rows[ESTIMATE, i] = h * w.f_new[i] - s.rows[SLOPE, i]
    return error_norm(w, w.y, w.y_new, s.rows[ESTIMATE : ESTIMATE + 1])


@inner
def _switched(w: Work, s: Series, h: float, node: int) -> bool:
    """Whether some formula is on another branch after h. Notes what is found under `node`."""
    c, found, start = w.run.clock, s.switches[1 + node], s.switches[0]
    _evaluate(w, s, h)
    call(s.functions[SWITCHES], inside(c, c.t + h), w.y_new, w.p, found)
    switched = False
    for k in range(len(found) // 3):
        switched |= found[k] < start[k] or found[k] > start[k]
    return switched


@inner
def _keeps_its_branches(w: Work, s: Series, left: float, right: float) -> bool:
    """Whether that is certain, over this piece of the step."""
    for j in range(SAMPLES - 1, -1, -1):
        if _switched(w, s, left + (right - left) * NODES[j] if j < SAMPLES - 1 else right, j):
            return False
    count = s.switches.shape[1] // 3
    for k in range(count):
        noise = max(s.switches[0, 2 * count + k], s.switches[SAMPLES, 2 * count + k])
        for j in range(SAMPLES):
            s.samples[j] = s.switches[1 + j, count + k]
        if all_finite(s.samples) and not settled(s.samples, 16 * EPSILON * noise):
            return False
    return True


@inner
def _first_switch(w: Work, s: Series) -> float:
    """The least step that ends on another branch; 0 if there is none, and NaN if it can't tell."""
    c = w.run.clock
    call(s.functions[SWITCHES], s.room[T], w.y, w.p, s.switches[0])
    left, width = 0.0, c.h
    for _ in range(MOST_PIECES):
        w.run.counts.pieces += 1
        right = c.h if abs(left + width) >= abs(c.h) else left + width
        least = abs(right - left) <= EPSILON * max(abs(c.t), abs(right), 1e-3 * abs(c.h))
        if least and _switched(w, s, right, 0):
            return right
        if not (least or _keeps_its_branches(w, s, left, right)):
            width = (right - left) / 2
        elif right == c.h:
            return 0.0
        else:
            left, width = right, 2 * (right - left)
    return math.nan


@inner
def _up_to_switch(w: Work, s: Series, h: float) -> bool:
    """End the step just past the switch, so that the next one starts on the new branch."""
    c = w.run.clock
    t = c.t + h
    if abs(t - c.t) < abs(h):
        t += c.direction * EPSILON * abs(t)
    if (c.t_new - t) * c.direction > 0:
        c.t_new, c.h = t, t - c.t
    before = 0.999 * h  # rounding may put the case's own function on either branch at h
    _evaluate(w, s, before)
    if not holds(w.run, _squared_defect(w, s, c.t + before, before)):
        return False
    _evaluate(w, s, c.h)
    s.room[STALLS] = s.room[STALLS] + 1 if abs(h) < STALLED * (abs(c.t) + s.room[UNIT]) else 0
    return True


@inner
def _interpolant(w: Work, s: Series) -> None:
    """The step's own polynomial, in the basis of `Work.dense`."""
    terms, n = int(s.room[ORDER]), len(w.y)
    while terms > 1 and _all_zero(s.rows[COEFFICIENTS + terms, :n]):
        terms -= 1
    x, power = w.run.clock.h / s.room[UNIT], 1.0
    for j in range(terms):
        power *= x
        for i in range(n):
            w.dense[j, i] = s.rows[COEFFICIENTS + 1 + j, i] * power
    for first in range(0, terms, 2):  # divide by 1 − θ, and then by θ
        for i in range(n):
            total = 0.0
            for j in range(terms - 1, first, -1):
                total += w.dense[j, i]
                w.dense[j, i] = -total
            w.dense[first, i] += total
    w.run.output.terms = terms


@inline
def _all_zero(values: Floats) -> bool:
    zero = True
    for i in range(len(values)):
        zero &= values[i] == 0
    return zero


@entry
def march(w: Work, events: Events, s: Series) -> bool:
    """False where the series are of no use: where they overflow, or slide along a switch."""
    c, n = w.run.clock, len(w.y)
    if s.room[UNIT] == 0 or w.run.counts.evaluations == 0:
        s.room[UNIT], s.room[STALLS], w.run.memory.history = unit_for(c, 0.0), 0, 0
    while ready(w):
        s.room[T] = inside(c, c.t)
        for i in range(n):
            s.rows[COEFFICIENTS, i] = w.y[i]
            s.rows[CARRY, i] = s.rows[CARRY, i] if w.run.memory.history else 0.0
        call(s.functions[EXPAND], 0.0, s.room, w.p, s.room)
        w.run.counts.evaluations += int(s.room[ORDER])
        if s.room[STALLS] > MOST_STALLS or not propose(w.run, s.room[SIZE]):
            return False
        switch = _first_switch(w, s) if s.functions[SWITCHES] else 0.0
        if switch == 0:
            _evaluate(w, s, c.h)
            if not all_finite(w.y_new):
                return False
            if not holds(w.run, _squared_defect(w, s, c.t_new, c.h)):
                continue
            w.run.memory.f_new_known, s.room[STALLS] = True, 0
        elif math.isnan(switch):
            return False
        elif not _up_to_switch(w, s, switch):
            continue
        if w.run.output.wants_dense:
            _interpolant(w, s)
        copy(s.rows[NEW_CARRY, :n], s.rows[CARRY])
        s.room[UNIT] = unit_for(c, s.room[UNIT])
        finish(w, events)
    return True
