"""The schemes against exact solutions and published figures, at modest resolution."""

import numpy as np
import pytest

from testbench.problems.catalogue import load
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import solve


def order(spacings, runs):
    return np.polyfit(np.log(spacings), np.log([run.error for run in runs]), 1)[0]


@pytest.mark.slow
def test_taylor_green_converges_at_second_order():
    spacings = [1 / 16, 1 / 32, 1 / 64]
    runs = [solve(load("taylor-green"), spacing=spacing) for spacing in spacings]
    assert order(spacings, runs) >= 1.8
    assert runs[-1].error <= 1.5e-3


def test_poiseuille_converges_at_second_order():
    spacings = [1 / 10, 1 / 15, 1 / 20]
    runs = [solve(load("poiseuille"), spacing=spacing) for spacing in spacings]
    assert order(spacings, runs) >= 1.8
    assert runs[-1].error <= 0.01


@pytest.mark.slow
def test_taylor_couette_converges_and_gives_the_torque():
    spacings = [1 / 12, 1 / 20, 1 / 28]
    runs = [solve(load("taylor-couette"), spacing=spacing) for spacing in spacings]
    assert order(spacings, runs) >= 1.5
    assert runs[-1].error <= 0.01
    omega = 2 * np.pi / 3
    torque = 4 * np.pi * 0.1 * omega * 0.5**2 / (1 - 0.5**2)
    assert runs[-1].final["torque"] == pytest.approx(torque, rel=0.03)
    assert runs[-1].final["power"] == pytest.approx(torque * omega, rel=0.03)


@pytest.mark.slow
def test_delta_converges_on_the_vortex():
    spacings = [0.04, 0.02, 0.01]
    runs = [solve(load("taylor-green"), "delta", spacing=spacing) for spacing in spacings]
    assert order(spacings, runs) >= 0.9 and runs[-1].error <= 3e-3


@pytest.mark.parametrize("name", ["poiseuille", "taylor-couette"])
def test_delta_converges_between_walls(name):
    runs = [solve(load(name), "delta", spacing=spacing) for spacing in (0.1, 0.05)]
    assert order([0.1, 0.05], runs) >= 1.5 and runs[-1].error <= 0.015
    assert runs[-1].errors.get("torque_error", 0) <= 0.03


@pytest.mark.slow
def test_still_water_stays_still():
    run = solve(load("hydrostatic-tank"), spacing=0.2 / 14)
    assert run.t[-1] == 5
    assert np.abs(run.last.p - 9800 * (0.4 - run.last.y)).max() <= 0.01 * 9800 * 0.4
    assert run.quantities["max_speed"].max() <= 0.01 * np.sqrt(9.8 * 0.4)


def test_the_drop_is_round_again_after_a_period():
    coarse, run = (solve(load("oscillating-drop"), spacing=spacing) for spacing in (0.1, 0.05))
    assert order([0.1, 0.05], [coarse, run]) >= 0.9
    assert run.final["semi_axis"] == pytest.approx(1, rel=0.01)
    # At its longest, all the energy is potential: a² + 1/a² = 4.
    assert run.quantities["semi_axis"].max() == pytest.approx(np.sqrt(2 + np.sqrt(3)), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["delta", "corrected"])
def test_the_cavity_matches_ghia(scheme):
    assert solve(load("lid-driven-cavity"), scheme, spacing=0.04).error <= 0.02


@pytest.mark.slow
def test_the_blade_keeps_its_water_and_its_budget_for_three_turns():
    case = load("rotating-blade")
    dt = choose_settings(case, "delta", spacing=0.02).dt
    runs = [solve(case, "delta", spacing=0.02, dt=step) for step in (dt, dt / 3)]
    residuals = [np.abs(run.quantities["residual"]).max() / run.final["work"] for run in runs]
    assert residuals[1] < residuals[0] / 2 and residuals[0] <= 0.02
    for run in runs:
        assert run.t[-1] == 3 and run.final["penetration"] < 0.02 / 2
        assert run.final["work"] == pytest.approx(2 * np.pi * run.impulse[-1])


@pytest.mark.parametrize("scheme", ["classic", "delta", "corrected"])
def test_a_free_slip_wall_holds_nothing_back(variant, scheme):
    case = variant("poiseuille", exact=None, targets=None, tank={"slip": True})
    run = solve(case, scheme, spacing=0.1, until=0.5, stepper="rk4")
    assert run.last.u == pytest.approx(0.8 * 0.5, rel=1e-3)
    assert run.final["work"] == pytest.approx(run.final["kinetic_energy"], rel=1e-3)


@pytest.mark.parametrize(("scheme", "tolerance"), [("delta", 0.005), ("corrected", 0.002)])
def test_a_sliding_wall_drags_the_fluid_into_a_straight_profile(variant, scheme, tolerance):
    changes = {"tank": {"sliding": {"top": 1}}, "fluid": {"gravity": [0, 0], "viscosity": 0.3}}
    case = variant("poiseuille", exact=None, targets=None, **changes)
    run = solve(
        case, scheme, smoothing=1.3 if scheme == "corrected" else None, spacing=0.1, until=3
    )
    assert run.last.u == pytest.approx(run.last.y, abs=tolerance)
    assert run.final["power"] == pytest.approx(0.3 * 0.8, rel=3 * tolerance)


@pytest.mark.parametrize(("scheme", "tolerance"), [("delta", 0.01), ("corrected", 0.005)])
def test_an_accelerating_tank_pushes_its_fluid_along(variant, scheme, tolerance):
    tank = {"sliding": {}, "shift": ["t^2/2", 0]}
    exact = {"u": "t", "v": 0, "p": "t^2/2 + 0.5 - x"}
    case = variant("lid-driven-cavity", span=[0, 0.5], tank=tank, exact=exact, measured=None)
    errors = solve(case, scheme, spacing=0.05).errors
    assert max(errors["velocity_error"], errors["pressure_error"]) < tolerance


def test_penetration_is_noticed(variant):
    thrown = variant("dam-break", initial={"v": -3}, fluid={"stiffness": 1e-6})
    run = solve(thrown, until=0.03, dt=0.001)
    assert run.final["penetration"] > 0.01
    assert f"{run.final['penetration'] / run.spacing:.1f}" in run.message
