"""What the pattern of passes and failures over the battery says about a stepper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from testbench.analysis.judge.thresholds import HIGH_ORDER
from testbench.contracts import Defect, Evidence, Note, Obstacle
from testbench.diagnosis import pairs, tableaus
from testbench.methods.rules import Recovered, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence

OFF_ORDER = 0.2
"""An order that is further than this from a whole number is not that number."""
_OF_CONTROL = (
    "ignores-tolerance",
    "estimate-order",
    "error-over-tolerance",
    "interpolant-order",
    "interpolant-ends",
)


@dataclass(frozen=True)
class Pattern:
    """A stepper's finding on each problem, the easiest first, and the `worst` of them."""

    cases: Sequence[OdeCase]
    found: Sequence[Convergence]
    worst: Convergence

    @property
    def order(self) -> float:
        """With no claim, it should have on every problem what it has on the easiest.

        But the leading error of a high-order method may all but vanish on that one.
        """
        easiest, least = round(self.found[0].order or 0), round(self.worst.order or 0)
        unclaimed = least if least >= max(HIGH_ORDER, easiest - 1) else easiest
        return self.worst.expected_order or unclaimed

    @property
    def short(self) -> list[OdeCase]:
        """The problems on which it does not show that order."""

        def falls_short(x: Convergence) -> bool:
            lower = (x.order or 0) + (x.uncertainty or 0) < self.order - OFF_ORDER
            return not x.passed or (x.verdict == "observed" and lower)

        return [case for case, x in zip(self.cases, self.found, strict=True) if falls_short(x)]

    def evidence(self, summary: str) -> list[Evidence]:
        ratio = max(x.worst_ratio or 0 for x in self.found)
        evidence: list[Evidence] = [Note(facts={"worst_ratio": ratio or None})]
        if ratio and not self.short:
            evidence.append(Note(f"At worst the error is {ratio:.2g} times the tolerance."))
        if self.worst.claimed_by == "resemblance":
            evidence.append(Note(f"No order was claimed; it seems meant to have {self.order:g}."))
        elif self.worst.verdict == "observed" and self.short:
            said = f"{summary} If the lower order is meant, claim it."
            evidence.append(Obstacle("mixed-orders", said))
        elif self.worst.verdict == "observed":
            evidence.append(Note("No order was claimed to hold it against."))
        return evidence

    def summary(self, cause_with_forcing: Callable[[], str]) -> str:
        """`cause_with_forcing` is called if it falls short only on problems that depend on t."""
        found, worst, order, short = self.found, self.worst, self.order, self.short
        everywhere = (
            f"on all {len(found)} problems" if found[1:] else f"on the {worst.case} problem"
        )
        if not short:
            return self._success(everywhere)
        if worst.reason in _OF_CONTROL:
            return f"On the {worst.case} problem: {worst.message}"
        if worst.verdict == "stalled":
            return (
                f"It does not converge to the solution: on the {worst.case} problem the error "
                f"stays at {worst.levels[-1].error:.2g}, however small the step."
            )
        if worst.verdict not in ("lower", "observed") or worst.order is None:
            count = f"{len(short)} of {len(found)} problems"
            return f"It does not pass on {count}. On the {worst.case} problem: {worst.message}"
        if len(short) == len(found):
            orders = ", ".join(f"{_order(each)} ({each.case})" for each in found)
            same = len(set(map(_order, found))) == 1
            return f"Order {f'{_order(worst)} {everywhere}' if same else orders}, not {order:g}."
        cause = cause_with_forcing() if all(map(_forced, short)) else ""
        return f"{self._contrast()}: {cause}." if cause else f"{self._contrast()}."

    def _success(self, everywhere: str) -> str:
        if self.worst.refined == "tolerance":
            return f"Its error follows the tolerance {everywhere}."
        fixed = sum(x.refined == "dt" for x in self.found)
        if fixed < len(self.found):
            everywhere = f"on {fixed} problems with fixed steps"
        if self.worst.verdict == "higher":
            return f"Above order {self.order:g} {everywhere}; the lowest is {_order(self.worst)}."
        return f"Order {self.order:g} {everywhere}."

    def _contrast(self) -> str:
        short, worst = self.short, self.worst
        good, bad = _kinds(self.cases, short)
        each = zip(self.cases, self.found, strict=True)
        unforced = [x for case, x in each if case in short and not _forced(case)]
        if worst in unforced or not unforced or _order(unforced[0]) == _order(worst):
            return f"Order {self.order:g} {good} but {_order(worst)} {bad}"
        with_forcing = f"{_order(worst)} with forcing"
        return f"Order {self.order:g} {good} but {_order(unforced[0])} {bad} and {with_forcing}"


def of_coefficients(found: Recovered, claim: float | None) -> list[Evidence]:
    """Coefficients can be wrong by less than the runs are able to show."""
    expected, explanation = claim or 1, Note(found.explain(claim or 1))
    if found.order >= expected:
        return [explanation]
    said = f"Its coefficients give it order {found.order}, below the {expected:g} expected."
    defect = Defect(
        "wrong-coefficients", said if found.order else "It does not converge.", found.order
    )
    return [defect, explanation]


def _wanted(pair: Tableau, claim: float | None) -> float:
    """With no claim, a pair's two methods are one order apart."""
    order = tableaus.order_of(pair)
    return min(order, claim or order - 1)


def estimate_is_low(pair: Tableau | None, claim: float | None) -> bool:
    return bool(pair and pair.errors and pairs.estimate_order(pair) < _wanted(pair, claim))


def of_estimate(pair: Tableau, claim: float | None) -> Evidence:
    said = pairs.explain_estimate(pair, _wanted(pair, claim)) if pair.errors else ""
    if estimate_is_low(pair, claim):
        return Defect("estimate-order", f"{said} If that is meant, claim it as estimate=Q.")
    return Note(said)


def _order(found: Convergence) -> str:
    if found.order is None:
        return found.verdict
    whole = round(found.order)
    return str(whole) if abs(found.order - whole) < OFF_ORDER else f"{found.order:.1f}"


def _forced(case: OdeCase) -> bool:
    return case.dependence.forced


def _nonlinear(case: OdeCase) -> bool:
    return case.dependence.nonlinear


def _kinds(cases: Sequence[OdeCase], short: Sequence[OdeCase]) -> tuple[str, str]:
    """What the problems that it gets right have in common, and what the others have."""
    if all(map(_forced, short)):
        return "on autonomous problems", "with forcing"
    if all(_nonlinear(case) or _forced(case) for case in short):
        linear = "linear" if all(map(_nonlinear, short)) else "linear autonomous"
        return f"on {linear} problems", "on nonlinear ones"
    if all(x.equations.velocity_of and x.equations.velocities_in_forces for x in short):
        return "without damping", "when the force depends on the velocity"
    if all(len(case.states) > 1 for case in short):
        return "on single equations", "on systems"
    names = [", ".join(x.name for x in cases if (x in short) == side) for side in (False, True)]
    return f"on some problems ({names[0]})", f"on others ({names[1]})"
