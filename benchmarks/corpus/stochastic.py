"""Stochastic solvers, sound and faulty, each with what its author would claim.

The schemes and their orders are the textbook ones. The solvers and the faults are model-written.
"""

import math
from functools import partial

import numpy as np

HALF, ONE = {"strong": 0.5, "weak": 1}, {"strong": 1, "weak": 1}


def euler(f, g, t, y, h, dW):
    return y + h * f(t, y) + g(t, y) * dW


def milstein(f, g, dg, t, y, h, dW):
    return euler(f, g, t, y, h, dW) + g(t, y) * dg(t, y) * (dW**2 - h) / 2


def derivative_free(f, g, t, y, h, dW, power=0.5):
    support = y + h * f(t, y) + h**power * g(t, y)
    return euler(f, g, t, y, h, dW) + (g(t, support) - g(t, y)) * (dW**2 - h) / (2 * np.sqrt(h))


def heun(f, g, t, y, h, dW):
    predicted = euler(f, g, t, y, h, dW)
    return (predicted + y + h * f(t + h, predicted) + g(t + h, predicted) * dW) / 2


def platen_weak_2(f, g, t, y, h, dW):
    a, b, root = f(t, y), g(t, y), np.sqrt(h)
    up, down = g(t + h, y + a * h + b * root), g(t + h, y + a * h - b * root)
    drift = (f(t + h, y + a * h + b * dW) + a) * h / 2
    return y + drift + (up + down + 2 * b) * dW / 4 + (up - down) * (dW**2 - h) / (4 * root)


def matrix_loop(f, g, y0, times, dW):
    rows = [y0]
    for t, h, increment in zip(times, np.diff(times), dW, strict=False):
        rows.append(rows[-1] + h * f(rows[-1], t) + g(rows[-1], t) @ increment)
    return np.array(rows)


def with_areas(f, g, dg, t, y, h, dW, I):  # noqa: E741
    b = g(t, y)
    second = np.einsum("lj...,ikl...,jk...->i...", b, dg(t, y), I)
    return y + h * f(t, y) + np.einsum("ik...,k...->i...", b, dW) + second


def plain_numbers(drift, diffusion, x0, T, n, dW):
    x, h = float(x0), T / n
    for increment in dW:
        x += h * drift(x) / math.hypot(1, h * drift(x)) + diffusion(x) * increment
    return x


def sriw1(f, g, t, y, h, dW, dZ, c2=0.75, b21=1.5):
    """Rößler's SRIW1, of strong order 1.5 for diagonal noise. The defaults are its coefficients."""
    root, f1, g1 = np.sqrt(h), f(t, y), g(t, y)
    f2 = f(t + c2 * h, y + 0.75 * h * f1 + b21 * g1 * dZ / h)
    g2 = g(t + h / 4, y + h * f1 / 4 + root * g1 / 2)
    g3 = g(t + h, y + h * f1 - root * g1)
    g4 = g(t + h / 4, y + h * f1 / 4 + root * (-5 * g1 + 3 * g2 + g3 / 2))
    noise = dW * (-3 * g1 + 4 * g2 + 2 * g3) + (dW**2 - h) / (2 * root) * (-3 * g1 + 4 * g2 - g3)
    noise += dZ / h * (6 * g1 - 4 * g2 - 2 * g3)
    noise += (dW**3 - 3 * h * dW) / (6 * h) * (-6 * g1 + 5 * g2 - 2 * g3 + 3 * g4)
    return y + h * (f1 + 2 * f2) / 3 + noise / 3


def two_step(f, g, dg, y0, h, dW):
    """Adams–Bashforth in the drift and Milstein in the noise, after a first step by Euler."""
    before, y = f(0, y0), euler(f, g, 0, y0, h, dW[0])
    for n in range(1, len(dW)):
        now = f(n * h, y)
        y, before = milstein(f, g, dg, n * h, y, h, dW[n]) + h * (now - before) / 2, now
    return y


def own_noise(f, g, t, y, h, rng):
    return euler(f, g, t, y, h, np.sqrt(h) * rng.standard_normal(y.shape))


SOUND = {
    "Euler–Maruyama": (euler, HALF, "ito"),
    "Milstein": (milstein, ONE, "ito"),
    "derivative-free Milstein": (derivative_free, ONE, "ito"),
    "Heun": (heun, ONE, "stratonovich"),
    "Platen, weak order 2": (platen_weak_2, {"strong": 1, "weak": 2}, "ito"),
    "SRIW1": (sriw1, {"strong": 1.5}, "ito"),
    "two steps": (two_step, ONE, "ito"),
    "a loop with a matrix": (matrix_loop, HALF, "ito"),
    "Milstein with Lévy areas": (with_areas, ONE, "ito"),
    "tamed, on plain numbers": (plain_numbers, HALF, "ito"),
    "its own noise": (own_noise, {"weak": 1}, "ito"),
}


def _scaled(scale):
    return lambda f, g, t, y, h, dW: euler(f, g, t, y, h, scale(h) * dW)


def _milstein_times(factor):
    def step(f, g, dg, t, y, h, dW):
        return milstein(f, g, lambda t, y: factor * dg(t, y), t, y, h, dW)

    return step


def _with_slope(slope):
    """Return Milstein's step with `slope(g, dg, t, y)` for the derivative of g."""

    def step(f, g, dg, t, y, h, dW):
        return milstein(f, g, lambda t, y: slope(g, dg, t, y), t, y, h, dW)

    return step


def _drawn(draw):
    return lambda f, g, t, y, h, rng: euler(f, g, t, y, h, draw(rng, h, y.shape))


def _heun_at_old_time(f, g, t, y, h, dW):
    return heun(lambda _, x: f(0, x), g, t, y, h, dW)


def _transposed_areas(f, g, dg, t, y, h, dW, I):  # noqa: E741
    return with_areas(f, g, dg, t, y, h, dW, I.swapaxes(0, 1))


def _stale_increment(f, g, y0, times, dW):
    rows = [y0]
    for i, t in enumerate(times[:-1]):
        rows.append(euler(f, g, t, rows[-1], times[i + 1] - t, dW[i - 1]))
    return np.array(rows)


def _one_step_short(f, g, y0, times, dW):
    for i in range(len(dW) - 1):
        y0 = euler(f, g, times[i], y0, times[i + 1] - times[i], dW[i])
    return y0


def _weak_2_with_euler_drift(f, g, t, y, h, dW):
    return platen_weak_2(lambda s, x: f(t, x), g, t, y, h, dW)


FAULTY = {
    "dW times √h": (_scaled(np.sqrt), HALF, "ito", "√h times"),
    "dW over √h": (_scaled(lambda h: h**-0.5), HALF, "ito", "1/√h times"),
    "dW times √2": (_scaled(lambda h: 2**0.5), HALF, None, "1.41 times"),
    "dW 3% large": (_scaled(lambda h: 1.03), HALF, None, "1.03 times"),
    "dW negated": (_scaled(lambda h: -1), HALF, None, "-1 times"),
    "Heun as Itô": (heun, ONE, "ito", "solves the Stratonovich"),
    "Euler as Stratonovich": (euler, HALF, "stratonovich", "solves the Itô"),
    "no Milstein term": (euler, ONE, "ito", "is missing"),
    "Milstein term doubled": (_milstein_times(2), ONE, "ito", "is 2 times"),
    "Milstein term negated": (_milstein_times(-1), ONE, "ito", "is -1 times"),
    "Milstein term 10% small": (_milstein_times(0.9), ONE, "ito", "is 0.9 times"),
    "support moved by h": (
        lambda f, g, t, y, h, dW: derivative_free(f, g, t, y, h, dW, 1), ONE, "ito", "fades",
    ),
    "drift 1% large": (
        lambda f, g, t, y, h, dW: euler(f, g, t, y, 1.01 * h, dW), HALF, "ito", "mean of a step",
    ),
    "drift at t = 0": (_heun_at_old_time, ONE, None, "mean of a step"),
    "areas transposed": (_transposed_areas, ONE, "ito", "do not commute: the random terms"),
    "G transposed": (
        lambda f, g, t, y, h, dW: y + h * f(t, y) + dW @ g(t, y), HALF, "ito", "noise term",
    ),
    "stale increment": (_stale_increment, HALF, "ito", "off by one"),
    "one step short": (_one_step_short, HALF, "ito", "off by one"),
    "Milstein as weak 2": (milstein, {"weak": 2}, "ito", "·h²"),
    "weak 2 at the old time": (_weak_2_with_euler_drift, {"weak": 2}, "ito", "·h²"),
    "drawn without √h": (
        _drawn(lambda rng, h, shape: rng.normal(size=shape)), {"weak": 1}, "ito", "1/√h times",
    ),
    "drawn with deviation h": (
        _drawn(lambda rng, h, shape: rng.normal(0, h, shape)), {"weak": 1}, "ito", "√h times",
    ),
    "drawn uniformly": (
        _drawn(lambda rng, h, shape: h**0.5 * rng.uniform(-1, 1, shape)), {"weak": 1}, "ito", "0.5",
    ),
    "drawn 10% large": (
        _drawn(lambda rng, h, shape: rng.normal(0, 1.1 * h**0.5, shape)), {"weak": 1}, "ito", "1.1",
    ),
    "own noise as Stratonovich": (own_noise, {"weak": 1}, "stratonovich", "solves the Itô"),
}  # fmt: skip
"""Each fault also has words that its diagnosis should hold."""


def _two_step_with_rough_slope(f, g, y0, h, dW):
    return two_step(f, g, lambda t, y: (g(t, y + 0.02) - g(t, y)) / 0.02, y0, h, dW)


def _weak_2_by_coin(f, g, t, y, h, rng):
    return platen_weak_2(f, g, t, y, h, np.sqrt(h) * rng.choice([-1, 1], y.shape))


def _correlated_draws(f, g, y0, h, n, rng):
    normal = rng.standard_normal(y0.shape)
    for i in range(n):
        y0 = euler(f, g, i * h, y0, h, np.sqrt(h) * normal)
        normal = 0.03 * normal + np.sqrt(1 - 0.03**2) * rng.standard_normal(y0.shape)
    return y0


SUBTLE = {
    "|g′|": (_with_slope(lambda g, dg, t, y: abs(dg(t, y))), ONE, "ito", "term is wrong"),
    "g′ at t = 0": (_with_slope(lambda g, dg, t, y: dg(0, y)), ONE, "ito", "term is wrong"),
    "g′ at |y|": (_with_slope(lambda g, dg, t, y: dg(t, abs(y))), ONE, "ito", "term is wrong"),
    "g′ by a forward difference of 0.1": (
        _with_slope(lambda g, dg, t, y: (g(t, y + 0.1) - g(t, y)) / 0.1),
        ONE, "ito", "term is wrong",
    ),
    "g′ by a central difference of 0.1": (
        _with_slope(lambda g, dg, t, y: (g(t, y + 0.1) - g(t, y - 0.1)) / 0.2),
        ONE, "ito", "term is wrong",
    ),
    "a rough g′ in two steps": (_two_step_with_rough_slope, ONE, "ito", "term is wrong"),
    "dW² − 0.99·h": (
        lambda f, g, dg, t, y, h, dW: (
            milstein(f, g, dg, t, y, h, dW) + 0.005 * h * g(t, y) * dg(t, y)
        ),
        ONE, "ito", "0.005·g·g′·h",
    ),
    "time rounded": (
        lambda f, g, t, y, h, dW: euler(f, g, np.round(t, 2), y, h, dW),
        HALF, "ito", "mean of a step",
    ),
    "state within 1000": (
        lambda f, g, t, y, h, dW: np.clip(euler(f, g, t, y, h, dW), -1e3, 1e3),
        HALF, "ito", "fixed bounds",
    ),
    "small noise dropped": (
        lambda f, g, t, y, h, dW: y + h * f(t, y) + (abs(g(t, y)) > 1e-3) * g(t, y) * dW,
        HALF, "ito", "fixed bounds",
    ),
    "a floor under |g|": (
        lambda f, g, t, y, h, dW: (
            y + h * f(t, y) + np.copysign(np.maximum(abs(g(t, y)), 1e-8), g(t, y)) * dW
        ),
        HALF, "ito", "has a floor",
    ),
    "noise close to zero dropped": (
        lambda f, g, t, y, h, dW: y + h * f(t, y) + ~np.isclose(g(t, y), 0) * g(t, y) * dW,
        HALF, "ito", "taken for zero",
    ),
    "increments within 5·√h": (
        lambda f, g, t, y, h, dW: euler(f, g, t, y, h, np.clip(dW, -5 * h**0.5, 5 * h**0.5)),
        HALF, "ito", "clipped",
    ),
    "SRIW1 with a wrong time": (partial(sriw1, c2=0.7), {"strong": 1.5}, "ito", "·h²"),
    "SRIW1 with a wrong weight": (partial(sriw1, b21=1.49), {"strong": 1.5}, "ito", "terms in dZ"),
    "weak 2 by a coin": (_weak_2_by_coin, {"weak": 2}, "ito", "dW⁴ is 1·h²"),
    "drawn 1% large": (
        _drawn(lambda rng, h, shape: rng.normal(0, 1.01 * h**0.5, shape)),
        {"weak": 1}, "ito", "dW² is 1.02·h",
    ),
    "draws correlated by 3%": (_correlated_draws, {"weak": 1}, "ito", "not independent"),
    "drawn skewed": (
        _drawn(lambda rng, h, shape: h**0.5 * (rng.exponential(size=shape) - 1)),
        {"weak": 1}, "ito", "dW³",
    ),
}  # fmt: skip
"""These faults leave a term that is small, or that most equations do not show."""
