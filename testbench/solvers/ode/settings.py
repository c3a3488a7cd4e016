"""How a run is stepped, decided from what was asked for and what the case says."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_positive
from testbench.methods.catalogue import default_method, require_suitable
from testbench.methods.rules import Control, Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase

MAX_FIXED_STEPS = 1_000_000_000
"""The default budget of a compiled method with fixed steps."""
MAX_ADAPTIVE_STEPS = 10_000_000
"""The default budget of a compiled adaptive method."""
MAX_PYTHON_STEPS = 1_000_000
"""The default budget of a Python method with fixed steps. An adaptive one gets a fifth."""
DEFAULT_STEPS = 1000
"""The span is divided into this many fixed steps if no dt is given."""


@dataclass(frozen=True)
class Stepping:
    """How a run is stepped: with a fixed `dt`, or else adaptively to `rtol` and `atol`."""

    dt: float | None = None
    rtol: float = 0
    atol: float = 0
    max_steps: int = MAX_ADAPTIVE_STEPS
    """The budget of steps, rejected ones included."""
    weights: Floats | None = None
    """Each state's absolute tolerance, in units of `atol`."""
    first_step: float = 0
    """The size of the first adaptive step, or 0 to have it chosen."""
    max_seconds: float = math.inf
    max_step: float = math.inf
    """The largest adaptive step, if the case allows as much."""
    mesh: Floats | None = None
    """Times for a DAE's steps to end on, at which nothing jumps."""
    projects: bool = True
    """Whether an adaptive run of a DAE has its output moved onto the hidden constraints."""


def choose_stepping(
    case: OdeCase,
    method: Method,
    dt: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_steps: int | None = None,
) -> Stepping:
    """Check the settings, and fill in the rest from the case and the method."""
    for name, value in [("dt", dt), ("rtol", rtol), ("atol", atol), ("max_steps", max_steps)]:
        require_positive(name, value)
    require_suitable(method, case)
    if (rtol or atol) and dt:
        raise InputError(
            "dt asks for fixed steps and rtol or atol for adaptive ones. Give one kind."
        )
    if (rtol or atol) and not method.adaptive:
        raise InputError(
            f"{method.name} takes fixed steps, so it has no tolerances. Give dt, or choose an "
            f"adaptive method such as {'radau5' if case.dae else 'dopri5'}."
        )
    if dt and not method.takes_fixed_steps:
        raise InputError(f"{method.name} chooses its own steps. Give rtol and atol in place of dt.")

    if method.control and not dt and (rtol or atol or not _fixed_by_case(case, method)):
        weights = None if atol else _atol_weights(case, method)
        rtol, atol = _tolerances(case, method.control, rtol, atol)
        min_rtol = method.control.min_rtol
        if rtol < min_rtol:
            raise InputError(
                f"rtol is {rtol:g}, which is below round-off. Give {min_rtol:g} or more."
            )
        budget = max_steps or (MAX_ADAPTIVE_STEPS if method.compiled else MAX_PYTHON_STEPS // 5)
        if not max_steps:
            budget += 2 * len(case.break_points)
        return Stepping(None, rtol, atol, int(budget), weights, case.first_step or 0)

    dt = min(dt or case.dt or case.duration / DEFAULT_STEPS, case.max_step or math.inf)
    budget = max_steps or (MAX_FIXED_STEPS if method.compiled else MAX_PYTHON_STEPS)
    if case.duration / dt > budget * (1 + 1e-9):
        raise InputError(
            f"dt = {dt:g} needs {case.duration / dt:.3g} steps, over the budget of {budget:,}. "
            "Use a larger dt or a shorter span, or raise max-steps."
        )
    if dt < 16 * math.ulp(max(map(abs, case.span))):
        raise InputError(f"dt = {dt:g} is lost in the round-off of t. Start the span nearer to 0.")
    # Events and break points add steps of their own.
    spare = min(MAX_ADAPTIVE_STEPS, budget) + len(case.break_points)
    return Stepping(dt, max_steps=int(budget if max_steps else budget + spare))


def _atol_weights(case: OdeCase, method: Method) -> Floats | None:
    """Return the case's weights, with the largest finite one for any that must not be infinite.

    An implicit method sizes the differences for its Jacobian by atol. SciPy's need none if they are
    given the Jacobian, and LSODA none until the case is stiff, so they get what `solve_ivp` would.
    """
    weights = case.atol_weights
    if weights is None or not method.implicit or is_lsoda(method):
        return weights
    if not method.compiled and isinstance(case, FunctionCase) and case.jac:
        return weights
    is_finite = np.isfinite(weights)
    return np.where(is_finite, weights, weights.max(where=is_finite, initial=1))


def is_lsoda(method: Method) -> bool:
    """Return whether a method is SciPy's LSODA, whose options differ from the other solvers'."""
    return getattr(method.rule, "solver", None) == "LSODA"


def _tolerances(
    case: OdeCase, control: Control, rtol: float | None, atol: float | None
) -> tuple[float, float]:
    """Return rtol and atol, with whichever was not given filled in.

    An rtol alone keeps the case's ratio of atol to rtol, or else the method's. But a method that is
    named after another tool keeps that tool's default for the tolerance that is missing.
    """
    file = case.file
    if control.upstream_tolerances and (rtol or atol or file.rtol or file.atol):
        rtol = rtol or file.rtol or control.upstream_tolerances[0]
        if not (file.rtol and file.atol):
            return rtol, atol or file.atol or control.upstream_tolerances[1]
    default_rtol = file.rtol or control.rtol
    default_atol = file.atol or default_rtol * control.atol / control.rtol
    rtol = rtol or default_rtol
    return rtol, atol or default_atol * rtol / default_rtol


def _fixed_by_case(case: OdeCase, method: Method) -> bool:
    """Return whether the case names this adaptive method, with a dt and no tolerances."""
    asks_for_dt = case.dt is not None and not (case.file.rtol or case.file.atol)
    return asks_for_dt and method.takes_fixed_steps and default_method(case).name == method.name
