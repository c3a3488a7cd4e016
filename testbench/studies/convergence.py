"""Measures the order of an experiment along each of its axes, and judges it against the claim."""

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
    HasParts,
    Judgement,
    Note,
    Run,
    Setting,
    ToleranceClaim,
)
from testbench.results.records import Convergence
from testbench.sentences import order as order_sentences
from testbench.studies.ladder import refine

Runs = Mapping[Setting, Run]
"""The runs behind a finding, by their settings, coarsest first."""


def convergence(experiment: Experiment) -> Iterator[tuple[Convergence, Runs]]:
    """Yield a finding for each axis, with its runs.

    An adaptive solver's tolerance shares one finding with its step, if it can take fixed steps.
    """
    if isinstance(experiment, HasParts) and (parts := experiment.parts()):
        for part in parts:
            yield from convergence(part)
        return
    axes = experiment.axes()
    judged = [_judge_axis(experiment, axis) for axis in axes if axis.name != "tolerance"]
    for axis in axes:
        if isinstance(axis.claim, ToleranceClaim):
            adaptive, runs = _judge_axis(experiment, axis)
            fixed = None
            if judged:
                fixed, runs = judged.pop()
            judged.append((_judge_adaptive_solver(experiment, axis.claim, fixed, adaptive), runs))
    for judgement, runs in judged:
        yield to_finding(judgement, experiment.problem.name, experiment.name), runs


def judge_check(experiment: Experiment, check: Check, runs: dict[Setting, Run]) -> Convergence:
    """Return the finding on one check. Any run that is not yet in `runs` is made and added."""
    for setting in check.settings:
        if setting not in runs:
            runs[setting] = experiment.run(setting)
    samples = check.measure([runs[setting] for setting in check.settings])
    facts = Note(facts={"title": check.title, "refined": ""})
    judgement = decide(samples, check.claim, [*experiment.obstacles, *check.evidence, facts])
    return to_finding(judgement, experiment.problem.name, experiment.name)


def to_finding(judgement: Judgement, case: str, method: str) -> Convergence:
    """Return the record of a judgement on a ladder or on a check."""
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


def to_judgement(finding: Convergence) -> Judgement:
    """Undo `to_finding`, so that a finding can be one part of a larger claim."""
    facts = {spec.name: getattr(finding, spec.name) for spec in fields(finding) if spec.init}
    shared = {spec.name: facts.pop(spec.name) for spec in fields(Judgement) if spec.name in facts}
    del facts["case"], facts["method"]
    judgement = Judgement(**shared, facts=facts)
    next_run_sentence = ask_for_run(judgement, finding.refined or "spacing")
    return replace(judgement, message=finding.message.removesuffix(next_run_sentence).rstrip())


def _judge_axis(experiment: Experiment, axis: Axis) -> tuple[Judgement, Runs]:
    """Refine along one axis, and judge the errors in the light of the experiment's evidence."""
    ladder = refine(experiment, axis, axis.measure)
    runs, samples = ladder.runs, ladder.samples
    preliminary = ladder.judgement
    if not preliminary.passed and isinstance(experiment, CouplesAxes):
        joint_axis = experiment.joint_axis(axis, runs)
        if joint_axis:
            return _judge_axis(experiment, joint_axis)

    facts: dict[str, str | float | None] = {
        "refined": axis.name,
        "norm": axis.norm,
        "field": axis.field,
    }
    if isinstance(axis.claim, Bound):
        facts["error"] = preliminary.levels[0].error
    evidence: list[Evidence] = [*experiment.obstacles, Note(facts=facts)]
    if axis.distance and len(samples) < MIN_RUNS:
        sentence = order_sentences.too_few_runs_without_reference(MIN_RUNS + 1)
        evidence.append(Note(sentence, only_if="undecided"))
    evidence += experiment.diagnose(axis, runs, preliminary)
    judgement = decide(samples, axis.claim, evidence)
    if axis.distance and samples and (judgement.next_run or math.inf) < samples[-1].level.h:
        # That run has been made already, and its error is the distance to one that has not.
        judgement = replace(judgement, next_run=min(runs) ** 2 / samples[-1].level.h)
    return judgement, {axis.at(h): run for h, run in runs.items()}


def _judge_adaptive_solver(
    experiment: Experiment, claim: ToleranceClaim, fixed: Judgement | None, adaptive: Judgement
) -> Judgement:
    """Judge a solver's step, error estimate, step control and interpolant as one."""
    parts = [fixed, adaptive] if fixed else [adaptive]
    evidence: list[Evidence] = [*experiment.obstacles]
    if isinstance(experiment, ControlsSteps) and all(part.outcome != "fail" for part in parts):
        evidence += experiment.diagnose_control(adaptive, fixed)
    return decide(parts, AdaptiveSolver(claim.within), evidence)
