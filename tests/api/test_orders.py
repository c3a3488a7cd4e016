"""`tb.observed_order` on methods whose orders are in any textbook."""

import math
import subprocess
import sys
import time
from collections import Counter, namedtuple
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import testbench as tb
from testbench.base import effort
from testbench.usercode import error_function


def composite(rule, f=np.exp, exact=math.e - 1, dtype=float):
    def error(n):
        x = np.linspace(0, 1, n + 1).astype(dtype)
        return abs(float(rule(f(x), x=x)) - exact)

    return error


def gauss(f, exact, a=-1, b=1):
    return lambda n: abs(integrate.fixed_quad(f, a, b, n=n)[0] - exact)


def gauss_panels(nodes):
    def error(n):
        panels = (
            integrate.fixed_quad(np.sin, 5 * i / n, 5 * (i + 1) / n, n=nodes) for i in range(n)
        )
        return abs(sum(value for value, _ in panels) - (1 - math.cos(5)))

    return error


def stencil(weights, derivative):
    exact = math.sin(1 + derivative * math.pi / 2)
    return lambda h: abs(
        sum(weight * math.sin(1 + k * h) for k, weight in weights.items()) / h**derivative - exact
    )


def chebyshev_solver(u, second_derivative):
    """Collocation for u″ = f, with the exact values at both ends."""

    def error(n):
        x = np.cos(np.pi * np.arange(n + 1) / n)
        weights = np.r_[2, np.ones(n - 1), 2] * (-1) ** np.arange(n + 1)
        first = np.outer(weights, 1 / weights) / (x[:, None] - x + np.eye(n + 1))
        first -= np.diag(first.sum(axis=1))
        matrix, source = first @ first, second_derivative(x)
        matrix[[0, -1]], source[[0, -1]] = np.eye(n + 1)[[0, -1]], u(x[[0, -1]])
        return np.abs(np.linalg.solve(matrix, source) - u(x)).max()

    return error


def stiff_heun(dt):
    """It overflows at steps above 0.002."""
    y = 1.0
    for t in np.arange(0, 1, dt):
        slope = -1000 * (y - math.cos(t)) - math.sin(t)
        y += dt / 2 * (slope - 1000 * (y + dt * slope - math.cos(t + dt)) - math.sin(t + dt))
    return abs(y - math.cos(1))


FINITE = {
    "trapezoid": (composite(integrate.trapezoid), 2),
    "simpson": (composite(integrate.simpson), 4),
    "simpson on a root": (composite(integrate.simpson, np.sqrt, 2 / 3), 1.5),
    "large": (composite(integrate.simpson, lambda x: 1e8 * np.exp(x), 1e8 * (math.e - 1)), 4),
    "small": (composite(integrate.simpson, lambda x: 1e-15 * np.exp(x), 1e-15 * (math.e - 1)), 4),
    "single precision": (composite(integrate.trapezoid, dtype=np.float32), 2),
    "unresolved at first": (
        composite(integrate.simpson, lambda x: np.cos(200 * x), math.sin(200) / 200),
        4,
    ),
    "four-point gauss": (gauss_panels(4), 8),
    "forward difference": (stencil({0: -1, 1: 1}, 1), 1),
    "five points": (stencil({-2: -1 / 12, -1: 4 / 3, 0: -5 / 2, 1: 4 / 3, 2: -1 / 12}, 2), 4),
    "fourth difference": (stencil({-2: 1, -1: -4, 0: 6, 1: -4, 2: 1}, 4), 2),
}
SPECTRAL = {
    "chebyshev": chebyshev_solver(lambda x: np.exp(4 * x), lambda x: 16 * np.exp(4 * x)),
    "exact by luck at n = 2": chebyshev_solver(
        lambda x: np.sin(np.pi * x), lambda x: -(np.pi**2) * np.sin(np.pi * x)
    ),
    "polynomial": chebyshev_solver(lambda x: x**10, lambda x: 90 * x**8),
    "gauss": gauss(np.exp, math.e - 1, 0),
    "runge": gauss(lambda x: 1 / (1 + 25 * x * x), 0.4 * math.atan(5)),
    "a power at first": gauss(lambda x: np.sqrt(x + 1e-3), (1.001**1.5 - 1e-3**1.5) * 2 / 3, 0),
    "romberg": lambda n: abs(integrate.romb(np.exp(np.linspace(0, 1, n + 1)), 1 / n) - math.e + 1),
}


@pytest.mark.parametrize(("error", "order"), FINITE.values(), ids=FINITE)
def test_a_method_has_its_order_and_no_more(error, order):
    result = tb.observed_order(error, order)
    assert result and result.order == pytest.approx(order, rel=0.06)
    assert tb.observed_order(error, order + 1).outcome == "fail"
    assert tb.observed_order(error, "spectral").outcome == "fail"


@pytest.mark.parametrize("error", SPECTRAL.values(), ids=SPECTRAL)
def test_spectral_convergence_is_confirmed_and_recognised(error):
    assert tb.observed_order(error, "spectral").reason == "as-claimed"
    assert tb.observed_order(error, 4).reason == "above-claim"
    measured = tb.observed_order(error)
    assert (measured.verdict, measured.passed, measured.order) == ("spectral", None, None)


def test_a_chebyshev_solver_is_not_spectral_on_a_rough_solution():
    error = chebyshev_solver(lambda x: np.abs(x) ** 5, lambda x: 20 * np.abs(x) ** 3)
    result = tb.observed_order(error, "spectral", n=[8, 16, 32, 64, 128, 256])
    assert (result.reason, round(result.order)) == ("below-claim", 4)


def test_a_spectral_sequence_passes_before_round_off_with_its_rate():
    n = np.arange(4, 22, 2)
    result = tb.observed_order(np.exp(-0.7 * n), "spectral", n=n)
    assert result and "0.7/h" in result.message


@pytest.mark.parametrize(
    ("error", "order"),
    [
        (stencil({-2: 0.0833, -1: -2 / 3, 1: 2 / 3, 2: -0.0833}, 1), 4),
        (stencil({-2: 0.0833, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}, 1), 4),
        (lambda h: h**2 + 1e-6, 2),
        (lambda h: h**4 + 1e-5 * h**2, 4),
        (lambda h: 1e-18 * (h + 3 * h**2), 2),
        (lambda n: math.exp(-n) + 1e-5 / n**2, "spectral"),
        (lambda n: math.exp(-n) + 1e-6, "spectral"),
    ],
)
def test_a_small_fault_fails(error, order):
    assert tb.observed_order(error, order).outcome == "fail"


def test_coarse_steps_may_be_unstable():
    assert tb.observed_order(stiff_heun, 2, h=2**-6)


def test_an_exact_method_passes_but_not_one_compared_with_itself():
    assert tb.observed_order(lambda h: abs(((0.7 + h) - 0.7) / h - 1), 1).verdict == "exact"
    result = tb.observed_order(lambda n: 0.0, 2)
    assert result.outcome == "undecided" and "n = " in result.message


@pytest.mark.parametrize("fault", [lambda: math.nan, lambda: math.inf, lambda: 1 / 0])
def test_a_failure_names_its_size(fault):
    finest = tb.observed_order(lambda n: n**-2 if n < 64 else fault(), 2)
    assert finest.reason == "run-failed" and "n = 64" in finest.message
    too_low = tb.observed_order(lambda n: 1 / n if n < 64 else fault(), 2)
    assert too_low.reason == "below-claim" and "n = 64" in too_low.message
    coarsest = tb.observed_order(lambda n: n**-2 if n > 4 else fault(), 2)
    assert coarsest and "n = 4" in coarsest.message and coarsest.levels[0].code == "run-failed"
    with pytest.raises(tb.InputError, match=r"h = 0\.25"):
        tb.observed_order(lambda h: fault(), 2)


def test_a_zero_or_negative_error_names_its_size():
    assert "n = 16" in tb.observed_order(lambda n: 0 if n == 16 else n**-2, 2).message
    with pytest.raises(tb.InputError, match="n = 16"):
        tb.observed_order(lambda n: -1 if n == 16 else n**-2, 2)


def test_a_call_that_hangs_leaves_the_finding_undecided():
    result = tb.observed_order(lambda n: n**-2 if n < 128 else time.sleep(60), 2, timeout=1)
    assert (result.outcome, result.next_run) == ("undecided", 1 / 128)
    assert "n=[4, 8, 16, 32, 64]" in result.message


@pytest.fixture
def on_machine(monkeypatch):
    """Claim order 2 for an error with a given cost, on a made-up machine that is slow or busy."""

    def judge(error, cost, slowness=1, load=1):
        clocks = SimpleNamespace(wall=0.0, processor=0.0)
        monkeypatch.setattr(effort, "_slowness", lambda: slowness)
        monkeypatch.setattr(error_function, "processor_seconds", lambda: clocks.processor)
        wall_clock = SimpleNamespace(perf_counter=lambda: clocks.wall)
        monkeypatch.setattr(error_function, "time", wall_clock)

        def timed(n):
            clocks.processor += slowness * cost(n)
            clocks.wall += load * slowness * cost(n)
            return error(n)

        return tb.observed_order(timed, 2)

    return judge


@pytest.mark.parametrize(
    "error",
    [lambda n: n**-2, lambda n: n**-2 + 1e-3 / n, lambda n: min(1 / n, 200 / n**2)],
    ids=["right", "wrong from n = 1000", "right from n = 200"],
)
@pytest.mark.parametrize("cost", [lambda n: 1e-5 * n, lambda n: 1e-6 * n**3])
def test_a_slow_or_busy_machine_can_only_withhold_a_verdict(on_machine, error, cost):
    usual = on_machine(error, cost)
    for machine in ({"slowness": 0.1}, {"slowness": 10}, {"load": 10}):
        assert on_machine(error, cost, **machine).levels == usual.levels
    crawling = on_machine(error, cost, slowness=100, load=100)
    assert crawling.outcome == "undecided"
    assert crawling.next_run == crawling.levels[-1].h / 2


@pytest.mark.parametrize("cost", [lambda n: 2, lambda n: 2 if n == 64 else 1e-3])
def test_a_compilation_or_a_pause_does_not_end_the_ladder(on_machine, cost):
    assert on_machine(lambda n: n**-2 + 1e-6, cost).outcome == "fail"


def test_progress_names_each_size():
    reports = []
    tb.observed_order(lambda n: n**-2, n=[4, 8, 16, 32], progress=lambda *x: reports.append(x))
    assert [done for _, done in reports] == [0, 0.25, 0.5, 0.75] and "n = 32" in reports[-1][0]


@pytest.mark.parametrize(("order", "claim"), [(1, 2), (2, 3), (4, "spectral")])
def test_the_finest_run_as_the_reference_shows_no_spectral_convergence(order, claim):
    n = 2.0 ** np.arange(3, 9)
    result = tb.observed_order(n**-order - n[-1] ** -order, claim, n=n)
    assert not result and result.verdict != "spectral"


def test_named_errors_are_claimed_together_or_by_name():
    def error(dx):
        return namedtuple("Errors", "L2 H1")(dx**3, dx**2)

    assert [(x.field, x.outcome) for x in tb.observed_order(error, 3)] == [
        ("L2", "pass"),
        ("H1", "fail"),
    ]
    assert [x.outcome for x in tb.observed_order(error, {"L2": 3})] == ["pass", "measured"]
    one_is_nan = tb.observed_order(lambda h: {"u": h, "p": math.nan}, 1)
    assert [x.reason for x in one_is_nan] == ["as-claimed", "run-failed"]
    assert len({x.id for x in tb.observed_order(error)}) == 2


def test_sizes_are_taken_as_given_in_any_form():
    called = []

    def error(level, power):
        called.append(level)
        return level**-power

    assert tb.observed_order(partial(error, power=2), 2, n=[9, 5, 33, 17])
    assert called == [9, 5, 33, 17] and {*map(type, called)} == {int}
    h = np.array([0.1, 0.4, 0.2, 0.05])
    frame = pd.DataFrame({"u": h**2, "v": h**3})
    for errors in (h**2, frame["u"], frame, frame.to_dict("list"), frame.to_dict("records")):
        assert tb.observed_order(errors, 2, h=h)


def test_standard_errors_allow_for_sampling_noise():
    rng, h = np.random.default_rng(1), 0.5 ** np.arange(3, 9)

    def outcomes(order, claim):
        samples = h**order * (1 + 0.05 * rng.normal(size=(40, len(h))))
        stderr = 0.05 * h**order
        return Counter(tb.observed_order(x, claim, h=h, stderr=stderr).outcome for x in samples)

    right, wrong = outcomes(0.5, 0.5), outcomes(0.5, 1)
    assert right["pass"] >= 36 and not right["fail"]
    assert wrong["fail"] >= 30 and not wrong["pass"]
    assert tb.observed_order(h, 1, h=h, stderr=[0.1] * 6).reason == "sampling-noise"


@pytest.mark.parametrize(
    ("error", "arguments", "named"),
    [
        (lambda x: x, {}, "'x'"),
        (lambda h, n: h, {}, "h, n"),
        (lambda h: np.array([h, h]), {}, "h = 0.25"),
        (lambda h: None, {}, "None"),
        (lambda h: {"u": h}, {"order": {"v": 1}}, "'v'"),
        (lambda h: {h: h}, {}, "h = 0.125"),
        (lambda h: h, {"order": [1, 2, 3]}, "order"),
        (lambda h: h, {"stderr": [1]}, "stderr"),
        ([1, 2, 3], {}, "sizes"),
        ([1, 2, 3], {"h": [1, 2]}, "3 values"),
        ([1, 2, 3], {"h": [1, 2, 2]}, "twice"),
        ([1, 2, 3], {"n": [0.1, 0.2, 0.4]}, "0.1"),
        ([1, -2, 3], {"h": [1, 2, 4]}, "h = 2"),
        ([1, 2, 3], {"h": [1, 2, 4], "stderr": [1, -1, 1]}, "stderr"),
    ],
)
def test_bad_input_is_named(error, arguments, named):
    with pytest.raises(tb.InputError, match=named):
        tb.observed_order(error, **arguments)


def test_no_compiler_is_loaded():
    script = (
        "import sys, testbench as tb; assert tb.observed_order(lambda h: h, 1); "
        "assert not {'numba', 'llvmlite'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
