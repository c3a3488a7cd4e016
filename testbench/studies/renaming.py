"""Gives a case and its solvers new names, in its findings and in everything that shows them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from testbench.analysis.cost import cheapest
from testbench.results.exhibits import Chart, Exhibit, Panel, Statement, Table
from testbench.results.records import CaseResult, Convergence, Drift, Stability

_BEFORE_A_NAME = r"^|\(|\b(?:of|from|by) |\brun, |\bevents: "
"""A caption names its solver after one of these. Elsewhere a name such as "run" is a plain word."""
_AFTER_A_NAME = r"(?![\w-]|\.\w)"

FindingT = TypeVar("FindingT", Convergence, Stability, Drift)


def rename(case: CaseResult, name: str, new_names: Mapping[str, str]) -> CaseResult:
    """Return the result under a new name, with its solvers renamed as in `new_names`."""
    names = {old: new for old, new in new_names.items() if old in case.methods}

    def renamed(finding: FindingT) -> FindingT:
        return replace(finding, case=name, method=names.get(finding.method, finding.method))

    convergence = list(map(renamed, case.convergence))
    comparison = case.cheapest
    if comparison and names:
        comparison = cheapest(convergence, comparison.target)
    # A title such as "Kepler's orbit" is a problem's own. One with no span names what was studied.
    title = case.title if case.span else _in_text(case.title, {case.name: name, **names})
    return replace(
        case,
        name=name,
        title=title,
        method=names.get(case.method, case.method),
        glossary={names.get(old, old): text for old, text in case.glossary.items()},
        unsuitable={_in_text(old, names): why for old, why in case.unsuitable.items()},
        convergence=convergence,
        checks=list(map(renamed, case.checks)),
        stability=list(map(renamed, case.stability)),
        energy=list(map(renamed, case.energy)),
        cheapest=comparison,
        estimates=[replace(x, method=names.get(x.method, x.method)) for x in case.estimates],
        solution=[_in_exhibit(exhibit, names) for exhibit in case.solution],
        exhibits=[_in_exhibit(exhibit, names) for exhibit in case.exhibits],
        error_history=case.error_history and _in_panel(case.error_history, names),
    )


def _in_text(text: str, names: Mapping[str, str]) -> str:
    """Return a caption, a title or a label with the new names.

    Stored exhibits hold a solver's name only in their words, so that is where it must be changed.
    """
    if not names:
        return text
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = f"({_BEFORE_A_NAME})({longest_first}){_AFTER_A_NAME}"
    return re.sub(pattern, lambda match: match[1] + names[match[2]], text)


def _in_panel(panel: Panel, names: Mapping[str, str]) -> Panel:
    curves = [
        curve if curve.role == "reference" else replace(curve, label=_in_text(curve.label, names))
        for curve in panel.series
    ]
    return replace(panel, series=curves)


def _in_exhibit(exhibit: Exhibit, names: Mapping[str, str]) -> Exhibit:
    if isinstance(exhibit, Statement):
        return replace(exhibit, title=_in_text(exhibit.title, names))
    caption = _in_text(exhibit.caption, names)
    if isinstance(exhibit, Chart):
        return Chart(caption, [_in_panel(panel, names) for panel in exhibit.panels])
    if isinstance(exhibit, Table):
        columns = [names.get(column, column) for column in exhibit.columns]
        return replace(exhibit, caption=caption, columns=columns)
    return replace(exhibit, caption=caption)
