"""The common faults of stochastic solvers.

Each is found by a probe with no drift, and is stated only if it predicts a run on another case.
"""

import math
from dataclasses import replace
from typing import get_args

import numpy as np

from testbench.contracts import Defect, Evidence, Note
from testbench.experiments.sde.errors import measure, run_on_shared_paths
from testbench.experiments.sde.loops import misplaced_increment, wrong_rows
from testbench.expressions.graph import multiply, number
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.built_in import EULER_MARUYAMA, MILSTEIN
from testbench.solvers.sde.paths import draw_paths
from testbench.usercode.stochastic.solver import UserSolver, find_calculus, probe_paths

MAX_UNEXPLAINED = 0.3
"""A fault is confirmed if it leaves at most this fraction of the discrepancy unexplained."""
MIN_FAULT = 0.02
"""A factor that is within this of 1 is not called wrong, as a probe's own step moves it so much."""
MIN_BIAS = 8
"""A mean that is this many standard errors from zero is no accident."""
CONFIRMING_STEPS = 256
"""The run that confirms a fault has this many steps, so that the method's own error is small."""


def find_faults(
    solver: UserSolver, case: SdeCase, strong_claim: float | None, has_failed: bool
) -> dict[Sense, list[Evidence]]:
    """Return what a run on this nonlinear case confirms, under each order that it spoils.

    A wrong factor is a defect even if it is too small for the slopes to show.
    """
    with np.errstate(all="ignore"):
        if fault := misplaced_increment(solver, case):
            return {"strong": [Defect("fails-condition", fault)]}
        if fault := wrong_rows(solver, case):
            return {sense: [Defect("fails-condition", fault)] for sense in get_args(Sense)}
        if fault := _biased_noise(solver, case) or _wrong_scale(solver, case):
            return {sense: [Defect("wrong-coefficients", fault)] for sense in get_args(Sense)}
        if has_failed and (fault := _wrong_calculus(solver, case)):
            return {sense: [Note(fault, only_if="fail")] for sense in get_args(Sense)}
        if (strong_claim or 0) > 0.5 and (fault := _wrong_milstein_term(solver, case)):
            return {"strong": [Defect("wrong-coefficients", fault, order=0.5)]}
    return {}


def _biased_noise(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a solver whose own draws do not have a mean of zero."""
    if not solver.draws_own_noise:
        return None
    h, steps, count = 2.0**-14, 16, 1024
    moves = solver.probe(0, probe_paths(solver, steps * h, steps, count)).ends - 1
    if not abs(moves.mean()) > MIN_BIAS * moves.std() / count**0.5:
        return None
    bias = float(moves.mean() / (steps * h) ** 0.5)  # in standard deviations of the true noise
    paths = probe_paths(solver, steps * h, steps, count, seed=1)
    found, right = solver.solve(case, paths).ends, MILSTEIN.solve(case, paths).ends
    if abs((found.mean() - right.mean()) / right.std() - bias) < MAX_UNEXPLAINED * abs(bias):
        return sentences.biased_noise(bias / steps**0.5, case.name)
    return None


def _wrong_scale(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a solver that multiplies its increments by factor·h^power."""
    count = 4096 if solver.draws_own_noise else 16

    def scale_at(h: float) -> float:
        paths = probe_paths(solver, 4 * h, 4, count)
        moves, w = solver.probe(0, paths).ends[0] - 1, paths.increments.sum(axis=0)[0]
        if solver.draws_own_noise:
            return float(moves.std() / (4 * h) ** 0.5)
        return float(moves @ w / (w @ w))

    coarse, fine = scale_at(2**-4), scale_at(2**-6)
    if not 0 < coarse * fine < math.inf:
        return None
    power = round(math.log2(coarse / fine)) / 2
    factor = fine * 2 ** (6 * power)
    if not power and abs(factor - 1) < MIN_FAULT * (3 if solver.draws_own_noise else 1):
        return None
    # Over a short span, and with the noise scaled back, the solver should now be right.
    h, steps = 2.0**-14, 16
    scale = factor * h**power
    mended = tuple(tuple(multiply(number(1 / scale), g) for g in row) for row in case.columns)
    paths = probe_paths(solver, steps * h, steps, count, seed=1)
    # In the solver's own calculus, the drift is passed on as it is written.
    found = solver.solve(replace(case, columns=mended, calculus=solver.calculus), paths).ends
    right = MILSTEIN.solve(case, paths).ends
    if solver.draws_own_noise:
        unexplained = abs(found.std() / right.std() - 1)
    else:
        unexplained = (found - right).std() / right.std()
    if unexplained < MAX_UNEXPLAINED * min(1, abs(scale - 1)):
        return sentences.wrong_scale(factor, power, 2 if solver.draws_own_noise else 3, case.name)
    return None


def _wrong_calculus(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a solver that is right once it is given the drift of the other calculus."""
    other = replace(solver, calculus="stratonovich" if solver.calculus == "ito" else "ito")
    if find_calculus(solver) != other.calculus:
        return None
    sense: Sense = "weak" if solver.draws_own_noise else "strong"
    count = 8192 if solver.draws_own_noise else 64
    steps = CONFIRMING_STEPS // 2 if solver.draws_own_noise else 4 * CONFIRMING_STEPS

    def error(reader: UserSolver) -> float:
        run = run_on_shared_paths(case, reader, [steps], count, seed=1)[steps]
        return measure(case, reader, sense, run).error

    if error(other) < MAX_UNEXPLAINED * error(solver):
        return sentences.wrong_calculus(other.calculus, solver.calculus, case.name)
    return None


def _wrong_milstein_term(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a step that has ½·g·g′·(dW² − h) times a factor other than 1."""
    if solver.draws_own_noise or solver.calculus != "ito":
        return None

    def factor_at(h: float) -> float:
        paths = probe_paths(solver, 2 * h, 2, 16)
        dw = paths.increments[:, 0]
        term = (dw**2 - h).sum(axis=0) / 2
        beyond_euler = solver.probe(1, paths).ends[0] - (1 + dw).prod(axis=0)
        return float(beyond_euler @ term / (term @ term))

    factor = factor_at(2**-16)
    if not abs(factor - 1) > MIN_FAULT:
        return None
    paths = next(draw_paths(1, case.duration, 16 * CONFIRMING_STEPS, 1, 16, solver.takes_integrals))
    with_term = MILSTEIN.solve(case, paths).ends
    lack = EULER_MARUYAMA.solve(case, paths).ends - with_term
    found = solver.solve(case, paths).ends - with_term
    unexplained = found - (1 - factor_at(paths.h)) * lack
    if not np.abs(unexplained).mean() < MAX_UNEXPLAINED * np.abs(found).mean():
        return None
    if abs(factor) > MIN_FAULT:
        return sentences.wrong_milstein_term(factor, case.name)
    return sentences.missing_milstein_term(abs(factor_at(2**-4)) > MIN_FAULT, case.name)
