"""The problems on which single steps are compared with their expansion, and what that proves."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import cast

import numpy as np

from testbench.base.errors import InputError
from testbench.contracts import Defect, Evidence, Note, Obstacle
from testbench.experiments.sde.draws import correlated_steps, draws_afresh, wrong_moment
from testbench.experiments.sde.expansion import (
    MIN_TERM,
    STEADY,
    IntegralInRun,
    ManyNoiseSteps,
    MeanInRun,
    Steps,
    StepsInRun,
    Term,
    UnevenSteps,
    is_one_step_method,
    moment_of,
    order_left,
)
from testbench.experiments.sde.extremes import (
    SIZES,
    STRONG_NOISE,
    WEAK_NOISE,
    ExtremeSteps,
    LargeIncrementSteps,
    ScaledSteps,
    StrongNoiseSteps,
    WeakNoiseSteps,
)
from testbench.experiments.sde.loops import follows_uneven_times
from testbench.experiments.sde.taylor import Increments, coefficients
from testbench.problems.catalogue import data_folder, load
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.sentences import expansion as sentences
from testbench.usercode.stochastic.solver import UserSolver, probe_paths

SYSTEMS = {
    "diagonal": ("diagonal",),
    "one-noise": ("one-noise",),
    "commuting": ("commuting", "more-noises"),
    "non-commuting": ("non-commuting",),
}
"""For each of the battery's systems, the problems here that have the same kind of noise."""
MAX_ORDERS: Mapping[Sense, float] = {"strong": 1.5, "weak": 2}
"""The expansion goes far enough to test these orders."""
MAX_ORDERS_WITHOUT_COMMUTING = {"strong": (0.5, 1), "weak": (1, 2)}
"""If the noises do not commute, these are the highest orders without Lévy areas and with them."""
MAX_EXTREME_SECONDS = 3.0
"""Steps at extreme values get this long, since a sound iteration may never converge there."""


@cache
def one_step_problem(name: str, timed: bool, multiplicative: bool, **scales: float) -> SdeCase:
    """Return a problem, which may be without the time, with additive noise, or scaled."""
    case = cast(SdeCase, load(data_folder("cases") / f"battery/stochastic/one-step/{name}.toml"))
    changes = {"timed": float(timed), "multiplicative": float(multiplicative)}
    return case.with_parameters(changes | scales)


def check_one_step(
    solver: UserSolver,
    claims: Mapping[Sense, float | None],
    systems: Sequence[str],
    limits: Collection[str],
) -> dict[Sense, list[Evidence]]:
    """Return what single steps prove against each order. With no claim, the solver must converge.

    `systems` names the battery's systems that the solver takes, and `limits` what it does not.
    """
    variant = "forcing" not in limits, "multiplicative-noise" not in limits
    names = ["scalar", *(name for system in systems for name in SYSTEMS[system])]
    if solver.caller.noise != "general" and "dg" in solver.caller.roles:
        # A vector from dg can't say how one state's noise depends on another state.
        names = [name for name in names if name != "one-noise"]
    cases = [one_step_problem(name, *variant) for name in names]
    with np.errstate(all="ignore"):
        kind = _kind_of_steps(solver, cases[0])
        trials = [kind(solver, case) for case in cases] if kind else []
        if kind is Steps and "extreme-values" not in limits:
            trials += _extreme_steps(solver, *variant)
        takes_increments = kind is Steps and not solver.draws_own_noise
        if takes_increments and "non-commuting" in systems:
            trials.append(ManyNoiseSteps(solver, one_step_problem("many-noises", *variant)))
        if takes_increments and "uneven-times" not in limits and follows_uneven_times(solver):
            trials.append(UnevenSteps(solver, cases[0]))
        # A solver that is neither a one-step method nor given dZ may soundly draw dZ itself.
        if takes_increments or (kind is StepsInRun and "dZ" in solver.caller.roles):
            trials.append(IntegralInRun(solver, cases[0]))
        if kind is StepsInRun and "dZ" in solver.caller.roles and _repeats(solver, cases[0]):
            trials.append(MeanInRun(solver, cases[0]))
        evidence = {
            sense: _up_to_defect(_evidence(trials, sense, claim)) for sense, claim in claims.items()
        }
        if solver.draws_own_noise and not kind and "weak" in evidence:
            with suppress(InputError):
                if not draws_afresh(solver, cases[0]) and (x := correlated_steps(solver, cases[0])):
                    evidence["weak"].append(x)
    for sense, claim in claims.items():
        if kind is not Steps and not (kind and sense == "strong" and claim == 1):
            evidence[sense].append(Note(sentences.not_compared(), only_if="pass"))
    return evidence


def _kind_of_steps(solver: UserSolver, case: SdeCase) -> type[Steps] | None:
    """Return how the solver's steps can be had. Single precision would drown their terms."""
    if solver.probe(1, probe_paths(solver, 1, 8, 1)).single:
        return None
    with suppress(InputError):  # A loop may refuse a single step.
        if is_one_step_method(solver, case):
            return Steps
    return None if solver.draws_own_noise else StepsInRun


def _repeats(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether a solver ends alike on two equal paths, as one that draws numbers does not."""
    with suppress(InputError):
        first, second = solver.solve(case, Increments.plain(np.ones((1, 2))).over(1 / 64, 8)).ends.T
        return np.array_equal(first, second)
    return False


def _extreme_steps(solver: UserSolver, timed: bool, multiplicative: bool) -> list[Steps]:
    """Return the steps from large and small states, with weak and strong noise, and large dW."""
    hurried = replace(solver, timeout=min(solver.timeout, MAX_EXTREME_SECONDS))
    scalar = partial(one_step_problem, "scalar", timed, multiplicative)
    return [
        *(ScaledSteps(hurried, scalar(size=size)) for size in SIZES),
        WeakNoiseSteps(hurried, scalar(strength=WEAK_NOISE)),
        StrongNoiseSteps(hurried, scalar(strength=STRONG_NOISE)),
        LargeIncrementSteps(hurried, scalar()),
    ]


def _up_to_defect(found: Iterator[Evidence]) -> list[Evidence]:
    """Return the evidence up to the first defect, after which more would add nothing."""
    evidence = []
    for item in found:
        evidence.append(item)
        if isinstance(item, Defect):
            break
    return evidence


def _evidence(trials: Sequence[Steps], sense: Sense, claim: float | None) -> Iterator[Evidence]:
    """Yield what each trial proves. One on which the solver raises proves nothing."""
    for steps in trials:
        solver, case = steps.solver, steps.case
        order = min(MAX_ORDERS[sense], max(0.5, math.floor(2 * (claim or 0)) / 2))
        if not case.commutes:
            order = min(order, MAX_ORDERS_WITHOUT_COMMUTING[sense][solver.takes_areas])
        has_draws = solver.draws_own_noise and type(steps) is Steps
        with suppress(InputError):
            if has_draws and (defect := wrong_moment(solver, case, order)):
                yield defect
            if has_draws and case.name == "scalar" and (defect := correlated_steps(solver, case)):
                yield defect
            if terms := steps.wrong_terms(sense, order):
                yield _as_evidence(steps, sense, terms)


def _as_evidence(steps: Steps, sense: Sense, terms: Sequence[Term]) -> Evidence:
    order = min(order_left(term.part, term.power) for term in terms)
    if steps.case.name == "diagonal" and steps.solver.caller.noise == "diagonal" and order >= 1:
        return Obstacle("one-equation-only", sentences.one_equation_only(sense, order), "pass")
    if isinstance(steps, ExtremeSteps):
        return Defect("fails-condition", steps.describe(terms[0]))
    message = sentences.proven(_describe(steps, terms[0]), sense, order)
    if isinstance(steps, UnevenSteps):
        return Defect("fails-condition", sentences.after_longer_step(message))
    return Defect("wrong-coefficients", message, order)


def _describe(steps: Steps, term: Term) -> str:
    """Return which term of the expansion is wrong, in as much detail as the steps show."""
    case = steps.case
    place = sentences.place(*term.start, case.name)
    degree, size = moment_of(term, len(case.states)) if term.part == "moments" else (1, term.size)
    is_scalar = len(case.states) == len(case.noises) == 1
    if term.power == 0:
        return sentences.jumps(size, place)
    if term.part == "scatter" and term.power == 1:
        return sentences.wrong_milstein_term(_milstein(steps, term) if is_scalar else None, place)
    if term.part == "scatter":
        return sentences.wrong_random_term(term.power, size, place)
    if (
        is_scalar
        and term.power == degree == 1
        and (multiple := _multiple_of_correction(steps, term))
    ):
        return sentences.wrong_correction(multiple)
    return sentences.wrong_mean(degree, term.power, size, place)


def _milstein(steps: Steps, term: Term) -> tuple[float, float] | None:
    """Return the solver's coefficient of dW² and the right one, if that is all that is wrong."""
    error = steps.coefficients("scatter", 1, term.start)[-1, 0]
    fit = np.polynomial.polynomial.polyfit(steps.increments.w[0], error, 2)
    if not abs(2**0.5 * abs(fit[2]) - term.size) < STEADY * term.size:
        return None
    right = float(coefficients(steps.case, term.start)[0, 0][0]) / 2
    found = right + float(fit[2])
    return (found if abs(found) > MIN_TERM else 0), right


def _multiple_of_correction(steps: Steps, term: Term) -> float | None:
    """Return the multiple of g·g′ by which the drift is off, if it is the same at every start."""
    multiples = []
    for start in steps.starts:
        correction = coefficients(steps.case, start)[0, 0][0]
        found = steps.term(term.part, 1, start)
        multiples.append(found.size / correction if found and found.row == 0 else math.nan)
    is_steady = np.ptp(multiples) < STEADY * abs(multiples[0])
    return float(np.median(multiples)) if is_steady else None
