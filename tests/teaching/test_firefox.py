"""The lessons in Firefox, whose sliders, layout and arithmetic are its own."""

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys

pytestmark = pytest.mark.slow


def find(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector)


def comes_to_say(driver, selector, words):
    script = "return document.querySelector(arguments[0])?.innerText ?? ''"
    Wait(driver, timeout=30).until(
        lambda _: words in driver.execute_script(script, [selector]), message=words
    )


def picture(driver, canvas):
    return driver.execute_script("return arguments[0].toDataURL()", [find(driver, canvas)])


@pytest.mark.parametrize(
    ("name", "setting", "card", "words"),
    [
        ("index", "methods=euler,symplectic-euler,verlet,rk4", "euler", "1.00499"),  # √1.01
        ("order", "drag=0.3&dt=0.06", "midpoint", "÷ 4.0"),
        ("frames", "k=1", "symplectic-euler", "Period: 6 frames"),
        ("ball", "", "located", "23.89"),
        ("tank", "", "delta", "Held"),
    ],
)
def test_each_lesson_gives_its_result_on_one_screen_and_plays(
    site, open_in_firefox, name, setting, card, words
):
    driver = open_in_firefox(site / f"{name}.html", setting)
    comes_to_say(driver, f"[data-name='{card}']", words)
    views = find(driver, ".views").rect
    assert views["y"] + views["height"] <= 720 and views["x"] + views["width"] <= 1280
    before = picture(driver, "canvas")
    find(driver, "#play").click()
    Wait(driver, timeout=30).until(lambda _: picture(driver, "canvas") != before)


def test_the_box_the_links_the_arrows_and_the_mouse_set_dt(site, open_in_firefox):
    driver, verdict = open_in_firefox(site / "index.html"), "[data-name='symplectic-euler']"
    for text, where, words in [("1/5", verdict, "On the limit"), ("x", "#remark-dt", "“x” is not")]:
        find(driver, "#box-dt").send_keys(Keys.END, Keys.BACK_SPACE * 9, text, Keys.ENTER)
        comes_to_say(driver, where, words)
    driver.find_element(By.PARTIAL_LINK_TEXT, "dt = 0.19").click()
    comes_to_say(driver, verdict, "Stable")
    driver.actions.sequence("key", "keys").send_keys(Keys.ARROW_RIGHT * 11).perform()
    comes_to_say(driver, verdict, "Unstable")
    assert "#dt=0.201&" in driver.get_url()
    find(driver, "#slider-dt").click()  # in its middle
    comes_to_say(driver, verdict, "Stable")


@pytest.fixture
def narrow(firefox):
    """Makes the window as narrow as Firefox allows, which gives the layout of a phone."""
    before = firefox.window_rect
    firefox.set_window_rect(width=450, height=before["height"])
    yield
    firefox.set_window_rect(width=before["width"], height=before["height"])


def touch(driver, selector, *shares):
    """Puts a finger down at a share of an element's width, and drags it through any others."""
    script = "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()"
    box = driver.execute_script(script, [selector])
    first, *others = (
        (round(box["x"] + share * box["width"]), round(box["y"] + box["height"] / 2))
        for share in shares or [0.5]
    )
    finger = driver.actions.sequence("pointer", "finger", {"pointerType": "touch"})
    finger.pointer_move(*first).pointer_down()
    for place in others:
        finger.pointer_move(*place, duration=50)
    finger.pointer_up().perform()


def comes_true(driver, condition):
    """The condition is evaluated by the page, so it sees the page's own constants."""
    script = "return window.eval(arguments[0])"
    Wait(driver, timeout=30).until(
        lambda _: driver.execute_script(script, [condition], sandbox=None), message=condition
    )


def test_a_finger_moves_the_controls_and_typing_does_not_scroll(site, narrow, open_in_firefox):
    driver, verdict = open_in_firefox(site / "index.html"), "[data-name='symplectic-euler']"
    comes_to_say(driver, verdict, "Stable")
    touch(driver, "#slider-dt", 0.08, 0.5, 0.85)
    comes_to_say(driver, verdict, "Unstable")
    touch(driver, "#box-dt")
    keys = Keys.END + Keys.BACK_SPACE * 9 + "1/5" + Keys.ENTER
    driver.actions.sequence("key", "keys").send_keys(keys).perform()
    comes_to_say(driver, verdict, "On the limit")
    assert driver.execute_script("return scrollY") == 0
    touch(driver, "#more")
    comes_true(driver, "controls.form.classList.contains('unfolded')")
    touch(driver, "[value=rk4]")
    comes_to_say(driver, "[data-name='rk4']", "Stable")


def test_a_finger_drags_the_spring(site, narrow, open_in_firefox):
    driver = open_in_firefox(site / "frames.html")
    comes_to_say(driver, "#verdicts", "Stable")
    touch(driver, "#chase", 0.5, 0.3, 0.1)
    comes_true(driver, "chase.trail.at(-1)?.[0] < 0.1 * byId('chase').clientWidth")


def test_back_restores_the_setting_from_a_link_another_lesson_and_the_handout(
    site, open_in_firefox
):
    driver = open_in_firefox(site / "index.html")
    find(driver, "#box-dt").send_keys(Keys.END, Keys.BACK_SPACE * 9, "0.21", Keys.ENTER)
    find(driver, "[value=rk4]").click()
    for link, where, words in [
        ("dt = 0.19", "[data-name='symplectic-euler']", "Stable"),
        ("Order", "h1", "Order"),
        ("Handout", ".textLayer", "Predict, then try it"),  # in Firefox's own viewer
    ]:
        driver.find_element(By.PARTIAL_LINK_TEXT, link).click()
        comes_to_say(driver, where, words)
        driver.go_back()
        comes_to_say(driver, "[data-name='symplectic-euler']", "Unstable")
        comes_to_say(driver, "[data-name='rk4']", "Stable")
        assert find(driver, "#slider-dt").get_property("value") == "0.21"
        assert len(driver.find_elements(By.CSS_SELECTOR, "[name=methods]:checked")) == 3
