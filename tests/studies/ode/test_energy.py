import math

import pytest
from pytest import approx

import testbench as tb


@pytest.mark.parametrize(
    ("method", "verdict", "exponent"),
    [
        ("euler", "growing", 1),
        ("heun", "growing", 3),
        ("rk4", "decaying", 5),
        ("backward-euler", "decaying", 1),
        ("symplectic-euler", "bounded", 1),
        ("verlet", "bounded", 2),
        ("trapezoid", "conserved", None),
    ],
)
def test_the_spring(method, verdict, exponent):
    found = tb.energy("hanging-spring", method)
    assert (found.verdict, found.dt_exponent) == (verdict, exponent and approx(exponent, abs=0.1))


def test_figures_match_the_amplification_factors():
    euler = tb.energy("hanging-spring", "euler")
    assert (euler.drift, euler.max_deviation) == approx((1.01**1000 - 1,) * 2)
    assert euler.amplitude_error == approx(1.01 ** (10 * math.pi) - 1, rel=0.01)
    assert euler.phase_error == approx(2 * math.pi * (math.atan(0.1) / 0.1 - 1), rel=0.02)
    assert tb.energy("hanging-spring", "rk4").rate == approx(-(0.1**6) / 72 / 0.01, rel=0.01)
    verlet = tb.energy("hanging-spring", "verlet")
    assert verlet.phase_error == approx(2 * math.pi * (2 * math.asin(0.05) / 0.1 - 1), rel=0.01)
    assert abs(verlet.amplitude_error) < 1e-4


@pytest.mark.parametrize("until", [0.05, 0.1, 0.3, 1000])
def test_a_swing_is_bounded_however_long_the_run(until):
    assert tb.energy("hanging-spring", "verlet", dt=0.002, until=until).verdict == "bounded"


def test_impacts_are_not_drift():
    found = tb.energy("bouncing-ball", "rk4")
    assert found.verdict == "conserved"
    assert f"{0.9**10 - 1:.3g}" in found.message
    assert tb.energy("bouncing-ball", "rk4", until=30).verdict == "conserved"
    assert tb.energy("bouncing-ball", "euler").verdict == "growing"


@pytest.mark.parametrize("case", ["damped-spring", "forced-spring", "drag-projectile"])
def test_damping_and_forcing_are_not_drift(case):
    assert tb.energy(case, "rk4").max_deviation < 1e-5
    assert tb.energy(case, "dop853", dt=0.02).verdict == "conserved"


def test_euler_past_its_damped_limit_grows():
    assert tb.energy("damped-spring", "euler", dt=0.5).verdict == "growing"
    assert tb.energy("damped-spring", "euler", dt=0.3).verdict == "bounded"


def test_a_starting_energy_of_zero(make_case):
    tables = '[invariants]\nenergy = "v^2/2 + 50*x^2 - 10*x"'
    case = make_case([0, 10], "dt = 0.01", tables, x=("v", 0), v=("10 - 100*x", 0))
    found = tb.energy(case, "verlet")
    assert (found.verdict, found.scale) == (
        "bounded",
        approx(4, rel=0.01),
    )  # both terms are 2 at the bottom
    assert found.max_deviation == approx(0.5 * 0.1**2 / 4 / 4, rel=0.05)
    assert tb.energy(case, "euler").verdict == "growing"


def test_each_invariant_is_judged():
    found = tb.energy("kepler", "verlet")
    assert {each.invariant: each.verdict for each in found} == {
        "energy": "bounded",
        "angular_momentum": "conserved",
    }


def test_divergence_is_a_finding_and_failure_is_not():
    diverged = tb.energy("hanging-spring", "verlet", dt=0.3, until=1000)
    assert (diverged.verdict, diverged.passed) == ("growing", True)
    assert not tb.energy("kepler", "backward-euler").passed


def test_a_case_without_invariants():
    with pytest.raises(tb.InputError, match=r"Add \[invariants\]"):
        tb.energy("lorenz", "rk4")
