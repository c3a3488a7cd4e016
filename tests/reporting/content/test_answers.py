"""Page one gives each case's answer, and links it to its own evidence."""

from dataclasses import replace

import testbench as tb
from testbench.exhibits.grids.report import grid_result
from testbench.reporting.content.outline import compose
from testbench.reporting.document import Contents, Paragraph
from testbench.results.exhibits import Statement, remark
from testbench.results.records import CaseResult, Estimate, Results


def paragraphs(*cases):
    """Return the paragraphs of page one, and those of the rest of the report."""
    blocks = compose(Results("", list(cases))).blocks
    end = blocks.index(Contents())
    return ([x for x in part if isinstance(x, Paragraph)] for part in (blocks[:end], blocks[end:]))


def test_a_grid_studys_findings_are_on_page_one_and_nowhere_else(results):
    found = tb.gci({"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01], "lift": [1.16, 0.96, 1.01]})
    for others in [], results.cases:
        first, rest = paragraphs(*others, grid_result(found, "wing"))
        for words in "The finest value is 1.01", "The quantity oscillates":
            assert [sum(words in x.text for x in part) for part in (first, rest)] == [1, 0]
        assert [sum("Celik" in x.text for x in part) for part in (first, rest)] == [0, 1]


def test_many_quantities_do_not_crowd_out_another_study():
    many = [Statement(f"q{i}", "Monotone.", reason="unclaimed") for i in range(30)]
    cases = CaseResult("a", kind="external", exhibits=many)
    first, rest = paragraphs(cases, replace(cases, name="b", exhibits=many[:1]))
    assert "b, q0. Monotone." in [x.text for x in first] and "19 more" in first[-1].text
    assert sum("Monotone" in x.text for x in (*first, *rest)) == 31


def average(scheme, message):
    return replace(remark(f"Average torque ({scheme})", message), quantity="torque")


def test_a_best_value_links_to_its_own_scheme():
    exhibits = [average("classic", "20 ± 1, by scatter."), average("delta", "23 ± 5. The mean.")]
    estimate = Estimate("delta", "torque", 23, 5, message="The mean.")
    first, rest = paragraphs(
        CaseResult("blade", kind="sph", exhibits=exhibits, estimates=[estimate])
    )
    (link,) = [x.spans[0].link for x in first if "torque" in x.text]
    assert [x.text for x in rest if link in x.anchors] == [
        "Average torque (delta). 23 ± 5. The mean."
    ]


def test_a_tank_without_a_best_value_still_gives_its_averages():
    exhibits = [*(remark("Other", str(i)) for i in range(9)), average("classic", "20 ± 1.")]
    first, _ = paragraphs(CaseResult("blade", kind="sph", exhibits=exhibits))
    assert [x.text for x in first[1:]] == ["Average torque (classic). 20 ± 1."]
