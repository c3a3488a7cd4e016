"""A code that solves for fields, or its saved files, as an experiment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, round_off
from testbench.analysis.nesting import MeshFamily
from testbench.analysis.scatter import MAX_NORM_SCATTER
from testbench.base.errors import InputError
from testbench.contracts import (
    SINGLE_PRECISION_FLOOR,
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
from testbench.diagnosis.places import Place
from testbench.experiments.field.codes import FieldCode
from testbench.experiments.field.constant_error import may_have_nonzero_limit
from testbench.experiments.field.errors import FieldError, FieldRun
from testbench.experiments.field.evidence import FieldEvidence
from testbench.experiments.field.joint_refinement import joint_refinement_evidence
from testbench.experiments.field.norms import SEMINORM, missing_seminorm
from testbench.experiments.field.reference import FieldReference
from testbench.experiments.field.runs import RunCache, field_distance
from testbench.experiments.field.step_extrapolation import MAX_TIME_STEPS, MAX_TIMEOUT_FRACTION
from testbench.results.findings import Why
from testbench.results.records import NORMS, Convergence, Refined
from testbench.sentences import floors as floor_sentences


class GridRange(NamedTuple):
    """The cells a side of a ladder's first grid, of its last as a routine, and of its largest."""

    first: int
    routine: int
    largest: int


GRID_RANGES = {1: GridRange(8, 128, 1024), 2: GridRange(4, 64, 256), 3: GridRange(4, 32, 32)}
"""The grids of a ladder, by the number of dimensions."""
TIME_STUDY_CELLS = (8, 16, 32)
"""The step is refined on the first of these grids that the code can run. On so coarse a grid an
explicit code may take large steps, whose error is well above round-off."""
TIED_CELLS = (8, 16, 32, 64, 128)
"""The grids that are refined along with the step, as far as they are routine."""
ROUTINE_STEPS = 256
"""The time steps that count as one unit of work."""
MAX_TIME_STUDY_WORK = 64
"""The work allowed for the finest run in time, unless stability asks for more."""
SLOW_RUN_WORK = 1e9
"""The work of a slow run, which stops any ladder that has enough runs. Infinity stops all."""
CONDITIONING_DIVISOR = 8
"""Errors of round-off in a second difference on n cells grow by at most n² over this."""
MAX_WEIGHT_ULPS = 300
"""Stencil weights that come from solving a linear system are off by up to so many ulps."""
STEP_ERROR_MARGIN = 10
"""An error that is not this many times what the time step may have left can't be measured."""
HIDDEN_BY_STEP = Why("other-floor", floor_sentences.time_step_error())


@dataclass(frozen=True, eq=False, kw_only=True)
class FieldExperiment(Experiment):
    """Any solver for fields. Each field has an axis for each norm, and they share their runs."""

    reference: FieldReference
    averages: bool
    """Whether the solver gives cell averages, and not values at points."""
    user_claim: Callable[[str, str, Refined], Claim]
    """Returns what the user claims for a field, a norm and an axis."""
    cautions: Sequence[str]
    chosen_norms: Sequence[str] = ()
    """The norms that the user chose to judge. With none, all are judged that the data allow."""
    need_seminorm: Sequence[Sequence[str]] = ()
    """Groups of fields, in each of which the user asks for H1 of at least one."""

    @cached_property
    def _evidence(self) -> FieldEvidence:
        return FieldEvidence(self.reference, self.averages, self.cautions, self.separates_axes)

    @cached_property
    def _meshes(self) -> MeshFamily:
        return MeshFamily()

    @property
    def separates_axes(self) -> bool:
        """Whether space and time are refined separately."""
        return False

    def place_of(self, finding: Convergence) -> Place | None:
        """Return the place in space that one of its findings has as `lost_at`, if it is local."""
        places = filter(None, self._evidence.place_cache.values())
        return next((x for x in places if x.names and str(x) == finding.lost_at), None)

    def _claim_for(self, name: str, norm: str, axis: Refined) -> Claim:
        """Return the user's claim, with any allowance that theory makes.

        Beyond one dimension, the largest error of linear elements has a factor of log h.
        """
        claim = self.user_claim(name, norm, axis)
        pointwise = norm == "Linf" and axis == "spacing" and len(self.reference.axes) > 1
        if pointwise and isinstance(claim, OrderClaim):
            return replace(claim, log_scale=self.reference.side)
        return claim

    def _norms_of(self, errors: Sequence[FieldError]) -> list[str]:
        """Return the norms in which a field with these errors is judged."""
        has_gradient = bool(errors) and all(error.has_gradient for error in errors)
        chosen = [norm for norm in NORMS if norm in (self.chosen_norms or NORMS)]
        allowed = [norm for norm in chosen if norm != SEMINORM or has_gradient]
        return allowed if errors else allowed or chosen

    def _require_gradients(self, errors: Mapping[str, FieldError]) -> None:
        """Refuse a grid's fields if H1 is asked for, and they do not give it."""
        for group in self.need_seminorm:
            present = [name for name in group if name in errors]
            if present and not any(errors[name].has_gradient for name in present):
                raise missing_seminorm(errors[present[0]].source, present[0], self.reference.axes)

    def _axis_per_norm(self, template: Axis, name: str, errors: Sequence[FieldError]) -> list[Axis]:
        """Return a copy of an axis for one field in each norm. In time, H1 adds nothing to L2."""
        for error in errors:
            self._meshes.add(error.mesh)
        norms = self._norms_of(errors)
        if template.name == "dt" and len(norms) > 1:
            norms = [norm for norm in norms if norm != SEMINORM]
        return [
            replace(
                template,
                claim=self._claim_for(name, norm, template.name),
                field=name,
                norm=norm,
                measure=partial(self._sample, name, norm, template.name),
                distance=partial(field_distance, name, norm) if template.name == "dt" else None,
            )
            for norm in norms
        ]

    def _sample(self, name: str, norm: str, axis: Refined, run: FieldRun, h: float) -> Sample:
        """Return a run's sample. Integrals do not scatter from a mesh to its own refinement."""
        sample = _field_sample(name, norm, axis, run, h)
        if sample.stderr and norm != "Linf" and self._meshes.is_nested(run.errors[name].mesh):
            return replace(sample, stderr=0)
        return sample

    def measure(self, run: FieldRun, h: float) -> Sample:
        return _field_sample(self.reference.fields[0], "L2", "spacing", run, h)

    def diagnose(
        self, axis: Axis, runs: Mapping[float, FieldRun], judgement: Judgement
    ) -> list[Evidence]:
        return self._evidence.gather(axis, runs, judgement)


@dataclass(frozen=True, eq=False, kw_only=True)
class CodeExperiment(FieldExperiment):
    """A program or function, which can be run on any grid."""

    code: FieldCode
    spacings: Sequence[float]
    """The spacings that the user chose, from the coarsest. With none, the ladder chooses."""

    @property
    def separates_axes(self) -> bool:
        return self.code.takes_steps

    @property
    def _grids(self) -> GridRange:
        return GRID_RANGES[len(self.reference.axes)]

    @cached_property
    def _runs(self) -> RunCache:
        routine_cells = [n for n in TIED_CELLS if n <= self._grids.routine]
        tied_cells = self._time_study_cells if self.spacings else routine_cells
        return RunCache(partial(self.code.run, self.reference, self.averages), tied_cells)

    @property
    def _time_study_cells(self) -> Sequence[int]:
        return [round(self.reference.side / h) for h in self.spacings[:3]] or TIME_STUDY_CELLS

    def axes(self) -> list[Axis]:
        grids = self._grids
        coarsest = self.reference.side / grids.first
        ladder = self.spacings or Halving(coarsest, max_work=grids.largest / grids.routine)
        space = Axis("spacing", None, ladder)
        # The coarsest grid is run first, since each grid starts from the steps of the last.
        self.run(space.at(max(self.spacings, default=coarsest)))
        n, run = self._first_working_grid(space)
        names = list(run.errors) or self.reference.required_fields
        self._require_gradients(run.errors)
        errors = {name: [run.errors[name]] if run.errors else [] for name in names}
        axes = []
        for name in names:
            for axis in self._axis_per_norm(space, name, errors[name]):
                axes.append(axis if axis.norm == SEMINORM else _watch_for_nonzero_limit(axis, name))
        if self.code.takes_steps:
            time = self._time_axis(n, grid_works=bool(run.errors))
            for name in names:
                axes += self._axis_per_norm(time, name, errors[name])
        return axes

    def _first_working_grid(self, space: Axis) -> tuple[int, FieldRun]:
        """Return the cells a side on which to refine the step, and the run on that grid."""
        for n in self._time_study_cells:
            run = self.run(space.at(self.reference.side / n))
            if run.errors:
                return n, run
        return self._time_study_cells[0], FieldRun()

    def _time_axis(self, n: int, grid_works: bool) -> Axis:
        """Return a ladder of steps on one grid, from the largest that is stable there."""
        steps = self._runs.fewest_stable_steps(n)
        dt = self.reference.duration / steps
        work = max(MAX_TIME_STUDY_WORK, 32 * steps / ROUTINE_STEPS)
        ladder = Halving(dt, max_work=work) if grid_works else (dt, dt / 2, dt / 4, dt / 8)
        return Axis("dt", None, ladder, Setting(spacing=self.reference.side / n))

    def joint_axis(self, axis: Axis, runs: Mapping[float, FieldRun]) -> Axis | None:
        name = axis.field or ""
        cells, side = self._runs.tied_cells, self.reference.side
        joint = replace(axis, distance=None)
        if axis.name == "spacing":
            if axis.base.step_tied_to_grid or not self.separates_axes:
                return None
            if not self._runs.needs_large_steps(name):
                return None
            spacings = [side / n for n in cells]
            return replace(joint, ladder=spacings, base=Setting(step_tied_to_grid=True))
        spacing = axis.base.spacing
        if not spacing:  # the grid is refined with the step already
            return None
        if not self._runs.hides_time_order(name, round(side / spacing), list(runs.values())):
            return None
        steps = [self.reference.duration / self._runs.tied_steps(n) for n in cells]
        return replace(joint, ladder=steps, base=Setting())

    def diagnose(
        self, axis: Axis, runs: Mapping[float, FieldRun], judgement: Judgement
    ) -> list[Evidence]:
        evidence = super().diagnose(axis, runs, judgement)
        on_one_grid = axis.name == "dt" and axis.distance
        if on_one_grid and judgement.passed and not self._evidence.faulty_in_space:
            evidence += self._refine_both(axis)
        return evidence

    def _refine_both(self, axis: Axis) -> list[Evidence]:
        """Test whether the order in time survives when the grid is refined with the step."""
        name = axis.field or ""
        runs, cells = self._runs, self._runs.tied_cells
        if any(fine != 2 * coarse for coarse, fine in pairwise(cells)):
            return []  # the user has chosen the grids

        def measure(run: FieldRun, n: int) -> Sample:
            dt = self.reference.duration / runs.tied_steps(n)
            return _field_sample(name, axis.norm, "dt", run, dt)

        changes = [measure(runs.halving_change(runs.tied_steps(n)), n) for n in cells]
        claims = [self._claim_for(name, axis.norm, refined) for refined in ("dt", "spacing")]
        orders = [claim for claim in claims if isinstance(claim, OrderClaim)]
        lowest = min(orders, key=lambda claim: claim.order, default=None)
        if lowest and len(orders) < len(claims):
            # With no claim in space, a term such as dt·h is allowed.
            lowest = OrderClaim(min(lowest.order, 2))
        finest = measure(runs.tied_run(cells[-1]), cells[-1])
        return joint_refinement_evidence(changes, finest, lowest, cells[-1])

    def run(self, setting: Setting) -> FieldRun:
        """Return the run that a setting stands for.

        With only a spacing, that is extrapolated to a step of zero. With only a step, it is the
        change when that step is halved, on the grid that is tied to it.
        """
        n = max(1, round(self.reference.side / setting.spacing)) if setting.spacing else 1
        if setting.step_tied_to_grid:
            return self._runs.tied_run(n)
        if setting.dt:
            steps = round(self.reference.duration / setting.dt)
            return self._runs.run(n, steps) if setting.spacing else self._runs.halving_change(steps)
        return self._runs.zero_step_limit(n) if self.code.takes_steps else self._runs.run(n, 0)

    def work(self, run: FieldRun, setting: Setting) -> float:
        if run.timeout_fraction > MAX_TIMEOUT_FRACTION:
            return math.inf
        if setting.dt or setting.step_tied_to_grid:
            return run.steps / ROUTINE_STEPS
        # The next grid has 4 to 8 times the cells, and an explicit code 4 times the steps.
        if 2 * run.steps > MAX_TIME_STEPS:
            return math.inf
        if run.timeout_fraction > MAX_TIMEOUT_FRACTION / 4 or 8 * run.steps > MAX_TIME_STEPS:
            return SLOW_RUN_WORK
        return round(self.reference.side / (setting.spacing or 1)) / self._grids.routine


@dataclass(frozen=True, eq=False, kw_only=True)
class FilesExperiment(FieldExperiment):
    """Saved fields, each of which stands for the run at its spacing."""

    runs_by_spacing: Mapping[float, FieldRun]
    """On a staggered grid the fields may differ in their spacing, and so be in different runs."""
    within: float | None
    """The bound that is claimed on the error of a single file."""

    def axes(self) -> list[Axis]:
        runs = self.runs_by_spacing.values()
        for run in runs:
            self._require_gradients(run.errors)
        axes = []
        for name in self.reference.fields:
            spacings = [h for h, run in self.runs_by_spacing.items() if name in run.errors]
            if not spacings:
                continue
            errors = [run.errors[name] for run in runs if name in run.errors]
            for axis in self._axis_per_norm(Axis("spacing", None, spacings), name, errors):
                is_bounded = axis.norm != SEMINORM or SEMINORM in self.chosen_norms
                bound = Bound(self.within if is_bounded else None)
                is_single_run = len(spacings) == 1 and not isinstance(axis.claim, OrderClaim)
                axes.append(replace(axis, claim=bound) if is_single_run else axis)
        return axes

    def run(self, setting: Setting) -> FieldRun:
        return self.runs_by_spacing[setting.spacing or min(self.runs_by_spacing)]


def _watch_for_nonzero_limit(space: Axis, name: str) -> Axis:
    """Make the ladder go on while this field's error points to a limit that is not zero."""
    if not isinstance(space.ladder, Halving):
        return space
    ladder = replace(space.ladder, needs_finer_runs=partial(may_have_nonzero_limit, name))
    return replace(space, ladder=ladder)


def _field_sample(name: str, norm: str, axis: Refined, run: FieldRun, h: float) -> Sample:
    """Return the error of one field in one norm, and the floor under it."""
    error = run.errors.get(name)
    if not error:
        sample = Sample.from_run(run, h, None, 0)
        crashed = run.status == "failed"
        return replace(sample, unusable=Why("crashed", run.message)) if crashed else sample
    if norm not in error.norms:
        raise InputError(f"{error.source}: gives no gradient of {name}, as other runs do. Add it.")
    size = error.norms[norm]
    step_floor = STEP_ERROR_MARGIN * error.step_error.get(norm, 0)
    if step_floor > STEP_ERROR_MARGIN * error.floor_in(norm) and step_floor >= size:
        return Sample.from_run(run, h, size, step_floor, HIDDEN_BY_STEP)
    sample = Sample.from_run(run, h, size, error.floor_in(norm), error.floored_by)
    possible_floor = error.floor_factor(norm) * _worst_round_off(error, run.steps)
    sample = replace(sample, possible_floor=possible_floor)
    if axis == "dt":
        return sample
    # A large error on a grid that resolves the solution is a real one; the evidence tells which.
    return replace(sample, stderr=MAX_NORM_SCATTER[norm] * error.irregularity, saturates=False)


def _worst_round_off(error: FieldError, steps: int) -> float:
    """Return what a real solve may lose to round-off.

    That can be much more than the floor, which allows only for sound arithmetic and for saving.
    """
    n = error.mesh.across
    if error.floored_by != SINGLE_PRECISION_FLOOR:
        return MAX_WEIGHT_ULPS * EPSILON * n**2
    return round_off(steps, single=True) + SINGLE_EPSILON * n**2 / CONDITIONING_DIVISOR
