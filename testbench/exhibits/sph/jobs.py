"""Which runs and exhibits a report adds for a tank."""

from collections.abc import Sequence
from typing import Any

from testbench.base.jobs import Job
from testbench.contracts import Study, Subject
from testbench.exhibits import field
from testbench.exhibits.sph import sections
from testbench.exhibits.sph.averages import averages
from testbench.exhibits.sph.description import describe, describe_flow
from testbench.exhibits.sph.published import against_published
from testbench.experiments.sph.scheme import SchemeExperiment
from testbench.experiments.sph.spacings import seconds_for
from testbench.experiments.sph.validation import published
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Drift
from testbench.solvers.sph.settings import Settings, choose

SHOWN = 3
"""The coarsest spacings, at which schemes are drawn side by side."""


def jobs(subject: Subject) -> list[Job]:
    name = subject.problem.name
    schemes = {x: y for x, y in subject.experiments.items() if isinstance(x, SchemeExperiment)}
    if not schemes:
        return [Job(name, 0.0, describe_flow, (subject.problem,))]
    case, refined = next(iter(schemes)).problem, [x for x in schemes if "convergence" in schemes[x]]
    found = [Job(name, 0.0, describe, (case, [each.name for each in schemes]))]
    found += [job for each, chosen in schemes.items() for job in _own_run(each, chosen)]
    if len(refined) > 1:
        shown = max((each.spacings[:SHOWN] for each in refined), key=min)
        runs = [
            choose(case, x.name, spacing=dx, until=case.horizon) for x in refined for dx in shown
        ]
        found.append(Job(f"{name}: side by side", _seconds(runs), sections.side_by_side, (runs,)))
    unbounded = all(case.geometry.periodic) and not case.geometry.solids
    if refined and "u" in case.exact.entries and unbounded:
        # With no boundary, the kernel's own errors are what such a case shows.
        found.append(Job(f"{name}: kernels", 1.0, sections.kernels, (case,)))
    return found


def of_finding(experiment: Any, finding: Finding, runs: Sequence[Any]) -> list[CaseResult]:
    if not isinstance(experiment, SchemeExperiment):
        return field.of_finding(experiment, finding, runs)
    case, plan = experiment.problem, experiment.averaged
    if isinstance(finding, Drift):
        shown = sections.own_run(case, runs[0], experiment.filmed, energy=True)
        return [shown, averages(plan, runs[0])] if plan else [shown]
    if not isinstance(finding, Convergence):
        return []
    if measured := published(case).get(finding.title):
        return [CaseResult(case.name, exhibits=[against_published(case, measured, runs)])]
    return [sections.spacings(case, runs)] if finding.refined == "spacing" else []


def _own_run(experiment: SchemeExperiment, chosen: Sequence[Study]) -> list[Job]:
    if "energy" in chosen:  # whose run is shown
        return []
    label = f"{experiment.problem.name}: {experiment.name}"
    own = choose(experiment.problem, experiment.name)
    found = [Job(f"{label}, solution", _seconds([own]), sections.solved, (own, experiment.filmed))]
    if plan := experiment.averaged:
        seconds = _seconds([settings for settings, _ in plan.runs])
        found.append(Job(f"{label}, averages", seconds, averages, (plan,)))
    return found


def _seconds(runs: Sequence[Settings]) -> float:
    return sum(map(seconds_for, runs))
