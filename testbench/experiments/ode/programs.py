"""A user's program or run function on an ODE case, at ever smaller steps or tolerances."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import dropwhile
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
    Note,
    Obstacle,
    OrderClaim,
    Sample,
    Setting,
    Study,
    Theory,
    ToleranceClaim,
)
from testbench.diagnosis.control import (
    LOOSEST_TOLERANCE,
    Inspection,
    StepControl,
    lowest_estimate_order,
    uncounted_step_obstacles,
)
from testbench.experiments.ode.codes import OdeCode, RunValues, UnreadableOutput
from testbench.experiments.ode.comparison import TableRun, failed_run
from testbench.experiments.ode.experiment import NO_INVARIANTS_MESSAGE, RepeatableExperiment
from testbench.experiments.ode.inspection import accuracy_sets_step
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.printed import (
    MAX_TABLE_VALUES,
    MISPLACED_WITHIN_MESSAGE,
    PrintedExperiment,
    coarsest_step,
    tabulated_run,
)
from testbench.experiments.ode.trials import TrialPlanner
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.sentences import runs as run_sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.usercode.program import (
    STEP_PLACEHOLDERS,
    TOLERANCE_PLACEHOLDERS,
    ProgramFailed,
)

DEFAULT_TOLERANCE = 1e-6
"""The tolerance that an adaptive program is given in a run that names none."""
MAX_BAND_TRIALS = 30
"""The most trials in search of a narrow unstable band, since a program may be slow to start."""
SLOW_RUN_WORK = 1e9
"""The work of a slow run, which stops any ladder that has enough runs. Infinity stops all."""
MAX_RESOLVING_STEP = 1
"""In |λ|·dt: at a larger step a correct solver may overflow, or fail to solve its equations."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramExperiment(PrintedExperiment, RepeatableExperiment):
    """A program or a run function that is given its step."""

    code: OdeCode

    @property
    def max_steps(self) -> float:
        """The steps of the longest run that is asked for."""
        return min(MAX_TABLE_VALUES / (len(self.problem.states) + 1), self.code.max_steps)

    @property
    def max_work(self) -> float:
        return max(self.max_steps / self.code.routine_steps, 0.5)

    @property
    def trial_planner(self) -> TrialPlanner:
        return TrialPlanner(self.problem, self.max_steps, overhead=self.max_steps / MAX_BAND_TRIALS)

    def run(self, setting: Setting) -> TableRun:
        case = self.problem.ending_at(setting.until)
        is_own_span = setting.until in (None, self.drift_setting.until)
        if self.code.solver.takes("steps") and not (is_own_span or self.takes_any_span):
            # More steps would only be shorter ones, over the same span.
            return failed_run(case, Why("stops-short", run_sentences.span_is_fixed(self.name)))
        dt = self.code.nearest_step(setting.dt or case.duration, case.duration)
        values = {
            "dt": math.copysign(dt, np.diff(case.span)[0]),
            "steps": max(1, round(case.duration / dt)),
        }
        run = self._run_code(case, values, dt)
        if setting.keep == "invariants" and not run.fault and len(run.t) <= 2 < run.steps:
            return failed_run(case, Why("too-few-steps", run_sentences.only_last_state(self.name)))
        return run

    def theory(self) -> Theory:
        theory = super().theory()
        if self.takes_any_span or not theory.scan:
            return theory
        caveat = run_sentences.limit_from_fixed_span(self.code.solver.takes("steps"))
        return replace(theory, message=paragraph([theory.message, caveat]))

    def _run_code(self, case: OdeCase, values: RunValues, dt: float | None = None) -> TableRun:
        """Run the code with these values for its placeholders, and read its table."""
        started = time.monotonic()
        try:
            table = self.code.run(case, {**values, "until": float(case.span[1])})
        except ProgramFailed as failure:
            return replace(failed_run(case, Why("crashed", str(failure))), is_slow=failure.stopped)
        except UnreadableOutput as error:
            return replace(failed_run(case, Why("crashed", str(error))), refusal=error.refusal)
        step = dt or table.step or case.duration
        run = tabulated_run(table.without(self.skipped, case), case, step)
        if run.fault and run.fault.reason == "stops-short":
            run.message = self.code.describe_short_run(table.source, run.fault.message)
        elif run.fault:
            run.message = run_sentences.table_not_finite(table.source, run.message)
        return replace(
            run,
            evaluations=table.counts.get("evaluations", 0),
            counts=table.counts,
            is_slow=time.monotonic() - started > self.code.solver.timeout / 4,
        )

    def measure(self, run: TableRun, h: float) -> Sample:
        sample = super().measure(run, h)
        if sample.unusable and self._may_crash_for_its_step(run, h):
            # A ladder gives up after three crashes, but goes on after runs that merely failed.
            return replace(sample, unusable=Why("run-failed", sample.unusable.message))
        return sample

    def _may_crash_for_its_step(self, run: TableRun, dt: float) -> bool:
        """Return whether a run crashed at a step too large for the case, above one that is not."""
        if run.table or run.refusal or not self.code.solver.takes(*STEP_PLACEHOLDERS):
            return False
        fastest = modes_of(self.problem).spectral_radius
        return fastest * self.problem.duration / self.max_steps < MAX_RESOLVING_STEP < fastest * dt

    def diagnose(
        self, axis: Axis, runs: Mapping[float, TableRun], judgement: Judgement
    ) -> list[Evidence]:
        return [*super().diagnose(axis, runs, judgement), Note(_describe_failures(runs))]

    def shows_every_step(self, run: TableRun) -> bool:
        return len(run.t) >= run.steps

    def work(self, run: TableRun, setting: Setting) -> float:
        if run.is_slow:  # twice the steps might not finish in time
            return SLOW_RUN_WORK if run.table else math.inf
        return run.steps / self.code.routine_steps

    def counts(self, run: TableRun) -> tuple[dict[str, int], dict[str, int]]:
        steps = {"steps": run.steps} if run.steps else {}
        return {}, {**steps, **run.counts}


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveProgramExperiment(ProgramExperiment):
    """A program or a run function that is given a tolerance, and chooses its own steps."""

    claimed_estimate_order: float | None = None
    """The order that is claimed for the program's error estimate."""
    _inspections: dict[float, Inspection] = field(default_factory=dict)
    """By tolerance, the runs whose number of steps can tell the order of that estimate."""

    def axes(self) -> list[Axis]:
        (axis,) = super().axes()
        ladder = self.ladder or Halving(LOOSEST_TOLERANCE, max_work=self.max_work)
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
        run = self._run_code(case, values)
        # Rows at even times are interpolated, or stopped at, and so do not count its steps.
        rows_are_steps = run.table and not run.table.even
        return replace(run, steps=run.counts.get("steps", len(run.t) - 1 if rows_are_steps else 0))

    @property
    def _atol_ratio(self) -> float:
        """The ratio atol/rtol. If the program takes both, atol must not hide a small state."""
        solver = self.code.solver
        if not (solver.takes("rtol", "tol") and solver.takes("atol")):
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
        passed = [name for name in TOLERANCE_PLACEHOLDERS if self.code.solver.takes(name)]
        lacks_one = passed in (["rtol"], ["atol"])
        if judgement.verdict == "stalled" and lacks_one and _error_has_halved(judgement):
            other = "atol" if passed == ["rtol"] else "rtol"
            message = self.code.describe_other_tolerance(judgement.message, other)
            evidence.append(Obstacle("other-floor", message))
        advice = self.code.step_count_advice
        return [*evidence, *uncounted_step_obstacles(judgement, self.claim, advice)]


def _describe_failures(runs: Mapping[float, TableRun]) -> str:
    """Return where the runs, which are coarsest first, begin to fail, unless the verdict says so.

    A failure before any run has finished is only what a step that is too large does.
    """
    ladder = list(runs.values())
    finest = ladder[-1]
    after_a_success = dropwhile(lambda run: run.fault, ladder)
    first = next((run for run in after_a_success if run.fault), None)
    if first is None and finest.status == "diverged":
        first = ladder[0]
    if first is None or (first is finest and finest.status == "failed"):
        return ""
    return run_sentences.first_failure(first.message)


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
    code: OdeCode


def program_experiment(
    case: OdeCase,
    name: str,
    claim: OrderClaim | None,
    code: OdeCode,
    drift: Setting,
    choices: Choices,
) -> ProgramExperiment:
    """Return the experiment of a user's code, which is adaptive unless it takes a step."""
    require_positive("dt", drift.dt)
    declined: dict[Study, str] = {
        "cost": "the solver's stepping can't be timed apart from its start and output"
    }
    if not case.invariants:
        declined["energy"] = f"{case.name}: {NO_INVARIANTS_MESSAGE}"
    shared = _SharedFields(
        problem=case,
        name=name,
        reads_case=False,
        claim=claim,
        takes_any_span=code.solver.takes("until"),
        within=choices.within,
        skipped=choices.skip,
        code=code,
    )
    if not code.solver.takes(*STEP_PLACEHOLDERS):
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
    dt = code.nearest_step(drift.dt or case.dt or duration / DEFAULT_STEPS, duration)
    return ProgramExperiment(
        **shared,
        drift_setting=Setting(dt, until=drift.until, keep="invariants"),
        gate_setting=Setting(
            coarsest_step(case) / 2**MIN_RUNS
        ),  # the last run that every ladder has
        declined_studies=declined,
        ladder=choices.steps or (),
    )
