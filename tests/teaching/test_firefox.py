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
