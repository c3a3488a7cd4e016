"""What a user's tables give away about the solver that wrote them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.order import MIN_POINTS, TOO_COARSE, OrderFit
from testbench.diagnosis import tableaus
from testbench.diagnosis.defects import Intervals, Rows, size
from testbench.diagnosis.differences import ROUNDED, listed
from testbench.diagnosis.matching import Match, holds_for, matches
from testbench.diagnosis.terms import needed_to_show
from testbench.methods.multistep import Formulas
from testbench.methods.nystrom import Nystrom
from testbench.methods.rules import Splitting, Tableau
from testbench.results.findings import OUTCOMES
from testbench.solvers.ode.reference.reference import Reference

SAME_START = 1e-5
"""Initial values typed with six digits are this near."""
MOST_TRIED = 4
"""Runs, of which the coarse ones tell most about a method."""
EARLY = 10
"""Rows: more than any starter takes."""
DOMINANT = 5
"""Errors that are this many times the rest's are where the error is made."""
_MENDS = {
    "too-few-digits": "The file is at fault, not the solver: it has too few digits. Print 17 "
    "significant digits, as %.17g does, or use larger steps.",
    "single-precision": "Use double precision, or larger steps.",
}


def diagnose(
    fit: OrderFit, runs: dict[float, Rows], reference: Reference, stepped: bool
) -> OrderFit:
    """`runs` are by their step if `stepped`, and otherwise by their tolerance."""
    used = [level.h for level in fit.levels if level.used]
    unsteady = sum(level.trusted and not level.used for level in fit.levels[2:])
    if len(reference.curve.arcs) > 1 and len(used) == MIN_POINTS and unsteady > 1 and stepped:
        said = "Only the finest three runs line up, which with events may be luck."
        fit = fit.withdrawn("not-asymptotic", said)
    if not runs:
        return fit
    whole = {h: x for h, x in runs.items() if np.isfinite(x.y).all()}
    measured = [
        x.h for x in fit.levels if x.h in whole and x.trusted and (x.error or 1) < TOO_COARSE
    ]
    tried = dict.fromkeys(h for h in [*used[:1], *(measured or whole)] if h in whole)
    h, found = next(
        (
            (h, x)
            for h in [*tried][: MOST_TRIED if stepped else 1]
            if (x := matches(whole[h], stepped))
        ),
        (0, []),
    )
    other, kind = next((whole[x] for x in tried if x != h), None), reference.case.dependence
    if other or not (kind.forced or kind.nonlinear):
        found = [x for x in found if not x.changes or (other and holds_for(x, other))]
    cause = (
        "" if fit.passed else _MENDS.get(fit.reason) or _cause(fit, runs[min(runs)], bool(found))
    )
    if found:
        fit = _followed(fit, found, whole[h], stepped)
    if stepped and OUTCOMES[fit.reason] != "pass" and len(fit.levels) > 1 and not cause:
        cause = _where(fit, [whole[h] for h in measured])
    return fit.noted(cause)


def _followed(fit: OrderFit, found: Sequence[Match], rows: Rows, stepped: bool) -> OrderFit:
    best, alone = found[0], len(fit.levels) == 1
    gaps = np.abs(np.diff(rows.t))
    even = stepped and np.mean(np.abs(gaps / np.median(gaps) - 1) < 1e-3) > 0.5
    dt = float(f"{np.median(gaps) / best.steps:.10g}") if even and alone else None
    start = "After its start its" if isinstance(best.known.rule, Formulas) else "Its"
    said = f"{start} steps are those of {_described(best)}" + f", at dt = {dt or 0:g}" * bool(dt)
    said += f", with one row for every {best.steps} steps" * (best.steps > 1)
    for other in found[1:2]:
        said += f"; or of one that this case can't tell from it, such as {_described(other)}"
    order, claim = max(map(_order, found)), fit.claim.order if fit.claim and stepped else None
    if best.changes and not alone and order < (claim or 1) and OUTCOMES[fit.reason] != "fail":
        fault = f"Its coefficients give it order {order}, not {claim or 1:g}."
        fit = fit.withdrawn("wrong-coefficients", fault if order else "It does not converge.")
        fit = replace(fit, verdict="lower" if order else "stalled", order=order)
    elif stepped and not alone and fit.passed and order < (claim or round(fit.order or 0)):
        slope = f"The slope is {fit.order or 0:.2f}, but its method has order {order} only."
        fit = fit.withdrawn("not-asymptotic", f"{slope} Use smaller steps, or another case.")
    details = {"identified": None if best.changes else best.known.name, "dt": dt}
    remark = _stage_times(best) if best.changes else best.known.remark
    return replace(fit, details={**fit.details, **details}).noted(f"{said}.", remark)


def _described(match: Match) -> str:
    return match.known.title + f", except that {listed(match.changes)}" * bool(match.changes)


def _stage_times(match: Match) -> str:
    timed = all(x.kind == "times" for x in match.changes)
    return "Check the stage times: each stage needs its own t + c·h." * timed


def _order(match: Match) -> int:
    if isinstance(match.rule, Tableau):
        return tableaus.order_of(match.rule)
    rule = Nystrom.of(match.rule) if isinstance(match.rule, Splitting) else match.rule
    return rule.order(ROUNDED) if rule else match.known.order


def _cause(fit: OrderFit, run: Rows, named: bool) -> str:
    case, reference = run.case, run.reference
    off = np.abs(run.y[:, 0] - case.initial) > SAME_START * reference.solved.scale
    if run.t[0] == case.span[0] and off.any():
        i = off.argmax()
        return (
            f"It starts with {case.states[i]} = {run.y[i, 0]:.9g}, and the case with "
            f"{case.initial[i]:.9g}. Check the initial values, the units and the order of the "
            "columns, and that each row is printed with its own time."
        )
    if len(reference.curve.arcs) > 1 and len(fit.levels) > 1:
        return (
            "The case has events. Unless each is located within its step, they leave an error of "
            "order 1 that scatters from run to run."
        )
    errors = [level.error or math.inf for level in fit.levels[-3:]]
    astray = len(errors) == 3 and TOO_COARSE < max(errors) < 1.1 * min(errors)
    other = "It seems to solve another problem: check its equations, parameters and columns."
    return other * (not named and (astray or fit.reason == "error-stalls"))


def _where(fit: OrderFit, runs: Sequence[Rows]) -> str:
    """Where in a run its error is made; or else which problems would show it."""
    with np.errstate(all="ignore"):
        splits = [split for run in runs if (split := _early_and_late(run))]
    if len(splits) > 1 and all(early.sum() > DOMINANT * late for early, late, _ in splits[-2:]):
        early = splits[-1][0]
        count = int(np.flatnonzero(early > early.max() / DOMINANT**2)[-1]) + 1
        where = "its first step" if count == 1 else f"its first {count} steps"
        where = (
            where if splits[-1][2] > 0.9 * fit.levels[-1].steps or count > 1 else "its first steps"
        )
        said = f"Its error is made in {where}"
        clear = [
            (late, n) for _, late, n in splits if 3 * EARLY <= n < late / runs[-1].noise / 100
        ][-2:]
        if len(clear) == 2:
            order = math.log(clear[0][0] / clear[1][0]) / math.log(clear[1][1] / clear[0][1])
            said += f"; those that follow have order {order:.1f}"
        return f"{said}. Check how it is started."
    if not (fit.verdict == "lower" and fit.order):
        return ""
    spreads = (run.spread(EARLY) for run in reversed(runs))
    clear_enough = (x for x in spreads if x and size(x.defects) > 1e3 * x.rows.noise)
    return next((needed_to_show(x, round(fit.order)) for x in clear_enough), "")


def _early_and_late(run: Rows) -> tuple[np.ndarray, float, int] | None:
    """The error that each early interval adds, that of all the rest together, and how many."""
    count = len(run.t) - 1
    first = min(EARLY, count // 3)
    if not (first and (late := run.spread(first))):
        return None
    early = np.abs(Intervals(run, np.arange(first)).defects).max(axis=0)
    rest = float(np.abs(late.defects).max(axis=0)[1:].mean()) * (count - first)
    return (early, rest, count) if np.isfinite([*early, rest]).all() else None
