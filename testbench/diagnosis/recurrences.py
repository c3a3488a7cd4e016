"""Recovering a multistep solver's formulas from one run, and saying where they go wrong.

On a problem whose slope changes wildly from step to step, only the true coefficients lead from the
earlier rows to the next. The first steps are left out, since a starter takes those.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product, zip_longest

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import (
    ROUNDED_TOLERANCE,
    are_only_rounded,
    coefficient_table,
    edit_distance,
    mistyped,
    significant,
    simplest_within,
)
from testbench.diagnosis.probing import IMPLICIT_STEP_TOLERANCE, StopProbe
from testbench.methods.known import KNOWN_METHODS, KnownMethod
from testbench.methods.multistep import FORMULAS, Formula, MultistepScheme
from testbench.methods.rules import Tableau
from testbench.methods.user_rules import StepFunction
from testbench.results.exhibits import Table
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences.coefficients import Difference, FormulaRole
from testbench.sentences.phrases import paragraph
from testbench.solvers.ode.user_code import Rhs, StepFailed

MAX_FORMULA_STEPS = 7
"""A formula that is sought uses at most this many earlier rows."""
MAX_CORRECTIONS = 3
"""A predictor–corrector method that is sought corrects at most this many times a step."""
PROBE_STEPS = 56
"""The run to which formulas are fitted has this many steps."""
STARTER_STEPS = 10
"""This many of its first steps are left to the starter."""
MAX_PROBE_CALLS = 1000 * PROBE_STEPS
"""The run is stopped after this many calls of f."""
PROBE_START = 0.5
"""The run starts at this time, which like its step is exact in binary."""
PROBE_STEP = 0.25
"""The step is exact in binary, so that runs of any length share their first rows."""
PROBE_INITIAL_VALUE = 0.8
"""The run's one state starts from this value."""
FIT_TOLERANCE = 1e-8
"""A formula may leave this residual, since an implicit one holds only as well as it is solved."""
CONFIRMING_SHIFTS = (0.01, 0.02, 0.03, 0.04)
"""The problem's state is shifted by each of these in turn, until a second run gives formulas."""
COEFFICIENT_MARGIN = 100
"""A coefficient may be this many times as far off as the fit is."""


def _rough_in_time(t: float, y: Floats) -> Floats:
    """Return a slope that jumps about with t. It is mild in y, so that iterations converge."""
    return np.sin(5 * t * t) + np.sin(y + 7 * t * t) / 3


def _rough_in_state(t: float, y: Floats) -> Floats:
    """Return a slope that jumps about with y, and does not depend on t."""
    return np.sin(37 * y) + np.cos(59 * y) / 2


@dataclass(frozen=True)
class RecoveredMultistep:
    """A multistep solver's own formulas, with the method of its first step if that is known."""

    rule: MultistepScheme
    starter: KnownMethod | None
    timing_fault: str | None
    """A sentence about a wrong time that the solver gives f, if it gives one."""

    @cached_property
    def order(self) -> int:
        """The order of a run. A starter's few steps may have one order less than the rest."""
        own = self.rule.order(ROUNDED_TOLERANCE)
        return min(own, self.starter.order + 1) if self.starter else own

    @cached_property
    def nearest(self) -> list[tuple[str, list[Difference]]]:
        """For each formula, the title of the nearest known one and how it differs."""
        return [_nearest_formula(formula, role) for formula, role in with_roles(self.rule)]

    @property
    def _title(self) -> str:
        return coefficient_sentences.multistep_title([title for title, _ in self.nearest])

    @property
    def _differences(self) -> list[Difference]:
        """The differences of all the formulas, with those of a repeated corrector given once."""
        every = [difference for _, differences in self.nearest for difference in differences]
        return list(dict.fromkeys(every))

    @property
    def intended(self) -> KnownMethod | None:
        """The known method that the solver is evidently meant to be, if there is one."""
        rule = MultistepScheme([FORMULAS[title] for title, _ in self.nearest])
        if rule.steps <= 1:  # nobody writes a starter for a method that needs none
            return None
        slips = {(slip.label.name, slip.actual) for slip in mistyped(self._differences)}
        if len(slips) <= min(2, rule.steps - 1) and rule.order():
            return KnownMethod(self._title, rule.order(), rule)
        return None

    def explain(self, expected: float) -> str:
        """Say which method this is and, if it lacks the expected order, what is at fault."""
        own_order = self.rule.order(ROUNDED_TOLERANCE)
        differences = self._differences
        if not differences:
            sentences = [coefficient_sentences.same_formulas(self._title, own_order, expected)]
            if self.rule.steps == 1:
                sentences.append(coefficient_sentences.history_unused())
        elif are_only_rounded(differences):
            sentences = [coefficient_sentences.rounded_formulas(self._title, differences[0])]
        elif own_order >= expected:
            sentences = [coefficient_sentences.other_formulas(self.rule.steps, own_order)]
        else:
            sentences = [coefficient_sentences.nearest_formulas_but(self._title, differences)]
            sentences += self._explain_failures(expected)
        if self.starter and self.order < min(own_order, expected):
            title = self.starter.title
            sentences.append(
                coefficient_sentences.starter_limits_order(title, self.order, own_order - 1)
            )
        elif self.starter:
            sentences.append(coefficient_sentences.starter(self.starter.title))
        return paragraph([*sentences, self.timing_fault])

    def _explain_failures(self, expected: float) -> Iterator[str]:
        """Yield the first order condition that a slip breaks, and any lack of zero-stability."""
        formulas = zip(with_roles(self.rule), self.nearest, strict=True)
        for (formula, role), (_, differences) in formulas:
            failure = formula.failure(ROUNDED_TOLERANCE) if differences else None
            if failure and failure.order <= expected:
                yield coefficient_sentences.formula_fails(role, str(failure))
                break
        if not self.rule.formulas[-1].zero_stable:
            yield coefficient_sentences.not_zero_stable()

    def table(self, expected: float) -> Table:
        """Return the coefficients, with the wrong ones marked if the expected order is missed."""
        differences = self._differences if self.rule.order(ROUNDED_TOLERANCE) < expected else []
        values = {
            coefficient.label: coefficient.actual
            for formula, role in with_roles(self.rule)
            for coefficient in compare_formulas(formula, formula, role)
        }
        for difference in differences:  # a coefficient that is wrongly 0 needs a row too
            values.setdefault(difference.label, difference.actual)
        compared_with = self._title if differences else None
        caption = coefficient_sentences.table_caption("multistep", compared_with)
        return coefficient_table(caption, list(values.items()), differences)


def with_roles(rule: MultistepScheme) -> list[tuple[Formula, FormulaRole]]:
    """Return each of a method's formulas with the part that it has."""
    first, *correctors = rule.formulas
    if not correctors:
        return [(first, "sole")]
    return [(first, "predictor"), *((formula, "corrector") for formula in correctors)]


def compare_formulas(formula: Formula, other: Formula, role: FormulaRole) -> list[Difference]:
    """Return each coefficient of a formula beside the other's, unless both are 0."""
    comparisons = []
    for lag, values in enumerate(zip_longest(formula.alpha, other.alpha, fillvalue=0)):
        comparisons.append(Difference(coefficient_sentences.past_state_label(role, lag), *values))
    for lag, values in enumerate(zip_longest(formula.beta, other.beta, fillvalue=0)):
        comparisons.append(Difference(coefficient_sentences.past_slope_label(role, lag), *values))
    label = coefficient_sentences.new_slope_label(role)
    comparisons.append(Difference(label, formula.gamma, other.gamma))
    return [comparison for comparison in comparisons if comparison.actual or comparison.expected]


def _nearest_formula(formula: Formula, role: FormulaRole) -> tuple[str, list[Difference]]:
    """Return the title of the known formula that the fewest edits would give, and those edits."""
    is_implicit = bool(formula.gamma) or role == "corrector"
    candidates = [
        (title, significant(compare_formulas(formula, other, role)))
        for title, other in FORMULAS.items()
        if bool(other.gamma) == is_implicit
    ]
    return min(candidates, key=lambda candidate: edit_distance(candidate[1]))


@dataclass(frozen=True)
class _ProbeRun:
    """A run on one equation, with all of its calls of f."""

    t: Floats
    y: Floats
    calls: Floats
    """A row for each call of f, with its time, its state and its slope."""

    @cached_property
    def stage_calls(self) -> Floats:
        """The calls at a state that is no row: predictions, or a starter's stages."""
        return self.calls[~np.isin(self.calls[:, 1], self.y)]


def _record_run(rule: StepFunction, rhs: Rhs, steps: int) -> _ProbeRun:
    calls: list[list[float]] = []

    def f(t: float, y: Floats) -> Floats:
        slope = rhs(t, np.asarray(y, float))
        if len(calls) > MAX_PROBE_CALLS:
            raise StopProbe
        calls.append([t, *np.ravel(y), *np.ravel(slope)])
        return slope

    t, y = rule.march(f, PROBE_START, np.array([PROBE_INITIAL_VALUE]), PROBE_STEP, steps)
    return _ProbeRun(t, y[:, 0], np.array(calls).reshape(-1, 3))


def _run_with_all_rows(rule: StepFunction, rhs: Rhs) -> tuple[_ProbeRun, int]:
    """Return a run with every row that the fit needs, and the number of predictions in a step."""
    run = _record_run(rule, rhs, PROBE_STEPS)
    shorter = _record_run(rule, rhs, PROBE_STEPS - 1)
    if len(run.t) < PROBE_STEPS / 2:  # it returns only its last state, so each row takes a run
        y = np.full(PROBE_STEPS + 1, np.nan)
        y[0] = PROBE_INITIAL_VALUE
        for steps in range(STARTER_STEPS - MAX_FORMULA_STEPS, PROBE_STEPS + 1):
            y[steps] = _record_run(rule, rhs, steps).y[-1]
        with suppress(StepFailed):
            y[1] = _record_run(rule, rhs, 1).y[-1]
        run = _ProbeRun(PROBE_START + PROBE_STEP * np.arange(PROBE_STEPS + 1), y, run.calls)
        shorter = _ProbeRun(run.t, y, shorter.calls)
    return run, len(run.stage_calls) - len(shorter.stage_calls)


def _fit_formula(
    target: Floats, y: Floats, slopes: Floats, new_slopes: Floats | None
) -> Formula | None:
    """Return the shortest formula that gives `target`, by least squares, or None if none does.

    `target` and `new_slopes` have an entry for each of the run's last steps. The latter stand for
    f[n+1], and are None for an explicit formula.
    """
    n = np.arange(len(y) - 1)[-len(target) :]
    weights = 1 / np.maximum(1, np.abs(y[n]))  # a faulty formula may be unstable
    # A predictor can be shortened by adding its corrector to it, so there Adams's form goes first.
    forms = list(product([True, False], range(1, MAX_FORMULA_STEPS + 1)))
    if new_slopes is not None:
        forms.sort(key=lambda form: form[1])
    for is_adams, steps in forms:
        states = [] if is_adams else [y[n - lag] for lag in range(steps)]
        columns = [*states, *(PROBE_STEP * slopes[n - lag] for lag in range(steps))]
        if new_slopes is not None:
            columns.append(PROBE_STEP * new_slopes)
        matrix = np.array(columns).T * weights[:, None]
        right_side = (target - y[n] if is_adams else target) * weights
        if not (np.isfinite(matrix).all() and np.isfinite(right_side).all()):
            continue
        solution, _, rank, singular_values = np.linalg.lstsq(matrix, right_side)
        residual = float(np.abs(matrix @ solution - right_side).max())
        conditioning = min(1, singular_values[-1])
        if residual <= FIT_TOLERANCE * conditioning and rank == len(columns):
            precision = COEFFICIENT_MARGIN * max(residual, 1e-16) / conditioning
            values = [simplest_within(value, precision) for value in solution.tolist()]
            gamma = 0 if new_slopes is None else values.pop()
            alpha = values[: len(states)] or [1]
            beta = values[len(states) :]
            return Formula(np.trim_zeros(alpha, "b"), np.trim_zeros(beta, "b"), gamma)
    return None


def _fit_formulas(run: _ProbeRun, rhs: Rhs, predictions: int) -> list[Formula] | None:
    """Return one formula that gives the run's rows, or else a predictor and its correctors."""
    slopes = np.array([*map(rhs, run.t, run.y)])
    steps = len(run.y) - 1 - STARTER_STEPS
    if sole := _fit_formula(run.y[-steps:], run.y, slopes, slopes[-steps:]):
        return [sole]
    if not 0 < predictions <= MAX_CORRECTIONS or len(run.stage_calls) < predictions * steps:
        return None
    calls = run.stage_calls[-predictions * steps :].reshape(steps, predictions, 3)
    _, predicted_states, predicted_slopes = calls.T
    # The slope that is kept may be that at the prediction, which saves a call.
    kept_slopes = np.append(np.full(STARTER_STEPS + 1, np.nan), predicted_slopes[-1])
    for history, skipped in (slopes, 0), (kept_slopes, MAX_FORMULA_STEPS):
        targets = [*predicted_states[:, skipped:], run.y[skipped - steps :]]
        newest = [None, *predicted_slopes[:, skipped:]]
        formulas = [
            _fit_formula(target, run.y, history, new_slopes)
            for target, new_slopes in zip(targets, newest, strict=True)
        ]
        if all(formulas):
            return [formula for formula in formulas if formula]
    return None


def _depends_on_problem(rule: StepFunction, rhs: Rhs, formulas: Sequence[Formula]) -> bool:
    """Return whether another problem gives other formulas, as a Jacobian that is kept makes it."""
    for shift in CONFIRMING_SHIFTS:

        def shifted(t: float, y: Floats, shift: float = shift) -> Floats:
            return rhs(t, y + shift)

        run, predictions = _run_with_all_rows(rule, shifted)
        if others := _fit_formulas(run, shifted, predictions):
            pairs = zip(formulas, others, strict=False)
            return any(mistyped(compare_formulas(*pair, "sole")) for pair in pairs)
    return False


def _find_timing_fault(run: _ProbeRun, predictions: int, check_history: bool) -> str | None:
    """Return a sentence if the solver gives f a row, or a prediction, with the wrong time."""
    if check_history:
        for t, y, _ in run.calls[-2 * MAX_FORMULA_STEPS :]:
            for row in np.flatnonzero(run.y == y)[:1]:
                offset = (t - run.t[row]) / PROBE_STEP
                if abs(offset) > ROUNDED_TOLERANCE:
                    return coefficient_sentences.mistimed_history(offset)
    if predictions:
        for t in run.stage_calls[-predictions:, 0]:
            offset = (t - run.t[-2]) / PROBE_STEP
            if abs(offset) > 1 + ROUNDED_TOLERANCE or abs(offset) < 1 - ROUNDED_TOLERANCE:
                return coefficient_sentences.mistimed_prediction(offset)
    return None


def _identify_starter(run: _ProbeRun, rhs: Rhs) -> KnownMethod | None:
    """Return the known Runge–Kutta method that gives the run's first step, if there is one."""
    for known in KNOWN_METHODS:
        if isinstance(known.rule, Tableau):
            first_row = known.step(rhs, run.t[0], run.y[:1], PROBE_STEP, {})[0]
            if abs(first_row - run.y[1]) < IMPLICIT_STEP_TOLERANCE / 100:
                return known
    return None


def _may_be_hybrid(formulas: Sequence[Formula], is_mistimed: bool, uses_time: bool) -> bool:
    """Return whether the predictor may aim inside the step, as a hybrid method's does.

    The order conditions that are used here do not apply to such a method.
    """
    predictor = formulas[0]
    if len(formulas) == 1 or predictor.order(ROUNDED_TOLERANCE) > 0:
        return False
    if uses_time:
        return is_mistimed
    _, differences = _nearest_formula(predictor, "predictor")
    has_one_slip = len(differences) == 1 and predictor.steps > 1
    return not has_one_slip


def recover_recurrence(rule: StepFunction) -> RecoveredMultistep | None:
    """Return a solver's multistep formulas, or None if no such formulas give its rows."""
    if rule.needs.mechanical:
        return None
    uses_time = not rule.needs.autonomous
    for rhs in [_rough_in_time, _rough_in_state] if uses_time else [_rough_in_state]:
        with suppress(StopProbe, StepFailed, InputError, ValueError, IndexError):
            run, predictions = _run_with_all_rows(rule, rhs)
            formulas = _fit_formulas(run, rhs, predictions)
            if not formulas or _depends_on_problem(rule, rhs, formulas):
                continue
            fault = None
            if uses_time:
                fault = _find_timing_fault(run, len(formulas) - 1, rhs is _rough_in_state)
            if not _may_be_hybrid(formulas, fault is not None, uses_time):
                return RecoveredMultistep(
                    MultistepScheme(formulas), _identify_starter(run, rhs), fault
                )
    return None
