"""A high-accuracy solve, and what further solves say about its error."""

from dataclasses import dataclass, replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.catalogue import METHODS
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import DENSE_TERMS, EPSILON
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.curve import Curve, interpolated
from testbench.solvers.ode.reference.landmarks import landmarks
from testbench.solvers.ode.settings import MAX_ADAPTIVE_STEPS, Stepping
from testbench.solvers.ode.solution import Solution

MAX_VALUES = 2**23
"""Of the stored interpolants. A case that needs more has no numerical reference."""
PILOT_RTOL = 1e-7
NUDGE = 1e-9
# The solver and its tolerance, then the independent one that checks it.
_SMOOTH = ("dop853", 2e-15), ("dopri5", 2e-15)
_STIFF = ("radau5", 1e-13), ("scipy:Radau", 1e-12)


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


def curve_of(case: OdeCase, solution: Solution) -> Curve:
    return interpolated(solution, np.sign(case.span[1] - case.span[0]))


def distance(curve: Curve, scale: Floats, run: Solution) -> float:
    """The largest error of any state at any time of `run`, as a fraction of that state's size."""
    with np.errstate(all="ignore"):
        return float((np.abs(curve.differences(run)).max(axis=1) / scale).max())


def solve_closely(case: OdeCase, checked: bool) -> Solved:
    """`checked` asks for the independent second solve."""
    pilot, stiff, marks = _survey(case)
    scale = state_scale(case, pilot)
    small = _early_sizes(case, pilot, scale)
    if not pilot.completed:
        return Solved(pilot, scale, small, stiff)

    (solver, rtol), (checker, check_rtol) = _STIFF if stiff else _SMOOTH
    for slack in (1, 1e2, 1e4, 1e6):  # a jump may not be passable at the tightest tolerance
        solution = _run(case, solver, rtol * slack, small, marks, dense=True)
        if solution.completed:
            break
    else:
        return Solved(solution, scale, small, stiff)

    curve = curve_of(case, solution)
    # Several, since one direction may happen to spare what matters, such as an orbit's period.
    twins = (
        _run(_nudged(case, small, seed), solver, rtol * slack, small, marks) for seed in range(3)
    )
    growth = max(distance(curve, scale, twin) for twin in twins) / NUDGE
    solved = Solved(
        solution, scale, small, stiff, f"{solver} at rtol {rtol * slack:g}", max(1, growth)
    )
    if not checked:
        return solved
    for looser in (slack, 30 * slack):
        second = _run(case, checker, check_rtol * looser, small, marks)
        if second.completed:
            error = max(distance(curve, scale, second), EPSILON)
            return replace(
                solved, checker=f"{checker} at rtol {check_rtol * looser:g}", error=error
            )
    return solved


def _run(
    case: OdeCase,
    method: str,
    rtol: float,
    scale: Floats,
    marks: Floats | None,
    dense: bool = False,
    max_steps: int = 0,
) -> Solution:
    room = MAX_VALUES // (len(scale) * (DENSE_TERMS + 1) + 4)
    max_steps = max_steps or (room if dense or not METHODS[method].compiled else MAX_ADAPTIVE_STEPS)
    stepping = Stepping(None, rtol, rtol * float(scale.min()), max_steps)
    # Some even steps, so that a flat start can't talk the solver into one giant leap.
    even = np.linspace(*case.span, 32 if dense else 24)[1:-1]
    stops = even if marks is None else np.concatenate([even, marks])
    return integrate(
        case, METHODS[method], stepping, keep_dense=dense, landmarks=stops, max_rows=2**14
    )


def _survey(case: OdeCase) -> tuple[Solution, bool, Floats]:
    """A rough solve, whether the case is stiff, and where its equations change abruptly."""
    sizes = np.abs(case.initial)
    guess = np.full(len(sizes), 1e-3 * (sizes[sizes > 0].min() if sizes.any() else 1))
    pilot = _run(case, "dop853", PILOT_RTOL, guess, None, dense=True, max_steps=3000)
    stiff = _held_back_by_stability(case, pilot)
    method = "radau5" if stiff else "dop853"
    if stiff or not pilot.completed:
        pilot = _run(case, method, PILOT_RTOL, guess, None, dense=True)
    marks = np.empty(0)
    for _ in range(3):  # each pulse that is found may move the ones after it
        found = landmarks(case, curve_of(case, pilot), pilot.t)
        if not len(found):
            break
        marks, small = found, _early_sizes(case, pilot, state_scale(case, pilot))
        pilot = _run(case, method, PILOT_RTOL**1.5, small, marks, dense=True)
    return pilot, stiff, marks


def _held_back_by_stability(case: OdeCase, pilot: Solution) -> bool:
    if pilot.steps < 300:
        return False
    count = max(4, min(16, 1024 // len(case.states)))  # eigenvalues cost the cube of the states
    rows = np.linspace(1, len(pilot.t) - 1, count).astype(int)
    jacobians = np.nan_to_num(case.jacobians(pilot.t[rows], pilot.y[:, rows]), posinf=0, neginf=0)
    decay = -(np.linalg.eigvals(jacobians).real * pilot.lengths[rows, None]).min(axis=1)
    return bool(np.mean(decay > 2) > 0.3)


def state_scale(case: OdeCase, solution: Solution) -> Floats:
    """Each state's largest magnitude. One that is only round-off takes that of its terms."""
    largest = np.abs(solution.y).max(axis=1)
    terms = case.rounding(solution.t, solution.y)
    with np.errstate(over="ignore"):
        swept = np.nan_to_num(terms[:, 1:], posinf=0) @ np.abs(np.diff(solution.t))
    scale = np.where(largest > 100 * EPSILON * swept, largest, np.minimum(swept, largest.max()))
    return np.where(scale > 0, scale, scale.max() or 1)


def _early_sizes(case: OdeCase, solution: Solution, scale: Floats) -> Floats:
    """A solution that grows takes its early errors with it, so they must be small at the time."""
    sizes = np.abs(solution.y)
    early = sizes[:, np.abs(solution.t - solution.t[0]) <= case.duration / 30].max(axis=1)
    return np.where((case.initial != 0) & (sizes.max(axis=1) == scale), early, scale)


def _nudged(case: OdeCase, scale: Floats, seed: int) -> OdeCase:
    """The case from slightly different initial values, but on any event's surface if it was."""
    direction = np.random.default_rng(seed).normal(size=len(scale))
    surfaces = case.on_surfaces()
    free = np.array([state not in surfaces for state in case.states])
    moved = case.initial + NUDGE * direction / np.abs(direction).max() * scale * free
    return case.starting_from(moved)
