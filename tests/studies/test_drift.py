import math

import pytest
from pytest import approx

import testbench as tb
from testbench.experiments.ode import method as engine
from testbench.methods.catalogue import METHODS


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
    finding = tb.energy("hanging-spring", method)
    assert (finding.verdict, finding.dt_exponent) == (
        verdict,
        exponent and approx(exponent, abs=0.1),
    )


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
    finding = tb.energy("bouncing-ball", "rk4")
    assert finding.verdict == "conserved"
    assert f"{0.9**10 - 1:.3g}" in finding.message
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
    finding = tb.energy(case, "verlet")
    assert (finding.verdict, finding.scale) == (
        "bounded",
        approx(4, rel=0.01),
    )  # both terms are 2 at the bottom
    assert finding.max_deviation == approx(0.5 * 0.1**2 / 4 / 4, rel=0.05)
    assert tb.energy(case, "euler").verdict == "growing"


def test_each_invariant_is_judged():
    findings = tb.energy("kepler", "verlet")
    assert {finding.invariant: finding.verdict for finding in findings} == {
        "energy": "bounded",
        "angular_momentum": "conserved",
    }


def test_divergence_is_a_finding_and_failure_is_not():
    diverged = tb.energy("hanging-spring", "verlet", dt=0.3, until=1000)
    assert (diverged.verdict, diverged.outcome) == ("diverged", "measured")
    assert (diverged.reason, diverged.rate, diverged.drift) == ("expected-blow-up", None, None)
    assert not tb.energy("kepler", "backward-euler").passed


def test_a_case_without_invariants():
    with pytest.raises(tb.InputError, match=r"\[invariants\]"):
        tb.energy("lorenz", "rk4")


@pytest.mark.parametrize(
    ("case", "method", "reasons"),
    [
        ("hanging-spring", "verlet", ["stays-bounded"]),
        ("hanging-spring", "euler", ["as-claimed"]),
        ("hanging-spring", "dopri5", ["unclaimed"]),
        ("hanging-spring", "trapezoid", ["unclaimed"]),
        ("kepler", "gauss4", ["stays-bounded", "conserves"]),
        ("free-fall", "symplectic-euler", ["as-claimed"]),  # no promise for an endless fall
    ],
)
def test_drift_is_a_check_only_where_theory_promises_something(case, method, reasons):
    assert [finding.reason for finding in tb.energy(case, method)] == reasons


def test_verlet_is_not_promised_to_keep_every_invariant(make_case):
    pull = "/(x^2 + y^2)^1.5"
    states = {"x": ("u", 0.5), "y": ("v", 0), "u": (f"-x{pull}", 0), "v": (f"-y{pull}", 1.7)}
    tables = '[invariants]\nrunge_lenz = "-u*(x*v - y*u) - y/sqrt(x^2 + y^2)"'
    finding = tb.energy(make_case([0, 100], "dt = 0.01", tables, **states), "verlet")
    assert finding.verdict in ("growing", "decaying") and finding.outcome == "pass"


@pytest.mark.parametrize(
    ("claimed", "real", "reason"),
    [("verlet", "heun", "drifts"), ("gauss4", "rk4", "drifts"), ("rk4", "heun", "below-claim")],
)
def test_a_broken_promise_fails(claimed, real, reason, monkeypatch):
    true = engine.integrate
    monkeypatch.setattr(engine, "integrate", lambda c, _, *a, **k: true(c, METHODS[real], *a, **k))
    finding = tb.energy("hanging-spring", claimed)
    assert (finding.outcome, finding.reason) == ("fail", reason)


def test_a_blow_up_against_the_prediction_fails():
    def mistyped(f, t, y, h):  # meant as RK4, which is stable up to dt = 0.28 here
        k1 = f(t, y)
        k2 = f(t + h / 2, y + h / 2 * k1)
        k3 = f(t + h / 2, y + h / 2 * k1)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))

    within, beyond = (tb.energy("hanging-spring", mistyped, dt=dt, until=3e3) for dt in (0.25, 0.3))
    assert (within.verdict, within.outcome, within.reason) == ("diverged", "fail", "blows-up")
    assert (beyond.verdict, beyond.outcome) == ("diverged", "measured")


def test_a_drift_far_from_the_origin_is_not_round_off(make_case):
    tables = '[invariants]\nE = "((x - 1e9)^2 + v^2)/2"'
    case = make_case([0, 20], "", tables, x=("v", 1e9 + 1), v=("1e9 - x", 0))
    finding = tb.energy(case, "euler", dt=1e-4)
    gain = (1 + 1e-8) ** 200_000 - 1  # each step multiplies it by 1 + dt²
    assert (finding.verdict, finding.drift) == ("growing", approx(gain, rel=0.02))


@pytest.mark.parametrize(("method", "verdict"), [("rk4", "decaying"), ("dopri5", "growing")])
def test_a_steady_drift_on_a_chaotic_orbit_is_not_bounded(method, verdict, make_case):
    """A plain loop of RK4 is at −5.2e-5 by t = 10, −1.5e-3 by 100 and −3.9e-3 by 300."""
    upper = "-3*9.81*sin(a) - 9.81*sin(a - 2*b) - 2*sin(a - b)*(q^2 + p^2*cos(a - b))"
    lower = "2*sin(a - b)*(2*p^2 + 2*9.81*cos(a) + q^2*cos(a - b))"
    p, q = ((f"({x})/(3 - cos(2*a - 2*b))", 0) for x in (upper, lower))
    tables = '[invariants]\nE = "p^2 + q^2/2 + p*q*cos(a - b) - 2*9.81*cos(a) - 9.81*cos(b)"'
    case = make_case([0, 10], "", tables, a=("p", 2), b=("q", 2), p=p, q=q)
    assert tb.energy(case, method, dt=0.01).verdict == verdict


def test_an_orbit_that_escapes_has_no_rate(make_case):
    tables = '[invariants]\nE = "(u^2 + v^2 + x^2 + y^2)/2 + x^2*y - y^3/3"'
    forces = {"u": ("-x - 2*x*y", 0.39), "v": ("-y - x^2 + y^2", 0)}
    case = make_case([0, 100], "", tables, x=("u", 0), y=("v", 0.1), **forces)
    finding = tb.energy(case, "euler", dt=0.1)
    assert (finding.verdict, finding.rate, finding.drift) == ("diverged", None, None)


def test_invariants_and_their_ladders_share_their_runs(monkeypatch):
    settings, run = [], engine.MethodExperiment.run

    def watched(experiment, setting):
        settings.append(setting)
        return run(experiment, setting)

    monkeypatch.setattr(engine.MethodExperiment, "run", watched)
    assert len(tb.energy("kepler", "heun")) > 1
    assert len(settings) == len(set(settings)) > 2
