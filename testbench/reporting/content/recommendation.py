"""Which method to use on a case: the one that a user would wait least for."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from testbench.analysis.cost import MIN_TIMED_SECONDS, can_rank_by_time, tied_with_first
from testbench.reporting.content.case_view import CaseView, for_method
from testbench.reporting.wording import format_duration, format_number
from testbench.results.records import Cost
from testbench.sentences.phrases import counted

_SERIES_METHOD = re.compile(r"taylor(-\d+)*")
"""The name of the method that sums a series, with any number that a merge has added."""


class Choice(NamedTuple):
    """The cheapest method for a target error."""

    cost: Cost
    ties: int
    """How many other methods the timings can't tell from this one."""

    @property
    def time(self) -> str:
        """The method's time, or only a bound if the run is too short to time."""
        if can_rank_by_time([self.cost]):
            return format_duration(self.cost.seconds)
        return f"under {format_duration(MIN_TIMED_SECONDS)}"


def sums_a_series(method: str) -> bool:
    """Return whether a method's evaluations are terms of a series, and so unlike any other's."""
    return bool(_SERIES_METHOD.fullmatch(method))


def is_exact(view: CaseView, method: str) -> bool:
    """Return whether a method is exact in every variable, and on every axis, that was studied."""
    return {finding.verdict for finding in for_method(view.case.convergence, method)} == {"exact"}


def cheapest_choice(view: CaseView, among: Collection[str] | None = None) -> Choice | None:
    """Return the fastest of the methods that reached the target and failed no check, if any did.

    Among those that are too quick to time, a user does best to keep the case's own method, and
    otherwise to take the one that calls the equations least.
    """
    candidates = [method for method in _sound_methods(view) if among is None or method in among]
    all_costs = view.case.cheapest.costs if view.case.cheapest else []
    costs = sorted((x for x in all_costs if x.method in candidates), key=lambda x: x.seconds)
    if not costs:
        return None
    best = min(
        [cost for cost in costs if not can_rank_by_time([cost])] or costs[:1],
        key=lambda x: (x.method != view.case.method, sums_a_series(x.method), x.evaluations),
    )
    return Choice(best, len(tied_with_first(costs)))


def recommendation(view: CaseView) -> str | None:
    """Return a sentence on which method to use. One that failed a check here is never named."""
    case, candidates = view.case, _sound_methods(view)
    if exact := [method for method in candidates if is_exact(view, method)]:
        return None if case.method in exact else _use_exact_method(view, exact)

    choice = cheapest_choice(view)
    if case.cheapest and choice and len(case.methods) > 1:
        ties = f", a tie with {counted(choice.ties, 'other')}" if choice.ties else ""
        target = format_number(case.cheapest.target)
        return f"For an error of {target} use {choice.cost.method} ({choice.time}{ties})."

    own = for_method(case.convergence, case.method)
    if not own or own[0].passed:
        return None
    for method in candidates:
        findings = [x for x in for_method(case.convergence, method) if x.refined == own[0].refined]
        if findings and all(finding.outcome == "pass" for finding in findings):
            order = findings[0].order
            rate = f" at {findings[0].measured} {order:.1f}" if order else ""
            return f"Use {method}, which converges{rate}."
    return None


def _use_exact_method(view: CaseView, exact: Sequence[str]) -> str:
    choice = cheapest_choice(view, exact)
    others = f", as are {len(exact) - 1} others" if len(exact) > 2 else ""
    return f"Use {choice.cost.method if choice else exact[0]}, which is exact here{others}."


def _sound_methods(view: CaseView) -> list[str]:
    """Return the methods that failed no check on the case."""
    findings = [*view.findings, *view.case.checks]
    failed = {finding.method for finding in findings if finding.outcome == "fail"}
    return [method for method in view.case.methods if method not in failed]
