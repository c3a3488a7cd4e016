"""Brings stored results of an older format up to date."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any

from testbench.results.exhibits import CASE, METHOD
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

# Formats 1 and 2 hold an exhibit's solver only in its words. These are all the texts in which
# their releases named one, as regular expressions. Today's wording does not belong here.
_CAPTIONS = [
    r"The case's own run, {method} with (dt|rtol) = .*",
    r"The run of {method}( with \w+ = \S+)?, against the reference\.",
    r"Stability of {method} over dt and .*",
    r"Times of events: {method} finds \d.*",
    r"{method} at \d+ values of \S+",
    r"The (error of|local order of|change in) \S+ from {method}( on each|, from| when its) .*",
    r"(The flow|Quantities|Values of .*?) by {method}, .*",
    r"(The pressure|The speed|Averages) by {method} (at t =|over) .*",
    r"The energy budget of {method}, .*",
    r"What becomes of the work done on the fluid by the end, with {method}[,.] .*",
    r"The runs of {method} to t = .*",
]
_TITLES = [r"{method}(: \w+| with (dt|rtol) = \S+)", r"The run of {method}", r".* \({method}\)"]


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


def _add_checks_and_methods(data: JsonObject) -> None:
    """Migrate format 2. A tank's checks stay among its exhibits, where a report shows them."""
    for case in _records_under(data, "cases"):
        case["checks"] = []
        findings = _records_under(case, "convergence", "stability", "energy")
        methods = {str(finding.get("method")) for finding in findings}
        if case.get("method"):
            methods.add(str(case["method"]))
        for exhibit in _records_under(case, "solution", "exhibits"):
            _attribute_exhibit(exhibit, methods)
            if len(methods) == 1 and not case.get("method"):  # a user's solver, verified alone
                exhibit.setdefault("method", *methods)
        if case.get("kind") == "external":
            _add_title_template(case, methods)


def _add_title_template(case: JsonObject, methods: set[str]) -> None:
    if case.get("title") in [f"{method} on the whole battery" for method in methods]:
        case["title_template"] = f"{METHOD} on the whole battery"
    elif case.get("title") == f"The grids of {case.get('name')}":
        case["title_template"] = f"The grids of {CASE}"


def _attribute_exhibit(exhibit: JsonObject, methods: set[str]) -> None:
    if exhibit.get("kind") == "finding":
        _attribute(exhibit, "title", _TITLES, methods)
    else:
        _attribute(exhibit, "caption", _CAPTIONS, methods)
    if str(exhibit.get("caption")).startswith("Times of events: "):
        exhibit["method_column"] = 2
    for snapshot in _records_under(exhibit, "snapshots"):
        _attribute(snapshot, "title", [r"{method}, dx = .*"], methods)
    # A run of symplectic Euler has one of forward Euler beside it.
    drawn = [str(exhibit["method"]), "euler"] if "method" in exhibit else methods
    for panel in _records_under(exhibit, "panels"):
        curves = [x for x in _records_under(panel, "series") if x.get("role") != "reference"]
        label = r"{method}( with \w+ = \S+)?" if len(curves) == 1 else r"{method}: stable"
        for curve in curves:
            _attribute(curve, "label", [label], drawn)


def _attribute(item: JsonObject, key: str, wordings: list[str], methods: Iterable[str]) -> None:
    """Add `method` and `template`, if the item's text is one of the wordings with a name in it."""
    text = str(item.get(key))
    for wording, method in product(wordings, sorted(name for name in methods if name in text)):
        if match := re.fullmatch(wording.replace(METHOD, f"(?P<name>{re.escape(method)})"), text):
            start, end = match.span("name")
            item.update(method=method, template=text[:start] + METHOD + text[end:])
            return


MIGRATIONS: list[Callable[[JsonObject], None]] = [_add_reasons, _add_checks_and_methods]
"""Each changes the data in place: the first from format 1 to format 2, and so on."""
