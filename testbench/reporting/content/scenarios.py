"""Cases grouped into scenarios, and the card on page one that summarises each scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from testbench.reporting.content.case_view import CaseView, for_method, group_by
from testbench.reporting.content.conclusions import conclusion
from testbench.reporting.content.exhibits import chart_plots, exhibit_blocks
from testbench.reporting.content.order import error_plots
from testbench.reporting.content.recommendation import is_exact
from testbench.reporting.document import Block, Figure, Paragraph, Text
from testbench.reporting.figures.plots import ParticlePlot, Plot
from testbench.reporting.wording import join_sentences
from testbench.results.exhibits import Chart

MAX_CARDS = 6
"""No more cards than this fit on page one."""


@dataclass(frozen=True)
class Scenario:
    """Cases that a report shows under one heading."""

    title: str | None
    """The heading, or None for a case that stands alone."""
    views: list[CaseView]
    """The cases. The first represents them all on page one."""

    @property
    def anchor(self) -> str:
        slug = self.views[0].slug
        return f"scenario-{slug}" if self.title else slug


def scenarios_of(views: Sequence[CaseView]) -> list[Scenario]:
    """Group the cases by scenario. A case that names none is a scenario by itself."""

    def scenario_key(view: CaseView) -> tuple[str, str]:
        return ("scenario", view.case.scenario) if view.case.scenario else ("case", view.slug)

    groups = group_by(views, scenario_key).values()
    return [Scenario(group[0].case.scenario or None, group) for group in groups]


def scenario_cards(scenarios: Sequence[Scenario]) -> Iterator[Block]:
    """Yield a thumbnail and a conclusion for each scenario, or nothing if they would not fit."""
    concluded = [scenario for scenario in scenarios if conclusion(scenario.views[0])]
    if len(concluded) > MAX_CARDS:
        return
    for scenario in concluded:
        view = scenario.views[0]
        title = (scenario.title or view.case.title or view.case.name).rstrip(".")
        text = join_sentences(
            conclusion(view, name_the_case=scenario.title is not None), *_glossary_sentences(view)
        )
        card_text = Paragraph(
            [Text(f"{title}.", link=scenario.anchor, strong=True), Text(f" {text}")]
        )
        if thumbnail := _error_thumbnail(view) or _solution_thumbnail(view):
            yield Figure(f"card-{view.slug}", "", thumbnail, 1, card_text=[card_text])
        else:
            yield card_text


def _glossary_sentences(view: CaseView) -> Iterator[str]:
    """Yield a sentence for each method whose name does not say what it is."""
    for name, summary in view.case.glossary.items():
        if name in view.case.methods:
            yield f"“{name}” is {summary[:1].lower()}{summary[1:].rstrip('.')}."


def _error_thumbnail(view: CaseView) -> list[Plot]:
    """Return the own method's error: against time if that is stored, or else against the step.

    A good solution lies on its reference, so a picture of the two would not show the error. An
    exact method has none to show, but for round-off.
    """
    case = view.case
    if is_exact(view, case.method):
        return []
    if case.error_history:
        return chart_plots(view, Chart("", [case.error_history]))
    ladders = [
        finding
        for finding in for_method(case.convergence, case.method)
        if any(level.error for level in finding.levels)
    ]
    if case.kind != "ode" or not ladders:
        return []
    (plot,) = error_plots(view, ladders[:1], ladders[0].refined)
    return [replace(plot, title="", guide_slopes=[])]


def _solution_thumbnail(view: CaseView) -> list[Plot] | list[ParticlePlot]:
    """Return the solution's first plot or, since particles take time to move, a middle snapshot."""
    solution = exhibit_blocks(view, view.case.solution, "solution")
    figure = next((block for block in solution if isinstance(block, Figure)), None)
    if not figure:
        return []
    first = figure.panels[0]
    if isinstance(first, Plot):
        return [replace(first, title="")]
    middle = figure.panels[len(figure.panels) // 2]
    assert isinstance(middle, ParticlePlot)
    return [middle]
