"""The order of an experiment along each of its axes, held against what is claimed for it."""

from collections.abc import Iterator
from dataclasses import replace

from testbench.analysis.order import MIN_POINTS
from testbench.analysis.tolerance import (
    PRECISE,
    judge_estimate,
    judge_floors,
    judge_pace,
    judge_steps,
    worst_ratio,
)
from testbench.contracts import Axis, Experiment, Run
from testbench.results.findings import Why
from testbench.results.records import Convergence
from testbench.studies.ladder import refine

MOST_INSPECTED = 20_000
"""Steps of a run whose interpolants are kept."""
OUT_OF_REACH = (
    "too-coarse",
    "unstable-steps",
    "run-failed",
    "round-off",
    "beyond-reference",
    "too-few-runs",
    "case-limits-order",
)
"""Reasons for which fixed steps say nothing either way."""
UNSTEADY = ("unsteady-order", "fractional-order", "leaving-claim")


def convergence(experiment: Experiment) -> Iterator[tuple[Convergence, list[Run]]]:
    """A finding for each axis, with its runs. The tolerance joins the step's, if there is one."""
    axes = experiment.axes()
    found = [_along(experiment, axis) for axis in axes if axis.name != "tolerance"]
    for axis in (axis for axis in axes if axis.name == "tolerance"):
        adaptive, runs = _along(experiment, axis)
        fixed, runs = found.pop() if found else (None, runs)
        found.append((_bounded(_whole(fixed, adaptive, axis), axis), runs))
    yield from found


def _along(experiment: Experiment, axis: Axis) -> tuple[Convergence, list[Run]]:
    ladder = refine(experiment, axis, axis.measure)
    runs = dict(sorted(ladder.runs.items(), reverse=True))
    fit = ladder.fit
    if not fit.passed and (other := experiment.instead(fit, axis, runs)):
        return _along(experiment, other)
    if axis.distance and len(runs) == len(fit.levels) + 1 and fit.reason == "too-few-runs":
        fit = fit.noted("With no exact solution each error takes two, so it needs 4 runs or more.")
    if not (axis.steady or axis.claim) and fit.reason in UNSTEADY:
        fit = replace(fit, reason="unclaimed")
    fit = experiment.explain(fit, axis, runs)
    found = Convergence(
        experiment.problem.name,
        experiment.name,
        fit.verdict,
        fit.order,
        fit.claim.order if fit.claim else None,
        fit.message,
        fit.levels,
        fit.uncertainty,
        axis.name,
        axis.norm,
        tolerances=fit.levels if axis.name == "tolerance" else [],
        claimed_by=fit.claim.by if fit.claim else None,
        reading=fit.reading,
        reason=fit.reason,
        error=fit.levels[0].error if axis.single else None,
        **{"field": axis.field, **fit.details},
    )
    return found, list(runs.values())


def _whole(fixed: Convergence | None, adaptive: Convergence, axis: Axis) -> Convergence:
    """An adaptive solver: its step, its error estimate, its step control and its interpolant."""
    ratio = worst_ratio(adaptive.levels)
    about = f"At worst the error is {ratio:.2g} times the tolerance." if ratio else ""
    found = replace(fixed or adaptive, tolerances=adaptive.levels, worst_ratio=ratio)
    if fixed and fixed.outcome == "fail":
        return found
    if fault := _fault(fixed, adaptive, axis):
        step = f"With fixed steps: {fixed.message}" if fixed else ""
        verdict = adaptive.verdict if fault.reason == adaptive.reason else "lower"
        message = " ".join(filter(None, [fault.words, about, step]))
        return replace(found, verdict=verdict, reason=fault.reason, message=message)
    if not fixed or fixed.reason not in OUT_OF_REACH:
        return replace(found, message=f"{found.message} {about}".strip())
    if not adaptive.passed:
        return replace(found, message=f"{fixed.message} With tolerances: {adaptive.message}")
    # Where fixed steps can't resolve a case, it is judged on its tolerance.
    why = f"Its order can't be measured here with fixed steps. {fixed.message}"
    return replace(adaptive, message=f"{adaptive.message} {about} {why}", worst_ratio=ratio)


def _bounded(found: Convergence, axis: Axis) -> Convergence:
    """Held to the claim on its error over its tolerance, if there is one."""
    ratio, bound = found.worst_ratio, axis.within
    if not bound or found.outcome == "fail":
        return found
    if not ratio or ratio <= bound:
        held = Why("meets-target", f"That is within the {bound:g} allowed.")
        why = held if ratio else judge_floors(found.tolerances, bound)
        found = replace(found, message=f"{found.message} {why.words}".strip())
        if found.passed and why.reason != held.reason:
            return replace(found, verdict="unresolved", reason=why.reason)
        return replace(found, reason=why.reason) if found.outcome == "measured" else found
    said = f"Its error is more than the {bound:g} times the tolerance allowed. {found.message}"
    return replace(found, verdict="outside", reason="misses-target", message=said)


def _fault(fixed: Convergence | None, adaptive: Convergence, axis: Axis) -> Why | None:
    if adaptive.outcome == "fail":
        return Why(adaptive.reason, adaptive.message)
    order = axis.claim.order if axis.claim else round(fixed.order or 0) if fixed else None
    usable = [x for x in adaptive.levels if x.error is not None and x.h >= PRECISE]
    tightest = [x.h for x in usable if x.steps <= MOST_INSPECTED][-MIN_POINTS:]
    inspections = [found for h in tightest if axis.inspect and (found := axis.inspect(h))]
    # On a case that is stiff or not smooth, steps multiply through no fault of the estimate.
    regular = fixed.passed if fixed else inspections
    if not (order and regular):
        return judge_steps(inspections, None)
    estimate = axis.estimate(order)
    return (
        (None if fixed else judge_pace(adaptive.levels, order))
        or (judge_estimate(adaptive.levels, estimate) if estimate else None)
        or judge_steps(inspections, order)
    )
