"""Which runs and exhibits a report adds for a tank."""

from collections.abc import Sequence
from typing import Any

from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.exhibits import field
from testbench.exhibits.sph import sections, side_by_side
from testbench.exhibits.sph.averages import averages_section
from testbench.exhibits.sph.description import describe, describe_flow
from testbench.exhibits.sph.published import published_chart
from testbench.experiments.field.experiment import FieldExperiment
from testbench.experiments.sph.scheme import SchemeExperiment
from testbench.experiments.sph.spacings import estimated_seconds
from testbench.experiments.sph.validation import published_by_title
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Drift
from testbench.solvers.sph.settings import Settings, choose_settings


def exhibit_jobs(subject: Subject) -> list[Job]:
    """Return the job that describes a tank, and those that make runs only to show them."""
    name = subject.problem.name
    studies_by_scheme = {
        experiment: studies
        for experiment, studies in subject.experiments.items()
        if isinstance(experiment, SchemeExperiment)
    }
    if not studies_by_scheme:
        return [Job(name, 0.0, describe_flow, (subject.problem,))]
    case = next(iter(studies_by_scheme)).problem
    jobs = [Job(name, 0.0, describe, (case, [scheme.name for scheme in studies_by_scheme]))]
    for scheme, studies in studies_by_scheme.items():
        if "energy" not in studies:  # otherwise that study's run is the one that is shown
            jobs += _own_run_jobs(scheme)
    refined = [scheme for scheme, studies in studies_by_scheme.items() if "convergence" in studies]
    unbounded = all(case.geometry.periodic) and not case.geometry.solids
    if refined and "u" in case.exact.entries and unbounded:
        # With no boundary, the kernel's own errors are what such a case shows.
        jobs.append(Job(f"{name}: kernels", 1.0, sections.kernel_section, (case,)))
    return jobs


def illustrate_finding(
    experiment: SchemeExperiment | FieldExperiment, finding: Finding, runs: Sequence[Any]
) -> list[CaseResult]:
    """Return what to show of the runs behind a finding, which are of the experiment's own kind."""
    if not isinstance(experiment, SchemeExperiment):
        return field.illustrate_finding(experiment, finding, runs)
    case, plan = experiment.problem, experiment.averaging_plan
    if isinstance(finding, Drift):
        section = sections.run_section(case, runs[0], experiment.filmed, with_budget=True)
        return [section, averages_section(plan, runs[0])] if plan else [section]
    if not isinstance(finding, Convergence):
        return []
    if measured := published_by_title(case).get(finding.title):
        return [CaseResult(case.name, exhibits=[published_chart(case, measured, runs)])]
    if finding.refined != "spacing":
        return []
    return [sections.ladder_section(case, runs), side_by_side.row_section(experiment, runs)]


def _own_run_jobs(experiment: SchemeExperiment) -> list[Job]:
    """Return the jobs for a scheme's run at the case's own settings, and for any averages."""
    label = f"{experiment.problem.name}: {experiment.name}"
    settings = choose_settings(experiment.problem, experiment.name)
    arguments = settings, experiment.filmed
    jobs = [
        Job(f"{label}, solution", estimated_seconds(settings), sections.solve_and_show, arguments)
    ]
    if plan := experiment.averaging_plan:
        seconds = _total_seconds([settings for settings, _ in plan.runs])
        jobs.append(Job(f"{label}, averages", seconds, averages_section, (plan,)))
    return jobs


def _total_seconds(runs: Sequence[Settings]) -> float:
    return sum(map(estimated_seconds, runs))
