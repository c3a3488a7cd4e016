"""Stochastic solvers that are right on the battery's problems, and wrong as users call them."""

import numpy as np
import pytest
from corpus.stochastic import HALF, ONE, SOUND, euler, milstein

import testbench as tb
from testbench.contracts import Choices
from testbench.experiments.sde.conditions import try_conditions
from testbench.experiments.sde.draws import wrong_moment
from testbench.studies.stochastic_battery import problem, read_if_stochastic

WEAK = {"weak": 1}


def read(solver):
    return read_if_stochastic(("solver", solver), None, Choices(calculus="ito"), 60)


def tried(solver, claims, skip=()):
    """Return the messages of the defects as one text, and the limits."""
    defects, limits = try_conditions(read(solver), problem("nonlinear"), claims, skip)
    return " ".join(x.message for found in defects.values() for x in found), limits


def drawing(scale=np.sqrt, period=None):
    def solve(f, g, y0, times, rng):
        steps = np.diff(times)
        draws = rng.standard_normal((period or len(steps), *y0.shape))
        for k, root in enumerate(scale(steps)):
            y0 = euler(f, g, times[k], y0, steps[k], root * draws[k % len(draws)])
        return y0

    return solve


def scaling(scale):
    def solve(f, g, y0, times, xi):
        steps = np.diff(times)
        for k, root in enumerate(scale(steps)):
            y0 = euler(f, g, times[k], y0, steps[k], root * xi[k])
        return y0

    return solve


def counting(count=round, block=10**6):
    def solve(f, g, dg, y0, t0, T, h, dW):
        for k in range(count((T - t0) / h)):
            y0 = milstein(f, g, dg, t0 + k * h, y0, h, dW[k % block])
        return y0

    return solve


def additive_if_flat_at_the_start(f, g, dg, y0, times, dW):
    slope = dg if np.any(dg(times[0], y0)) else lambda t, y: 0 * y
    for k, h in enumerate(np.diff(times)):
        y0 = milstein(f, g, slope, times[k], y0, h, dW[k])
    return y0


def relative_difference(f, g, t, y, h, dW):
    return milstein(f, g, lambda t, y: (g(t, 1.000001 * y) - g(t, y)) / (1e-6 * y), t, y, h, dW)


def euler_at_zero(f, g, dg, t, y, h, dW):
    return np.where(y == 0, euler(f, g, t, y, h, dW), milstein(f, g, dg, t, y, h, dW))


def keeps_the_type(f, g, t, y, h, dW):
    new = np.empty_like(y)
    new[:] = euler(f, g, t, y, h, dW)
    return new


def scales_in_place(f, g, t, y, h, dW):
    noise = g(t, y)
    noise *= dW
    return y + h * f(t, y) + noise


FAULTY = {
    "own noise of the first step": (drawing(lambda h: 0 * h + h[0] ** 0.5), WEAK, "variance"),
    "xi of the mean step": (scaling(lambda h: 0 * h + h.mean() ** 0.5), HALF, "variance"),
    "a block of draws": (drawing(period=1000), WEAK, "after 1,000 steps"),
    "a block of increments": (counting(block=8192), ONE, "12,288 steps"),
    "int": (counting(int), ONE, "0.3 with h = 0.1"),
    "a shortcut": (additive_if_flat_at_the_start, ONE, "order 0.5"),
    "a division by y": (relative_difference, ONE, "not finite"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_under_a_condition_is_named(name):
    solver, claims, words = FAULTY[name]
    assert words in tried(solver, claims)[0]


@pytest.mark.parametrize(
    ("solver", "claims", "limits"),
    [
        (drawing(), WEAK, []),
        (scaling(np.sqrt), HALF, []),
        (counting(), ONE, []),
        (euler_at_zero, ONE, []),  # One step of Euler's leaves order 1.
        (additive_if_flat_at_the_start, HALF, []),
        (counting(int), HALF, ["step-count"]),
        (keeps_the_type, HALF, ["integer-start"]),
        (scales_in_place, HALF, ["stored-arrays"]),
    ],
)
def test_what_leaves_the_claim_true_is_at_most_a_limit(solver, claims, limits):
    assert tried(solver, claims) == ("", limits)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_solver_meets_the_conditions(name):
    solver, claims, _ = SOUND[name]
    assert not tried(solver, claims)[0]


def test_a_condition_fails_the_battery_unless_it_is_skipped():
    quick = ["system-size", "forcing"]
    assert tb.verify(counting(int), order=1, skip=quick).reason == "fails-condition"
    result = tb.verify(counting(int), order=1, skip=[*quick, "step-count"])
    assert result and "step-count" in result.limits


def test_a_small_error_in_the_variance_is_confirmed_by_a_larger_sample():
    def clipped(f, g, t, y, h, rng):
        return euler(f, g, t, y, h, h**0.5 * rng.standard_normal(y.shape).clip(-3, 3))

    # A normal variable that is clipped at ±3 has a variance of 0.9950.
    assert "0.99" in wrong_moment(read(clipped), problem("nonlinear"), 1).message
