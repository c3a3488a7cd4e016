"""The page of a user's own case: it says what happened, and no more than it knows."""

import re

DECAY = """
span = [0, 100]
dt = 0.01
parameters = { rate = 50 }
derivatives = { y = "-rate*y" }
initial = { y = 1 }
exact = { y = "exp(-50*t)" }
"""


def test_overflow_is_called_diverged(case_page):
    _, page = case_page(DECAY, "dt=0.1")
    assert page.says("euler", "stability") == "Unstable\npast its limit, dt = 0.04"
    assert page.says("euler", "accuracy").startswith("Diverged")
    page.fill("#time", "1")
    assert not re.search("NaN|Infinity", page.inner_text("main"))


def test_a_formula_that_no_longer_holds_is_not_believed(case_page):
    _, page = case_page(DECAY, "rate=5")
    assert page.says("rk4", "accuracy").startswith("Accurate")


def test_a_solution_that_blows_up_has_no_error(case_page):
    source = 'span = [0, 1.001]\ndt = 0.1\nderivatives = { y = "y^2" }\ninitial = { y = 1 }'
    _, page = case_page(source)
    assert page.says("euler", "accuracy").startswith("Error unknown")
    assert page.says("euler", "stability").startswith("No stability limit")
    _, page = case_page(source.replace("1.001", "3"))
    assert "the true solution breaks down at t = 1" in page.says("euler", "accuracy")


def test_stability_is_only_local_if_the_equations_are_not_linear(case_page):
    _, page = case_page("pendulum")
    assert page.says("euler", "stability").startswith("Locally unstable")


def test_a_setting_that_breaks_the_equations_is_explained(case_page):
    source = """span = [0, "1/(a + 1)"]
        parameters = { a = 0 }
        derivatives = { y = "sqrt(0.5 - a)" }
        initial = { y = 1 }"""
    _, page = case_page(source, "a=1")
    assert "a derivative is not a finite number" in page.says("euler", "accuracy")
    page.locator("#slider-a").press("Home")
    assert "span or the initial values" in page.says("euler", "accuracy")


def test_a_users_text_stays_text(case_page):
    source = """title = "</title><script>alert(1)</script>"
        description = "<img src=x onerror=alert(2)> {{ 7*7 }}"
        span = [0, 1]
        parameters = { state = 2, constructor = 1 }
        derivatives = { "ω" = "-state*ω*constructor", name = "ω" }
        initial = { "ω" = 1, name = 0 }
        events = [{ name = "</script><script>alert(3)</script>", when = "ω - 0.5" }]
        units = { t = "</script>" }"""
    case, page = case_page(source, "set.state=4&state=ω")
    assert page.inner_text("h1") == case.title
    assert case.description in page.inner_text(".words")
    assert page.input_value("#state") == "ω"
    assert "dt = 0.5" in page.says("euler", "stability")
