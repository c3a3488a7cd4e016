"""A DAE's high-accuracy solve, by Radau IIA with seven stages.

At index 3 a multiplier's round-off grows as 1/h², so tighter tolerances soon make radau5 worse.
Only long steps of a high order get near round-off. So radau5 just says where the steps should be,
at one tolerance after another, and each mesh is checked against a somewhat finer one.
"""

import math
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre

from testbench.base.arrays import Floats
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import MAX_RADAU_STAGES, Method, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.consistency import project_ahead
from testbench.sentences import references as reference_sentences
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.projection import jump_times
from testbench.solvers.ode.reference.landmarks import abrupt_changes
from testbench.solvers.ode.reference.numerical import (
    MAX_DENSE_VALUES,
    PILOT_RTOL,
    NumericalSolve,
    Pilot,
    curve_of,
    relative_distance,
    require_repeatable,
)
from testbench.solvers.ode.reference.scales import MIN_GRID_SCALE_FRACTION, early_scale
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution

MESH_TOLERANCES = 1e-4, 1e-5, 1e-6, 1e-8, 1e-10, 1e-12
"""A hundredth of the tolerance gives about three times the steps."""
CHECK_REFINEMENT = math.sqrt(2)
"""The checking mesh is this much finer: enough at order 13, and with little more round-off."""
MIN_STEPS = 8
"""A mesh has this many steps at the first tolerance, and one more at each of the others."""
GOOD_ENOUGH = 1e-13
"""Solves that agree to this have nothing to gain from a finer mesh."""
MAX_ROUND_OFF = 1e-8
"""A difference under this that grows on a finer mesh is round-off, and would only grow further."""
NEGLIGIBLE_FRACTION = 1e-9
"""A variable under this fraction of the largest may be zero but for round-off."""
SLIVER_FRACTION = 1e-12
"""A step of this fraction of the time leaves only round-off in a variable of a higher index."""
PERTURBATION = 1e-7
"""The start is moved by this fraction, well above a multiplier's round-off, to see errors grow."""


@cache
def radau_method(stages: int) -> Method:
    """Return Radau IIA, whose stage times are the roots of Pₛ − Pₛ₋₁ on (0, 1]."""
    polynomial = legendre.Legendre([*[0] * (stages - 1), -1, 1])
    nodes = polynomial.roots().real
    nodes -= polynomial(nodes) / polynomial.deriv()(nodes)
    nodes[-1] = 1
    integrals = legendre.legval(nodes, legendre.legint(np.eye(stages), lbnd=-1)) / 2
    a = np.linalg.solve(legendre.legvander(nodes, stages - 1).T, integrals).T
    rule = Tableau(a.tolist(), a[-1].tolist(), ((nodes + 1) / 2).tolist())
    return Method(f"radau{2 * stages - 1}", "implicit", 2 * stages - 1, rule)


def solve_dae_pilot(case: OdeCase) -> Pilot:
    """Solve roughly, to learn the variables' sizes and where the equations change abruptly."""
    size = 1e-3 * _smallest_size(case, np.abs(case.initial))
    breaks = np.empty(0)
    pilot = _adaptive_run(case, PILOT_RTOL, size, breaks, MIN_STEPS)
    for _ in range(3):  # each pulse that is found may move the ones after it
        times = abrupt_changes(case, curve_of(case, pilot), pilot.t)
        if not case.portable:  # those times were found by sampling, and lie only near a jump
            times = np.union1d(times, _jumps_between(case, times))
        times = _apart_from_breaks(case, times)
        if case.index > 1:  # a zero at t = 0, as that of the t in exp(t), is found just beside it
            times = _apart_from_breaks(case, times, min_gap=SLIVER_FRACTION * case.duration)
        if not len(times) or np.array_equal(times, breaks):
            break
        breaks = times
        pilot = _adaptive_run(case, PILOT_RTOL, size, breaks, MIN_STEPS)
    return Pilot(pilot, True, breaks)


def solve_dae_accurately(case: OdeCase) -> NumericalSolve:
    """Solve to high accuracy, and take each variable's error from a solve on a finer mesh."""
    first_slopes = case.rhs(case.span[0], case.initial)
    pilot, _, breaks = solve_dae_pilot(case)
    require_repeatable(case, first_slopes)
    scale = _sizes(case, pilot)
    early_sizes = early_scale(case, pilot, scale)
    best = NumericalSolve(pilot, scale, early_sizes, stiff=True, solver="radau5")
    if not pilot.completed:
        return best

    for count, rtol in enumerate(MESH_TOLERANCES, MIN_STEPS):
        guide = _adaptive_run(case, rtol, _smallest_size(case, early_sizes), breaks, count)
        candidate = _checked_solve(case, guide.t, breaks) if guide.completed else None
        if candidate is None:
            continue
        if best.error is None or _error_rank(candidate) < _error_rank(best):
            best = candidate
        elif best.error < MAX_ROUND_OFF:
            break
        if (best.error or 0) < GOOD_ENOUGH:
            break
    if best.error is None:
        return best
    stops = np.concatenate([breaks, case.break_points])
    amplification = _amplification(case, best, breaks)
    jumps = breaks[:0] if case.portable else _jumps_between(case, breaks)
    return replace(best, amplification=amplification, stops=stops, jumps=jumps)


def _jumps_between(case: OdeCase, times: Floats) -> Floats:
    """Return where f jumps in t, between one of the times and the next."""
    return jump_times(case, case.initial, times[:-1], times[1:]) if len(times) > 1 else times[:0]


def _error_rank(solve: NumericalSolve) -> float:
    """Return a mean of the errors in logarithms, so that a multiplier alone does not decide."""
    assert solve.errors is not None
    return float(np.log(np.maximum(solve.errors, GOOD_ENOUGH)).mean())


def _apart_from_breaks(
    case: OdeCase, times: Floats, *others: Floats, min_gap: float = 1e-290
) -> Floats:
    """Leave out the times at break points, or at `others`, which would make slivers of steps."""
    known = np.sort(np.concatenate([case.break_points, case.span, *others]))
    after = np.searchsorted(known, times).clip(1, len(known) - 1)
    gaps = np.minimum(np.abs(known[after] - times), np.abs(known[after - 1] - times))
    return times[gaps > SLIVER_FRACTION * np.abs(times) + min_gap]


def _sizes(case: OdeCase, solution: Solution) -> Floats:
    """Return each variable's largest size. On a grid, those of one index count as one field."""
    assert case.dae
    largest = np.abs(solution.y).max(axis=1)
    for index in np.unique(case.dae.indices) if case.on_grid else ():
        field = case.dae.indices == index
        largest[field] = np.maximum(largest[field], MIN_GRID_SCALE_FRACTION * largest[field].max())
    return np.where(largest > 0, largest, largest.max() or 1)


def _smallest_size(case: OdeCase, sizes: Floats) -> float:
    """Return the least of the sizes that matter to the steps: not zero, nor of a higher index."""
    assert case.dae
    matters = (sizes > NEGLIGIBLE_FRACTION * sizes.max()) & (case.dae.indices == 1)
    return float(sizes.min(initial=sizes.max() or 1, where=matters))


def _max_steps(case: OdeCase) -> int:
    return MAX_DENSE_VALUES // (len(case.states) * (MAX_RADAU_STAGES + 1) + 4)


def _adaptive_run(
    case: OdeCase, rtol: float, size: float, breaks: Floats, min_steps: int
) -> Solution:
    """Run radau5 in at least so many steps, so that a flat start can't talk it into one leap."""
    stepping = Stepping(
        None,
        rtol,
        rtol * size,
        _max_steps(case),
        projects=False,
        max_step=case.duration / min_steps,
    )
    return integrate(case, METHODS["radau5"], stepping, keep_dense=True, extra_breaks=breaks)


def _run_on_mesh(case: OdeCase, times: Floats, breaks: Floats) -> Solution:
    """Run the method of high order from each of the times to the next."""
    mesh = _apart_from_breaks(case, times, breaks)
    stepping = Stepping(2 * case.duration, max_steps=2 * _max_steps(case), mesh=mesh)
    method = radau_method(MAX_RADAU_STAGES)
    return integrate(case, method, stepping, keep_dense=True, extra_breaks=breaks)


def _refined(times: Floats, fixed: Floats) -> Floats:
    """Return a mesh like that of `times` but finer, which shares only the `fixed` times with it."""
    rows = np.union1d(np.flatnonzero(np.isin(times, fixed)), [0, len(times) - 1])
    places = [
        np.linspace(first, last, math.ceil(CHECK_REFINEMENT * (last - first)) + 1)
        for first, last in pairwise(rows)
    ]
    return np.interp(np.concatenate(places), np.arange(len(times)), times)


def _checked_solve(case: OdeCase, times: Floats, breaks: Floats) -> NumericalSolve | None:
    """Return the solve on a mesh, whose errors are its differences from one on a finer mesh."""
    solution = _run_on_mesh(case, times, breaks)
    finer = _run_on_mesh(case, _refined(times, np.append(breaks, case.break_points)), breaks)
    if not (solution.completed and finer.completed):
        return None
    scale = _sizes(case, finer)
    differences = curve_of(case, solution).largest_differences(finer)
    # A variable that is zero throughout, as some multipliers are, has no size of its own.
    is_noise = (differences > scale / 10) & (scale < 1e3 * NEGLIGIBLE_FRACTION * scale.max())
    scale = np.where(is_noise, scale.max(), scale)
    errors = np.maximum(differences / scale, EPSILON)
    return NumericalSolve(
        solution,
        scale,
        early_scale(case, finer, scale),
        stiff=True,
        solver=reference_sentences.collocation(MAX_RADAU_STAGES, solution.steps),
        checker=reference_sentences.collocation(MAX_RADAU_STAGES, finer.steps),
        error=float(errors.max()),
        rtol=float(errors.max()),
        errors=errors,
    )


def _amplification(case: OdeCase, solve: NumericalSolve, breaks: Floats) -> float:
    """Return how much a small change of the start, along the constraints, grows; at least 1."""
    assert case.dae
    curve, largest = curve_of(case, solve.solution), 1.0
    for seed in range(2):
        direction = np.random.default_rng(seed).uniform(-1, 1, len(case.states))
        moved = case.initial + PERTURBATION * solve.early_scale * direction
        found = project_ahead(case, case.dae.mass, case.span[0], moved)
        if found.converged[0]:
            run = _run_on_mesh(case.starting_from(found.states[0]), solve.solution.t, breaks)
            largest = max(largest, relative_distance(curve, solve.scale, run) / PERTURBATION)
    return largest
