from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from testbench.gate.checks import Check, GateReport
from testbench.gate.output import as_junit, as_markdown, as_text

AWKWARD = "<b>a|b</b> *c* [d](e) `f` \\ &amp;"
REPORT = GateReport(
    [
        Check("accuracy", "steady", "pass", "From 1 to 1."),
        Check("work", AWKWARD, "fail", "Rose by 25%.\x1b\nTwice."),
        Check("time", "near", "inconclusive", "Too close to call."),
    ]
)


@pytest.mark.parametrize("width", [None, 200, 60])
def test_the_table_fits_100_columns_and_has_its_explanations_under_it(width):
    report = GateReport([Check("work", "name " * 30, "fail", "word " * 40)], ["note"])
    table, explanations, notes = as_text(report, width).split("\n\n")
    assert max(map(len, table.splitlines())) <= min(width or 100, 100)
    assert (table.count("name"), table.count("word")) == (30, 0)
    assert explanations.count("word") == 40 and notes == "note"


def test_junit_marks_each_check():
    root = ElementTree.fromstring(as_junit(REPORT, strict=False).encode())
    # These are all that Jenkins's schema allows there, besides a time.
    assert root.attrib == {"name": "testbench gate", "tests": "3", "failures": "1", "errors": "0"}
    assert root.find("testsuite[@name='time']").get("skipped") == "1"
    failed = root.find("testsuite[@name='work']/testcase")
    assert failed.get("name") == AWKWARD and "25%" in failed.find("failure").get("message")
    strict = ElementTree.fromstring(as_junit(REPORT, strict=True).encode())
    assert len(strict.findall(".//failure")) == 2 and not strict.findall(".//skipped")


def test_markdown_shows_what_regressed_and_keeps_names_as_text():
    tokens = MarkdownIt().enable("table").parse(as_markdown(REPORT))
    cells = [token.children for token in tokens if token.type == "inline"]
    plain = [cell[0].content for cell in cells if len(cell) == 1]
    assert {"The gate fails", AWKWARD, "Rose by 25%.? Twice.", "near"} <= set(plain)
    assert "steady" not in plain
