"""A DAE's variables, each judged by itself on the runs of any solver.

One error for them all would have the order of the worst, and hide a fault in any of the others.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import ceil, inf, log
from typing import TYPE_CHECKING, Any

import numpy as np

from testbench.analysis.floor import (
    EPSILON,
    ROUND_OFF_MARGIN,
    SINGLE_EPSILON,
    SINGLE_ROUND_OFF_MARGIN,
)
from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR, ORDER_GAP, order_tolerance
from testbench.base.arrays import Bools, Floats
from testbench.contracts import (
    BEYOND_REFERENCE,
    ROUND_OFF,
    SINGLE_PRECISION_FLOOR,
    Axis,
    Choices,
    ControlsSteps,
    Defect,
    Evidence,
    Experiment,
    Judgement,
    Note,
    Obstacle,
    OrderClaim,
    Sample,
    Setting,
    ToleranceClaim,
)
from testbench.experiments.ode.comparison import TableRun, compare
from testbench.experiments.ode.dae_orders import claim_at_index, lowest_order
from testbench.experiments.ode.evidence import MAX_ASYMPTOTIC_ERROR, MIN_STEPS_PER_TIME_SCALE
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.dae import MAX_INDEX, Dae
from testbench.problems.ode.schema import MAX_LISTED_STATES
from testbench.results.findings import Why
from testbench.sentences import dae as dae_sentences
from testbench.sentences import ode as ode_sentences
from testbench.solvers.ode.reference.reference import Reference
from testbench.solvers.ode.solution import Solution

if TYPE_CHECKING:
    from testbench.experiments.ode.experiment import OdeExperiment

MIN_HIGH_INDEX_POWER = 0.2
"""An error that step control leaves out need fall only as this power of the tolerance.

Hairer and Wanner's RADAU5 has steps that go as its sixth root, and order 2 in a multiplier.
"""
DIFFERENTIATION_GAIN = 5
"""Differentiating by a step of size h magnifies round-off by about this number over h."""
LOOSE_ITERATION_FACTOR = 30
"""Newton's method may be stopped this far above round-off, and its error adds up over the steps."""
MAX_DIAGONAL_STAGE_ORDER = 2
"""No diagonally implicit Runge–Kutta method has a higher stage order."""
UNCLAIMED_SETTLING_STEPS = 6
"""With no claim to go by, so many steps are left out at the start, as for BDF of order 3."""
SENSITIVITY_POINTS = 16
"""The effect of round-off on each variable is sought at this many points of the solution."""


def variable_groups(case: OdeCase) -> dict[str, list[int]]:
    """Return the variables that each finding covers, by its name. An ODE has no such findings."""
    if not (case.dae and case.index):
        return {}
    if len(case.states) <= MAX_LISTED_STATES:
        return {name: [i] for i, name in enumerate(case.states)}
    groups: dict[str, list[int]] = {}
    for i, (index, is_algebraic) in enumerate(
        zip(case.dae.indices, case.dae.algebraic, strict=True)
    ):
        groups.setdefault(dae_sentences.group_name(index, is_algebraic=is_algebraic), []).append(i)
    return groups


def fitted_to_dae(experiment: Any, choices: Choices) -> Experiment:
    """Give an `OdeExperiment` on a DAE its claims by name, and decline what does not apply."""
    case = experiment.problem
    if not case.dae:
        return experiment
    declined = {"stability": dae_sentences.no_stability_limit(case.name)}
    if case.index:
        declined["cost"] = dae_sentences.no_cost_comparison()
    claims = {name: claim for name in variable_groups(case) if (claim := choices.claim(name))}
    return replace(
        experiment, variable_claims=claims, declined_studies=experiment.declined_studies | declined
    )


def variable_experiments(whole: "OdeExperiment") -> list["VariableExperiment"]:
    """Return an experiment for each variable that is not skipped. They share their runs."""
    case, run = whole.problem, cache(whole.run)
    skipped = getattr(whole, "skipped", ())
    gains = cache(partial(_round_off_gains, whole))
    groups = {
        label: [i for i in variables if case.states[i] not in skipped]
        for label, variables in variable_groups(case).items()
    }
    return [
        VariableExperiment(
            problem=case,
            name=whole.name,
            obstacles=whole.obstacles,
            whole=whole,
            label=label,
            variables=variables,
            shared_run=run,
            round_off_gains=gains,
        )
        for label, variables in groups.items()
        if variables
    ]


def _round_off_gains(whole: "OdeExperiment") -> Floats:
    """Return how round-off in f, and in its derivatives, reaches each variable for its size."""
    case, reference = whole.problem, whole.reference
    assert case.dae
    if case.large:  # its reference's own error is far above round-off
        return np.zeros((len(case.states), MAX_INDEX))
    t, y = reference.nodes(SENSITIVITY_POINTS)
    pencil = case.pencil(case.dae.mass, t, y.T)
    terms = np.abs(pencil.jacobians) @ reference.numerical.scale
    gains = np.einsum("pijk,pk->pij", pencil.sensitivity, terms)[pencil.regular]
    return np.nan_to_num(gains).max(axis=0, initial=0) / reference.numerical.scale[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class VariableExperiment(Experiment):
    """One variable in the runs of another experiment, or all those of one kind and index."""

    problem: OdeCase
    whole: "OdeExperiment"
    label: str
    variables: Sequence[int]
    shared_run: Callable[[Setting], Solution]
    round_off_gains: Callable[[], Floats]

    @property
    def _dae(self) -> Dae:
        assert self.problem.dae
        return self.problem.dae

    @property
    def index(self) -> int:
        return int(self._dae.indices[self.variables[0]])

    @cached_property
    def _reference(self) -> Reference:
        return self.whole.reference.of_variables(self.variables)

    @cached_property
    def _claim(self) -> OrderClaim | None:
        """The order that is claimed under the variable's name, or else that theory gives it."""
        method_claim = self.whole.claim
        from_theory = method_claim and claim_at_index(method_claim, self.index, self._dae)
        return self.whole.variable_claims.get(self.label, from_theory)

    @property
    def _settling_steps(self) -> int:
        """The steps after a start that are not compared. BDF of order k needs up to 2k."""
        if self.index == 1:
            return 0
        return 2 * ceil(self._claim.order) if self._claim else UNCLAIMED_SETTLING_STEPS

    def axes(self) -> list[Axis]:
        return [self._narrowed_axis(axis) for axis in self.whole.axes()]

    def _narrowed_axis(self, axis: Axis) -> Axis:
        claim = axis.claim
        if isinstance(claim, ToleranceClaim):
            if self.index > 1:
                claim = replace(claim, min_power=MIN_HIGH_INDEX_POWER)
        elif isinstance(claim, OrderClaim) and self._claim:
            claim = replace(self._claim, stage_order=claim.stage_order, stiff_from=claim.stiff_from)
        else:
            claim = self._claim or claim
        norm = dae_sentences.variable_norm(is_group=len(self.variables) > 1)
        return replace(
            axis,
            claim=claim,
            field=self.label,
            norm=ode_sentences.norm(norm, not self.whole.reference.too_inaccurate),
            measure=partial(self.measure, settles=_is_ladder_of_steps(axis)),
            distance=axis.distance and partial(self._distance, axis.distance),
        )

    def run(self, setting: Setting) -> Solution:
        return self.shared_run(setting)

    def work(self, run: Solution, setting: Setting) -> float:
        return inf if self._is_missing(run) else self.whole.work(run, setting)

    def _is_missing(self, run: Solution) -> bool:
        table = run.table if isinstance(run, TableRun) else None
        return table is not None and set(self.variables).isdisjoint(table.states)

    @cached_property
    def _jump_times(self) -> Floats:
        return np.append(self.problem.break_points, self.whole.reference.switches)

    def _left_out(self, t: Floats, settling_time: float) -> Bools:
        """Return the times at which the variable is not compared.

        An algebraic variable has two values where it jumps, and many solvers have no multiplier
        to print at the start.
        """
        case = self.problem
        if self.index == 1 and not self._dae.algebraic[self.variables].any():
            return np.zeros(len(t), bool)
        starts = self._jump_times
        if self.index > 1 and (settling_time or self._dae.algebraic[self.variables].all()):
            starts = np.append(starts, case.span[0])
        edges = np.concatenate([[-inf], np.unique(starts), [inf]])
        after = np.searchsorted(edges, t)
        gaps = np.minimum(edges[after] - t, t - edges[after - 1])
        # However close the break points are, some of the run is compared.
        reach = min(1.001 * settling_time, case.duration / (3 * max(1, len(edges) - 2)))
        return gaps <= max(reach, 1e-12 * case.duration)

    def _narrowed(self, run: Any, settling_time: float) -> Any:
        """Return the run with NaN for other variables, and the true values where left out."""
        y = np.full_like(run.y, np.nan)
        y[self.variables] = run.y[self.variables]
        left_out = self._left_out(run.t, settling_time)
        true = self._reference.curve.at(run.t[left_out])
        y[:, left_out] = np.where(np.isnan(y[:, left_out]), np.nan, true)
        return replace(run, y=y)

    def _distance(
        self, distance: Callable[[Solution, Solution], float], coarse: Solution, fine: Solution
    ) -> float:
        settling_time = self._settling_steps * self.problem.duration / max(coarse.steps, 1)
        runs = [
            replace(run, y=run.y[self.variables] * ~self._left_out(run.t, settling_time))
            for run in (coarse, fine)
        ]
        return distance(*runs)

    def measure(self, run: Solution, h: float, settles: bool = False) -> Sample:
        """Return the variable's error. If it `settles`, the first steps of size h are left out."""
        pooled, reference = self.whole.measure(run, h), self._reference
        if pooled.unusable:
            return pooled
        if self._is_missing(run):
            why = Why("states-missing", dae_sentences.variable_missing(self.label))
            return Sample(replace(pooled.level, error=None), unusable=why)
        if pooled.level.error is None:  # there is no reference, so errors are distances
            return self._with_magnified_round_off(pooled, run)
        narrowed = self._narrowed(run, h * self._settling_steps if settles else 0)
        if isinstance(narrowed, TableRun) and narrowed.table:
            others = set(self.problem.states) - {self.problem.states[i] for i in self.variables}
            table = narrowed.table.without(others, self.problem)
            sample = compare(replace(narrowed, table=table), reference, h)
            error = sample.error
        else:
            error = float(self._errors(narrowed)[self.variables].max())
            round_off = reference.round_off(run.steps)
            is_round_off = reference.exact or round_off > reference.floor
            why = ROUND_OFF if is_round_off else BEYOND_REFERENCE
            sample = Sample(pooled.level, max(round_off, reference.floor), why)
        level = replace(pooled.level, error=error)
        saturates = error <= MAX_USABLE_ERROR or not self._is_resolved(run)
        return self._with_magnified_round_off(
            replace(sample, level=level, saturates=saturates), run
        )

    def _is_resolved(self, run: Solution) -> bool:
        """Return whether coarse steps can't explain a large error in an algebraic variable.

        That is so if they resolve every variable, and the differential ones are nearly right.
        """
        algebraic, step = self._dae.algebraic, self.problem.duration / max(run.steps, 1)
        errors = self._errors(run)[~algebraic]
        return bool(
            algebraic[self.variables].all()
            and MIN_STEPS_PER_TIME_SCALE * step < self.whole.reference.time_scale
            and (errors < MAX_ASYMPTOTIC_ERROR).all()
        )

    def _errors(self, run: Solution) -> Floats:
        """Return every variable's error for its size, or NaN for one that the run lacks."""
        reference = self.whole.reference
        return reference.curve.largest_differences(run) / reference.numerical.scale

    def _with_magnified_round_off(self, sample: Sample, run: Solution) -> Sample:
        """Raise the floor to the round-off in the constraints, as differentiating magnifies it."""
        rate = DIFFERENTIATION_GAIN * max(run.steps, len(run.t) - 1) / self.problem.duration
        gains = self.round_off_gains() @ rate ** np.arange(MAX_INDEX)
        # The constraints absorb a multiplier's round-off only where it enters linearly.
        gain = float(
            gains[self.variables].max() if self._dae.linear_in_multipliers else gains.max()
        )
        floor, why = ROUND_OFF_MARGIN * EPSILON * gain, ROUND_OFF
        if isinstance(run, TableRun):
            unavoidable = max(self._reference.round_off(run.steps), floor if self.index > 1 else 0)
            sample = replace(sample, possible_floor=LOOSE_ITERATION_FACTOR * unavoidable)
            if run.single_precision:
                floor, why = SINGLE_ROUND_OFF_MARGIN * SINGLE_EPSILON * gain, SINGLE_PRECISION_FLOOR
        return replace(sample, floor=floor, floored_by=why) if floor > sample.floor else sample

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Solution], judgement: Judgement
    ) -> list[Evidence]:
        finest = runs[min(runs)]
        steps = self._settling_steps if _is_ladder_of_steps(axis) else 0
        narrowed = {h: self._narrowed(run, h * steps) for h, run in runs.items()}
        if len(runs) > 1 and judgement.outcome == "fail" and self._others_are_as_wrong(finest):
            for h, run in narrowed.items():  # a cause must then explain them too
                run.y[~self._dae.algebraic] = runs[h].y[~self._dae.algebraic]
        # What concerns only other variables is in their findings.
        irrelevant = set()
        if not np.isnan(finest.y[self.variables]).all(axis=1).any():
            irrelevant.add("states-missing")
        if not np.array_equal(runs[max(runs)].y, finest.y, equal_nan=True):
            irrelevant.add("ignores-step")
        if self._is_missing(finest):
            evidence: list[Evidence] = [
                Obstacle("states-missing", dae_sentences.not_compared(self.label))
            ]
        else:
            evidence = [
                item
                for item in self.whole.diagnose(axis, narrowed, judgement)
                if not (isinstance(item, Obstacle) and item.reason in irrelevant)
            ]
            evidence += self._method_obstacles(runs, judgement)
            if steps:
                has_breaks = len(self._jump_times) > 0
                evidence.append(
                    Note(dae_sentences.first_steps_left_out(steps, has_breaks=has_breaks))
                )
        return [*evidence, Note(facts={"field": self.label, "variable_index": self.index})]

    def _others_are_as_wrong(self, run: Solution) -> bool:
        """Return whether some other differential variable has an error like this one's."""
        errors = np.nan_to_num(self._errors(run))
        others = np.delete(errors * ~self._dae.algebraic, self.variables)
        return bool(others.max(initial=0) > errors[self.variables].max() / 10)

    def _method_obstacles(
        self, runs: Mapping[float, Solution], judgement: Judgement
    ) -> list[Obstacle]:
        """Return an obstacle if another sound method of the claimed order has the order seen."""
        claim, seen = self.whole.claim, judgement.order or 0
        if not claim or claim.by == "catalogue" or self.label in self.whole.variable_claims:
            return []
        if judgement.verdict != "lower":
            return []
        lowest = lowest_order(claim.order, self.index)
        if lowest < claim.order and seen >= lowest - order_tolerance(lowest):
            message = dae_sentences.order_depends_on_method(
                self.label, self.index, claim.order, lowest
            )
        elif stage_order := self._apparent_stage_order(runs, judgement):
            message = dae_sentences.order_of_low_stage_order(self.label, round(seen), stage_order)
        else:
            return []
        return [Obstacle("case-limits-order", message, blocks="failure")]

    def _apparent_stage_order(
        self, runs: Mapping[float, Solution], judgement: Judgement
    ) -> int | None:
        """Return q if the errors are those of a diagonally implicit method of stage order q.

        At index 2 that has order q in the variables of index 2, and q + 1 or more in the rest.
        """
        steps = [level.h for level in judgement.levels if level.used][-2:]
        order = round(judgement.order or 0)
        stage_order = order if self.index == 2 else order - 1
        is_whole = abs((judgement.order or 0) - order) <= order_tolerance(order)
        if self.problem.index != 2 or len(steps) < 2 or not is_whole:
            return None
        if not 1 <= stage_order <= MAX_DIAGONAL_STAGE_ORDER:
            return None
        rates: dict[int, list[float]] = {1: [], 2: []}
        for other in variable_experiments(self.whole):
            coarse, fine = (other.measure(runs[h], h, settles=True) for h in steps)
            if not (fine.unusable or fine.at_floor or coarse.at_floor):
                rates[other.index].append(log(coarse.error / fine.error, steps[0] / steps[1]))
        low, high = min(rates[1], default=inf), min(rates[2], default=stage_order)
        fits = low > stage_order + 1 - ORDER_GAP and abs(high - stage_order) < ORDER_GAP
        return stage_order if fits else None

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        """Return the faults in step control that show whatever the solver does about the index."""
        if self.index > 1 or not isinstance(self.whole, ControlsSteps):
            return []
        return [
            item
            for item in self.whole.diagnose_control(adaptive, fixed)
            if self.problem.index == 1
            or not (isinstance(item, Defect) and item.reason == "estimate-order")
        ]


def _is_ladder_of_steps(axis: Axis) -> bool:
    return axis.name == "dt" and not (isinstance(axis.ladder, Sequence) and len(axis.ladder) == 1)
