"""What a high-accuracy solve must allow for if a model is not computed in double precision."""

from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.tensors import SINGLE_EPSILON
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase

EXPLICIT_TOLERANCE_PER_ROUNDING = 0.1
"""At a tighter tolerance than this times the model's rounding, steps multiply and gain nothing."""
IMPLICIT_TOLERANCE_POWER = 0.8
"""Newton's method must converge to well under the tolerance, and stalls at the model's rounding.

So an implicit solver's tolerance is that rounding to this power, or 3e-6 in single precision.
"""
VISIBLE_CHANGE_PER_ROUNDING = 1000
"""A change in the states stands out if it is this many times the model's rounding."""


def tightest_tolerance(case: OdeCase, method: Method) -> float:
    """Return the tolerance under which a solver only chases the model's rounding, or else 0."""
    rounding = case.equations.coarse_rounding
    if rounding > SINGLE_EPSILON:
        raise InputError(
            f"{case.name}: the function returns half precision, whose round-off hides a solver's "
            "own error. Compute it in float32 or float64."
        )
    if method.implicit:
        return float(f"{rounding**IMPLICIT_TOLERANCE_POWER:.0e}")
    return float(f"{EXPLICIT_TOLERANCE_PER_ROUNDING * rounding:.0e}")


def least_visible_change(case: OdeCase) -> float:
    """Return the least relative change of the states that shows through the model's rounding."""
    return VISIBLE_CHANGE_PER_ROUNDING * case.equations.coarse_rounding


def with_usable_jacobian(case: OdeCase) -> OdeCase:
    """Return the case with a Jacobian from wide differences, if it needs one.

    A solver's own differences are narrower than the gap between two 32-bit floats. Those of a
    large case are widened where they are taken, in `solvers.ode.sparse`.
    """
    if not isinstance(case, FunctionCase) or case.jac or case.large:
        return case
    rounding = case.equations.coarse_rounding
    if not rounding:
        return case
    fun, initial = case.equations.fun, np.abs(case.initial)
    least_size = rounding**0.5 * (initial.max() or 1)

    def jac(t: float, y: Floats, *args: object) -> Floats:
        shifts = rounding**0.5 * np.maximum(np.abs(y), least_size)
        shifted = np.array([fun.value(t, y + shift, args) for shift in np.diag(shifts)])
        return (shifted - fun.value(t, y, args)).T / shifts

    return replace(case, equations=replace(case.equations, jac=jac))
