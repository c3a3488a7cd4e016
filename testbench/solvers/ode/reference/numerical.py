"""A high-accuracy solve, and what further solves say about its error."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.methods.catalogue import METHODS, objection
from testbench.methods.rules import Method, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.curve import Curve, interpolated, through_steps
from testbench.solvers.ode.reference.landmarks import landmarks
from testbench.solvers.ode.reference.scan import Scan, scan
from testbench.solvers.ode.settings import MAX_ADAPTIVE_STEPS, Stepping
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.spectrum import outer_spectrum
from testbench.solvers.ode.workspace import dense_terms

MAX_VALUES = 2**23
"""Of the stored interpolants. A case that needs more has no numerical reference."""
MOST_STATES_KEPT, MOST_ROWS = 2**24, 2**12
"""A large case keeps no interpolants, but this many values of its states in so many rows."""
MOST_OPERATIONS = 1e11
"""In one solve: a minute or two."""
ON_GRID = 0.01
"""No value of a field is measured against less than this fraction of the largest."""
PILOT_RTOL = 1e-7
NUDGE, LONG_TWIN_RTOL = 1e-9, 1e-12
TIGHTER = 1000
"""A close solve with this many times the pilot's steps is chasing the noise in a function."""
MOST_RESCANS = 5
"""Times that a Python model is solved again, for features that its solve has stepped over."""
STIFF_STEPS = 300
"""With fewer explicit steps than this, stiffness costs too little to matter."""
MOST_EXPANDED = 2500
"""Operations. The series of longer formulas take seconds to compile, and longer to sum."""
MOST_STIFF_SERIES = 100_000
"""Steps in which the Taylor method, which is explicit, may try to get through a stiff case."""


class Solver(NamedTuple):
    method: Method
    rtol: float

    def __str__(self) -> str:
        return f"{self.method.name} at rtol {self.rtol:g}"

    def looser(self, factor: float) -> "Solver":
        return Solver(self.method, self.rtol * factor)


def _named(*solvers: tuple[str, float]) -> list[Solver]:
    return [Solver(METHODS[name], rtol) for name, rtol in solvers]


# Its steps also tell the studies where to look at a solution, and a low order keeps them close.
_SERIES = Solver(replace(METHODS["taylor"], rule=Taylor(13)), 1e-17)
# The solver, then the independent one that checks it.
_SMOOTH = _named(("dop853", 2e-15), ("dopri5", 2e-15))
_STIFF = _named(("radau5", 1e-13), ("scipy:Radau", 1e-12))
# Differences on a fine grid cancel, and leave too few digits for those tolerances. The solver must
# also take steps that are short enough to draw a curve through.
_LARGE_SMOOTH = _named(("dopri5", 1e-12), ("dop853", 1e-12))
_LARGE_STIFF = _named(("radau5", 1e-10), ("scipy:Radau", 1e-9))
SLACKS = 1, 1e2, 1e4, 1e6
"""A jump may not be passable at the tightest tolerance."""
LARGE_NUDGE, LARGE_TWIN_RTOL = 1e-5, 1e-7


@dataclass(frozen=True, eq=False)
class Solved:
    solution: Solution
    """With its interpolants. If it did not complete, nothing below `stiff` is known."""
    scale: Floats
    """The size of each state, which its errors are measured against."""
    early: Floats
    """Its size near the start, which absolute tolerances have to heed."""
    stiff: bool
    solver: str = ""
    amplification: float = 1
    """How much a small change of the initial values grows."""
    checker: str = ""
    error: float | None = None
    rtol: float = PILOT_RTOL
    stops: Floats = field(default_factory=lambda: np.empty(0))
    """The times that its steps were made to end on."""
    scan: Scan | None = None
    """Of a Python model that is not large."""


def curve_of(case: OdeCase, solution: Solution) -> Curve:
    drawn = through_steps if case.large else interpolated
    return drawn(solution, np.sign(case.span[1] - case.span[0]))


def distance(curve: Curve, scale: Floats, run: Solution) -> float:
    """The largest error of any state at any time of `run`, as a fraction of that state's size."""
    with np.errstate(all="ignore"):
        return float((curve.largest_differences(run) / scale).max())


def solve_closely(case: OdeCase, checked: bool) -> Solved:
    """`checked` asks for the independent second solve."""
    before = case.rhs(case.span[0], case.initial)
    _require_repeatable(case, before)
    pilot, stiff, marks = survey(case)
    _require_repeatable(case, before)
    scale = state_scale(case, pilot)
    small = _early_sizes(case, pilot, scale)
    if not pilot.completed:
        return Solved(pilot, scale, small, stiff)

    marks, scanned = np.append(marks, case.suspect_times), None
    for attempt in range(MOST_RESCANS + 1):
        most = 0 if case.portable else TIGHTER * (pilot.steps + 10) + 3 * len(marks)
        for solver, checkers in _plans(case, stiff, checked):  # noqa: B007
            solution = _run(case, solver, small, marks, dense=True, max_steps=most)
            if solution.completed or solution.refusal:
                break
        if not solution.completed:
            return Solved(solution, scale, small, stiff)
        if case.portable or case.large:
            break
        if len(marks):  # a pulse that the pilot missed may have changed the sizes
            scale = np.maximum(scale, state_scale(case, solution))
        scanned = scan(case, curve_of(case, solution), solution.t, scale)
        if not len(scanned.missed):
            break
        if attempt == MOST_RESCANS:
            return Solved(solution, scale, small, stiff, scan=scanned)
        marks = np.append(marks, _stops_for(case, scanned, everywhere=attempt > 1))

    curve = curve_of(case, solution)
    # Several, since one direction may happen to spare what matters, such as an orbit's period.
    count, nudge = (1, LARGE_NUDGE) if case.large else (min(3, len(scale)), NUDGE)
    loose = LARGE_TWIN_RTOL if case.large else LONG_TWIN_RTOL * _is_long(case)
    twin = solver._replace(rtol=max(loose, solver.rtol))
    twins = (_run(_nudged(case, nudge * small, seed), twin, small, marks) for seed in range(count))
    growth = max(distance(curve, scale, each) for each in twins) / nudge
    stops = np.concatenate([_even_stops(case, True), marks, case.break_points])
    solved = Solved(
        solution, scale, small, stiff, str(solver), max(1, growth), rtol=solver.rtol, stops=stops
    )
    solved = replace(solved, scan=scanned)
    for checker in checkers if checked else ():
        steps = MOST_STIFF_SERIES if checker is _SERIES else most
        if (second := _run(case, checker, small, marks, max_steps=steps)).completed:
            error = max(distance(curve, scale, second), EPSILON)
            return replace(solved, checker=str(checker), error=error)
    return solved


def _stops_for(case: OdeCase, found: Scan, everywhere: bool) -> Floats:
    """Steps that end inside what was missed can't miss it again.

    But each window in a state that is found moves the passes through it that come later. Then the
    steps are kept about as short as such a pass `everywhere`.
    """
    gaps, spacing = np.diff(found.missed), found.pulse * case.duration
    groups = np.split(found.missed, np.flatnonzero(gaps > 2 * spacing) + 1)
    middles = np.array([group[len(group) // 2] for group in groups])
    if not everywhere:
        return middles
    length = max(float(np.median([np.ptp(group) for group in groups])), spacing)
    return np.append(middles, np.linspace(*case.span, int(case.duration / length) + 2)[1:-1])


def _plans(case: OdeCase, stiff: bool, checked: bool) -> Iterator[tuple[Solver, list[Solver]]]:
    """Solvers to try in turn, each with those to try as its check: of another family, if any is."""
    solver, checker = _solvers(case, stiff)
    suits = checked and not _is_long(case) and not objection(_SERIES.method, case)
    series = [_SERIES] * suits
    if series and not stiff:
        yield _SERIES, [solver.looser(slack) for slack in (*SLACKS, 30 * SLACKS[-1])]
    for slack in SLACKS:
        checkers = [checker.looser(slack), checker.looser(30 * slack)]
        yield solver.looser(slack), series * stiff + checkers


def _is_long(case: OdeCase) -> bool:
    return isinstance(case, FormulaCase) and case.equations.operations > MOST_EXPANDED


def _require_repeatable(case: OdeCase, before: Floats) -> None:
    again = case.rhs(case.span[0], case.initial)
    # Not to the last bit, since threads may sum in any order.
    if not np.allclose(again, before, rtol=1e-9, atol=0, equal_nan=True):
        raise InputError(
            f"{case.name}: gives other derivatives when called again with the same t and y, so it "
            "has no one solution. Take any random numbers or memory out of it."
        )


def _solvers(case: OdeCase, stiff: bool) -> list[Solver]:
    if not case.large:
        return _STIFF if stiff else _SMOOTH
    if not stiff or case.too_dense:
        return _LARGE_SMOOTH
    # With no pattern SciPy's would factor dense matrices, so the check is a looser run of our own.
    return _LARGE_STIFF if case.sparse else [_LARGE_STIFF[0], _LARGE_STIFF[0].looser(10)]


def _run(
    case: OdeCase,
    solver: Solver,
    scale: Floats,
    marks: Floats | None,
    dense: bool = False,
    max_steps: int = 0,
) -> Solution:
    """If `dense`, its curve can be drawn."""
    n, breaks = len(scale), len(case.break_points)
    method, rtol = solver
    kept = dense and not case.large
    most = min(MAX_ADAPTIVE_STEPS, _affordable(case))
    if kept or not (method.compiled or case.large):
        values = MAX_VALUES * (4 if breaks > MAX_VALUES // 2**8 else 1)
        most = min(most, values // (n * (dense_terms(method, rtol) + 1) + 4))
    most = min(most, max_steps + 3 * breaks) if max_steps else most
    # Some even steps, so that a flat start can't talk the solver into one giant leap.
    stops = np.concatenate([_even_stops(case, dense), () if marks is None else marks])
    return integrate(
        case,
        method,
        Stepping(None, rtol, rtol * float(scale.min()), most),
        keep_dense=kept,
        landmarks=stops,
        max_rows=MOST_ROWS if case.large else 2**14,
        most_values=MOST_STATES_KEPT // (1 if dense else 2),
    )


def _even_stops(case: OdeCase, dense: bool) -> Floats:
    count = (8 if dense else 6) * (1 if case.large else 4)
    return np.linspace(*case.span, count)[1:-1]


def _affordable(case: OdeCase) -> int:
    """Steps, of a dozen evaluations each."""
    return max(3000, int(MOST_OPERATIONS / (12 * case.equations.operations + 1)))


def survey(case: OdeCase) -> tuple[Solution, bool, Floats]:
    """A rough solve, whether the case is stiff, and where its equations change abruptly."""
    sizes = np.abs(case.initial)
    least = (sizes.max() if case.on_grid else sizes[sizes > 0].min()) if sizes.any() else 1
    guess = np.full(len(sizes), 1e-3 * least)
    rough, implicit = _named(("dop853", PILOT_RTOL), ("radau5", PILOT_RTOL))
    for steps in (50, 400, 3000) if case.large else (3000,):
        pilot = _run(case, rough, guess, None, dense=True, max_steps=steps)
        if (stiff := _held_back_by_stability(case, pilot)) or not pilot.hit_limit:
            break
    if stiff and case.too_dense and _out_of_reach(case, pilot):
        message = f"It is stiff, and {objection(METHODS['radau5'], case)}."
        return replace(pilot, message=message), stiff, np.empty(0)
    solver = implicit if stiff and not case.too_dense else rough
    if solver is implicit or not pilot.completed:
        pilot = _run(case, solver, guess, None, dense=True)
    marks = np.empty(0)
    for _ in range(3):  # each pulse that is found may move the ones after it
        found = landmarks(case, curve_of(case, pilot), pilot.t)
        if not len(found) or np.array_equal(found, marks):
            break
        marks, small = found, _early_sizes(case, pilot, state_scale(case, pilot))
        pilot = _run(case, solver.looser(PILOT_RTOL**0.5), small, marks, dense=True)
    return pilot, stiff, marks


def _out_of_reach(case: OdeCase, pilot: Solution) -> bool:
    """Of explicit steps, at the pilot's pace. Several solves would follow, each with more."""
    return pilot.hit_limit and 8 * pilot.steps > _covered(case, pilot) * _affordable(case)


def _covered(case: OdeCase, pilot: Solution) -> float:
    return max(abs(float(pilot.t[-1] - pilot.t[0])) / case.duration, 1e-300)


def _held_back_by_stability(case: OdeCase, pilot: Solution) -> bool:
    whole = pilot.steps / (_covered(case, pilot) if pilot.hit_limit else 1)
    if whole < STIFF_STEPS + len(case.break_points):
        return False
    count = max(4, min(16, 1024 // len(case.states)))  # eigenvalues cost the cube of the states
    rows = np.linspace(1, len(pilot.t) - 1, count).astype(int)
    t, y = pilot.t[rows], pilot.y[:, rows]
    if case.large:
        spectra = np.array([outer_spectrum(case, *at, depth=12) for at in zip(t, y.T, strict=True)])
        lengths = (t - pilot.t[rows - 1]) * (len(pilot.t) - 1) / pilot.steps
    else:
        spectra = np.linalg.eigvals(np.nan_to_num(case.jacobians(t, y), posinf=0, neginf=0))
        lengths = pilot.lengths[rows]
    return bool(np.mean(-(spectra.real * lengths[:, None]).min(axis=1) > 2) > 0.3)


def state_scale(case: OdeCase, solution: Solution) -> Floats:
    """Each state's largest magnitude. One that is only round-off takes that of its terms."""
    largest = np.abs(solution.y).max(axis=1)
    if case.on_grid:
        return np.maximum(largest, ON_GRID * largest.max() or 1)
    terms = case.rounding(solution.t, solution.y)
    with np.errstate(over="ignore"):
        swept = np.nan_to_num(terms[:, 1:], posinf=0) @ np.abs(np.diff(solution.t))
    scale = np.where(largest > 100 * EPSILON * swept, largest, np.minimum(swept, largest.max()))
    return np.where(scale > 0, scale, scale.max() or 1)


def _early_sizes(case: OdeCase, solution: Solution, scale: Floats) -> Floats:
    """A solution that grows takes its early errors with it, so they must be small at the time."""
    if case.on_grid:
        return scale
    sizes = np.abs(solution.y)
    early = sizes[:, np.abs(solution.t - solution.t[0]) <= case.duration / 30].max(axis=1)
    return np.where((case.initial != 0) & (sizes.max(axis=1) == scale), early, scale)


def _nudged(case: OdeCase, nudges: Floats, seed: int) -> OdeCase:
    """The case from slightly different initial values, but on any event's surface if it was."""
    direction = np.random.default_rng(seed).normal(size=len(nudges))
    surfaces = case.on_surfaces()
    free = np.array([state not in surfaces for state in case.states])
    moved = case.initial + direction / np.abs(direction).max() * nudges * free
    return case.starting_from(moved)
