"""What a case's runs are judged against."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.floor import round_off
from testbench.base.arrays import Floats
from testbench.base.cache import code_digest, digest, recalled, remember
from testbench.base.errors import InputError, located
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference import formula
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.reference.landmarks import undeclared_switches
from testbench.solvers.ode.reference.numerical import (
    ON_GRID,
    Solved,
    curve_of,
    distance,
    solve_closely,
)
from testbench.solvers.ode.reference.roughness import collapses
from testbench.solvers.ode.reference.scan import missed_among
from testbench.solvers.ode.solution import Occurrence, Solution

MARGIN = 100
"""A numerical reference must be this many times more accurate than an error that it judges."""
BLIND = 1e-2
"""With a floor above this, it leaves no range of errors to judge."""
CHAOTIC = 1e6
"""Where errors grow this much, the distance of a run tells of the case and not of the method."""
NORM = "the largest of any state over the whole path, as a fraction of that state's largest size"
MOST_NODE_VALUES = 2**21
MOST_REMEMBERED = 50_000
"""Break points. With more, a reference takes too much of the disk."""


@dataclass(frozen=True, eq=False)
class Reference:
    case: OdeCase
    solved: Solved
    curve: Curve
    events: Sequence[Occurrence]
    error: float | None
    """Its own error. None if there is no telling, and then it judges nothing."""
    source: str
    """Where it comes from and how accurate it is, in sentences."""
    exact: bool = False

    @property
    def accumulation_time(self) -> float | None:
        return self.solved.solution.accumulation_time

    @property
    def breakdown(self) -> str:
        """Why the true solution does not reach the end of the span, if it doesn't."""
        solution = self.solved.solution
        return "" if solution.completed or solution.hit_limit else solution.message

    @property
    def norm(self) -> str:
        return (
            NORM
            + f", or of {ON_GRID:.0%} of the largest of all if that is more" * self.case.on_grid
        )

    @property
    def floor(self) -> float:
        """Errors below this are beyond the reference. A formula's is a bound, not an estimate."""
        return math.inf if self.error is None else self.error * (1 if self.exact else MARGIN)

    @property
    def blind(self) -> bool:
        return self.floor > BLIND

    @property
    def chaotic(self) -> bool:
        return self.solved.amplification > CHAOTIC

    def round_off(self, steps: int, single: bool = False) -> float:
        return round_off(steps, self.solved.amplification, self._pace[1], single)

    def event_error(self, run: Solution) -> float:
        """The largest gap in time between an event of the run and the same one here."""
        gaps = [0.0]
        for name in {event.name for event in self.events}:
            found, true = ([e.t for e in x if e.name == name] for x in (run.events, self.events))
            gaps += [abs(a - b) for a, b in zip(found, true, strict=False)]
        return max(gaps)

    def error_of(self, run: Solution) -> float:
        return distance(self.curve, self.solved.scale, run)

    def errors_along(self, run: Solution) -> Floats:
        """A `Watch`: one row, with the error at each of the run's times."""
        errors = np.abs(self.curve.differences(run)) / self.solved.scale[:, None]
        return errors.max(axis=0, keepdims=True)

    @property
    def blind_spots(self) -> str:
        """How narrow a feature of a Python model it may have missed, in sentences."""
        return self.solved.scan.blind_spots if self.solved.scan and not self.blind else ""

    def missed_among(self, times: Floats) -> Floats:
        """The times at which it does not solve a Python model's equations."""
        solved = self.solved
        if self.exact or not solved.scan:
            return times[:0]
        return missed_among(
            times, self.case, self.curve, solved.solution.t, solved.scale, solved.scan
        )

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """Times and states along the solution, closest together where it changes fastest."""
        solution = self.solved.solution
        count = min(count, MOST_NODE_VALUES // len(solution.y))
        rows = np.unique(np.linspace(0, len(solution.t) - 1, count).astype(int))
        return solution.t[rows], solution.y[:, rows]

    @cached_property
    def switches(self) -> Floats:
        if not isinstance(self.case, FormulaCase):
            return collapses(self.solved.solution, self.solved.stops)
        return undeclared_switches(self.case, self.curve, self.solved.solution.t)

    @property
    def time_scale(self) -> float:
        """The least time in which a state changes by its own size."""
        return 1 / self._pace[0] if self._pace[0] else math.inf

    @cached_property
    def _pace(self) -> tuple[float, float]:
        """The fastest relative change, and the most that it magnifies the rounding of t."""
        t, y = self.nodes(4096)
        slopes = self.case.rhs(t, y)
        with np.errstate(over="ignore"):
            pace = np.nan_to_num(np.abs(slopes).T / self.solved.scale, posinf=0).max(axis=1)
            return float(pace.max()), float((pace * np.abs(t)).max())


_recent: dict[tuple[str, int], Reference] = {}


def reference_for(case: OdeCase) -> Reference:
    if (key := (case.fingerprint, case.visit)) not in _recent:
        for old in list(_recent)[: None if case.large else -3]:
            if not case.large or old[1] != case.visit:
                del _recent[old]
        _recent[key] = _build(case)
    return _recent[key]


def _build(case: OdeCase) -> Reference:
    note = ""
    try:
        with located(case.name):
            if isinstance(case, FormulaCase) and case.exact and (exact := _from_formula(case)):
                return exact
            if isinstance(case, FunctionCase) and case.exact and (exact := _from_function(case)):
                return exact
    except InputError:
        if not case.changes:
            raise
        note = "The exact formula does not hold for these values, and is not used. "
    solved = _solved(case)
    solution = solved.solution
    if solution.refusal:
        raise solution.refusal
    if not solution.completed:
        source = (
            f"There is none, because a high-accuracy solve did not get through. {solution.message}"
        )
    elif solved.scan and len(solved.scan.missed):
        source = (
            f"There is none: near t = {solved.scan.missed[0]:.9g} the equations change so briefly "
            "that every solve steps over it. Give the case break points or a max_step."
        )
    elif solved.error is None:
        source = f"There is none: no independent solve could confirm that of {solved.solver}."
    else:
        source = (
            f"A solve with {solved.solver}. An independent one with {solved.checker} differs from "
            f"it by {solved.error:.1e}, which is taken as its error."
        )
    reference = Reference(
        case, solved, curve_of(case, solution), solution.events, solved.error, source
    )
    source = f"{note}{source}{_against_published(reference)} {reference.blind_spots}"
    return replace(reference, source=source.strip())


def _solved(case: OdeCase) -> Solved:
    if not case.portable:
        return solve_closely(case, checked=True)
    key = digest(case.fingerprint, code_digest())
    if (solved := recalled("references", key)) is None:
        solved = solve_closely(case, checked=True)
        if len(case.break_points) < MOST_REMEMBERED:
            remember("references", key, solved)
    return solved


def _from_function(case: FunctionCase) -> Reference | None:
    """Nothing bounds its round-off, so it is trusted as far as a close solve bears it out."""
    solved, exact = solve_closely(case, checked=False), case.exact
    solution = solved.solution
    if not (solution.completed and exact):
        return None
    curve = replace(
        curve_of(case, solution), read=lambda t, _: case.values([exact], t, case.initial)
    )
    gaps = np.nan_to_num(np.abs(curve.differences(solution)).T / solved.scale, nan=np.inf)
    gap, allowed = max(float(gaps.max()), EPSILON), max(1e-9, 1000 * solved.rtol)
    if not gap <= allowed * solved.amplification:
        row, i = np.unravel_index(gaps.argmax(), gaps.shape)
        t = float(solution.t[row])
        if fault := exact.fault(t, case.initial, case.equations.args):
            raise InputError(fault.words)
        raise InputError(
            f"exact: does not solve the equations. At t = {t:.9g} it gives {case.states[i]} = "
            f"{curve.at(np.array([t]))[i, 0]:.12g}, and a close solve {solution.y[i, row]:.12g}. "
            "Correct it, or leave it out to get a numerical reference. The solution of a PDE is "
            "not that of its equations on a grid."
        )
    source = (
        f"The exact function. It is within {gap:.0e} of a solve with {solved.solver}, and ten "
        "times that is taken as its error."
    )
    return Reference(case, solved, curve, solution.events, 10 * gap, source, True)


def _from_formula(case: FormulaCase) -> Reference | None:
    solved = solve_closely(case, checked=False)
    solution = solved.solution
    guided = solution.completed and len(solution.events) <= formula.MAX_EVENTS
    if not guided and (case.equations.events or not solution.hit_limit):
        return None
    numerical = curve_of(case, solution) if guided else None
    chain = formula.chain(case, solution if guided else None)
    curve = chain.curve(numerical)

    # Between the solver's steps, which crowd wherever anything happens and avoid the break points.
    wide = np.abs(np.diff(solution.t)) > 1e-9 * case.duration
    between = (solution.t[:-1] + 0.382 * np.diff(solution.t))[wide]
    spread = curve.starts[0] + np.arange(1, 500) * 0.618 % 1 * (curve.ends[-1] - curve.starts[0])
    times = np.concatenate([between[:: len(between) // 4000 + 1], [] if guided else spread])
    scale = np.maximum(
        solved.scale, np.nan_to_num(np.abs(curve.at(times)), posinf=0).max(axis=1, initial=0)
    )
    error = chain.check(curve, times, scale)

    source = "The exact formula, checked against the equations and the initial values"
    if guided:
        # A formula can have the right slope everywhere and still jump.
        gap = distance(curve, scale, solution)
        if not gap <= 1e-7 * solved.amplification:
            raise InputError(
                f"exact: differs from a high-accuracy solve by {gap:.2g} of the solution's size, "
                "so it jumps somewhere. Correct it, or remove [exact] to get a numerical reference."
            )
        source += f", and within {max(gap, EPSILON):.0e} of a solve with {solved.solver}"
    source += f". Its round-off is at most {error:.0e}."
    reference = Reference(
        case, replace(solved, scale=scale), curve, chain.events, error, source, True
    )
    return replace(reference, source=source + _against_published(reference))


def published_gap(reference: Reference) -> float | None:
    """How far the end state is from the published one, if that applies."""
    case, published = reference.case, reference.case.file.published
    if not published or case.changes or case.until is not None or reference.error is None:
        return None
    rows = [case.states.index(state) for state in published.final]
    end = reference.curve.at(reference.curve.ends[-1:])[rows, 0]
    gaps = np.abs(end - list(published.final.values())) / reference.solved.scale[rows]
    return float(gaps.max(initial=0))


def _against_published(reference: Reference) -> str:
    gap, published = published_gap(reference), reference.case.file.published
    if gap is None or published is None:
        return ""
    return f" Its end state is within {max(gap, EPSILON):.0e} of that from: {published.credit}."
