"""What a report records of where it comes from, and what a merge makes of two reports."""

from functools import partial

import numpy as np
import pytest

import testbench as tb
from testbench.api import reports
from testbench.api.command_line import command_line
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
    ("given", "word"),
    [
        (partial(solve, order=1), "solve"),
        (lambda n: n, "FUNCTION"),
        (Solver(), "Solver"),
        ({"name": [1]}, "TABLE"),
        (object(), "TABLE"),
        (ROD, "rod"),
    ],
)
def test_a_command_holds_names_and_never_addresses(given, word):
    assert command_line("verify", given) == f"testbench verify {word}"


def test_a_function_in_a_file_is_recorded_as_the_command_takes_it():
    assert command_line(pytest.approx).endswith(".py:approx")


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
    assert study.provenance["command"] == "testbench gci solve"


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
