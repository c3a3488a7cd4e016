"""The order of a method on a case, held against what theory expects of that pair."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.order import OrderFit, Sample, judge_order, judge_tolerances
from testbench.methods.amplification import coefficients
from testbench.methods.catalogue import require_suitable
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.methods.trees import stage_order
from testbench.problems.ode.case import OdeCase
from testbench.results.records import PASSING_ORDER, Convergence, OrderVerdict
from testbench.solvers.ode.reference.reference import NORM, reference_for
from testbench.studies.ode.ladder import Ladder
from testbench.studies.ode.stability import modes_of, predicted_limit


def converge(
    case: OdeCase, method: Method, steps: Sequence[float] = (), tolerances: Sequence[float] = ()
) -> Convergence:
    """`steps` and `tolerances` take the place of the ladders that extend themselves."""
    require_suitable(method, case)
    ladder = Ladder(case, method, reference_for(case))
    by_tolerance = judge_tolerances(ladder.tolerances(tolerances)) if method.adaptive else None
    if method.takes_fixed_steps:
        samples = ladder.steps(lambda so_far: _judged(ladder, so_far)[0], steps)
        fit, expected = _judged(ladder, samples)
        fit = _explained(ladder, _with_events(ladder, fit))
        result = _record(ladder, fit, expected, by_tolerance)
        if fit.verdict not in ("unresolved", "diverged") or not by_tolerance:
            return result
    assert by_tolerance
    fallback = replace(
        _record(ladder, _troubled(ladder, by_tolerance), 1, by_tolerance), refined="tolerance"
    )
    if not method.takes_fixed_steps:
        return fallback
    if not fallback.passed:
        return replace(result, message=f"{result.message} With tolerances: {by_tolerance.message}")
    reason = f"Its order can't be measured here with fixed steps. {result.message}"
    return replace(fallback, message=f"{fallback.message} {reason}")


def _record(
    ladder: Ladder, fit: OrderFit, expected: float | None, by_tolerance: OrderFit | None
) -> Convergence:
    against = "the next finer run" if ladder.self_convergent else "the reference"
    return Convergence(
        ladder.case.name,
        ladder.method.name,
        fit.verdict,
        fit.order,
        expected,
        fit.message,
        fit.levels,
        fit.uncertainty,
        norm=f"{NORM}, against {against}",
        tolerances=by_tolerance.levels if by_tolerance else [],
    )


def _judged(ladder: Ladder, samples: list[Sample]) -> tuple[OrderFit, float | None]:
    """The fit, and the order expected of this method on this problem."""
    case, method, rule = ladder.case, ladder.method, coefficients(ladder.method)
    velocities = case.equations.velocities_in_forces
    if isinstance(rule, Splitting) and velocities and method.order != 1:
        note = (
            f"The forces depend on {velocities[0]}, which {method.name} knows only half a step "
            f"late, so it falls from order {method.order} to 1."
        )
        return _noted(judge_order(samples, 1), note), 1

    fit = judge_order(samples, method.order)
    used = [level.h for level in fit.levels if level.used]
    if fit.verdict in PASSING_ORDER or not (isinstance(rule, Tableau) and rule.implicit and used):
        return fit, method.order
    stiffness = min(used) * modes_of(case).fastest
    for reduced in range(stage_order(rule.a, rule.c), method.order or 0):
        stiff_fit = judge_order(samples, reduced)
        if reduced and stiffness > 10 and stiff_fit.verdict == "confirmed":
            note = (
                f"The case is stiff (|λ|·dt is still {stiffness:.3g}), so the order falls from "
                f"{method.order} towards the stage order, {stage_order(rule.a, rule.c)}."
            )
            return _noted(stiff_fit, note), reduced
    return fit, method.order


def _noted(fit: OrderFit, note: str) -> OrderFit:
    return replace(fit, message=f"{fit.message} {note}")


def _doubted(fit: OrderFit, note: str) -> OrderFit:
    """The same evidence, but no claim made from it."""
    slope = "" if fit.order is None else f" The finest runs have a slope of {fit.order:.2f}."
    message = f"{fit.message} {note}" if fit.verdict == "unresolved" else note + slope
    return replace(fit, verdict="unresolved", message=message, order=None, uncertainty=None)


def _with_events(ladder: Ladder, fit: OrderFit) -> OrderFit:
    """A pass also needs the finest run to find the reference's events, and at their times."""
    case, reference, finest = ladder.case, ladder.reference, fit.levels[-1]
    if fit.verdict not in PASSING_ORDER or finest.event_error is None:
        return fit
    # Whether an event at the very end, or in the last of an accumulation, is found is up to chance.
    slack = case.duration * max((finest.error or 0) ** 0.5, 1e-5)
    end = case.span[1] if reference.accumulation_time is None else reference.accumulation_time
    horizon = abs(end - case.span[0]) - slack
    found, true = ladder.solutions[finest.h].events, reference.events
    sure = Counter(e.name for e in true if abs(e.t - case.span[0]) < horizon - slack)
    counted = Counter(e.name for e in found if abs(e.t - case.span[0]) < horizon)
    if not sure <= counted <= Counter(e.name for e in true) or finest.event_error > slack:
        return _doubted(
            fit,
            f"The states converge, but the finest run has {len(found)} events where the reference "
            f"has {len(true)}, with times off by up to {finest.event_error:.2g}. An event that "
            "only grazes its surface does this.",
        )
    if not true:
        return fit
    note = f"The finest run finds the reference's events, within {finest.event_error:.1e} in time."
    return _noted(fit, note)


def _troubled(ladder: Ladder, fit: OrderFit) -> OrderFit:
    """What is wrong with the case itself, whatever the method."""
    reference = ladder.reference
    if reference.breakdown:
        note = f"The true solution does not reach the end of the span. {reference.breakdown}"
        return replace(fit, verdict="diverged", message=note, order=None, uncertainty=None)
    if ladder.self_convergent:
        growth = reference.solved.amplification
        cause = (
            f"errors grow {growth:.0e} times over the span" if growth > 1e6 else reference.source
        )
        return _noted(fit, f"This is self-convergence, for want of a reference: {cause}")
    return fit


def _explained(ladder: Ladder, fit: OrderFit) -> OrderFit:
    """Give a failed verdict its cause, and withdraw it if the ladder never got fine enough."""
    case, reference, finest = ladder.case, ladder.reference, fit.levels[-1]
    if fit.verdict in PASSING_ORDER or reference.breakdown:
        return _troubled(ladder, fit)
    if len(reference.switches):
        note = (
            f"The equations are not smooth at t = {reference.switches[0]:.9g}, which limits any "
            "method's order. Declare a fixed time in break_points; make a condition on the state "
            "an event that sets a switch."
        )
        verdict: OrderVerdict = "erratic" if fit.verdict in ("lower", "unresolved") else fit.verdict
        return replace(_noted(fit, note), verdict=verdict)

    last = ladder.solutions[min(ladder.solutions)]
    if not last.completed:
        said = "diverges" if last.status == "diverged" else f"fails. {last.message.rstrip('.')}"
        verdict = "diverged" if last.status == "diverged" else "unresolved"
        fit = replace(fit, verdict=verdict, message=f"Even the finest run {said}.")
    limit = predicted_limit(case, ladder.method)
    if limit and limit.verdict == "conditional" and limit.dt < 8 * finest.h:
        note = (
            f"{ladder.method.name} is stable here only for dt < {limit.dt:.3g}, which is "
            f"{case.duration / limit.dt:.2g} steps; the finest run had dt = {finest.h:.3g}."
        )
        fit = _noted(fit, note) if fit.verdict == "diverged" else _doubted(fit, note)
    elif finest.trusted and finest.h > reference.time_scale / 30:
        note = (
            f"The solution can change by its own size in {reference.time_scale:.2g}, and the work "
            f"budget ends at dt = {finest.h:.3g}. It needs adaptive steps."
        )
        fit = _noted(fit, note) if last.status == "diverged" else _doubted(fit, note)
    elif finest.trusted and fit.verdict != "stalled" and (finest.error or 0) > 0.01:
        note = f"At the end of the work budget the error is still {finest.error:.2g}."
        fit = _doubted(fit, f"{note} The asymptotic range lies beyond it.")
    return _troubled(ladder, fit)
