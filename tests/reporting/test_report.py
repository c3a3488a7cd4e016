import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pypdf import PdfReader

from testbench.base.errors import InputError
from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Table
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import Animation, Chart, Panel, Particles, Snapshot, series
from testbench.results.exhibits import Table as TableExhibit
from testbench.results.records import (
    CaseResult,
    Cheapest,
    Convergence,
    Drift,
    Level,
    Results,
    Stability,
)

EMPTY = Results("Nothing", [])


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_page_one_answers_the_reader(report, pdf_pages):
    first = pdf_pages(report / "report.pdf")[0]
    for answer in ("8 of 9 checks passed; 1 failed", "Order 1 was measured for mine", "0.2 s"):
        assert answer.replace(" ", "") in first
    assert "userk4(under100µs)" in first and "Contents" in first


def test_both_formats_hold_every_numbered_figure_and_table(results, report, pdf_pages):
    pdf = "".join(pdf_pages(report / "report.pdf"))
    html = (report / "report.html").read_text(encoding="utf-8")
    blocks = [x for x in compose(results).blocks if isinstance(x, Figure | Table) and x.number]
    assert len(blocks) > 10
    for block in blocks:
        label = f"{block.kind.title()} {block.number}."
        assert label in html and label.replace(" ", "") in pdf
    for fact in results.provenance.values():
        assert fact in html and fact.replace(" ", "") in pdf


def test_the_pdf_has_bookmarks_page_numbers_and_vector_plots(report, pdf_pages):
    reader, pages = PdfReader(report / "report.pdf"), pdf_pages(report / "report.pdf")
    assert any("A spring" in entry.title for entry in reader.outline if not isinstance(entry, list))
    assert all(f"{i}of{len(pages)}" in text for i, text in enumerate(pages, 1))
    assert "growthinonestep" in "".join(pages)  # an axis label, which a bitmap would not give


def test_stored_results_are_redrawn_in_their_own_folder(results, report, tmp_path):
    out = tmp_path / "my report é"
    shutil.copytree(report / "results", out / "results")
    write_report(store.load(out), out)
    assert store.load(out) == results
    assert sorted(path.name for path in out.iterdir()) == ["report.html", "report.pdf", "results"]


def test_results_of_format_1_are_drawn(tmp_path, pdf_pages):
    write_report(store.load(Path(__file__).parents[1] / "results" / "format-1"), tmp_path)
    assert "hanging-spring" in pdf_pages(tmp_path / "report.pdf")[0]


def test_an_interrupted_report_leaves_the_previous_one_whole(tmp_path):
    write_report(EMPTY, tmp_path)
    before = files_in(tmp_path)

    def interrupt(label, done):
        if "PDF" in label:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_report(Results("Newer", []), tmp_path, progress=interrupt)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("moves_that_work", [0, 1, 4, 9])
def test_a_failure_while_files_change_places_is_undone(tmp_path, monkeypatch, moves_that_work):
    write_report(EMPTY, tmp_path)
    before, move, moves = files_in(tmp_path), shutil.move, []

    def failing(source, target):
        moves.append(source)
        if len(moves) == moves_that_work + 1:
            raise PermissionError(13, "Permission denied")
        move(source, target)

    monkeypatch.setattr(shutil, "move", failing)
    with pytest.raises(InputError, match="Permission denied"):
        write_report(Results("Newer", []), tmp_path)
    assert files_in(tmp_path) == before


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "results").mkdir()
    for name in ("notes.txt", "results/run-7.csv"):
        (tmp_path / name).write_text("mine")
    mine = files_in(tmp_path)
    write_report(EMPTY, tmp_path)
    write_report(EMPTY, tmp_path)
    assert mine.items() <= files_in(tmp_path).items()


@pytest.mark.parametrize("name", ["results.json", "energy.csv"])
def test_a_users_file_with_one_of_our_names_is_not_overwritten(tmp_path, name):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / name).write_text(json.dumps({"mine": 1}))
    with pytest.raises(InputError, match=name):
        write_report(EMPTY, tmp_path)
    assert len(files_in(tmp_path)) == 1


def test_a_folder_that_cannot_be_written_is_refused_and_a_good_one_is_not_made(tmp_path):
    check_writable(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "report.pdf").mkdir(parents=True)
    for out in ("file", "file/below", "taken", "x" * 300):
        with pytest.raises(InputError, match="--out"):
            check_writable(tmp_path / out)


def test_empty_and_extreme_results_are_drawn(tmp_path):
    wild = [None, 0.0, 5e-324, -1.7e308, 1.7e308]
    curves = [
        series("wild", range(5), wild),
        series("none", [], []),
        series("flat", [1, 1], [2, 2]),
    ]
    panels = [Panel("x", "y", [each], log_y=log) for each in curves for log in (False, True)]
    ladder = [Level(1 / 2**i, error and abs(error)) for i, error in enumerate(wild)]
    nothing = Snapshot("", 0.1, [], [], [])
    case = CaseResult(
        "",
        "",
        "external",
        convergence=[
            Convergence(
                "", "a", "diverged", None, None, "", ladder, tolerances=ladder, reason="error-grows"
            ),
            Convergence("", "b", "unresolved", None, 2, "", [], reason="too-few-runs"),
        ],
        stability=[
            Stability(
                "",
                "a",
                "unresolved",
                None,
                None,
                False,
                "",
                curves,
                *curves[:2],
                reason="run-failed",
            )
        ],
        energy=[
            Drift("", x.label, "", "unresolved", None, None, "", deviation=x, reason="run-failed")
            for x in curves * 2
        ],
        cheapest=Cheapest(1e-6, "", []),
        exhibits=[
            Chart("", [*panels, Panel("x", "y", curves, equal_axes=True), Panel("", "", [])]),
            Chart("", []),
            TableExhibit("", [], []),
            TableExhibit("", ["a"], [[], [1, 2.5, "c"]]),
            Particles("", "", []),
            Animation("", "", [nothing, replace(nothing, x=[0], y=[0], values=[None])]),
        ],
    )
    assert write_report(Results("", [case, CaseResult("", "", "ode")]), tmp_path) == []
    assert "0 of 9 checks passed" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_table_too_wide_for_the_page_is_continued_whole(tmp_path, pdf_pages):
    values = [1000.25 + i for i in range(40)]
    table = TableExhibit("Wide.", [f"c{i}" for i in range(40)], [values])
    write_report(Results("", [CaseResult("a", "a", "external", exhibits=[table])]), tmp_path)
    text = "".join(pdf_pages(tmp_path / "report.pdf"))
    assert "Table1.Continued." in text and all(f"{value:g}" in text for value in values)
