"""The order of an experiment along each of its axes, held against what is claimed for it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace

from testbench.analysis.judge import AdaptiveSolver, ask_for_run, decide, with_next_run
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.contracts import (
    Axis,
    Bound,
    Check,
    ControlsSteps,
    CouplesAxes,
    Evidence,
    Experiment,
    Judgement,
    Note,
    Run,
    Setting,
    ToleranceClaim,
)
from testbench.results.records import Convergence
from testbench.studies.ladder import refine

Runs = Mapping[Setting, Run]
"""Coarsest first."""


def convergence(experiment: Experiment) -> Iterator[tuple[Convergence, Runs]]:
    """A finding for each axis, with its runs. The tolerance joins the step's, if there is one."""
    axes = experiment.axes()
    found = [_along(experiment, axis) for axis in axes if axis.name != "tolerance"]
    for axis in axes:
        if isinstance(axis.claim, ToleranceClaim):
            adaptive, runs = _along(experiment, axis)
            fixed, runs = found.pop() if found else (None, runs)
            found.append((_adaptive_solver(experiment, axis.claim, fixed, adaptive), runs))
    for judgement, runs in found:
        yield finding_of(judgement, experiment.problem.name, experiment.name), runs


def checked(experiment: Experiment, check: Check, made: dict[Setting, Run]) -> Convergence:
    """The finding on one check. Runs that are not among those `made` are added to them."""
    for setting in check.settings:
        if setting not in made:
            made[setting] = experiment.run(setting)
    samples = check.measure([made[setting] for setting in check.settings])
    about = Note(facts={"title": check.title, "refined": ""})
    judgement = decide(samples, check.claim, [*experiment.obstacles, *check.evidence, about])
    return finding_of(judgement, experiment.problem.name, experiment.name)


def finding_of(judgement: Judgement, case: str, method: str) -> Convergence:
    variable = judgement.facts.get("refined") or "spacing"
    return Convergence(
        case,
        method,
        judgement.verdict,
        judgement.order,
        judgement.expected_order,
        with_next_run(judgement, variable),
        list(judgement.levels),
        judgement.uncertainty,
        claimed_by=judgement.claimed_by,
        next_run=judgement.next_run,
        reason=judgement.reason,
        **judgement.facts,
    )


def judgement_of(finding: Convergence) -> Judgement:
    """The inverse of `finding_of`, for a finding that is to be a part of a larger claim."""
    values = {each.name: getattr(finding, each.name) for each in fields(finding) if each.init}
    own = {each.name: values.pop(each.name) for each in fields(Judgement) if each.name in values}
    del values["case"], values["method"]
    request = ask_for_run(Judgement(**own), finding.refined or "spacing")
    own["message"] = finding.message.removesuffix(request).rstrip()
    return Judgement(**own, facts=values)


def _along(experiment: Experiment, axis: Axis) -> tuple[Judgement, Runs]:
    ladder = refine(experiment, axis, axis.measure)
    runs, samples, seen = ladder.runs, ladder.samples, ladder.seen
    coupled = isinstance(experiment, CouplesAxes) and not seen.passed
    if coupled and (joint := experiment.joint_axis(axis, runs)):  # type: ignore[attr-defined]
        return _along(experiment, joint)
    facts = {"refined": axis.name, "norm": axis.norm, "field": axis.field}
    single = {"error": seen.levels[0].error} if isinstance(axis.claim, Bound) else {}
    evidence: list[Evidence] = [*experiment.obstacles, Note(facts=facts | single)]
    if axis.distance and len(samples) < MIN_RUNS:
        said = f"With no exact solution each error takes two runs, so it needs {MIN_RUNS + 1}."
        evidence.append(Note(said, only_if="undecided"))
    evidence += experiment.diagnose(axis, runs, seen)
    judgement = decide(samples, axis.claim, evidence)
    if axis.distance and samples and (judgement.next_run or math.inf) < samples[-1].level.h:
        # That run has been made, and its error is the distance to one that has not.
        judgement = replace(judgement, next_run=min(runs) ** 2 / samples[-1].level.h)
    return judgement, {axis.at(h): run for h, run in runs.items()}


def _adaptive_solver(
    experiment: Experiment, claim: ToleranceClaim, fixed: Judgement | None, adaptive: Judgement
) -> Judgement:
    """Its step, its error estimate, its step control and its interpolant, as one."""
    parts, whole = [fixed, adaptive] if fixed else [adaptive], AdaptiveSolver(claim.within)
    evidence: list[Evidence] = [*experiment.obstacles]
    if isinstance(experiment, ControlsSteps) and all(x.outcome != "fail" for x in parts):
        evidence += experiment.diagnose_control(adaptive, fixed)
    return decide(parts, whole, evidence)
