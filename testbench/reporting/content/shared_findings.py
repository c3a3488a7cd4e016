"""Findings on several fields or norms that say the same thing, which a report says once."""

from collections.abc import Hashable, Sequence

from testbench.reporting.content.case_view import FindingT, MethodFinding, group_by
from testbench.reporting.wording import list_all
from testbench.results.records import Convergence


def sharing_groups(findings: Sequence[FindingT]) -> list[list[FindingT]]:
    """Return the findings in groups that agree in all but their last digits.

    Each group begins with the one that speaks for it, which is in L2 if any is.
    """
    groups = group_by(findings, _what_it_says).values()
    return [sorted(group, key=lambda each: getattr(each, "norm", "") != "L2") for group in groups]


def _what_it_says(finding: MethodFinding) -> Hashable:
    if not (isinstance(finding, Convergence) and finding.part) or finding.single:
        return id(finding)
    if finding.reason == "wrong-solution":  # its message gives no order, so those may differ
        return finding.method, finding.message
    nearest_half = None if finding.order is None else round(2 * finding.order)
    claim = finding.method, finding.refined, finding.expected_order
    cause = finding.lost_at, finding.term, finding.next_run
    return claim, finding.reason, finding.verdict, nearest_half, cause


def is_in_main_norm(
    finding: Convergence, findings: Sequence[Convergence], preferred: Sequence[str] = ("L2",)
) -> bool:
    """Return True for only one of a field's norms, which share their runs."""
    ladder = finding.method, finding.field, finding.refined
    norms = [each.norm for each in findings if (each.method, each.field, each.refined) == ladder]
    return not finding.part or finding.norm == next(x for x in (*preferred, *norms) if x in norms)


def describe_parts(group: Sequence[Convergence]) -> str:
    """Return the fields and norms of a group, as in "u and v in L1 and L2; p in L2"."""
    by_field = group_by(group, lambda finding: finding.field or "")
    by_norms = group_by(by_field, lambda field: tuple(sorted(x.norm for x in by_field[field])))
    return "; ".join(
        f"{list_all(fields)} in {list_all(norms)}" for norms, fields in by_norms.items()
    )


def part_label(finding: Convergence) -> str:
    """Return a finding's field and norm, as in "u, L2" or "u, nodal L2"."""
    return f"{finding.field}, {norm_label(finding)}" if finding.part else ""


def norm_label(finding: Convergence) -> str:
    return f"nodal {finding.norm}" if "nodal" in finding.limits else finding.norm
