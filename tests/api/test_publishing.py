"""What a report records of where it comes from, and what a merge makes of two reports."""

import shlex
import sys
from dataclasses import replace
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import testbench as tb
from testbench.api import reports
from testbench.api.recorded_command import recorded_command
from testbench.methods.catalogue import METHODS
from testbench.problems.field.case import build_field_case
from testbench.studies.combining import combine_results

ROD = build_field_case("rod", {"domain": {"x": [0, 1]}, "equations": {"u": "-d(u, x, x)"}})
EXACT = tb.mms(ROD).exact_u


def solve(n, order=2):
    x = np.linspace(0, 1, n + 1)
    return {"x": x, "u": EXACT(x) + x / n**order}


@pytest.fixture
def published(monkeypatch, tmp_path):
    """Returns the results that a call would draw, without drawing them."""

    def published(function, *arguments, **options):
        drawn = []
        monkeypatch.setattr(reports, "publish", lambda results, *rest: drawn.append(results))
        function(*arguments, **options, out=tmp_path / "out")
        return drawn[0]

    return published


class Solver:
    def __call__(self, n):
        return solve(n)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (partial(solve, order=1), "the code solve"),
        (lambda n: n, "a function"),
        (Solver(), "the code Solver"),
        (pytest.approx, "the code approx"),
        ({"name": [1]}, "data in memory"),
        (np.ones(3), "data in memory"),
        (SimpleNamespace(name="drag.csv"), "data in memory"),
        (ROD, "the case rod"),
        (tb.load("pendulum").with_parameters({"L": 2}), "the case pendulum"),
        (replace(METHODS["euler"], name="rk4"), "the method rk4"),
    ],
)
def test_what_no_command_can_load_is_said_to_come_from_python(given, words):
    recorded = recorded_command("verify", "heat", given)
    assert recorded.startswith("none") and recorded.endswith(f"from Python with {words}")


def test_built_in_objects_and_a_files_function_are_recorded_as_a_command_takes_them():
    given = [tb.load("pendulum"), "--method", METHODS["rk4"], "--method", solve]
    command = f"testbench report pendulum --method rk4 --method {__file__}:solve"
    assert shlex.split(recorded_command("report", *given)) == command.split(" ", 6)


def test_a_function_under_a_scripts_main_guard_has_no_command(tmp_path, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text('if __name__ == "__main__":\n    def run(n): pass\n')
    module = ModuleType("__main__")
    module.__file__ = str(script)
    exec(compile(script.read_text(), script, "exec"), vars(module))
    monkeypatch.setitem(sys.modules, "__main__", module)
    assert recorded_command("gci", module.run).startswith("none")


def test_a_recorded_command_runs_and_records_itself(published, command, tmp_path, monkeypatch):
    table = tmp_path / "my grids.csv"
    table.write_text("h,drag\n0.4,1.16\n0.2,1.04\n0.1,1.01\n")
    first = published(tb.gci, table, order=2, target=0.001, column={"h": "size"}, timeout=600)
    again = []
    monkeypatch.setattr(reports, "publish", lambda results, *rest: again.append(results))
    _, *arguments = shlex.split(first.provenance["command"])
    assert command(*arguments, "--out", str(tmp_path / "again")).exit_code == 0
    assert again[0].provenance["command"] == first.provenance["command"]
    assert "--timeout=600" in arguments


def test_titles_name_the_case_and_what_was_verified(published, tmp_path):
    assert published(tb.verify, ROD, partial(solve)).title == "Verification of solve on rod"
    runs = [solve(n) for n in (8, 16, 32)]
    assert published(tb.verify, ROD, runs).title == "Verification of 3 saved runs on rod"
    np.savez(tmp_path / "fine.npz", **runs[-1])
    assert (
        published(tb.verify, ROD, tmp_path / "fine.npz").title == "Verification of fine.npz on rod"
    )
    study = published(tb.gci, partial(solve))
    assert study.title == "Grid convergence of u from solve"
    assert study.provenance["command"].endswith("from Python with the code solve")


def test_a_merge_shows_each_solvers_evidence_under_its_own_name(published):
    before, after = (published(tb.verify, ROD, partial(solve, order=p), order=2) for p in (1, 2))
    merged = combine_results([before, after])
    (case,) = merged.cases
    assert {(x.method, x.outcome) for x in case.convergence} == {
        ("solve", "fail"),
        ("solve-2", "pass"),
    }
    assert [x.title for x in case.exhibits] == ["solve-2: confirmed"]
    assert ["from solve-2" in x.caption for x in case.solution] == [False] * 3 + [True] * 3
    assert merged.provenance["names"].startswith("solve-2 ")


def test_a_report_on_a_tank_runs_the_scheme_that_gives_its_answer(monkeypatch, published):
    studied = []
    monkeypatch.setattr(
        reports, "run_studies", lambda subjects, *_, **__: studied.extend(subjects) or []
    )
    published(tb.report, "rotating-blade")
    published(tb.report, "rotating-blade", method="classic")
    both, chosen = ([(x.name, x.filmed) for x in subject.experiments] for subject in studied)
    assert (both, chosen) == ([("classic", True), ("delta", True)], [("classic", True)])
