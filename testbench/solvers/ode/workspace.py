"""Allocates the arrays that the compiled steppers work in."""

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
    RESETS_KEPT,
    RUN,
    SEARCH_NODES,
    STATES,
    Events,
    Workspace,
)
from testbench.solvers.ode.native import FormulaBinding
from testbench.solvers.ode.python_binding import FunctionBinding
from testbench.solvers.ode.settings import Stepping

BUFFER_VALUES = 2**14
"""The buffer of output holds about this many numbers, and Python empties it when it is full."""
MAX_LOGGED_EVENTS = 2000
"""The log holds this many events between returns to Python."""
MAX_LOGGED_VALUES = 2**21
"""The log of a case with many states holds fewer events, to stay within this many numbers."""
_BLANK_RUN = np.zeros(1, RUN)
_BLANK_RUN["clock"]["retake_until"] = _BLANK_RUN["ending"]["accumulation_time"] = math.nan
_BLANK_RUN["clock"]["earliest"], _BLANK_RUN["clock"]["latest"] = -math.inf, math.inf
_BLANK_RUN["output"]["stride"] = _BLANK_RUN["output"]["points_per_step"] = 1


def _copy_records(records: np.ndarray) -> np.ndarray:
    """Return a copy that is made as bytes.

    NumPy copies records field by field, which takes as long as a short run.
    """
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def _allocate_events(
    records: np.ndarray, assignments: np.ndarray, resting: Floats, n: int
) -> Events:
    """Allocate the state of these events, for a case of n states."""
    m = len(records)
    return Events(
        _copy_records(records),
        assignments,
        resting=resting,
        g=np.empty(m),
        impact=np.empty(2 * m + len(assignments)),
        node_values=np.empty((m, SEARCH_NODES)),
        reset_history=np.zeros((m, RESETS_KEPT, 1 + n)),
        log=np.empty((min(MAX_LOGGED_EVENTS, MAX_LOGGED_VALUES // (2 + n)) + 2 * m, 2 + n)),
    )


_NO_EVENTS = _allocate_events(np.zeros(0, EVENT), np.zeros(0, ASSIGNMENT), np.empty(0), 0)


def bare_workspace(
    y: Floats,
    p: Floats,
    breaks: Floats,
    start: float,
    keep_dense: bool = False,
    event_tables: tuple[np.ndarray, np.ndarray, Floats] | None = None,
    terms: int = DENSE_TERMS,
    buffer: int = BUFFER_VALUES,
) -> tuple[Workspace, Events]:
    """Allocate for a run from `y` at `start` to the last of `breaks`, with no equations yet."""
    n = len(y)
    m = len(event_tables[0]) if event_tables else 0
    width = STATES + n
    if keep_dense:
        width += n * terms
    run = _copy_records(_BLANK_RUN)[0]
    clock = run["clock"]
    clock["start"] = clock["t"] = start
    clock["end"] = breaks[-1]
    clock["direction"] = math.copysign(1, breaks[-1] - start)
    run["output"]["keep_dense"] = keep_dense
    work = Workspace(
        run,
        p,
        y=y.copy(),
        f=np.zeros(n),
        y_new=np.zeros(n),
        f_new=np.zeros(n),
        stage=np.zeros(n),
        scratch=np.zeros(4 + 2 * n),
        dense=np.zeros((terms, n)),
        breaks=breaks,
        rows=np.empty((buffer // width + 16 + 2 * m, width)),
        weights=np.empty(n),
        undefined=np.empty(1 + n),
    )
    work.weights[:] = 1
    work.undefined[0] = math.nan
    return work, _allocate_events(*event_tables, n) if event_tables else _NO_EVENTS


def workspace(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    keep_dense: bool,
    extra_breaks: Floats | None,
    buffer: int = BUFFER_VALUES,
    link: bool = True,
) -> tuple[Workspace, Events, Binding]:
    """Allocate for one run, connect the case's equations, and set the rules for its steps.

    Without `link`, the caller must call `Binding.link` before any compiled code runs.
    """
    binding = FunctionBinding(case) if isinstance(case, FunctionCase) else FormulaBinding(case)
    start, breaks = case.span[0], _ordered_breaks(case, extra_breaks)
    event_tables = (
        (binding.events, binding.assignments, binding.resting) if len(binding.events) else None
    )
    terms = dense_terms(method, stepping.rtol)
    work, events = bare_workspace(
        case.initial, binding.p, breaks, start, keep_dense, event_tables, terms, buffer
    )
    binding.connect(work, events, method.implicit)
    if link:
        binding.link(work)

    control, output = work.run["control"], work.run["output"]
    control["max_steps"] = stepping.max_steps
    control["max_step"] = case.max_step or math.inf
    if case.dae:
        control["has_mass"], control["index"] = True, case.index
    if stepping.dt:
        work.run["clock"]["dt"] = stepping.dt
    else:
        _set_control(work, case, method, stepping, refined=not keep_dense)
    if event_tables:
        _set_landing(work, method, stepping)
    output["wants_dense"] = keep_dense or bool(event_tables) or output["points_per_step"] > 1
    return work, events, binding


def dense_terms(method: Method, rtol: float) -> int:
    """Return how many terms the method's interpolant needs space for."""
    return max(DENSE_TERMS, method.rule.order_at(rtol) if isinstance(method.rule, Taylor) else 0)


def _ordered_breaks(case: OdeCase, extra_breaks: Floats | None) -> Floats:
    """Return the break points in the order that they are met, and last the end of the span."""
    start, end = case.span
    points = (
        case.break_points if extra_breaks is None else np.append(case.break_points, extra_breaks)
    )
    if not len(points):
        return np.array([end])
    inside = np.unique(points[(min(start, end) <= points) & (points <= max(start, end))])
    return np.append(inside[::-1] if end < start else inside, end)


def _set_control(
    work: Workspace, case: OdeCase, method: Method, stepping: Stepping, refined: bool
) -> None:
    """Set the tolerances and the controller of an adaptive run."""
    control, record = method.control, work.run["control"]
    assert control
    record["rtol"], record["atol"] = stepping.rtol, stepping.atol
    if stepping.weights is not None:
        work.weights[:] = stepping.weights
    record["ode45_rules"] = control.matlab
    record["safety_factor"] = control.safety
    record["max_step_factor"] = control.max_step_factor
    record["min_step_factor"] = control.min_step_factor
    record["max_stretch"] = control.stretch
    work.run["output"]["points_per_step"] = control.refine if refined else 1
    record["max_step"] = min(case.max_step or case.duration / control.min_steps, stepping.max_step)
    if isinstance(method.rule, Tableau):
        record["exponent"] = 1 / (method.rule.error_order + 1)


def _set_landing(work: Workspace, method: Method, stepping: Stepping) -> None:
    """End steps on events wherever the interpolant is less accurate than the method.

    The cubic's error is O(h⁴), and each further term adds one to that order. On a stiff problem
    the cubic is not to be trusted at all.
    """
    has_tableau = isinstance(method.rule, Tableau)
    terms = len(method.rule.dense) if isinstance(method.rule, Tableau) else 0
    order = method.order or math.inf
    own_interpolant = not stepping.dt and (terms > 0 or method.implicit or not has_tableau)
    if not own_interpolant:
        work.run["control"]["land_on_changes"] = method.implicit or order >= 4 + terms
        work.run["control"]["land_on_all"] = order > 4 + terms
