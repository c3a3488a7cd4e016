"""Runs a solver at several steps on the same paths, and estimates its strong and weak errors."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON
from testbench.base.arrays import Floats
from testbench.contracts import (
    BEYOND_REFERENCE,
    ROUND_OFF,
    SAMPLING_NOISE,
    SINGLE_PRECISION_FLOOR,
    Sample,
)
from testbench.expressions.evaluate import evaluate
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense, Status
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.built_in import HEUN
from testbench.solvers.sde.paths import draw_paths
from testbench.solvers.sde.run import exact_ends, path_errors, sizes_of
from testbench.solvers.sde.solver import StochasticSolver

BATCHES = 64
"""The paths are dealt into this many batches, whose scatter gives the errors' covariance."""
REFERENCE_REFINEMENT = 16
"""With no exact solution, the reference takes this many steps for each of the finest run's."""
REFERENCE_MARGIN = 5
"""An error must be this many times the reference's own. More would hide all of order ½."""
NOISE_MARGIN = 4
"""An error must be this many times its sampling noise, which biases a norm upwards."""
ROUND_OFF_PER_ROOT_STEP = 20
"""The floor is this many machine epsilons, times the square root of the number of steps."""
MAX_CROSSED = 3
"""Up to this many states are multiplied in pairs, and up to this many noises form a grid."""
MIN_SPREAD = 0.1
"""A state that hardly varies between paths is scaled by this fraction of its size instead."""
TIMED_PATHS = 1000
"""A run's time is given for this many paths, so that runs on more or fewer can be compared."""


@dataclass(frozen=True)
class PathsRun:
    """The final states of one run, with a column for each path."""

    ends: Floats
    reference: Floats
    rougher_reference: Floats
    """The reference at twice its step, which shows its own error."""
    w: Floats
    """The final value of each noise."""
    variation: Floats
    """Each noise's sum of squared increments, less its expected value given `w`."""
    steps: int
    evaluations: int
    calls: int
    """The calls that a user's solver made to the case's functions, for each path."""
    seconds: float
    single: bool
    status: Status
    message: str


def run_on_shared_paths(
    case: SdeCase, solver: StochasticSolver, steps: Sequence[int], count: int, seed: int
) -> dict[int, PathsRun]:
    """Return a run for each number of steps. The numbers differ by powers of 2."""
    finest = max(steps) * (1 if case.exact else REFERENCE_REFINEMENT)
    with_integrals = solver.takes_integrals or case.needs_area
    references, rougher, w = [], [], []
    solved: dict[int, list] = {n: [] for n in steps}
    variations: dict[int, list[Floats]] = {n: [] for n in steps}
    seconds = dict.fromkeys(steps, 0.0)
    for paths in draw_paths(seed, case.duration, finest, len(case.noises), count, with_integrals):
        references.append(exact_ends(case, paths) if case.exact else HEUN.solve(case, paths).ends)
        rougher.append(references[-1] if case.exact else HEUN.solve(case, paths.coarsened()).ends)
        w.append(paths.increments.sum(axis=0))
        for n in sorted(steps, reverse=True):
            while paths.steps > n:
                paths = paths.coarsened()
            started = time.perf_counter()
            solved[n].append(solver.solve(case, paths))
            seconds[n] += time.perf_counter() - started
            squares = np.einsum("nkp,nkp->kp", paths.increments, paths.increments)
            variations[n].append(squares - w[-1] ** 2 / n - (n - 1) * paths.h)
    shared = np.hstack(references), np.hstack(rougher), np.hstack(w)
    runs = {}
    for n, blocks in solved.items():
        ends = np.hstack([block.ends for block in blocks])
        lost = int((~np.isfinite(ends).all(axis=0)).sum())
        runs[n] = PathsRun(
            ends, *shared, np.hstack(variations[n]), n, blocks[0].evaluations, blocks[0].calls,
            seconds[n] * TIMED_PATHS / count, blocks[0].single,
            "diverged" if lost else "finished", sentences.paths_lost(lost, count) if lost else "",
        )  # fmt: skip
    return runs


def measure(case: SdeCase, solver: StochasticSolver, sense: Sense, run: PathsRun) -> Sample:
    """Return the length of a mean over the paths, with its sampling error and its floor."""
    with np.errstate(all="ignore"):
        if sense == "strong":
            values = path_errors(case, run.ends, run.reference)[None]
            of_reference = path_errors(case, run.rougher_reference, run.reference)[None]
        else:
            values, of_reference = _weak_differences(case, solver, run)
        count = values.shape[1]
        mean = values.mean(axis=1)
        noise = float(np.sqrt(values.var(axis=1).sum() / (count - 1)))
        error = float(np.linalg.norm(mean))
        along_error = mean @ values / (error or 1)
        stderr = float(along_error.std() / np.sqrt(count - 1) / (error or 1))
        batches = along_error.reshape(BATCHES, -1).mean(axis=1)
        reference_error = float(np.linalg.norm(of_reference.mean(axis=1)))
    epsilon = SINGLE_EPSILON / 4 if run.single else EPSILON / MIN_SPREAD
    round_off = ROUND_OFF_PER_ROOT_STEP * epsilon * run.steps**0.5
    floor, floored_by = max(
        (round_off, SINGLE_PRECISION_FLOOR if run.single else ROUND_OFF),
        (NOISE_MARGIN * noise, SAMPLING_NOISE),
        (REFERENCE_MARGIN * reference_error, BEYOND_REFERENCE),
    )
    sample = Sample.from_run(run, case.duration / run.steps, error, floor, floored_by)
    return replace(sample, stderr=stderr, batches=batches.tolist(), sampled=True, saturates=False)


def _weak_differences(
    case: SdeCase, solver: StochasticSolver, run: PathsRun
) -> tuple[Floats, Floats]:
    """Return on each path the errors in the first two moments, and those of the reference.

    Several moments are taken together, since the error in any one may vanish by accident.
    """
    centre = run.reference.mean(axis=1, keepdims=True)
    spread = run.reference.std(axis=1, keepdims=True)
    spread = np.maximum(spread, MIN_SPREAD * sizes_of(case, run.reference))

    def moments(ends: Floats) -> Floats:
        z = (ends - centre) / spread
        pairs = itertools.combinations(z, 2) if len(z) <= MAX_CROSSED else ()
        return np.vstack([z, z**2 / 4, *(first * second / 2 for first, second in pairs)])

    expected = moments(run.reference)
    of_reference = moments(run.rougher_reference) - expected
    if not solver.draws_own_noise:
        return _reduce_variance(moments(run.ends) - expected, run), of_reference
    if case.exact and not case.needs_area and len(case.noises) <= MAX_CROSSED:
        ends, weights = _quadrature(case)
        expected = moments(ends) @ weights[:, None]
    return moments(run.ends) - expected, of_reference


def _reduce_variance(differences: Floats, run: PathsRun) -> Floats:
    """Take off the part of each path's error that its squared increments explain.

    That part is most of a pathwise error of order ½. Its mean is exactly zero, since the scatter of
    normal increments is independent of their sum.
    """
    if len(run.w) > MAX_CROSSED or not np.isfinite(differences).all():
        return differences
    w = run.w / run.w.std(axis=1, keepdims=True)
    factors = np.vstack([np.ones(w.shape[1]), w, w**2 - 1])
    controls = (run.variation[:, None] * factors).reshape(-1, w.shape[1])
    centred = controls - controls.mean(axis=1, keepdims=True)
    weights = np.linalg.lstsq(centred @ centred.T, centred @ differences.T)[0]
    return differences - weights.T @ controls


def _quadrature(case: SdeCase) -> tuple[Floats, Floats]:
    """Return the exact final states at Gauss–Hermite nodes of the noises, and their weights."""
    points, weights = hermegauss(32)
    grid = np.indices([len(points)] * len(case.noises)).reshape(len(case.noises), -1)
    variables = case.exact_variables(case.span[1], case.duration**0.5 * points[grid])
    return evaluate(case.exact, variables), (weights / weights.sum())[grid].prod(axis=0)
