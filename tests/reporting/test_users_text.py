"""Whatever a user calls things comes out as typed, and does nothing."""

import csv
from xml.etree import ElementTree

import pytest
from matplotlib import font_manager

from testbench.reporting.figures.fonts import choose_fonts
from testbench.reporting.report import write_report
from testbench.results.exhibits import Chart, Panel, Statement, Table, series
from testbench.results.records import CaseResult, Equation, Results

NAMES = [
    "</script><img src=x onerror=alert(1)>",
    '#panic("x") *a* @b ] //',
    r"$\frac{1}{$ 50% a_b & ~",
    "=1+1",
    "_under|line",
]


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory, make_convergence):
    case = CaseResult(
        "../" + NAMES[0],
        NAMES[1],
        "ode",
        description="A bell \a and a null \0.",
        equations=[Equation("event", name, name, name) for name in NAMES],
        convergence=[make_convergence(name, 1 + i) for i, name in enumerate(NAMES)],
        exhibits=[
            Chart(
                NAMES[0], [Panel(NAMES[2], NAMES[3], [series(NAMES[3], [0, 1], [0, 1])], NAMES[1])]
            ),
            Table(NAMES[2], NAMES, [NAMES]),
            Statement(NAMES[3], NAMES[1], reason="misses-target"),
        ],
    )
    out = tmp_path_factory.mktemp("marked-up")
    write_report(Results(NAMES[0], [case], {NAMES[1]: NAMES[2]}), out, export=True)
    return out


def test_in_the_browser(marked_up, open_page):
    page = open_page(marked_up / "report.html")
    assert page.title() == page.inner_text("h1") == NAMES[0]
    assert (
        page.locator(
            "#\\31 -script-img-src-x-onerror-alert-1-error .legend button"
        ).all_inner_texts()
        == NAMES
    )
    assert page.locator("img").count() == 0


def test_in_the_pdf(marked_up, pdf_pages):
    text = "".join(pdf_pages(marked_up / "report.pdf"))
    assert all(name.replace(" ", "") in text for name in NAMES)


def test_in_exported_figures(marked_up):
    svg = ElementTree.parse(next(marked_up.glob("export/*-error.svg")))
    assert set(NAMES) <= {each.text for each in svg.iterfind(".//{*}text")}
    assert {path.parent.name for path in marked_up.rglob("*.svg")} == {"export"}


def test_no_cell_of_any_csv_is_a_formula(marked_up):
    cells = set()
    for path in marked_up.rglob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells and NAMES[2] in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_in_latex_and_markdown(marked_up):
    tex = next(marked_up.glob("export/*-evidence-2.tex")).read_text(encoding="utf-8")
    assert r"\$\textbackslash{}frac\{1\}\{\$ 50\% a\_b \& \textasciitilde{}" in tex
    markdown = next(marked_up.glob("export/*-evidence-2.md")).read_text(encoding="utf-8")
    assert r"\</script\>" in markdown and r"\_under\|line" in markdown


def test_japanese_and_chinese_are_set_in_a_font_that_has_them(tmp_path, pdf_pages):
    title = "ばね 弹簧"
    if choose_fonts(title).missing:
        pytest.skip("no CJK font is installed")
    chart = Chart("", [Panel("時間", "y", [series("速さ", [0, 1], [0, 1])])])
    case = CaseResult(
        "a", "a", "ode", equations=[Equation("derivative", "高", "-高")], exhibits=[chart]
    )
    assert write_report(Results(title, [case]), tmp_path, export=True) == []
    text = "".join(pdf_pages(tmp_path / "report.pdf"))
    assert all(word in text for word in ("ばね弹簧", "時間", "速さ", "高"))
    assert "時間" in pdf_pages(next(tmp_path.glob("export/*.pdf")))[0]


def test_a_missing_font_is_one_warning_that_names_the_remedy(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    chart = Chart("", [Panel("時", "y", [series("a", [0, 1], [0, 1])])])
    results = Results("a", [CaseResult("a", "a", "ode", exhibits=[chart])])
    (warning,) = write_report(results, tmp_path, export=True)
    assert "時 (U+6642)" in warning and "fonts-noto-cjk" in warning
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
