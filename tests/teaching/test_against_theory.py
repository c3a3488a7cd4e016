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
ALL_METHODS = f"euler,{SEMI},backward-euler,verlet,trapezoid,rk4"
G = 9.80665


def numbers_in(text):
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
    for setting, cards in page.sweep(
        k=[10, 100, 400], c=[0, 0.1, 6], dt=steps, methods=[ALL_METHODS]
    ):
        dt, k, c = setting["dt"], setting["k"], setting["c"]
        z = dt * np.roots([1, c, k])[0]
        for method in ALL_METHODS.split(","):
            card, expected = cards[method], growth_of_a_step(method, dt, k, c)
            shown = numbers_in(card["growth"])[0]
            assert card["growth"].startswith("amplitude")
            assert shown - 1 == pytest.approx(expected - 1, rel=0.05, abs=1e-12), (setting, method)
            if card["stability"].startswith("On the limit"):
                assert shown == 1
                continue
            assert card["stability"].startswith("Unstable" if shown > 1 else "Stable"), (
                setting,
                method,
            )
            if abs(expected - 1) > 0.02 and abs(z) < 4:  # clear of the polygon's rough edge
                inside = sum(
                    Path(ring).contains_point((z.real, z.imag)) for ring in regions[method]
                )
                assert inside % 2 == (expected < 1), (setting, method)
        assert cards["backward-euler"]["stability"] == "Stable\nat every dt"
        assert c or numbers_in(cards["backward-euler"]["growth"])[0] < 1
        limit = (math.sqrt(c**2 + 4 * k) - c) / k  # 2/ω, which damping lowers
        assert numbers_in(cards[SEMI]["stability"]) == pytest.approx([limit], rel=1e-3)
        assert numbers_in(cards["euler"]["stability"]) == pytest.approx(
            [c / k] if c else [], rel=1e-3
        )


@pytest.mark.parametrize(("k", "c"), [(10, 0), (400, 0), (10, 6)])
def test_the_springs_limits_are_the_stability_studys_or_are_called_a_guide(site, visit, k, c):
    case = lessons.with_resistance(tb.load("hanging-spring"), "c", "c*v/m")
    page = visit(site / "index.html", f"k={k}&c={c}&methods={ALL_METHODS}")
    assert ("from linear theory" in page.inner_text("main")) == bool(c)
    for method in ALL_METHODS.split(","):
        finding = tb.stability(case, method, parameters={"k": k, "c": c})
        limit = finding.linear_dt if c else finding.critical_dt
        expected = [limit] if finding.verdict == "conditional" else []
        assert numbers_in(page.says(method, "stability")) == pytest.approx(expected, rel=0.005), (
            method
        )


def test_no_step_that_can_be_typed_stops_forward_euler(site, visit):
    page = visit(site / "index.html")
    for setting, cards in page.sweep(k=[0.1, 2500], dt=[5e-5, 10], methods=["euler"]):
        assert cards["euler"]["stability"] == "Unstable\nhowever small dt is"
        expected = math.sqrt(1 + setting["k"] * setting["dt"] ** 2)
        assert numbers_in(cards["euler"]["growth"])[0] - 1 == pytest.approx(expected - 1, rel=0.05)


def test_a_limit_has_the_digits_that_part_it_from_dt(site, visit):
    page = visit(site / "index.html", "dt=0.2828&methods=rk4")
    assert page.says("rk4", "stability") == "Stable\nits limit is dt = 0.28284"  # 2√2/ω


def test_the_order_lesson(site, visit):
    page = visit(site / "order.html")
    orders = {"euler": 1, SEMI: 1, "midpoint": 2, "ssprk3": 3, "rk4": 4}
    for setting, cards in page.sweep(drag=[0, 0.05, 0.3, 1], dt=[0.015, 0.06, 0.24, 0.96]):
        dt, observed = setting["dt"], {method: cards[method]["4"] for method in orders}
        if not setting["drag"]:
            whole, apex = 10.5 // dt * dt, 50**2 / (2 * G)
            expected = G * (whole * dt + (10.5 - whole) ** 2) / 2 / apex
            assert cards["euler"]["1"] == cards[SEMI]["1"]
            assert numbers_in(cards[SEMI]["1"]) == pytest.approx([expected], rel=0.05)
            assert [observed[method] for method in ("midpoint", "ssprk3", "rk4")] == [
                "can't tell"
            ] * 3
        elif setting["drag"] * dt < 0.1:
            for method, order in orders.items():
                small = cards[method]["2"].startswith("<")
                assert small or float(observed[method]) == pytest.approx(order, abs=0.1), setting


def test_a_step_that_is_too_long_shows_no_order(site, visit):
    page, rises = visit(site / "order.html"), 0
    for setting, cards in page.sweep(drag=[1, 5], dt=[0.48, 0.96, 4]):
        for method in ("euler", SEMI, "midpoint", "ssprk3", "rk4"):
            (coarse,), (fine,) = (numbers_in(cards[method][column]) for column in "12")
            change, order = cards[method]["3"], cards[method]["4"]
            if change == "it rises":
                assert fine >= coarse and order == "can't tell", setting
                rises += 1
            else:
                assert numbers_in(change) == pytest.approx([coarse / fine], rel=0.1), setting
                assert coarse <= 1 or order == "can't tell", setting
    assert rises


def test_the_frame_spring(site, visit):
    page = visit(site / "frames.html")
    for setting, cards in page.sweep(k=[0.0001, 0.01, 1, 2.5, 3.999, 4.001, 4.2, 100]):
        k, card = setting["k"], cards[SEMI]
        assert numbers_in(card["0"]) == [k]
        assert card["stability"] == f"{'Stable' if k < 4 else 'Unstable'}\nits limit is k = 4"
        *period, truly = numbers_in(card["4"])
        assert truly == pytest.approx(2 * math.pi / math.sqrt(k), rel=1e-3)
        expected = [2 * math.pi / math.acos(1 - k / 2)] if k < 4 else []  # or it never repeats
        assert period == pytest.approx(expected, rel=1e-3)
        assert k > 4 or (period[0] < truly and numbers_in(card["growth"])[0] == 1)


def test_the_circles(site, visit):
    for setting, cards in visit(site / "frames.html").sweep(period=[3, 8, 31, 120, 1000]):
        angle = 2 * math.pi / setting["period"]
        centre = 100 * (1 + 1j * angle / (1 - np.exp(1j * angle)))  # of a geometric series
        assert numbers_in(cards["shifted"]["end"]) == [0]
        assert numbers_in(cards["shifted"]["centre"]) == pytest.approx([abs(centre)], rel=0.005)
        growth = numbers_in(cards["spiral"]["growth"])[0]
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
    for setting, cards in page.sweep(e=[0.01, 0.5, 0.7, 0.9, 0.92], dt=[0.01, 0.1, 0.25, 0.4, 1]):
        dt, e, checked = setting["dt"], setting["e"], cards["checked"]
        assert "late" in checked["timing"] and numbers_in(checked["timing"])[0] <= dt
        assert checked["ending"].startswith("Sticks"), setting
        assert numbers_in(checked["ending"])[0] == pytest.approx(sticks_at(dt, e), rel=0.005)
        rest = (10 + speed + 2 * speed * e / (1 - e)) / 9.8
        assert numbers_in(cards["located"]["ending"]) == pytest.approx([rest, rest], rel=1e-3), (
            setting
        )
    assert sticks_at(0.01, 0.9) < sticks_at(0.1, 0.9)
    for setting, cards in page.sweep(e=[0.5, 1], dt=[0.01, 0.4, 1], methods=["euler", SEMI]):
        assert ("late" if setting["methods"] == "euler" else "early") in cards["located"]["timing"]
        assert ("bounces on" in cards["located"]["ending"]) == (setting["e"] == 1)


def test_only_a_ball_that_never_comes_up_is_said_to_stick(site, visit):
    """Under the floor, forward Euler's velocity tends to e·g·dt/(1 + e), which is upward."""
    page, endings = visit(site / "ball.html"), set()
    for _, cards in page.sweep(e=[0.01, 0.3, 0.6], dt=[0.01, 0.05, 0.22, 0.3], methods=["euler"]):
        endings.add(cards["checked"]["ending"].split()[0])
    assert endings == {"No", "Buried"}


def test_the_tank(site, visit):
    page = visit(site / "tank.html")
    held, past, failed_below = 0, 0, 0
    for _, texts in page.sweep(dt=page.evaluate("SLIDERS[0].stops")):
        cards = [texts["classic"], texts["delta"]]
        holds = [card["stability"].startswith("Held") for card in cards]
        if all(holds):
            made = [numbers_in(card["budget"])[0] for card in cards]
            assert made[1] < made[0] / 10
            held += 1
        for card, does in zip(cards, holds, strict=True):
            share, (made, given) = numbers_in(card["limit"])[0], numbers_in(card["budget"])
            assert share < 100 or (not does and given < made / 10)
            past += share > 100
            failed_below += share < 100 and not does
    assert held and past and failed_below
    coarse, usual = page.evaluate("runs.slice(0, 2).map((run) => [run.particles, run.steps])")
    assert np.divide(usual, coarse).tolist() == [4, 2]
    assert page.evaluate("runs.slice(0, 3).every((run) => run.status === 'finished')")
