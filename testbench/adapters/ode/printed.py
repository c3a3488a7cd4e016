"""Solvers that are known only by their tables: a user's program, or runs that were saved."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from testbench.adapters.ode.comparison import Printout, compare, failed, printout
from testbench.adapters.ode.description import against_reference
from testbench.adapters.ode.experiment import NO_INVARIANTS, OdeExperiment
from testbench.adapters.ode.trials import Trials
from testbench.adapters.program import Program, ProgramFailed, last_lines
from testbench.adapters.tables.reader import parse_table, read_table
from testbench.adapters.trajectory import trajectories
from testbench.analysis.floor import EPSILON
from testbench.analysis.order import MIN_POINTS, Claim, OrderFit, Sample
from testbench.base.errors import InputError, require_positive
from testbench.contracts import Axis, Setting, Study
from testbench.diagnosis import rows
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Finding, Why
from testbench.results.records import CaseResult, Convergence
from testbench.solvers.ode.reference.reference import NORM, reference_for
from testbench.solvers.ode.settings import DEFAULT_STEPS

ROUTINE_STEPS = 80_000
MOST_VALUES = 1_000_000
"""No program is asked for a larger table than this."""
MOST_TRIALS = 30
"""In search of a narrow unstable band: a program may be slow to start."""
_COUNT = re.compile(rb"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M)
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Printed(OdeExperiment):
    steps: Sequence[float]

    def axes(self) -> list[Axis]:
        case, reference = self.problem, self.reference
        if reference.breakdown or reference.blind:
            raise InputError(
                f"{case.name}: has no reference good enough to judge a solver by. "
                f"{reference.source} Shorten the span with until, or choose another case."
            )
        norm, most = (
            f"{NORM}, against the reference",
            max(self.trials.most_steps / ROUTINE_STEPS, 0.5),
        )
        return [
            Axis(
                "dt",
                self.claim,
                self.steps,
                _coarsest(case),
                case.duration,
                norm=norm,
                most_work=most,
            )
        ]

    @property
    def trials(self) -> Trials:
        most = MOST_VALUES / (len(self.problem.states) + 1)
        return Trials(self.problem, most, most / MOST_TRIALS)

    def measure(self, run: Any, h: float) -> Sample:
        return compare(run, self.reference, h)

    def rounding(self, run: Any) -> float:
        return max(run.rounding, EPSILON)

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Printout]) -> OrderFit:
        last, tables = runs[min(runs)], {h: x for h, x in runs.items() if x.table}
        if last.refusal:
            raise (last if tables else runs[max(runs)]).refusal or last.refusal
        if last.fault and last.status == "failed":
            return fit.withdrawn(last.fault.reason, last.message)
        if len(tables) > MIN_POINTS and all(
            np.array_equal(x.y, last.y, equal_nan=True) for x in tables.values()
        ):
            said = "It gives the same table whatever the step. See that it reads its arguments."
            return fit.withdrawn("ignores-step", said)
        if len({tuple(x.table.states) for x in tables.values() if x.table}) > 1:
            said = "The tables do not all have the same states. Give each the same columns."
            return fit.withdrawn("columns-differ", said)
        if fit.reason not in ("too-few-digits", "single-precision"):
            fit = self.excused(fit) or fit
        readings = dict.fromkeys(x.table.reading for x in reversed(tables.values()) if x.table)
        fit = rows.diagnose(fit, tables, self.reference)
        return replace(fit, reading=" ".join(list(filter(None, readings))[:2]))

    def evidence(self, finding: Finding, runs: Sequence[Printout]) -> CaseResult | None:
        levels = finding.levels if isinstance(finding, Convergence) else []
        pairs = [(x, run) for x, run in zip(levels, runs, strict=False) if run.table]
        if not pairs:
            return None
        level, run = next((pair for pair in pairs if pair[0].used), pairs[-1])
        chart = against_reference(self.problem, f"{self.name} with dt = {level.h:g}", run)
        return CaseResult(self.problem.name, solution=[chart])


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramExperiment(_Printed):
    program: Program

    def run(self, setting: Setting) -> Printout:
        case = self.problem.ending_at(setting.until)
        dt = self.program.nearest_step(setting.dt or case.duration, case.duration)
        steps, started = max(1, round(case.duration / dt)), time.monotonic()
        source = f"the table from {self.name} with dt = {dt:g}"
        try:
            output = self.program.run(math.copysign(dt, np.diff(case.span)[0]), steps, case.span[1])
        except ProgramFailed as failure:
            return replace(failed(case, Why("crashed", str(failure))), slow=failure.stopped)
        try:
            table, *others = trajectories(parse_table(output, source), case)
            if others:
                raise InputError(f"{others[0].source}: the time starts again. Print one run only.")
        except InputError as error:  # a step that is too large may spoil the table
            refusal = InputError(f"{error} Its last lines:\n{last_lines(output)}")
            return replace(failed(case, Why("crashed", str(error))), refusal=refusal)
        counts = {name.decode().lower(): int(count) for name, count in _COUNT.findall(output)}
        return replace(
            printout(table, case, dt, "Have it run to the end of the span, which {until} passes."),
            evaluations=counts.get("evaluations", 0),
            counts={_COUNT_NAMES.get(name, name): count for name, count in counts.items()},
            slow=time.monotonic() - started > self.program.timeout / 4,
        )

    def work(self, run: Printout, setting: Setting) -> float:
        if run.slow:  # twice the steps might not finish in time
            return 1e9 if run.table else math.inf
        return run.steps / ROUTINE_STEPS

    def counts(self, run: Printout) -> tuple[dict[str, int], dict[str, int]]:
        return {}, {"steps": run.steps, **run.counts}


@dataclass(frozen=True, eq=False, kw_only=True)
class TablesExperiment(_Printed):
    saved: Mapping[float, Printout]

    def run(self, setting: Setting) -> Printout:
        return self.saved[setting.dt or min(self.saved)]

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Printout]) -> OrderFit:
        fit, reached = super().explain(fit, axis, runs), runs[min(runs)].until
        end = float(self.reference.curve.ends[-1])
        return fit.noted(
            "Give a table for each of several step sizes." * (len(runs) < MIN_POINTS),
            f"The tables end at t = {reached:g}, so the span from there to {end:g} is not checked."
            * (abs(reached - end) > 1.5 * max(runs)),
        )


def _coarsest(case: OdeCase) -> float:
    """Ten steps times a power of two keeps dt a short decimal. Far too large a step is no use."""
    changes = case.duration / min(reference_for(case).time_scale, case.max_step or math.inf)
    return case.duration / 10 / 2 ** int(np.clip(math.log2(max(changes, 1) / 10), 0, 6))


def program_experiment(
    case: OdeCase, name: str, claim: Claim | None, program: Program, own: Setting, steps: Any
) -> ProgramExperiment:
    require_positive("dt", own.dt)
    duration = case.ending_at(own.until).duration
    dt = program.nearest_step(own.dt or case.dt or duration / DEFAULT_STEPS, duration)
    unable: dict[Study, str] = {
        "cost": "its stepping can't be timed apart from its start and output"
    }
    if not case.invariants:
        unable["energy"] = f"{case.name}: {NO_INVARIANTS}"
    return ProgramExperiment(
        problem=case,
        name=name,
        own=Setting(dt, until=own.until, keep="invariants"),
        usual=Setting(_coarsest(case) / 2**MIN_POINTS),  # the last run that every ladder has
        reads_case=False,
        unable=unable,
        claim=claim,
        any_span=program.takes("until"),
        steps=steps,
        program=program,
    )


def tables_experiment(
    case: OdeCase, name: str, claim: Claim | None, paths: Sequence[Path]
) -> TablesExperiment:
    tables = [run for path in paths for run in trajectories(read_table(path), case)]
    tables.sort(key=lambda run: -run.step)
    if not tables[-1].step:
        raise InputError(f"{tables[-1].source}: has one time only, so no step. Save the whole run.")
    for coarse, fine in pairwise(tables):
        if fine.step > 0.99 * coarse.step:
            raise InputError(
                f"{coarse.source} and {fine.source} have the same step, {fine.step:g}. The step is "
                "taken from the times, so give one table for each step size, with every step in it."
            )
    start, end = case.span[0], float(reference_for(case).curve.ends[-1])
    furthest = max((run.t[-1] for run in tables), key=lambda t: abs(t - start))
    until, mend = float(sorted([start, furthest, end])[1]), "Take every run to the same time."
    saved = {each.step: printout(each, case, each.step, mend, until) for each in tables}
    unable = dict.fromkeys(("stability", "energy", "cost"), "saved runs can't be made again")
    return TablesExperiment(
        problem=case,
        name=name,
        unable=unable,  # type: ignore[arg-type]
        claim=claim,
        steps=list(saved),
        saved=saved,
    )
