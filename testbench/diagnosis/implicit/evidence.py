"""What implicit, Rosenbrock and split solvers add to the verdict of the battery."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from testbench.contracts import Defect, Evidence, Fact, Note
from testbench.diagnosis.implicit import stiffness
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES, within_budget
from testbench.diagnosis.implicit.coefficients import (
    MIN_IMPROVEMENT,
    Fitted,
    Fitter,
    tableaus_with_easy_equations,
)
from testbench.diagnosis.implicit.forcing import find_forcing_fault
from testbench.diagnosis.implicit.iterations import (
    find_few_sweeps,
    find_loose_tolerance,
    iteration_tolerance,
)
from testbench.diagnosis.implicit.jacobians import find_jacobian_fault
from testbench.diagnosis.implicit.order_runs import START, Cause, OrderRuns
from testbench.diagnosis.implicit.parts import part_alone
from testbench.diagnosis.probing import recover_tableau
from testbench.diagnosis.tableaus import RecoveredTableau, nearest_method
from testbench.methods.rules import Tableau
from testbench.methods.user_rules import StepFunction
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import implicit as sentences

PROBE_FAILURES = (*SOLVER_FAILURES, ArithmeticError, np.linalg.LinAlgError)
"""A probe that the solver refuses, or whose fit breaks down, shows nothing."""


@dataclass
class Diagnosis:
    """What was found out about one solver."""

    cause: Cause | None = None
    """The confirmed cause of a lost order, or of a failure on stiff problems."""
    remarks: list[str] = field(default_factory=list)
    """Sentences that blame no one fault, such as which method the solver is."""
    facts: dict[str, Fact] = field(default_factory=dict)
    stiff_fault: str | None = None
    """A report on a stiff problem that the solver gets wrong."""
    stiff_limit: str | None = None
    """A report on one that it refuses, or is not meant for."""

    def evidence(self, expected: float | None) -> list[Evidence]:
        """Return the cause and the remarks. Only wrong coefficients are a defect by themselves."""
        evidence: list[Evidence] = [Note(facts=self.facts)]
        if cause := self.cause:
            evidence.append(Note(cause.message, {"cause": cause.code}))
            if expected and cause.order is not None:
                message = coefficient_sentences.wrong_coefficients(cause.order, expected)
                evidence.append(Defect("wrong-coefficients", message, cause.order))
        return [*evidence, *map(Note, self.remarks)]


@np.errstate(all="ignore")
def diagnose(rule: StepFunction, order: float, has_order: bool, try_stiff: bool) -> Diagnosis:
    """Examine a solver that should have `order`. The battery's runs say whether it `has_order`."""
    diagnosis = Diagnosis()
    runs = OrderRuns(within_budget(rule), order)
    if rule.tableau:
        if not has_order:
            _explain_explicit_steps(diagnosis, runs, rule.tableau)
        return diagnosis
    if rule.parts:
        alone = {
            name: within_budget(part_alone(rule, part)) for part, name in enumerate(rule.parts)
        }
        if not has_order:
            _locate_lost_order(diagnosis, runs, alone)
    else:
        alone = {"": runs.rule}
        _explain_order(diagnosis, runs, has_order)
    for part, solver in alone.items() if try_stiff else ():
        if not diagnosis.cause:
            _try_stiff_problems(diagnosis, solver, part, has_order)
    return diagnosis


@np.errstate(all="ignore")
def find_small_scale_cause(rule: StepFunction, order: float) -> Cause | None:
    """Return the cause of a failure on small solutions, if that is an iteration's tolerance."""
    return _attempt(find_loose_tolerance, OrderRuns(within_budget(rule), order))


def _attempt(find: Callable[[OrderRuns], Cause | None], runs: OrderRuns) -> Cause | None:
    try:
        return find(runs)
    except PROBE_FAILURES:
        return None


def _explain_explicit_steps(diagnosis: Diagnosis, runs: OrderRuns, tableau: Tableau) -> None:
    """Look for an implicit method that a fixed count of sweeps has made explicit."""
    known, differences = nearest_method(tableau)
    if known and not differences:
        return
    if len(set(tableau.c)) < len(tableau.c):
        diagnosis.cause = _attempt(_find_short_iteration, runs)
    if not diagnosis.cause and (found := find_few_sweeps(runs.rule, runs.order)):
        method, sweeps = found
        # With so few stages, the same steps come from one slip in an explicit method.
        is_only_reading = len(differences) != 1
        message = sentences.few_sweeps(method.title, sweeps, is_only_reading)
        if is_only_reading:
            diagnosis.cause = Cause("loose-iteration", message)
        else:
            diagnosis.remarks.append(message)


def _explain_order(diagnosis: Diagnosis, runs: OrderRuns, has_order: bool) -> None:
    """Name the method, and the cause of a lost order."""
    if not has_order:
        diagnosis.cause = _attempt(find_loose_tolerance, runs)
        diagnosis.cause = _attempt(find_jacobian_fault, runs) or diagnosis.cause
    fitted = None
    if not (runs.rule.remembers or diagnosis.cause):
        with suppress(*PROBE_FAILURES):
            fitted = next(filter(None, _fits(runs, has_order)), None)
    if isinstance(fitted, Cause):
        diagnosis.cause = fitted
    elif fitted and fitted.order < runs.order:
        diagnosis.cause = Cause(
            "stage-times" if fitted.has_only_wrong_times else "coefficients",
            fitted.explain(runs.order),
            fitted.order,
        )
    elif fitted and not (has_order and fitted.differences) and not runs.rule.intended_method:
        diagnosis.remarks.append(fitted.explain(runs.order))
    if not (has_order or diagnosis.cause):
        diagnosis.cause = _attempt(find_forcing_fault, runs)


def _fits(runs: OrderRuns, has_order: bool) -> Iterator[Fitted | Cause | None]:
    """Yield ever less simple accounts of a solver's steps, or None for each that does not hold."""
    tableaus, rosenbrock = (Fitter(runs.rule, rosenbrock) for rosenbrock in (False, True))
    for fitter in (tableaus, rosenbrock):
        # Where differences of f blur the steps, a slight slip can pass for none.
        yield fitter.one_slip(runs.order, only_slight=True)
    yield tableaus.known_method()
    if has_order:
        yield rosenbrock.known_method()
        return
    # One iteration of Newton's method looks like a Rosenbrock method with other coefficients.
    known_rosenbrock = rosenbrock.known_method()
    if not known_rosenbrock:
        yield tableaus.one_slip(runs.order)
        yield tableaus.several_slips(runs.order)
    yield _find_short_iteration(runs)
    yield known_rosenbrock
    yield rosenbrock.one_slip(runs.order)
    yield rosenbrock.several_slips(runs.order)


def _find_short_iteration(runs: OrderRuns) -> Cause | None:
    """Return a cause if a solver has a right tableau only where its equations are easy to solve."""
    rule = runs.rule
    for kind, fitted in tableaus_with_easy_equations(rule, runs.order):
        departure = Fitter(rule, rosenbrock=False).mismatch(fitted.method)
        if departure > MIN_IMPROVEMENT * fitted.mismatch and runs.loses_order(runs.general):
            title = fitted.known.title if fitted.known else None
            loose = None if rule.iteration_error else rule.iteration_tolerance
            message = sentences.short_iteration(title, fitted.order, kind == "linear", loose)
            return Cause("loose-iteration", message)
    return None


def _locate_lost_order(
    diagnosis: Diagnosis, together: OrderRuns, alone: dict[str, StepFunction]
) -> None:
    """Say whether a split solver loses its order in one part, or only in their coupling."""
    if loose := _attempt(find_loose_tolerance, together):
        iterated = [name for name, solver in alone.items() if iteration_tolerance(solver)] or [
            *alone
        ]
        diagnosis.facts["lost_at"] = " and ".join(iterated)
        diagnosis.cause = replace(
            loose, message=sentences.lost_in_iteration(iterated, loose.message)
        )
        return
    runs = {name: OrderRuns(solver, together.order) for name, solver in alone.items()}
    kept = [name for name, each in runs.items() if each.keeps_order(each.general)]
    lost = [name for name, each in runs.items() if each.loses_order(each.general)]
    if len(kept) == len(runs) and together.loses_order(together.general):
        order = together.judge(together.general).order
        diagnosis.facts["lost_at"] = "coupling"
        diagnosis.cause = Cause("coupling", sentences.lost_in_coupling(kept, together.order, order))
    if not lost:
        return
    diagnosis.facts["lost_at"] = " and ".join(lost)
    orders = {name: runs[name].judge(runs[name].general).order for name in lost}
    message = sentences.lost_in_parts(orders, kept, together.order)
    cause = _attempt(_cause_in_part, runs[lost[0]])
    if cause:
        message = sentences.with_cause_in_part(message, lost[0], cause.message)
    diagnosis.cause = Cause(cause.code if cause else "part", message)


def _cause_in_part(runs: OrderRuns) -> Cause | None:
    """Return why one part loses its order. Half of a pair need not be any known method."""
    rule, start = runs.rule, runs.general.initial
    if np.array_equal(rule.march(runs.general.f, START, start, 0.1, 8)[1][-1], start):
        return Cause("part", sentences.part_unused())
    if not rule.remembers and (tableau := recover_tableau(rule.independent_step, rule.needs)):
        explicit = RecoveredTableau(tableau)
        if explicit.order >= runs.order:
            return None
        explicit_runs = OrderRuns(replace(rule, tableau=tableau), runs.order)
        return (
            _attempt(find_forcing_fault, runs)
            or _attempt(_find_short_iteration, explicit_runs)
            or Cause("coefficients", explicit.describe_failure())
        )
    diagnosis = Diagnosis()
    _explain_order(diagnosis, runs, has_order=False)
    return diagnosis.cause


def _try_stiff_problems(
    diagnosis: Diagnosis, rule: StepFunction, part: str, has_order: bool
) -> None:
    """Measure the damping and the stiff order, and see that a stiff system can be solved."""
    if failure := stiffness.find_stiff_failure(rule):
        report = sentences.on_stiff_system(part, failure.behaviour)
        if failure.is_fault:
            diagnosis.stiff_fault, diagnosis.cause = report, failure.cause
        elif failure.cause:
            diagnosis.stiff_limit = sentences.with_cause(report, failure.cause.message)
        else:
            diagnosis.stiff_limit = report
        if failure.is_fault and part:
            diagnosis.facts["lost_at"] = part
        return
    if not has_order:
        return
    damping = stiffness.measure_damping(rule)
    if not (damping and damping.is_stable):
        # Only a solver that is evidently implicit is expected to bear stiffness.
        is_known = isinstance(rule.intended_method, Tableau) and rule.intended_method.implicit
        if rule.takes_jacobian or (not part and (rule.iteration_tolerance or is_known)):
            behaviour = sentences.unstable(*damping) if damping else sentences.refuses_stiffness()
            diagnosis.stiff_limit = sentences.on_stiff_mode(part, behaviour)
        return
    stiff = stiffness.measure_stiff_order(rule)
    diagnosis.facts.setdefault("stiff_damping", damping.factor)
    diagnosis.remarks.append(sentences.damping(part, *damping))
    if stiff:
        diagnosis.facts.setdefault("stiff_order", stiff.order)
        diagnosis.remarks.append(sentences.stiff_order(*stiff))
