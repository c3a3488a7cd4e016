"""Who claims an order, and that a solver gets the same answer by every way in."""

import json
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.contracts import (
    Axis,
    Experiment,
    Growth,
    Halving,
    OrderClaim,
    Sample,
    Scan,
    Subject,
    Theory,
)
from testbench.results.findings import OUTCOMES
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies

ROOT = Path(__file__).parents[2]
SOLVERS = """
def rk4(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k1)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

def unnamed(f, t, y, h):
    k = f(t, y)
    return y + h * (2 * f(t + h / 4, y + h / 4 * k) - k)

class AdamsBashforth2:
    last = None
    def __call__(self, f, t, y, h):
        k, last = f(t, y), self.last
        self.last = k
        return y + h / 2 * (k + f(t + h, y + h * k) if last is None else 3 * k - last)

two_step = AdamsBashforth2()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SOLVERS)


def stored(*keys):
    cases = json.loads(Path("out/results/results.json").read_text())["cases"]
    return [tuple(x[key] for key in keys) for case in cases for x in case["convergence"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "verdict", "outcome", "expected"),
    [
        ("rk4", "lower", "fail", 4),
        ("two_step", "confirmed", "pass", 2),
        ("unnamed", "observed", "measured", None),
    ],
)
def test_every_way_in_gives_one_answer(name, verdict, outcome, expected, command):
    method, keys = f"mine.py:{name}", ("verdict", "outcome", "expected_order")
    recipe = f'cases = ["hanging-spring"]\nmethods = ["{method}"]\nstudies = ["convergence"]'
    Path("recipe.toml").write_text(recipe)
    for arguments in (
        ["converge", "hanging-spring", "--method", method],
        ["verify", "--stepper", method],
    ):
        result = command(*arguments, "--json")
        finding = json.loads(result.stdout)[0]
        assert [finding[key] for key in keys] == [verdict, outcome, expected]
        assert (finding["order"], result.exit_code) == (
            pytest.approx(2, abs=0.1),
            outcome == "fail",
        )
        assert ("a31" in finding["message"]) == (name == "rk4")
    result = command("report", "recipe.toml", "--out", "out", "--strict")
    assert (stored(*keys), result.exit_code) == ([(verdict, outcome, expected)], outcome == "fail")
    command("gate", "recipe.toml", "--update")
    assert f'"order verdict": "{verdict}"' in Path("recipe.baseline.json").read_text()


def test_a_steppers_own_coefficients_claim_nothing():
    order, limit = (
        study("damped-spring", "mine.py:unnamed") for study in (tb.converge, tb.stability)
    )
    assert (order.verdict, order.expected_order, order.claimed_by) == ("observed", None, None)
    assert (limit.outcome, limit.predicted_dt, limit.agrees) == ("measured", None, None)


def test_a_limit_that_no_mode_sets_is_no_check():
    assert tb.stability("free-fall", "euler").outcome == "measured"


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        (None, [2, 4]),
        (2, [2, 2]),  # an order without a name is for the user's own solver
        ({"heun": 3}, [3, 4]),
        ({"mine.py:rk4": 3, "time": 1}, [2, 3]),
    ],
)
def test_who_claims_what(order, expected):
    findings = tb.converge("damped-spring", ["heun", "mine.py:rk4"], order=order)
    assert [finding.expected_order for finding in findings] == expected
    assert [finding.passed for finding in findings] == [claimed == 2 for claimed in expected]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--order", "huen=2"], "'heun'"),
        (["--order", "2", "--order", "3"], "NAME=P"),
        (["--order", "heun=0"], "greater than 0"),
        (["--order", "heun"], "not a number"),
    ],
)
def test_bad_claims(command, arguments, complaint):
    result = command("converge", "pendulum", "--method", "heun", *arguments)
    assert result.exit_code == 2 and complaint in result.stderr


@pytest.mark.slow
def test_a_report_holds_programs_beside_built_in_methods(command):
    program = shlex.join([sys.executable, "-S", str(ROOT / "examples/solvers/pendulum.py")])
    entry = f'case = "pendulum"\ncommand = {json.dumps(program + " {steps} {until} {out}")}'
    Path("recipe.toml").write_text(
        f'methods = ["heun"]\n[[cases]]\ncase = "pendulum"\n'
        f'[[cases]]\n{entry}\nname = "mine"\nversion = 1.2\norder = 2\n'
        f'[[cases]]\n{entry}\nname = "boast"\norder = 4\nstudies = ["convergence"]\n'
    )
    assert command("report", "recipe.toml", "--out", "out", "--strict").exit_code == 1
    assert stored("case", "method", "outcome") == [
        ("pendulum", "heun", "pass"), ("pendulum", "mine", "pass"), ("pendulum", "boast", "fail"),
    ]  # fmt: skip
    results = json.loads(Path("out/results/results.json").read_text())
    assert [(x["method"], x["outcome"]) for x in results["cases"][0]["energy"]][1] == (
        "mine",
        "pass",
    )
    assert results["provenance"]["solvers"] == "mine 1.2"


def test_a_new_kind_of_solver_needs_only_the_contracts():
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Product(Experiment):
        """1/e as (1 − h) to the power 1/h."""

        def axes(self):
            return [Axis("dt", OrderClaim(1), Halving(0.25, span=1))]

        def run(self, setting):
            steps = round(1 / setting.dt)
            counts = {"steps": steps, "evaluations": steps, "seconds": 0}
            return SimpleNamespace(
                status="finished", message="", y=(1 - 1 / steps) ** steps, **counts
            )

        def measure(self, run, h):
            return Sample.from_run(run, h, abs(run.y - 0.36787944117144233), 1e-9)

        def theory(self):
            return Theory(Scan(np.geomspace(0.1, 10, 9)))

        def trial(self, dt):
            return Growth(abs(1 - dt), abs(1 - dt))

    problem = SimpleNamespace(name="e")
    experiments = {Product(problem=problem, name="product"): ["convergence", "stability", "energy"]}
    (result,) = run_studies(
        [Subject(problem, experiments)], UNCACHED_WORKERS, no_progress, illustrated=True
    )
    assert not result.energy
    assert (result.convergence[0].outcome, result.stability[0].critical_dt) == (
        "pass",
        pytest.approx(2),
    )


def test_the_manual_lists_every_reason_under_its_outcome():
    rows = re.findall(
        r"^\| (`.*?`) \| `(\w+)` \|", (ROOT / "docs/reference/findings.md").read_text("utf-8"), re.M
    )
    assert {
        x: outcome for codes, outcome in rows[1:] for x in re.findall("`(.*?)`", codes)
    } == OUTCOMES
