"""Steppers for stiff problems, for `testbench verify --stepper examples/solvers/stiff.py:NAME`."""

import numpy as np


def rosenbrock(f, jac, dfdt, t, y, h):
    """The linearly implicit midpoint rule, of order 2."""
    matrix = np.eye(len(y)) - h / 2 * jac(t, y)
    return y + h * np.linalg.solve(matrix, f(t, y) + h / 2 * dfdt(t, y))


def without_dfdt(f, jac, t, y, h):
    """The same without its term in ∂f/∂t, which no autonomous problem would miss."""
    matrix = np.eye(len(y)) - h / 2 * jac(t, y)
    return y + h * np.linalg.solve(matrix, f(t, y))


def heun(f, t, y, h):
    slope = f(t, y)
    return y + h / 2 * (slope + f(t + h, y + h * slope))


def strang(f_slow, f_fast, t, y, h):
    """Strang's splitting, of order 2."""
    y = heun(f_slow, t, y, h / 2)
    y = heun(f_fast, t, y, h)
    return heun(f_slow, t + h / 2, y, h / 2)


def lie(f_slow, f_fast, t, y, h):
    """Lie's splitting, which has order 1 however well each part is solved."""
    return heun(f_fast, t, heun(f_slow, t, y, h), h)
