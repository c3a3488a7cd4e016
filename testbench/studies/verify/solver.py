"""A user's program, or the tables that it saved, against a case's reference."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from testbench.adapters.program import Program, ProgramFailed, last_lines
from testbench.adapters.tables.reader import parse_table, read_table
from testbench.adapters.tables.table import NumberTable
from testbench.adapters.trajectory import trajectories
from testbench.analysis.order import MIN_POINTS, OrderFit, Sample
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Chart, Exhibit, Panel
from testbench.results.records import CaseResult, Level
from testbench.solvers.ode.reference.reference import NORM, Reference, reference_for
from testbench.studies.ode.description import describe
from testbench.studies.outline import outline
from testbench.studies.verify.climb import climb, judge, record
from testbench.studies.verify.clues import with_clues
from testbench.studies.verify.comparison import STOPS_SHORT, Compared, compare

ROUTINE_STEPS = 40_000
MOST_VALUES = 1_000_000
"""No run is asked for a larger table than this."""
MOST_FAILURES = 3
"""In a row. A program may well crash at a step too large for it, so it gets smaller ones."""


def verify_tables(
    case: OdeCase, paths: Sequence[Path], claimed: float | None, progress: Progress
) -> CaseResult:
    runs = []
    for i, path in enumerate(paths):
        progress(path.name, i / len(paths))
        runs += trajectories(read_table(path), case)
    runs.sort(key=lambda run: -run.step)
    if not runs[-1].step:
        raise InputError(f"{runs[-1].source}: has one time only, so no step. Save the whole run.")
    for coarse, fine in pairwise(runs):
        if fine.step > 0.99 * coarse.step:
            raise InputError(
                f"{coarse.source} and {fine.source} have the same step, {fine.step:g}. The step is "
                "taken from the times, so give one table for each step size, with every step in it."
            )
    reference = _reference(case)
    start, end = case.span[0], float(reference.curve.ends[-1])
    furthest = max((run.t[-1] for run in runs), key=lambda t: abs(t - start))
    until = float(sorted([start, furthest, end])[1])
    compared = [compare(run, reference, run.step, until) for run in runs]
    fit = judge([each.sample for each in compared], claimed)
    if (reason := compared[-1].sample.unusable).startswith(STOPS_SHORT):
        fit = _withdrawn(fit, f"{runs[-1].source}: {reason}. Take every run to the same time.")
    elif len(runs) < MIN_POINTS:
        fit = replace(fit, message=f"{fit.message} Give a table for each of several step sizes.")
    if abs(until - end) > 1.5 * runs[0].step:
        note = f"The tables end at t = {until:g}, so the span from there to {end:g} is not checked."
        fit = replace(fit, message=f"{fit.message} {note}")
    return _result(reference, "tables", fit, claimed, compared)


def verify_program(
    case: OdeCase, program: Program, claimed: float | None, progress: Progress
) -> CaseResult:
    runs = _Runs(program, _reference(case), progress)
    fit = judge(climb(runs.measure, claimed, runs.first, ROUTINE_STEPS, runs.may_take), claimed)
    compared = [runs.compared[steps] for steps in sorted(runs.compared)]
    if runs.failures:
        if isinstance(runs.failures[-1], InputError):
            raise runs.failures[-1 if compared else 0]
        return _result(
            runs.reference, program.name, _withdrawn(fit, str(runs.failures[-1])), claimed, []
        )
    if runs.ignores_the_step:
        fit = _withdrawn(
            fit, "It gives the same table whatever the step. See that it reads its arguments."
        )
    elif (reason := compared[-1].sample.unusable).startswith(STOPS_SHORT):
        fit = _withdrawn(
            fit,
            f"With dt = {compared[-1].sample.level.h:g} {reason}. Have it run to the end of the "
            "span, which {until} passes, or shorten the span with until.",
        )
    return _result(runs.reference, program.name, fit, claimed, compared)


def described(case: OdeCase, result: CaseResult) -> CaseResult:
    """With the case's equations and reference, for a report."""
    found = {"solution": result.solution, "convergence": result.convergence}
    return replace(describe(case, {}), method="", dt=None, **found)  # type: ignore[arg-type]


class _Runs:
    def __init__(self, program: Program, reference: Reference, progress: Progress) -> None:
        self.program, self.reference, self.progress = program, reference, progress
        self.compared: dict[int, Compared] = {}
        self.failures: list[ProgramFailed | InputError] = []
        """Since the last good run."""
        self.seconds = 0.0
        case = reference.case
        self.most = max(MOST_VALUES // (len(case.states) + 1), ROUTINE_STEPS)
        # Ten steps times a power of two keeps dt a short decimal. Far too large a step is no use.
        changes = case.duration / min(reference.time_scale, case.max_step or math.inf)
        self.first = 10 * 2 ** int(np.clip(math.log2(max(changes, 1) / 10), 0, 6))

    def measure(self, steps: int) -> Sample:
        case = self.reference.case
        h, started = case.duration / steps, time.monotonic()
        self.progress(
            f"dt = {h:g}", math.log(steps / self.first) / math.log(self.most / self.first)
        )
        try:
            output = self.program.run(h * self.reference.curve.direction, steps, case.span[1])
            self.seconds = time.monotonic() - started
            source = f"the table from {self.program.name} with dt = {h:g}"
            run, *others = trajectories(_table(output, source), case)
            if others:
                raise InputError(f"{others[0].source}: the time starts again. Print one run only.")
        except (ProgramFailed, InputError) as failure:
            self.failures.append(failure)
            return Sample(Level(h, None, steps=steps), unusable=f"the run failed: {failure}")
        if steps > max(self.compared, default=0):
            self.failures = []
        self.compared[steps] = compare(run, self.reference, h, float(self.reference.curve.ends[-1]))
        return self.compared[steps].sample

    @property
    def ignores_the_step(self) -> bool:
        runs = [each.run for each in self.compared.values()]
        return len(runs) > MIN_POINTS and all(
            np.array_equal(run.t, runs[0].t) and np.array_equal(run.y, runs[0].y) for run in runs
        )

    def may_take(self, steps: int) -> bool:
        stopped = any(getattr(failure, "stopped", False) for failure in self.failures)
        if stopped or len(self.failures) >= MOST_FAILURES or self.ignores_the_step:
            return False
        last = list(self.compared.values())[-MOST_FAILURES:]
        if sum(each.sample.unusable.startswith(STOPS_SHORT) for each in last) == MOST_FAILURES:
            return False
        in_time = self.seconds < self.program.timeout / 4 or len(self.compared) <= MIN_POINTS
        return steps <= self.most and in_time


def _table(output: bytes, source: str) -> NumberTable:
    try:
        return parse_table(output, source)
    except InputError as error:
        raise InputError(f"{error} Its last lines:\n{last_lines(output)}") from None


def _reference(case: OdeCase) -> Reference:
    reference = reference_for(case)
    if reference.breakdown or reference.floor > 1e-2:
        raise InputError(
            f"{case.name}: has no reference good enough to judge a solver by. {reference.source} "
            "Shorten the span with until, or choose another case."
        )
    return reference


def _withdrawn(fit: OrderFit, message: str) -> OrderFit:
    levels = [replace(x, used=False, reason=x.reason or "no order is fitted") for x in fit.levels]
    return OrderFit("unresolved", message, levels)


def _result(
    reference: Reference, name: str, fit: OrderFit, claimed: float | None, runs: Sequence[Compared]
) -> CaseResult:
    used = sum(level.used for level in fit.levels)
    unsteady = sum(level.trusted and not level.used for level in fit.levels[2:])
    if len(reference.curve.arcs) > 1 and used == MIN_POINTS and unsteady > 1:
        fit = _withdrawn(fit, "Only the finest three runs line up, which with events may be luck.")
    fit = with_clues(fit, runs, reference, claimed) if runs else fit
    readings = list(dict.fromkeys(each.run.reading for each in reversed(runs)))
    if len({tuple(each.run.states) for each in runs}) > 1:
        fit = _withdrawn(
            fit, "The tables do not all have the same states. Give each the same columns."
        )
    fit = replace(fit, message=" ".join([fit.message, *readings[:2]]))
    found = record(reference.case.name, name, fit, claimed, f"{NORM}, against the reference")
    return CaseResult(
        reference.case.name,
        reference.case.title,
        "external",
        convergence=[found],
        solution=_charts(reference, fit, runs),
    )


def _charts(reference: Reference, fit: OrderFit, runs: Sequence[Compared]) -> list[Exhibit]:
    used = {level.h for level in fit.levels if level.used}
    shown = next((each for each in runs if each.sample.level.h in used), runs[-1] if runs else None)
    if shown is None:
        return []
    even = np.linspace(reference.curve.starts[0], reference.curve.ends[-1], 2000)
    label = f"dt = {shown.sample.level.h:g}"
    panels = [
        Panel(
            "t",
            reference.case.states[state],
            [
                outline("reference", even, reference.curve.at(even)[state], "reference", 600),
                outline(label, shown.t, shown.run.y[i], points=600),
            ],
        )
        for i, state in enumerate(shown.run.states[:4])
    ]
    return [Chart(f"The solver's run with {label}, against the reference.", panels)]
