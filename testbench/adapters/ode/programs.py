"""A user's program on an ODE case, given ever smaller steps or tighter tolerances."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from testbench.adapters.ode.comparison import Printout, failed, printout
from testbench.adapters.ode.experiment import NO_INVARIANTS
from testbench.adapters.ode.inspection import is_regular
from testbench.adapters.ode.printed import NO_BOUND, ROUTINE_STEPS, PrintedExperiment, coarsest_step
from testbench.adapters.program import STEPS, TOLERANCES, Program, ProgramFailed
from testbench.adapters.request import Choices
from testbench.adapters.tables.reader import parse_table
from testbench.adapters.trajectory import trajectories
from testbench.analysis.order import MIN_POINTS, Claim, OrderFit, Sample
from testbench.analysis.tolerance import LOOSEST, Inspection, least_estimate, needing_steps
from testbench.base.errors import InputError, require_positive
from testbench.base.processes import last_lines
from testbench.contracts import Axis, Setting, Study
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.solvers.ode.settings import DEFAULT_STEPS

_COUNT = re.compile(rb"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M)
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}

USUAL_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False, kw_only=True)
class ProgramExperiment(PrintedExperiment):
    program: Program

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
            printout(table, case, dt or table.step or case.duration, mend),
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
        axis = replace(axis, name="tolerance", coarsest=LOOSEST, span=0)
        return [replace(axis, inspect=self._inspections.get, estimate=self._estimate_order)]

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

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Printout]) -> OrderFit:
        fit = super().explain(fit, axis, runs)
        halves = [name for name in TOLERANCES if self.program.takes(name)]
        if fit.verdict == "stalled" and halves in (["rtol"], ["atol"]) and _improves(fit):
            other = "atol" if halves == ["rtol"] else "rtol"
            said = f"{fit.message} Its own {other} may be what stops it: pass {{{other}}} too."
            return fit.withdrawn("other-floor", said)
        return needing_steps(fit, self.claim, "Print every step, or a line `# steps: N`.")


def _improves(fit: OrderFit) -> bool:
    errors = [level.error for level in fit.levels if level.error]
    return errors[-1] < errors[0] / 2


def program_experiment(
    case: OdeCase, name: str, claim: Claim | None, program: Program, own: Setting, choices: Choices
) -> ProgramExperiment:
    require_positive("dt", own.dt)
    unable: dict[Study, str] = {
        "cost": "its stepping can't be timed apart from its start and output"
    }
    if not case.invariants:
        unable["energy"] = f"{case.name}: {NO_INVARIANTS}"
    shared: dict[str, Any] = {
        "problem": case,
        "name": name,
        "reads_case": False,
        "claim": claim,
        "any_span": program.takes("until"),
        "within": choices.within,
        "program": program,
    }
    if not program.takes(*STEPS):
        estimate = choices.claim("estimate")
        return AdaptiveProgram(
            **shared,
            own=Setting(until=own.until, keep="invariants"),
            unable=unable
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
        usual=Setting(coarsest_step(case) / 2**MIN_POINTS),  # the last run that every ladder has
        unable=unable,
        ladder=choices.steps or (),
    )
