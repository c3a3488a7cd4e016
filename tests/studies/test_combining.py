"""One report of everything that a user has."""

import json
import re
import shutil
from pathlib import Path

import pytest

import testbench as tb
from testbench.results import store
from testbench.results.exhibits import Chart, Table
from testbench.studies.combining import combine_results
from testbench.studies.recipe import gather_recipe

EXAMPLES = Path(__file__).parents[2] / "examples" / "solvers"
RECIPE = """
title = "Our solvers"
author = "The <b>solver</b> group"
methods = ["rk4"]
studies = ["convergence"]
cases = [
  "pendulum",
  { case = "pendulum", stepper = "steppers.py:rk4", name = "ours", version = "2.1", order = 4 },
  { case = "pendulum", tables = ["0.02.csv", "0.01.csv", "0.005.csv"], name = "saved", order = 2 },
  { stepper = "steppers.py:mistyped", name = "draft", version = "0.1", order = 4 },
  { grids = "errors.csv", name = "heat", version = "3", order = 2 },
]
"""


@pytest.mark.slow
def test_a_recipe_holds_every_kind_of_solver(case_file, tmp_path):
    shutil.copy(EXAMPLES / "steppers.py", tmp_path)
    case_file("h,L2\n0.4,0.4\n0.2,0.2\n0.1,0.1\n0.05,0.05\n", "errors.csv")
    for dt in (0.02, 0.01, 0.005):
        tb.solve("pendulum", "verlet", dt=dt).to_frame().to_csv(tmp_path / f"{dt}.csv", index=False)
    report = tb.report(case_file(RECIPE, "ours.toml"), out=tmp_path / "out")
    results = store.load(report.results)
    cases = {case.name: case for case in results.cases}
    assert [(x.method, x.outcome, x.expected_order) for x in cases["pendulum"].convergence] == [
        ("rk4", "pass", 4), ("ours", "pass", 4), ("saved", "pass", 2),
    ]  # fmt: skip
    assert not report.passed
    assert results.provenance["solvers"] == "ours 2.1, draft 0.1, heat 3"
    assert "The &lt;b&gt;solver" in report.html.read_text(encoding="utf-8")

    (tableau,) = [x for x in cases["battery"].exhibits if isinstance(x, Table)]
    wrong_cells = [tableau.rows[row][column] for row, column in tableau.wrong]
    assert any(re.fullmatch(r"0\D+1/3\D*", cell) for cell in wrong_cells)
    (chart,) = [x for x in cases["heat"].exhibits if isinstance(x, Chart)]
    claimed = chart.panels[0].series[-1]
    assert claimed.label == "claimed slope 2"
    assert claimed.y[1] / claimed.y[0] == pytest.approx(4)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ('{ tables = ["a.csv"] }', "case:"),
        ('{ case = "pendulum", grids = "a.csv" }', "grids"),
        (
            '{ case = "pendulum", command = "a {dt}", tables = ["a.csv"] }',
            "command.*tables",
        ),
        ('{ grids = "a.csv", until = 3 }', "until:"),
    ],
)
def test_an_entry_that_makes_no_sense_is_refused(entry, complaint, case_file):
    with pytest.raises(tb.InputError, match=rf"cases\[1\].*{complaint}"):
        gather_recipe([case_file(f"cases = [{entry}]", "bad.toml")], False)


def test_stored_reports_merge_with_their_failures(command, case_file, tmp_path):
    a, b, c, out = (tmp_path / name for name in "abcd")
    for folder, more in (a, "order = 3"), (b, ""), (c, "until = 3"):
        entry = f'[[cases]]\ncase = "pendulum"\nmethods = ["heun"]\nstudies = ["cost"]\n{more}'
        tb.report(case_file(entry, "r.toml"), out=folder)
    sources = [word for folder in (a, b, c, b) for word in ("--from", str(folder))]
    result = command("report", *sources, "--out", str(out), "--title", "All", "--strict", "--json")
    assert (result.exit_code, json.loads(result.stdout)["passed"]) == (1, False)
    merged = store.load(out)
    assert merged.title == "All"
    assert [(x.case, x.method, x.outcome) for case in merged.cases for x in case.convergence] == [
        ("pendulum", "heun", "fail"), ("pendulum", "heun-2", "pass"),
        ("pendulum-2", "heun", "pass"),
    ]  # fmt: skip
    assert combine_results([merged]) == merged


@pytest.mark.parametrize(
    "arguments",
    ["report --out a --out b", "solve pendulum --dt 1 --dt=2", "verify --stepper a --stepper b"],
)
def test_an_option_that_cannot_repeat_is_refused(arguments, command):
    option = next(word for word in arguments.split() if word.startswith("--"))
    result = command(*arguments.split())
    assert result.exit_code == 2
    assert option in result.output and " 2 " in result.output


def test_a_claim_for_a_grid_study_is_never_passed_over(case_file, tmp_path):
    case_file("h,L2\n0.4,0.4\n0.2,0.2\n0.1,0.1\n0.05,0.05\n", "errors.csv")
    recipe = case_file('order = 2\ncases = [{ grids = "errors.csv" }]', "r.toml")
    assert not tb.report(recipe, out=tmp_path / "out").passed
    with pytest.raises(tb.InputError, match=r"order.*errors\.csv"):
        tb.report(recipe, order=3, out=tmp_path / "out")
