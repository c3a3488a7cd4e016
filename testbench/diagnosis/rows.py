"""What a user's tables give away about the solver that wrote them."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR, MIN_RUNS
from testbench.base.arrays import Floats
from testbench.contracts import Defect, Evidence, Judgement, Note, Obstacle
from testbench.diagnosis import tableaus
from testbench.diagnosis.differences import ROUNDED_TOLERANCE
from testbench.diagnosis.local_errors import Intervals, TabulatedRun, have_usual_length
from testbench.diagnosis.matching import Match, find_matches, fits_other_run
from testbench.diagnosis.multiples import describe_multiple
from testbench.diagnosis.terms import explain_leading_error, is_above_noise
from testbench.methods.multistep import MultistepScheme
from testbench.methods.nystrom import Nystrom
from testbench.methods.rules import Splitting, Tableau
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import rows as row_sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.ode.reference.reference import Reference

INITIAL_VALUE_TOLERANCE = 1e-5
"""Initial values that are typed with six digits are this near to the case's."""
MAX_MATCHED_RUNS = 4
"""A method is sought in this many runs, from the coarse end, where they tell most about it."""
MAX_PYTHON_OPERATIONS = 1e5
"""A search takes 10⁵ calls, so a Python model gets one, or none if a call takes this many ns."""
EARLY_ROWS = 10
"""This many rows count as the start of a run, which is more than any starter takes."""
DOMINANCE_FACTOR = 5
"""The error is made at the start if that adds this many times as much as the rest of the run."""


def diagnose(
    judgement: Judgement, runs: dict[float, TabulatedRun], reference: Reference, fixed_steps: bool
) -> list[Evidence]:
    """Return the method that the rows follow, and the cause of any failure.

    `runs` are keyed by their step if they have `fixed_steps`, and otherwise by their tolerance.
    """
    evidence: list[Evidence] = []
    levels = judgement.levels
    used = [level.h for level in levels if level.used]
    unsteady = sum(level.trusted and not level.used for level in levels[2:])
    if _has_resets(reference) and len(used) == MIN_RUNS and unsteady > 1 and fixed_steps:
        message = row_sentences.lined_up_by_luck()
        evidence.append(
            Obstacle("not-asymptotic", message, "pass" if judgement.passed else "failure")
        )
    if not runs:
        return evidence
    complete = {h: rows for h, rows in runs.items() if np.isfinite(rows.y).all()}
    if reference.case.dae:  # methods are recognised by their steps on y′ = f
        complete = {}
    resolved = [
        level.h
        for level in levels
        if level.h in complete and level.trusted and (level.error or 1) < MAX_USABLE_ERROR
    ]
    candidates = {h: complete[h] for h in [*used[:1], *(resolved or complete)] if h in complete}
    identified = _identify_method(list(candidates.values()), fixed_steps)
    if identified:
        evidence += _method_evidence(judgement, *identified, fixed_steps)
    cause = None if judgement.passed else _explain_failure(judgement, runs, bool(identified))
    if fixed_steps and judgement.outcome != "pass" and len(levels) > 1 and not cause:
        resolved_runs = [complete[h] for h in resolved]
        cause = _blame_start(judgement, resolved_runs) or _blame_terms(judgement, resolved_runs)
    return [*evidence, Note(cause or "")]


def _has_resets(reference: Reference) -> bool:
    return len(reference.curve.segments) > 1


def _identify_method(
    runs: Sequence[TabulatedRun], fixed_steps: bool
) -> tuple[TabulatedRun, list[Match]] | None:
    """Return the first run that follows a known method, and the methods that it follows.

    A slip must fit a second run too. Without one, it counts only on a forced or nonlinear case.
    """
    count = MAX_MATCHED_RUNS if fixed_steps else 1
    if runs and not runs[0].case.portable:
        count = 1 if runs[0].case.equations.operations < MAX_PYTHON_OPERATIONS else 0
    for rows in runs[:count]:
        matches = find_matches(rows, fixed_steps)
        if not matches:
            continue
        other = next((run for run in runs if run is not rows), None)
        dependence = rows.case.dependence
        if other:
            matches = [
                match for match in matches if not match.differences or fits_other_run(match, other)
            ]
        elif not (dependence.forced or dependence.nonlinear):
            matches = [match for match in matches if not match.differences]
        return (rows, matches) if matches else None
    return None


def _method_evidence(
    judgement: Judgement, rows: TabulatedRun, matches: Sequence[Match], fixed_steps: bool
) -> list[Evidence]:
    """Name the method that the rows follow, and hold its order against the claim."""
    best = matches[0]
    is_single_run = len(judgement.levels) == 1
    dt = _even_step(rows, best.steps_per_row) if fixed_steps and is_single_run else None
    message = row_sentences.identified(
        _describe(best),
        multistep=isinstance(best.known.rule, MultistepScheme),
        dt=dt,
        steps_per_row=best.steps_per_row,
        alternative=_describe(matches[1]) if len(matches) > 1 else None,
    )
    facts = {"identified": None if best.differences else best.known.name, "dt": dt}
    evidence: list[Evidence] = [Note(message, facts), Note(_remark_on(best))]
    if is_single_run:
        return evidence

    order = max(map(_order_of_match, matches))
    claimed = judgement.expected_order if fixed_steps else None
    if best.differences and order < (claimed or 1) and judgement.outcome != "fail":
        message = coefficient_sentences.wrong_coefficients(order, claimed or 1)
        evidence.append(Defect("wrong-coefficients", message, order))
    elif fixed_steps and order < (claimed or round(judgement.order or 0)):
        message = row_sentences.order_not_shown(order)
        evidence.append(Obstacle("not-asymptotic", message, blocks="pass"))
    return evidence


def _even_step(rows: TabulatedRun, steps_per_row: int) -> float | None:
    """Return the solver's step to ten digits, or None unless most rows are evenly spaced."""
    lengths = np.abs(np.diff(rows.t))
    if np.mean(have_usual_length(lengths)) > 0.5:
        return float(f"{np.median(lengths) / steps_per_row:.10g}")
    return None


def _describe(match: Match) -> str:
    return row_sentences.describe_method(match.known.title, match.differences)


def _remark_on(match: Match) -> str:
    """Return the known method's own remark, or advice if only its stage times are wrong."""
    if not match.differences:
        return match.known.remark
    if all(difference.label.kind == "times" for difference in match.differences):
        return row_sentences.wrong_stage_times()
    return ""


def _order_of_match(match: Match) -> int:
    """Return the order of the matched method, with its slip if it has one."""
    rule = match.edited_rule
    if rule is None:
        return match.known.order
    if isinstance(rule, Tableau):
        return tableaus.order_of(rule)
    if isinstance(rule, Splitting):
        return Nystrom.from_rule(rule).order(ROUNDED_TOLERANCE)
    return rule.order(ROUNDED_TOLERANCE)


def _explain_failure(
    judgement: Judgement, runs: dict[float, TabulatedRun], is_identified: bool
) -> str | None:
    """Return a cause that lies outside the method: the digits, the start, a factor or events."""
    if judgement.reason == "too-few-digits":
        return row_sentences.too_few_digits()
    if judgement.reason == "single-precision":
        return row_sentences.single_precision()
    finest = runs[min(runs)]
    case, reference = finest.case, finest.reference
    multiple = _explain_as_multiple([runs[h] for h in sorted(runs, reverse=True)[-2:]])
    start = finest.y[:, 0]
    is_wrong = np.abs(start - case.initial) > INITIAL_VALUE_TOLERANCE * reference.numerical.scale
    if finest.t[0] == case.span[0] and is_wrong.any():
        i = is_wrong.argmax()
        wrong_start = row_sentences.wrong_start(case.states[i], start[i], case.initial[i])
        return paragraph([wrong_start, multiple])
    if multiple:
        return multiple
    if _has_resets(reference) and len(judgement.levels) > 1:
        return row_sentences.unlocated_events()
    errors = [level.error or math.inf for level in judgement.levels[-3:]]
    stays_large = len(errors) == 3 and MAX_USABLE_ERROR < max(errors) < 1.1 * min(errors)
    if not is_identified and (stays_large or judgement.reason == "error-stalls"):
        return row_sentences.another_problem()
    return None


def _explain_as_multiple(runs: Sequence[TabulatedRun]) -> str | None:
    """Return a sentence if one factor on the exact solution gives all the tables' states."""
    reference = runs[-1].reference
    if _has_resets(reference):
        return None
    present = np.flatnonzero(np.isfinite(runs[-1].y).all(axis=1))
    scale = runs[-1].scale_column
    errors_and_solutions = []
    for rows in runs:
        exact = reference.curve.at(rows.t)
        error = (rows.y - exact) / scale
        errors_and_solutions.append((error[present].ravel(), (exact / scale)[present].ravel()))
    name = reference.case.states[present[0]] if len(present) == 1 else "y"
    return describe_multiple(name, errors_and_solutions) or None


class _ErrorSplit(NamedTuple):
    """A run's local errors, parted into those at its start and the rest."""

    early: Floats
    """The error that each early interval adds."""
    late: float
    """The error that all the later intervals add together."""
    intervals: int
    """The number of intervals in the run."""


def _split_errors(rows: TabulatedRun) -> _ErrorSplit | None:
    """Return the split, or None if the run is too short or its local errors are not finite."""
    intervals = len(rows.t) - 1
    early_count = min(EARLY_ROWS, intervals // 3)
    later = rows.pick_intervals(early_count) if early_count else None
    if not later:
        return None
    early = np.abs(Intervals(rows, np.arange(early_count)).local_errors).max(axis=0)
    mean_later_error = float(np.abs(later.local_errors).max(axis=0)[1:].mean())
    late = mean_later_error * (intervals - early_count)
    return _ErrorSplit(early, late, intervals) if np.isfinite([*early, late]).all() else None


def _blame_start(judgement: Judgement, runs: Sequence[TabulatedRun]) -> str | None:
    """Return a sentence if the two finest runs make most of their error in their first steps."""
    with np.errstate(all="ignore"):
        splits = list(filter(None, map(_split_errors, runs)))
    if len(splits) < 2:
        return None
    if not all(split.early.sum() > DOMINANCE_FACTOR * split.late for split in splits[-2:]):
        return None
    finest = splits[-1]
    is_large = finest.early > finest.early.max() / DOMINANCE_FACTOR**2
    early_rows = int(np.flatnonzero(is_large)[-1]) + 1
    # One row may hide any number of steps.
    has_row_per_step = finest.intervals > 0.9 * judgement.levels[-1].steps
    steps = early_rows if has_row_per_step or early_rows > 1 else None

    measurable = [
        split
        for split in splits
        if 3 * EARLY_ROWS <= split.intervals < split.late / runs[-1].noise / 100
    ]
    later_order = None
    if len(measurable) >= 2:
        coarse, fine = measurable[-2:]
        refinement = fine.intervals / coarse.intervals
        later_order = math.log(coarse.late / fine.late) / math.log(refinement)
    return row_sentences.error_made_at_start(steps, later_order)


def _blame_terms(judgement: Judgement, runs: Sequence[TabulatedRun]) -> str | None:
    """Say which problems would show too low an order, if two runs agree on that."""
    if not (judgement.verdict == "lower" and judgement.order):
        return None
    picked = (rows.pick_intervals(EARLY_ROWS) for rows in reversed(runs))
    usable = (intervals for intervals in picked if intervals and is_above_noise(intervals))
    order = round(judgement.order)
    explanations = [explain_leading_error(intervals, order) for intervals in islice(usable, 2)]
    if len(explanations) == 2 and explanations[0] == explanations[1]:
        return explanations[0]
    return None
