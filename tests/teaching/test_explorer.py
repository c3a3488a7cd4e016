"""The page of a user's own case: it says what happened, and no more than it knows."""

import math
import re

import pytest

import testbench as tb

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
    assert "an accurate solve also breaks down, at t = 1" in page.says("euler", "accuracy")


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


def test_a_saddle_does_not_hide_the_limit_at_the_bottom_of_the_swing(case_page):
    _, page = case_page("pendulum")
    angles = [0.1, 1, 2, 3, 3.14, 3.2, 3.5, 4]
    for at, shown in page.sweep(theta0=angles, dt=[0.6, 1], methods=["verlet,symplectic-euler"]):
        for method in ("verlet", "symplectic-euler"):
            word, detail = shown[method]["stability"].splitlines()
            assert word == ("Locally stable" if at["dt"] < 0.64 else "Locally unstable"), at
            assert detail.endswith(("near 0.64", "runs away")), at  # 2/√(g/L)
        assert "from linear theory" in shown["page"]


@pytest.mark.slow
@pytest.mark.parametrize("damping", [0, 0.3])
def test_nor_does_it_hide_it_from_the_stability_study(make_case, damping):
    case = make_case((0, 10), theta=("w", 3.14), w=(f"-9*sin(theta) - {damping}*w", 0))
    limit = (math.hypot(damping, 6) - damping) / 9  # Jury's test, with ω = 3
    assert tb.stability(case, "symplectic-euler").linear_dt == pytest.approx(limit, rel=0.005)


def test_growth_beside_stable_is_always_explained(case_page):
    _, page = case_page("lorenz")
    excused = 0
    for at, shown in page.sweep(dt=[0.001, 0.01, 0.05], rho=[1.4, 14, 28, 56], methods=["euler"]):
        growth = float(shown["euler"]["growth"].split()[2])
        if shown["euler"]["stability"].startswith("Locally stable") and growth > 1:
            allowed = re.search(r"allowed (\S+)", shown["euler"]["growth"])
            assert float(allowed[1]) >= growth and "hollow" in shown["page"], at
            excused += 1
    assert excused


def test_a_mode_that_sets_no_limit_is_not_the_one_whose_growth_is_shown(case_page):
    """Backward Euler damps every mode that decays, and amplifies the slow one that truly grows."""
    source = 'span = [0, 20]\nderivatives = { a = "0.1*a", b = "-5*b" }\ninitial = { a = 1, b = 1 }'
    _, page = case_page(source, "dt=0.2&methods=backward-euler")
    assert page.says("backward-euler", "growth").split()[2] == "0.50000"  # 1/(1 + 5·dt)


def test_a_run_that_runs_away_is_not_called_stable_without_a_word(case_page):
    """In Mathieu's equation Verlet has a band of resonant steps, far under the frozen limit."""
    source = """span = [0, 200]
        derivatives = { x = "v", v = "-(1 + 0.5*cos(5*t))*x" }
        initial = { x = 1, v = 0 }"""
    _, page = case_page(source, "dt=0.88&methods=verlet")
    assert page.says("verlet", "stability") == "Locally stable\nyet this run runs away"


def test_a_method_that_a_page_can_not_run_is_declined_with_the_reason(case_page):
    _, page = case_page('method = "scipy:LSODA"' + DECAY, "methods=scipy:LSODA,verlet,tsit5,rk4")
    assert "SciPy's LSODA, is not offered: a page steps" in page.inner_text("#declined")
    for reason in ("its coefficients", "velocities", "chooses its own steps"):
        assert reason in page.inner_text("#faults")
    assert page.locator(".card").count() == 1


def test_a_description_names_its_values_and_is_disowned_when_they_change(case_page):
    _, page = case_page('description = "Gone in a tenth of a second."' + DECAY, "dt=1")
    assert page.inner_text("#description").split() == [
        "At",
        "rate",
        "=",
        "50:",
        "Gone",
        "in",
        "a",
        "tenth",
        "of",
        "a",
        "second.",
    ]
    assert not page.is_visible("#changes") and not page.is_visible("#changed")
    page.locator("#slider-rate").press("Home")
    page.settle()
    assert "rate is 2.5 instead of 50" in page.inner_text("#changes")
    assert page.is_visible("#changed")


def test_a_step_that_the_case_shortens_is_pointed_out(case_page):
    source = DECAY.replace("dt = 0.01", 'dt = 0.01\nmax_step = "1/rate"')
    _, page = case_page(source, "dt=0.02&rate=100")
    assert "max_step limits dt to 0.01" in page.inner_text("#caveats")
