"""The page's numbers are the engine's numbers."""

import json

import numpy as np
import pytest

import testbench as tb
from testbench.methods.amplification import splitting_matrix
from testbench.methods.catalogue import METHODS
from testbench.teaching import lessons

EVERY_RUN = """([which, parameters, dt, until]) => METHODS.map((method) => {
  const problem = problemOf(MODELS[which], parameters);
  const { t, y, status, events } = solve({ ...problem, end: until ?? problem.end }, method, { dt });
  return JSON.stringify({ method: method.name, t, y, status, events });
})"""

SWITCHED = """
span = [0, 4]
break_points = ["on", 2.5]
method = "dop853"
parameters = { on = 1.03 }
derivatives = { x = "v", v = "-4*x + where(t >= on and t < 2.5, 3, 0) - 0.1*v*abs(v)" }
initial = { x = 1, v = 0 }
"""
THERMOSTAT = """
span = [0, 6]
method = "radau5"
derivatives = { T = "-T + 30*heater", heater = 0 }
initial = { T = 10, heater = 1 }
events = [
    { when = "T - 22", direction = "rising", set = { heater = 0 } },
    { when = "T - 18", direction = "falling", set = { heater = 1 } },
    { when = "sin(19*t)", name = "tick" },
]
"""
BACKWARD = """
span = [3, -1]
max_step = 0.05
method = "ode45"
derivatives = { y = "cos(t)*y" }
initial = { y = "exp(sin(t0))" }
"""
NO_REST = """
span = [0, 9]
derivatives = { y = "v", v = -10 }
initial = { y = 0, v = -5 }
events = [{ when = "y", direction = "falling", set = { v = "-0.7*v" } }]
"""


def distinct(rows):
    """An event that round-off puts just past the end of a step repeats that step's row."""
    return rows[np.append(True, np.abs(np.diff(rows, axis=0)).max(axis=1) > 1e-12)]


def assert_agrees_with_solve(page, case, dt, parameters=None, until=None, which=0, only=None):
    runs = page.evaluate(EVERY_RUN, [which, parameters or {}, dt, until])
    runs = [run for run in map(json.loads, runs) if only in (None, run["method"])]
    assert runs
    for page_run in runs:
        run = tb.solve(case, page_run["method"], dt=dt, parameters=parameters, until=until)
        where = f"{case.name} by {run.method}"
        assert page_run["status"] == run.status, where
        assert [each["name"] for each in page_run["events"]] == [x.name for x in run.events], where
        times = [each["t"] for each in page_run["events"]]
        assert times == pytest.approx([x.t for x in run.events], abs=1e-9), where
        expected = np.column_stack([run.t, run.y.T])
        size = np.abs(expected).max(axis=0)
        rows = distinct(np.column_stack([page_run["t"], page_run["y"]]) / size)
        np.testing.assert_allclose(
            rows, distinct(expected / size), rtol=0, atol=1e-9, err_msg=where
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "dt", "parameters", "until"),
    [
        ("forced-spring", 0.07, {"k": 2}, None),
        ("kepler", 0.02, {"e": 0.3}, 7),
        ("bouncing-ball", 0.05, {"e": 0.6}, None),
        ("drag-projectile", 0.11, {}, None),
        (SWITCHED, 0.07, {"on": 0.71}, None),
        (THERMOSTAT, 0.13, {}, None),
        (BACKWARD, 0.3, {}, None),
        (NO_REST, 0.02, {}, None),
    ],
    ids=["forced", "kepler", "rest", "stop", "breaks", "resets", "backward", "pile-up"],
)
def test_every_method_on_a_cases_page_agrees_with_solve(case_page, source, dt, parameters, until):
    case, page = case_page(source)
    assert_agrees_with_solve(page, case, dt, parameters, until)


@pytest.mark.slow
def test_the_lessons_agree_with_the_built_in_cases(site, visit):
    page = visit(site / "index.html")
    for dt in (0.01, 0.19, 0.21):
        assert_agrees_with_solve(page, tb.load("hanging-spring"), dt, {"k": 90})
    damped = lessons.with_resistance(tb.load("hanging-spring"), "c", "c*v/m")
    assert_agrees_with_solve(page, damped, 0.03, {"c": 1.5})
    assert_agrees_with_solve(
        visit(site / "order.html"), tb.load("vertical-throw"), 0.48, {"launch": 20}
    )
    assert_agrees_with_solve(visit(site / "ball.html"), tb.load("bouncing-ball"), 0.1, until=32)
    page = visit(site / "frames.html")
    assert_agrees_with_solve(page, tb.load("frame-spring"), 1, {"k": 3.9}, only="symplectic-euler")
    for which, name in enumerate(["circular-motion", "circular-rotation"], 1):
        assert_agrees_with_solve(page, tb.load(name), 1, {"period": 12}, which=which, only="euler")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["damped-spring", "pendulum", "bouncing-ball"])
def test_errors_agree_with_solve(case_page, name):
    case, page = case_page(name)
    errors = page.evaluate(
        """() => {
          const problem = problemOf(MODELS[0]), reference = new Reference(problem);
          const error = (method) => reference.errorOf(solve(problem, method, { dt: 0.1 }));
          return METHODS.map((method) => [method.name, error(method), reference.floor]);
        }"""
    )
    for method, error, floor in errors:
        assert floor < 1e-6
        expected = tb.solve(case, method, dt=0.1).error
        assert error == pytest.approx(expected, rel=0.01, abs=floor), method


def first_growth(case, rule):
    """By a fine scan: yoshida6 first grows in a band of steps only 3% wide."""
    jacobian = case.jacobians(np.zeros(1), case.initial[:, None])[0]
    steps = np.arange(1, 3, 0.002) / abs(np.linalg.eigvals(jacobian)[0])
    roots = np.linalg.eigvals([splitting_matrix(rule, jacobian, [0], dt) for dt in steps])
    return steps[np.abs(roots).max(axis=1) > 1 + 1e-6][0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hanging-spring", "damped-spring"])
def test_limits_are_where_growth_sets_in(case_page, name):
    case, page = case_page(name)
    limits = page.evaluate(
        """() => {
          const problem = problemOf(MODELS[0]), stability = new Stability(problem, null);
          return METHODS.map((method) => [method.name, stability.limit(method)]);
        }"""
    )
    for method, limit in limits:
        if METHODS[method].family == "symplectic":
            expected = first_growth(case, METHODS[method].rule)
        else:
            finding = tb.stability(case, method)
            expected = {"never": 0, "always": np.inf}.get(finding.verdict, finding.critical_dt)
        assert limit == pytest.approx(expected, rel=0.005), method
