import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import testbench as tb
from testbench.problems.field.case import build_field_case
from testbench.problems.field.waves import WavePattern

SOD = """span = [0, 0.2]
[domain]
x = [0, 1]
[riemann]
system = "euler"
at = 0.5
left = { rho = 1, u = 0, p = 1 }
right = { rho = 0.125, u = 0, p = 0.1 }
"""


def pattern(system, left, right, until=1.0, reach=1.0):
    names = {"euler": ("rho", "u", "p"), "shallow-water": ("h", "u"), "burgers": ("u",)}[system]
    left, right = (dict(zip(names, side, strict=True)) for side in (left, right))
    riemann = {"system": system, "at": 0, "left": left, "right": right}
    table = {"span": [0, until], "domain": {"x": [-reach, reach]}, "riemann": riemann}
    return WavePattern(build_field_case("tube", table), until)


def test_sods_tube_has_the_values_of_exactpack():
    fan, contact, shock = WavePattern(tb.load("sod"), 0.2).waves
    assert (fan.name, contact.name, shock.name) == ("fan", "contact", "shock")
    speeds = (np.array([fan.start, fan.end, contact.start, shock.start]) - 0.5) / 0.2
    assert speeds == pytest.approx(
        [-1.183215956620, -0.070272812561, 0.927452620049, 1.752155732030], abs=1e-11
    )
    star = {"rho": 0.426319428178, "u": 0.927452620049, "p": 0.303130178051}
    assert contact.left == pytest.approx(star, abs=1e-11)
    assert contact.right["rho"] == pytest.approx(0.265573711705, abs=1e-11)


@pytest.mark.parametrize(
    ("left", "right", "p", "u", "densities"),
    [
        ((1, -2, 0.4), (1, 2, 0.4), 0.001893873, 0, [0.021852118] * 2),
        ((1, 0, 1000), (1, 0, 0.01), 460.8937875, 19.59745139, [0.575062298, 5.999240705]),
        ((1, 0, 0.01), (1, 0, 1000), 460.8937875, -19.59745139, [5.999240705, 0.575062298]),
    ],
)
def test_star_states(left, right, p, u, densities):
    star = pattern("euler", left, right).fields_at(u + np.array([-1e-3, 1e-3]))
    assert star["p"] == pytest.approx(p, rel=1e-6) and star["u"] == pytest.approx(u, rel=1e-8)
    assert star["rho"] == pytest.approx(densities, rel=1e-7)


def test_dam_breaks():
    stoker = WavePattern(tb.load("stoker"), 0.1)
    assert stoker.waves[1].left == pytest.approx({"h": 0.3961748168, "u": 2.321354996})
    assert (stoker.waves[1].start - 0.5) / 0.1 == pytest.approx(3.105133651)
    assert stoker.sonic_points == pytest.approx([0.5])
    ritter, c = tb.mms("ritter"), np.sqrt(9.81)
    s = np.linspace(-c, 1.999 * c, 20)
    assert ritter.exact_h(0.5 + s * 0.05, 0.05) == pytest.approx((2 * c - s) ** 2 / (9 * 9.81))
    assert ritter.exact_u(0.5 + s * 0.05, 0.05) == pytest.approx(2 * (c + s) / 3)
    assert ritter.exact_h(np.array([0.49, 0.51]), 0).tolist() == [1, 0]
    assert ritter.exact_h(0.9, 0.05) == ritter.source_h(0.6, 0.05) == 0


def test_a_vacuum_opens_between_two_fans():
    left, right = pattern("euler", (1, -4, 0.4), (1, 4, 0.4), reach=5).waves
    front = 4 - 5 * np.sqrt(1.4 * 0.4)
    assert (left.end, right.start) == pytest.approx((-front, front), abs=0.6)
    fields = pattern("euler", (1, -4, 0.4), (1, 4, 0.4)).fields_at(front * np.array([0.999, 1.1]))
    assert fields["rho"][0] == fields["p"][0] == 0 < fields["rho"][1]


def test_averages_are_exact_in_a_cell_that_a_wave_cuts():
    shock = tb.mms("burgers-shock")
    assert shock.average_u([0, 0.7, 0.9, 1], 0.5) == pytest.approx([1, 0.25, 0], abs=1e-14)
    # Ritter's depth is a parabola, whose integral beyond the dam is 8·c·t/27.
    beyond = tb.mms("ritter").average_h([0.5, 1], 0.05) * 0.5
    assert beyond == pytest.approx(8 * np.sqrt(9.81) * 0.05 / 27, rel=1e-13)
    with pytest.raises(tb.InputError, match="average_u"):
        shock.average_u([1, 0], 0.5)


positive, speed = st.floats(0.01, 10), st.floats(-8, 8)
gas = st.tuples(positive, speed, positive) | st.just((0, 0, 0))
water = st.tuples(positive, speed) | st.just((0, 0))


@settings(max_examples=40)
@given(st.tuples(gas, gas) | st.tuples(water, water) | st.tuples(*[st.tuples(speed)] * 2))
def test_any_solution_keeps_the_conservation_laws(sides):
    left, right = ([round(value, 3) for value in side] for side in sides)
    if left == right or (len(left) > 1 and not (left[0] or right[0])):
        return

    def density_and_flux(state):
        if len(state) == 1:
            return np.array([[state[0]], [state[0] ** 2 / 2]])
        rho, u, p = state if len(state) == 3 else (*state, 9.81 * state[0] ** 2 / 2)
        energy = p / 0.4 + rho * u**2 / 2
        laws = [[rho, rho * u, energy], [rho * u, rho * u**2 + p, (energy + p) * u]]
        return np.array(laws)[:, : len(state)]

    waves = pattern(["burgers", "shallow-water", "euler"][len(left) - 1], left, right, reach=250)
    (before, inflow), (after, outflow) = density_and_flux(left), density_and_flux(right)
    edges = np.linspace(-250, 250, 5001)
    totals = waves.means(list(waves.densities.values()), edges[:-1], edges[1:]).sum(axis=1) / 10
    assert totals == pytest.approx(250 * (before + after) + inflow - outflow, rel=1e-9, abs=1e-6)


def test_gamma_and_the_states_follow_the_parameters(case_file):
    text = SOD.replace("p = 0.1", 'p = "low"') + "[parameters]\nlow = 0.1\n"
    case = tb.load(case_file(text)).with_parameters({"gamma": 2, "low": 0.2})
    problem = pickle.loads(pickle.dumps(case)).riemann
    assert (problem.constant, problem.right["p"]) == (2, 0.2)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"euler"', '"mhd"', "riemann.system"),
        ("at = 0.5", "at = 2", "riemann.at: .*2"),
        ("at = 0.5", "at = 0.5\ngamma = 1", "riemann.gamma: .*1"),
        ("at = 0.5", "at = 0.5\ng = 1", "riemann.g: "),
        ("rho = 1,", "rho = -1,", "riemann.left: rho"),
        ("rho = 1,", "rho = 0,", "riemann.left: .*vacuum"),
        ("rho = 1,", "rho = 1e200,", "riemann.left.rho"),
        ("rho = 1,", "", "riemann.left: .*rho"),
        ("rho = 1,", "h = 1,", "riemann.left: .*'h'"),
        ("rho = 0.125, u = 0, p = 0.1", "rho = 1, u = 0, p = 1", "left and right"),
        ("span = [0, 0.2]", "", "span: "),
        ("[riemann]", '[exact]\nu = "x"\n[riemann]', "exact: "),
        ("[domain]\nx = [0, 1]", "", "domain: "),
    ],
)
def test_bad_problems(case_file, old, new, named):
    with pytest.raises(tb.InputError, match=named):
        tb.load(case_file(SOD.replace(old, new)))
