"""A user's program on an ODE case, given ever smaller steps or tighter tolerances."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError, require_positive
from testbench.base.processes import last_lines
from testbench.contracts import (
    Axis,
    Choices,
    Evidence,
    Halving,
    Judgement,
    Obstacle,
    OrderClaim,
    Sample,
    Setting,
    Study,
    ToleranceClaim,
)
from testbench.diagnosis.control import (
    LOOSEST,
    Inspection,
    StepControl,
    least_estimate,
    uncounted_steps,
)
from testbench.experiments.ode.comparison import Printout, failed, printout
from testbench.experiments.ode.experiment import NO_INVARIANTS, RepeatableExperiment
from testbench.experiments.ode.inspection import is_regular
from testbench.experiments.ode.printed import (
    NO_BOUND,
    ROUTINE_STEPS,
    PrintedExperiment,
    coarsest_step,
)
from testbench.experiments.ode.trials import Trials
from testbench.problems.ode.case import OdeCase
from testbench.readers.tables.reader import parse_table
from testbench.readers.trajectory import trajectories
from testbench.results.findings import Why
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.usercode.program import STEPS, TOLERANCES, Program, ProgramFailed

_COUNT = re.compile(rb"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M)
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}

USUAL_TOLERANCE = 1e-6
MOST_TRIALS = 30
"""In search of a narrow unstable band: a program may be slow to start."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramExperiment(PrintedExperiment, RepeatableExperiment):
    program: Program

    @property
    def trials(self) -> Trials:
        return Trials(self.problem, self.most_steps, self.most_steps / MOST_TRIALS)

    def run(self, setting: Setting) -> Printout:
        case = self.problem.ending_at(setting.until)
        dt = self.program.nearest_step(setting.dt or case.duration, case.duration)
        signed, steps = math.copysign(dt, np.diff(case.span)[0]), max(1, round(case.duration / dt))
        return self._run(case, {"dt": signed, "steps": steps}, f"dt = {dt:g}", dt)

    def _run(
        self, case: OdeCase, values: Mapping[str, float], label: str, dt: float | None = None
    ) -> Printout:
        source, started = f"the table from {self.name} with {label}", time.monotonic()
        try:
            until = repr(float(case.span[1])).removesuffix(".0")
            output = self.program.run({**values, "until": until})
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
        mend = "Have it run to the end of the span, which {until} passes."
        return replace(
            printout(
                table.without(self.skipped, case), case, dt or table.step or case.duration, mend
            ),
            evaluations=counts.get("evaluations", 0),
            counts={_COUNT_NAMES.get(name, name): count for name, count in counts.items()},
            slow=time.monotonic() - started > self.program.timeout / 4,
        )

    def work(self, run: Printout, setting: Setting) -> float:
        if run.slow:  # twice the steps might not finish in time
            return 1e9 if run.table else math.inf
        return run.steps / ROUTINE_STEPS

    def counts(self, run: Printout) -> tuple[dict[str, int], dict[str, int]]:
        return {}, ({"steps": run.steps} if run.steps else {}) | dict(run.counts)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveProgram(ProgramExperiment):
    estimate: float | None = None
    """The order that is claimed for its error estimate."""
    _inspections: dict[float, Inspection] = field(default_factory=dict)

    def axes(self) -> list[Axis]:
        (axis,) = super().axes()
        most_work = max(self.most_steps / ROUTINE_STEPS, 0.5)
        ladder = self.ladder or Halving(LOOSEST, most_work=most_work)
        return [replace(axis, name="tolerance", claim=ToleranceClaim(self.within), ladder=ladder)]

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        control = StepControl(self.claim, self._inspections.get, self._estimate_order)
        return control.diagnose(adaptive, fixed)

    def _estimate_order(self, order: float) -> float:
        return self.estimate or least_estimate(order)

    def run(self, setting: Setting) -> Printout:
        tol = setting.tolerance or USUAL_TOLERANCE
        atol = float(f"{tol * self._size:.12g}")
        values = {"tol": tol, "rtol": tol, "atol": atol}
        run = self._run(self.problem.ending_at(setting.until), values, f"a tolerance of {tol:g}")
        # Rows at even times are interpolated, or stopped at, and so do not count its steps.
        rows_are_steps = run.table and not run.table.even
        return replace(run, steps=run.counts.get("steps", len(run.t) - 1 if rows_are_steps else 0))

    @property
    def _size(self) -> float:
        """With both tolerances, the absolute one must not hide a state that is small."""
        both = self.program.takes("rtol", "tol") and self.program.takes("atol")
        return (
            min(1, 10 ** math.floor(math.log10(self.reference.solved.early.min()))) if both else 1
        )

    def measure(self, run: Printout, h: float) -> Sample:
        if run.steps and is_regular(self.problem, self.problem.duration / run.steps):
            # Its norm is not known, so nothing is asked of single steps.
            self._inspections[h] = Inspection(run.steps, 0, 0, 0)
        return super().measure(run, h)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Printout], seen: Judgement
    ) -> list[Evidence]:
        evidence = super().diagnose(axis, runs, seen)
        halves = [name for name in TOLERANCES if self.program.takes(name)]
        if seen.verdict == "stalled" and halves in (["rtol"], ["atol"]) and _improves(seen):
            other = "atol" if halves == ["rtol"] else "rtol"
            said = f"{seen.message} Its own {other} may be what stops it: pass {{{other}}} too."
            evidence.append(Obstacle("other-floor", said))
        mend = "Print every step, or a line `# steps: N`."
        return [*evidence, *uncounted_steps(seen, self.claim, mend)]


def _improves(seen: Judgement) -> bool:
    errors = [level.error for level in seen.levels if level.error]
    return errors[-1] < errors[0] / 2


def program_experiment(
    case: OdeCase,
    name: str,
    claim: OrderClaim | None,
    program: Program,
    own: Setting,
    choices: Choices,
) -> ProgramExperiment:
    require_positive("dt", own.dt)
    declines: dict[Study, str] = {
        "cost": "its stepping can't be timed apart from its start and output"
    }
    if not case.invariants:
        declines["energy"] = f"{case.name}: {NO_INVARIANTS}"
    shared: dict[str, Any] = {
        "problem": case,
        "name": name,
        "reads_case": False,
        "claim": claim,
        "any_span": program.takes("until"),
        "within": choices.within,
        "skipped": choices.skip,
        "program": program,
    }
    if not program.takes(*STEPS):
        estimate = choices.claim("estimate")
        return AdaptiveProgram(
            **shared,
            own=Setting(until=own.until, keep="invariants"),
            declines=declines
            | {"stability": f"{name} chooses its own steps, so it has no step limit."},
            ladder=choices.tolerances or (),
            estimate=estimate.order if estimate else None,
        )
    if choices.within:
        raise InputError(NO_BOUND)
    duration = case.ending_at(own.until).duration
    dt = program.nearest_step(own.dt or case.dt or duration / DEFAULT_STEPS, duration)
    return ProgramExperiment(
        **shared,
        own=Setting(dt, until=own.until, keep="invariants"),
        usual=Setting(coarsest_step(case) / 2**MIN_RUNS),  # the last run that every ladder has
        declines=declines,
        ladder=choices.steps or (),
    )
