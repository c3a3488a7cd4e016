import re
from dataclasses import replace

import pytest

from testbench import converge, energy, stability
from testbench.analysis.drift import classify_drift
from testbench.experiments.sph.budget import energy_deviation
from testbench.experiments.sph.spacings import spacing_ladder
from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import simulate


def coarse(name, spacing, **study):
    table = load(name).file.model_dump(exclude_none=True)
    return build_sph_case(name, table | {"spacing": spacing, "study": study})


@pytest.mark.slow
def test_space_and_time_are_judged_apart():
    space, time, *_ = converge(coarse("poiseuille", 0.1, spacings=[0.1, 0.08, 0.05], until=1))
    assert (space.refined, space.method, time.refined) == ("spacing", "corrected", "dt")
    assert space.verdict == time.verdict == "confirmed"
    assert (space.order, time.order) == pytest.approx((2, 2), abs=0.15)


def test_a_scheme_that_does_not_converge_is_not_passed():
    space, *_ = converge(coarse("taylor-green", 0.0625, spacings=[0.1, 0.05, 0.025]), "classic")
    assert not space.passed


def test_where_theory_gives_no_order_only_a_falling_error_is_claimed():
    case = coarse("dam-break", 0.02, spacings=[0.04, 0.02, 0.01, 0.005], until=0.2)
    classic, delta = (converge(case, scheme)[0] for scheme in ("classic", "delta"))
    assert (delta.reason, delta.expected_order, delta.order) == ("error-falls", None, None)
    assert (classic.outcome, classic.next_run) == ("undecided", pytest.approx(0.0025))
    assert "4.3% low" in classic.message


def test_a_claim_on_a_tank_is_judged_as_any_other():
    """The slopes are 0.64 and 0.77, which may be on their way to 1 and are not there yet."""
    case = coarse("dam-break", 0.02, spacings=[0.04, 0.02, 0.01, 0.005], until=0.2)
    assert converge(case, "delta", order=1)[0].outcome == "undecided"


def test_self_convergence_asks_for_a_fourth_run():
    space, time, *_ = converge(coarse("dam-break", 0.02, spacings=[0.04, 0.02, 0.01], until=0.1))
    assert (space.verdict, space.reason) == ("unresolved", "too-few-runs")
    assert re.search(r"\b4\b", space.message)
    assert (time.verdict, time.expected_order) == ("confirmed", 1)


def test_orders_are_claimed_for_space_and_time_apart():
    case = coarse("poiseuille", 0.1, spacings=[0.1, 0.08, 0.05], until=1)
    space, time, *_ = converge(case, order={"space": 3, "time": 1})
    assert (space.verdict, time.verdict, time.claimed_by) == ("lower", "higher", "user")


def test_a_users_ladder_is_coarser_than_the_case_where_it_can_be():
    assert spacing_ladder(coarse("dam-break", 0.0025), "delta") == [0.02, 0.01, 0.005, 0.0025]
    assert spacing_ladder(coarse("rotating-blade", 0.01), "delta")[:2] == [0.02, 0.02 / 1.5]


@pytest.mark.parametrize(("scheme", "within"), [("classic", 0.15), ("delta", 0.25)])
@pytest.mark.parametrize("viscosity", [1, 1000], ids=["acoustic", "viscous"])
def test_the_largest_stable_step_is_near_the_limit_in_theory(scheme, within, viscosity):
    case = coarse("dam-break", 0.02).with_parameters({"viscosity": viscosity})
    [found] = stability(case, scheme)
    assert found.verdict == "conditional" and found.agrees
    assert found.critical_dt == pytest.approx(found.predicted_dt, rel=within)
    assert min(choose_settings(case, scheme).limits().values()) < found.critical_dt


def test_the_lectures_scheme_makes_energy_and_less_at_a_smaller_step():
    [drift] = energy(load("dam-break"), spacing=0.02)
    assert drift.verdict == "growing" and drift.dt_exponent > 1


def test_a_term_left_out_of_the_budget_shows_as_drift():
    settings = choose_settings(load("dam-break"), "delta", spacing=0.02, until=0.3)
    run = simulate(settings)
    assert classify_drift(energy_deviation(settings.case, run)).max_deviation < 1e-3
    short = run.quantities | {
        "residual": run.quantities["residual"] - run.quantities["viscous_loss"]
    }
    drift = classify_drift(energy_deviation(settings.case, replace(run, quantities=short)))
    assert drift.verdict == "decaying" and drift.max_deviation > 0.01


def test_a_diverged_run_says_why():
    [drift] = energy(load("dam-break"), dt=0.004)
    assert drift.verdict == "diverged" and "diverged" in drift.message.lower()
