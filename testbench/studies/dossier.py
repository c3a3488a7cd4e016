"""Several sets of results as one, in which solvers of the same case share its figures."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from testbench.analysis.cost import cheapest
from testbench.base.names import unique
from testbench.results.records import CaseResult, Results, merge

TITLE = "Convergence report"


def combined(parts: Sequence[Results]) -> Results:
    """Nothing is dropped but exact repeats. A name that is taken gets a number."""
    first, *others = _once(parts)
    if not others:
        return first
    cases, families = list(first.cases), dict(first.families)
    for part in others:
        homes = [next((i for i, x in enumerate(cases) if _same(x, y)), None) for y in part.cases]
        names = _free_names(part.cases, homes, cases)
        families = {names.get(name, name): x for name, x in part.families.items()} | families
        for case, home in zip(part.cases, homes, strict=True):
            if home is None:
                cases.append(_renamed(case, unique(case.name, [x.name for x in cases]), names))
            else:
                cases[home] = _joined(cases[home], _renamed(case, cases[home].name, names))
    everything = [first, *others]
    facts = {
        key: "; ".join(_once([x.provenance[key] for x in everything if key in x.provenance]))
        for each in everything
        for key in each.provenance
    }
    title = first.title if all(x.title == first.title for x in others) else TITLE
    author = ", ".join(_once([x.author for x in everything if x.author]))
    return Results(title, cases, facts, {**first.families, **families}, author)


def _once(items: Sequence[Any]) -> list[Any]:
    return [item for i, item in enumerate(items) if item not in items[:i]]


def _same(one: CaseResult, other: CaseResult) -> bool:
    """Results that don't record their span can't be known to be of one problem."""
    defining = ("name", "kind", "span", "equations", "parameters")
    return bool(one.span) and all(getattr(one, x) == getattr(other, x) for x in defining)


def _free_names(
    new: Sequence[CaseResult], homes: Sequence[int | None], old: Sequence[CaseResult]
) -> dict[str, str]:
    """For each solver that would meet its namesake on a case."""
    taken = {name for case in (*old, *new) for name in case.methods}
    return {
        name: unique(name, taken)
        for case, home in zip(new, homes, strict=True)
        for name in case.methods
        if home is not None and name in old[home].methods
    }


def _renamed(case: CaseResult, name: str, methods: dict[str, str]) -> CaseResult:
    def record(item: Any) -> Any:
        if not hasattr(item, "method"):
            return item
        item = replace(item, method=methods.get(item.method, item.method))
        return replace(item, case=name) if hasattr(item, "case") else item

    values = {each.name: getattr(case, each.name) for each in fields(case)}
    lists: Any = {key: [*map(record, x)] for key, x in values.items() if isinstance(x, list)}
    costs = case.cheapest and replace(case.cheapest, costs=[*map(record, case.cheapest.costs)])
    return replace(case, name=name, cheapest=costs, **lists)


def _joined(one: CaseResult, other: CaseResult) -> CaseResult:
    case = merge([one, other])
    costs = case.cheapest
    if one.cheapest and other.cheapest:
        costs = cheapest(case.convergence, one.cheapest.target)
        costs = replace(costs, message=f"{costs.message} The times come from separate studies.")
    return replace(
        case,
        span=one.span,
        equations=one.equations,
        solution=_once(case.solution),
        exhibits=_once(case.exhibits),
        cheapest=costs,
    )
