"""Crank–Nicolson for the case `heat`, with the flux given on x = 1 and values on the other faces.

testbench verify heat examples/solvers/heat.py:solve --order 2
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

import testbench as tb

mms = tb.mms("heat")


def solve(n, steps, flux_stencil=(1.5, -2, 0.5), lag=0):
    h, dt = 1 / n, 0.5 / steps
    x, y = (each.ravel() for each in np.mgrid[0 : n + 1, 0 : n + 1] * h)
    walls = (x == 0) | (y == 0) | (y > 1 - h / 2)
    outlet = (x > 1 - h / 2) & ~walls
    inner = ~(walls | outlet)

    one, line = sparse.eye(len(x)), sparse.diags([1.0, -2, 1], [-1, 0, 1], (n + 1, n + 1)) / h**2
    half_step = dt / 2 * sparse.kronsum(line, line)
    slope = sum(w * sparse.eye(len(x), k=-i * (n + 1)) for i, w in enumerate(flux_stencil)) / h
    rows = [(inner, one - half_step), (walls, one), (outlet, slope)]
    matrix = splu(sum(sparse.diags(mask * 1.0) @ row for mask, row in rows).tocsc())

    u = mms.exact_u(x, y, 0)
    for t in dt * np.arange(1, steps + 1):
        right = u + half_step @ u + dt * mms.source_u(x, y, t - dt / 2)
        right[walls] = mms.exact_u(x[walls], y[walls], t - lag * dt)
        right[outlet] = mms.exact_u_x(x[outlet], y[outlet], t)
        u = matrix.solve(right)
    return {"x": x, "y": y, "u": u}


def one_sided(n, steps):
    """With a bug: the flux is a difference of two points."""
    return solve(n, steps, flux_stencil=(1, -1))


def lagged(n, steps):
    """With a bug: the walls have the last step's values."""
    return solve(n, steps, lag=1)
