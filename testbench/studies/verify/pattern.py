"""What the pattern of passes and failures over the battery says about a stepper."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.results.records import Convergence
from testbench.studies.verify.battery import Problem

WHOLE = "battery"
_WORST_FIRST = ["diverged", "stalled", "lower", "erratic", "unresolved", "confirmed", "higher"]


def overall(
    problems: Sequence[Problem],
    found: Sequence[Convergence],
    expected: float,
    claimed: bool,
    diagnosed: bool,
) -> Convergence:
    """The worst of the findings, speaking for them all. If `diagnosed`, no cause is guessed."""
    worst = min(found, key=lambda x: ([*_WORST_FIRST, "exact"].index(x.verdict), x.order or 0))
    failed = [problem for problem, each in zip(problems, found, strict=True) if not each.passed]
    everywhere = f"on all {len(found)} problems"
    if not failed:
        message = f"Order {expected:g} {everywhere}."
        if worst.verdict != "confirmed":
            message = f"Above order {expected:g} {everywhere}; the lowest is {_order(worst)}."
        elif not claimed:
            message += " No order was claimed to hold it against."
    elif worst.verdict == "stalled":
        error = worst.levels[-1].error
        message = (
            f"It does not converge to the solution: on the {worst.case} problem the error stays "
            f"at {error:.2g}, however small the step."
        )
    elif worst.verdict != "lower" or worst.order is None:
        message = f"It fails on {len(failed)} of {len(found)} problems. {worst.message}"
    elif len(failed) == len(problems):
        orders = ", ".join(f"{_order(each)} ({each.case})" for each in found)
        same = len(set(map(_order, found))) == 1
        message = f"Order {f'{_order(worst)} {everywhere}' if same else orders}, not {expected:g}."
    else:
        good, bad, advice = _contrast(problems, failed)
        message = f"Order {expected:g} {good} but {_order(worst)} {bad}"
        unforced = [x for p, x in zip(problems, found, strict=True) if p in failed and not p.forced]
        if worst not in unforced and unforced and _order(unforced[0]) != _order(worst):
            message = f"Order {expected:g} {good} but {_order(unforced[0])} {bad}"
            message += f" and {_order(worst)} with forcing"
        hint = advice and (not diagnosed or not unforced)
        message += f": {advice}." if hint else "."
    if failed and not claimed and worst.verdict == "lower":
        message += f" No order was claimed; it seems meant to have {expected:g}."
    return replace(worst, case=WHOLE, message=message)


def _order(found: Convergence) -> str:
    if found.order is None:
        return found.verdict
    whole = round(found.order)
    return str(whole) if abs(found.order - whole) < 0.2 else f"{found.order:.1f}"


def _contrast(problems: Sequence[Problem], failed: Sequence[Problem]) -> tuple[str, str, str]:
    if all(problem.forced for problem in failed):
        return "on autonomous problems", "with forcing", "check the stage times"
    if all(problem.nonlinear or problem.forced for problem in failed):
        linear = "linear autonomous" if any(not x.nonlinear for x in failed) else "linear"
        advice = "check which slopes go into each stage, and their weights"
        return f"on {linear} problems", "on nonlinear ones", advice
    if all(problem.damped for problem in failed):
        advice = "check which velocity goes into each force"
        return "without damping", "when the force depends on the velocity", advice
    if all(len(problem.exact(0.0)) > 1 for problem in failed):
        advice = "finish each stage for every part of y before starting the next"
        return "on single equations", "on systems", advice
    names = [", ".join(x.name for x in problems if (x in failed) == side) for side in (False, True)]
    return f"on some problems ({names[0]})", f"on others ({names[1]})", ""
