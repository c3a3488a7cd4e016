"""Allocating the arrays that the compiled steppers work in."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method, Tableau, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase
from testbench.solvers.ode.binding import Binding
from testbench.solvers.ode.compiled.state import (
    ASSIGNMENT,
    DENSE_TERMS,
    EVENT,
    REMEMBERED,
    RUN,
    SAMPLES,
    STATES,
    Events,
    Work,
)
from testbench.solvers.ode.native import FormulaBinding
from testbench.solvers.ode.python_binding import FunctionBinding
from testbench.solvers.ode.settings import Stepping

BUFFER_VALUES = 2**14
LOGGED_EVENTS, LOGGED_VALUES = 2000, 2**21
_BLANK = np.zeros(1, RUN)
_BLANK["clock"]["aim"] = _BLANK["ending"]["accumulation"] = math.nan
_BLANK["clock"]["earliest"], _BLANK["clock"]["latest"] = -math.inf, math.inf
_BLANK["output"]["stride"] = _BLANK["output"]["refine"] = 1


def _copied(records: np.ndarray) -> np.ndarray:
    """As bytes: numpy copies records field by field, which takes as long as a short run."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def _events(each: np.ndarray, assignments: np.ndarray, resting: Floats, n: int) -> Events:
    m = len(each)
    return Events(
        _copied(each),
        assignments,
        resting=resting,
        g=np.empty(m),
        impact=np.empty(2 * m + len(assignments)),
        samples=np.empty((m, SAMPLES)),
        past=np.zeros((m, REMEMBERED, 1 + n)),
        log=np.empty((min(LOGGED_EVENTS, LOGGED_VALUES // (2 + n)) + 2 * m, 2 + n)),
    )


_NO_EVENTS = _events(np.zeros(0, EVENT), np.zeros(0, ASSIGNMENT), np.empty(0), 0)


def bare_workspace(
    y: Floats,
    p: Floats,
    breaks: Floats,
    start: float,
    keep_dense: bool = False,
    tables: tuple[np.ndarray, np.ndarray, Floats] | None = None,
    terms: int = DENSE_TERMS,
    buffer: int = BUFFER_VALUES,
) -> tuple[Work, Events]:
    """Room for a run from `y` at `start` to the last of `breaks`. It has no equations yet."""
    n, m = len(y), len(tables[0]) if tables else 0
    width = STATES + n * (1 + terms * keep_dense)
    run = _copied(_BLANK)[0]
    clock = run["clock"]
    clock["start"] = clock["t"] = start
    clock["end"] = breaks[-1]
    clock["direction"] = math.copysign(1, breaks[-1] - start)
    run["output"]["keep_dense"] = keep_dense
    f, y_new, f_new, stage = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    rows = np.empty((buffer // width + 16 + 2 * m, width))
    room, dense = np.zeros(4 + 2 * n), np.zeros((terms, n))
    weights, undefined = np.empty(n), np.empty(1 + n)
    weights[:], undefined[0] = 1, math.nan
    work = Work(
        run, p, y.copy(), f, y_new, f_new, stage, room, dense, breaks, rows, weights, undefined
    )
    return work, _events(*tables, n) if tables else _NO_EVENTS


def workspace(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    keep_dense: bool,
    landmarks: Floats | None,
    buffer: int = BUFFER_VALUES,
) -> tuple[Work, Events, Binding]:
    binding = FunctionBinding(case) if isinstance(case, FunctionCase) else FormulaBinding(case)
    start, breaks = case.span[0], _breaks(case, landmarks)
    tables = (binding.events, binding.assignments, binding.resting) if len(binding.events) else None
    terms = dense_terms(method, stepping.rtol)
    work, events = bare_workspace(
        case.initial, binding.p, breaks, start, keep_dense, tables, terms, buffer
    )
    binding.connect(work, events, method.implicit)

    control, output = work.run["control"], work.run["output"]
    control["max_steps"] = stepping.max_steps
    control["max_step"] = case.max_step or math.inf
    if stepping.dt:
        work.run["clock"]["dt"] = stepping.dt
    else:
        _set_control(work, case, method, stepping, refined=not keep_dense)
    if tables:
        _set_landing(work, method, stepping)
    output["wants_dense"] = keep_dense or bool(tables) or output["refine"] > 1
    return work, events, binding


def dense_terms(method: Method, rtol: float) -> int:
    return max(DENSE_TERMS, method.rule.order_at(rtol) if isinstance(method.rule, Taylor) else 0)


def _breaks(case: OdeCase, landmarks: Floats | None) -> Floats:
    start, end = case.span
    points = case.break_points if landmarks is None else np.append(case.break_points, landmarks)
    if not len(points):
        return np.array([end])
    met = np.unique(points[(min(start, end) <= points) & (points <= max(start, end))])
    return np.append(met[::-1] if end < start else met, end)


def _set_control(
    work: Work, case: OdeCase, method: Method, stepping: Stepping, refined: bool
) -> None:
    control, record = method.control, work.run["control"]
    assert control
    record["rtol"], record["atol"] = stepping.rtol, stepping.atol
    if stepping.weights is not None:
        work.weights[:] = stepping.weights
    for name in ("matlab", "safety", "most_growth", "most_shrinkage", "stretch"):
        record[name] = getattr(control, name)
    work.run["output"]["refine"] = control.refine if refined else 1
    record["max_step"] = case.max_step or case.duration / control.fewest_steps
    if isinstance(method.rule, Tableau):
        record["exponent"] = 1 / (method.rule.error_order + 1)


def _set_landing(work: Work, method: Method, stepping: Stepping) -> None:
    """End steps on events wherever the interpolant is less accurate than the method.

    Its error is of order h^4 for the cubic, and one more for each further term. On a stiff problem
    the cubic is not to be trusted at all.
    """
    tabled = isinstance(method.rule, Tableau)
    terms = len(method.rule.dense) if isinstance(method.rule, Tableau) else 0
    order = method.order or math.inf
    own_interpolant = not stepping.dt and (terms > 0 or method.implicit or not tabled)
    if not own_interpolant:
        work.run["control"]["land_on_changes"] = method.implicit or order >= 4 + terms
        work.run["control"]["land_on_all"] = order > 4 + terms
