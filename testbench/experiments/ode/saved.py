"""Runs of an ODE case that were saved: one for its error, or several for their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.errors import InputError
from testbench.contracts import (
    Axis,
    Bound,
    Choices,
    Evidence,
    Judgement,
    Note,
    Obstacle,
    OrderClaim,
    Sample,
    Setting,
)
from testbench.experiments.ode.comparison import TableRun, locate_largest_error
from testbench.experiments.ode.printed import PrintedExperiment, tabulated_run
from testbench.problems.ode.case import OdeCase
from testbench.readers.in_memory import read_trajectories
from testbench.readers.trajectory import Trajectory
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.sentences import tables as table_sentences
from testbench.solvers.ode.reference.reference import reference_for

MAX_SUSPECT_TIMES = 1000
"""The most times at which the reference is made to step. It finds the rest of a feature itself."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TablesExperiment(PrintedExperiment):
    """Saved tables, each of which stands for the run at its step."""

    runs_by_step: Mapping[float, TableRun]

    def run(self, setting: Setting) -> TableRun:
        return self.runs_by_step[setting.dt or min(self.runs_by_step)]

    def measure(self, run: TableRun, h: float) -> Sample:
        reference = self.reference
        if not reference.too_inaccurate:
            return super().measure(run, h)
        amplification = reference.numerical.amplification if reference.chaotic else None
        clause = table_sentences.no_reference_clause(reference.source, amplification)
        return Sample(Level(h, None), unusable=Why("no-reference", clause))

    def diagnose(
        self, axis: Axis, runs: Mapping[float, TableRun], judgement: Judgement
    ) -> list[Evidence]:
        if self.reference.too_inaccurate:
            return []
        evidence: list[Evidence] = []
        finest = runs[min(runs)]
        is_single_run = isinstance(axis.claim, Bound)
        if is_single_run and not finest.fault:
            state, t = locate_largest_error(finest, self.reference)
            message = table_sentences.largest_error(state, t)
            evidence.append(Note(message, {"field": state, "worst_at": {"t": t}}))
        evidence += super().diagnose(axis, runs, judgement)
        if len(runs) < MIN_RUNS and not is_single_run:
            evidence.append(Note(table_sentences.too_few_tables()))

        end = float(self.reference.curve.ends[-1])
        if abs(finest.until - end) <= min(1.5 * max(runs), self.problem.duration / 4):
            return evidence
        message = table_sentences.span_not_covered(finest.until, end, judgement.passed)
        if judgement.passed:  # the rest of the run may be where it went wrong
            return [*evidence, Obstacle("stops-short", message, blocks="pass")]
        return [*evidence, Note(message)]


def tables_experiment(
    case: OdeCase,
    name: str,
    claim: OrderClaim | None,
    sources: Sequence[object],
    choices: Choices,
) -> TablesExperiment:
    """Read saved runs from files or from memory, and return them as an experiment."""
    tables = [
        table.without(choices.skip, case)
        for source in sources
        for table in read_trajectories(source, case)
    ]
    case = _add_suspect_times(case, tables)
    tables.sort(key=lambda table: -table.step)
    if len(tables) > 1:
        _require_ladder(tables, choices.within)
    elif claim and choices.within:
        raise InputError("order: one run has none. Give within alone, or three runs or more.")
    start, end = case.span[0], float(reference_for(case).curve.ends[-1])
    furthest = max((table.t[-1] for table in tables), key=lambda t: abs(t - start))
    until = float(sorted([start, furthest, end])[1])  # clipped to a span of either direction
    if until == start:
        raise InputError(
            f"{tables[0].source}: has no time inside the span, from {start:g} to {end:g}. Save the "
            "whole run."
        )
    steps = [table.step or abs(until - start) for table in tables]
    runs = {h: tabulated_run(table, case, h, until) for h, table in zip(steps, tables, strict=True)}
    return TablesExperiment(
        problem=case,
        name=name,
        declined_studies={"cost": "saved runs can't be timed"},
        claim=claim,
        ladder=steps,
        within=choices.within,
        skipped=choices.skip,
        runs_by_step=runs,
    )


def _add_suspect_times(case: OdeCase, tables: Sequence[Trajectory]) -> OdeCase:
    """Make the reference step on any feature that the user's solver met and it stepped over."""
    times = np.unique(np.hstack([table.t for table in tables]))
    missed = reference_for(case).inconsistent_times(times)
    thinned = missed[:: len(missed) // MAX_SUSPECT_TIMES + 1]
    return replace(case, suspect_times=tuple(thinned.tolist())) if len(thinned) else case


def _require_ladder(tables: Sequence[Trajectory], within: float | None) -> None:
    """Refuse several tables, sorted from the coarsest, unless each has a step of its own."""
    if within:
        raise InputError(f"within: is for one run, and there are {len(tables)}. Give one of them.")
    if not tables[-1].step:
        raise InputError(f"{tables[-1].source}: has one time only, so no step. Save the whole run.")
    for coarse, fine in pairwise(tables):
        if fine.step > 0.99 * coarse.step:
            raise InputError(
                f"{coarse.source} and {fine.source} have the same step, {fine.step:g}. The step is "
                "taken from the times, so give one table for each step size, with every step in it."
            )
