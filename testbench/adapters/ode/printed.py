"""Solvers that are known only by their tables: a user's program, or runs that were saved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from testbench.adapters.ode.comparison import Printout, compare
from testbench.adapters.ode.description import against_reference
from testbench.adapters.ode.experiment import OdeExperiment
from testbench.adapters.ode.kinks import aligned_steps
from testbench.adapters.ode.trials import Trials
from testbench.analysis.floor import EPSILON
from testbench.analysis.order import MIN_POINTS, OrderFit, Sample
from testbench.base.errors import InputError
from testbench.contracts import Axis
from testbench.diagnosis import rows
from testbench.diagnosis.defects import Rows
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence
from testbench.solvers.ode.reference.reference import reference_for

NO_BOUND = (
    "within: is a claim on the error of one saved run, or on an adaptive solver's error over its "
    "tolerance. For fixed steps, claim an order."
)
ROUTINE_STEPS = 80_000
MOST_VALUES = 1_000_000
"""No program is asked for a larger table than this."""
MOST_ALIGNED = MOST_VALUES // 2**6
"""Steps of the coarsest run that leave room for a ladder."""
MOST_TRIALS = 30
"""In search of a narrow unstable band: a program may be slow to start."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PrintedExperiment(OdeExperiment):
    ladder: Sequence[float]
    within: float | None
    ends_on_breaks = False

    def axes(self) -> list[Axis]:
        case, reference = self.problem, self.reference
        if (reference.breakdown or reference.blind) and len(self.ladder) != 1:
            raise InputError(
                f"{case.name}: has no reference good enough to judge a solver by. "
                f"{reference.source} Shorten the span with until, or choose another case."
            )
        step = Axis(
            "dt",
            self.claim,
            self.ladder,
            coarsest_step(case),
            case.duration,
            norm=f"{reference.norm}, against the reference",
            most_work=max(self.trials.most_steps / ROUTINE_STEPS, 0.5),
            within=self.within,
        )
        return [step]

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
            what = "step" if axis.name == "dt" else axis.name
            said = f"It gives the same table whatever the {what}. See that it reads its arguments."
            if axis.name == "dt":
                return fit.withdrawn("ignores-step", said)
            fit = fit.noted(said)
        if len({tuple(x.table.states) for x in tables.values() if x.table}) > 1:
            said = "The tables do not all have the same states. Give each the same columns."
            return fit.withdrawn("columns-differ", said)
        laddered = axis.name == "dt" and not axis.single
        if fit.reason not in ("too-few-digits", "single-precision") and laddered:
            fit = self.excused(fit) or fit
        readings = dict.fromkeys(x.table.reading for x in reversed(tables.values()) if x.table)
        whole = {h: self._rows(run) for h, run in tables.items() if len(run.t) and not run.fault}
        fit = rows.diagnose(fit, whole, self.reference, axis.name == "dt")
        return replace(fit, reading=" ".join(list(filter(None, readings))[:2]))

    def _rows(self, run: Printout) -> Rows:
        """A loop that steps before it prints leaves out the start."""
        t, y, start = run.t, run.y, self.problem.span[0]
        if len(t) > 1 and 0 < abs(t[0] - start) < 1.5 * abs(t[1] - t[0]):
            t, y = np.append(start, t), np.column_stack([self.problem.initial, y])
        blurred = float(run.blur.max()) / self.reference.time_scale
        return Rows(self.reference, t, y, run.rounding + blurred)

    def evidence(self, finding: Finding, runs: Sequence[Printout]) -> CaseResult | None:
        levels = finding.levels if isinstance(finding, Convergence) else []
        pairs = [(x, run) for x, run in zip(levels, runs, strict=False) if run.table]
        if not pairs:
            return None
        level, run = next((pair for pair in pairs if pair[0].used), pairs[-1])
        setting = f" with {getattr(finding, 'refined', 'dt')} = {level.h:g}" * (len(levels) > 1)
        chart = against_reference(self.problem, f"{self.name}{setting}", run)
        return CaseResult(self.problem.name, solution=[chart])


def coarsest_step(case: OdeCase) -> float:
    """Ten steps times a power of two keeps dt a short decimal. Far too large a step is no use.

    But on a table's even samples, only steps that fall on them can show a solver's own order.
    """
    if (count := aligned_steps(case)) and count <= MOST_ALIGNED:
        return case.duration / count
    changes = case.duration / min(reference_for(case).time_scale, case.max_step or math.inf)
    return case.duration / 10 / 2 ** int(np.clip(math.log2(max(changes, 1) / 10), 0, 6))
