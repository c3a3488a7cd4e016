import re

import pytest
from pytest import approx

import testbench as tb
from testbench.contracts import Choices, Request
from testbench.experiments.ode.subject import ode_subject
from testbench.methods.catalogue import METHODS
from testbench.sentences import order as order_sentences
from testbench.solvers.ode.reference.reference import reference_for
from testbench.studies.convergence import convergence

JUMP = "-y + (t >= 1/sqrt(2))"


def test_coarse_steps_and_round_off_do_not_bend_the_fit(make_case):
    case = make_case([0, 8], y=("y*cos(t)", 1))
    choices = Choices(methods=["rk4"], steps=[8 / 2**k for k in range(1, 17)])
    [(finding, _)] = convergence(*ode_subject(case, Request(case, choices)).experiments)
    assert (finding.verdict, finding.order) == ("confirmed", approx(4, abs=0.05))
    assert finding.uncertainty < 0.15
    assert not finding.levels[0].used
    assert not finding.levels[-1].used
    assert all(level.used != bool(level.reason) for level in finding.levels)
    assert tb.converge(case, "rk4").order == approx(4, abs=0.05)


@pytest.mark.parametrize("case", ["free-fall", "vertical-throw", "projectile", "bouncing-ball"])
def test_parabolas_are_exact_from_second_order_on(case):
    for finding in tb.converge(case):
        first = METHODS[finding.method].order == 1
        assert (finding.verdict, finding.order) == (
            ("confirmed", approx(1, abs=0.05)) if first else ("exact", None)
        )


def test_a_parabola_is_exact_without_its_formula_too(make_case):
    assert tb.converge(make_case([0, 3], x=("v", 0), v=("-10", 10)), "rk4").verdict == "exact"


def test_a_grid_that_misses_the_forcing_is_not_called_exact(make_case):
    finding = tb.converge(make_case([0, 1], y=("sin(2*pi*640*t)", 0)), "euler")
    assert finding.verdict != "exact"


def test_an_error_that_vanishes_at_the_end_is_taken_over_the_path():
    assert tb.converge("circular-motion", "euler").order == approx(1, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    ["hanging-spring", "circular-rotation", "damped-spring", "forced-spring", "pendulum", "lorenz"],
)
def test_every_method_passes_on_smooth_cases(case):
    for finding in tb.converge(case):
        refined = "tolerance" if finding.method == "taylor" else "dt"
        assert (finding.passed, finding.refined) == (True, refined), finding.message
        assert finding.order > 0.95 * finding.expected_order - 0.05


@pytest.mark.parametrize("method", ["yoshida6", "dopri5", "tsit5", "dop853"])
def test_round_off_that_an_orbit_magnifies_is_left_out(method):
    assert tb.converge("kepler", method).passed


def test_a_jump_is_named_until_it_is_a_break_point(make_case):
    finding = tb.converge(make_case([0, 2], y=(JUMP, 0)), "rk4")
    assert (finding.verdict, finding.passed) == ("erratic", False)
    assert finding.reason == "not-smooth"
    assert "0.70710678" in finding.message
    assert "break_points" in finding.message
    declared = tb.converge(make_case([0, 2], 'break_points = ["1/sqrt(2)"]', y=(JUMP, 0)), "rk4")
    assert (declared.verdict, declared.order) == ("confirmed", approx(4, abs=0.1))


def test_verlet_is_held_to_first_order_when_the_force_depends_on_velocity():
    finding = tb.converge("damped-spring", "verlet")
    assert (finding.verdict, finding.expected_order) == ("confirmed", 1)
    assert finding.claimed_by == "theory" and re.search(r"\bv\b", finding.message)


def test_stiff_order_reduction_is_expected():
    finding = tb.converge("prothero-robinson", "radau5")
    assert (finding.verdict, finding.expected_order, finding.order) == (
        "confirmed",
        3,
        approx(3, abs=0.1),
    )
    assert finding.claimed_by == "theory"
    assert order_sentences.reduced_by_stiffness(5, 3) in finding.message


def test_an_explicit_method_on_a_stiff_case_is_explained():
    finding = tb.converge("robertson", "rk4")
    assert finding.verdict == "diverged"
    assert finding.reason == "unstable-steps"
    assert "0.000279" in finding.message  # 2.7853 over the rate 1e4


def test_where_fixed_steps_cannot_resolve_a_case_the_tolerance_is_judged():
    finding = tb.converge("robertson", "radau5")
    assert (finding.verdict, finding.refined) == ("confirmed", "tolerance")


def test_adaptive_methods_show_error_against_tolerance():
    levels = [level for level in tb.converge("pendulum", "dopri5").tolerances if level.trusted]
    assert len(levels) >= 6
    assert all(0.1 < level.error / level.h < 1000 for level in levels)
    assert all(level.seconds > 0 and level.spread >= 0 for level in levels)
    assert tb.converge("bouncing-ball", "scipy:LSODA").refined == "tolerance"


def test_errors_near_a_numerical_reference_are_marked():
    case = tb.load("robertson")
    finding, own = tb.converge(case, "radau5"), reference_for(case).error
    assert all(level.error > 100 * own for level in finding.levels if level.used)
    assert finding.levels[-1].code == "beyond-reference"


def test_events_are_counted_and_timed():
    levels = tb.converge("bouncing-ball", "symplectic-euler").levels
    assert levels[-1].events == 5
    assert levels[-2].event_error / levels[-1].event_error == approx(2, rel=0.05)


def test_accumulating_impacts_converge_too():
    assert tb.converge("bouncing-ball", "rk4", until=30).verdict == "exact"


def test_without_a_reference_it_is_self_convergence(monkeypatch, make_case):
    from testbench.solvers.ode.reference.reference import Reference

    monkeypatch.setattr(Reference, "floor", float("inf"))
    finding = tb.converge(make_case([0, 8], y=("y*cos(t)", 1)), "ssprk3")
    assert (finding.verdict, finding.order) == ("confirmed", approx(3, abs=0.1))
    assert "self-convergence" in finding.message


def test_chaos_is_not_passed():
    finding = tb.converge("lorenz", "rk4", until=100)
    assert finding.verdict == "unresolved"
    assert "grow" in finding.message


def test_a_flight_that_ends_in_a_plastic_impact_is_still_judged():
    finding = tb.converge("bouncing-ball", "euler", parameters={"e": 0})
    assert (finding.verdict, finding.order) == ("confirmed", approx(1, abs=0.05))
    assert tb.solve("bouncing-ball", "symplectic-euler", dt=0.5, parameters={"e": 0}).error > 0.1


def test_events_after_coming_to_rest(make_case):
    tables = """
        [[events]]
        when = "y"
        direction = "falling"
        set = { v = "-v/2" }
        rest = { y = 0, v = 0 }
        [[events]]
        when = "x - 4"
        set = { u = "-u" }
    """
    case = make_case([0, 6], "", tables, x=("u", 0), y=("v", 5), u=("0", 1), v=("-10", 0))
    assert tb.converge(case, "rk4").verdict == "exact"


@pytest.mark.parametrize(("forcing", "breaks"), [("(t > 0)", []), ("sign(sin(pi*t))", [1, 2])])
def test_a_switch_at_an_end_of_the_span_needs_no_break_point(forcing, breaks, make_case):
    case = make_case([0, 3], f"break_points = {breaks}", y=(f"{forcing} - y", 0))
    assert tb.converge(case, "rk4").order == approx(4, abs=0.1)


def test_a_late_start_does_not_pass_for_a_fault(make_case):
    late = make_case([1e6, 1e6 + 10], y=("y*cos(t)", 1))
    assert tb.converge(late, "heun").verdict == "confirmed"
    assert tb.solve(late, "rk4", dt=10 / 137772).error < 1e-9


def test_growth_is_not_taken_for_round_off(make_case):
    assert tb.converge(make_case([0, 40], y=("y", 1)), "rk4").order == approx(4, abs=0.1)
    with pytest.raises(tb.InputError, match="jumps"):
        tb.converge(
            make_case([0, 20], "", '[exact]\ny = "exp(t)*(1 + (t > 10))"', y=("y", 1)), "rk4"
        )


@pytest.mark.parametrize("method", ["heun", "rk4"])
def test_a_case_that_limits_the_order_takes_the_blame(method, make_case):
    filling = make_case([0, 5], h=("1 - sqrt(h)", 0))  # h = t − (2/3)·t^1.5 + …
    finding = tb.converge(filling, method)
    assert (finding.outcome, finding.reason) == ("undecided", "case-limits-order")
    assert finding.order == approx(1.5, abs=0.15)
    assert tb.converge(filling, "euler").outcome == "pass"
