import shutil

import pytest

import testbench as tb
from testbench.base.errors import InputError
from testbench.reporting.earlier import EXPORT_DIGESTS
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import Chart, Panel, Table, series
from testbench.results.records import CaseResult, Results

EXHIBITS = [
    Table("A table", ["a"], [[1]]),
    Chart("A chart", [Panel("x", "y", [series("line", [0, 1], [0, 1])])]),
]
RESULTS = Results("Small", [CaseResult("a", "a", "external", exhibits=EXHIBITS)], {"date": "now"})


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("written")
    write_report(RESULTS, out, export=True)
    return out


@pytest.fixture
def out(written, tmp_path):
    return shutil.copytree(written, tmp_path / "out")


def visible_files(folder):
    return [path for path in folder.rglob("[!.]*") if path.is_file()]


@pytest.mark.parametrize("has_digests", [True, False])
def test_each_file_is_judged_by_its_own_content(out, has_digests):
    if not has_digests:  # as in the first releases
        (out / EXPORT_DIGESTS).unlink()
    check_writable(out, export=True)
    for path in visible_files(out):
        ours = path.read_bytes()
        path.write_text("mine")
        with pytest.raises(InputError, match=path.name):
            check_writable(out, export=True)
        path.write_bytes(ours)


def test_a_pdf_of_the_first_releases_is_known_without_its_keyword(out):
    pdf = out / "report.pdf"
    pdf.write_bytes(pdf.read_bytes().replace(b"numerics-testbench", b"other"))
    check_writable(out)
    pdf.write_bytes(pdf.read_bytes().replace(b"How this report", b"How my thesis"))
    with pytest.raises(InputError, match=r"report\.pdf"):
        check_writable(out)


def test_an_edited_export_is_kept_and_is_in_the_way_only_of_an_export(out):
    table = out / "export" / "1-a-evidence-1.tex"
    table.write_text(table.read_text() + "% my remark\n")
    write_report(RESULTS, out)
    with pytest.raises(InputError, match=table.name):
        write_report(RESULTS, out, export=True)
    renamed = table.rename(table.with_stem(f"{table.stem}-edited"))
    write_report(RESULTS, out, export=True)
    assert "my remark" in renamed.read_text()


def test_a_users_own_matplotlib_figure_is_not_taken_for_an_export(written, tmp_path):
    (tmp_path / "export").mkdir()
    shutil.copy(written / "export" / "1-a-evidence-2.pdf", tmp_path / "export")
    with pytest.raises(InputError, match="evidence-2"):
        check_writable(tmp_path, export=True)


@pytest.mark.slow
def test_every_name_that_an_export_takes_is_checked_beforehand(report, tmp_path):
    (tmp_path / "export").mkdir()
    for exported in (report / "export").iterdir():
        mine = tmp_path / "export" / exported.name
        mine.touch()
        with pytest.raises(InputError, match=mine.name):
            check_writable(tmp_path, export=True)
        mine.unlink()


def test_a_file_that_is_saved_while_the_report_is_drawn_is_kept(tmp_path):
    def save(label, done):
        if "PDF" in label:
            (tmp_path / "report.pdf").write_text("mine")

    with pytest.raises(InputError, match=r"report\.pdf"):
        write_report(RESULTS, tmp_path, progress=save)
    assert [path.read_text() for path in visible_files(tmp_path)] == ["mine"]


@pytest.mark.parametrize("name", ["report.html", "report.pdf", f"results/{store.RECORD}"])
def test_the_folder_is_refused_before_anything_runs(tmp_path, name):
    def never(*arguments):
        pytest.fail("something ran")

    (tmp_path / "results").mkdir()
    (tmp_path / name).write_text('{"format_version": 1, "mine": true}')
    for call in (
        lambda: tb.report("free-fall", out=tmp_path, progress=never),
        lambda: tb.verify(never, out=tmp_path),
        lambda: tb.gci("absent.csv", out=tmp_path),
    ):
        with pytest.raises(InputError, match=name.rpartition("/")[2]):
            call()
