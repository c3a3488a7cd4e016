"""What the lessons say, held against theory from end to end of the sliders and past them."""

import math
import re

import numpy as np
import pytest
from matplotlib.path import Path

import testbench as tb
from testbench.teaching import lessons

pytestmark = pytest.mark.slow

SEMI = "symplectic-euler"
EVERY = f"euler,{SEMI},backward-euler,verlet,trapezoid,rk4"
G = 9.80665


def figures(text):
    text = text.translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
    return [float(x) for x in re.findall(r"\d+(?:\.\d+)?(?:e-?\d+)?", text.replace("×10", "e"))]


def growth_of_a_step(method, dt, k, c):
    """The spectral radius of its matrix on x'' = −k·x − c·x'."""
    one, z = np.eye(2), dt * np.array([[0, 1], [-k, -c]])
    drift, kick = one + np.diag([1, 0]) @ z, np.diag([0, 1]) @ z
    step = {
        "euler": one + z,
        SEMI: drift @ (one + kick),
        "verlet": (one + kick / 2) @ drift @ (one + kick / 2),
        "backward-euler": np.linalg.inv(one - z),
        "trapezoid": np.linalg.solve(one - z / 2, one + z / 2),
        "rk4": sum(np.linalg.matrix_power(z, n) / math.factorial(n) for n in range(5)),
    }[method]
    return np.abs(np.linalg.eigvals(step)).max()


def test_the_springs_verdict_growth_and_region_tell_one_story(site, visit):
    page = visit(site / "index.html")
    regions = dict(page.evaluate("METHODS.map(({ name, region }) => [name, region])"))
    steps = [0.001, 0.014, 0.099, 0.199, 0.201, 0.3]
    for at, said in page.sweep(k=[10, 100, 400], c=[0, 0.1, 6], dt=steps, methods=[EVERY]):
        dt, k, c = at["dt"], at["k"], at["c"]
        z = dt * np.roots([1, c, k])[0]
        for method in EVERY.split(","):
            card, wanted = said[method], growth_of_a_step(method, dt, k, c)
            shown = figures(card["growth"])[0]
            assert card["growth"].startswith("amplitude")
            assert shown - 1 == pytest.approx(wanted - 1, rel=0.05, abs=1e-12), (at, method)
            if card["stability"].startswith("On the limit"):
                assert shown == 1
                continue
            assert card["stability"].startswith("Unstable" if shown > 1 else "Stable"), (at, method)
            if abs(wanted - 1) > 0.02 and abs(z) < 4:  # clear of the polygon's rough edge
                inside = sum(
                    Path(ring).contains_point((z.real, z.imag)) for ring in regions[method]
                )
                assert inside % 2 == (wanted < 1), (at, method)
        assert said["backward-euler"]["stability"] == "Stable\nat every dt"
        assert c or figures(said["backward-euler"]["growth"])[0] < 1
        limit = (math.sqrt(c**2 + 4 * k) - c) / k  # 2/ω, which damping lowers
        assert figures(said[SEMI]["stability"]) == pytest.approx([limit], rel=1e-3)
        assert figures(said["euler"]["stability"]) == pytest.approx([c / k] * bool(c), rel=1e-3)


@pytest.mark.parametrize(("k", "c"), [(10, 0), (400, 0), (10, 6)])
def test_the_springs_limits_are_the_stability_studys_or_are_called_a_guide(site, visit, k, c):
    case = lessons.with_resistance(tb.load("hanging-spring"), "c", "c*v/m")
    page = visit(site / "index.html", f"k={k}&c={c}&methods={EVERY}")
    assert ("only the linear guide" in page.inner_text("main")) == bool(c)
    for method in EVERY.split(","):
        found = tb.stability(case, method, parameters={"k": k, "c": c})
        wanted = [found.linear_dt if c else found.critical_dt] * (found.verdict == "conditional")
        assert figures(page.says(method, "stability")) == pytest.approx(wanted, rel=0.005), method


def test_no_step_that_can_be_typed_stops_forward_euler(site, visit):
    page = visit(site / "index.html")
    for at, said in page.sweep(k=[0.1, 2500], dt=[5e-5, 10], methods=["euler"]):
        assert said["euler"]["stability"] == "Unstable\nhowever small dt is"
        wanted = math.sqrt(1 + at["k"] * at["dt"] ** 2)
        assert figures(said["euler"]["growth"])[0] - 1 == pytest.approx(wanted - 1, rel=0.05)


def test_a_limit_has_the_digits_that_part_it_from_dt(site, visit):
    page = visit(site / "index.html", "dt=0.2828&methods=rk4")
    assert page.says("rk4", "stability") == "Stable\nits limit is dt = 0.28284"  # 2√2/ω


def test_the_order_lesson(site, visit):
    page = visit(site / "order.html")
    orders = {"euler": 1, SEMI: 1, "midpoint": 2, "ssprk3": 3, "rk4": 4}
    for at, said in page.sweep(drag=[0, 0.05, 0.3, 1], dt=[0.015, 0.06, 0.24, 0.96]):
        dt, seen = at["dt"], {method: said[method]["4"] for method in orders}
        if not at["drag"]:
            whole, apex = 10.5 // dt * dt, 50**2 / (2 * G)
            wanted = G * (whole * dt + (10.5 - whole) ** 2) / 2 / apex
            assert said["euler"]["1"] == said[SEMI]["1"]
            assert figures(said[SEMI]["1"]) == pytest.approx([wanted], rel=0.05)
            assert [seen[method] for method in ("midpoint", "ssprk3", "rk4")] == ["can't tell"] * 3
        elif at["drag"] * dt < 0.1:
            for method, order in orders.items():
                small = said[method]["2"].startswith("<")
                assert small or float(seen[method]) == pytest.approx(order, abs=0.1), at


def test_the_frame_spring(site, visit):
    page = visit(site / "frames.html")
    for at, said in page.sweep(k=[0.0001, 0.01, 1, 2.5, 3.999, 4.001, 4.2, 100]):
        k, card = at["k"], said[SEMI]
        assert figures(card["0"]) == [k]
        assert card["stability"] == f"{'Stable' if k < 4 else 'Unstable'}\nits limit is k = 4"
        period, truly = figures(card["4"])
        wanted = [2 * math.pi / math.acos(max(1 - k / 2, -1)), 2 * math.pi / math.sqrt(k)]
        assert [period, truly] == pytest.approx(wanted, rel=1e-3)
        assert k > 4 or (period < truly and figures(card["growth"])[0] == 1)


def test_the_circles(site, visit):
    for at, said in visit(site / "frames.html").sweep(period=[3, 8, 31, 120, 1000]):
        angle = 2 * math.pi / at["period"]
        centre = 100 * (1 + 1j * angle / (1 - np.exp(1j * angle)))  # of a geometric series
        assert figures(said["shifted"]["end"]) == [0]
        assert figures(said["shifted"]["centre"]) == pytest.approx([abs(centre)], rel=0.005)
        growth = figures(said["spiral"]["growth"])[0]
        assert growth - 1 == pytest.approx(math.hypot(1, angle) - 1, rel=0.03)


def sticks_at(dt, e):
    """By a plain loop, when a floor check first turns the ball downward, never to come up."""
    y, v, last_above = 2, 10, 0
    for step in range(1, round(32 / dt) + 1):
        y, v = y + v * dt - 4.9 * dt**2, v - 9.8 * dt
        v, last_above = (-e * v, last_above) if y < 0 else (v, step)
    return (last_above + 2) * dt


def test_the_ball(site, visit):
    page, speed = visit(site / "ball.html"), math.sqrt(10**2 + 2 * 9.8 * 2)
    for at, said in page.sweep(e=[0.01, 0.5, 0.7, 0.9, 0.92], dt=[0.01, 0.1, 0.25, 0.4, 1]):
        dt, e, checked = at["dt"], at["e"], said["checked"]
        assert "late" in checked["timing"] and figures(checked["timing"])[0] <= dt
        assert checked["ending"].startswith("Sticks"), at
        assert figures(checked["ending"])[0] == pytest.approx(sticks_at(dt, e), rel=0.005)
        rest = (10 + speed + 2 * speed * e / (1 - e)) / 9.8
        assert figures(said["located"]["ending"]) == pytest.approx([rest, rest], rel=1e-3), at
    assert sticks_at(0.01, 0.9) < sticks_at(0.1, 0.9)
    for at, said in page.sweep(e=[0.5, 1], dt=[0.01, 0.4, 1], methods=["euler", SEMI]):
        assert ("late" if at["methods"] == "euler" else "early") in said["located"]["timing"]
        assert ("bounces on" in said["located"]["ending"]) == (at["e"] == 1)


def test_the_tank(site, visit):
    page = visit(site / "tank.html")
    held, past, failed_below = 0, 0, 0
    for _, said in page.sweep(dt=page.evaluate("SLIDERS[0].stops")):
        cards = [said["classic"], said["delta"]]
        holds = [card["stability"].startswith("Held") for card in cards]
        if all(holds):
            made = [figures(card["budget"])[0] for card in cards]
            assert made[1] < made[0] / 10
            held += 1
        for card, does in zip(cards, holds, strict=True):
            share, (made, given) = figures(card["limit"])[0], figures(card["budget"])
            assert share < 100 or (not does and given < made / 10)
            past += share > 100
            failed_below += share < 100 and not does
    assert held and past and failed_below
    coarse, usual = page.evaluate("runs.slice(0, 2).map((run) => [run.particles, run.steps])")
    assert np.divide(usual, coarse).tolist() == [4, 2]
    assert page.evaluate("runs.slice(0, 3).every((run) => run.status === 'finished')")
