"""Finding the known method that leads from each row of a table to the next, with up to one slip."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any, Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis import recurrences, tableaus
from testbench.diagnosis.differences import significant, simplest_within
from testbench.diagnosis.local_errors import (
    MAX_ERROR,
    MIN_NOISE,
    Intervals,
    TabulatedRun,
    typical_size,
)
from testbench.methods.known import KNOWN_METHODS, KNOWN_MULTISTEP, KnownMethod
from testbench.methods.multistep import MultistepScheme
from testbench.methods.rules import Splitting, Tableau
from testbench.sentences.coefficients import Difference, format_coefficient, substep_label

MIN_IMPROVEMENT = 300
"""A method is named if the rows are this many times nearer to its steps than to the true ones."""
NOISE_MARGIN = 30
"""Rows count as reproduced if they are matched to within this many times their rounding."""
MIN_ALIGNMENT = 0.9
"""From this cosine between a method's errors and the rows', more steps are worth trying."""
MAX_STAGES_PER_ROW = 4000
"""The search for the number of steps between two rows stops at this many stages."""
MAX_GUESS_OPERATIONS = 2e8
"""With a model in Python it stops sooner, where one guess takes this many nanoseconds."""
MAX_STEP_GUESSES = 8
"""That search tries at most this many numbers of steps."""
MAX_UNALIGNED_STEPS = 8
"""A method whose errors do not point the way of the rows' is tried up to this many steps."""
MAX_ASYMPTOTIC_ERROR = 1e-2
"""A larger error over an interval is too coarse to estimate the number of steps from."""
HISTORY_ROWS = 7
"""A multistep method is tried from this row on, which leaves it a history and a starter."""
MAX_EDITED_STAGES = 7
"""Slips are not sought in a tableau with more stages, which is copied and not typed."""

MatchedRule = Tableau | Splitting | MultistepScheme
Edit = Callable[[float], MatchedRule]
"""Gives a rule in which one coefficient has the given value."""


@dataclass(frozen=True)
class Match:
    """A known method, perhaps with a slip, and how well it reproduces the rows."""

    known: KnownMethod
    mismatch: float
    """The typical distance of its steps from the rows, as a fraction of the solution's size."""
    steps_per_row: int = 1
    differences: tuple[Difference, ...] = ()
    edited_rule: MatchedRule | None = None
    """The known method with those differences, if there are any."""


@np.errstate(all="ignore")
def find_matches(rows: TabulatedRun, fixed_steps: bool) -> list[Match]:
    """Return the method that fits best, followed by those that these rows can't tell from it."""
    plain = [
        (Match(known, typical_size(_mismatch(known.rule, intervals))), intervals)
        for known, intervals in _candidates(rows, even_only=False)
    ]
    matches = [
        match
        for match, intervals in plain
        if match.mismatch < typical_size(intervals.local_errors) / MIN_IMPROVEMENT
    ]
    noise = NOISE_MARGIN * rows.noise
    if not any(match.mismatch <= noise for match in matches):
        better: list[Match] = []
        if fixed_steps and not matches and not rows.has_every_step:
            for known, intervals in _candidates(rows, even_only=True):
                if match_with_steps := _match_with_several_steps(known, intervals):
                    better.append(match_with_steps)
        if not better:
            for match, intervals in plain:
                better += _matches_with_one_slip(match, intervals)
        matches = better or matches
    best = min((match.mismatch for match in matches), default=0)
    threshold = max(10 * best, noise)
    return sorted((match for match in matches if match.mismatch <= threshold), key=_implausibility)


@np.errstate(all="ignore")
def fits_other_run(match: Match, rows: TabulatedRun) -> bool:
    """Return whether a match also reproduces another run, as far as that run can tell.

    On a linear case one slip can pass for another, but only at one step size.
    """
    rule = match.edited_rule or match.known.rule
    intervals = _intervals_for(rule, rows, even_only=False)
    return not intervals or typical_size(_mismatch(rule, intervals)) <= NOISE_MARGIN * rows.noise


def _implausibility(match: Match) -> tuple[int, int, bool]:
    """Rank matches: fewer slips come first, then simpler values, then built-in methods."""
    digits = sum(len(format_coefficient(difference.actual)) for difference in match.differences)
    return len(match.differences), digits, not match.known.name


def _is_implicit(rule: MatchedRule) -> bool:
    return getattr(rule, "implicit", False)


def _mismatch(rule: MatchedRule, intervals: Intervals, steps: int = 1) -> Floats:
    """Return how far the rows are from where the rule gets to in `steps` steps an interval."""
    rows = intervals.rows
    case = rows.case
    h = intervals.lengths / steps
    if not isinstance(rule, MultistepScheme):
        method = KnownMethod("", 0, rule)
        velocity_of = case.equations.velocity_of if isinstance(rule, Splitting) else {}
        y = intervals.y
        for i in range(steps):
            y = method.step(case.rhs, intervals.t + i * h, y, h, velocity_of)
        return intervals.mismatch(y)
    if steps == 1:
        past = [rows.y[:, intervals.starts - lag] for lag in range(rule.steps)]
    else:  # the steps before a row were not saved, but each added its share of the error
        nearby_error = (intervals.local_errors + intervals.preceding.local_errors) / 2
        error_per_step = nearby_error * rows.scale_column / steps
        past = [intervals.flow(-lag * h, 1) - lag * error_per_step for lag in range(rule.steps)]
    return intervals.mismatch(rule.march(case.rhs, intervals.t, past, h, steps))


def _intervals_for(rule: MatchedRule, rows: TabulatedRun, even_only: bool) -> Intervals | None:
    """Return the intervals to try a rule on. A multistep rule needs even ones, with a history."""
    if isinstance(rule, MultistepScheme):
        return rows.pick_intervals(HISTORY_ROWS, even_only=True)
    return rows.pick_intervals(0, even_only)


def _candidates(rows: TabulatedRun, even_only: bool) -> Iterator[tuple[KnownMethod, Intervals]]:
    """Yield each method that the rows can test, with its intervals. Explicit ones are likelier."""
    has_velocities = bool(rows.case.equations.velocity_of)
    for known in sorted(
        [*KNOWN_METHODS, *KNOWN_MULTISTEP], key=lambda known: _is_implicit(known.rule)
    ):
        if isinstance(known.rule, Splitting) and not has_velocities:
            continue
        intervals = _intervals_for(known.rule, rows, even_only)
        if not intervals:
            continue
        if MIN_IMPROVEMENT * MIN_NOISE < typical_size(intervals.local_errors) < MAX_ERROR:
            yield known, intervals


def _match_with_several_steps(known: KnownMethod, intervals: Intervals) -> Match | None:
    """Return a match if some number of the method's steps leads from each row to the next."""
    mismatches = _search_step_counts(known, intervals)
    if not mismatches:
        return None
    steps = min(mismatches, key=mismatches.__getitem__)
    mismatch = mismatches[steps]
    rows = intervals.rows
    error = typical_size(intervals.local_errors)
    if isinstance(known.rule, MultistepScheme) and rows.case.dependence.nonlinear:
        # A multistep method's history is only estimated, and its error has a shape of its own.
        improvement = MIN_IMPROVEMENT
    else:
        # Some number of steps gives any method about the right error, so the bar rises with them.
        improvement = MIN_IMPROVEMENT * steps
    fits = mismatch < error / improvement
    is_exact = mismatch < min(error / MIN_IMPROVEMENT, 3 * rows.noise)
    return Match(known, mismatch, steps) if fits or is_exact else None


def _search_step_counts(known: KnownMethod, intervals: Intervals) -> dict[int, float]:
    """Return the mismatch at each number of steps that was tried.

    A method's error falls as steps^(−order), which tells how many it needs to have the rows' error.
    """
    row_errors = intervals.local_errors
    cost = len(known.rule.b) if isinstance(known.rule, Tableau) else 2
    if _is_implicit(known.rule):
        cost *= 6
    operations = len(intervals.starts) * intervals.rows.case.equations.operations
    max_stages = min(MAX_STAGES_PER_ROW, MAX_GUESS_OPERATIONS / max(operations, 1))
    mismatches: dict[int, float] = {}
    steps = 2
    while (
        1 < steps <= max_stages / cost
        and steps not in mismatches
        and len(mismatches) < MAX_STEP_GUESSES
    ):
        mismatch = _mismatch(known.rule, intervals, steps)
        mismatches[steps] = typical_size(mismatch)
        method_errors = row_errors - mismatch
        ratio = min(typical_size(method_errors) / typical_size(row_errors), MAX_ERROR)
        guess = round(steps * ratio ** (1 / known.order))
        norms = np.linalg.norm(method_errors) * np.linalg.norm(row_errors)
        cosine = np.sum(method_errors * row_errors) / norms
        if typical_size(method_errors) > MAX_ASYMPTOTIC_ERROR:
            steps *= 4
        elif cosine > MIN_ALIGNMENT:
            steps = guess
        else:  # with few steps its error need not have the direction of its leading term
            steps = max(steps, min(guess, MAX_UNALIGNED_STEPS))
    return mismatches


def _matches_with_one_slip(plain: Match, intervals: Intervals) -> Iterator[Match]:
    """Yield each single change to a known method with which it reproduces the rows."""
    known = plain.known
    noise = NOISE_MARGIN * intervals.rows.noise
    is_long = isinstance(known.rule, Tableau) and len(known.rule.b) > MAX_EDITED_STAGES
    if _is_implicit(known.rule) or is_long:
        return
    if min(plain.mismatch, typical_size(intervals.local_errors)) < MIN_IMPROVEMENT * noise:
        return

    def mismatch_of(rule: MatchedRule) -> Floats:
        return np.nan_to_num(_mismatch(rule, intervals))

    unedited = mismatch_of(known.rule)
    fitted = [
        _fit_coefficient(edit, value, mismatch_of, unedited, noise)
        for value, edit in _single_edits(known.rule)
    ]
    for rule in [*filter(None, fitted), *_compound_slips(known.rule)]:
        mismatch = typical_size(mismatch_of(rule))
        if mismatch <= noise:
            yield Match(known, mismatch, 1, tuple(_differences(rule, known)), rule)


def _fit_coefficient(
    edit: Edit,
    last_value: float,
    mismatch_of: Callable[[MatchedRule], Floats],
    last_mismatch: Floats,
    noise: float,
) -> MatchedRule | None:
    """Fit one coefficient by the secant method, from a value whose mismatch is known.

    Return None as soon as an iteration fails to halve the mismatch.
    """
    value = last_value + 0.01
    mismatch = mismatch_of(edit(value))
    while typical_size(mismatch) > noise:
        slope = (mismatch - last_mismatch) / (value - last_value)
        target = min(typical_size(mismatch), typical_size(last_mismatch)) / 2
        last_value, last_mismatch = value, mismatch
        value -= float(np.median((slope * mismatch).sum(axis=0) / (slope * slope).sum(axis=0)))
        if not abs(value) < 100:
            return None
        mismatch = mismatch_of(edit(value))
        if not typical_size(mismatch) < target:
            return None
    for digits in range(3, 15):
        simpler = edit(simplest_within(value, 10.0**-digits))
        if typical_size(mismatch_of(simpler)) <= noise:
            return simpler
    return edit(value)


def _with_entry(values: Floats, index: tuple[int, ...], value: float) -> list[Any]:
    """Return a vector or a matrix as lists, with one entry replaced."""
    changed = np.array(values, float)
    changed[index] = value
    return changed.tolist()


def _with_coefficient(
    rule: Tableau | Splitting, field: str, index: tuple[int, ...], value: float
) -> MatchedRule:
    """Return the rule with one entry of one of its fields replaced."""
    changes: dict[str, Any] = {field: _with_entry(getattr(rule, field), index, value)}
    return replace(rule, **changes)


def _with_formula_coefficient(
    rule: MultistepScheme, position: int, coefficients: Floats, index: int, value: float
) -> MultistepScheme:
    """Return the rule with one of a formula's `coefficients`, which are α, β and γ, replaced."""
    *values, gamma = _with_entry(coefficients, (index,), value)
    alphas = len(rule.formulas[position].alpha)
    formula = replace(
        rule.formulas[position], alpha=values[:alphas], beta=values[alphas:], gamma=gamma
    )
    return MultistepScheme([*rule.formulas[:position], formula, *rule.formulas[position + 1 :]])


def _single_edits(rule: MatchedRule) -> Iterator[tuple[float, Edit]]:
    """Yield each coefficient that could be mistyped, with a function that replaces it."""
    if isinstance(rule, MultistepScheme):
        for position, formula in enumerate(rule.formulas):
            values = np.array([*formula.alpha, *formula.beta, formula.gamma])
            for i in np.flatnonzero(values).tolist():
                yield values[i], partial(_with_formula_coefficient, rule, position, values, i)
        return
    if isinstance(rule, Splitting):
        for field in ("kicks", "drifts"):
            for i in np.flatnonzero(getattr(rule, field)).tolist():
                yield getattr(rule, field)[i], partial(_with_coefficient, rule, field, (i,))
        return
    with_own_times = Tableau(rule.a.tolist(), rule.b.tolist(), rule.c.tolist())
    with_row_sums = replace(with_own_times, times=())  # for a solver that works c out from A
    for i in range(len(rule.b)):
        for j in range(i):
            yield rule.a[i, j], partial(_with_coefficient, with_own_times, "rows", (i, j))
            if rule.a[i, j]:
                yield rule.a[i, j], partial(_with_coefficient, with_row_sums, "rows", (i, j))
    for i in range(len(rule.b)):
        yield rule.b[i], partial(_with_coefficient, with_own_times, "weights", (i,))
        yield rule.c[i], partial(_with_coefficient, with_own_times, "times", (i,))


def _compound_slips(rule: MatchedRule) -> Iterator[MatchedRule]:
    """Yield tableaus in which one slip changes several coefficients.

    The slips are using the same time for every stage, and using the wrong k.
    """
    if not isinstance(rule, Tableau):
        return
    yield replace(rule, times=[0.0] * len(rule.b))
    shares = np.vstack([rule.a, rule.b])
    for i in range(2, len(shares)):
        for intended, used in permutations(range(i), 2):
            if not shares[i, intended]:
                continue
            moved = shares.copy()
            moved[i, used] += shares[i, intended]
            moved[i, intended] = 0
            yield Tableau(moved[:-1].tolist(), moved[-1].tolist(), rule.c.tolist())


def _differences(rule: MatchedRule, known: KnownMethod) -> list[Difference]:
    """Return the coefficients in which an edited rule differs from the method it was made from."""
    original = known.rule
    if isinstance(rule, Tableau):
        return tableaus.differences_from(rule, known)
    comparisons: list[Difference] = []
    if isinstance(rule, MultistepScheme):
        assert isinstance(original, MultistepScheme)
        for (formula, role), other in zip(
            recurrences.with_roles(rule), original.formulas, strict=True
        ):
            comparisons += recurrences.compare_formulas(formula, other, role)
        return significant(comparisons)
    substeps: tuple[Literal["kick", "drift"], ...] = ("kick", "drift")
    for substep in substeps:
        values = zip(getattr(rule, f"{substep}s"), getattr(original, f"{substep}s"), strict=True)
        nonzero = [(actual, expected) for actual, expected in values if expected]
        for number, (actual, expected) in enumerate(nonzero, 1):
            comparisons.append(Difference(substep_label(substep, number), actual, expected))
    return significant(comparisons)
