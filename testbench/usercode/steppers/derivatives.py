"""The Jacobian, the ∂f/∂t and the two parts of f that a solver may take, as plain functions."""

import math
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.equations import Equations, Function

JACOBIAN_INCREMENT = 1e-6
"""A Jacobian's central differences move each state by this fraction of its size."""
JACOBIAN_ERROR = math.ulp(1) / JACOBIAN_INCREMENT
"""Round-off leaves this relative error in them, which is all the error of an exact method."""
TIME_INCREMENT = 1 / 256
"""Differences in t are about this fraction of a step, so their error is far under the step's."""
FORWARD_WEIGHTS = np.array([-25, 48, -36, 16, -3]) / 12
"""These give a derivative to order 4, and never look back across a break point."""
FIRST_PART_SHARES = (0.3, 0.7, 0.45)
"""The first part has these shares of the equations in turn. With equal ones parts would commute."""


def jacobian_of(f: Function, size: float) -> Function:
    """Return ∂f/∂y, by central differences unless f brings it. `size` is that of a usual state."""
    if isinstance(f, Equations):
        if f.jacobian:
            return f.jacobian
        f = f.f

    def jacobian(t: float, y: Floats) -> Floats:
        increments = JACOBIAN_INCREMENT * np.maximum(size, np.abs(y))
        changes = [f(t, y + move) - f(t, y - move) for move in np.diag(increments)]
        return np.array(changes).T / (2 * increments)

    return jacobian


def time_derivative_of(f: Function, h: float) -> Function:
    """Return ∂f/∂t, by differences within a step of h unless f brings it."""
    if isinstance(f, Equations) and f.dfdt:
        return f.dfdt

    def dfdt(t: float, y: Floats) -> Floats:
        # A power of two adds to t without rounding.
        length = max(2.0 ** math.frexp(TIME_INCREMENT * h)[1], math.ulp(t))
        increment = math.copysign(length, h)
        slopes = np.array([f(t + i * increment, y) for i in range(len(FORWARD_WEIGHTS))])
        return FORWARD_WEIGHTS @ (slopes - slopes[0]) / increment

    return dfdt


def parts_of(f: Function, states: int, size: float) -> tuple[Function, Function]:
    """Return two functions that add up to f and do not commute, unless f brings its own."""
    if isinstance(f, Equations) and f.parts:
        return f.parts
    if states == 1:  # constant shares of a single equation would commute

        def share(y: Floats) -> Floats:
            return 0.5 + 0.3 * np.tanh(np.divide(y, size))

        return lambda t, y: share(y) * f(t, y), lambda t, y: (1 - share(y)) * f(t, y)
    shares = np.resize(FIRST_PART_SHARES, states)
    return _share_of(f, shares), _share_of(f, 1 - shares)


def _share_of(f: Function, shares: Floats) -> Function:
    part = Equations(lambda t, y: shares * f(t, y))
    if isinstance(f, Equations) and (jacobian := f.jacobian):
        return replace(part, jacobian=lambda t, y: shares[:, None] * jacobian(t, y))
    return part
