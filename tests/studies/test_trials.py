"""Stability limits that frozen eigenvalues get wrong, held against plain loops."""

import math

import numpy as np
import pytest
from corpus import loops, problems
from pytest import approx

import testbench as tb


@pytest.fixture
def limit(tmp_path):
    return lambda problem, method: tb.stability(problem.saved(tmp_path), method)


@pytest.mark.parametrize(("method", "cfl"), [("euler", 1), ("rk4", 1.39)])
def test_upwind_advection_is_held_to_its_cfl_limit(method, cfl, limit):
    upwind = problems.linear("upwind", np.eye(50, k=-1) - np.eye(50), np.arange(50) < 10, 100)
    finding = limit(upwind, method)
    assert (finding.critical_dt, finding.linear_dt) == approx((cfl, 2 * cfl), rel=0.1)
    assert (finding.set_by, finding.outcome) == ("transient-growth", "measured")


@pytest.mark.slow
def test_the_lowest_band_of_a_varying_coefficient_sets_the_limit(limit):
    mathieu = problems.mechanics("mathieu", ["-(1 + 0.5*cos(5*t))*y1"], "", [1, 0], 2000)
    finding = limit(mathieu, "verlet")
    assert (finding.set_by, finding.linear_dt) == ("varying-coefficients", approx(1.633, rel=1e-3))
    first = loops.first_unbounded(mathieu, loops.verlet, np.arange(0.25, 1, 0.0005))
    assert first / 2 < finding.critical_dt < first < 0.9


def test_euler_spirals_off_a_closed_orbit_at_every_step(limit):
    volterra = next(problem for problem in problems.detest() if problem.name == "B1")
    assert limit(volterra, "euler").verdict == "never"


@pytest.mark.parametrize(
    ("rate", "start", "end", "works"), [("1 - sqrt(h)", 0, 5, 1), ("-sqrt(max(h, 0))", 1, 3, 1.5)]
)
def test_a_jacobian_that_is_singular_for_an_instant_sets_no_limit(
    rate, start, end, works, make_case
):
    finding = tb.stability(make_case([0, end], h=(rate, start)), "euler")
    assert finding[0].passed
    assert finding.critical_dt >= works


def test_the_accurate_step_keeps_the_error_to_a_hundredth(make_case):
    finding = tb.stability(make_case([0, 10], y=("-y", 1)), "euler")
    assert finding.critical_dt == approx(2)
    assert finding.accurate_dt == approx(0.02 * math.e, rel=0.06)  # the error peaks at dt/(2e)


def test_many_states_keep_their_exact_limit(limit):
    n = 40
    heat = problems.linear("heat", np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1), np.ones(n))
    fastest = 2 + 2 * math.cos(math.pi / (n + 1))
    assert limit(heat, "rk4").critical_dt == approx(2.785294 / fastest, rel=1e-4)
    assert limit(heat, "radau5").verdict == "always"
