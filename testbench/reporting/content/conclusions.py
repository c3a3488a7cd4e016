"""What the findings on a case come to, in a few sentences that go before their evidence."""

from collections.abc import Sequence

from testbench.analysis.cost import by_time, ranked_costs
from testbench.reporting.content.subject import (
    FOLD,
    Record,
    Subject,
    grouped,
    records_of,
    verdict_words,
)
from testbench.reporting.wording import count, duration, listed, number, sentences
from testbench.results.findings import Finding
from testbench.results.records import Convergence, Drift

NAMED = 3
"""More methods than this are counted and not named."""


def conclusion(subject: Subject, whose: str = "Its") -> str:
    """What its own method gets wrong, how large a step it can take, and what to use instead."""
    case = subject.case
    if not case.method:
        return ""
    orders, drifts = _own(subject, case.convergence), _own(subject, case.energy)
    faults = [_error(subject, orders), *map(_drift, drifts[:1])]
    step = f" at {subject.step(case.dt)}" if case.dt else ""
    own, steps = f"{whose} own method, {case.method}{step},", _steps(subject)
    said = f"{own} {listed([x for x in faults if x])}." if any(faults) else ""
    return sentences(said, steps and f"{'It' if said else own} is {steps}.", _instead(subject))


def _own(subject: Subject, records: Sequence[Record]) -> list[Record]:
    return [x for x in records if x.method == subject.case.method]


def _share(fraction: float) -> str:
    return f"{number(100 * abs(fraction), 2)}%"


def _error(subject: Subject, orders: list[Convergence]) -> str:
    if orders and orders[0].verdict == "exact":
        return "is exact but for round-off"
    if (error := subject.case.error) is not None:
        return f"is out by up to {_share(error)} of the solution's size"
    if not orders:
        return ""
    found, what = orders[0], {"dt": "step"}.get(orders[0].refined, orders[0].refined)
    if found.verdict in ("erratic", "stalled", "diverged"):
        return f"does not converge steadily as the {what} is refined"
    if found.order_is_unresolved:
        falls = "converges" if found.passed else "is not shown to converge"
        return f"{falls} as the {what} is refined"
    return f"has order {found.order:.1f} in the {what}" if found.order and found.passed else ""


def _drift(found: Drift) -> str:
    if found.verdict == "bounded" and found.max_deviation is not None:
        return f"keeps the {found.invariant} within {_share(found.max_deviation)}"
    if found.verdict in ("growing", "decaying") and found.drift:
        change = "gains" if found.drift > 0 else "loses"
        return f"{change} {_share(found.drift)} in {found.invariant}"
    words = {"conserved": f"conserves the {found.invariant}", "diverged": "blows up"}
    return words.get(found.verdict, "")


def _steps(subject: Subject) -> str:
    found = next((x for x in _own(subject, subject.case.stability) if x.passed), None)
    if not found:
        return ""
    limit = {"always": "stable at any step", "never": "unstable at every step"}.get(found.verdict)
    limit = limit or f"stable up to {subject.step(found.critical_dt or 0)}"
    limit += f" at a spacing of {number(found.spacing)}" if found.spacing else ""
    if any(x.verdict == "exact" for x in _own(subject, subject.case.convergence)):
        return limit
    joint = "but" if found.verdict == "never" else "and"
    accurate = (
        found.accurate_dt and f", {joint} accurate to 1% up to {subject.step(found.accurate_dt, 2)}"
    )
    return f"{limit}{accurate or ''}"


def _instead(subject: Subject) -> str:
    """Never a method that failed a check here, however cheap it is."""
    case = subject.case
    failed = {x.method for x in records_of(case) if x.outcome == "fail"}
    orders = [x for x in case.convergence if x.method not in failed]
    exact = [x.method for x in orders if x.verdict == "exact"]
    if case.method in exact:
        return ""
    costs = [x for x in case.cheapest.costs if x.method not in failed] if case.cheapest else []
    if exact:
        best = next(
            (x.method for x in costs and ranked_costs(costs) if x.method in exact), exact[0]
        )
        others = f", as are {len(exact) - 1} others" * (len(exact) > 2)
        return f"Use {best}, which is exact here{others}."
    if case.cheapest and costs and len(case.convergence) > 1:
        first = ranked_costs(costs)[0]
        price = (
            duration(first.seconds)
            if by_time(costs)
            else count(round(first.evaluations), "evaluation")
        )
        return f"For an error of {number(case.cheapest.target)} use {first.method} ({price})."
    own = _own(subject, case.convergence)[:1]
    rivals = [x for x in orders if own and x.refined == own[0].refined and x.order]
    sound = next((x for x in rivals if x.outcome == "pass"), None)
    if sound and own[0].outcome != "pass":
        return f"Use {sound.method}, which converges at order {sound.order:.1f}."
    return ""


def nearly_all_exact(subject: Subject) -> bool:
    exact = sum(x.verdict == "exact" for x in subject.case.convergence)
    return exact >= max(FOLD, 3 * (len(subject.case.convergence) - exact))


def tally(records: Sequence[Record]) -> str:
    """As in "Bounded: 12 methods. Growing: euler and heun." What did not pass comes first."""

    def words(record: Record) -> str:
        said = {"confirmed": "as expected", "higher": "above the expected order"}
        said |= {"lower": "below the expected order", "conditional": "stable up to a limit"}
        return said.get(record.verdict, verdict_words(record)) if record.passed else _fault(record)

    groups = grouped(sorted(records, key=lambda x: x.passed), words)
    return sentences(*(f"{name.capitalize()}: {_who(group)}." for name, group in groups.items()))


def _fault(finding: Finding) -> str:
    return "failed" if finding.outcome == "fail" else "undecided"


def _who(records: Sequence[Record]) -> str:
    def named(record: Record) -> str:
        part = f" ({record.part})" if isinstance(record, Convergence) and record.part else ""
        return record.method + part + " in space" * (getattr(record, "refined", "") == "spacing")

    names = list(dict.fromkeys(map(named, records)))
    noun = "norm" if any(getattr(x, "part", "") for x in records) else "method"
    return listed(names) if len(names) <= NAMED else count(len(names), noun)
