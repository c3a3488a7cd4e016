"""Cases in their scenarios, and the picture and sentences that stand for each on page one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from testbench.reporting.content.conclusions import conclusion
from testbench.reporting.content.exhibits import exhibit_blocks
from testbench.reporting.content.subject import Subject, grouped
from testbench.reporting.document import Block, Figure, Paragraph, Text
from testbench.reporting.figures.plots import Picture
from testbench.reporting.wording import sentences

MOST_CARDS = 6
"""That fit on a page."""


@dataclass(frozen=True)
class Scenario:
    title: str
    """Empty for a case that stands alone."""
    subjects: list[Subject]
    """The first speaks for all."""

    @property
    def anchor(self) -> str:
        return f"scenario-{self.subjects[0].slug}" if self.title else self.subjects[0].slug


def scenarios_of(subjects: Sequence[Subject]) -> list[Scenario]:
    groups = grouped(subjects, lambda x: (x.case.scenario, "" if x.case.scenario else x.slug))
    return [Scenario(title, group) for (title, _), group in groups.items()]


def cards(scenarios: Sequence[Scenario]) -> Iterator[Block]:
    told = [scenario for scenario in scenarios if conclusion(scenario.subjects[0])]
    for scenario in told if len(told) <= MOST_CARDS else ():
        lead = scenario.subjects[0]
        said = conclusion(lead, f"The {lead.case.name} case's" if scenario.title else "Its")
        title = (scenario.title or lead.case.title or lead.case.name).rstrip(".")
        text = sentences(said, *_terms(lead))
        words = Paragraph([Text(f"{title}.", link=scenario.anchor, strong=True), Text(f" {text}")])
        shown = exhibit_blocks(lead, lead.case.solution, "solution")
        figure = next((block for block in shown if isinstance(block, Figure)), None)
        yield (
            Figure(f"card-{lead.slug}", "", _thumbnail(figure), 1, beside=[words])
            if figure
            else words
        )


def _terms(subject: Subject) -> Iterator[str]:
    """What the names that need explaining stand for."""
    for name, summary in subject.case.glossary.items():
        if name in subject.case.methods:
            yield f"“{name}” is {summary[:1].lower()}{summary[1:].rstrip('.')}."


def _thumbnail(figure: Figure) -> Any:
    """Particles have moved by the middle of their run."""
    first = figure.panels[0]
    if isinstance(first, Picture):
        return [figure.panels[len(figure.panels) // 2]]
    return [replace(first, title="")]
