"""The matrix of every method against every case, in which each verdict links to its evidence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.case_view import CaseView, MethodFinding, for_method, group_by
from testbench.reporting.content.cells import marked_text, study_name, tone_of, verdict_cell
from testbench.reporting.content.order import has_orders
from testbench.reporting.content.overview import order_cell
from testbench.reporting.document import Row, Table, Text
from testbench.results.records import Convergence

MAX_CASES_PER_MATRIX = 9
"""No more cases than this fit across a page."""
_KEY_TO_ORDERS = (
    "A number is the observed order (↑ above or ↓ below what was expected). “Tolerance” means "
    "that only the step-size control could be judged."
)
_KEY_TO_MARKS = (
    "✓ means that every check of the method on the case passed, ✗ names one that failed and ? one "
    "that could not be decided. With no mark, nothing was claimed. A dash means that the method "
    "does not suit the case. Each entry links to its evidence."
)


def verdict_matrices(views: Sequence[CaseView]) -> Iterator[Table]:
    """Yield as many matrices as it takes to hold the cases. The first one's caption has the key."""
    studied = [view for view in views if view.findings and view.case.kind != "test"]
    key = _KEY_TO_MARKS
    if has_orders(finding for view in studied for finding in view.case.convergence):
        key = f"{_KEY_TO_ORDERS} {key}"
    for position, group in enumerate(_split_into_matrices(studied), 1):
        methods = dict.fromkeys(method for view in group for method in view.case.methods)
        ranks = {method: rank for rank, method in enumerate(group[0].families)}
        rows = [
            Row([Text(method), *(_matrix_cell(view, method) for view in group)])
            for method in sorted(methods, key=lambda method: ranks.get(method, len(ranks)))
        ]
        noun = "scheme" if group[0].case.kind == "sph" else "method"
        caption = f"Verdicts by {noun} and case."
        if position == 1:
            caption += f" {key}"
        columns = [noun.title(), *(view.case.name for view in group)]
        yield Table(f"matrix-{position}", caption, columns, rows, is_matrix=True)


def _split_into_matrices(views: list[CaseView]) -> Iterator[list[CaseView]]:
    """Yield even groups that fit the page. Tanks go apart, as they share no method with ODEs."""
    for group in group_by(views, lambda view: view.case.kind == "sph").values():
        matrices = math.ceil(len(group) / MAX_CASES_PER_MATRIX)
        size = math.ceil(len(group) / matrices)
        for start in range(0, len(group), size):
            yield group[start : start + size]


def _matrix_cell(view: CaseView, method: str) -> Text:
    if findings := for_method(view.findings, method):
        return replace(_worst_verdict_cell(view, findings), screen_link=view.method_anchor(method))
    if method in view.case.unsuitable:
        return Text("–", tone="quiet", link=f"{view.slug}-not-run")
    return Text("")


def _worst_verdict_cell(view: CaseView, findings: list[MethodFinding]) -> Text:
    """Return the cell of the first failure, or else the first undecided, or else the first."""
    worst = min(findings, key=lambda finding: (finding.passed, finding.outcome != "fail"))
    if isinstance(worst, Convergence):
        return order_cell(view, worst)
    if worst.passed:  # there is no order to show, so show what was found
        return verdict_cell(worst, view.finding_anchor(worst))
    return marked_text(study_name(worst), tone_of(worst), view.finding_anchor(worst))
