from dataclasses import replace

from pypdf import PdfReader

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Heading, Table
from testbench.reporting.formats.pdf import to_pdf
from testbench.reporting.formats.rendering import render
from testbench.results.records import CaseResult, Results


def test_the_contents_of_the_pdf_name_the_cases_of_a_scenario(tmp_path):
    cases = [CaseResult(name, f"The {name}", scenario="Planets") for name in ("orbit", "comet")]
    (tmp_path / "a.pdf").write_bytes(to_pdf(render(compose(Results("Sky", cases)))))
    text = PdfReader(tmp_path / "a.pdf").pages[0].extract_text()
    assert text.count("The comet") == text.count("Planets") == 2  # the contents and the heading


def test_cases_with_one_title_are_told_apart():
    cases = [CaseResult("a", "Tank"), CaseResult("b", "Tank"), CaseResult("c", "Pool")]
    headings = [x for x in compose(Results("", cases)).blocks if isinstance(x, Heading)]
    assert [x.text for x in headings if x.is_case] == ["Tank (a)", "Tank (b)", "Pool"]


def test_a_table_that_the_matrix_links_to_names_its_case(results):
    results = replace(results, cases=[replace(results.cases[0], name="coil")])
    tables = [x for x in compose(results).blocks if isinstance(x, Table)]
    links = {cell.link for x in tables if x.is_matrix for row in x.rows for cell in row.cells}
    targets = [x for x in tables if any(row.anchor in links - {""} for row in x.rows)]
    assert targets and all("coil" in table.caption for table in targets)
