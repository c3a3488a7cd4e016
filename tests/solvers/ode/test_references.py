import math

import digits
import numpy as np
import pytest
from pytest import approx

import testbench as tb
from testbench.problems.catalogue import built_in_cases
from testbench.problems.ode.case import OdeCase
from testbench.sentences import references as reference_sentences
from testbench.solvers.ode.reference import reference as module
from testbench.solvers.ode.reference.reference import reference_for

ODE_CASES = [name for name in built_in_cases() if isinstance(tb.load(name), OdeCase)]


@pytest.mark.parametrize("name", ODE_CASES)
def test_every_built_in_case_runs_and_has_a_reference(name):
    case = tb.load(name)
    reference = reference_for(case)
    assert reference.exact == bool(case.exact)
    # The jumps of van der Pol's oscillator magnify errors 1e6 times.
    # At index 3, a multiplier's round-off is magnified by 1/h².
    assert reference.error < {"van-der-pol": 1e-5, "pendulum-index3": 1e-8}.get(name, 1e-9)
    assert reference.numerical.stiff == (case.method == "radau5")
    assert math.isfinite(tb.solve(case).error)


@pytest.mark.parametrize(
    ("name", "method", "atol"),
    [
        ("pleiades", "dop853", 1e-13),
        ("outer-solar-system", "dop853", 1e-18),
        ("hires", "radau5", 1e-16),
        ("van-der-pol", "radau5", 1e-14),
        ("robertson", "radau5", 1e-24),
    ],
)
def test_published_end_states_to_eight_digits(name, method, atol):
    case = tb.load(name)
    run = tb.solve(case, method, rtol=1e-13 if method == "radau5" else 1e-14, atol=atol)
    assert run.final == approx(case.file.published.final, rel=5e-9, abs=0)
    assert case.file.published.credit in reference_for(case).source


def test_the_arenstorf_orbit_closes():
    run = tb.solve("arenstorf", "dop853", rtol=1e-13, atol=1e-13)
    assert run.y[:, -1] == approx(run.y[:, 0], abs=1e-8)


def test_fourteen_digits_hold_against_mpmath():
    true, stated = digits.errors(tb.load("lorenz").ending_at(1), digits.lorenz)
    assert true <= min(stated, 1e-14)


def test_a_numerical_reference_is_as_good_as_it_says(make_case):
    reference = reference_for(make_case([0, 8], y=("y*cos(t)", 1)))
    t = np.linspace(0, 8, 1001)
    true_error = np.abs(reference.curve.at(t)[0] - np.exp(np.sin(t))).max() / math.e
    assert true_error < 10 * reference.error < 1e-11
    assert f"{reference.error:.1e}" in reference.source


@pytest.mark.parametrize(
    "slope",
    [
        "exp(-((t - 6.3)/0.01)^2)/(0.01*sqrt(pi))",
        "exp(-((t - 6.3)/1e-6)^2)/(1e-6*sqrt(pi))",
        "exp(-((s - 6.3)/1e-5)^2)/(1e-5*sqrt(pi))",
        "sech((t - pi)/1e-5)^2/2e-5",
        "where(abs(t - 6.3) < 1e-5, 5e4, 0)",
        "1e4*(3.3333 < t < 3.3334)",
    ],
)
def test_a_narrow_pulse_is_never_certified_at_zero(slope, make_case):
    case = make_case([0, 10], y=(slope, 0), s=("1", 0))
    assert reference_for(case).curve.at(np.array([10.0]))[0, 0] == approx(1, abs=1e-7)
    missed = tb.solve(case, "euler", dt=1)
    assert missed.error == approx(1, abs=1e-6)


@pytest.mark.parametrize("tables", ["", '[exact]\ny = "tan(t)"'])
def test_there_is_no_reference_past_a_blow_up(tables, make_case):
    case = make_case([0, 2], "", tables, y=("1 + y^2", 0))
    assert "t = 1.57079" in reference_for(case).breakdown
    assert tb.solve(case, "euler", dt=0.1).error is None
    assert not tb.converge(case, "rk4").passed


def test_chaos_outruns_the_reference():
    assert tb.solve("lorenz", until=100).error is None


def test_a_formula_that_jumps_is_refused(make_case):
    case = make_case([0, 3], "", '[exact]\ny = "atan(tan(t))"', y=("1", 0))
    with pytest.raises(tb.InputError, match="jumps"):
        reference_for(case)


def test_a_formula_that_does_not_chain_is_refused(make_case):
    tables = '[exact]\ny = "1 - t"\n[[events]]\nwhen = "y"\nset = { y = 1 }'
    with pytest.raises(tb.InputError, match=r"exact.y.*y\(t0\)"):
        reference_for(make_case([0, 2.5], "", tables, y=("-1", 1)))


def test_a_formula_is_dropped_for_values_that_it_does_not_cover():
    # This is overdamped, with roots -2 and -1/2.
    case = tb.load("damped-spring").with_parameters({"c": 2.5})
    reference = reference_for(case)
    assert not reference.exact
    assert reference_sentences.formula_not_used() in reference.source
    expected = (4 * math.exp(-1.5) - math.exp(-6)) / 3
    assert reference.curve.at(np.array([3.0]))[0, 0] == approx(expected, abs=1e-12)


def test_references_are_cached(monkeypatch):
    case = tb.load("lorenz")
    first = reference_for(case)
    monkeypatch.setattr(module, "_recent", {})
    monkeypatch.setattr(module, "solve_accurately", None)
    assert reference_for(case).error == first.error
    with pytest.raises(TypeError):
        reference_for(case.with_parameters({"rho": 28 + np.random.default_rng().random()}))


def test_a_long_formula_is_not_expanded(make_case):
    case = make_case((0, 0.1), y=("-y + sum(cos(n*t)/n^2, n, 1, 1500)", 0))
    reference, n = reference_for(case), np.arange(1, 1501)
    terms = (np.cos(0.1 * n) + n * np.sin(0.1 * n) - math.exp(-0.1)) / (n**2 * (1 + n**2))
    assert "taylor" not in reference.source
    assert reference.numerical.solution.y[0, -1] == approx(terms.sum(), rel=1e-13)
