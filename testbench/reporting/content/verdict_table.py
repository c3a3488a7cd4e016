"""The table of verdicts with which each study's section starts."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.case_view import CaseView, FindingT, MethodFinding, group_by
from testbench.reporting.content.cells import marked_text, verdict_cell, verdict_label
from testbench.reporting.content.shared_findings import part_label, sharing_groups
from testbench.reporting.document import (
    Paragraph,
    Row,
    Table,
    Text,
    plain_paragraph,
    without_blank_columns,
)
from testbench.reporting.wording import list_all, reformat_numbers
from testbench.results.records import Convergence

MIN_ROWS_TO_MERGE = 4
"""This many rows that say the same thing are replaced by one note under the table."""
MIN_ROWS_TO_SHARE_A_SENTENCE = 3
"""If there are this many rows, a last sentence that they all share is given once, as a note."""


def verdict_table(
    view: CaseView,
    name: str,
    caption: str,
    columns: dict[str, Callable[[FindingT], Text]],
    findings: Sequence[FindingT],
    *,
    can_merge: Callable[[FindingT], bool],
    magnitude: Callable[[FindingT], float] | None = None,
) -> Iterator[Table | Paragraph]:
    """Yield a table with a row for each finding: its method, then `columns`, then its message.

    `can_merge` says that a finding needs no row of its own, as with an exact method. Several such
    findings with one verdict and one reason become a note, which quotes the one of the largest
    `magnitude`. If no rows are left, only the notes are yielded.
    """
    mergeable = [finding for finding in findings if finding.passed and can_merge(finding)]
    groups = group_by(mergeable, lambda finding: (finding.verdict, finding.reason))
    notes = [
        _merged_note(view, group, len(findings), magnitude)
        for group in groups.values()
        if len(group) >= MIN_ROWS_TO_MERGE
    ]
    merged_anchors = {anchor for note in notes for anchor in note.anchors}
    unmerged = [
        finding for finding in findings if view.finding_anchor(finding) not in merged_anchors
    ]
    messages, shared_sentence = _split_off_shared_sentence(
        [reformat_numbers(finding.message) for finding in unmerged]
    )
    if shared_sentence:
        notes.insert(0, plain_paragraph(shared_sentence, "For every row."))
    references = {
        id(finding): _reference_to(speaker, finding)
        for speaker, *others in sharing_groups(unmerged)
        for finding in others
        if isinstance(speaker, Convergence)
    }
    rows = [
        _finding_row(view, finding, columns.values(), references.get(id(finding), message))
        for finding, message in zip(unmerged, messages, strict=True)
    ]
    if rows:
        headings = ["Scheme" if view.case.kind == "sph" else "Method", *columns, "Finding"]
        yield without_blank_columns(Table(f"{view.slug}-{name}", caption, headings, rows, notes))
    else:
        yield from notes


def _reference_to(speaker: Convergence, finding: MethodFinding) -> str:
    """Return the words that stand for a message which another row has in all but its numbers."""
    if finding.message == speaker.message:
        return f"As for {part_label(speaker)}."
    return f"Like {part_label(speaker)}, but with its own numbers."


def _split_off_shared_sentence(messages: list[str]) -> tuple[list[str], str | None]:
    """Return the messages without a last sentence that they all share, and that sentence.

    This depends on no wording: only on a full stop, a space and a capital between sentences.
    """
    matches = [re.fullmatch(r"(.+\.) ([A-Z].+)", message) for message in messages]
    last_sentences = {match[2] if match else None for match in matches}
    is_shared = len(last_sentences) == 1 and None not in last_sentences
    if len(messages) < MIN_ROWS_TO_SHARE_A_SENTENCE or not is_shared:
        return messages, None
    return [match[1] for match in matches if match], last_sentences.pop()


def _finding_row(
    view: CaseView,
    finding: FindingT,
    cell_makers: Iterable[Callable[[FindingT], Text]],
    message: str,
) -> Row:
    method = Text(finding.method, strong=finding.method == view.case.method)
    cells = [make_cell(finding) for make_cell in cell_makers]
    return Row([method, *cells, Text(message)], view.finding_anchor(finding))


def _merged_note(
    view: CaseView,
    group: list[FindingT],
    total_findings: int,
    magnitude: Callable[[FindingT], float] | None,
) -> Paragraph:
    """Return the note that replaces a group's rows. Links to those rows lead to the note."""
    quoted = max(group, key=magnitude) if magnitude else group[0]
    message = reformat_numbers(quoted.message)
    if any(finding.message != quoted.message for finding in group):
        introduction = "The worst is" if magnitude and magnitude(quoted) else "For example,"
        message = f"{introduction} {quoted.method}: {message}"
    if len(group) < total_findings:
        methods = list_all([finding.method for finding in group])
    else:
        methods = f"all {total_findings} methods"
    verdict = marked_text(verdict_label(quoted).capitalize(), verdict_cell(quoted).tone)
    spans = [replace(verdict, strong=True), Text(f" for {methods}. {message}")]
    return Paragraph(spans, [view.finding_anchor(finding) for finding in group])
