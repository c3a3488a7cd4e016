"""Brings stored results of an older format up to date."""

from collections.abc import Callable, Iterator
from typing import Any

from testbench.results.findings import Reason

JsonObject = dict[str, Any]
"""An object of a stored file, which has not been validated yet."""

_REASON_BY_ORDER_VERDICT: dict[str, Reason] = {
    "confirmed": "as-claimed",
    "exact": "exact",
    "higher": "above-claim",
    "lower": "below-claim",
    "erratic": "no-single-order",
    "stalled": "error-stalls",
    "diverged": "error-grows",
}


def _records_under(parent: JsonObject, *keys: str) -> Iterator[JsonObject]:
    """Yield the records in the lists under these keys.

    Anything else there is damage, which validation will name later.
    """
    for key in keys:
        items = parent.get(key)
        if isinstance(items, list):
            yield from (item for item in items if isinstance(item, dict))


def _add_reasons(data: JsonObject) -> None:
    """Migrate format 1, which has no reasons.

    That format checked no drift, and took the lack of a claim for agreement.
    """
    for case in _records_under(data, "cases"):
        for finding in _records_under(case, "convergence"):
            _add_order_reason(finding)
        for finding in _records_under(case, "stability"):
            _add_stability_reason(finding)
        for finding in _records_under(case, "energy"):
            is_unresolved = finding.get("verdict") == "unresolved"
            finding["reason"] = "not-recorded" if is_unresolved else "unclaimed"
        for exhibit in _records_under(case, "solution", "exhibits"):
            if exhibit.get("kind") == "finding":
                _add_statement_reason(exhibit)


def _add_order_reason(finding: JsonObject) -> None:
    reason = _REASON_BY_ORDER_VERDICT.get(str(finding.get("verdict")), "not-recorded")
    if finding.get("expected_order") is None and reason in ("as-claimed", "exact"):
        finding["verdict"] = "exact" if reason == "exact" else "observed"
        reason = "unclaimed"
    finding["reason"] = reason


def _add_stability_reason(finding: JsonObject) -> None:
    labels = [curve.get("label") for curve in _records_under(finding, "growth")]
    if finding.get("verdict") == "unresolved":
        finding["reason"] = "no-limit-found"
    elif finding.get("predicted_dt") is None and "predicted" not in labels:
        finding["reason"] = "unclaimed"
        finding["agrees"] = None
    else:
        finding["reason"] = "as-predicted" if finding.get("agrees") else "against-prediction"


def _add_statement_reason(statement: JsonObject) -> None:
    if statement.get("passed") is None:
        statement["reason"] = "remark"
    else:
        statement["reason"] = "meets-target" if statement["passed"] else "misses-target"


def _add_checks(data: JsonObject) -> None:
    """Migrate format 2. A tank's checks stay among its exhibits, where a report shows them."""
    for case in _records_under(data, "cases"):
        case["checks"] = []


MIGRATIONS: list[Callable[[JsonObject], None]] = [_add_reasons, _add_checks]
"""Each changes the data in place: the first from format 1 to format 2, and so on."""
