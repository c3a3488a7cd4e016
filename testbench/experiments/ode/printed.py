"""Solvers that are known only by their tables: a user's code, or runs that were saved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError
from testbench.base.progress import announce_task
from testbench.contracts import Axis, Bound, Evidence, Halving, Judgement, Note, Obstacle, Sample
from testbench.diagnosis import rows
from testbench.diagnosis.local_errors import TabulatedRun
from testbench.experiments.ode import coverage, limitations
from testbench.experiments.ode.comparison import TableRun, compare, run_from_table
from testbench.experiments.ode.experiment import OdeExperiment
from testbench.experiments.ode.kinks import aligned_steps
from testbench.problems.ode.case import OdeCase
from testbench.readers.trajectory import Trajectory
from testbench.sentences import ode as ode_sentences
from testbench.sentences import tables as table_sentences
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

MISPLACED_WITHIN_MESSAGE = (
    "within: is a claim on the error of one saved run, or on an adaptive solver's error over its "
    "tolerance. For fixed steps, claim an order."
)
MAX_TABLE_VALUES = 1_000_000
"""No program is asked for a larger table than this."""
MAX_ALIGNED_STEPS = MAX_TABLE_VALUES // 2**6
"""A coarsest run of up to this many steps leaves room for a ladder."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PrintedExperiment(OdeExperiment):
    """A solver whose runs are read from tables."""

    ladder: Sequence[float]
    """The steps or tolerances that the user gave. If there are none, the ladder chooses its own."""
    within: float | None
    """The bound that is claimed on the error, or on the error over the tolerance."""
    skipped: Sequence[str] = ()
    """States that the user has left out."""

    def axes(self) -> list[Axis]:
        case, reference = self.problem, self.reference
        is_single_run = len(self.ladder) == 1
        if (reference.breakdown or reference.too_inaccurate) and not is_single_run:
            raise InputError(
                f"{case.name}: has no reference good enough to judge a solver by. "
                f"{reference.source} Shorten the span with until, or choose another case."
            )
        ladder = self.ladder or Halving(coarsest_step(case), case.duration, self.max_work)
        claim = Bound(self.within) if is_single_run and not self.claim else self.claim
        return [Axis("dt", claim, ladder, norm=ode_sentences.norm(reference.norm))]

    @property
    def max_work(self) -> float:
        """The work of the longest run that a ladder may ask for."""
        return Halving.max_work

    def measure(self, run: TableRun, h: float) -> Sample:
        return compare(run, self.reference, h)

    def relative_rounding(self, run: Solution) -> float:
        assert isinstance(run, TableRun)
        return max(run.rounding, EPSILON)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, TableRun], judgement: Judgement
    ) -> list[Evidence]:
        finest = runs[min(runs)]
        readable = {h: run for h, run in runs.items() if run.table}
        tables = [run.table for run in runs.values() if run.table]
        if finest.refusal:
            # If no table could be read, the error in the shortest is the one to show.
            raise (finest if readable else runs[max(runs)]).refusal or finest.refusal
        if finest.fault and finest.status == "failed":
            return [Obstacle(finest.fault.reason, finest.message)]

        evidence: list[Evidence] = []
        fixed_steps = axis.name == "dt"
        finished = [run for run in readable.values() if not run.fault]
        if len(finished) > MIN_RUNS and all(
            np.array_equal(run.y, finest.y, equal_nan=True) for run in finished
        ):
            if fixed_steps:
                return [Obstacle("ignores-step", table_sentences.same_table("step"))]
            evidence.append(Note(table_sentences.same_table(axis.name)))
        if len({tuple(table.states) for table in tables}) > 1:
            return [Obstacle("columns-differ", table_sentences.columns_differ())]
        lacks_digits = judgement.reason in ("too-few-digits", "single-precision")
        if fixed_steps and len(runs) > 1 and not lacks_digits:
            evidence += limitations.case_evidence(self.problem, judgement, ends_on_breaks=False)

        bound = self.within if fixed_steps else None
        evidence += coverage.missing_state_evidence(finest, self.reference, self.skipped)
        evidence += coverage.trace_state_evidence(finest, self.reference, bound)
        evidence.append(Note(self.reference.resolution_note))
        complete = {
            h: self._rows_from_start(run)
            for h, run in readable.items()
            if len(run.t) and not run.fault
        }
        announce_task("looking for a known method in the rows")
        evidence += rows.diagnose(judgement, complete, self.reference, fixed_steps)
        readings = dict.fromkeys(table.reading for table in reversed(tables) if table.reading)
        evidence.append(Note(facts={"reading": " ".join(list(readings)[:2])}))
        return evidence

    def shows_every_step(self, run: TableRun) -> bool:
        """Return whether a run is known to have a row for each step, which a saved one never is."""
        return False

    def _rows_from_start(self, run: TableRun) -> TabulatedRun:
        """Return a run's rows, with the start put back if the loop steps before it prints."""
        t, y = run.t, run.y
        start = self.problem.span[0]
        if len(t) > 1 and 0 < abs(t[0] - start) < 1.5 * abs(t[1] - t[0]):
            t, y = np.append(start, t), np.column_stack([self.problem.initial, y])
        from_times = float(run.time_uncertainty.max()) / self.reference.time_scale
        rounding = max(run.rounding, self.problem.equations.coarse_rounding)
        return TabulatedRun(self.reference, t, y, rounding + from_times, self.shows_every_step(run))


def tabulated_run(
    table: Trajectory, case: OdeCase, h: float, until: float | None = None
) -> TableRun:
    """Return the run that a table with steps of `h` records, whether printed, returned or saved."""
    run = run_from_table(table, case, h, until)
    if table.single_precision:  # a few values do not show it by their digits
        run.rounding, run.single_precision = max(run.rounding, SINGLE_EPSILON), True
    return run


def coarsest_step(case: OdeCase) -> float:
    """Return the step at which a program's ladder starts.

    Ten steps times a power of two keeps dt a short decimal, and the power is chosen so that the
    step is not uselessly large. But if the case has a table with even samples, only steps that
    fall on them can show a solver's own order.
    """
    count = aligned_steps(case)
    if count and count <= MAX_ALIGNED_STEPS:
        return case.duration / count
    time_scales = case.duration / min(reference_for(case).time_scale, case.max_step or math.inf)
    halvings = int(np.clip(math.log2(max(time_scales, 1) / 10), 0, 6))
    return case.duration / 10 / 2**halvings
