"""Gives a case and its solvers new names, in its findings and in everything that shows them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar, get_args

from testbench.analysis.cost import cheapest
from testbench.contracts import Study
from testbench.results.exhibits import CASE, METHOD, Attributable, Chart, Panel, Particles
from testbench.results.records import CaseResult, Convergence, Drift, Stability

FindingT = TypeVar("FindingT", Convergence, Stability, Drift)
ItemT = TypeVar("ItemT", bound=Attributable)


def rename(case: CaseResult, name: str, names: Mapping[str, str]) -> CaseResult:
    """Return the result under a new name, with its solvers renamed as in `names`."""

    def renamed(finding: FindingT) -> FindingT:
        return replace(finding, case=name, method=names.get(finding.method, finding.method))

    convergence = list(map(renamed, case.convergence))
    comparison = case.cheapest
    if comparison and not set(names).isdisjoint(case.methods):
        comparison = cheapest(convergence, comparison.target)
    solver = convergence[0].method if convergence else ""
    title = case.title_template.replace(METHOD, solver).replace(CASE, name)
    not_run = dict(names) | {
        f"{old} ({study})": f"{new} ({study})"
        for old, new in names.items()
        for study in get_args(Study)
    }
    return replace(
        case,
        name=name,
        title=title or case.title,
        method=names.get(case.method, case.method),
        glossary={names.get(old, old): text for old, text in case.glossary.items()},
        unsuitable={not_run.get(old, old): why for old, why in case.unsuitable.items()},
        convergence=convergence,
        checks=list(map(renamed, case.checks)),
        stability=list(map(renamed, case.stability)),
        energy=list(map(renamed, case.energy)),
        cheapest=comparison,
        estimates=[replace(x, method=names.get(x.method, x.method)) for x in case.estimates],
        solution=[_in_item(exhibit, names) for exhibit in case.solution],
        exhibits=[_in_item(exhibit, names) for exhibit in case.exhibits],
        error_history=case.error_history and _in_panel(case.error_history, names),
    )


def _in_item(item: ItemT, names: Mapping[str, str]) -> ItemT:
    """Return an exhibit, a curve or a snapshot with the new names, in its parts too."""
    if isinstance(item, Chart):
        item = replace(item, panels=[_in_panel(panel, names) for panel in item.panels])
    elif isinstance(item, Particles):
        item = replace(item, snapshots=[_in_item(each, names) for each in item.snapshots])
    return item.of(names[item.method]) if item.method in names else item


def _in_panel(panel: Panel, names: Mapping[str, str]) -> Panel:
    return replace(panel, series=[_in_item(curve, names) for curve in panel.series])
