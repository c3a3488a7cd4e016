"""This module reads the waves off a discontinuous solution: its jumps, fans and plateaus.

It works from the equations and the exact formulas alone, so a user's own [exact] is read just as
the solution of a [riemann] is.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr, symbol, symbols
from testbench.expressions.parser import parse
from testbench.expressions.partials import expand_derivatives, jet
from testbench.problems.field.case import MIN_JUMP, FieldCase
from testbench.problems.field.fluxes import fluxes_in
from testbench.problems.field.riemann import SYSTEMS, RiemannProblem, check_state
from testbench.problems.field.switches import find_crossings
from testbench.problems.field.terms import format_term

GAUSS_POINTS = 12
"""A smooth piece of a cell is integrated with this many points, which leaves only round-off."""
MIN_REGION_WIDTH = 1e-7
"""Switches nearer than this fraction of the box are one, such as those of several fields."""
POINTS_PER_REGION = 201
"""A region is sampled at this many points, to see whether it is constant or has a sonic point."""
MIN_STEEPENING = 1e-3
"""At a shock, characteristics converge by more than this fraction of the fastest speed."""
MAX_RECOGNITION_ERROR = 1e-3
"""A user's solution is a Riemann problem's if it is within this fraction of it on average."""

WaveKind = Literal["shock", "contact", "fan", "jump"]
"""A "jump" is one whose kind the equations do not tell, as in a steady case."""


class Region(NamedTuple):
    """A stretch in which the solution is smooth."""

    start: float
    end: float
    is_plateau: bool


@dataclass(frozen=True)
class Wave:
    """A jump, or a fan from `start` to `end`."""

    name: str
    kind: WaveKind
    start: float
    end: float
    left: Mapping[str, float]
    """The fields just before the wave."""
    right: Mapping[str, float]
    steepening: float = 0
    """The speed at which characteristics run together into a shock."""


@dataclass(frozen=True, eq=False)
class WavePattern:
    """A discontinuous case's solution at one time, which is 0 if the case is steady."""

    case: FieldCase
    t: float

    @cached_property
    def axis(self) -> str | None:
        """The one coordinate on which the solution depends, or None if there are several."""
        used = symbols(self.case.exact.values()) & {*self.case.box}
        return used.pop() if len(used) == 1 else None

    @property
    def ends(self) -> tuple[float, float]:
        """The ends of the box along `axis`, or along the first axis if there is none."""
        return self.case.box[self.axis or self.case.file.axes[0]]

    @property
    def length(self) -> float:
        return self.ends[1] - self.ends[0]

    @property
    def volume(self) -> float:
        return float(np.prod([high - low for low, high in self.case.box.values()]))

    @property
    def elapsed(self) -> float:
        return self.t - self.case.span[0] if self.case.span else 0.0

    def fields_at(self, x: Floats) -> dict[str, Floats]:
        """Return each field at these places along `axis`."""
        rows = self.case.values(list(self.case.exact.values()), self._at(x))
        return dict(zip(self.case.fields, rows, strict=True))

    @cached_property
    def densities(self) -> dict[str, Expr]:
        """Return each conserved quantity by its name, as a formula in the fields."""
        case, densities = self.case, {}
        system = SYSTEMS[self.riemann.system] if self.riemann else None
        for name, equation in case.equations.items():
            in_time = [flux for flux in fluxes_in(equation) if flux.by == "t"]
            if len(in_time) != 1 or symbols([in_time[0].factor]) - {*case.parameters}:
                continue
            density = expand_derivatives(in_time[0].inner, case.fields)
            if symbols([density]) <= {*case.fields, *case.parameters}:
                densities[name] = density
        if system and case.riemann:
            return dict(zip(system.totals, densities.values(), strict=True))
        return {format_term(case, density): density for density in densities.values()}

    def means(self, roots: Sequence[Expr], starts: Floats, ends: Floats) -> Floats:
        """Return the mean of each formula in the fields, over each cell along `axis`.

        A cell is cut at every jump and kink in it, so that quadrature is exact.
        """
        edges = np.unique(np.concatenate([starts, ends, self._switches]))
        nodes, weights = np.polynomial.legendre.leggauss(GAUSS_POINTS)
        widths = np.diff(edges)
        x = edges[:-1, None] + widths[:, None] * (nodes + 1) / 2
        pieces = self.case.values(roots, self.fields_at(x)) @ weights * widths / 2
        # Summing each cell's own pieces keeps the digits that differences of a running sum lose.
        bounds = np.searchsorted(edges, np.column_stack([starts, ends]).ravel())
        sums = np.add.reduceat(np.pad(pieces, ((0, 0), (0, 1))), bounds, axis=1)[:, ::2]
        return sums / (ends - starts)

    def averages(self, name: str, starts: Floats, ends: Floats) -> Floats:
        """Return what an exact finite-volume code would have for a field, in each of these cells.

        Such a code has the means of the conserved variables. So in a [riemann], the velocity and
        the pressure are those of the mean state.
        """
        problem = self.case.riemann
        if not problem or name == SYSTEMS[problem.system].fields[0]:
            return self.means([symbol(name)], starts, ends)[0]
        mass, momentum, *energy = self.means(list(self.densities.values()), starts, ends)
        u = momentum / np.where(mass > 0, mass, 1.0)
        return u if name == "u" else (problem.constant - 1) * (energy[0] - mass * u**2 / 2)

    @cached_property
    def mean_densities(self) -> dict[str, float]:
        """Return the mean of each conserved quantity over the box, if there is an `axis`."""
        edges = np.linspace(*self.ends, POINTS_PER_REGION)
        means = self.means(list(self.densities.values()), edges[:-1], edges[1:]).mean(axis=1)
        return dict(zip(self.densities, means.tolist(), strict=True))

    @cached_property
    def regions(self) -> list[Region]:
        """Return the smooth stretches from left to right, or none if there is no `axis`."""
        if not self.axis:
            return []
        edges = [self.ends[0]]
        for x in self._switches.tolist():
            if min(x - edges[-1], self.ends[1] - x) > MIN_REGION_WIDTH * self.length:
                edges.append(x)
        regions: list[Region] = []
        for start, end in pairwise([*edges, self.ends[1]]):
            region = Region(start, end, not self._changes(self._inside(start, end)))
            continues = regions and regions[-1].is_plateau == region.is_plateau
            if continues and not self._changes(self._either_side(start)):
                region = region._replace(start=regions.pop().start)
            regions.append(region)
        return regions

    @cached_property
    def waves(self) -> list[Wave]:
        """Return the jumps and a Riemann problem's fans, from left to right, each with its name."""
        waves = []
        for i, region in enumerate(self.regions):
            if i and self._changes(self._either_side(region.start)):
                waves.append(self._jump_at(region.start))
            if self.riemann and not region.is_plateau:
                left, right = self._states(self._inside(region.start, region.end)[[0, -1]])
                waves.append(Wave("fan", "fan", region.start, region.end, left, right))
        counts, seen = Counter(wave.kind for wave in waves), Counter[str]()
        for i, wave in enumerate(waves):
            seen[wave.kind] += 1
            if counts[wave.kind] == 2:
                side = "left" if seen[wave.kind] == 1 else "right"
                waves[i] = replace(wave, name=f"{side} {wave.kind}")
            elif counts[wave.kind] > 2:
                waves[i] = replace(wave, name=f"{wave.kind} {seen[wave.kind]}")
        return waves

    @property
    def jumps(self) -> list[Wave]:
        return [wave for wave in self.waves if wave.kind != "fan"]

    @cached_property
    def sonic_points(self) -> list[float]:
        """Return the places inside a smooth expansion at which a characteristic stands still."""
        points = []
        for start, end, is_plateau in self.regions:
            x = self._inside(start, end)
            speeds = self._speeds(self._at(x), self.axis or "")
            for speed in () if is_plateau else speeds.T:
                for i in np.flatnonzero((speed[:-1] < 0) & (speed[1:] >= 0)):
                    points.append(float(np.interp(0, speed[i : i + 2], x[i : i + 2])))
        if self.riemann:  # The flow may also turn round inside a fan, and that is no sonic point.
            return [x for x in points if abs(x - self.riemann.at) < 1e-3 * self.length][:1]
        return points

    @cached_property
    def fastest_speed(self) -> float:
        """Return the largest characteristic speed at any time, summed over the axes."""
        case = self.case
        speed = sum(np.abs(self._speeds(case.sample_points, axis)).max() for axis in case.box)
        edges = np.abs(self.riemann.speed_range).max() if self.riemann else 0
        return float(max(speed, edges))

    @cached_property
    def may_reflect(self) -> bool:
        """Whether a Riemann problem's wave has left by an end at which others can come back in."""
        if not self.riemann:
            return False
        first, last = self.riemann.at + np.multiply(self.riemann.speed_range, self.elapsed)
        left, right = self._speeds(self._at(np.array(self.ends)), self.axis or "")
        leaves_left, leaves_right = first < self.ends[0], last > self.ends[1]
        return bool((leaves_left and left.max() > 0) or (leaves_right and right.min() < 0))

    @cached_property
    def riemann(self) -> RiemannProblem | None:
        """Return the case's Riemann problem, or one whose solution its own [exact] is."""
        case = self.case
        if case.riemann or not (self.axis and case.span and self.elapsed):
            return case.riemann
        x = self._inside(*self.ends)
        exact = self.fields_at(x)
        for problem in self._possible_problems(case.span[0]):
            solved = riemann_fields(problem, x, self.t)
            errors = [np.abs(solved[name] - exact[name]).mean() for name in exact]
            sizes = [np.abs(values).max() for values in exact.values()]
            if np.less_equal(errors, np.multiply(MAX_RECOGNITION_ERROR, sizes)).all():
                return problem if self._has_equations_of(problem) else None
        return None

    def _possible_problems(self, start: float) -> list[RiemannProblem]:
        """Return the problems with this solution's start, and any parameter for their γ or g."""
        early = WavePattern(self.case, start + 1e-9 * self.elapsed)
        if not len(early._switches):
            return []
        left, right = early._states(self._inside(*self.ends)[[0, -1]])
        at = float(np.median(early._switches))
        problems = []
        for name, system in SYSTEMS.items():
            if {*system.fields} != {*self.case.fields} or left == right:
                continue
            try:
                check_state(name, left)
                check_state(name, right)
            except InputError:
                continue
            constants = dict.fromkeys([*self.case.parameters.values(), system.default])
            usable = [value for value in constants if value > system.lowest]
            for constant in usable if system.constant else [0.0]:
                problems.append(RiemannProblem(name, left, right, at, constant, start))
        return problems

    def _has_equations_of(self, problem: RiemannProblem) -> bool:
        """Return whether a scalar case is Burgers', since a step in any other looks the same."""
        if problem.system != "burgers":
            return True
        x = self._inside(*self.ends)
        speeds = self._speeds(self._at(x), self.axis or "")[:, 0]
        return bool(np.allclose(speeds, self.fields_at(x)["u"]))

    @cached_property
    def _switches(self) -> Floats:
        """Return every place along `axis` where the solution may jump or bend, in rising order."""
        axis = self.axis or ""
        constants = {**self.case.parameters, "t": self.t}
        found = find_crossings(list(self.case.exact.values()), {axis: self.ends}, constants)
        return np.sort(np.concatenate([[], *(crossings.at[axis] for crossings in found)]))

    def _at(self, x: Floats) -> dict[str, Floats | float]:
        middle = {axis: (low + high) / 2 for axis, (low, high) in self.case.box.items()}
        return {**middle, "t": self.t, self.axis or "": x}

    def _inside(self, start: float, end: float) -> Floats:
        margin = MIN_REGION_WIDTH * self.length / 4
        return np.linspace(start + margin, end - margin, POINTS_PER_REGION)

    def _either_side(self, x: float) -> Floats:
        return x + MIN_REGION_WIDTH * self.length * np.array([-1.0, 1.0])

    def _states(self, x: Floats) -> list[dict[str, float]]:
        fields = self.fields_at(x)
        return [{name: float(row[i]) for name, row in fields.items()} for i in range(len(x))]

    def _changes(self, x: Floats) -> bool:
        """Return whether the state differs between these places. A vacuum's velocity is no part."""

        def state(places: Floats) -> Floats:
            fields = self.fields_at(places)
            if len(self.densities) < len(fields):
                return np.array(list(fields.values()))
            return self.case.values(list(self.densities.values()), fields)

        sizes = np.abs(state(np.append(self._inside(*self.ends), x))).max(axis=1)
        return bool((np.ptp(state(x), axis=1) > MIN_JUMP * sizes).any())

    def _jump_at(self, x: float) -> Wave:
        sides = self._either_side(x)
        before, after = self._speeds(self._at(sides), self.axis or "")
        kind: WaveKind = "contact" if self.fastest_speed else "jump"
        steepening = 0.0
        # At a contact the speed of its own family is the same on both sides.
        if np.abs(before - after).min() > MIN_STEEPENING * self.fastest_speed:
            kind, steepening = "shock", float((before - after).max())
        left, right = self._states(sides)
        return Wave(kind, kind, x, x, left, right, steepening)

    def _speeds(self, at: Mapping[str, Floats | float], axis: str) -> Floats:
        """Return the characteristic speeds along an axis, in rising order, in a row for each point.

        They are the eigenvalues of A⁻¹B, where the equations are A·u_t + B·u_x = ….
        """
        case = self.case
        operators, count = list(case.operators.values()), len(case.fields)
        matrices = []
        for by in ("t", axis):
            columns = [differentiate(operators, {jet(name, by): ONE}) for name in case.fields]
            entries = case.substitute_exact([entry for column in columns for entry in column])
            values = np.nan_to_num(case.values(entries, at), posinf=0, neginf=0)
            matrices.append(values.reshape(count, count, -1).T)
        return np.sort(np.linalg.eigvals(np.linalg.pinv(matrices[0]) @ matrices[1]).real, axis=1)


def cell_averages(case: FieldCase, name: str, faces: ArrayLike, t: float = 0.0) -> Floats:
    """Return a field's exact averages between faces, along the one axis on which it varies."""
    edges = np.asarray(faces, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise InputError(f"average_{name}: give the faces of the cells, in rising order.")
    return WavePattern(case, float(t)).averages(name, edges[:-1], edges[1:])


def riemann_fields(problem: RiemannProblem, x: Floats, t: float) -> dict[str, Floats]:
    """Return each field of a Riemann problem's solution at these places."""
    formulas = problem.formulas("x")
    rows = evaluate([parse(text) for text in formulas.values()], {"x": x, "t": t})
    return dict(zip(formulas, rows, strict=True))
