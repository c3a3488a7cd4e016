"""The matrix of every method against every case, in which each verdict links to its evidence."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.case_view import CaseView, MethodFinding, group_by
from testbench.reporting.content.cells import marked_text, study_name, tone_of, verdict_cell
from testbench.reporting.content.overview import order_cell, representative_finding
from testbench.reporting.document import Row, Table, Text
from testbench.reporting.wording import join_sentences
from testbench.results.records import Convergence

MAX_CASES_PER_MATRIX = 9
"""No more cases than this fit across a page."""
_KEY = {
    r"\d": "A number is the observed order.",
    "[↑↓]": "An arrow marks one that is above or below what was expected.",
    "tolerance": "“Tolerance” means that only the step-size control could be judged.",
    "✓": "✓ means that every check of the method on the case passed.",
    "✗": "✗ marks a check that failed.",
    r"\?": "A question mark is for a check that could not be decided.",
    "^[^✓✗?–]": "With no mark, nothing was claimed.",
    "^–": "A dash means that the method does not suit the case.",
}
"""The sentences of the key, each after a pattern for the entries that it explains."""


def verdict_matrices(views: Sequence[CaseView]) -> list[Table]:
    """Return as many matrices as it takes to hold the cases. The first one's caption has the key.

    There are none for a single method, whose row would only repeat the overview.
    """
    studied = [view for view in views if view.findings and view.case.kind != "test"]
    if len({method for view in studied for method in view.case.methods}) < 2:
        return []
    tables = [_matrix(group, i) for i, group in enumerate(_split_into_matrices(studied), 1)]
    entries = {cell.text for table in tables for row in table.rows for cell in row.cells[1:]}
    key = [text for pattern, text in _KEY.items() if any(re.search(pattern, x) for x in entries)]
    caption = join_sentences(tables[0].caption, *key, "Each entry links to its evidence.")
    return [replace(tables[0], caption=caption), *tables[1:]]


def _matrix(group: list[CaseView], position: int) -> Table:
    methods = dict.fromkeys(method for view in group for method in view.case.methods)
    ranks = {method: rank for rank, method in enumerate(group[0].families)}
    rows = [
        Row([Text(method), *(_matrix_cell(view, method) for view in group)])
        for method in sorted(methods, key=lambda method: ranks.get(method, len(ranks)))
    ]
    noun = "scheme" if group[0].case.kind == "sph" else "method"
    columns = [noun.title(), *(view.case.name for view in group)]
    caption = f"Verdicts by {noun} and case."
    return Table(f"matrix-{position}", caption, columns, rows, is_matrix=True)


def _split_into_matrices(views: list[CaseView]) -> Iterator[list[CaseView]]:
    """Yield even groups that fit the page. Tanks go apart, as they share no method with ODEs."""
    for group in group_by(views, lambda view: view.case.kind == "sph").values():
        matrices = math.ceil(len(group) / MAX_CASES_PER_MATRIX)
        size = math.ceil(len(group) / matrices)
        for start in range(0, len(group), size):
            yield group[start : start + size]


def _matrix_cell(view: CaseView, method: str) -> Text:
    if worst := representative_finding(view.findings, method):
        return replace(_verdict_cell(view, worst), screen_link=view.method_anchor(method))
    if method in view.case.unsuitable:
        return Text("–", tone="quiet", link=f"{view.slug}-not-run")
    return Text("")


def _verdict_cell(view: CaseView, worst: MethodFinding) -> Text:
    if isinstance(worst, Convergence):
        return order_cell(view, worst)
    if worst.passed:  # there is no order to show, so show what was found
        return verdict_cell(worst, view.finding_anchor(worst))
    return marked_text(study_name(worst), tone_of(worst), view.finding_anchor(worst))
