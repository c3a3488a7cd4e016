"""The order of an experiment along each of its axes, held against what is claimed for it."""

from collections.abc import Iterator
from dataclasses import replace

from testbench.contracts import Axis, Experiment, Run
from testbench.results.records import Convergence
from testbench.studies.ladder import refine


def convergence(experiment: Experiment) -> Iterator[tuple[Convergence, list[Run]]]:
    """A finding for each axis, with its runs. The tolerance joins the step's, if there is one."""
    found = {axis.name: _along(experiment, axis) for axis in experiment.axes()}
    if "dt" in found and "tolerance" in found:
        (fixed, runs), (adaptive, _) = found["dt"], found.pop("tolerance")
        found["dt"] = _joined(fixed, adaptive), runs
    yield from found.values()


def _along(experiment: Experiment, axis: Axis) -> tuple[Convergence, list[Run]]:
    ladder = refine(experiment, axis)
    runs = dict(sorted(ladder.runs.items(), reverse=True))
    fit = ladder.fit
    if axis.distance and len(runs) == len(fit.levels) + 1 and fit.reason == "too-few-runs":
        fit = fit.noted("With no exact solution each error takes two, so it needs 4 runs or more.")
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
        reason=fit.reason,
    )
    return found, list(runs.values())


def _joined(fixed: Convergence, adaptive: Convergence) -> Convergence:
    """Where fixed steps can't resolve a case, an adaptive method is judged on its tolerance."""
    fixed = replace(fixed, tolerances=adaptive.levels)
    if fixed.verdict not in ("unresolved", "diverged"):
        return fixed
    if not adaptive.passed:
        return replace(fixed, message=f"{fixed.message} With tolerances: {adaptive.message}")
    why = f"Its order can't be measured here with fixed steps. {fixed.message}"
    return replace(adaptive, message=f"{adaptive.message} {why}")
