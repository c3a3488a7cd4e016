"""Where a case's runs come from: how a user's code was read, or which case they belong to."""

from collections.abc import Iterator

from testbench.reporting.content.case_view import CaseView, group_by, is_summary
from testbench.reporting.content.shared_findings import is_in_main_norm
from testbench.reporting.document import Paragraph, Text, plain_paragraph
from testbench.reporting.wording import join_sentences, reformat_numbers
from testbench.sentences.fields import each_sentence_once


def links_to_runs(view: CaseView) -> Iterator[Paragraph]:
    """Yield a link to each case whose runs this one quotes, so that they are shown only once."""
    sources = filter(None, map(view.source_of_runs, view.case.convergence))
    for slug, case in dict(sources).items():
        link = Text(case.title or case.name, link=f"{slug}-order")
        yield Paragraph([Text("The runs are in the section “"), link, Text("”.")])


def reading_paragraphs(view: CaseView) -> Iterator[Paragraph]:
    """Yield how each user's code or file was read, unless a case that quotes the runs says so."""
    findings = view.case.convergence
    said_elsewhere = {
        (finding.method, finding.reading)
        for _, case in view.others
        if is_summary(case) and not is_summary(view.case)
        for finding in case.convergence
    }
    # The reading in H1 says all that the others do, and how the gradient was measured.
    with_readings = [
        finding
        for finding in findings
        if finding.reading
        and (finding.method, finding.reading) not in said_elsewhere
        and is_in_main_norm(finding, findings, ("H1", "L2"))
    ]
    for method, group in group_by(with_readings, lambda finding: finding.method).items():
        readings = dict.fromkeys(finding.reading for finding in group)
        text = each_sentence_once(readings) if group[0].part else join_sentences(*readings)
        yield plain_paragraph(reformat_numbers(text), f"How {method} was read.")
