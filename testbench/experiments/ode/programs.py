"""A user's program on an ODE case, given ever smaller steps or tighter tolerances."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError, require_positive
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
    LOOSEST_TOLERANCE,
    Inspection,
    StepControl,
    lowest_estimate_order,
    uncounted_step_obstacles,
)
from testbench.experiments.ode.comparison import TableRun, failed_run, run_from_table
from testbench.experiments.ode.experiment import NO_INVARIANTS_MESSAGE, RepeatableExperiment
from testbench.experiments.ode.inspection import accuracy_sets_step
from testbench.experiments.ode.printed import (
    MISPLACED_WITHIN_MESSAGE,
    ROUTINE_STEPS,
    PrintedExperiment,
    coarsest_step,
)
from testbench.experiments.ode.trials import TrialPlanner
from testbench.problems.ode.case import OdeCase
from testbench.readers.tables.reader import parse_table
from testbench.readers.trajectory import trajectories
from testbench.results.findings import Why
from testbench.sentences import tables as table_sentences
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.usercode.program import (
    STEP_PLACEHOLDERS,
    TOLERANCE_PLACEHOLDERS,
    Program,
    ProgramFailed,
)

_COUNT_LINE = re.compile(
    rb"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M
)
"""A comment in which a program reports its work, such as `# steps: 120`."""
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}
"""The gate's names for those counts, where they differ."""

DEFAULT_TOLERANCE = 1e-6
"""The tolerance that an adaptive program is given in a run that names none."""
MAX_BAND_TRIALS = 30
"""The most trials in search of a narrow unstable band, since a program may be slow to start."""
SLOW_RUN_WORK = 1e9
"""The work of a slow run, which stops any ladder that has enough runs. Infinity stops all."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramExperiment(PrintedExperiment, RepeatableExperiment):
    """A program that is given its step."""

    program: Program

    @property
    def trial_planner(self) -> TrialPlanner:
        steps = self.max_table_rows
        return TrialPlanner(self.problem, steps, overhead=steps / MAX_BAND_TRIALS)

    def run(self, setting: Setting) -> TableRun:
        case = self.problem.ending_at(setting.until)
        dt = self.program.nearest_step(setting.dt or case.duration, case.duration)
        values = {
            "dt": math.copysign(dt, np.diff(case.span)[0]),
            "steps": max(1, round(case.duration / dt)),
        }
        return self._run_program(case, values, f"dt = {dt:g}", dt)

    def _run_program(
        self, case: OdeCase, values: Mapping[str, float], label: str, dt: float | None = None
    ) -> TableRun:
        """Run the program with these values for its placeholders, and read its table."""
        source = f"the table from {self.name} with {label}"
        started = time.monotonic()
        try:
            until = repr(float(case.span[1])).removesuffix(".0")
            output = self.program.run({**values, "until": until})
        except ProgramFailed as failure:
            return replace(failed_run(case, Why("crashed", str(failure))), is_slow=failure.stopped)
        try:
            table, *others = trajectories(parse_table(output, source), case)
            if others:
                raise InputError(f"{others[0].source}: the time starts again. Print one run only.")
        except InputError as error:  # a step that is too large may spoil the table
            quoted = self.program.quote_output(output)
            refusal = InputError(f"{error} The output's last lines:\n{quoted}")
            return replace(failed_run(case, Why("crashed", str(error))), refusal=refusal)
        counts = {name.decode().lower(): int(count) for name, count in _COUNT_LINE.findall(output)}
        step = dt or table.step or case.duration
        run = run_from_table(table.without(self.skipped, case), case, step, from_program=True)
        return replace(
            run,
            evaluations=counts.get("evaluations", 0),
            counts={_COUNT_NAMES.get(name, name): count for name, count in counts.items()},
            is_slow=time.monotonic() - started > self.program.timeout / 4,
        )

    def work(self, run: TableRun, setting: Setting) -> float:
        if run.is_slow:  # twice the steps might not finish in time
            return SLOW_RUN_WORK if run.table else math.inf
        return run.steps / ROUTINE_STEPS

    def counts(self, run: TableRun) -> tuple[dict[str, int], dict[str, int]]:
        steps = {"steps": run.steps} if run.steps else {}
        return {}, {**steps, **run.counts}


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveProgramExperiment(ProgramExperiment):
    """A program that is given a tolerance, and chooses its own steps."""

    claimed_estimate_order: float | None = None
    """The order that is claimed for the program's error estimate."""
    _inspections: dict[float, Inspection] = field(default_factory=dict)
    """By tolerance, the runs whose number of steps can tell the order of that estimate."""

    def axes(self) -> list[Axis]:
        (axis,) = super().axes()
        ladder = self.ladder or Halving(LOOSEST_TOLERANCE, max_work=self.max_table_work)
        claim = ToleranceClaim(self.within, self.claim.order if self.claim else None)
        return [replace(axis, name="tolerance", claim=claim, ladder=ladder)]

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        control = StepControl(self.claim, self._inspections.get, self._estimate_order)
        return control.diagnose(adaptive, fixed)

    def _estimate_order(self, order: float) -> float:
        return self.claimed_estimate_order or lowest_estimate_order(order)

    def run(self, setting: Setting) -> TableRun:
        tolerance = setting.tolerance or DEFAULT_TOLERANCE
        atol = float(f"{tolerance * self._atol_ratio:.12g}")
        values = {"tol": tolerance, "rtol": tolerance, "atol": atol}
        case = self.problem.ending_at(setting.until)
        run = self._run_program(case, values, f"a tolerance of {tolerance:g}")
        # Rows at even times are interpolated, or stopped at, and so do not count its steps.
        rows_are_steps = run.table and not run.table.even
        return replace(run, steps=run.counts.get("steps", len(run.t) - 1 if rows_are_steps else 0))

    @property
    def _atol_ratio(self) -> float:
        """The ratio atol/rtol. If the program takes both, atol must not hide a small state."""
        if not (self.program.takes("rtol", "tol") and self.program.takes("atol")):
            return 1
        return min(1, 10 ** math.floor(math.log10(self.reference.numerical.early_scale.min())))

    def measure(self, run: TableRun, h: float) -> Sample:
        if run.steps and accuracy_sets_step(self.problem, self.problem.duration / run.steps):
            # The program's norm is not known, so nothing is asked of single steps.
            self._inspections[h] = Inspection(run.steps, 0, 0, 0)
        return super().measure(run, h)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, TableRun], judgement: Judgement
    ) -> list[Evidence]:
        evidence = super().diagnose(axis, runs, judgement)
        passed = [name for name in TOLERANCE_PLACEHOLDERS if self.program.takes(name)]
        lacks_one = passed in (["rtol"], ["atol"])
        if judgement.verdict == "stalled" and lacks_one and _error_has_halved(judgement):
            other = "atol" if passed == ["rtol"] else "rtol"
            message = table_sentences.other_tolerance(judgement.message, other)
            evidence.append(Obstacle("other-floor", message))
        advice = table_sentences.print_every_step()
        return [*evidence, *uncounted_step_obstacles(judgement, self.claim, advice)]


def _error_has_halved(judgement: Judgement) -> bool:
    errors = [level.error for level in judgement.levels if level.error]
    return errors[-1] < errors[0] / 2


class _SharedFields(TypedDict):
    """The fields that are set alike for both kinds of program."""

    problem: OdeCase
    name: str
    reads_case: bool
    claim: OrderClaim | None
    takes_any_span: bool
    within: float | None
    skipped: list[str]
    program: Program


def program_experiment(
    case: OdeCase,
    name: str,
    claim: OrderClaim | None,
    program: Program,
    drift: Setting,
    choices: Choices,
) -> ProgramExperiment:
    """Return the experiment of a program, which is adaptive unless its command takes a step."""
    require_positive("dt", drift.dt)
    declined: dict[Study, str] = {
        "cost": "a program's stepping can't be timed apart from its start and output"
    }
    if not case.invariants:
        declined["energy"] = f"{case.name}: {NO_INVARIANTS_MESSAGE}"
    shared = _SharedFields(
        problem=case,
        name=name,
        reads_case=False,
        claim=claim,
        takes_any_span=program.takes("until"),
        within=choices.within,
        skipped=choices.skip,
        program=program,
    )
    if not program.takes(*STEP_PLACEHOLDERS):
        declined["stability"] = f"{name} chooses its own steps, so it has no step limit."
        estimate_claim = choices.claim("estimate")
        return AdaptiveProgramExperiment(
            **shared,
            drift_setting=Setting(until=drift.until, keep="invariants"),
            declined_studies=declined,
            ladder=choices.tolerances or (),
            claimed_estimate_order=estimate_claim.order if estimate_claim else None,
        )
    if choices.within:
        raise InputError(MISPLACED_WITHIN_MESSAGE)
    duration = case.ending_at(drift.until).duration
    dt = program.nearest_step(drift.dt or case.dt or duration / DEFAULT_STEPS, duration)
    return ProgramExperiment(
        **shared,
        drift_setting=Setting(dt, until=drift.until, keep="invariants"),
        gate_setting=Setting(
            coarsest_step(case) / 2**MIN_RUNS
        ),  # the last run that every ladder has
        declined_studies=declined,
        ladder=choices.steps or (),
    )
