"""The answers on page one that are not verdicts on methods: best values, and grid studies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.case_view import CaseView, group_by
from testbench.reporting.content.checks import statements_of
from testbench.reporting.content.exhibits import statement_spans
from testbench.reporting.document import Block, Heading, Paragraph, Text
from testbench.reporting.wording import list_all
from testbench.results.exhibits import Statement
from testbench.results.records import Estimate

MAX_ANSWERS = 12
"""Page one quotes at most this many statements, so that it stays about a page long."""
MAX_STATEMENTS_OF_A_SOLVER = 6
"""A report on one solver quotes its statements only if there are no more than this."""

_Quote = tuple[CaseView, str, Statement]
"""A statement, after its case and its anchor."""


def best_values_section(views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield an item for each case and method that has estimates."""
    if any(view.case.estimates for view in views):
        yield Heading("Best values", "estimates")
    for view in views:
        by_method = group_by(view.case.estimates, lambda estimate: estimate.method)
        for method, estimates in by_method.items():
            link = _evidence_for(view, estimates[0])
            name = Text(f"{view.case.name}, {method}", link=link, strong=True)
            values = list_all([_format_estimate(estimate) for estimate in estimates])
            text = f": mean {values}. Each uncertainty covers the spacing and the flow's chaos."
            yield Paragraph([name, Text(text)], is_list_item=True)


def _evidence_for(view: CaseView, estimate: Estimate) -> str:
    """Return the anchor of the statement that explains an estimate, or else that of its case."""
    for anchor, statement in statements_of(view):
        if estimate.message and statement.message.endswith(estimate.message):
            return anchor
    return view.slug


def _format_estimate(estimate: Estimate) -> str:
    """Return "name value ± uncertainty unit", rounded at the uncertainty's second digit."""
    decimals = 1 - math.floor(math.log10(estimate.uncertainty)) if estimate.uncertainty else 6
    value = f"{round(estimate.value, decimals):.12g}"
    uncertainty = f"{round(estimate.uncertainty, decimals):.12g}"
    amount = "\u00a0".join(filter(None, [value, "±", uncertainty, estimate.unit]))
    return f"{estimate.quantity.replace('_', ' ')} {amount}"


def answers_section(views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield the statements that answer a case's question and did not fail."""
    has_one_solver = len({method for view in views for method in view.case.methods}) <= 1
    by_case = [_answers_of(view, has_one_solver) for view in views]
    # The cases take turns, so that one with many quantities can't crowd out another.
    turns = sorted((turn, i) for i, quotes in enumerate(by_case) for turn in range(len(quotes)))
    if turns:
        yield Heading("What was found", "found")
    for i, turn in sorted((i, turn) for turn, i in turns[:MAX_ANSWERS]):
        view, anchor, statement = by_case[i][turn]
        if len(views) > 1:
            statement = replace(statement, title=f"{view.case.name}, {statement.title}")
        title, message = statement_spans(statement)
        spans = [replace(title, link=view.slug if _is_only_statements(view) else anchor), message]
        yield Paragraph(spans, anchors_moved_to_page_one(view, anchor), is_list_item=True)
    if len(turns) > MAX_ANSWERS:
        text = f"The cases' own sections have {len(turns) - MAX_ANSWERS:,} more."
        yield Paragraph([Text(text)], is_list_item=True)


def _answers_of(view: CaseView, has_one_solver: bool) -> list[_Quote]:
    """Return what page one should quote of a case."""
    passed = [(view, anchor, each) for anchor, each in statements_of(view) if each.passed]
    if _is_only_statements(view):
        # Beside findings, a remark only says how they were found.
        has_findings = any(each.reason != "remark" for _, each in statements_of(view))
        return [quote for quote in passed if quote[2].reason != "remark" or not has_findings]
    if not view.case.estimates and (values := [quote for quote in passed if quote[2].quantity]):
        return values
    evidence = [
        quote for quote in passed if not (quote[2].quantity or quote[2] in view.case.solution)
    ]
    return evidence if has_one_solver and len(evidence) <= MAX_STATEMENTS_OF_A_SOLVER else []


def _is_only_statements(view: CaseView) -> bool:
    """Return whether a case's findings are statements and nothing else, as a grid study's are."""
    return view.case.kind == "external" and not view.findings


def anchors_moved_to_page_one(view: CaseView, anchor: str) -> list[str]:
    """Return the anchor of a quoted statement, if its case's section would only repeat it."""
    return [anchor] if _is_only_statements(view) else []


def without_repeats(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks, except for a paragraph whose anchor an earlier one has taken over."""
    taken: set[str] = set()
    for block in blocks:
        anchors = block.anchors if isinstance(block, Paragraph) else []
        if taken.isdisjoint(anchors):
            yield block
        taken.update(anchors)
