"""What is drawn, on a projector and on a phone."""

import math
import re

import pytest

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.teaching.page import method_title
from testbench.teaching.presentation import pendulum_angles

pytestmark = pytest.mark.slow

PAGES = ["index", "order", "frames", "ball", "tank"]
PROJECTOR = {"width": 1280, "height": 720}
PHONE = {"width": 360, "height": 640, "is_mobile": True, "has_touch": True}
ALL_METHODS = "methods=euler,symplectic-euler,backward-euler,verlet,trapezoid,rk4"

# Draws the page again, and gives the arguments of each call of a method of Plot on one canvas.
CALLS = """([id, name]) => {
  const real = Plot.prototype[name], calls = [];
  Plot.prototype[name] = function (...given) {
    if (this.canvas.id === id) calls.push(given);
    return real.apply(this, given);
  };
  update();
  Plot.prototype[name] = real;
  return calls;
}"""
SQUEEZED = """() => {
  const { prototype } = CanvasRenderingContext2D, real = prototype.fillText, squeezed = [];
  prototype.fillText = function (words, x, y, room) {
    const narrowed = this.measureText(words).width > room + 1;
    if (narrowed || parseFloat(this.font) < 16) squeezed.push(words);
    real.call(this, words, x, y, room);
  };
  update();
  return squeezed;
}"""


def calls(page, canvas, name):
    return page.evaluate(CALLS, [canvas, name])


def on_screen(page, part, above=None):
    box = page.locator(part).bounding_box()
    return 0 <= box["y"] <= (above or page.viewport_size["height"]) - box["height"]


@pytest.mark.parametrize(
    ("name", "setting"), [*((name, "") for name in PAGES), ("index", f"dt=0.201&{ALL_METHODS}")]
)
def test_a_lesson_fills_one_screen_in_a_hall_and_can_be_read(site, visit, name, setting):
    page = visit(site / f"{name}.html", setting, **PROJECTOR)
    assert on_screen(page, ".controls + .views") and on_screen(page, ".controls")
    sizes = "(all) => all.map((each) => parseFloat(getComputedStyle(each).fontSize))"
    assert min(page.locator("main :is(small, td, label, figcaption)").evaluate_all(sizes)) >= 16
    assert min(page.locator(".good, .bad, .chosen td:nth-child(4)").evaluate_all(sizes)) >= 24
    assert page.evaluate(SQUEEZED) == []


def test_the_plots_stay_on_the_screen_however_many_methods_are_ticked(case_page):
    _, page = case_page("pendulum", ALL_METHODS, **PROJECTOR)
    assert on_screen(page, "#region")
    assert page.evaluate("byId('verdicts').scrollHeight <= byId('verdicts').clientHeight")
    page.evaluate("() => { for (const box of controls.boxes) box.checked = true; update(); }")
    assert page.locator(".card").count() > 12 and on_screen(page, "#region")


@pytest.mark.parametrize("name", PAGES)
def test_nothing_that_is_shown_together_shares_a_colour(site, visit, name):
    page = visit(site / f"{name}.html")
    colours = page.evaluate(
        {
            "ball": "[CHECKED.colour, LOCATED.colour, ...new Set(METHODS.map((m) => m.colour))]",
            "tank": "[...schemes.map((scheme) => scheme.colour), ...DATA.spacingColours]",
        }.get(name, "METHODS.map((method) => method.colour)")
    )
    assert len(set(colours)) == len(colours) > 1


def test_the_point_that_makes_a_method_unstable_is_filled_and_ringed(case_page):
    _, page = case_page("lorenz", "methods=euler")
    for dt in (0.02, 0.25):
        ((_, shown),) = page.sweep(dt=[dt], methods=["euler"])
        *points, (x, y, ring, _) = calls(page, "region", "markOrEdge")
        assert ring["colour"] == page.evaluate("METHODS[0].colour")
        assert {style["hollow"] for *at, style, _ in points if at == [x, y]} == {False}
        factor, true, *allowed = map(float, re.findall(r"[\d.]+", shown["euler"]["growth"]))
        assert factor == pytest.approx(abs(1 + complex(x, y)), rel=1e-4)
        assert true == pytest.approx(math.exp(x), rel=0.005)
        assert factor > max(1, true, *allowed)


def test_an_explosion_is_marked_where_it_leaves_and_a_large_swing_is_not_called_one(site, visit):
    for dt, explodes, words in [(0.199, False, "reaches"), (0.201, True, "explodes to")]:
        page = visit(site / "index.html", f"dt={dt}&methods=symplectic-euler")
        ((_, _, style, _),) = calls(page, "history", "markEdge")
        assert style["explodes"] == explodes
        assert any(text.startswith(words) for text, *_ in calls(page, "history", "text"))


def test_the_true_energys_marker_keeps_its_level(case_page):
    _, page = case_page("pendulum", "methods=")
    for time in ("0.11", "0.27", "0.64"):
        page.fill("#time", time)
        ((_, energy, _),) = calls(page, "invariant", "mark")
        assert energy == pytest.approx(9.80665 * 1.4161468365, rel=1e-9)  # g·L·(1 − cos 2)


def test_a_pendulum_hangs_from_its_pivot(case_page):
    _, page = case_page("pendulum", "theta0=pi/2&methods=verlet")
    rods = [(xs, ys) for xs, ys, _ in calls(page, "stage", "line") if len(xs) == 2]
    assert rods == [([0, 1], pytest.approx([0, 0]))] * 2
    for other in ("van-der-pol", "damped-spring", "free-fall", "kepler"):
        assert pendulum_angles(tb.load(other)) == []


def test_the_phase_portrait_is_never_the_stage_again(case_page):
    _, page = case_page("lorenz")
    for state in "xyz":
        page.select_option("#state", state)
        assert "z" in [text for text, *_ in calls(page, "phase", "text")]
    assert not case_page("circular-rotation")[1].is_visible("#phase")


def test_thrown_balls_stay_on_the_ground(site, visit):
    page = visit(site / "order.html")
    page.fill("#time", "1")
    assert [height for _, height, *_ in calls(page, "stage", "mark")] == [0] * 10


def test_every_method_has_a_proper_name():
    assert [name for name in METHODS if method_title(name) == name] == []


@pytest.mark.parametrize("name", PAGES)
def test_each_lesson_fits_a_phone_and_bears_its_sliders_extremes(site, visit, name):
    page = visit(site / f"{name}.html", **PHONE)
    assert page.locator(".code:visible").count() and "?" in page.inner_text(".question")
    page.tap("#more")
    for key in ("End", "Home"):
        for slider in page.locator("input[type=range]").all():
            slider.press(key)
        page.settle()
        assert not re.search("NaN|Infinity|undefined|null", page.inner_text("main"))
        edges = "(all) => all.map((each) => each.getBoundingClientRect().right)"
        assert max(page.locator("main *, nav a").evaluate_all(edges)) <= 360
    for link in page.locator("nav a").all():
        assert link.inner_text().isalpha() and (site / link.get_attribute("href")).is_file()


def drag(page, part, start, end):
    """With a finger, between two shares of its width."""
    box, session = page.locator(part).bounding_box(), page.context.new_cdp_session(page)
    for kind, share in [("Start", start), ("Move", (start + end) / 2), ("Move", end), ("End", 0)]:
        at = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
        points = [] if kind == "End" else [at]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.settle()


def test_a_finger_moves_each_control_within_sight_of_what_it_changes(site, visit):
    page = visit(site / "index.html", **PHONE, reduced_motion="no-preference")
    assert on_screen(page, "#stage", above=page.locator(".controls").bounding_box()["y"])
    first = page.evaluate("byId('stage').toDataURL()")
    page.wait_for_function("(old) => byId('stage').toDataURL() !== old", arg=first)
    drag(page, "#slider-dt", 0.08, 0.8)
    assert page.says("symplectic-euler", "stability").startswith("Unstable")
    page.tap("#more")
    page.evaluate("byId('verdicts').scrollIntoView()")
    assert on_screen(page, "#verdicts", above=page.locator(".controls").bounding_box()["y"])
    assert on_screen(page, "#slider-k")
    drag(page, "#slider-k", 0.26, 0.05)
    assert page.says("symplectic-euler", "stability").startswith("Stable")
    page.get_by_label("RK4").tap()
    assert page.says("rk4", "stability").startswith("Stable")
    page.get_by_role("link", name="Order").tap()
    page.tap("#halve")
    assert page.input_value("#box-dt") == "0.24"


def test_typing_on_a_phone_leaves_the_page_where_it_is(site, visit):
    page = visit(site / "index.html", **PHONE)
    box = page.locator("#box-dt").bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] - 3, box["y"] + box["height"] / 2)
    page.keyboard.type("25")
    page.settle()
    assert (page.input_value("#box-dt"), page.evaluate("scrollY")) == ("0.0125", 0)


def test_a_finger_drags_the_spring(site, visit):
    page = visit(site / "frames.html", **PHONE)
    drag(page, "#chase", 0.5, 0.1)
    page.wait_for_function("chase.trail.at(-1)[0] < 0.1 * byId('chase').clientWidth")
    assert page.evaluate("scrollY") == 0
