"""A page takes what is typed or linked just as it is, or says why not."""

import math

import pytest

pytestmark = pytest.mark.slow


def enter(page, key, text):
    page.fill(f"#box-{key}", text)
    page.keyboard.press("Enter")
    return state(page, key)


def state(page, key):
    """The value in use, whether its box is marked as invalid, and what is said of it."""
    value = page.evaluate("(key) => controls.dials.get(key).value", key)
    invalid = page.get_attribute(f"#box-{key}", "aria-invalid") == "true"
    return value, invalid, page.inner_text(f"#remark-{key}")


def test_numbers_are_read_as_people_write_them(site, visit):
    page = visit(site / "index.html")
    good = {"1/60": 1 / 60, "pi/2": math.pi / 2, " 0,123 ": 0.123, "2π / 30": math.pi / 15}
    for text, value in (good | {"1E-3": 0.001, ".5": 0.5, "0.0004": 0.0004, "+3*0,1": 0.3}).items():
        assert enter(page, "dt", text) == (pytest.approx(value, rel=1e-15), False, ""), text
    assert enter(page, "dt", "1,250") == (1.25, False, "“1,250” was read as 1.25.")


def test_a_bad_value_is_quoted_with_the_range_and_not_used(site, visit):
    page = visit(site / "index.html")
    bad = dict.fromkeys(["abc", "", "1/0", "0x10", "1 2", "1,000.5", "<b>"], "is not a number")
    bad |= {"1,000": "could mean 1 or 1000", "9999": "is out of range", "−5": "is out of range"}
    for text, fault in bad.items():
        remark = f"“{text}” {fault}. Give a value from 0.1 to 2500. The page shows 100."
        assert enter(page, "k", text) == (100, True, remark)
        assert page.input_value("#box-k") == text
    page.locator("#slider-k").press("ArrowRight")
    assert state(page, "k") == (105, False, "")


def test_a_value_between_the_notches_is_refused_where_only_they_will_do(site, visit):
    assert "is not a whole number" in enter(visit(site / "frames.html"), "period", "12.5")[2]
    assert "not recorded. Give one of" in enter(visit(site / "tank.html"), "dt", "0.0011")[2]


def test_a_damaged_link_opens_and_names_each_fault(site, visit):
    page = visit(site / "index.html", "dt=abc&k=9999&c=1/2&kk=1&methods=nothing,rk4")
    assert state(page, "dt")[:2] == (0.01, True) and "“abc”" in state(page, "dt")[2]
    assert state(page, "k")[:2] == (100, True) and "“9999”" in state(page, "k")[2]
    assert state(page, "c") == (0.5, False, "")
    assert "no setting “kk”" in page.inner_text("#faults")
    assert "no method “nothing”" in page.inner_text("#faults")
    assert page.says("rk4", "stability").startswith("Stable")


def test_a_link_keeps_a_fraction_and_that_no_method_is_ticked(site, visit, open_page):
    page = visit(site / "index.html")
    enter(page, "dt", "1/60")
    for box in page.locator("[name=methods]").all():
        box.uncheck()
    other = open_page(page.url)
    assert other.input_value("#box-dt") == "1/60"
    assert other.locator("[name=methods]:checked").count() == 0
    other.get_by_text("then tick a method").wait_for()


def test_halving_halves_and_says_when_it_can_not(site, visit):
    page = visit(site / "order.html", "dt=0.025")
    for expected in (0.0125, 0.00625):
        page.click("#halve")
        assert state(page, "dt") == (expected, False, "")
    enter(page, "dt", "3")
    page.click("#double")
    assert state(page, "dt") == (3, False, "“6” is out of range. Give a value from 0.0005 to 4.")


@pytest.mark.parametrize(
    ("name", "start", "left", "right"),
    [
        ("index", 1, 0.3, 1),
        ("index", 0.0001, 0.0001, 0.001),
        ("index", 0.0126, 0.012, 0.013),
        ("order", 4, 0.96, 4),
        ("order", 0.1, 0.06, 0.12),
    ],
)
def test_an_arrow_moves_to_the_next_notch_on_its_side_or_stays(
    site, visit, name, start, left, right
):
    page = visit(site / f"{name}.html")
    for focus in ("#play", "#slider-dt"):
        for key, expected in [("ArrowLeft", left), ("ArrowRight", right)]:
            enter(page, "dt", str(start))
            page.press(focus, key)
            assert state(page, "dt")[0] == expected and f"dt={expected}&" in page.evaluate(
                "location.hash"
            )


def test_a_try_link_restarts_the_playback_and_the_arrow_then_moves_dt(site, visit):
    page = visit(site / "index.html", reduced_motion="no-preference")
    for _ in range(2):  # the second time, the address does not change
        page.fill("#time", "0.9")
        page.get_by_role("link", name="dt = 0.19").click()
        page.wait_for_function("player.playing && byId('time').value < 0.5")
    for _ in range(11):
        page.keyboard.press("ArrowRight")
    assert page.input_value("#box-dt") == "0.201"
    assert page.says("symplectic-euler", "stability").startswith("Unstable")


@pytest.mark.parametrize("name", ["index", "order", "frames", "ball"])
def test_every_try_link_is_a_setting_that_its_page_takes(site, visit, name):
    page = visit(site / f"{name}.html")
    for link in page.locator(".words a").all():
        link.click()
        page.settle()
        assert not any(page.locator(".remark").all_inner_texts())
