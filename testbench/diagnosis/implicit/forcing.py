"""Why a solver keeps its order on autonomous problems only: its stage times, or its ∂f/∂t term."""

from contextlib import suppress
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES
from testbench.diagnosis.implicit.order_runs import START, Cause, OrderRuns
from testbench.methods.equations import Equations
from testbench.methods.user_rules import StepFunction
from testbench.sentences import implicit as sentences

PROBE_STEP = 0.25
PROBE_STEPS = 8
"""A run of this many steps gets past the starter of a multistep method."""
MAX_INCREMENT = 0.005
"""A call of f within this fraction of a step of another is there for a finite difference."""
SAME_TERM_TOLERANCE = 1e-3
"""Two terms in ∂f/∂t are the same if they agree to this, as they may come from differences."""


def find_forcing_fault(runs: OrderRuns) -> Cause | None:
    """Return the fault of a solver whose order comes back once the time is one of the states."""
    rule, forced = runs.rule, runs.general
    if rule.needs.scalar or rule.needs.autonomous or not runs.loses_order(forced):
        return None
    with suppress(*SOLVER_FAILURES):
        cause = _classify(rule)
        if cause and runs.keeps_order(forced.with_time_as_state()):
            return cause
    return None


def _classify(rule: StepFunction) -> Cause | None:
    """Tell which of the two ways in which t enters a step is at fault."""
    times = _stage_times(rule)
    if times == "wrong":
        return Cause("stage-times", sentences.wrong_stage_times())
    if times == "unclear":
        return None
    actual, needed = _dfdt_terms(rule)
    if not abs(needed) > SAME_TERM_TOLERANCE:
        return None
    ratio = actual / needed
    if abs(ratio) < SAME_TERM_TOLERANCE:
        return Cause("missing-dfdt", sentences.missing_dfdt())
    if abs(ratio - 1) < SAME_TERM_TOLERANCE:
        return (
            Cause("stage-times", sentences.mistimed_jacobian())
            if _mistimes_jacobian(rule)
            else None
        )
    factors: dict[sentences.DfdtSlip, float] = {
        "sign": -1,
        "lacks-h": 1 / PROBE_STEP,
        "extra-h": PROBE_STEP,
    }
    slips = (
        slip for slip, factor in factors.items() if abs(ratio / factor - 1) < SAME_TERM_TOLERANCE
    )
    return Cause("wrong-dfdt", sentences.wrong_dfdt(next(slips, None)))


def _stage_times(rule: StepFunction) -> Literal["right", "wrong", "unclear"]:
    """Hold the time that f is given against a state that is a clock.

    An iteration's first guesses may have any clock, so the times are wrong only if the square of
    the difference reaches the result.
    """
    gaps: list[float] = []

    def f(t: float, y: Floats) -> Floats:
        gaps.append(abs(t - y[0]) / PROBE_STEP)
        return np.array([1, gaps[-1] ** 2 if gaps[-1] > MAX_INCREMENT else 0])

    # With a Jacobian of zero, which is the true one where the times agree, no term hides a gap.
    equations = Equations(f, lambda t, y: np.zeros((2, 2)), lambda t, y: np.zeros(2))
    rows = rule.march(equations, START, np.array([START, 0]), PROBE_STEP, PROBE_STEPS)[1]
    if max(gaps, default=0) <= MAX_INCREMENT:
        return "right"
    return "wrong" if abs(rows[-1, 1]) > MAX_INCREMENT**2 / 100 else "unclear"


def _mistimes_jacobian(rule: StepFunction) -> bool:
    """Return whether the solver asks for the Jacobian at its first state, but at another time."""
    times: list[float] = []

    def jacobian(t: float, y: Floats) -> Floats:
        times.append(t)
        return np.zeros((2, 2))

    rule.independent_step(Equations(lambda t, y: 0 * y, jacobian), START, np.ones(2), PROBE_STEP)
    return bool(times) and START not in times


def _dfdt_terms(rule: StepFunction) -> tuple[float, float]:
    """Return what ∂f/∂t adds to a step, and what it adds once the time is one of the states.

    The forcing has a slope at the start of the step, and is zero at every stage.
    """

    def slope(t: float, y: float) -> float:
        elapsed = (t - START) / PROBE_STEP
        forcing = elapsed if abs(elapsed) < 4 * MAX_INCREMENT else 0
        return (forcing - 3 * (y - 1)) / PROBE_STEP

    def step(f: Equations) -> float:
        end = rule.independent_step(f, START, np.array([START, 1]), PROBE_STEP)
        return float(end[1] - 1)

    dfdt = np.array([0, PROBE_STEP**-2])
    with_t = Equations(lambda t, y: np.array([1, slope(t, y[1])]), dfdt=lambda t, y: dfdt.copy())
    with_clock = Equations(lambda t, y: np.array([1, slope(*y)]))
    return step(with_t), step(with_clock)
