import csv
import json

import numpy as np
import pytest
from scipy.optimize import curve_fit

from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case
from testbench.solvers.sph.solve import solve

POND = {
    "span": [0, 1e-9],
    "spacing": 0.02,
    "fluid": {"regions": [{"x": [0, 0.6], "y": [-0.2, 0.1]}], "gravity": [0, -10]},
    "tank": {"x": [0, 1], "y": [-0.2, 0.5], "open": ["top"]},
    "initial": {"u": "1 + 2*x - y", "p": "1e4*(0.1 - y)"},
}


def reading(gauge, scheme=None, **changes):
    case = build_sph_case("pond", POND | changes | {"quantities": {"gauge": gauge}})
    return solve(case, scheme).quantities["gauge"][0]


@pytest.mark.parametrize("scheme", ["classic", "delta"])
@pytest.mark.parametrize("x", [0, 0.013, 0.3])
def test_the_level_of_still_water_is_its_depth_even_at_a_wall(scheme, x):
    assert reading({"level": x}, scheme) == pytest.approx(0.1, abs=0.02 * 0.02)


@pytest.mark.parametrize(("x", "y"), [(0.31, 0.003), (0.2, -0.2), (0, -0.2), (0, 0.09)])
def test_a_linear_field_is_read_exactly_even_in_a_corner(x, y):
    expected = 1e4 * (0.1 - y) + (1 + 2 * x - y) ** 2
    assert reading({"at": [x, y], "of": "p + u^2"}) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "gauge",
    [{"level": 0.61}, {"level": 0.9}, {"at": [0.3, 0.105], "of": "p"}, {"at": [0.8, 0], "of": "1"}],
)
def test_a_dry_gauge_has_no_reading(gauge):
    assert np.isnan(reading(gauge))


def test_a_gauge_that_a_body_passes_over_is_dry_meanwhile():
    body = {"centre": [0.3, -0.05], "radius": 0.04, "submerged": True, "shift": ["1e8*t", 0]}
    fluid = POND["fluid"] | {"speed": 1}
    assert np.isnan(reading({"at": [0.335, -0.05], "of": "p"}, bodies=[body], fluid=fluid))


def test_a_gauge_sees_across_a_periodic_edge():
    tank = {"x": [0, 0.6], "y": [-0.2, 0.5], "open": ["left", "right", "top"]}
    level = reading({"level": 0}, tank=tank, periodic={"x": [0, 0.6]})
    assert level == pytest.approx(0.1, abs=0.02 * 0.02)


def test_a_dry_gauge_is_empty_in_every_output_and_cannot_pass_for_water(command, tmp_path):
    case, table = tmp_path / "dry.toml", tmp_path / "dry.csv"
    case.write_text(
        "span = [0, 0.01]\nspacing = 0.02\nfluid.regions = [{ x = [0, 0.2], y = [-1, -0.8] }]\n"
        "tank = { x = [0, 1], y = [-1, 1] }\nquantities.far = { level = 0.9 }\nexact.far = 0.1"
    )
    facts = json.loads(command("solve", str(case), "--csv", str(table), "--json").stdout)
    assert facts["final"]["far"] is None
    assert facts["error"] == pytest.approx((0.1 + 1) / 0.1)  # it counts as the floor, at −1
    assert {row["far"] for row in csv.DictReader(table.read_text().splitlines())} == {""}
    assert "nan" not in command("solve", str(case)).stdout


@pytest.mark.slow
def test_the_standing_wave_keeps_the_period_of_linear_theory_and_converges():
    k = np.pi / 0.8
    omega = np.sqrt(9.81 * k * np.tanh(k * 0.3))
    coarse, fine = (solve(load("standing-wave"), spacing=dx) for dx in (0.1 / 3, 0.1 / 6))

    def wave(t, height, rate, damping, mean):
        return mean + height * np.exp(-damping * t) * np.sin(rate * t)

    (height, rate, *_), _ = curve_fit(wave, fine.t, fine.quantities["wave"], [0.01, 5.5, 0, 0])
    assert rate == pytest.approx(omega, rel=0.002)
    assert height == pytest.approx(0.015 * np.cos(np.pi / 4), rel=0.03)
    assert np.log2(coarse.error / fine.error) == pytest.approx(1, abs=0.3)
    early, speed = fine.t < np.pi / omega, 0.015 * omega * np.cosh(k * 0.15) / np.sinh(k * 0.3)
    flow = -speed * np.cos(omega * fine.t[early])  # before damping has told
    assert fine.quantities["flow"][early] == pytest.approx(flow, abs=0.05 * speed)
    assert fine.errors["floor_error"] < 0.02
