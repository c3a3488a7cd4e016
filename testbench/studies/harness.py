"""Runs the studies. Every command, function, recipe and gate has its experiments studied here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from testbench.analysis.cost import cheapest
from testbench.base.jobs import Job
from testbench.base.progress import Progress, sub_progress
from testbench.contracts import (
    Experiment,
    HasChecks,
    HasInvariants,
    HasStabilityLimit,
    HasUnevenStudies,
    Run,
    Setting,
    Study,
    Subject,
)
from testbench.exhibits.registry import illustrator_of
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, merge
from testbench.studies.convergence import Runs, convergence, judge_check
from testbench.studies.cost import time_ladder
from testbench.studies.drift import drift
from testbench.studies.execute import Workers, execute
from testbench.studies.finished import Finished
from testbench.studies.stability import stability

REQUIRED_PROTOCOLS: dict[Study, tuple[type, str]] = {
    "stability": (HasStabilityLimit, "the solver can't be run at other steps"),
    "energy": (HasInvariants, "the solver has no invariant that can be followed"),
}
"""The protocol that each study needs, and what to say of an experiment that lacks it."""
STUDY_SHARE_OF_PROGRESS = 0.85
"""The studies fill this much of the progress bar, and the timing of their ladders the rest."""
TIMING_JOB_SECONDS = 0.05
"""This is a rough guess at how long it takes to time one ladder."""


def _stability_study(experiment: Experiment) -> Iterable[tuple[Finding, Runs]]:
    assert isinstance(experiment, HasStabilityLimit)
    return stability(experiment)


def _drift_study(experiment: Experiment) -> Iterable[tuple[Finding, Runs]]:
    assert isinstance(experiment, HasInvariants)
    return drift(experiment)


STUDIES: dict[Study, Callable[[Experiment], Iterable[tuple[Finding, Runs]]]] = {
    "convergence": convergence,
    "stability": _stability_study,
    "energy": _drift_study,
}
"""Each study gives findings with their runs. Cost is read from the ladders of convergence."""


def run_studies(
    subjects: Sequence[Subject], workers: Workers, progress: Progress, illustrated: bool = False
) -> list[CaseResult]:
    """Return a result for each subject. If `illustrated`, it has all that a report shows."""
    study_jobs = [_plan_jobs(subject, illustrated) for subject in subjects]
    studied = _execute_groups(
        study_jobs, workers, sub_progress(progress, 0, STUDY_SHARE_OF_PROGRESS)
    )
    results = []
    timing_jobs = []
    for subject, parts in zip(subjects, studied, strict=True):
        result = merge([*(part.result for part in parts), _list_not_run(subject)])
        if illustrated:
            result = illustrator_of(subject.problem).assemble(result)
        results.append(result)
        crowded = any(part.crowded for part in parts)
        timing_jobs.append(_plan_timing_jobs(subject, result, crowded))

    # Timing comes last, one job at a time, so that nothing else competes for the machine.
    serial = replace(workers, jobs=1, scheduler=None)
    timed = _execute_groups(timing_jobs, serial, sub_progress(progress, STUDY_SHARE_OF_PROGRESS, 1))
    return [
        _add_timings(result, timings, subject.target)
        for subject, result, timings in zip(subjects, results, timed, strict=True)
    ]


def declined_studies(experiment: Experiment) -> dict[Study, str]:
    """Return the studies that an experiment can't take part in, each with the reason why."""
    lacking = {
        study: why
        for study, (protocol, why) in REQUIRED_PROTOCOLS.items()
        if not isinstance(experiment, protocol)
    }
    return lacking | dict(experiment.declined_studies)


def _plan_jobs(subject: Subject, illustrated: bool) -> list[Job]:
    """Return the jobs of a subject, in the order in which their results are merged."""
    jobs = []
    for experiment, chosen in subject.experiments.items():
        jobs += _plan_experiment_jobs(experiment, chosen, illustrated)
    if not illustrated:
        return jobs
    description, *further_exhibits = illustrator_of(subject.problem).jobs(subject)
    return [description, *jobs, *further_exhibits]


def _plan_experiment_jobs(
    experiment: Experiment, chosen: Sequence[Study], illustrated: bool
) -> list[Job]:
    """Return a job for each study of one experiment, and for any checks that need other runs."""
    label = f"{experiment.problem.name}: {experiment.name}"
    wanted = set(chosen)
    if "cost" in wanted:
        wanted.add("convergence")
    studies = [
        study for study in STUDIES if study in wanted and study not in declined_studies(experiment)
    ]
    jobs = [
        Job(label, _guess_seconds(experiment, study), _run_study, (experiment, study, illustrated))
        for study in studies
    ]
    # All checks are made whenever convergence is studied. A check whose runs no chosen study
    # makes gets a job of its own.
    checks = experiment.checks() if isinstance(experiment, HasChecks) else []
    if "convergence" in studies:
        for study in sorted({check.shares_runs_with for check in checks} - set(studies)):
            seconds = _guess_seconds(experiment, study)
            jobs.append(Job(label, seconds, _run_checks, (experiment, study, illustrated)))
    return jobs


def _guess_seconds(experiment: Experiment, study: Study) -> float:
    if isinstance(experiment, HasUnevenStudies):
        return experiment.study_seconds(study)
    return experiment.seconds


def _list_not_run(subject: Subject) -> CaseResult:
    """Return the part of a result that lists the solvers and studies that were not run.

    A study that none of the experiments can do does not suit the case, and is not listed.
    """
    unsuitable = dict(subject.unsuitable)
    for experiment, chosen in subject.experiments.items():
        for study, why in declined_studies(experiment).items():
            others_can = (study not in declined_studies(other) for other in subject.experiments)
            if study in chosen and any(others_can):
                unsuitable[f"{experiment.name} ({study})"] = why
    return CaseResult(subject.problem.name, scenario=subject.scenario, unsuitable=unsuitable)


def _run_study(experiment: Experiment, study: Study, illustrated: bool) -> CaseResult:
    """Run one study on one experiment, and then the checks that share its runs."""
    result = CaseResult(experiment.problem.name)
    illustrations = []
    all_runs: dict[Setting, Run] = {}
    for finding, runs in STUDIES[study](experiment):
        # Each study has the same name as the list of its findings.
        getattr(result, study).append(finding)
        all_runs |= runs
        if illustrated:
            illustrations += _illustrate(experiment, finding, list(runs.values()))
    return merge([result, *illustrations, _run_checks(experiment, study, illustrated, all_runs)])


def _run_checks(
    experiment: Experiment, study: Study, illustrated: bool, existing_runs: Runs | None = None
) -> CaseResult:
    """Make the checks that share their runs with this study, reusing any that it has made."""
    result = CaseResult(experiment.problem.name)
    illustrations = []
    runs = dict(existing_runs or {})
    checks = experiment.checks() if isinstance(experiment, HasChecks) else []
    for check in checks:
        if check.shares_runs_with != study:
            continue
        finding = judge_check(experiment, check, runs)
        result.checks.append(finding)
        if illustrated:
            check_runs = [runs[setting] for setting in check.settings]
            illustrations += _illustrate(experiment, finding, check_runs)
    return merge([result, *illustrations])


def _illustrate(experiment: Experiment, finding: Finding, runs: Sequence[Run]) -> list[CaseResult]:
    return illustrator_of(experiment.problem).illustrate_finding(experiment, finding, runs)


def _plan_timing_jobs(subject: Subject, result: CaseResult, crowded: bool) -> list[Job]:
    """Return a job that times the first ladder of each experiment whose cost is to be studied."""
    jobs = []
    for experiment, chosen in subject.experiments.items():
        ladders = [finding for finding in result.convergence if finding.method == experiment.name]
        if ladders and "cost" in chosen and "cost" not in declined_studies(experiment):
            arguments = experiment, ladders[0], crowded
            jobs.append(Job(f"{result.name}: timing", TIMING_JOB_SECONDS, _run_timing, arguments))
    return jobs


def _run_timing(experiment: Experiment, finding: Convergence, crowded: bool) -> CaseResult:
    return CaseResult(finding.case, convergence=[time_ladder(experiment, finding, crowded)])


def _add_timings(result: CaseResult, timings: Sequence[Finished], target: float) -> CaseResult:
    """Replace a result's ladders with the timed ones, and find the cheapest method."""
    timed = {
        (finding.method, finding.refined): finding
        for timing in timings
        for finding in timing.result.convergence
    }
    findings = [
        timed.get((finding.method, finding.refined), finding) for finding in result.convergence
    ]
    # Runs with one spacing and several steps are compared with each other, not with the truth, so
    # their errors can't be held to a target.
    has_spacing = any(finding.refined == "spacing" for finding in findings)
    comparison = cheapest(findings, target) if timed and not has_spacing else None
    return replace(result, convergence=findings, cheapest=comparison)


def _execute_groups(
    groups: list[list[Job]], workers: Workers, progress: Progress
) -> list[list[Finished]]:
    """Run all the jobs together, and return their results in the same groups."""
    results = iter(execute([job for group in groups for job in group], workers, progress))
    return [list(islice(results, len(group))) for group in groups]
