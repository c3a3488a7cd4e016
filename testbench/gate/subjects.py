"""Running what a recipe lists. No finished result is ever reused: each run is made afresh."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol

from testbench.base.progress import silent
from testbench.contracts import Choices, CountsWork, Experiment, Request, Run, Setting
from testbench.gate import measures
from testbench.gate.allocations import with_allocations
from testbench.gate.baseline import Stored
from testbench.gate.measures import FLOOR_MARGIN, Measures, Rung
from testbench.gate.settings import Thresholds
from testbench.methods.rules import Method
from testbench.results.records import COMPLETED, CaseResult, Convergence
from testbench.studies.battery import verify_stepper
from testbench.studies.battery_problems import problems_for
from testbench.studies.execute import AFRESH
from testbench.studies.harness import run_studies
from testbench.studies.subjects import subject_of

Measured = Callable[[Mapping[str, Stored] | None], Measures]
"""Given what a baseline holds, the values to hold against it. Given None, those for a new one."""


class Gated(Protocol):
    def measure(self, ulps: int) -> Measured:
        """From a start that is disturbed by so many ulps; nothing, if it can't be."""


@dataclass(frozen=True)
class OnCase:
    """One experiment of a request."""

    request: Request
    position: int
    limits: Thresholds

    def measure(self, ulps: int) -> Measured:
        case = self.request.case
        request = replace(self.request, case=case.nudged(ulps) if ulps else case)
        usual, limits = list(subject_of(request).experiments)[self.position].usual, self.limits
        # If its usual run is cut short, its whole span is too long to follow the energy over.
        subject = subject_of(replace(request, own=usual) if usual.until else request)
        experiment = list(subject.experiments)[self.position]
        if ulps and not experiment.reads_case:
            return lambda stored: {}
        studies = ["convergence" if x == "cost" else x for x in subject.experiments[experiment]]
        alone = replace(subject, experiments={experiment: studies})
        (found,) = run_studies([alone], AFRESH, silent)

        @cache
        def at(setting: Setting) -> Measures:
            run, allocations = with_allocations(partial(experiment.run, setting))
            values = measures.of_status(run.status, run.message)
            values |= measures.of_error(experiment.measure(run, setting.dt or 0), found, limits)
            values |= measures.of_findings(found, limits)
            exact, inexact = _counts(experiment, run)
            if experiment.reads_case:  # or else it may run in another process
                (inexact if allocations and inexact else exact)["allocations"] = allocations
            return values | (measures.of_counts(exact, inexact, limits) if _ended(values) else {})

        def measured(stored: Mapping[str, Stored] | None) -> Measures:
            # A solver that does not read the case has no step that was chosen to suit it.
            ladders = [] if experiment.reads_case else found.convergence
            setting, rung = _on_ladder(experiment, ladders, "", stored)
            return at(setting) | rung

        return measured


@dataclass(frozen=True)
class OnBattery:
    """A stepper: its one verdict, its error on each problem, and its work on them all."""

    method: Method
    choices: Choices
    limits: Thresholds

    def measure(self, ulps: int) -> Measured:
        if ulps:  # its problems are chosen to be tame
            return lambda stored: {}
        whole, *results = verify_stepper(self.method, self.choices, silent, illustrated=False)
        choices = self.choices.model_copy(update={"skip": []})
        requests = [Request(x, choices, [self.method]) for x in problems_for(self.method).cases]
        experiments = [x for each in requests for x in subject_of(each).experiments]
        order = measures.of_order(whole.convergence[0], self.limits, "order")
        order |= measures.of_conditions(whole.convergence[0])
        return lambda stored: order | self._runs(experiments, results, stored)

    def _runs(
        self,
        experiments: Sequence[Experiment],
        results: Sequence[CaseResult],
        stored: Mapping[str, Stored] | None,
    ) -> Measures:
        values: Measures = {}
        runs, totals, rough = [], dict[str, int](), False
        for experiment, found in zip(experiments, results, strict=False):
            ladders, on = [] if self.method.adaptive else found.convergence, f" on {found.name}"
            setting, rung = _on_ladder(experiment, ladders, on, stored)
            runs.append(run := experiment.run(setting))
            error = measures.of_error(experiment.measure(run, setting.dt or 0), found, self.limits)
            values |= {f"error{on}": error["error"]} | rung
            exact, inexact = _counts(experiment, run)
            totals |= {name: totals.get(name, 0) + x for name, x in (exact | inexact).items()}
            rough |= bool(inexact)
        worst = min(runs, key=lambda run: run.status in COMPLETED)
        values = measures.of_status(worst.status, worst.message) | values
        exact, inexact = ({}, totals) if rough else (totals, {})
        return values | (measures.of_counts(exact, inexact, self.limits) if _ended(values) else {})


def _counts(experiment: Experiment, run: Run) -> tuple[dict[str, int], dict[str, int]]:
    return experiment.counts(run) if isinstance(experiment, CountsWork) else ({}, {})


def _ended(values: Measures) -> bool:
    """A run that broke off did less work, which is no gain."""
    return values["status"].value in COMPLETED


def _on_ladder(
    experiment: Experiment,
    ladders: Sequence[Convergence],
    on: str,
    stored: Mapping[str, Stored] | None,
) -> tuple[Setting, Measures]:
    """The run whose error and work are held, and the record of that for a baseline.

    Only in the fitted range does an error follow the method. Which run that is gets stored, since
    the range moves with the code.
    """
    usual, names = experiment.usual, {axis: measures.rung_name(axis, on) for axis in measures.RUNGS}
    values = {axis: stored.get(name) for axis, name in names.items()} if stored is not None else {}
    if stored is None and len(ladders) == 1 and ladders[0].refined in names:
        values = {x.refined: _inside(x, getattr(usual, x.refined)) for x in ladders}
    for axis, value in values.items():
        if isinstance(value, int | float):
            return replace(usual, **{axis: value}), {names[axis]: Rung(value)}  # type: ignore[arg-type]
    return usual, {}


def _inside(ladder: Convergence, usual: float | None) -> float | None:
    """The usual run if that is in the fitted range, or else the middle one of those that are."""
    fitted = [each for each in ladder.levels if each.used]
    clear = [x for x in fitted if (x.error or 0) > FLOOR_MARGIN**2 * (x.floor or 0)] or fitted[:1]
    if usual and any(math.isclose(each.h, usual) for each in clear):
        return usual
    return clear[len(clear) // 2].h if clear else None
