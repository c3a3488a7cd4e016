"""Combines several sets of results into one, in which solvers of the same case share figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from testbench.analysis.cost import cheapest
from testbench.base.names import unique
from testbench.results.records import CaseResult, Results, merge
from testbench.sentences import cost as cost_sentences
from testbench.sentences.phrases import listed, paragraph
from testbench.studies.renaming import rename

MAX_NAMES_IN_TITLE = 3
"""A title counts any further names, so that it stays short."""
_DEFINING_FIELDS = ("name", "kind", "span", "equations", "parameters")
"""Two results are of the same problem if they agree in these."""

Item = TypeVar("Item")


def combine_results(parts: Sequence[Results]) -> Results:
    """Combine results. Only exact repeats are dropped, and a name that is taken gets a number."""
    parts = _without_repeats(parts)
    first, *others = parts
    if not others:
        return first
    cases = list(first.cases)
    families = dict(first.families)
    provenance = _join_provenance(parts)
    renamings = [provenance.pop("names")] if "names" in provenance else []
    for part in others:
        matches = [_index_of_same_problem(case, cases) for case in part.cases]
        new_names = _rename_clashing_methods(part.cases, matches, cases)
        date = f", of {part.provenance['date']}," if "date" in part.provenance else ""
        renamings += [
            f"{new} is the solver that its own results{date} call {old}"
            for old, new in new_names.items()
        ]
        renamed = {new_names.get(name, name): family for name, family in part.families.items()}
        families = renamed | families
        for case, match in zip(part.cases, matches, strict=True):
            if match is None:
                name = unique(case.name, [earlier.name for earlier in cases])
                cases.append(rename(case, name, new_names))
            else:
                case = _without_own_run_of(cases[match], case)
                cases[match] = _join(cases[match], rename(case, cases[match].name, new_names))
    if renamings:
        provenance["names"] = "; ".join(renamings)
    title = first.title if all(part.title == first.title for part in others) else title_of(cases)
    author = ", ".join(_without_repeats([part.author for part in parts if part.author]))
    return Results(title, cases, provenance, {**first.families, **families}, author)


def title_of(cases: Sequence[CaseResult]) -> str:
    """Return a title that names the cases, and the solvers too if they are few."""
    subject = listed([case.name for case in cases], MAX_NAMES_IN_TITLE)
    methods = _without_repeats([method for case in cases for method in case.methods])
    if len(methods) <= MAX_NAMES_IN_TITLE and all(case.methods for case in cases):
        return f"Report on {subject}, by {listed(methods)}"
    return f"Report on {subject}"


def _without_repeats(items: Sequence[Item]) -> list[Item]:
    """Return the first of each set of equal items, which need not be hashable."""
    return [item for i, item in enumerate(items) if item not in items[:i]]


def _join_provenance(parts: Sequence[Results]) -> dict[str, str]:
    """Return each fact of provenance, with its different values separated by semicolons."""
    values: dict[str, list[str]] = {}
    for part in parts:
        for key, value in part.provenance.items():
            values.setdefault(key, []).append(value)
    return {key: "; ".join(_without_repeats(texts)) for key, texts in values.items()}


def _index_of_same_problem(case: CaseResult, cases: Sequence[CaseResult]) -> int | None:
    """Return the index of the first of `cases` that is the same problem as `case`, if any.

    Results that do not record their span can't be known to be of one problem.
    """
    if not case.span:
        return None
    for i, other in enumerate(cases):
        if all(getattr(other, name) == getattr(case, name) for name in _DEFINING_FIELDS):
            return i
    return None


def _rename_clashing_methods(
    new: Sequence[CaseResult], matches: Sequence[int | None], old: Sequence[CaseResult]
) -> dict[str, str]:
    """Return a free name for each new solver that would meet one of the same name on a case."""
    taken = {name for case in (*old, *new) for name in (*case.methods, case.method)}
    return {
        name: unique(name, taken)
        for case, match in zip(new, matches, strict=True)
        if match is not None
        for name in _clashes(old[match], case)
    }


def _clashes(first: CaseResult, second: CaseResult) -> list[str]:
    """Return the names that may stand for different solvers in two results on one problem.

    The case's own method has figures even where it was not studied.
    """
    if first.method == second.method:
        return [name for name in second.methods if name in first.methods]
    names = [*first.methods, first.method]
    return [name for name in (*second.methods, second.method) if name and name in names]


def _without_own_run_of(first: CaseResult, second: CaseResult) -> CaseResult:
    """Return the second result without the run of the case's own method, if the first shows it."""
    shown = [exhibit for exhibit in first.solution if exhibit.method == first.method]
    return replace(second, solution=[x for x in second.solution if x not in shown])


def _join(first: CaseResult, second: CaseResult) -> CaseResult:
    """Join two results on the same problem, and compare the costs of all their methods."""
    case = merge([first, second])
    comparison = case.cheapest
    if first.cheapest and second.cheapest:
        comparison = cheapest(case.convergence, first.cheapest.target)
        message = paragraph([comparison.message, cost_sentences.timed_separately()])
        comparison = replace(comparison, message=message)
    return replace(
        case,
        span=first.span,
        equations=first.equations,
        solution=_without_repeats(case.solution),
        exhibits=_without_repeats(case.exhibits),
        cheapest=comparison,
    )
