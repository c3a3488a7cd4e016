"""Models that compute in single precision, as those in JAX and PyTorch do."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb


def van_der_pol(t, y):
    x, v = np.float32(y)
    return np.array([v, (1 - x**2) * v - x])


def pendulum(t, y):
    angle, rate = np.float32(y)
    return np.array([rate, -np.sin(angle)])


@pytest.mark.parametrize(
    ("f", "least", "most"),
    [
        (van_der_pol, 1e-7, 2e-7),
        (lambda t, y: van_der_pol(t, y).tolist(), 1e-8, 2e-7),
        (lambda t, y: [y[1], float(np.cos(np.float32(t))) - y[0]], 1e-9, 2e-7),
        (lambda t, y: [y[1], 0.1 * float(np.tanh(np.float32(y[1]))) - y[0]], 1e-10, 1e-8),
        (lambda t, y: [y[1], -np.sin(1e3 * y[0]) + np.sin(1e3 * t)], 0, 0),
        (lambda t, y: [np.floor(t), -np.sign(y[1]) - abs(y[0])], 0, 0),
        (lambda t, y: [y[1], 3 * (y[0] + y[1]) - 3 * y[0] - 3 * y[1]], 0, 0),
    ],
)
def test_the_rounding_is_found(f, least, most):
    assert least <= tb.Case(f, (0, 5), [2, 0]).equations.coarse_rounding <= most


def test_a_verdict_takes_few_calls_and_stops_at_the_floor():
    calls = []

    def counted(t, y):
        calls.append(t)
        return van_der_pol(t, y)

    def solve(f, rtol, **options):
        return solve_ivp(f, (0, 5), [2, 0], rtol=rtol, atol=rtol, **options)

    case, run = tb.Case(counted, (0, 5), [2, 0]), solve(van_der_pol, 1e-4)
    found = tb.verify(case, run, within=1e-2)
    true = solve(lambda t, y: [y[1], (1 - y[0] ** 2) * y[1] - y[0]], 1e-12, dense_output=True)
    error = (np.abs(run.y - true.sol(run.t)).max(axis=1) / np.abs(true.y).max(axis=1)).max()
    assert found.verdict == "within"
    assert found.error == pytest.approx(error, rel=0.02)
    assert len(calls) < 200_000
    assert tb.verify(case, solve(van_der_pol, 1e-8), within=1e-7).reason == "single-precision"


@pytest.mark.slow
def test_correct_methods_pass_and_nothing_is_read_into_the_rounding():
    energy = {"energy": lambda y: y[1] ** 2 / 2 - np.cos(y[0])}
    case = tb.Case(pendulum, (0, 10), [1, 0], invariants=energy)
    found = tb.converge(case, ["rk4", "verlet", "gauss4", "dopri5"])
    assert found.passed
    assert found[0].levels[-1].code == "single-precision"
    assert tb.stability(case, "rk4").critical_dt == pytest.approx(8**0.5, rel=1e-3)
    assert tb.energy(case, "rk4", dt=0.005).reason == "single-precision"
    assert tb.energy(case, "verlet", dt=0.05).verdict == "bounded"


@pytest.mark.slow
def test_a_stiff_model():
    def robertson(t, y):
        a, b, c = np.float32(y)
        return np.array([-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b**2, 3e7 * b**2])

    published = [0.715827069, 9.18553476e-6, 0.284163746]
    assert tb.verify(tb.Case(robertson, (0, 40), [1, 0, 0]), ([40], [published]), within=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("band", [{}, {"lband": 1, "uband": 1}])
def test_a_large_stiff_model(band):
    n = 400
    mode = np.sin(np.pi * np.arange(1, n + 1) / (n + 1))
    rate = 4 * (n + 1) ** 2 * np.sin(np.pi / (2 * n + 2)) ** 2

    def heat(t, u):
        return np.diff(np.pad(np.float32(u), 1), 2) * (n + 1) ** 2

    exact = [0.01], [mode * np.exp(-0.01 * rate)]
    assert tb.verify(tb.Case(heat, (0, 0.01), mode, **band), exact, within=1e-3)


def test_half_precision_is_refused():
    case = tb.Case(lambda t, y: -y.astype(np.float16), (0, 1), [1.0])
    with pytest.raises(tb.InputError, match="half precision"):
        tb.converge(case, "rk4")
