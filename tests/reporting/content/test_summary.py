"""Every sentence of page one follows from the results."""

from dataclasses import replace

import pytest

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Paragraph, Table
from testbench.results.exhibits import Statement
from testbench.results.records import CaseResult, Results


def plain(text):
    return text.replace("\u00a0", " ")


def paragraph_texts(results):
    paragraphs = [x for x in compose(results).blocks if isinstance(x, Paragraph)]
    return [plain(paragraph.text) for paragraph in paragraphs]


def table(results, anchor):
    found = next(x for x in compose(results).blocks if isinstance(x, Table) and x.anchor == anchor)
    rows = reversed(found.rows)  # so that a case's first row is the one that is kept
    return {row.cells[0].text: [plain(cell.text) for cell in row.cells[1:]] for row in rows}


def overview(results):
    found = next(x for x in compose(results).blocks if isinstance(x, Table))
    texts = [[plain(cell.text) for cell in row.cells] for row in found.rows]
    return [dict(zip(found.columns, row, strict=True)) for row in texts]


def with_spring(results, **changes):
    return replace(results, cases=[replace(results.cases[0], **changes)])


def test_the_table_of_findings(results):
    assert table(results, "findings-by-case")["spring"] == [
        "✓ 3/3", "verlet", "0.01 s", "✓ 2.00", "0.2 s", "bounded", "rk4",
    ]  # fmt: skip


def test_methods_within_the_timing_spread_are_not_ranked(results):
    cheapest = results.cases[0].cheapest
    noisy = replace(
        cheapest, costs=[replace(x, seconds=100 * x.seconds, spread=0.05) for x in cheapest.costs]
    )
    assert (
        "rk4 or 1 other"
        in table(with_spring(results, cheapest=noisy), "findings-by-case")["spring"][-1]
    )


def test_a_good_order_does_not_hide_a_failed_stability_check(results):
    wrong = [
        replace(x, agrees=False, reason="against-prediction") for x in results.cases[0].stability
    ]
    assert table(results, "matrix-1")["verlet"] == ["✓ 2.00"]
    assert table(with_spring(results, stability=wrong), "matrix-1")["verlet"] == ["✗ stability"]


def test_undecided_is_neither_passed_nor_failed(results):
    unsure = [
        replace(x, verdict="unresolved", reason="run-failed") for x in results.cases[0].energy
    ]
    headline = paragraph_texts(with_spring(results, energy=unsure))[0]
    assert headline.startswith("5 of 8 checks passed; 1 failed; 2 could not be decided.")


def test_a_falling_error_is_not_passed_off_as_an_order(results):
    falling = {"verdict": "converges", "reason": "error-falls", "refined": "spacing"}
    tank = replace(results.cases[0].convergence[0], order=None, expected_order=None, **falling)
    text = " ".join(paragraph_texts(with_spring(results, convergence=[tank])))
    assert "Where theory gives no order, the error fell in 1 of 1" in text
    assert f"falls for {tank.method} on spring. Theory gives no order in space" in text


def test_what_nobody_claimed_is_not_counted_as_a_check(results):
    unclaimed = [replace(x, reason="unclaimed") for x in results.cases[0].energy]
    headline = paragraph_texts(with_spring(results, energy=unclaimed))[0]
    assert headline.startswith("5 of 6 checks passed; 1 failed.")
    assert "Nothing was claimed for 2 measurements." in headline


@pytest.mark.parametrize(("dt", "warned"), [(0.19, False), (0.21, True)])
def test_a_step_past_the_limit_is_pointed_out(results, dt, warned):
    text = " ".join(paragraph_texts(with_spring(results, dt=dt)))
    assert "euler at any step" in text
    assert (f"verlet at the case's step of {dt} s" in text) == warned


def test_every_failure_is_explained_however_many():
    findings = [Statement(f"check {i}", f"Reason {i}.", reason="misses-target") for i in range(40)]
    results = Results("", [CaseResult("a", "a", "external", exhibits=findings)])
    explained = next(x for x in compose(results).blocks if isinstance(x, Table))
    assert [row.cells[-1].text for row in explained.rows] == [x.message for x in findings]


def test_a_report_of_findings_alone_opens_with_them():
    findings = [Statement("Drag", "Monotone, order 2.", reason="meets-target")]
    results = Results("", [CaseResult("a", "a", "external", exhibits=findings)])
    assert paragraph_texts(results)[1] == "✓ Drag. Monotone, order 2."


def test_a_slope_against_tolerance_is_not_shown_as_an_order(results, make_convergence):
    study = replace(make_convergence("radau5", 1), refined="tolerance")
    assert table(with_spring(results, convergence=[study]), "matrix-1")["radau5"] == ["✓ tolerance"]


def test_a_row_counts_only_the_checks_of_its_own_method(make_convergence):
    unclaimed = replace(make_convergence("mine", 1), reason="unclaimed")
    orders = [
        replace(make_convergence("milstein", 1), norm=norm, paths=9) for norm in ("strong", "weak")
    ]
    rows = overview(Results("", [CaseResult("a", convergence=[unclaimed, *orders])]))
    assert [(row["Method"], row["Checks"], row["Order"]) for row in rows] == [
        ("mine", "", "1.00"), ("milstein", "✓ 2/2", "✓ 1.00 (strong)"),
    ]  # fmt: skip


def test_among_many_methods_the_users_and_those_that_fail_get_rows(make_convergence):
    findings = [make_convergence(method, 2) for method in ("a", "b", "own", "mine")]
    findings.append(make_convergence("bad", 1, expected=2, verdict="lower"))
    families = dict.fromkeys(["a", "b", "own", "bad"], "explicit") | {"mine": "user"}
    case = CaseResult("c", method="own", convergence=findings)
    rows = overview(Results("", [case], families=families))
    assert [row["Method"] for row in rows] == ["own", "mine", "bad"]


def test_the_verdict_on_one_run_is_never_headed_order(make_convergence):
    ladder = make_convergence("ladder", 2)
    run = replace(ladder, method="run", verdict="within", levels=ladder.levels[:1], error=0.25)
    assert "Error" in overview(Results("", [CaseResult("a", convergence=[run])]))[0]
    assert (
        "Order or error" in overview(Results("", [CaseResult("a", convergence=[run, ladder])]))[0]
    )
