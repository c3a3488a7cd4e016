"""Which known method leads from each row of a table to the next, as it is or with one slip."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis import recurrences, tableaus
from testbench.diagnosis.defects import HUGE, NOISE, Intervals, Rows, size
from testbench.diagnosis.differences import Difference, differing, spelt, tidied
from testbench.methods.known import KNOWN, MULTISTEP, Known
from testbench.methods.multistep import Formulas
from testbench.methods.rules import Splitting, Tableau

CLOSER = 300
"""A method is named if the rows are this many times nearer to its steps than to the true ones."""
EXACT = 30
"""Within this many times their rounding, rows are reproduced."""
ALIGNED = 0.9
"""The cosine between a method's errors and the rows', from which it is worth trying more steps."""
MOST_STAGES = 4000
"""Between two rows."""
MOST_GUESSES, FEW, COARSE = 8, 8, 1e-2
HISTORY = 7
"""Rows before the first that is tried, for a multistep method and its starter."""
MOST_EDITED = 7
"""Stages. A longer tableau is copied, not typed."""
Rule = Tableau | Splitting | Formulas


@dataclass(frozen=True)
class Match:
    known: Known
    miss: float
    steps: int = 1
    """From one row to the next."""
    changes: tuple[Difference, ...] = ()
    rule: Rule | None = None
    """With those changes."""


def _ends(rule: Rule, intervals: Intervals, steps: int = 1) -> Floats:
    rows, case, h = intervals.rows, intervals.rows.case, intervals.lengths / steps
    if not isinstance(rule, Formulas):
        y, known = intervals.y, Known("", 0, rule)
        pairs = case.equations.velocity_of if isinstance(rule, Splitting) else {}
        for i in range(steps):
            y = known.step(case.rhs, intervals.t + i * h, y, h, pairs)
        return y
    if steps == 1:
        past = [rows.y[:, intervals.starts - j] for j in range(rule.steps)]
    else:  # the steps before a row were not saved, but each added its share of the error
        around = (intervals.defects + intervals.before.defects) / 2
        share = around * rows.reference.solved.scale[:, None] / steps
        past = [intervals.flow(-j * h, 1) - j * share for j in range(rule.steps)]
    return rule.march(case.rhs, intervals.t, past, h, steps)


def _intervals(rows: Rows, rule: Rule, even: bool) -> Intervals | None:
    multistep = isinstance(rule, Formulas)
    return rows.spread(HISTORY * multistep, even or multistep)


def _suspects(rows: Rows, even: bool) -> Iterator[tuple[Known, Intervals]]:
    """The likelier first."""
    mechanical = bool(rows.case.equations.velocity_of)
    for known in sorted([*KNOWN, *MULTISTEP], key=lambda x: getattr(x.rule, "implicit", False)):
        intervals = _intervals(rows, known.rule, even)
        telling = intervals and CLOSER * NOISE < size(intervals.defects) < HUGE
        if intervals and telling and (mechanical or not isinstance(known.rule, Splitting)):
            yield known, intervals


@np.errstate(all="ignore")
def matches(rows: Rows, fixed: bool) -> list[Match]:
    """The best first, then those that these rows can't tell from it. Steps may be `fixed`."""
    suspects = list(_suspects(rows, False))
    plain = [(Match(x, size(each.miss(_ends(x.rule, each)))), each) for x, each in suspects]
    near = [x for x, each in plain if x.miss < size(each.defects) / CLOSER]
    if not any(x.miss <= EXACT * rows.noise for x in near):
        sparse = _suspects(rows, True) if fixed and not near else ()
        near = (
            [x for each in sparse if (x := _between_rows(*each))]
            or [x for base, each in plain for x in _slips(base, each)]
            or near
        )
    bar = max(10 * min((x.miss for x in near), default=0), EXACT * rows.noise)

    def oddness(match: Match) -> tuple[int, int, bool]:
        digits = sum(len(spelt(x.found)) for x in match.changes)
        return len(match.changes), digits, not match.known.name

    return sorted((x for x in near if x.miss <= bar), key=oddness)


@np.errstate(all="ignore")
def holds_for(match: Match, rows: Rows) -> bool:
    """On a linear case one slip can pass for another, but only at one step size."""
    rule = match.rule or match.known.rule
    intervals = _intervals(rows, rule, False)
    return not intervals or size(intervals.miss(_ends(rule, intervals))) <= EXACT * rows.noise


def _between_rows(known: Known, intervals: Intervals) -> Match | None:
    """Its error falls as the steps to its order, which tells how many it would have to take."""
    theirs, steps, tried = intervals.defects, 2, dict[int, float]()
    cost = len(getattr(known.rule, "b", "12")) * (1 + 5 * getattr(known.rule, "implicit", False))
    while 1 < steps <= MOST_STAGES / cost and steps not in tried and len(tried) < MOST_GUESSES:
        misses = intervals.miss(_ends(known.rule, intervals, steps))
        tried[steps], own = size(misses), theirs - misses
        guess = round(steps * min(size(own) / size(theirs), HUGE) ** (1 / known.order))
        cosine = np.sum(own * theirs) / (np.linalg.norm(own) * np.linalg.norm(theirs))
        if size(own) > COARSE:
            steps *= 4
        else:  # with few steps its error need not have the direction of its leading term
            steps = guess if cosine > ALIGNED else max(steps, min(guess, FEW))
    # Some number of steps gives any method about the right error, so the bar rises with them.
    best = min(tried, key=tried.__getitem__, default=0)
    # But a multistep method's history is only estimated, and its error has a shape of its own.
    estimated = isinstance(known.rule, Formulas) and intervals.rows.case.dependence.nonlinear
    fits = best and tried[best] < size(intervals.defects) / (CLOSER * (1 if estimated else best))
    exact = best and tried[best] < min(size(intervals.defects) / CLOSER, 3 * intervals.rows.noise)
    return Match(known, tried[best], best) if fits or exact else None


def _slips(base: Match, intervals: Intervals) -> Iterator[Match]:
    known, noise = base.known, EXACT * intervals.rows.noise
    if getattr(known.rule, "implicit", False) or len(getattr(known.rule, "b", ())) > MOST_EDITED:
        return
    if min(base.miss, size(intervals.defects)) < CLOSER * noise:
        return

    def miss(rule: Rule) -> Floats:
        return np.nan_to_num(intervals.miss(_ends(rule, intervals)))

    start = miss(known.rule)
    fitted = (_fitted(edit, value, miss, start, noise) for value, edit in _edits(known.rule))
    for rule in [*filter(None, fitted), *_misplaced(known.rule)]:
        if (found := size(miss(rule))) <= noise:
            yield Match(known, found, 1, tuple(_differences(rule, known)), rule)


def _fitted(
    edit: Callable[[float], Rule],
    value: float,
    miss: Callable[[Rule], Floats],
    last: Floats,
    noise: float,
) -> Rule | None:
    """The one coefficient by secants, for as long as that brings the rows much nearer."""
    new = value + 0.01
    found = miss(edit(new))
    while size(found) > noise:
        slope, bar = (found - last) / (new - value), min(size(found), size(last)) / 2
        value, last = new, found
        new -= float(np.median((slope * found).sum(axis=0) / (slope * slope).sum(axis=0)))
        if not abs(new) < 100 or not size(found := miss(edit(new))) < bar:
            return None
    simple = (tidied(new, 10.0**-digits) for digits in range(3, 15))
    return next((edit(x) for x in simple if size(miss(edit(x))) <= noise), edit(new))


def _with(values: Floats, place: tuple[int, ...], value: float) -> list:
    changed = np.array(values, float)
    changed[place] = value
    return changed.tolist()


def _edits(rule: Rule) -> Iterator[tuple[float, Callable[[float], Rule]]]:
    """Each coefficient, and the rule with another value for it."""

    def edited(part: Any, name: str, place: tuple[int, ...], value: float) -> Rule:
        return replace(part, **{name: _with(getattr(part, name), place, value)})

    if isinstance(rule, Formulas):
        for i, formula in enumerate(rule.each):
            flat = np.array([*formula.alpha, *formula.beta, formula.gamma])
            for j in np.flatnonzero(flat).tolist():
                yield flat[j], partial(_edited_formula, rule, i, flat, j)
        return
    if isinstance(rule, Splitting):
        for name in ("kicks", "drifts"):
            for i in np.flatnonzero(getattr(rule, name)).tolist():
                yield getattr(rule, name)[i], partial(edited, rule, name, (i,))
        return
    whole = Tableau(rule.a.tolist(), rule.b.tolist(), rule.c.tolist())
    for place in ((i, j) for i in range(len(rule.b)) for j in range(i)):
        yield rule.a[place], partial(edited, whole, "rows", place)
        if rule.a[place]:  # and where the times are worked out from the shares
            yield rule.a[place], partial(edited, replace(whole, times=()), "rows", place)
    for i in range(len(rule.b)):
        yield rule.b[i], partial(edited, whole, "weights", (i,))
        yield rule.c[i], partial(edited, whole, "times", (i,))


def _edited_formula(rule: Formulas, i: int, flat: Floats, j: int, value: float) -> Formulas:
    *values, gamma = _with(flat, (j,), value)
    count = len(rule.each[i].alpha)
    formula = replace(rule.each[i], alpha=values[:count], beta=values[count:], gamma=gamma)
    return Formulas([*rule.each[:i], formula, *rule.each[i + 1 :]])


def _misplaced(rule: Rule) -> Iterator[Rule]:
    """One slip that changes several coefficients: the wrong k, or the same time for every stage."""
    if not isinstance(rule, Tableau):
        return
    yield replace(rule, times=[0.0] * len(rule.b))
    rows = np.vstack([rule.a, rule.b])
    for i in range(2, len(rows)):
        for meant, used in (x for x in permutations(range(i), 2) if rows[i, x[0]]):
            moved = rows.copy()
            moved[i, used], moved[i, meant] = rows[i, used] + rows[i, meant], 0
            yield Tableau(moved[:-1].tolist(), moved[-1].tolist(), rule.c.tolist())


def _differences(rule: Rule, known: Known) -> list[Difference]:
    other = known.rule
    if isinstance(rule, Tableau):
        return tableaus.differences(rule, known)
    if isinstance(rule, Formulas) and isinstance(other, Formulas):
        pairs = zip(recurrences.named(rule), other.each, strict=True)
        return differing(
            x for (ours, whose), y in pairs for x in recurrences.compared(ours, y, whose)
        )
    return differing(
        Difference(f"{kind[:-1]} {i}", "as a share of h", x, y, kind)
        for kind in ("kicks", "drifts")
        for i, (x, y) in enumerate(
            ((x, y) for x, y in zip(getattr(rule, kind), getattr(other, kind), strict=True) if y), 1
        )
    )
