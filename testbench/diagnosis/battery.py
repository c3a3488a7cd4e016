"""What the pattern of passes and failures over the battery says about a stepper."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.order import HIGH_ORDER, tolerance_for
from testbench.diagnosis import pairs, tableaus
from testbench.methods.rules import Recovered, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence

WHOLE = "battery"
_WORST_FIRST = "diverged stalled lower erratic unresolved confirmed observed higher exact"
_OF_CONTROL = (
    "ignores-tolerance",
    "estimate-order",
    "error-over-tolerance",
    "interpolant-order",
    "interpolant-ends",
)


def overall(cases: Sequence[OdeCase], found: Sequence[Convergence], diagnosed: bool) -> Convergence:
    """The worst of the findings, speaking for them all. If `diagnosed`, no cause is guessed."""
    worst = min(found, key=_rank)
    # With no claim, it should at least have on every problem what it has on the easiest. But the
    # leading error of a high-order method may all but vanish on that one.
    easiest, least = round(found[0].order or 0), round(worst.order or 0)
    order = worst.expected_order or (least if least >= max(HIGH_ORDER, easiest - 1) else easiest)
    short = [
        not x.passed or (x.verdict == "observed" and round(x.order or 0) < order) for x in found
    ]
    failed = [case for case, fails in zip(cases, short, strict=True) if fails]
    everywhere = f"on all {len(found)} problems" if found[1:] else f"on the {worst.case} problem"
    ratio = max(x.worst_ratio or 0 for x in found)
    if not failed and worst.refined == "tolerance":
        message = f"Its error follows the tolerance {everywhere}."
    elif not failed:
        fixed = sum(x.refined == "dt" for x in found)
        everywhere = everywhere if fixed == len(found) else f"on {fixed} problems with fixed steps"
        message = f"Order {order:g} {everywhere}."
        if worst.verdict == "higher":
            message = f"Above order {order:g} {everywhere}; the lowest is {_order(worst)}."
    elif worst.reason in _OF_CONTROL:
        message = f"On the {worst.case} problem: {worst.message}"
    elif worst.verdict == "stalled":
        message = (
            f"It does not converge to the solution: on the {worst.case} problem the error stays "
            f"at {worst.levels[-1].error:.2g}, however small the step."
        )
    elif worst.verdict not in ("lower", "observed") or worst.order is None:
        message = f"It does not pass on {len(failed)} of {len(found)} problems. {worst.message}"
    elif all(short):
        orders = ", ".join(f"{_order(each)} ({each.case})" for each in found)
        same = len(set(map(_order, found))) == 1
        message = f"Order {f'{_order(worst)} {everywhere}' if same else orders}, not {order:g}."
    else:
        good, bad, advice = _contrast(cases, failed)
        unforced = [x for c, x in zip(cases, found, strict=True) if c in failed and not _forced(c)]
        message = f"Order {order:g} {good} but {_order(worst)} {bad}"
        if worst not in unforced and unforced and _order(unforced[0]) != _order(worst):
            message = f"Order {order:g} {good} but {_order(unforced[0])} {bad}"
            message += f" and {_order(worst)} with forcing"
        message += f": {advice}." if advice and (not diagnosed or not unforced) else "."
    if ratio and not failed:
        message += f" At worst the error is {ratio:.2g} times the tolerance."
    if worst.claimed_by == "resemblance":
        message += f" No order was claimed; it seems meant to have {order:g}."
    elif worst.verdict == "observed":
        message += " No order was claimed to hold it against."
        if failed:
            worst = replace(worst, verdict="unresolved", reason="mixed-orders")
    return replace(worst, case=WHOLE, message=message, worst_ratio=ratio or None)


def _rank(found: Convergence) -> tuple[bool, int, float]:
    """The power of a tolerance is no order, so it speaks for all only if it must."""
    aside = found.passed and found.refined == "tolerance"
    return aside, _WORST_FIRST.split().index(found.verdict), found.order or 0


def held_to_coefficients(whole: Convergence, found: Recovered, claim: float | None) -> Convergence:
    """Coefficients can be wrong by less than the runs are able to show."""
    order = found.order
    # Runs with fixed steps may show a worse fault, which the coefficients know nothing of.
    as_low = whole.verdict == "lower" and (whole.order or 0) < order + tolerance_for(order)
    shown = whole.refined == "dt" and (as_low or whole.verdict in ("stalled", "diverged"))
    if order < (claim or 1) and not shown:
        message = f"Its coefficients give it order {order}, below the {claim or 1:g} expected."
        whole = replace(whole, verdict="lower", reason="wrong-coefficients", message=message)
        whole = replace(whole, order=order, uncertainty=None, expected_order=claim)
        if order == 0:
            whole = replace(whole, verdict="stalled", message="It does not converge.")
    return replace(whole, message=f"{whole.message} {found.explain(claim or 1)}")


def _wanted(pair: Tableau, claim: float | None) -> float:
    """With no claim, a pair's two methods are one order apart."""
    order = tableaus.order_of(pair)
    return min(order, claim or order - 1)


def estimate_is_low(pair: Tableau | None, claim: float | None) -> bool:
    return bool(pair and pair.errors and pairs.estimate_order(pair) < _wanted(pair, claim))


def held_to_estimate(whole: Convergence, pair: Tableau, claim: float | None) -> Convergence:
    said = pairs.explain_estimate(pair, _wanted(pair, claim)) if pair.errors else ""
    if estimate_is_low(pair, claim) and (whole.outcome != "fail" or whole.refined == "tolerance"):
        whole = replace(whole, verdict="lower", reason="estimate-order")
        return replace(whole, message=f"{said} If that is meant, claim it as estimate=Q.")
    return replace(whole, message=f"{whole.message} {said}".strip())


def _order(found: Convergence) -> str:
    if found.order is None:
        return found.verdict
    whole = round(found.order)
    return str(whole) if abs(found.order - whole) < 0.2 else f"{found.order:.1f}"


def _forced(case: OdeCase) -> bool:
    return case.dependence.forced


def _nonlinear(case: OdeCase) -> bool:
    return case.dependence.nonlinear


def _contrast(cases: Sequence[OdeCase], failed: Sequence[OdeCase]) -> tuple[str, str, str]:
    if all(map(_forced, failed)):
        return "on autonomous problems", "with forcing", "check the stage times"
    if all(_nonlinear(case) or _forced(case) for case in failed):
        linear = "linear" if all(map(_nonlinear, failed)) else "linear autonomous"
        advice = "check which slopes go into each stage, and their weights"
        return f"on {linear} problems", "on nonlinear ones", advice
    if all(x.equations.velocity_of and x.equations.velocities_in_forces for x in failed):
        advice = "check which velocity goes into each force"
        return "without damping", "when the force depends on the velocity", advice
    if all(len(case.states) > 1 for case in failed):
        advice = "finish each stage for every part of y before starting the next"
        return "on single equations", "on systems", advice
    names = [", ".join(x.name for x in cases if (x in failed) == side) for side in (False, True)]
    return f"on some problems ({names[0]})", f"on others ({names[1]})", ""
