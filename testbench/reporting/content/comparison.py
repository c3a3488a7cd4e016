"""On a screen: any methods of a case in one figure, and all that was found of each."""

from collections.abc import Iterator
from dataclasses import replace

from testbench.reporting.content.cost import work_plot
from testbench.reporting.content.order import error_plots, runs_table
from testbench.reporting.content.subject import (
    PANEL_LIMIT,
    Subject,
    records_of,
    study_of,
    verdict_of,
)
from testbench.reporting.document import (
    END,
    Aside,
    Block,
    Details,
    Figure,
    Paragraph,
    Picker,
    Table,
    Text,
)
from testbench.reporting.wording import tidied
from testbench.results.records import Drift


def comparison(subject: Subject) -> Iterator[Block]:
    yield Aside()
    if len(subject.case.methods) > 1:
        yield Picker(subject.slug, subject.case.methods)
    studies = [
        x for x in subject.case.convergence if x.refined == "dt" and any(y.error for y in x.levels)
    ]
    if len(studies) > PANEL_LIMIT:  # with fewer, the other figures keep them together
        plots = [*error_plots(subject, studies, "dt", together=True)]
        plots.append(work_plot(subject, studies))
        caption = "The picked methods together: error against step, and against evaluations."
        plots = [replace(plot, slopes=[]) for plot in plots]
        yield Figure(f"{subject.slug}-together", caption, plots, 2)
    for method in subject.case.methods:
        yield _details(subject, method)
    yield END


def _details(subject: Subject, method: str) -> Details:
    anchor, title = subject.detail(method), [Text(method, strong=True)]
    blocks: list[Paragraph | Table] = []
    for record in (x for x in records_of(subject.case) if x.method == method):
        study = record.invariant if isinstance(record, Drift) else study_of(record)
        title += [Text(f" · {study} "), verdict_of(record)]
        lead = Text(f"{study[:1].upper()}{study[1:]}. ", strong=True)
        blocks.append(Paragraph([lead, Text(tidied(record.message))]))
    for i, ladder in enumerate(x for x in subject.case.convergence if x.method == method):
        ladders = [ladder]
        if ladder.tolerances and ladder.refined != "tolerance":
            ladders.append(replace(ladder, refined="tolerance", levels=ladder.tolerances))
        blocks += [
            runs_table(subject, x, f"{anchor}-runs-{i + 1}-{x.refined}")
            for x in ladders
            if x.levels
        ]
    return Details(anchor, method, title, blocks)
