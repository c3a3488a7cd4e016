"""Results of an older format, brought up to date."""

from collections.abc import Callable, Iterator
from typing import Any

from testbench.results.findings import Reason

_ORDER: dict[str, Reason] = {
    "confirmed": "as-claimed",
    "exact": "exact",
    "higher": "above-claim",
    "lower": "below-claim",
    "erratic": "no-single-order",
    "stalled": "error-stalls",
    "diverged": "error-grows",
}


def _each(parent: Any, *keys: str) -> Iterator[dict[str, Any]]:
    """The records under these keys. Anything else is damage, which reading will name."""
    for key in keys:
        found = parent.get(key)
        yield from (x for x in found if isinstance(x, dict)) if isinstance(found, list) else ()


def _add_reasons(data: dict[str, Any]) -> None:
    """Format 1 has none. It checked no drift, and took the lack of a claim for agreement."""
    for case in _each(data, "cases"):
        for x in _each(case, "convergence"):
            x["reason"] = _ORDER.get(str(x.get("verdict")), "not-recorded")
            if x.get("expected_order") is None and x["reason"] in ("as-claimed", "exact"):
                x["verdict"] = "exact" if x["reason"] == "exact" else "observed"
                x["reason"] = "unclaimed"
        for x in _each(case, "stability"):
            labels = [curve.get("label") for curve in _each(x, "growth")]
            if x.get("verdict") == "unresolved":
                x["reason"] = "no-limit-found"
            elif x.get("predicted_dt") is None and "predicted" not in labels:
                x["reason"], x["agrees"] = "unclaimed", None
            else:
                x["reason"] = "as-predicted" if x.get("agrees") else "against-prediction"
        for x in _each(case, "energy"):
            x["reason"] = "not-recorded" if x.get("verdict") == "unresolved" else "unclaimed"
        for x in _each(case, "solution", "exhibits"):
            if x.get("kind") == "finding":
                held = "meets-target" if x.get("passed") else "misses-target"
                x["reason"] = "remark" if x.get("passed") is None else held


def _add_checks(data: dict[str, Any]) -> None:
    """Format 2 has a tank's checks among its exhibits, where a report still shows them."""
    for case in _each(data, "cases"):
        case["checks"] = []


MIGRATIONS: list[Callable[[dict[str, Any]], None]] = [_add_reasons, _add_checks]
"""The first takes format 1 to format 2, in place, and so on."""
