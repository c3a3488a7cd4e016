from dataclasses import replace

from testbench.reporting.content.case_view import CaseView
from testbench.reporting.content.checks import checks_of, unmet_checks
from testbench.results.records import CaseResult, Convergence, Level


def failure(field, norm, order=1.0, place="outer wall"):
    return Convergence(
        "ring", "code", "lower", order, 2, f"Order {order}.", [Level(1, 1), Level(0.5, 0.5)],
        refined="spacing", field=field, norm=norm, lost_at=place, reason="below-claim",
    )  # fmt: skip


def test_only_findings_that_agree_are_said_once():
    shared = [failure(field, norm, 1.02) for field in "uv" for norm in ("L1", "L2")]
    others = [failure("u", "Linf", order=0.5), failure("p", "L2", place="throughout")]
    view = CaseView(CaseResult("ring", convergence=[*shared, *others]), "ring", {}, {})
    first, *rest = unmet_checks(view)
    assert len(checks_of(view)) == 6 and len(rest) == 2
    assert "u and v in L1 and L2" in first.name
    assert first.anchor == view.finding_anchor(shared[1])


def test_a_wrong_solution_is_said_once_whatever_the_order_of_each_field():
    findings = [
        replace(failure(field, "L1", order), reason="wrong-solution", message="The γ is wrong.")
        for field, order in [("rho", 0.4), ("p", 0.0)]
    ]
    assert len(unmet_checks(CaseView(CaseResult("sod", convergence=findings), "sod", {}, {}))) == 1
