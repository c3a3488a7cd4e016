"""The lessons, used as a class would use them."""

import math
import re

import pytest

SEMI = "symplectic-euler"


def picture(page, canvas):
    return page.evaluate("(id) => byId(id).toDataURL()", canvas)


def numbers_in(text):
    return [float(each) for each in re.findall(r"\d+(?:\.\d+)?", text)]


def test_the_keyboard_crosses_the_limit(site, visit):
    page = visit(site / "index.html", "dt=0.199")
    page.focus("#slider-dt")
    for verdict in ("Stable", "On the limit", "Unstable"):
        assert page.says(SEMI, "stability").startswith(verdict)
        page.keyboard.press("ArrowRight")
    assert "dt = 0.2" in page.says(SEMI, "stability")


def test_the_mouse_crosses_the_limit_and_every_view_follows(site, visit):
    page = visit(site / "index.html")
    views = ("history", "phase", "invariant", "region")
    before, box = [picture(page, each) for each in views], page.locator("#slider-dt").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    assert page.says(SEMI, "stability").startswith("Stable")
    assert page.says(SEMI, "accuracy").startswith("Wrong")
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + box["height"] / 2, steps=3)
    assert page.says(SEMI, "stability").startswith("Unstable")
    assert page.says(SEMI, "accuracy").startswith("Diverged")
    page.mouse.up()
    assert all(picture(page, each) != old for each, old in zip(views, before, strict=True))


def test_forward_euler_has_a_limit_only_with_damping(site, visit):
    page = visit(site / "index.html", "dt=0.001&k=10")
    assert page.says("euler", "stability") == "Unstable\nhowever small dt is"
    page = visit(site / "index.html", "dt=0.015&c=2")
    assert page.says("euler", "stability") == "Stable\nits limit is dt = 0.02"  # c/k


def test_backward_euler_is_stable_and_wrong_and_growth_is_as_theory_says(site, visit):
    page = visit(site / "index.html", "dt=0.05")
    page.get_by_label("backward Euler").check()
    assert page.says("backward-euler", "stability").startswith("Stable")
    assert page.says("backward-euler", "accuracy").startswith("Wrong")
    for method, factor in [("euler", 1.25**0.5), ("backward-euler", 1.25**-0.5), (SEMI, 1)]:
        assert numbers_in(page.says(method))[-3:] == pytest.approx([factor, factor, 1], abs=1e-5)


@pytest.mark.slow
def test_a_setting_is_shared_as_a_link(site, visit, open_page):
    page = visit(site / "index.html")
    page.fill("#box-dt", "0,123")
    page.keyboard.press("Enter")
    page.get_by_label("RK4").check()
    page.click("#share")
    assert page.input_value("#link") == page.url
    other = open_page(page.url)
    assert other.input_value("#slider-dt") == "0.123"
    assert other.get_by_label("RK4").is_checked()
    page.click("#defaults")
    assert page.input_value("#slider-dt") == "0.01"


@pytest.mark.slow
def test_back_restores_the_setting_from_a_link_another_lesson_and_the_handout(site, visit):
    page = visit(site / "index.html")
    page.fill("#slider-dt", "0.21")
    page.get_by_label("RK4").check()
    for link, arrival in [("dt = 0.19", "dt=0.19"), ("Order", "order.html"), ("Handout", ".pdf")]:
        page.get_by_role("link", name=link).click()
        page.wait_for_url(re.compile(re.escape(arrival)), wait_until="commit")
        page.go_back()
        page.locator("[data-name='rk4'] .stability").wait_for()
        assert page.says(SEMI, "stability").startswith("Unstable")
        assert page.input_value("#slider-dt") == page.input_value("#box-dt") == "0.21"
        assert page.locator("[name=methods]:checked").count() == page.locator(".card").count() == 3


def test_halving_dt_shows_each_methods_order(site, visit):
    page = visit(site / "order.html")
    assert "can't tell" in page.says("rk4")  # it is exact on a parabola
    error = numbers_in(page.says(SEMI))[0]
    assert error == pytest.approx(9.80665 * 10.5 * 0.48 / 2 / 127.46, abs=0.005)
    page.click("#halve")
    assert numbers_in(page.says(SEMI))[0] == pytest.approx(error / 2, abs=0.005)
    page.fill("#slider-drag", "0.3")
    for method, order in {"euler": 1, SEMI: 1, "midpoint": 2, "ssprk3": 3, "rk4": 4}.items():
        assert numbers_in(page.says(method))[-2:] == pytest.approx([order, order], abs=0.1)


def test_the_frame_spring_and_the_circles(site, visit):
    page = visit(site / "frames.html", "k=1&period=12")
    assert "Period: 6 frames, against the true 6.283" in page.says(SEMI)
    assert page.says("shifted", "end").startswith("0 px")
    turn = (1 + (math.pi / 6) ** 2) ** 6
    assert numbers_in(page.says("spiral", "turn")) == pytest.approx([turn], rel=1e-3)
    for k, verdict in [("3.99", "Stable"), ("4", "On the limit"), ("4.01", "Unstable")]:
        page.fill("#slider-k", k)
        assert page.says(SEMI, "stability") == f"{verdict}\nits limit is k = 4"


def test_the_spring_follows_the_pointer_and_blows_up(site, visit):
    page = visit(site / "frames.html", "k=1")
    page.hover("#chase", position={"x": 60, "y": 50})
    places = """(k) => {
      chase.restart();
      return range(60).map(() => (chase.step({}, k), chase.trail.at(-1)?.[0] ?? null));
    }"""
    assert sum(page.evaluate(places, 1)) / 60 == pytest.approx(60, abs=1)  # ten whole swings
    assert None in page.evaluate(places, 4.2)


def test_the_spring_answers_the_pointer_while_the_page_is_still(site, visit):
    page = visit(site / "frames.html")
    still = picture(page, "chase")
    page.wait_for_timeout(200)
    assert picture(page, "chase") == still
    page.hover("#chase", position={"x": 30, "y": 50})
    page.wait_for_function("chase.trail.at(-1)[0] < 30")
    assert page.inner_text("#play") == "Play"


def test_the_spring_goes_on_while_the_other_views_rest_at_their_end(site, visit):
    page = visit(site / "frames.html", reduced_motion="no-preference")
    page.evaluate("() => { player.tick = () => {}; player.elapsed = player.seconds; }")
    page.wait_for_function("(old) => chase.frame > old + 5", arg=page.evaluate("chase.frame"))


def test_the_floor_check_is_late_and_the_located_bounces_pile_up(site, visit):
    page = visit(site / "ball.html", "dt=0.1")
    speed = math.sqrt(10**2 + 2 * 9.8 * 2)
    first = (10 + speed) / 9.8
    assert page.says("checked", "timing").startswith(f"{2.3 - first:.2g} s late")
    assert page.says("checked", "ending").startswith("Sticks at 18.5")
    assert page.says("located", "timing").startswith("On time")
    page.fill("#slider-e", "0.7")
    rest = first + 2 * speed / 9.8 * 0.7 / 0.3
    assert numbers_in(page.says("located", "ending")) == pytest.approx([rest, rest], rel=1e-3)


def test_the_tank_shows_both_schemes_and_says_that_the_spacings_keep_their_dt(site, visit):
    page = visit(site / "tank.html", "dt=0.001")
    page.fill("#time", "0.5")
    assert picture(page, "classic") != picture(page, "delta")
    before = [picture(page, f"spacing-{i}") for i in range(3)]
    page.locator("#slider-dt").press("End")
    for scheme in ("classic", "delta"):
        assert page.says(scheme, "stability").startswith("Diverged")
    assert [picture(page, f"spacing-{i}") for i in range(3)] == before
    assert "The dt slider does not move these" in page.inner_text("main")
    assert "dt = 0.002 s" in page.inner_text("#spacing-0-caption")
    page.fill("#time", "0.7")
    assert all(picture(page, f"spacing-{i}") != old for i, old in enumerate(before))
