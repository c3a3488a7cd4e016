"""The one way in: every command, function, recipe and gate has its experiments studied here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from testbench.analysis.cost import cheapest
from testbench.base.jobs import Job
from testbench.base.progress import Progress, portion
from testbench.contracts import (
    Experiment,
    HasChecks,
    HasInvariants,
    HasStabilityLimit,
    Run,
    Setting,
    Study,
    Subject,
)
from testbench.exhibits.registry import illustrator_of
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, merge
from testbench.studies.convergence import Runs, checked, convergence
from testbench.studies.cost import timed
from testbench.studies.drift import drift
from testbench.studies.execute import Workers, execute
from testbench.studies.finished import Finished
from testbench.studies.stability import stability

STUDIES: dict[Study, Callable[[Any], Iterable[tuple[Any, Runs]]]] = {
    "convergence": convergence,
    "stability": stability,
    "energy": drift,
}
"""Each gives findings with their runs. Cost is read from the ladders of convergence."""
NEEDS: dict[Study, tuple[type, str]] = {
    "stability": (HasStabilityLimit, "it can't be run at other steps"),
    "energy": (HasInvariants, "it has no invariant that can be followed"),
}


def run_studies(
    subjects: Sequence[Subject], workers: Workers, progress: Progress, illustrated: bool = False
) -> list[CaseResult]:
    """A result for each subject. If `illustrated`, it has all that a report shows."""
    jobs = [_jobs(subject, illustrated) for subject in subjects]
    parts = _each(jobs, workers, portion(progress, 0, 0.85))
    results, timing = [], []
    for subject, done in zip(subjects, parts, strict=True):
        results.append(merge([*(x.result for x in done), _not_run(subject)]))
        timing.append(_timing_jobs(subject, results[-1], any(x.crowded for x in done)))

    alone = replace(workers, jobs=1, scheduler=None)
    for i, timed_parts in enumerate(_each(timing, alone, portion(progress, 0.85, 1))):
        ladders = {(x.method, x.refined): x for part, _ in timed_parts for x in part.convergence}
        found = [ladders.get((x.method, x.refined), x) for x in results[i].convergence]
        # Runs with one spacing and several steps are compared with each other, not with the truth.
        whole = ladders and not any(x.refined == "spacing" for x in found)
        answer = cheapest(found, subjects[i].target) if whole else None
        results[i] = replace(results[i], convergence=found, cheapest=answer)
    return results


def declined(experiment: Experiment) -> dict[Study, str]:
    """The studies that an experiment can't take part in, and why."""
    lacking = {x: why for x, (needed, why) in NEEDS.items() if not isinstance(experiment, needed)}
    return lacking | dict(experiment.declines)


def _jobs(subject: Subject, illustrated: bool) -> list[Job]:
    jobs = []
    for each, chosen in subject.experiments.items():
        label, asked = f"{each.problem.name}: {each.name}", {*chosen}
        asked |= {"convergence"} if "cost" in chosen else set()
        studies = [x for x in STUDIES if x in asked and x not in declined(each)]
        jobs += [Job(label, each.seconds, _study, (each, x, illustrated)) for x in studies]
        # All checks go with convergence. One whose runs no chosen study makes has its own job.
        sharing = {x.shares for x in each.checks()} if isinstance(each, HasChecks) else set()
        if "convergence" in studies:
            alone = sorted(sharing - {*studies})
            jobs += [Job(label, each.seconds, _checks, (each, x, illustrated)) for x in alone]
    if not illustrated:
        return jobs
    description, *evidence = illustrator_of(subject.problem).jobs(subject)
    return [description, *jobs, *evidence]


def _not_run(subject: Subject) -> CaseResult:
    """What none of the experiments can do is the case's doing, and goes unsaid."""
    unable = {
        f"{each.name} ({study})": why
        for each, chosen in subject.experiments.items()
        for study, why in declined(each).items()
        if study in chosen and any(study not in declined(x) for x in subject.experiments)
    }
    unsuitable = {**subject.unsuitable, **unable}
    return CaseResult(subject.problem.name, scenario=subject.scenario, unsuitable=unsuitable)


def _study(experiment: Experiment, study: Study, illustrated: bool) -> CaseResult:
    parts, made = [CaseResult(experiment.problem.name)], dict[Setting, Run]()
    for found, runs in STUDIES[study](experiment):
        getattr(parts[0], study).append(found)
        made |= runs
        parts += _shown(experiment, found, list(runs.values())) if illustrated else []
    return merge([*parts, _checks(experiment, study, illustrated, made)])


def _checks(
    experiment: Experiment, study: Study, illustrated: bool, made: Runs | None = None
) -> CaseResult:
    """Those that share their runs with this study, which has `made` some."""
    parts, runs = [CaseResult(experiment.problem.name)], dict(made or {})
    checks = experiment.checks() if isinstance(experiment, HasChecks) else []
    for check in (check for check in checks if check.shares == study):
        parts[0].checks.append(found := checked(experiment, check, runs))
        parts += _shown(experiment, found, [runs[x] for x in check.settings]) if illustrated else []
    return merge(parts)


def _shown(experiment: Experiment, found: Finding, runs: Sequence[Run]) -> list[CaseResult]:
    return illustrator_of(experiment.problem).of_finding(experiment, found, runs)


def _timing_jobs(subject: Subject, result: CaseResult, crowded: bool) -> list[Job]:
    return [
        Job(f"{result.name}: timing", 0.05, _time, (each, found, crowded))
        for each, chosen in subject.experiments.items()
        if "cost" in chosen and "cost" not in declined(each)
        for found in [x for x in result.convergence if x.method == each.name][:1]
    ]


def _time(experiment: Experiment, found: Any, crowded: bool) -> CaseResult:
    return CaseResult(found.case, convergence=[timed(experiment, found, crowded)])


def _each(groups: list[list[Job]], workers: Workers, progress: Progress) -> list[list[Finished]]:
    results = iter(execute([job for group in groups for job in group], workers, progress))
    return [list(islice(results, len(group))) for group in groups]
