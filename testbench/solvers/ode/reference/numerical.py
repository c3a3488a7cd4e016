"""A high-accuracy solve, and what further solves say about its error."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.progress import announce_task
from testbench.methods.catalogue import METHODS, why_unsuitable
from testbench.methods.rules import Method, Taylor
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.sentences import references as reference_sentences
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.first_use import expect_adaptive_runs
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference import precision
from testbench.solvers.ode.reference.curve import (
    Curve,
    curve_from_interpolants,
    curve_through_steps,
)
from testbench.solvers.ode.reference.landmarks import abrupt_changes
from testbench.solvers.ode.reference.scales import early_scale, state_scale
from testbench.solvers.ode.reference.scan import Scan, scan
from testbench.solvers.ode.settings import MAX_ADAPTIVE_STEPS, Stepping
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.spectrum import outer_spectrum
from testbench.solvers.ode.workspace import dense_terms

MAX_DENSE_VALUES = 2**23
"""The stored interpolants may hold this many numbers. A case that needs more has no reference."""
MAX_STATE_VALUES = 2**24
"""A large case keeps no interpolants, but up to this many values of its states."""
MAX_LARGE_ROWS = 2**12
"""A large case keeps its states at up to this many times."""
MAX_OPERATIONS = 1e11
"""One solve may take this many operations, which is a minute or two."""
PILOT_RTOL = 1e-7
"""The tolerance of the first, rough solve, which finds the case's sizes and stiffness."""
PERTURBATION = 1e-9
"""The initial values are changed by this fraction of their sizes, to see how errors grow."""
LARGE_PERTURBATION = 1e-5
"""The same fraction for a large case, whose solves are less accurate."""
LONG_PERTURBED_RTOL = 1e-12
"""A perturbed solve of a case with long formulas is no tighter than this."""
LARGE_PERTURBED_RTOL = 1e-7
"""A perturbed solve of a large case is no tighter than this."""
MAX_STEPS_OVER_PILOT = 1000
"""A solve with this many times the pilot's steps is chasing the noise in a function."""
SMOOTH_WORK_OVER_PILOT = 25
"""All the solves for a reference take about this many times the pilot's evaluations."""
STIFF_WORK_OVER_PILOT = 80
"""The same for a stiff case, whose solver has a lower order."""
MAX_RESCANS = 5
"""A Python model is solved again at most this often, for features that were stepped over."""
MIN_STIFF_STEPS = 300
"""With fewer explicit steps than this, stiffness costs too little to matter."""
MAX_SERIES_OPERATIONS = 2500
"""The series of formulas with more operations take seconds to compile, and longer to sum."""
MAX_STIFF_SERIES_STEPS = 100_000
"""The Taylor method, which is explicit, gets this many steps to check a stiff case in."""


class Solver(NamedTuple):
    """A method with its tolerance."""

    method: Method
    rtol: float

    def __str__(self) -> str:
        return f"{self.method.name} at rtol {self.rtol:g}"

    def looser(self, factor: float) -> "Solver":
        return Solver(self.method, self.rtol * factor)

    def attainable_on(self, case: OdeCase) -> "Solver":
        return Solver(self.method, max(self.rtol, precision.tightest_tolerance(case, self.method)))


def _solvers_named(*solvers: tuple[str, float]) -> list[Solver]:
    return [Solver(METHODS[name], rtol) for name, rtol in solvers]


# The steps also tell the studies where to look at a solution, and a low order keeps them close.
_SERIES = Solver(replace(METHODS["taylor"], rule=Taylor(13)), 1e-17)
# The solver, then the independent one that checks it.
_SMOOTH = _solvers_named(("dop853", 2e-15), ("dopri5", 2e-15))
_STIFF = _solvers_named(("radau5", 1e-13), ("scipy:Radau", 1e-12))
# Differences on a fine grid cancel, and leave too few digits for those tolerances. The solver must
# also take steps that are short enough to draw a curve through.
_LARGE_SMOOTH = _solvers_named(("dopri5", 1e-12), ("dop853", 1e-12))
_LARGE_STIFF = _solvers_named(("radau5", 1e-10), ("scipy:Radau", 1e-9))
LOOSENING_FACTORS = 1, 1e2, 1e4, 1e6
"""The tolerance is loosened by these factors in turn, since a jump may stop the tightest."""


@dataclass(frozen=True, eq=False)
class NumericalSolve:
    """A high-accuracy solve, with what is known of the case and of the solve's error."""

    solution: Solution
    """The run, with its interpolants. If it did not complete, nothing below `stiff` is known."""
    scale: Floats
    """The size of each state, which its errors are measured against."""
    early_scale: Floats
    """The size of each state near the start, which absolute tolerances have to heed."""
    stiff: bool
    solver: str = ""
    amplification: float = 1
    """How much a small change of the initial values grows."""
    checker: str = ""
    """The solver of the independent solve."""
    error: float | None = None
    """The difference from the independent solve; None if there was none that completed."""
    rtol: float = PILOT_RTOL
    stops: Floats = field(default_factory=lambda: np.empty(0))
    """The times that the steps were made to end on."""
    scan: Scan | None = None
    """The check against the equations, which only a Python model that is not large gets."""
    errors: Floats | None = None
    """For a DAE, each variable's own share of `error`."""
    jumps: Floats = field(default_factory=lambda: np.empty(0))
    """For a DAE in Python, those of `stops` at which it jumps though the case does not say so."""


class Pilot(NamedTuple):
    """A rough solve, and what it shows of the case."""

    solution: Solution
    stiff: bool
    abrupt_times: Floats
    """The times at which the equations change abruptly."""


def curve_of(case: OdeCase, solution: Solution) -> Curve:
    """Return the curve of a solve. A large case has kept its states, but no interpolants."""
    make_curve = curve_through_steps if case.large else curve_from_interpolants
    return make_curve(solution, np.sign(case.span[1] - case.span[0]))


def relative_distance(curve: Curve, scale: Floats, run: Solution) -> float:
    """Return the largest error of any state at any time of `run`, as a fraction of its size."""
    with np.errstate(all="ignore"):
        return float((curve.largest_differences(run) / scale).max())


def solve_accurately(case: OdeCase, checked: bool) -> NumericalSolve:
    """Solve to high accuracy. If `checked`, estimate the error by an independent second solve."""
    announce_task("solving for the reference")
    first_slopes = case.rhs(case.span[0], case.initial)
    require_repeatable(case, first_slopes)
    pilot, stiff, breaks = solve_pilot(case)
    require_repeatable(case, first_slopes)
    scale = state_scale(case, pilot)
    early_sizes = early_scale(case, pilot, scale)
    if not pilot.completed:
        return NumericalSolve(pilot, scale, early_sizes, stiff)

    multiple = STIFF_WORK_OVER_PILOT if stiff else SMOOTH_WORK_OVER_PILOT
    expect_adaptive_runs(case, multiple * pilot.evaluations, implicit=stiff)
    breaks = np.append(breaks, case.suspect_times)
    scanned = None
    for attempt in range(MAX_RESCANS + 1):
        max_steps = (
            None if case.portable else MAX_STEPS_OVER_PILOT * (pilot.steps + 10) + 3 * len(breaks)
        )
        for solver, checkers in _solver_plans(case, stiff, checked):  # noqa: B007
            solution = _run(case, solver, early_sizes, breaks, dense=True, max_steps=max_steps)
            if solution.completed or solution.refusal:
                break
        if not solution.completed:
            return NumericalSolve(solution, scale, early_sizes, stiff)
        # Stiffness magnifies a model's coarse rounding into defects that the scan can't allow for.
        if case.portable or case.large or (stiff and case.equations.coarse_rounding):
            break
        if len(breaks):  # a pulse that the pilot missed may have changed the sizes
            scale = np.maximum(scale, state_scale(case, solution))
        scanned = scan(case, curve_of(case, solution), solution.t, scale)
        if not len(scanned.missed):
            break
        if attempt == MAX_RESCANS:
            return NumericalSolve(solution, scale, early_sizes, stiff, scan=scanned)
        breaks = np.append(breaks, _breaks_for_missed(case, scanned, everywhere=attempt > 1))

    curve = curve_of(case, solution)
    result = NumericalSolve(
        solution,
        scale,
        early_sizes,
        stiff,
        solver=str(solver),
        amplification=_amplification(case, solver, curve, scale, early_sizes, breaks),
        rtol=solver.rtol,
        stops=np.concatenate([_even_stops(case, True), breaks, case.break_points]),
        scan=scanned,
    )
    if not checked:
        return result
    for checker in checkers:
        steps = MAX_STIFF_SERIES_STEPS if checker is _SERIES else max_steps
        second = _run(case, checker, early_sizes, breaks, max_steps=steps)
        if second.completed:
            error = max(relative_distance(curve, scale, second), EPSILON)
            return replace(result, checker=str(checker), error=error)
    return result


def _amplification(
    case: OdeCase, solver: Solver, curve: Curve, scale: Floats, early_sizes: Floats, breaks: Floats
) -> float:
    """Return how much a small change of the initial values grows along the curve; at least 1."""
    if case.large:
        count, size = 1, LARGE_PERTURBATION
        solver = solver._replace(rtol=max(LARGE_PERTURBED_RTOL, solver.rtol))
    else:
        # Several, since one direction may happen to spare what matters, such as an orbit's period.
        count, size = min(3, len(scale)), PERTURBATION
        if _has_long_formulas(case):
            solver = solver._replace(rtol=max(LONG_PERTURBED_RTOL, solver.rtol))
    size = max(size, precision.least_visible_change(case))
    runs = (
        _run(_perturbed(case, size * early_sizes, seed), solver, early_sizes, breaks)
        for seed in range(count)
    )
    return max(1, max(relative_distance(curve, scale, run) for run in runs) / size)


def _breaks_for_missed(case: OdeCase, scanned: Scan, everywhere: bool) -> Floats:
    """Return times inside the features that a solve missed, so that steps can be made to end there.

    Each window in a state that is found moves the later passes through it. With `everywhere`, the
    steps are therefore kept about as short as such a pass over all the span.
    """
    gaps, spacing = np.diff(scanned.missed), scanned.time_fraction * case.duration
    groups = np.split(scanned.missed, np.flatnonzero(gaps > 2 * spacing) + 1)
    middles = np.array([group[len(group) // 2] for group in groups])
    if not everywhere:
        return middles
    length = max(float(np.median([np.ptp(group) for group in groups])), spacing)
    return np.append(middles, np.linspace(*case.span, int(case.duration / length) + 2)[1:-1])


def _solver_plans(
    case: OdeCase, stiff: bool, checked: bool
) -> Iterator[tuple[Solver, list[Solver]]]:
    """Yield solvers to try in turn, each with those to check it: of another family, if possible."""
    solver, checker = (each.attainable_on(case) for each in _solvers(case, stiff))
    series_suit = (
        checked and not _has_long_formulas(case) and not why_unsuitable(_SERIES.method, case)
    )
    if series_suit and not stiff:
        yield (
            _SERIES,
            [solver.looser(factor) for factor in (*LOOSENING_FACTORS, 30 * LOOSENING_FACTORS[-1])],
        )
    for factor in LOOSENING_FACTORS:
        checkers = [checker.looser(factor), checker.looser(30 * factor)]
        if series_suit and stiff:
            checkers.insert(0, _SERIES)
        yield solver.looser(factor), checkers


def _has_long_formulas(case: OdeCase) -> bool:
    """Return whether the case's formulas are too long to expand in series."""
    return isinstance(case, FormulaCase) and case.equations.operations > MAX_SERIES_OPERATIONS


def require_repeatable(case: OdeCase, first_slopes: Floats) -> None:
    """Refuse a case whose slopes at the start are no longer `first_slopes`."""
    again = case.rhs(case.span[0], case.initial)
    # Not to the last bit, since threads may sum in any order.
    if not np.allclose(again, first_slopes, rtol=1e-9, atol=0, equal_nan=True):
        raise InputError(
            f"{case.name}: the function gives other derivatives when called again with the same t "
            "and y, so the case has no single solution. Take any random numbers or memory out of "
            "the function."
        )


def _solvers(case: OdeCase, stiff: bool) -> list[Solver]:
    """Return the solver for this kind of case, and the one that checks it."""
    if case.equations.coarse_rounding and not stiff:  # dop853's interpolant magnifies rounding
        return _SMOOTH[::-1]
    if not case.large:
        return _STIFF if stiff else _SMOOTH
    if not stiff or case.too_dense:
        return _LARGE_SMOOTH
    if case.equations.coarse_rounding:  # SciPy's differences are too narrow for such a model
        solver = _LARGE_STIFF[0].attainable_on(case)
        return [solver, solver.looser(10)]
    # SciPy's takes no mass matrix, and with no pattern would factor dense matrices. The check is
    # then a looser run of our own.
    if case.dae or not case.sparse:
        return [_LARGE_STIFF[0], _LARGE_STIFF[0].looser(10)]
    return _LARGE_STIFF


def _run(
    case: OdeCase,
    solver: Solver,
    scale: Floats,
    breaks: Floats | None,
    dense: bool = False,
    max_steps: int | None = None,
) -> Solution:
    """Solve with steps that end on `breaks`. If `dense`, keep enough to draw a curve through."""
    n, break_count = len(scale), len(case.break_points)
    method, rtol = solver.attainable_on(case)
    keep_dense = dense and not case.large
    budget = min(MAX_ADAPTIVE_STEPS, _affordable_steps(case))
    if keep_dense or not (method.compiled or case.large):
        max_values = MAX_DENSE_VALUES * (4 if break_count > MAX_DENSE_VALUES // 2**8 else 1)
        budget = min(budget, max_values // (n * (dense_terms(method, rtol) + 1) + 4))
    if max_steps is not None:
        budget = min(budget, max_steps + 3 * break_count)
    # Some even steps, so that a flat start can't talk the solver into one giant leap.
    stops = np.concatenate([_even_stops(case, dense), () if breaks is None else breaks])
    return integrate(
        precision.with_usable_jacobian(case) if method.implicit else case,
        method,
        Stepping(None, rtol, rtol * float(scale.min()), budget),
        keep_dense=keep_dense,
        extra_breaks=stops,
        max_rows=MAX_LARGE_ROWS if case.large else 2**14,
        max_values=MAX_STATE_VALUES // (1 if dense else 2),
    )


def _even_stops(case: OdeCase, dense: bool) -> Floats:
    """Return evenly spaced times for steps to end on. A checking solve gets other ones."""
    count = (8 if dense else 6) * (1 if case.large else 4)
    return np.linspace(*case.span, count)[1:-1]


def _affordable_steps(case: OdeCase) -> int:
    """Return how many steps, of a dozen evaluations each, one solve may take."""
    return max(3000, int(MAX_OPERATIONS / (12 * case.equations.operations + 1)))


def solve_pilot(case: OdeCase) -> Pilot:
    """Solve roughly, to learn whether the case is stiff and where its equations change abruptly."""
    sizes = np.abs(case.initial)
    if not sizes.any():
        typical_size = 1
    elif case.on_grid:
        typical_size = sizes.max()
    else:
        typical_size = sizes[sizes > 0].min()
    guess = np.full(len(sizes), 1e-3 * typical_size)
    rtol = max(PILOT_RTOL, precision.least_visible_change(case))
    explicit, implicit = _solvers_named(("dop853", rtol), ("radau5", rtol))
    if case.dae:  # a large one, since a small one has a pilot of its own
        return Pilot(_run(case, implicit, guess, None, dense=True), True, np.empty(0))
    for steps in (50, 400, 3000) if case.large else (3000,):
        pilot = _run(case, explicit, guess, None, dense=True, max_steps=steps)
        stiff = _is_stiff(case, pilot)
        if stiff or not pilot.hit_limit:
            break
    if stiff and case.too_dense and _too_many_explicit_steps(case, pilot):
        message = reference_sentences.too_stiff(str(why_unsuitable(METHODS["radau5"], case)))
        return Pilot(replace(pilot, message=message), stiff, np.empty(0))
    solver = implicit if stiff and not case.too_dense else explicit
    if solver is implicit or not pilot.completed:
        pilot = _run(case, solver, guess, None, dense=True)
    breaks = np.empty(0)
    for _ in range(3):  # each pulse that is found may move the ones after it
        times = abrupt_changes(case, curve_of(case, pilot), pilot.t)
        if not len(times) or np.array_equal(times, breaks):
            break
        breaks = times
        early_sizes = early_scale(case, pilot, state_scale(case, pilot))
        pilot = _run(case, solver.looser(PILOT_RTOL**0.5), early_sizes, breaks, dense=True)
    return Pilot(pilot, stiff, breaks)


def _too_many_explicit_steps(case: OdeCase, pilot: Solution) -> bool:
    """Return whether explicit steps at the pilot's pace would cost too much.

    Several solves would follow, each with more steps than the pilot.
    """
    return pilot.hit_limit and 8 * pilot.steps > _covered_fraction(case, pilot) * _affordable_steps(
        case
    )


def _covered_fraction(case: OdeCase, pilot: Solution) -> float:
    """Return the fraction of the span that the pilot covered."""
    return max(abs(float(pilot.t[-1] - pilot.t[0])) / case.duration, 1e-300)


def _is_stiff(case: OdeCase, pilot: Solution) -> bool:
    """Return whether the case is stiff: many steps, with −h·Re λ > 2 at over 30% of those tried."""
    projected_steps = pilot.steps / (_covered_fraction(case, pilot) if pilot.hit_limit else 1)
    if projected_steps < MIN_STIFF_STEPS + len(case.break_points):
        return False
    count = max(4, min(16, 1024 // len(case.states)))  # eigenvalues cost the cube of the states
    rows = np.linspace(1, len(pilot.t) - 1, count).astype(int)
    t, y = pilot.t[rows], pilot.y[:, rows]
    if case.large:
        spectra = np.array(
            [outer_spectrum(case, *point, depth=12) for point in zip(t, y.T, strict=True)]
        )
        step_sizes = (t - pilot.t[rows - 1]) * (len(pilot.t) - 1) / pilot.steps
    else:
        spectra = np.linalg.eigvals(np.nan_to_num(case.jacobians(t, y), posinf=0, neginf=0))
        step_sizes = pilot.step_sizes[rows]
    return bool(np.mean(-(spectra.real * step_sizes[:, None]).min(axis=1) > 2) > 0.3)


def _perturbed(case: OdeCase, perturbations: Floats, seed: int) -> OdeCase:
    """Return the case from slightly different initial values, still on any surface it starts on."""
    direction = np.random.default_rng(seed).normal(size=len(perturbations))
    surfaces = case.states_on_event_surfaces()
    free = np.array([state not in surfaces for state in case.states])
    moved = case.initial + direction / np.abs(direction).max() * perturbations * free
    return case.starting_from(moved)
