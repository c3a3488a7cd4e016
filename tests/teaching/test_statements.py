"""Every page agrees with its handout, and says nothing senseless at any setting."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from testbench.teaching.comparison import compare_methods
from tests.experiments.ode.test_hardest_point import van_der_pols_euler_limit
from tests.teaching.test_against_theory import numbers_in

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[2] / "cases"
ODE_CASES = [
    path.stem
    for path in sorted([*CASES.glob("core/*.toml"), *CASES.glob("ode/*.toml")])
    if "[derivatives]" in path.read_text("utf-8")
]
TOO_MANY_STATES = ["outer-solar-system", "pleiades"]
BACKWARD = """
span = [20, 0]
derivatives = { u = "4*u - 1 - u^2*w", w = "u^2*w - 3*u" }
initial = { u = 1.5, w = 3 }
"""
VAN_DER_POL = """
span = [0, 20]
parameters = { mu = 1 }
derivatives = { x = "v", v = "mu*(1 - x^2)*v - x" }
initial = { x = 1, v = 0 }
"""
SENSELESS = r"NaN|Infinity|undefined|null|÷ 0\.|(?:[=×]|near|true|allowed|error|at)\s–|\[object"

STABILITY = """(rows) => rows.map(([name, dt]) => {
  const { reference, stability } = referenceFor(controls.parameters);
  const judged = stability.assess(METHODS.find((method) => method.name === name), dt);
  return [judged.limit, ...stabilityVerdict(model, judged, reference, false).slice(1)];
})"""


@pytest.mark.parametrize(
    "source",
    [
        *(name for name in ODE_CASES if name not in TOO_MANY_STATES),
        pytest.param(BACKWARD, id="backward"),
    ],
)
def test_a_pages_limits_are_its_handouts(case_page, source):
    case, page = case_page(source, "methods=")
    comparison = compare_methods(case)
    verdicts = page.evaluate(STABILITY, [[run.method.name, run.dt] for run in comparison.runs])
    for run, row, (limit, word, detail) in zip(
        comparison.runs, comparison.rows, verdicts, strict=True
    ):
        if run.limit is None:
            assert word == "No stability limit", row
            continue
        expected = 0 if run.limit.verdict == "never" else run.limit.dt
        assert limit == pytest.approx(expected, rel=0.002), row
        assert ("unstable" in word.lower()) == row[2].startswith("unstable"), row
        assert numbers_in(detail) == pytest.approx(numbers_in(row[2]), rel=0.002), row


def test_lorenzs_limit_is_that_of_a_dense_check(case_page):
    def lorenz(_, state):
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    t = np.linspace(0, 10, 20_001)
    path = solve_ivp(lorenz, (0, 10), [1, 1, 1], "DOP853", t, rtol=1e-10, atol=1e-10).y.T
    jacobians = [[[-10, 10, 0], [28 - z, -1, -x], [y, x, -8 / 3]] for x, y, z in path]
    modes = np.linalg.eigvals(jacobians).ravel()
    spirals = modes[modes.imag > 0]
    slow = spirals[spirals.real <= 0.2 * abs(spirals)]
    allowed = np.maximum(spirals.real.max(), 2 * slow.real)
    limit = brentq(lambda dt: (abs(1 + slow * dt) - np.exp(allowed * dt)).max(), 1e-3, 0.05)
    _, page = case_page("lorenz", "methods=")
    # At any other rho the page chooses its own points of the path. At 28.01 one is undamped.
    for _, shown in page.sweep(rho=[28, 28.000001, 28.01], dt=[0.02], methods=["euler"]):
        assert numbers_in(shown["euler"]["stability"]) == [float(f"{limit:.2g}"), 10]
    ((_, shown),) = page.sweep(rho=[28.01], dt=[1.03 * limit], methods=["euler"])
    assert shown["euler"]["stability"].startswith("Near its limit")


def test_a_limit_is_as_precise_as_it_says_at_other_parameters(case_page):
    _, page = case_page(VAN_DER_POL, "methods=")
    for setting, shown in page.sweep(mu=[0.3, 1, 2, 5], dt=[0.01], methods=["euler"]):
        limit, percent = numbers_in(shown["euler"]["stability"])
        assert van_der_pols_euler_limit(setting["mu"]) == pytest.approx(limit, rel=percent / 100)


def test_a_page_says_when_it_has_too_few_points_for_a_limit(case_page):
    rows = ", ".join(f'x{i} = "-k*x{i}^3"' for i in range(8))
    initial = ", ".join(f"x{i} = 1" for i in range(8))
    source = f"span = [0, 1]\nparameters.k = 1\nderivatives = {{{rows}}}\ninitial = {{{initial}}}"
    (_, own), (_, changed) = case_page(source)[1].sweep(k=[1, 2], methods=["euler"])
    assert "64 points" in changed["page"] and "points of the path" not in own["page"]


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("index", {"dt": [0.01, 10], "k": [0.1, 2500], "c": [0, 100], "methods": ["euler,verlet"]}),
        ("order", {"dt": [0.1, 4], "drag": [0, 5]}),
        ("frames", {"k": [0.0001, 4, 100], "period": [3, 1000]}),
        ("ball", {"dt": [0.05, 1], "e": [0.01, 1], "methods": ["euler", "symplectic-euler"]}),
    ],
)
def test_a_lesson_makes_sense_at_the_ends_of_what_may_be_typed(site, visit, name, axes):
    for setting, shown in visit(site / f"{name}.html").sweep(**axes):
        assert not re.search(SENSELESS, shown["page"]), setting


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("damped-spring", {"c": [-1, -0.4, 0, 1e200], "dt": [0.5, 20]}),
        ("kepler", {"e": [1, 1.2], "dt": [1, 28]}),
        ("circular-motion", {"period": [0, -60], "dt": [1, 56]}),
        ("pendulum", {"L": [0, -1], "dt": [0.5, 10]}),
    ],
)
def test_a_cases_page_makes_sense_at_values_that_break_the_case(case_page, name, axes):
    _, page = case_page(name, "methods=")
    for setting, shown in page.sweep(**axes, methods=["euler,verlet,backward-euler"]):
        assert not re.search(SENSELESS, shown["page"]), setting


def test_a_page_gives_the_true_reason_for_having_no_limit(case_page):
    _, page = case_page("damped-spring", "c=-1")  # λ = (1 ± i√3)/2
    assert page.says("euler", "stability") == "No stability limit\nthe true swing grows fast"
    assert "linear theory" not in page.inner_text("#caveats")
    _, page = case_page("kepler", "e=1.2&methods=euler")
    assert page.says("euler", "stability") == "Stability unknown\nno true solution was found"
