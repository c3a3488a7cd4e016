"""What a user's tables give away about the solver that wrote them."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS, TOO_COARSE
from testbench.contracts import Defect, Evidence, Judgement, Note, Obstacle
from testbench.diagnosis import tableaus
from testbench.diagnosis.defects import Intervals, Rows, size
from testbench.diagnosis.differences import ROUNDED, listed
from testbench.diagnosis.matching import Match, holds_for, matches
from testbench.diagnosis.multiples import as_multiple
from testbench.diagnosis.terms import needed_to_show
from testbench.methods.multistep import Formulas
from testbench.methods.nystrom import Nystrom
from testbench.methods.rules import Splitting, Tableau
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
    seen: Judgement, runs: dict[float, Rows], reference: Reference, stepped: bool
) -> list[Evidence]:
    """`runs` are by their step if `stepped`, and otherwise by their tolerance."""
    evidence: list[Evidence] = []
    used = [level.h for level in seen.levels if level.used]
    unsteady = sum(level.trusted and not level.used for level in seen.levels[2:])
    if len(reference.curve.arcs) > 1 and len(used) == MIN_RUNS and unsteady > 1 and stepped:
        said = "Only the finest three runs line up, which with events may be luck."
        evidence.append(Obstacle("not-asymptotic", said, "pass" if seen.passed else "failure"))
    if not runs:
        return evidence
    whole = {h: x for h, x in runs.items() if np.isfinite(x.y).all()}
    measured = [
        x.h for x in seen.levels if x.h in whole and x.trusted and (x.error or 1) < TOO_COARSE
    ]
    tried = {h: whole[h] for h in [*used[:1], *(measured or whole)] if h in whole}
    rows, found = _identified(list(tried.values()), stepped)
    if rows:
        evidence += _followed(seen, found, rows, stepped)
    cause = "" if seen.passed else _MENDS.get(seen.reason) or _cause(seen, runs, bool(found))
    if stepped and seen.outcome != "pass" and len(seen.levels) > 1 and not cause:
        cause = _where(seen, [whole[h] for h in measured])
    return [*evidence, Note(cause)]


def _identified(runs: Sequence[Rows], stepped: bool) -> tuple[Rows | None, list[Match]]:
    """The first run that follows a known method, and those methods. A slip must fit another too."""
    for rows in runs[: MOST_TRIED if stepped else 1]:
        if not (found := matches(rows, stepped)):
            continue
        other, kind = next((x for x in runs if x is not rows), None), rows.case.dependence
        if other or not (kind.forced or kind.nonlinear):
            found = [x for x in found if not x.changes or (other and holds_for(x, other))]
        return rows if found else None, found
    return None, []


def _followed(seen: Judgement, found: Sequence[Match], rows: Rows, stepped: bool) -> list[Evidence]:
    best, alone = found[0], len(seen.levels) == 1
    gaps = np.abs(np.diff(rows.t))
    even = stepped and np.mean(np.abs(gaps / np.median(gaps) - 1) < 1e-3) > 0.5
    dt = float(f"{np.median(gaps) / best.steps:.10g}") if even and alone else None
    start = "After its start its" if isinstance(best.known.rule, Formulas) else "Its"
    said = f"{start} steps are those of {_described(best)}" + f", at dt = {dt or 0:g}" * bool(dt)
    said += f", with one row for every {best.steps} steps" * (best.steps > 1)
    for other in found[1:2]:
        said += f"; or of one that this case can't tell from it, such as {_described(other)}"
    facts = {"identified": None if best.changes else best.known.name, "dt": dt}
    remark = _stage_times(best) if best.changes else best.known.remark
    notes: list[Evidence] = [Note(f"{said}.", facts), Note(remark)]

    order, claim = max(map(_order, found)), seen.expected_order if stepped else None
    if best.changes and not alone and order < (claim or 1) and seen.outcome != "fail":
        fault = f"Its coefficients give it order {order}, not {claim or 1:g}."
        notes.append(
            Defect("wrong-coefficients", fault if order else "It does not converge.", order)
        )
    elif stepped and not alone and order < (claim or round(seen.order or 0)):
        said = f"Its method has order {order} only, which these steps or this case do not show."
        notes.append(Obstacle("not-asymptotic", said, blocks="pass"))
    return notes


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


def _cause(seen: Judgement, runs: dict[float, Rows], named: bool) -> str:
    run = runs[min(runs)]
    case, reference = run.case, run.reference
    multiple = _multiple([runs[h] for h in sorted(runs, reverse=True)[-2:]])
    off = np.abs(run.y[:, 0] - case.initial) > SAME_START * reference.solved.scale
    if run.t[0] == case.span[0] and off.any():
        i = off.argmax()
        return (
            f"It starts with {case.states[i]} = {run.y[i, 0]:.9g}, and the case with "
            f"{case.initial[i]:.9g}. Check the initial values, the units and the order of the "
            f"columns, and that each row is printed with its own time. {multiple}"
        ).strip()
    if multiple:
        return multiple
    if len(reference.curve.arcs) > 1 and len(seen.levels) > 1:
        return (
            "The case has events. Unless each is located within its step, they leave an error of "
            "order 1 that scatters from run to run."
        )
    errors = [level.error or math.inf for level in seen.levels[-3:]]
    astray = len(errors) == 3 and TOO_COARSE < max(errors) < 1.1 * min(errors)
    other = "It seems to solve another problem: check its equations, parameters and columns."
    return other * (not named and (astray or seen.reason == "error-stalls"))


def _multiple(runs: Sequence[Rows]) -> str:
    """If one factor holds for all the states that are there."""
    pairs, reference = [], runs[-1].reference
    if len(reference.curve.arcs) > 1:
        return ""
    there = np.flatnonzero(np.isfinite(runs[-1].y).all(axis=1))
    for run in runs:
        exact, scale = reference.curve.at(run.t), reference.solved.scale[:, None]
        pairs.append((((run.y - exact) / scale)[there].ravel(), (exact / scale)[there].ravel()))
    return as_multiple(reference.case.states[there[0]] if len(there) == 1 else "y", pairs)


def _where(seen: Judgement, runs: Sequence[Rows]) -> str:
    """Where in a run its error is made; or else which problems would show it."""
    with np.errstate(all="ignore"):
        splits = [split for run in runs if (split := _early_and_late(run))]
    if len(splits) > 1 and all(early.sum() > DOMINANT * late for early, late, _ in splits[-2:]):
        early = splits[-1][0]
        count = int(np.flatnonzero(early > early.max() / DOMINANT**2)[-1]) + 1
        where = "its first step" if count == 1 else f"its first {count} steps"
        where = (
            where if splits[-1][2] > 0.9 * seen.levels[-1].steps or count > 1 else "its first steps"
        )
        said = f"Its error is made in {where}"
        clear = [
            (late, n) for _, late, n in splits if 3 * EARLY <= n < late / runs[-1].noise / 100
        ][-2:]
        if len(clear) == 2:
            order = math.log(clear[0][0] / clear[1][0]) / math.log(clear[1][1] / clear[0][1])
            said += f"; those that follow have order {order:.1f}"
        return f"{said}. Check how it is started."
    if not (seen.verdict == "lower" and seen.order):
        return ""
    spreads = (run.spread(EARLY) for run in reversed(runs))
    clear_enough = (x for x in spreads if x and size(x.defects) > 1e3 * x.rows.noise)
    kinds = [needed_to_show(x, round(seen.order)) for x in islice(clear_enough, 2)]
    return kinds[0] if len(kinds) == 2 and kinds[0] == kinds[1] else ""  # a second run must agree


def _early_and_late(run: Rows) -> tuple[np.ndarray, float, int] | None:
    """The error that each early interval adds, that of all the rest together, and how many."""
    count = len(run.t) - 1
    first = min(EARLY, count // 3)
    if not (first and (late := run.spread(first))):
        return None
    early = np.abs(Intervals(run, np.arange(first)).defects).max(axis=0)
    rest = float(np.abs(late.defects).max(axis=0)[1:].mean()) * (count - first)
    return (early, rest, count) if np.isfinite([*early, rest]).all() else None
