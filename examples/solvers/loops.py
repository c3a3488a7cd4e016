"""Solvers as people write them, each to be verified as it stands."""

import numpy as np


def adams(f, y0, t):
    """Three-step Adams–Bashforth over an array of times, for f(y, t). One weight is mistyped."""
    h, y = t[1] - t[0], [np.array(y0)]
    for i in range(2):
        k = f(y[i], t[i])
        y.append(y[i] + h / 2 * (k + f(y[i] + h * k, t[i + 1])))
    for i in range(2, len(t) - 1):
        k = [f(y[i - j], t[i - j]) for j in range(3)]
        y.append(y[i] + h / 12 * (23 * k[0] - 16 * k[1] + 6 * k[2]))
    return np.array(y)


def midpoint(f, a, b, y0, n):
    t, h, y = np.linspace(a, b, n + 1), (b - a) / n, [y0]
    for i in range(n):
        y.append(y[i] + h * f(t[i] + h / 2, y[i] + h / 2 * f(t[i], y[i])))
    return t, y


def verlet(x, v, force, dt):
    v += dt / 2 * force(x)
    x += dt * v
    v += dt / 2 * force(x)
