"""A code that solves for fields, or its saved files, as an experiment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from testbench.adapters.fields.codes import Code
from testbench.adapters.fields.errors import FieldRun
from testbench.adapters.fields.explanation import Explainer
from testbench.adapters.fields.maps import maps
from testbench.adapters.fields.reference import Reference
from testbench.adapters.fields.runs import Runs, distance
from testbench.adapters.fields.separation import IMPATIENT, MOST_STEPS
from testbench.analysis.order import Claim, OrderFit, Sample
from testbench.contracts import Axis, Experiment, Setting
from testbench.results.findings import Finding, Why
from testbench.results.records import NORMS, CaseResult, Convergence, Refined

SCATTER = {"L1": (0.0, 0.35), "L2": (0.0, 0.35), "Linf": (0.35, 0.5)}
"""Of a slope, on regular and on irregular meshes. The largest error is that of one point, which
moves from grid to grid, and for linear elements theory gives it a factor of log h."""
CELLS = {1: (8, 128, 1024), 2: (4, 64, 256), 3: (4, 32, 32)}
"""A side, by the number of dimensions: of the first grid, of the last as a routine, and at most."""
CELLS_IN_TIME = (8, 16, 32)
"""The step is refined on the first of these that the code can run. On so coarse a grid an explicit
code may take large steps, whose error is well above round-off."""
ROUTINE_STEPS, MOST_WORK_IN_TIME = 256, 64
JOINT_SCATTER = 0.25
"""Of a slope, when the grid changes with the step."""
UNCLEAR = 10
"""An error that is not this many times the doubt from the time step can't be measured."""
HIDDEN = Why("other-floor", "hidden by the time step's error")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Fields(Experiment):
    reference: Reference
    averages: bool
    claim: Callable[[str, str, Refined], Claim | None]
    """For a field, a norm and an axis."""
    cautions: Sequence[str]
    within: float | None = None

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.reference, self.averages, self.cautions, self.apart)

    @property
    def apart(self) -> bool:
        """Whether space and time are refined apart."""
        return False

    def _each_norm(self, axis: Axis, name: str, regular: bool) -> list[Axis]:
        return [
            replace(
                axis,
                claim=self.claim(name, norm, axis.name),
                field=name,
                norm=norm,
                measure=partial(_sample, name, norm),
                distance=partial(distance, name, norm) if axis.name == "dt" else None,
                scatter=SCATTER[norm][not regular],
                within=self.within,
            )
            for norm in NORMS
        ]

    def measure(self, run: FieldRun, h: float) -> Sample:
        return _sample(self.reference.fields[0], "L2", run, h)

    def counts(self, run: FieldRun) -> tuple[dict[str, int], dict[str, int]]:
        return {}, {}

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, FieldRun]) -> OrderFit:
        return self._explainer.explain(fit, axis, runs)

    def evidence(self, finding: Finding, runs: Sequence[FieldRun]) -> CaseResult | None:
        if not (isinstance(finding, Convergence) and finding.norm == "Linf"):
            return None
        return CaseResult(self.problem.name, solution=maps(finding, runs, self.reference.axes))


@dataclass(frozen=True, eq=False, kw_only=True)
class CodeExperiment(_Fields):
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
        space = Axis("spacing", None, self.spacings, side / first, most_work=most / routine)
        self.run(space.at(max(self.spacings, default=space.coarsest)))
        trials = ((n, self.run(space.at(side / n))) for n in self._in_time)
        n, run = next((each for each in trials if each[1].errors), (self._in_time[0], FieldRun()))
        names = list(run.errors) or self.reference.required
        regular = all(error.mesh.regular for error in run.errors.values())
        axes = [each for name in names for each in self._each_norm(space, name, regular)]
        if self.code.stepped:
            time = self._time(n, run)
            axes += [each for name in names for each in self._each_norm(time, name, True)]
        return axes

    def _time(self, n: int, limit: FieldRun) -> Axis:
        """From the largest step that is stable on that grid."""
        steps, base = self._runs.fewest_steps(n), Setting(spacing=self.reference.side / n)
        dt = self.reference.duration / steps
        given = () if limit.errors else (dt, dt / 2, dt / 4, dt / 8)
        most = max(MOST_WORK_IN_TIME, 32 * steps / ROUTINE_STEPS)
        return Axis("dt", None, given, dt, base=base, most_work=most)

    def instead(self, fit: OrderFit, axis: Axis, runs: Mapping[float, FieldRun]) -> Axis | None:
        """Both at once, where one's error depends on the other."""
        name, cells, side = axis.field or "", self._runs.tied_cells, self.reference.side
        joint = replace(axis, distance=None, scatter=max(axis.scatter, JOINT_SCATTER))
        if axis.name == "spacing":
            if axis.base.dt or not (self.apart and self._runs.needs_large_steps(name)):
                return None
            return replace(joint, given=[side / n for n in cells], base=Setting(dt=math.inf))
        grid = axis.base.spacing
        if not (grid and self._runs.is_mixed(name, round(side / grid), list(runs.values()))):
            return None
        given = [self.reference.duration / self._runs.tied_steps(n) for n in cells]
        return replace(joint, given=given, base=Setting())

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
class FilesExperiment(_Fields):
    saved: Mapping[float, FieldRun]
    """By spacing. On a staggered grid the fields may differ in that."""

    def axes(self) -> list[Axis]:
        axes = []
        for name in self.reference.fields:
            meshes = {h: x.errors[name].mesh for h, x in self.saved.items() if name in x.errors}
            if meshes:
                space = Axis("spacing", None, list(meshes))
                axes += self._each_norm(space, name, all(x.regular for x in meshes.values()))
        return axes

    def run(self, setting: Setting) -> FieldRun:
        return self.saved[setting.spacing or min(self.saved)]


def _sample(name: str, norm: str, run: FieldRun, h: float) -> Sample:
    error: Any = run.errors.get(name)
    if not error:
        sample = Sample.of(run, h, None, 0)
        crashed = run.status == "failed"
        return replace(sample, unusable=Why("crashed", run.message)) if crashed else sample
    hidden = UNCLEAR * error.doubt.get(norm, 0)
    if hidden > UNCLEAR * error.floor and hidden >= error.norms[norm]:
        return Sample.of(run, h, error.norms[norm], hidden, HIDDEN)
    return Sample.of(run, h, error.norms[norm], error.floor, error.floored_by)
