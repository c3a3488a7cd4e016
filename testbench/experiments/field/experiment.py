"""A code that solves for fields, or its saved files, as an experiment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, round_off
from testbench.analysis.scatter import MOST_SCATTER
from testbench.contracts import (
    SINGLE,
    Axis,
    Bound,
    Claim,
    Evidence,
    Experiment,
    Halving,
    Judgement,
    OrderClaim,
    Sample,
    Setting,
)
from testbench.experiments.field.codes import Code
from testbench.experiments.field.errors import Error, FieldRun
from testbench.experiments.field.evidence import FieldEvidence
from testbench.experiments.field.limits import points_to_a_limit
from testbench.experiments.field.reference import Reference
from testbench.experiments.field.runs import Runs, distance
from testbench.experiments.field.separation import IMPATIENT, MOST_STEPS
from testbench.experiments.field.together import of_refining_both
from testbench.results.findings import Why
from testbench.results.records import NORMS, Refined

CONDITIONING = 8
"""Errors of round-off in a second difference on n cells grow by at most n² over this."""
INEXACT_WEIGHTS = 300
"""Stencil weights that come from solving a linear system are off by up to so many ulps."""
CELLS = {1: (8, 128, 1024), 2: (4, 64, 256), 3: (4, 32, 32)}
"""A side, by the number of dimensions: of the first grid, of the last as a routine, and at most."""
CELLS_IN_TIME = (8, 16, 32)
"""The step is refined on the first of these that the code can run. On so coarse a grid an explicit
code may take large steps, whose error is well above round-off."""
ROUTINE_STEPS, MOST_WORK_IN_TIME = 256, 64
UNCLEAR = 10
"""An error that is not this many times the doubt from the time step can't be measured."""
HIDDEN = Why("other-floor", "hidden by the time step's error")


@dataclass(frozen=True, eq=False, kw_only=True)
class FieldExperiment(Experiment):
    reference: Reference
    averages: bool
    claim: Callable[[str, str, Refined], Claim]
    """For a field, a norm and an axis."""
    cautions: Sequence[str]

    @cached_property
    def _evidence(self) -> FieldEvidence:
        return FieldEvidence(self.reference, self.averages, self.cautions, self.apart)

    @property
    def apart(self) -> bool:
        """Whether space and time are refined apart."""
        return False

    def _claim_on(self, name: str, norm: str, axis: Refined) -> Claim:
        """Beyond one dimension, the largest error of linear elements has a factor of log h."""
        claim, reference = self.claim(name, norm, axis), self.reference
        pointwise = (norm, axis) == ("Linf", "spacing") and len(reference.axes) > 1
        if pointwise and isinstance(claim, OrderClaim):
            return replace(claim, log_scale=reference.side)
        return claim

    def _each_norm(self, axis: Axis, name: str) -> list[Axis]:
        return [
            replace(
                axis,
                claim=self._claim_on(name, norm, axis.name),
                field=name,
                norm=norm,
                measure=partial(_sample, name, norm, axis.name),
                distance=partial(distance, name, norm) if axis.name == "dt" else None,
            )
            for norm in NORMS
        ]

    def measure(self, run: FieldRun, h: float) -> Sample:
        return _sample(self.reference.fields[0], "L2", "spacing", run, h)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, FieldRun], seen: Judgement
    ) -> list[Evidence]:
        return self._evidence.on(axis, runs, seen)


@dataclass(frozen=True, eq=False, kw_only=True)
class CodeExperiment(FieldExperiment):
    code: Code
    spacings: Sequence[float]

    @property
    def apart(self) -> bool:
        return self.code.stepped

    @cached_property
    def _runs(self) -> Runs:
        routine = CELLS[len(self.reference.axes)][1]
        tied = self._in_time if self.spacings else [n for n in (8, 16, 32, 64, 128) if n <= routine]
        return Runs(partial(self.code.run, self.reference, self.averages), tied)

    @property
    def _in_time(self) -> Sequence[int]:
        return [round(self.reference.side / h) for h in self.spacings[:3]] or CELLS_IN_TIME

    def axes(self) -> list[Axis]:
        side, (first, routine, most) = self.reference.side, CELLS[len(self.reference.axes)]
        space = Axis(
            "spacing", None, self.spacings or Halving(side / first, most_work=most / routine)
        )
        self.run(space.at(max(self.spacings, default=side / first)))
        trials = ((n, self.run(space.at(side / n))) for n in self._in_time)
        n, run = next((each for each in trials if each[1].errors), (self._in_time[0], FieldRun()))
        names = list(run.errors) or self.reference.required
        axes = [each for name in names for each in self._each_norm(_wary(space, name), name)]
        if self.code.stepped:
            time = self._time(n, run)
            axes += [each for name in names for each in self._each_norm(time, name)]
        return axes

    def _time(self, n: int, limit: FieldRun) -> Axis:
        """From the largest step that is stable on that grid."""
        steps, base = self._runs.fewest_steps(n), Setting(spacing=self.reference.side / n)
        dt = self.reference.duration / steps
        most = max(MOST_WORK_IN_TIME, 32 * steps / ROUTINE_STEPS)
        ladder = Halving(dt, most_work=most) if limit.errors else (dt, dt / 2, dt / 4, dt / 8)
        return Axis("dt", None, ladder, base)

    def joint_axis(self, axis: Axis, runs: Mapping[float, FieldRun]) -> Axis | None:
        name, cells, side = axis.field or "", self._runs.tied_cells, self.reference.side
        joint = replace(axis, distance=None)
        if axis.name == "spacing":
            if axis.base.dt or not (self.apart and self._runs.needs_large_steps(name)):
                return None
            return replace(joint, ladder=[side / n for n in cells], base=Setting(dt=math.inf))
        grid = axis.base.spacing
        if not (grid and self._runs.is_mixed(name, round(side / grid), list(runs.values()))):
            return None
        steps = [self.reference.duration / self._runs.tied_steps(n) for n in cells]
        return replace(joint, ladder=steps, base=Setting())

    def diagnose(
        self, axis: Axis, runs: Mapping[float, FieldRun], seen: Judgement
    ) -> list[Evidence]:
        evidence = super().diagnose(axis, runs, seen)
        on_one_grid = axis.name == "dt" and axis.distance
        if on_one_grid and seen.passed and not self._evidence.faulty_in_space:
            evidence += self._with_both_refined(axis)
        return evidence

    def _with_both_refined(self, axis: Axis) -> list[Evidence]:
        name, runs, cells = axis.field or "", self._runs, self._runs.tied_cells
        if any(b != 2 * a for a, b in pairwise(cells)):
            return []  # the user has chosen the grids

        def measured(run: FieldRun, n: int) -> Sample:
            return _sample(name, axis.norm, "dt", run, self.reference.duration / runs.tied_steps(n))

        changes = [measured(runs.change(runs.tied_steps(n)), n) for n in cells]
        claims = [self._claim_on(name, axis.norm, each) for each in ("dt", "spacing")]
        orders = [claim for claim in claims if isinstance(claim, OrderClaim)]
        lowest = min(orders, key=lambda each: each.order, default=None)
        # With no claim in space, a term such as dt·h is allowed.
        claim = (
            lowest if len(orders) == len(claims) else lowest and OrderClaim(min(lowest.order, 2))
        )
        return of_refining_both(
            changes, measured(runs.tied(cells[-1]), cells[-1]), claim, cells[-1]
        )

    def run(self, setting: Setting) -> FieldRun:
        """A step of inf is as large as is stable. With no spacing, the grid goes with the step."""
        n = max(1, round(self.reference.side / (setting.spacing or math.inf)))
        if setting.dt == math.inf:
            return self._runs.tied(n)
        if setting.dt:
            steps = round(self.reference.duration / setting.dt)
            return self._runs.once(n, steps) if setting.spacing else self._runs.change(steps)
        return self._runs.limit(n) if self.code.stepped else self._runs.once(n, 0)

    def work(self, run: FieldRun, setting: Setting) -> float:
        if setting.dt:
            return math.inf if run.patience > IMPATIENT else run.steps / ROUTINE_STEPS
        # The next grid has 4 to 8 times the cells, and an explicit code 4 times the steps.
        if run.patience > IMPATIENT or 2 * run.steps > MOST_STEPS:
            return math.inf
        dear = run.patience > IMPATIENT / 4 or 8 * run.steps > MOST_STEPS
        cells = self.reference.side / (setting.spacing or 1)
        return 1e9 if dear else round(cells) / CELLS[len(self.reference.axes)][1]


@dataclass(frozen=True, eq=False, kw_only=True)
class FilesExperiment(FieldExperiment):
    saved: Mapping[float, FieldRun]
    """By spacing. On a staggered grid the fields may differ in that."""
    within: float | None

    def axes(self) -> list[Axis]:
        axes = []
        for name in self.reference.fields:
            spacings = [h for h, run in self.saved.items() if name in run.errors]
            for axis in self._each_norm(Axis("spacing", None, spacings), name) if spacings else ():
                alone = len(spacings) == 1 and not isinstance(axis.claim, OrderClaim)
                axes.append(replace(axis, claim=Bound(self.within)) if alone else axis)
        return axes

    def run(self, setting: Setting) -> FieldRun:
        return self.saved[setting.spacing or min(self.saved)]


def _wary(space: Axis, name: str) -> Axis:
    """Its ladder goes on while this field's error points to a limit that is not zero."""
    if not isinstance(space.ladder, Halving):
        return space
    return replace(space, ladder=replace(space.ladder, goes_on=partial(points_to_a_limit, name)))


def _sample(name: str, norm: str, axis: Refined, run: FieldRun, h: float) -> Sample:
    error = run.errors.get(name)
    if not error:
        sample = Sample.of(run, h, None, 0)
        crashed = run.status == "failed"
        return replace(sample, unusable=Why("crashed", run.message)) if crashed else sample
    size, hidden = error.norms[norm], UNCLEAR * error.doubt.get(norm, 0)
    if hidden > UNCLEAR * error.floor and hidden >= size:
        return Sample.of(run, h, size, hidden, HIDDEN)
    sample = Sample.of(run, h, size, error.floor, error.floored_by)
    sample = replace(sample, possible_floor=_lost_in_solving(error, run.steps))
    if axis == "dt":
        return sample
    # A large error on a grid that resolves the solution is a real one; the evidence tells which.
    return replace(sample, stderr=MOST_SCATTER[norm] * error.irregularity, saturates=False)


def _lost_in_solving(error: Error, steps: int) -> float:
    """The floor allows for sound arithmetic, and for saving. A real solve may lose much more."""
    if error.floored_by != SINGLE:
        return INEXACT_WEIGHTS * EPSILON * error.mesh.across**2
    return round_off(steps, single=True) + SINGLE_EPSILON * error.mesh.across**2 / CONDITIONING
