"""Implicit, Rosenbrock and split steppers as users write them, with switches for their faults."""

from math import sqrt

import numpy as np
from scipy.optimize import fsolve


def same(value):
    return value


def diagonal(matrix):
    return np.diag(np.diag(matrix))


def without(*index):
    def change(matrix):
        matrix = matrix.copy()
        if len(matrix) > 1:
            matrix[index] = 0
        return matrix

    return change


def differences(f, t, y, increment=1e-7):
    start = np.asarray(f(t, y))
    return np.array([(f(t, y + move) - start) / increment for move in increment * np.eye(len(y))]).T


def with_own_jacobian(step):
    return lambda f, t, y, h: step(f, lambda t, y: differences(f, t, y), t, y, h)


def edited(coefficients, name, index, value):
    changed = np.array(coefficients[name], float)
    changed[index] = value
    return {**coefficients, name: changed}


# Rosenbrock methods, in the variables that need no product with J

RODAS3 = {
    "gamma": 0.5,
    "a": [[0, 0, 0], [0, 0, 0], [2, 0, 0], [2, 0, 1]],
    "c": [[0, 0, 0], [4, 0, 0], [1, -1, 0], [1, -1, -8 / 3]],
    "m": [2, 0, 1, 1],
    "times": [0, 0, 1, 1],
    "d": [0.5, 1.5, 0, 0],
}
SHAMPINE = {
    "gamma": 0.5,
    "a": [[0, 0, 0], [2, 0, 0], [48 / 25, 6 / 25, 0], [48 / 25, 6 / 25, 0]],
    "c": [[0, 0, 0], [-8, 0, 0], [372 / 25, 12 / 5, 0], [-112 / 125, -54 / 125, -2 / 5]],
    "m": [19 / 9, 1 / 2, 25 / 108, 125 / 108],
    "times": [0, 1, 3 / 5, 3 / 5],
    "d": [1 / 2, -3 / 2, 121 / 50, 29 / 250],
}


def rosenbrock(method, jacobian=same, term=lambda h: h):
    def step(f, jac, dfdt, t, y, h):
        matrix = np.eye(len(y)) / (method["gamma"] * h) - jacobian(jac(t, y))
        slope_in_time = dfdt(t, y)
        u = []
        for a, c, time, d in zip(*(method[key] for key in ("a", "c", "times", "d")), strict=True):
            right = f(t + time * h, y + sum(a[j] * each for j, each in enumerate(u)))
            right = right + sum(c[j] / h * each for j, each in enumerate(u))
            u.append(np.linalg.solve(matrix, right + d * term(h) * slope_in_time))
        return y + np.dot(method["m"], u)

    return step


def self_contained(step):
    """Return a Rosenbrock step that takes both of its derivatives by differences."""

    def own(f, t, y, h):
        def dfdt(t, y):
            return (f(t + 1e-7, y) - f(t, y)) / 1e-7

        return step(f, lambda t, y: differences(f, t, y), dfdt, t, y, h)

    return own


def ros2(coupling=-2, jacobian=same):
    def step(f, jac, t, y, h):
        matrix = np.eye(len(y)) - (1 + 1 / sqrt(2)) * h * jacobian(jac(t, y))
        k1 = np.linalg.solve(matrix, f(t, y))
        k2 = np.linalg.solve(matrix, f(t + h, y + h * k1) + coupling * k1)
        return y + h * (1.5 * k1 + 0.5 * k2)

    return step


def keeps_jacobian(f, jac, t0, y0, h, n):
    matrix = np.eye(len(y0)) - h / 2 * jac(t0, y0)
    rows = [y0]
    for i in range(n):
        rows.append(rows[-1] + np.linalg.solve(matrix, h * f(t0 + (i + 0.5) * h, rows[-1])))
    return np.array(rows)


# Implicit Runge–Kutta methods


def tableau(a, b=None):
    return {"a": np.array(a, float), "b": np.array(a[-1] if b is None else b), "c": np.sum(a, 1)}


def sdirk2(gamma):
    return tableau([[gamma, 0], [1 - gamma, gamma]])


GAMMA = 1 - 1 / sqrt(2)
ROOT = sqrt(3) / 6
MIDPOINT = tableau([[0.5]], [1])
TRAPEZOID = tableau([[0, 0], [0.5, 0.5]])
GAUSS4 = tableau([[1 / 4, 1 / 4 - ROOT], [1 / 4 + ROOT, 1 / 4]], [0.5, 0.5])
RADAU3 = tableau([[5 / 12, -1 / 12], [3 / 4, 1 / 4]])
CROUZEIX = tableau([[0.5 + ROOT, 0], [-2 * ROOT, 0.5 + ROOT]], [0.5, 0.5])
TR_BDF2 = tableau([[0, 0, 0], [GAMMA, GAMMA, 0], [sqrt(2) / 4, sqrt(2) / 4, GAMMA]])
SDIRK4 = tableau(
    [
        [1 / 4, 0, 0, 0, 0],
        [1 / 2, 1 / 4, 0, 0, 0],
        [17 / 50, -1 / 25, 1 / 4, 0, 0],
        [371 / 1360, -137 / 2720, 15 / 544, 1 / 4, 0],
        [25 / 24, -49 / 48, 125 / 16, -85 / 12, 1 / 4],
    ]
)
HAMMER = tableau([[0, 0], [1 / 3, 1 / 3]], [1 / 4, 3 / 4])  # order 3, and not on any list


def _slopes(method, f, t, y, h, k):
    return np.array(
        [f(t + c * h, y + h * row @ k) for row, c in zip(method["a"], method["c"], strict=True)]
    )


def newton(method, tolerance=1e-13, turns=30, jacobian=same, relative=False):
    def step(f, jac, t, y, h):
        k = np.zeros((len(method["b"]), len(y)))
        matrix = np.eye(k.size) - h * np.kron(method["a"], jacobian(jac(t, y)))
        for _ in range(turns):
            residual = k - _slopes(method, f, t, y, h, k)
            if abs(h) * np.abs(residual).max() < tolerance * (np.abs(y).max() if relative else 1):
                break
            k = k - np.linalg.solve(matrix, residual.ravel()).reshape(k.shape)
        return y + h * method["b"] @ k

    return step


def fixed_point(method, tolerance=1e-14, turns=100):
    def step(f, t, y, h):
        k = np.tile(f(t, y), (len(method["b"]), 1))
        for _ in range(turns):
            k, previous = _slopes(method, f, t, y, h, k), k
            if np.abs(k - previous).max() < tolerance:
                break
        return y + h * method["b"] @ k

    return step


def with_fsolve(method, **options):
    def step(f, t, y, h):
        def residual(k):
            return k - _slopes(method, f, t, y, h, k.reshape(-1, len(y))).ravel()

        k = fsolve(residual, np.tile(f(t, y), len(method["b"])), full_output=True, **options)[0]
        return y + h * method["b"] @ k.reshape(-1, len(y))

    return step


def solve_stage(f, jac, t, base, hg, tolerance=1e-13):
    z = base.copy()
    for _ in range(30):
        residual = z - base - hg * f(t, z)
        if np.abs(residual).max() < tolerance:
            break
        z = z - np.linalg.solve(np.eye(len(z)) - hg * jac(t, z), residual)
    return z


def bdf2(tolerance=1e-13, jacobian=same):
    def solve(f, jac, t0, y0, h, n):
        def matrix(t, y):
            return jacobian(jac(t, y))

        rows = [y0, solve_stage(f, matrix, t0 + h, y0, h, tolerance)]
        for i in range(2, n + 1):
            base = (4 * rows[-1] - rows[-2]) / 3
            rows.append(solve_stage(f, matrix, t0 + i * h, base, 2 * h / 3, tolerance))
        return np.array(rows[: n + 1])

    return solve


# Split methods


def ars222(delta=1 - 1 / (2 * GAMMA), weight=1 - GAMMA, tolerance=1e-13, jacobian=same):
    def step(fe, fi, jac, t, y, h):
        def matrix(t, y):
            return jacobian(jac(t, y))

        e1 = fe(t, y)
        z = solve_stage(fi, matrix, t + GAMMA * h, y + GAMMA * h * e1, GAMMA * h, tolerance)
        e2, i2 = fe(t + GAMMA * h, z), fi(t + GAMMA * h, z)
        base = y + h * (delta * e1 + (1 - delta) * e2 + weight * i2)
        return solve_stage(fi, matrix, t + h, base, GAMMA * h, tolerance)

    return step


def sbdf2(extrapolation=(2, -1)):
    def solve(stiff, jac_stiff, nonstiff, t_span, y0, n_steps):
        times = np.linspace(*t_span, n_steps + 1)
        h = times[1] - times[0]
        old = nonstiff(times[0], y0)
        rows = [y0, solve_stage(stiff, jac_stiff, times[1], y0 + h * old, h)]
        for t in times[1:-1]:
            new = nonstiff(t, rows[-1])
            base = (4 * rows[-1] - rows[-2] + 2 * h * np.dot(extrapolation, [new, old])) / 3
            rows.append(solve_stage(stiff, jac_stiff, t + h, base, 2 * h / 3))
            old = new
        return times, np.array(rows)

    return solve


def euler(f, t, y, h):
    return y + h * f(t, y)


def heun(f, t, y, h):
    return y + h / 2 * (f(t, y) + f(t + h, euler(f, t, y, h)))


def lie(A, B, t, y, dt):
    return heun(B, t, heun(A, t, y, dt), dt)


def strang(middle=heun, later=0.5):
    def step(f, g, t, y, h):
        y = middle(g, t, heun(f, t, y, h / 2), h)
        return heun(f, t + later * h, y, h / 2)

    return step
