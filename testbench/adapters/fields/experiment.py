"""A code that solves for fields, or its saved files, as an experiment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from testbench.adapters.fields.codes import Code
from testbench.adapters.fields.errors import Error, FieldRun
from testbench.adapters.fields.explanation import Explainer
from testbench.adapters.fields.maps import maps
from testbench.adapters.fields.reference import Reference
from testbench.adapters.fields.separation import FEWEST_STEPS, IMPATIENT, MOST_STEPS, Separation
from testbench.analysis.order import TOO_COARSE, Claim, OrderFit, Sample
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
MIXED = 0.7
"""What falls by this factor on a grid twice as fine depends on the grid."""
NOISE = 1e-3
"""Of the grid's error."""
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
                distance=partial(_distance, name, norm) if axis.name == "dt" else None,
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
    made: dict[tuple[int, int | None], FieldRun] = field(default_factory=dict)
    """Every field and norm has a ladder, and they share their runs. By cells a side and steps."""

    @property
    def apart(self) -> bool:
        return self.code.stepped

    @cached_property
    def _separation(self) -> Separation:
        return Separation(self._once)

    def _once(self, n: int, steps: int) -> FieldRun:
        if (n, steps) not in self.made:
            self.made[n, steps] = self.code.run(self.reference, self.averages, n, steps)
        return self.made[n, steps]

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
        steps, base = FEWEST_STEPS, Setting(spacing=self.reference.side / n, keep="errors")
        while steps < limit.steps and not _near(self._once(n, steps), limit):
            steps *= 2
        dt = self.reference.duration / steps
        given = () if limit.errors else (dt, dt / 2, dt / 4, dt / 8)
        most = max(MOST_WORK_IN_TIME, 32 * steps / ROUTINE_STEPS)
        return Axis("dt", None, given, dt, base=base, most_work=most)

    def instead(self, fit: OrderFit, axis: Axis, runs: Mapping[float, FieldRun]) -> Axis | None:
        """Both at once, where one's error depends on the other."""
        name, cells = axis.field or "", self._tied_cells
        scatter = max(axis.scatter, JOINT_SCATTER)
        if axis.name == "spacing":
            if axis.base.dt or not (self.apart and self._needs_large_steps(name)):
                return None
            given = [self.reference.side / n for n in cells]
            return replace(axis, given=given, base=Setting(dt=math.inf), scatter=scatter)
        if not (axis.distance and self._is_mixed(name, axis, runs)):
            return None
        given = [self.reference.duration / self._tied / 2**k for k in range(len(cells))]
        return replace(axis, given=given, base=Setting(), distance=None, scatter=scatter)

    def _needs_large_steps(self, name: str) -> bool:
        """As Lax–Friedrichs does, with its error of h²/dt: its limits stall, and its runs don't."""
        limits = [self.made[key] for key in sorted(x for x in self.made if x[1] is None)]
        sizes = [run.errors[name].norms["L2"] for run in limits if run.errors][-2:]
        if len(sizes) < 2 or sizes[1] < MIXED * sizes[0]:
            return False
        tied = [
            self.run(Setting(math.inf, spacing=self.reference.side / n))
            for n in self._tied_cells[-2:]
        ]
        if not all(run.errors for run in tied):
            return False
        coarse, fine = (run.errors[name].norms["L2"] for run in tied)
        return fine < MIXED * coarse and coarse < MIXED * sizes[1]

    def _is_mixed(self, name: str, axis: Axis, runs: Mapping[float, FieldRun]) -> bool:
        """On one grid a term such as dt·h² looks like first order in time, and many correct codes
        have one. If the last change is smaller on a finer grid, it is such a term."""
        pair = [run for run in list(runs.values())[-2:] if run.errors]
        if len(pair) < 2:
            return False
        if self._is_noise(name, runs) or self._needs_large_steps(name):
            return True
        n = round(self.reference.side / (axis.base.spacing or 1))
        finer = [self._once(2 * n, run.steps) for run in pair]
        return all(run.errors for run in finer) and (
            _distance(name, "L2", *finer) < MIXED * _distance(name, "L2", *pair)
        )

    def _is_noise(self, name: str, runs: Mapping[float, FieldRun]) -> bool:
        """As from an iteration's tolerance: changes that don't fall, far under the grid's error."""
        last = [run for run in runs.values() if run.errors][-3:]
        changes = [_distance(name, "L2", *pair) for pair in pairwise(last)]
        return changes[0] * MIXED < changes[-1] < NOISE * last[-1].errors[name].norms["L2"]

    @property
    def _tied_cells(self) -> list[int]:
        routine = CELLS[len(self.reference.axes)][1]
        return (
            [n for n in (8, 16, 32, 64, 128) if n <= routine]
            if not self.spacings
            else list(self._in_time)
        )

    @cached_property
    def _tied(self) -> int:
        """When the grid is refined with the step: the first's steps, so that the last is stable."""
        cells, steps = self._tied_cells, 2 * FEWEST_STEPS
        more = 2 ** (len(cells) - 1)
        while 4 * steps * more <= MOST_STEPS:
            runs = [self._once(cells[-1], each * steps * more) for each in (1, 2)]
            if runs[1].errors and _near(*runs):
                break
            steps *= 2
        return steps

    def _change(self, steps: int) -> FieldRun:
        """What halving the step does, on the grid that is tied to it."""
        n = self._tied_cells[round(math.log2(steps / self._tied))]
        run, finer = self._once(n, steps), self._once(n, 2 * steps)
        if not (run.errors and finer.errors):
            return finer if run.errors else run
        return replace(
            run, errors={x: error.minus(finer.errors[x]) for x, error in run.errors.items()}
        )

    def run(self, setting: Setting) -> FieldRun:
        n = max(1, round(self.reference.side / (setting.spacing or math.inf)))
        if setting.dt == math.inf:  # as large as is stable
            return self._once(n, self._tied * 2 ** self._tied_cells.index(n))
        if setting.dt:
            steps = round(self.reference.duration / setting.dt)
            return self._once(n, steps) if setting.spacing else self._change(steps)
        if not self.code.stepped:
            return self._once(n, 0)
        if (n, None) not in self.made:
            self.made[n, None] = self._separation.limit(n)
        return self.made[n, None]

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


def _distance(name: str, norm: str, coarse: FieldRun, fine: FieldRun) -> float:
    """On one grid, so that its error cancels."""
    return coarse.errors[name].minus(fine.errors[name]).norms[norm]


def _near(run: FieldRun, limit: FieldRun) -> bool:
    def gap(name: str, error: Error) -> float:
        return error.minus(limit.errors[name]).norms["Linf"]

    return bool(run.errors) and all(gap(*each) < TOO_COARSE for each in run.errors.items())
