"""Solvers that are known only by their tables: a user's program, or runs that were saved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.analysis.floor import EPSILON
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError
from testbench.contracts import Axis, Bound, Evidence, Halving, Judgement, Note, Obstacle, Sample
from testbench.diagnosis import rows
from testbench.diagnosis.defects import Rows
from testbench.experiments.ode import coverage, limitations
from testbench.experiments.ode.comparison import Printout, compare
from testbench.experiments.ode.experiment import OdeExperiment
from testbench.experiments.ode.kinks import aligned_steps
from testbench.problems.ode.case import OdeCase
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


@dataclass(frozen=True, eq=False, kw_only=True)
class PrintedExperiment(OdeExperiment):
    ladder: Sequence[float]
    within: float | None
    skipped: Sequence[str] = ()
    """States that the user has left out."""

    def axes(self) -> list[Axis]:
        case, reference = self.problem, self.reference
        if (reference.breakdown or reference.blind) and len(self.ladder) != 1:
            raise InputError(
                f"{case.name}: has no reference good enough to judge a solver by. "
                f"{reference.source} Shorten the span with until, or choose another case."
            )
        most_work = max(self.most_steps / ROUTINE_STEPS, 0.5)
        ladder = self.ladder or Halving(coarsest_step(case), case.duration, most_work)
        claim = Bound(self.within) if len(self.ladder) == 1 and not self.claim else self.claim
        return [Axis("dt", claim, ladder, norm=f"{reference.norm}, against the reference")]

    @property
    def most_steps(self) -> float:
        return MOST_VALUES / (len(self.problem.states) + 1)

    def measure(self, run: Any, h: float) -> Sample:
        return compare(run, self.reference, h)

    def rounding(self, run: Any) -> float:
        return max(run.rounding, EPSILON)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Printout], seen: Judgement
    ) -> list[Evidence]:
        last, tables = runs[min(runs)], {h: x for h, x in runs.items() if x.table}
        if last.refusal:
            raise (last if tables else runs[max(runs)]).refusal or last.refusal
        if last.fault and last.status == "failed":
            return [Obstacle(last.fault.reason, last.message)]
        evidence: list[Evidence] = []
        stepped = axis.name == "dt"
        if len(tables) > MIN_RUNS and all(
            np.array_equal(x.y, last.y, equal_nan=True) for x in tables.values()
        ):
            what = "step" if stepped else axis.name
            said = f"It gives the same table whatever the {what}. See that it reads its arguments."
            if stepped:
                return [Obstacle("ignores-step", said)]
            evidence.append(Note(said))
        if len({tuple(x.table.states) for x in tables.values() if x.table}) > 1:
            said = "The tables do not all have the same states. Give each the same columns."
            return [Obstacle("columns-differ", said)]
        if stepped and len(runs) > 1 and seen.reason not in ("too-few-digits", "single-precision"):
            evidence += limitations.of_case(self.problem, seen, ends_on_breaks=False)
        readings = dict.fromkeys(x.table.reading for x in reversed(tables.values()) if x.table)
        reading = Note(facts={"reading": " ".join(list(filter(None, readings))[:2])})
        evidence += coverage.of_missing_states(last, self.reference, self.skipped)
        evidence += coverage.of_trace_states(last, self.reference, self.within if stepped else None)
        evidence.append(Note(self.reference.blind_spots))
        whole = {h: self._rows(run) for h, run in tables.items() if len(run.t) and not run.fault}
        return [*evidence, *rows.diagnose(seen, whole, self.reference, stepped), reading]

    def _rows(self, run: Printout) -> Rows:
        """A loop that steps before it prints leaves out the start."""
        t, y, start = run.t, run.y, self.problem.span[0]
        if len(t) > 1 and 0 < abs(t[0] - start) < 1.5 * abs(t[1] - t[0]):
            t, y = np.append(start, t), np.column_stack([self.problem.initial, y])
        blurred = float(run.blur.max()) / self.reference.time_scale
        return Rows(self.reference, t, y, run.rounding + blurred)


def coarsest_step(case: OdeCase) -> float:
    """Ten steps times a power of two keeps dt a short decimal. Far too large a step is no use.

    But on a table's even samples, only steps that fall on them can show a solver's own order.
    """
    if (count := aligned_steps(case)) and count <= MOST_ALIGNED:
        return case.duration / count
    changes = case.duration / min(reference_for(case).time_scale, case.max_step or math.inf)
    return case.duration / 10 / 2 ** int(np.clip(math.log2(max(changes, 1) / 10), 0, 6))
