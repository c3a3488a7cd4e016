"""Faults of a stochastic loop that show only if its times are unevenly spaced."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.base.arrays import Floats
from testbench.experiments.sde.draws import correlated_steps
from testbench.experiments.sde.expansion import STEADY
from testbench.experiments.sde.loops import (
    SAME,
    STEPS,
    assumes_equal_steps,
    follows_uneven_times,
    nudged,
    takes_any_times,
)
from testbench.experiments.sde.one_step import one_step_problem
from testbench.experiments.sde.taylor import Increments
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.sentences import stochastic as sentences
from testbench.usercode.stochastic.calling import Entries, Equation
from testbench.usercode.stochastic.solver import (
    UserSolver,
    probe_equation,
    probe_paths,
    without_noise,
)

MAX_VARIANCE_RATIO = 1.2
"""Uneven times move a variance by under 5%, and by 50% if the noise is scaled for another step."""
VARIANCE_PATHS = 4096
"""This many paths give a variance to 2%."""
SHORT_SPAN = 2.0**-10
"""Over this span a sound taming or truncation has faded."""
MIN_SHIFT = 5
"""No two means differ by this many standard errors by accident."""
SMALL_STEPS = (2.0**-10, 2.0**-16)
"""A wrong weight is the same at both of these steps, while a sound solver's error in it fades."""
MIN_WEIGHT_ERROR = 0.005
"""Round-off in single precision leaves an increment's weight closer to 1 than this."""
FINE_RUN = 512
"""From this many steps on, an error of first order stands out from one of second order."""
ROUND_OFF = 1e-11
"""Round-off moves the end of a run of some thousand steps by less than this."""


def spoiled_by_uneven_times(
    solver: UserSolver, case: SdeCase, claims: Mapping[Sense, float | None], timed: bool
) -> Iterator[tuple[Collection[Sense], str]]:
    """Yield the claims that uneven times spoil, and why. Only if `timed` may f depend on t."""
    above_one = [sense for sense, order in claims.items() if order and order > 1]
    if assumes_equal_steps(solver, case):
        yield claims, sentences.assumes_equal_steps(case.name)
    elif scales_noise_evenly(solver, case):
        yield claims, sentences.scales_noise_evenly()
    elif corrects_drift_evenly(solver) or shifts_mean(solver, case):
        yield claims, sentences.corrects_drift_evenly()
    elif (weight := weight_of_increment(solver)) is not None:
        yield claims.keys() & {"strong"}, sentences.weighs_increment_unevenly(weight)
    elif above_one and loses_second_order(solver, timed):
        yield above_one, sentences.loses_second_order()


def scales_noise_evenly(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether a loop that scales its noise itself ignores uneven times in doing so.

    The equation forgets its past, so its final variance is that of the noise in the last steps.
    """
    roles = solver.caller.roles
    if not takes_any_times(solver) or not (solver.draws_own_noise or "normal" in roles):
        return False
    duration, steps = SHORT_SPAN, 2 * STEPS
    equation = _forgetful_equation(0)
    growing = _growing_times(duration, steps)

    def is_wrong(times: Floats, seed: int) -> bool:
        paths = probe_paths(solver, duration, steps, VARIANCE_PATHS, seed)
        even, uneven = (
            solver.solve_like(case, replace(equation, uneven_times=x), paths).ends.var()
            for x in (None, times)
        )
        return bool(max(even, uneven) > MAX_VARIANCE_RATIO * min(even, uneven))

    if not (is_wrong(growing, 0) and is_wrong(duration - growing[::-1], 1)):
        return False
    # Correlated draws change the variance too, however they are scaled.
    return not (solver.draws_own_noise and correlated_steps(solver, case))


def corrects_drift_evenly(solver: UserSolver) -> bool:
    """Return whether a loop's terms in g·g′·h make it converge elsewhere on uneven times.

    While the increments are zero, a solver follows an ODE, whose solution the times can't change.
    Single steps may miss this fault, since errors about the mean step cancel between neighbours.
    """
    if solver.draws_own_noise or not follows_uneven_times(solver):
        return False
    equation = probe_equation(1, drift=1)

    def gap(steps: int) -> float:
        path = Increments.plain(np.zeros((1, 1))).over(1 / steps, steps)
        even, uneven = (
            solver.solve_alone(replace(equation, uneven_times=times), path).ends[0, 0]
            for times in (None, _growing_times(1, steps))
        )
        return float(uneven - even)

    coarse = gap(4 * STEPS)
    return abs(coarse) > SAME and abs(gap(64 * STEPS) - coarse) < STEADY * abs(coarse)


def shifts_mean(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether a loop that draws its own noise has a drift that depends on the times.

    Its increments can't be set to zero, so the mean on growing steps is compared with that on
    shrinking ones.
    """
    if not solver.draws_own_noise or not follows_uneven_times(solver):
        return False
    equation = _forgetful_equation(SHORT_SPAN**-0.5)

    def is_shifted(steps: int) -> bool:
        paths = probe_paths(solver, SHORT_SPAN, steps, VARIANCE_PATHS, seed=steps)
        growing = _growing_times(SHORT_SPAN, steps)
        first, second = (
            solver.solve_like(case, replace(equation, uneven_times=times), paths).ends
            for times in (growing, SHORT_SPAN - growing[::-1])
        )
        standard_error = ((first.var() + second.var()) / VARIANCE_PATHS) ** 0.5
        return bool(abs(first.mean() - second.mean()) > MIN_SHIFT * standard_error)

    return is_shifted(STEPS) and is_shifted(8 * STEPS)


def weight_of_increment(solver: UserSolver) -> float | None:
    """Return how often an increment counts in dy = dW, if it is once only on equal steps.

    A multistep formula spreads an increment over the later steps, by weights that must add up to 1.
    """
    if solver.draws_own_noise or not takes_any_times(solver):
        return None
    if "normal" in solver.caller.roles and not follows_uneven_times(solver):
        return None  # It may read only the two ends, and scale its noise for equal steps.

    def weight(h: float, times: Floats | None) -> float:
        quiet = Increments.plain(np.zeros((1, 1))).over(h, 4 * STEPS)
        equation = replace(probe_equation(0), uneven_times=times)
        before, after = (
            solver.solve_alone(equation, path).ends[0, 0]
            for path in (quiet, nudged(quiet, STEPS, h**0.5))
        )
        return float(after - before) / h**0.5

    coarse, fine = (weight(h, _alternating_times(h, 4 * STEPS)) for h in SMALL_STEPS)
    is_wrong = abs(fine - 1) > MIN_WEIGHT_ERROR and abs(coarse - fine) < STEADY * abs(fine - 1)
    is_right_if_even = is_wrong and abs(weight(SMALL_STEPS[1], None) - 1) < STEADY * abs(fine - 1)
    return fine if is_right_if_even else None


def loses_second_order(solver: UserSolver, timed: bool) -> bool:
    """Return whether a loop without noise has order 2 on equal steps, and 1 on uneven times."""
    if not follows_uneven_times(solver):
        return False
    equation = without_noise(solver.equation(one_step_problem("scalar", timed, True)))

    def changes(is_even: bool) -> Floats:
        """Return how far each halving of the steps moves the end."""
        ends = []
        for steps in (FINE_RUN << i for i in range(4)):
            times = _alternating_times(1, steps)
            run = replace(equation, uneven_times=None if is_even else times / times[-1])
            ends.append(solver.solve_alone(run, probe_paths(solver, 1, steps, 1)).ends[0, 0])
        return np.abs(np.diff(ends))

    uneven = changes(is_even=False)
    if not (np.abs(np.log2(uneven[:-1] / uneven[1:]) - 1) < ORDER_GAP / 2).all():
        return False
    even = changes(is_even=True)
    return bool(
        uneven[-1] > ROUND_OFF
        and (even[1:] < even[:-1] / 2 ** (2 - ORDER_GAP / 2) + ROUND_OFF).all()
    )


def _forgetful_equation(slope: float) -> Equation:
    """Return the probe with a drift that draws the state back to its start within `SHORT_SPAN`."""
    plain = probe_equation(slope)
    decay: dict[str, Entries] = {"f": lambda t, y: [2 * (1 - y[0]) / SHORT_SPAN]}
    return replace(plain, functions={**plain.functions, **decay})


def _alternating_times(h: float, steps: int) -> Floats:
    """Return times from zero whose steps are h and 1.5·h in turn, so that refining smooths none."""
    return h * np.append(0, np.resize([1, 1.5], steps).cumsum())


def _growing_times(duration: float, steps: int) -> Floats:
    """Return times from zero whose steps grow evenly, to about seven times the first."""
    fractions = np.linspace(0, 1, steps + 1)
    return duration * (fractions + 3 * fractions**2) / 4
