"""Runs the solvers that a recipe lists. No stored result is reused: each run is made afresh."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol

from testbench.analysis.extrapolation import Extrapolation
from testbench.base.progress import Progress, no_progress
from testbench.contracts import Choices, CountsWork, Experiment, Request, Run, Setting
from testbench.gate import measures
from testbench.gate.allocations import with_allocations
from testbench.gate.baseline import Stored
from testbench.gate.measures import FLOOR_MARGIN, GatedStep, Measures
from testbench.gate.settings import Thresholds
from testbench.methods.rules import Method
from testbench.results.records import COMPLETED, CaseResult, Convergence
from testbench.studies.battery import verify_stepper
from testbench.studies.battery_problems import problems_for
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subject

MeasuresFor = Callable[[Mapping[str, Stored] | None], Measures]
"""A function from a subject's stored values to the measures to compare with them.

The stored values say which run of a ladder is gated. Given None, it chooses for a new baseline.
"""


class GatedSolver(Protocol):
    """A solver together with the problems on which it is gated."""

    def measure(self, ulps: int) -> MeasuresFor:
        """Run the studies from a start that is perturbed by so many ulps.

        If the start can't be perturbed, there are no measures unless `ulps` is 0.
        """


@dataclass(frozen=True)
class SolverOnCase:
    """One experiment of a request."""

    request: Request
    experiment_index: int
    thresholds: Thresholds

    def measure(self, ulps: int) -> MeasuresFor:
        case = self.request.case
        request = replace(self.request, case=case.nudged(ulps) if ulps else case)
        usual = list(build_subject(request).experiments)[self.experiment_index].gate_setting
        # If its usual run is cut short, its full span is too long to follow the energy over.
        subject = build_subject(replace(request, drift_setting=usual) if usual.until else request)
        experiment = list(subject.experiments)[self.experiment_index]
        if ulps and not experiment.reads_case:
            return lambda stored: {}
        studies = [
            "convergence" if study == "cost" else study for study in subject.experiments[experiment]
        ]
        single_subject = replace(subject, experiments={experiment: studies})
        (result,) = run_studies([single_subject], UNCACHED_WORKERS, no_progress)

        @cache
        def measure_run(setting: Setting) -> Measures:
            run, allocations = with_allocations(partial(experiment.run, setting))
            sample = experiment.measure(run, setting.dt or 0)
            values = measures.status_measures(run.status, run.message)
            values |= measures.error_measures(sample, result, self.thresholds)
            values |= measures.finding_measures(result, self.thresholds)
            exact, inexact = _work_counts(experiment, run)
            if experiment.reads_case:  # Any other solver may run in another process.
                counts = inexact if allocations and inexact else exact
                counts["allocations"] = allocations
            if run.status in COMPLETED:  # A run that broke off did less work, which is no gain.
                values |= measures.work_measures(exact, inexact, self.thresholds)
            return values

        def measures_for(stored: Mapping[str, Stored] | None) -> Measures:
            # A solver that does not read the case has no step that was chosen to suit it.
            ladders = [] if experiment.reads_case else result.convergence
            setting, gated_step = _choose_gated_run(experiment, ladders, "", stored)
            return measure_run(setting) | gated_step

        return measures_for


@dataclass(frozen=True)
class SolverOnBattery:
    """A stepper, gated by its overall verdict, its error on each problem and its total work."""

    method: Method
    choices: Choices
    thresholds: Thresholds

    def measure(self, ulps: int) -> MeasuresFor:
        if ulps:  # The battery's problems are chosen not to amplify round-off.
            return lambda stored: {}
        overall, *results = verify_stepper(
            self.method, self.choices, no_progress, illustrated=False
        )
        choices = self.choices.model_copy(update={"skip": []})
        experiments = [
            experiment
            for case in problems_for(self.method).cases
            for experiment in build_subject(Request(case, choices, [self.method])).experiments
        ]
        verdicts = measures.order_measures(overall.convergence[0], self.thresholds, "order")
        verdicts |= measures.condition_measures(overall.convergence[0])
        return lambda stored: verdicts | self._measure_runs(experiments, results, stored)

    def _measure_runs(
        self,
        experiments: Sequence[Experiment],
        results: Sequence[CaseResult],
        stored: Mapping[str, Stored] | None,
    ) -> Measures:
        """Make one run of each problem, and return the worst status, the errors and the work."""
        errors: Measures = {}
        runs = []
        totals: dict[str, int] = {}
        any_inexact = False
        for experiment, result in zip(experiments, results, strict=False):
            ladders = [] if self.method.adaptive else result.convergence
            suffix = f" on {result.name}"
            setting, gated_step = _choose_gated_run(experiment, ladders, suffix, stored)
            run = experiment.run(setting)
            runs.append(run)
            sample = experiment.measure(run, setting.dt or 0)
            error = measures.error_measures(sample, result, self.thresholds)["error"]
            errors |= {f"error{suffix}": error} | gated_step
            exact, inexact = _work_counts(experiment, run)
            for name, count in (exact | inexact).items():
                totals[name] = totals.get(name, 0) + count
            any_inexact |= bool(inexact)
        worst = next((run for run in runs if run.status not in COMPLETED), runs[0])
        values = measures.status_measures(worst.status, worst.message) | errors
        if worst.status in COMPLETED:  # A run that broke off did less work, which is no gain.
            exact, inexact = ({}, totals) if any_inexact else (totals, {})
            values |= measures.work_measures(exact, inexact, self.thresholds)
        return values


@dataclass(frozen=True)
class SolverOnGrids:
    """A code with no case, gated by what its runs on several grids say of each other."""

    study: Callable[[Progress], Sequence[Extrapolation]]
    thresholds: Thresholds

    def measure(self, ulps: int) -> MeasuresFor:
        values: Measures = {}
        if not ulps:  # With no case, there is no start to perturb.
            for finding in self.study(no_progress):
                values |= measures.grid_measures(finding, self.thresholds)
        return lambda stored: values


def _work_counts(experiment: Experiment, run: Run) -> tuple[dict[str, int], dict[str, int]]:
    """Return the counts that are exactly reproducible, and those that rounding can change."""
    return experiment.counts(run) if isinstance(experiment, CountsWork) else ({}, {})


def _choose_gated_run(
    experiment: Experiment,
    ladders: Sequence[Convergence],
    suffix: str,
    stored: Mapping[str, Stored] | None,
) -> tuple[Setting, Measures]:
    """Return the setting of the run whose error and work are gated, and its record for a baseline.

    Only in a ladder's fitted range does an error follow the method. The choice is stored, since
    that range moves with the code.
    """
    usual = experiment.gate_setting
    names = {axis: measures.gated_step_name(axis, suffix) for axis in measures.STEP_AXES}
    steps: dict[str, Stored | None] = {}
    if stored is not None:
        steps = {axis: stored.get(name) for axis, name in names.items()}
    elif len(ladders) == 1 and ladders[0].refined in names:
        (ladder,) = ladders
        steps = {ladder.refined: _step_in_fitted_range(ladder, getattr(usual, ladder.refined))}
    for axis, step in steps.items():
        if isinstance(step, int | float):
            setting = replace(usual, **{axis: step})  # type: ignore[arg-type]
            return setting, {names[axis]: GatedStep(step)}
    return usual, {}


def _step_in_fitted_range(ladder: Convergence, usual_step: float | None) -> float | None:
    """Return the usual step if it is in the fitted range, or else the middle one of that range.

    Runs whose error is near the floor are left out of the range.
    """
    fitted = [level for level in ladder.levels if level.used]
    above_floor = [
        level for level in fitted if (level.error or 0) > FLOOR_MARGIN**2 * (level.floor or 0)
    ]
    candidates = above_floor or fitted[:1]
    if usual_step and any(math.isclose(level.h, usual_step) for level in candidates):
        return usual_step
    return candidates[len(candidates) // 2].h if candidates else None
