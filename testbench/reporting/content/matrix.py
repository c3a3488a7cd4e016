"""Every method against every case, each verdict leading to its evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.order import has_orders
from testbench.reporting.content.overview import order_verdict
from testbench.reporting.content.subject import (
    Judged,
    Subject,
    grouped,
    marked,
    records_of,
    study_of,
    tone_of,
    verdict_of,
)
from testbench.reporting.document import Row, Table, Text
from testbench.results.records import Convergence

WIDTH = 9
"""Cases that fit across a page."""
_ORDERS = (
    "A number is the observed order (↑ above or ↓ below what was expected). “Tolerance” means "
    "that only the control of the step could be judged. "
)
_MARKS = (
    "✓ means that every check of the pair passed, ✗ names one that failed and ? one that could "
    "not be decided. With no mark, nothing was claimed. A dash is a method that does not suit the "
    "case. Each entry links to its evidence."
)


def matrices(subjects: Sequence[Subject]) -> Iterator[Table]:
    """Particle schemes and ODE methods have no case in common, so each kind has its own."""
    judged = [subject for subject in subjects if records_of(subject.case)]
    key = _ORDERS * has_orders(x for each in judged for x in each.case.convergence) + _MARKS
    parts = []
    for group in grouped(judged, lambda subject: subject.case.kind == "sph").values():
        size = math.ceil(len(group) / math.ceil(len(group) / WIDTH))
        parts += [group[start : start + size] for start in range(0, len(group), size)]
    for i, part in enumerate(parts, 1):
        methods = dict.fromkeys(x.method for subject in part for x in records_of(subject.case))
        rank = {method: i for i, method in enumerate(part[0].families)}
        rows = [
            Row([Text(method), *(_entry(subject, method) for subject in part)])
            for method in sorted(methods, key=lambda method: rank.get(method, len(rank)))
        ]
        noun = "scheme" if part[0].case.kind == "sph" else "method"
        caption = f"Verdicts by {noun} and case. {key if i == 1 else ''}".strip()
        columns = [noun.title(), *(subject.case.name for subject in part)]
        yield Table(f"matrix-{i}", caption, columns, rows, matrix=True)


def _entry(subject: Subject, method: str) -> Text:
    records = [x for x in records_of(subject.case) if x.method == method]
    if not records:
        unsuitable = method in subject.case.unsuitable
        return Text("–", tone="quiet", link=f"{subject.slug}-not-run") if unsuitable else Text("")
    return replace(_worst(subject, records), detail=subject.detail(method))


def _worst(subject: Subject, records: list[Judged]) -> Text:
    worst = min(records, key=lambda x: (x.passed, x.outcome != "fail"))
    if isinstance(worst, Convergence):
        return order_verdict(subject, worst)
    if worst.passed:  # there is no order to show, so show what was found
        return verdict_of(worst, subject.anchor(worst))
    return marked(study_of(worst), tone_of(worst), subject.anchor(worst))
