"""The one way in: every command, function, recipe and gate has its experiments studied here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from testbench.adapters.request import Subject
from testbench.analysis.cost import cheapest
from testbench.base.jobs import Job
from testbench.base.progress import Progress, portion
from testbench.contracts import Experiment, Run, Study
from testbench.results.records import CaseResult, merge
from testbench.studies.convergence import convergence
from testbench.studies.cost import timed
from testbench.studies.drift import drift
from testbench.studies.execute import Workers, execute
from testbench.studies.finished import Finished
from testbench.studies.stability import stability

STUDIES: dict[Study, Callable[[Experiment], Iterable[tuple[Any, list[Run]]]]] = {
    "convergence": convergence,
    "stability": stability,
    "energy": drift,
}
"""Each gives findings with their runs. Cost is read from the ladders of convergence."""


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


def _jobs(subject: Subject, illustrated: bool) -> list[Job]:
    jobs = [
        Job(f"{each.problem.name}: {each.name}", each.seconds, _study, (each, study, illustrated))
        for each, chosen in subject.experiments.items()
        for study in STUDIES
        if study in chosen or (study == "convergence" and "cost" in chosen)
        if study not in each.unable
    ]
    return [subject.description, *jobs, *subject.evidence] if illustrated else jobs


def _not_run(subject: Subject) -> CaseResult:
    """What none of the experiments can do is the case's doing, and goes unsaid."""
    unable = {
        f"{each.name} ({study})": why
        for each, chosen in subject.experiments.items()
        for study, why in each.unable.items()
        if study in chosen and any(study not in x.unable for x in subject.experiments)
    }
    unsuitable = subject.unsuitable | unable
    return CaseResult(subject.problem.name, scenario=subject.scenario, unsuitable=unsuitable)


def _study(experiment: Experiment, study: Study, illustrated: bool) -> CaseResult:
    parts = [CaseResult(experiment.problem.name)]
    for found, runs in STUDIES[study](experiment):
        if doubt := experiment.doubt:
            message = f"{doubt.words} {found.message}"
            found = replace(found, verdict="unresolved", reason=doubt.reason, message=message)
        getattr(parts[0], study).append(found)
        parts += filter(None, [experiment.evidence(found, runs)] if illustrated else [])
    return merge(parts)


def _timing_jobs(subject: Subject, result: CaseResult, crowded: bool) -> list[Job]:
    return [
        Job(f"{result.name}: timing", 0.05, _time, (each, found, crowded))
        for each, chosen in subject.experiments.items()
        if "cost" in chosen and "cost" not in each.unable
        for found in [x for x in result.convergence if x.method == each.name][:1]
    ]


def _time(experiment: Experiment, found: Any, crowded: bool) -> CaseResult:
    return CaseResult(found.case, convergence=[timed(experiment, found, crowded)])


def _each(groups: list[list[Job]], workers: Workers, progress: Progress) -> list[list[Finished]]:
    results = iter(execute([job for group in groups for job in group], workers, progress))
    return [list(islice(results, len(group))) for group in groups]
