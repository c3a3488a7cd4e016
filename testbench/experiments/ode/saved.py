"""Runs of an ODE case that were saved: one for its error, or several for their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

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
from testbench.experiments.ode.comparison import Printout, printout, worst_place
from testbench.experiments.ode.printed import PrintedExperiment
from testbench.problems.ode.case import OdeCase
from testbench.readers.in_memory import trajectories_in
from testbench.readers.trajectory import Trajectory
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.solvers.ode.reference.reference import reference_for

MOST_SUSPECTS = 1000
"""Times at which the reference is made to step. It finds the rest of a feature from those."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TablesExperiment(PrintedExperiment):
    saved: Mapping[float, Printout]

    def run(self, setting: Setting) -> Printout:
        return self.saved[setting.dt or min(self.saved)]

    def measure(self, run: Printout, h: float) -> Sample:
        reference = self.reference
        if not reference.blind:
            return super().measure(run, h)
        growth = f"errors grow {reference.solved.amplification:.0e} times over the span"
        cause = growth if reference.chaotic else f"there is no reference. {reference.source[:-1]}"
        return Sample(
            Level(h, None), unusable=Why("no-reference", f"{cause}. Shorten the span with until")
        )

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Printout], seen: Judgement
    ) -> list[Evidence]:
        if self.reference.blind:
            return []
        evidence: list[Evidence] = []
        finest, end = runs[min(runs)], float(self.reference.curve.ends[-1])
        single = isinstance(axis.claim, Bound)
        if single and not finest.fault:
            state, t = worst_place(finest, self.reference)
            facts = {"field": state, "worst_at": {"t": t}}
            evidence.append(Note(f"It is largest in {state}, at t = {t:g}.", facts))
        evidence += super().diagnose(axis, runs, seen)
        if len(runs) < MIN_RUNS and not single:
            evidence.append(Note("Give a table for each of several step sizes."))
        if abs(finest.until - end) <= min(1.5 * max(runs), self.problem.duration / 4):
            return evidence
        said = f"The rows end at t = {finest.until:g}, so the span up to {end:g} is not checked."
        if not seen.passed:
            return [*evidence, Note(said)]
        # The rest of the run may be where it went wrong.
        said += f" If that is meant, give until as {finest.until:g}."
        return [*evidence, Obstacle("stops-short", said, blocks="pass")]


def tables_experiment(
    case: OdeCase,
    name: str,
    claim: OrderClaim | None,
    given: Sequence[Any],
    choices: Choices,
) -> TablesExperiment:
    within, skipped = choices.within, choices.skip
    runs = [x.without(skipped, case) for each in given for x in trajectories_in(each, case)]
    case = _probed_at(runs, case)
    tables = sorted(runs, key=lambda run: -run.step)
    if len(tables) > 1:
        _require_ladder(tables, within)
    elif claim and within:
        raise InputError("order: one run has none. Give within alone, or three runs or more.")
    start, end = case.span[0], float(reference_for(case).curve.ends[-1])
    furthest = max((run.t[-1] for run in tables), key=lambda t: abs(t - start))
    until, mend = float(sorted([start, furthest, end])[1]), "Take every run to the same time."
    if until == start:
        raise InputError(
            f"{tables[0].source}: has no time inside the span, from {start:g} to {end:g}. Save the "
            "whole run."
        )
    steps = [each.step or abs(until - start) for each in tables]
    saved = {h: printout(each, case, h, mend, until) for h, each in zip(steps, tables, strict=True)}
    return TablesExperiment(
        problem=case,
        name=name,
        declines={"cost": "saved runs can't be timed"},
        claim=claim,
        ladder=steps,
        within=within,
        skipped=skipped,
        saved=saved,
    )


def _probed_at(runs: Sequence[Trajectory], case: OdeCase) -> OdeCase:
    """The user's solver may have stepped on something that the reference stepped over."""
    missed = reference_for(case).missed_among(np.unique(np.hstack([run.t for run in runs])))
    few = missed[:: len(missed) // MOST_SUSPECTS + 1]
    return replace(case, suspect_times=tuple(few.tolist())) if len(few) else case


def _require_ladder(tables: Sequence[Trajectory], within: float | None) -> None:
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
