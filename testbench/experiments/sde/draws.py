"""The increments that a solver draws for itself, which a step on dy = dW gives back."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.contracts import Defect
from testbench.problems.sde.case import SdeCase
from testbench.sentences import expansion as sentences
from testbench.solvers.sde.paths import Paths
from testbench.usercode.stochastic.solver import UserSolver

SIGNIFICANT = 6
"""A mean that is this many standard errors from its right value is no accident."""
SUSPICIOUS = 3
"""A moment that is this many standard errors from its right value is worth a larger sample."""
CONFIRMING_SAMPLES = 8
"""That sample is up to this many times as large, and so confirms what the first could suspect."""
MIN_MOMENT_ERROR = 1e-3
"""A moment is not called wrong by less than this, however many draws show it."""
STEP = 2.0**-20
"""Draws are taken at this step, at which a truncation that widens as h falls has no effect."""
CALLS = 2**13
"""The moments are taken from this many calls of the solver."""
MAX_DRAWS = 2**21
"""They are taken from at most this many draws, which give the variance to 0.1%."""
SUMMED_STEPS = 8
"""The sum of this many increments shows a correlation between nearby steps."""
CONTROL_DEGREE = 3
"""Any solver with a weak order of 1 draws increments with the normal moments up to this one."""


def seeding_paths(h: float, noises: int, count: int, seed: int, steps: int = 1) -> Paths:
    """Return paths that only seed a solver, so that it draws the same numbers at every h."""
    return Paths(h, np.full((steps, noises, count), 1.0 + seed))


def drawn_increments(
    solver: UserSolver, case: SdeCase, count: int, seed: int, steps: int = 1
) -> Floats:
    """Return the sum of each noise's increments over some steps, divided by √h.

    Each noise drives a state of its own, since a solver may soundly draw for a root of g·gᵀ.
    """
    equation, noises = solver.equation(case), len(case.noises)
    states = max(len(case.states), noises)
    driven = list(range(noises))
    if solver.caller.noise == "diagonal":
        driven = [list(equation.noise_of_state).index(k) for k in driven]
    g = np.eye(states)[:, driven]
    if solver.caller.noise == "general":
        entries = {"g": g.ravel(), "dg": np.zeros(g.size * states)}
    else:
        entries = {"g": g.sum(axis=1), "dg": np.zeros(states)}
    entries["f"] = np.zeros(states)
    functions = {role: lambda t, y, x=x: x for role, x in entries.items()}
    plain = replace(equation, functions=functions, one_path={}, initial=np.ones(states))
    ends = solver.solve_like(case, plain, seeding_paths(STEP, noises, count, seed, steps)).ends
    return (ends[driven] - 1) / STEP**0.5


def _moments(w: Floats, degree: int) -> Iterator[tuple[tuple[int, ...], Floats, int]]:
    """Yield the noises of each product up to a degree, its values, and its mean for normal w."""
    for n in range(1, degree + 1):
        for noises in itertools.combinations_with_replacement(range(len(w)), n):
            powers = [noises.count(k) for k in range(len(w))]
            mean = math.prod(0 if p % 2 else math.prod(range(1, p, 2)) for p in powers)
            yield noises, math.prod((w[k] for k in noises[1:]), start=w[noises[0]]), mean


def controlled_mean(values: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Return the mean of each row and its standard error, less what low powers of w explain."""
    controls = np.array([product - mean for _, product, mean in _moments(w, CONTROL_DEGREE)])
    centred = controls - controls.mean(axis=1, keepdims=True)
    weights = np.linalg.lstsq(centred @ centred.T, centred @ values.T, rcond=1e-10)[0]
    rest = values - weights.T @ controls
    return rest.mean(axis=1), rest.std(axis=1) / w.shape[1] ** 0.5


def draws_afresh(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether two steps have twice the variance of one, as independent increments do."""
    one, two = (drawn_increments(solver, case, 1024, 0, steps).var() for steps in (1, 2))
    return bool(1.5 * one < two < 2.6 * one)


def _affordable_draws(solver: UserSolver, case: SdeCase) -> int:
    per_call = solver.paths_per_call(case)
    return MAX_DRAWS // len(case.states) ** 2 if per_call is None else CALLS * round(per_call**0.5)


def correlated_steps(solver: UserSolver, case: SdeCase) -> Defect | None:
    """Look for increments whose sum has the wrong variance, by as much in a run twice as long."""
    count = _affordable_draws(solver, case) // SUMMED_STEPS
    excesses = []
    for seed, steps in enumerate((SUMMED_STEPS, 2 * SUMMED_STEPS)):
        squares = drawn_increments(solver, case, count, seed, steps)[0] ** 2 / steps
        excesses.append(float(squares.mean()) - 1)
        if not abs(excesses[-1]) > SIGNIFICANT * squares.std() / count**0.5:
            return None
    if excesses[1] / excesses[0] < 0.75:  # What the ends of a run add would halve.
        return None
    return Defect("wrong-coefficients", sentences.correlated_steps(1 + excesses[1]), 0)


def wrong_moment(solver: UserSolver, case: SdeCase, order: float) -> Defect | None:
    """Look for a moment of the increments that a weak order needs, and that two samples deny."""
    count = _affordable_draws(solver, case)

    def errors_in(seed: int) -> dict[tuple[tuple[int, ...], int], Floats]:
        """Return the error of each moment and its variance, by the noises and the right value."""
        w = drawn_increments(solver, case, count, seed)
        return {
            (noises, right): np.array([product.mean() - right, product.var() / count])
            for noises, product, right in _moments(w, round(2 * order) + 1)
        }

    def is_wrong(sums: Floats, samples: int, sigmas: float) -> bool:
        return bool(abs(sums[0]) > max(samples * MIN_MOMENT_ERROR, sigmas * sums[1] ** 0.5))

    suspects = {key: np.zeros(2) for key, x in errors_in(0).items() if is_wrong(x, 1, SUSPICIOUS)}
    for samples in range(1, CONFIRMING_SAMPLES + 1) if suspects else ():
        errors = errors_in(samples)
        for (noises, right), sums in suspects.items():
            sums += errors[noises, right]
            if is_wrong(sums, samples, SIGNIFICANT):
                found, left = right + float(sums[0]) / samples, max(0, len(noises) / 2 - 1)
                message = sentences.wrong_moment(noises, len(case.noises), found, right, left)
                return Defect("wrong-coefficients", message, left)
    return None
