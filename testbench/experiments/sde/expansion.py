"""Compares one step of a solver with the Itô–Taylor expansion, power by power in h.

A term c·h^k in the error of a step leaves strong order k − ½ if its mean is zero, and k − 1 if it
is not. Such a term in a moment of the step leaves weak order k − 1. A small c hides under the next
term in any affordable run, but extrapolation to h = 0 at fixed dW/√h lays it bare.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.experiments.sde import draws
from testbench.experiments.sde.taylor import (
    Increments,
    Start,
    coefficients,
    quadrature,
    sparse_quadrature,
    taylor_move,
)
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.solvers.sde.paths import Paths, draw_paths
from testbench.usercode.stochastic.solver import UserSolver, without_noise

Part = Literal["scatter", "mean", "moments"]
"""What is taken of a term: its standard deviation or its mean, or its effect on the moments."""

STARTS: Sequence[Start] = (
    (0.71875, (-0.6, 1.1, 0.4)),
    (2.28125, (1.4, -0.7, -1.2)),
    (4.5, (0.3, 0.5, 1.7)),
    (0.0, (-1.9,)),
    (1.5, (2.6,)),
    (12.25, (-1.3,)),
)
"""On the scalar problem, f, g and their derivatives take both signs among these starts.

The times are exact in binary, so that a loop finds the same step from their differences.
"""
MIN_TERM = 5e-4
"""A smaller coefficient is let pass, since a sound finite difference may leave one."""
STEADY = 0.1
"""Estimates of a real coefficient agree to this fraction. A higher term halves between them."""
FINEST_STEP = {0: 2.0**-20, 0.5: 2.0**-20, 1: 2.0**-20, 1.5: 2.0**-16, 2: 2.0**-14, 2.5: 2.0**-12}
"""The finest step for each power, at which the term stays far above round-off."""
FINEST_STEP_IN_RUN = 2.0**-24
"""In a run of several steps they are finer, so that the whole run is short."""
HALF_RUNS = (8, 14)
"""Half the steps of the runs that find and that confirm a term. A start-up's trace would differ."""
SHORT_HALF_RUNS = (4, 6)
"""The same for runs with independent steps, whose outcomes grow as the square of the steps."""
LEAD_IN = 4
"""On uneven times, the step before the one that is compared is this many times as long."""
TO_ZERO = np.array([1, -6, 8]) / 3
"""These weights extrapolate from the steps 16h, 4h and h, removing the terms in √h and h."""
NODES = (4, 7)
"""The rules that find and that confirm a term. They disagree on a step that is not smooth in dW."""
SAMPLES = {"batched": 4096, "single": 256}
"""So many steps are averaged for a solver that draws its own noise."""
FEW_OUTCOMES = 8
"""A random term does not take the same value on this many outcomes of the noise."""
SAME_STATE = 1e-8
"""A run that is restarted agrees with the whole run to this, even if it iterates to a tolerance."""
MAX_MOMENT = 5
"""The moments up to this one decide weak order 2."""
MIXES = np.array([[0.6, -0.5, 0.4], [0.3, 0.7, 0.5], [-0.5, 0.2, 0.7]])
"""The moments of these sums of a system's states stand for its mixed moments."""


class Term(NamedTuple):
    """A term in h to some power, which the error of a step should not have."""

    part: Part
    power: float
    start: Start
    row: int
    """The state that has the term or, for moments, the row of `_moments`."""
    size: float


def order_left(part: Part, power: float) -> float:
    """Return the highest order that a solver can have, if its steps have such a term."""
    return max(0, power - (0.5 if part == "scatter" else 1))


@dataclass(frozen=True, eq=False)
class Steps:
    """Single steps of a solver on one case, with the same dW/√h at every h."""

    solver: UserSolver
    case: SdeCase
    confirming: bool = False
    """Whether these are the other steps and increments, on which a suspected term must recur."""
    _moves: dict[tuple[Start, float], tuple[Floats, Floats]] = field(
        default_factory=dict, init=False
    )
    steadiness: ClassVar[float] = STEADY
    """The fraction to which all estimates of a term must agree."""
    refinement: ClassVar[float] = 0.5
    """The steps that confirm a term are this fraction of those that find it."""

    @property
    def starts(self) -> list[Start]:
        """The times and the states from which the steps are taken."""
        count = len(self.case.states)
        return [(t, y[:count]) for t, y in STARTS if len(y) >= count]

    @cached_property
    def increments(self) -> Increments:
        """The outcomes of the noise on which the steps are taken."""
        solver, case = self.solver, self.case
        if solver.draws_own_noise:
            count = SAMPLES["single" if solver.paths_per_call(case) == 1 else "batched"]
            return Increments.plain(draws.drawn_increments(solver, case, count, self.confirming))
        nodes = NODES[self.confirming]
        return quadrature(len(case.noises), nodes, solver.takes_integrals, solver.takes_areas)

    def can_test(self, part: Part, power: float, order: float) -> bool:
        """Return whether such a term in these steps would rule out the order."""
        return order_left(part, power) < order

    def _run(self, start: Start, paths: Paths) -> Floats:
        """Return how far the solver moves the states."""
        t, y = start[0], np.array(start[1])
        if self.solver.draws_own_noise:
            noises = len(self.case.noises)
            paths = draws.seeding_paths(paths.h, noises, paths.count, self.confirming)
        equation = replace(self.solver.equation(self.case), start=t, initial=y)
        return self.solver.solve_like(self.case, equation, paths).ends - y[:, None]

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        """Return how far a step of the solver moves the states, and how far the expansion does."""
        paths = self.increments.over(h)
        return self._run(start, paths), taylor_move(self.case, start, paths)

    def _finest_step(self, power: float) -> float:
        return FINEST_STEP[power]

    def coefficients(self, part: Part, power: float, start: Start) -> Floats:
        """Return two estimates of the error's coefficient of h^power, on each outcome."""
        finest = self._finest_step(power) * (self.refinement if self.confirming else 1)
        scaled = []
        for h in finest * 4.0 ** np.arange(3, -1, -1):
            if (start, h) not in self._moves:
                self._moves[start, h] = self._move(start, h)
            found, right = self._moves[start, h]
            error = _moments(found) - _moments(right) if part == "moments" else found - right
            scaled.append(error / h**power)
        return np.array([np.tensordot(TO_ZERO, scaled[i : i + 3], 1) for i in range(2)])

    def _sizes(self, part: Part, power: float, start: Start) -> tuple[Floats, Floats]:
        """Return two estimates of a term in each row, and the allowance for sampling."""
        values, weights = self.coefficients(part, power, start), self.increments.weights
        if weights is None:
            if not np.isfinite(values).all() or not np.isfinite(self.increments.w).all():
                return np.full(values.shape[:2], np.nan), np.zeros(values.shape[1])
            means, errors = draws.controlled_mean(np.vstack([*values]), self.increments.w)
            return means.reshape(2, -1), draws.SIGNIFICANT * errors.reshape(2, -1).max(axis=0)
        sizes = values @ weights
        if part == "scatter":
            sizes = np.sqrt((values - sizes[..., None]) ** 2 @ weights)
        return sizes, np.zeros(values.shape[1])

    @cached_property
    def _others(self) -> "Steps":
        return replace(self, confirming=True)

    def term(self, part: Part, power: float, start: Start) -> Term | None:
        """Return a term that is steady as h falls, and recurs at other steps and increments."""
        (coarse, fine), noise = self._sizes(part, power, start)
        leeway = self.steadiness * np.abs(fine)
        is_real = (np.abs(fine) > np.maximum(MIN_TERM, noise)) & (np.abs(coarse - fine) < leeway)
        if not is_real.any():
            return None
        again, noise = self._others._sizes(part, power, start)
        is_real &= ((np.abs(again - fine) < leeway + noise) & (np.abs(again) > noise)).all(axis=0)
        if not is_real.any():
            return None
        row = int(is_real.argmax())
        return Term(part, power, start, row, float(fine[row]))

    def wrong_terms(self, sense: Sense, order: float) -> list[Term]:
        """Return the terms of the lowest power that rule out an order, each where it is largest."""
        parts: tuple[Part, ...] = ("scatter", "mean") if sense == "strong" else ("moments",)
        for power in FINEST_STEP:
            found = []
            for part in parts:
                if self.can_test(part, power, order):
                    terms = [x for start in self.starts if (x := self.term(part, power, start))]
                    found += sorted(terms, key=lambda term: (term.row, -abs(term.size)))[:1]
            if found:
                return found
        return []


class StepsInRun(Steps):
    """The mean step in the second half of a run, for a method that remembers earlier steps.

    Whatever the start of the run does is the same at its middle and its end, and so cancels.
    """

    @cached_property
    def increments(self) -> Increments:
        return quadrature(len(self.case.noises), NODES[self.confirming], False, False)

    def can_test(self, part: Part, power: float, order: float) -> bool:
        # Equal increments give no true mean, so only what must vanish on every path is tested.
        return part != "moments" and power <= min(1, order)

    def _finest_step(self, power: float) -> float:
        return FINEST_STEP_IN_RUN

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        half = HALF_RUNS[self.confirming]
        found, right = [], []
        for steps in (half, 2 * half):
            found.append(self._run(start, self.increments.over(h, steps)))
            as_one = Increments.plain(steps**0.5 * self.increments.w).over(steps * h)
            right.append(taylor_move(self.case, start, as_one))
        return (found[1] - found[0]) / half, (right[1] - right[0]) / half


class IntegralInRun(StepsInRun):
    """What the integral dZ adds to the mean step of a run, while the increments are zero.

    No run on a problem whose solution is a function of t and W can show this term, for it is zero
    there.
    """

    @cached_property
    def increments(self) -> Increments:
        bridge = np.array([[-1, 1]]) / 12**0.5
        return replace(Increments.plain(0 * bridge, np.full(2, 0.5)), bridge=bridge)

    def can_test(self, part: Part, power: float, order: float) -> bool:
        return (part, power) == ("scatter", 1.5) and order_left(part, power) < order

    def _finest_step(self, power: float) -> float:
        return FINEST_STEP[1]

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        half = HALF_RUNS[self.confirming]
        middle, end = (self._run(start, self.increments.over(h, n)) for n in (half, 2 * half))
        return (end - middle) / half, taylor_move(self.case, start, self.increments.over(h))


class MeanInRun(StepsInRun):
    """The term in h² of the mean step in the second half of a run whose steps are independent.

    Equal increments can't show a step that is given the integral of its neighbour.
    """

    @property
    def starts(self) -> list[Start]:
        return super().starts[:2]

    @cached_property
    def increments(self) -> Increments:
        return Increments.plain(np.zeros((1, 1)), np.ones(1))  # `_move` gives only the mean.

    def can_test(self, part: Part, power: float, order: float) -> bool:
        return (part, power) == ("mean", 2) and order_left(part, power) < order

    def _finest_step(self, power: float) -> float:
        return FINEST_STEP[1.5]

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        half, found, right = SHORT_HALF_RUNS[self.confirming], [], []
        terms = coefficients(self.case, start)
        for steps in (half, 2 * half):
            rule = sparse_quadrature(steps)
            assert rule.weights is not None
            found.append(self._run(start, rule.in_turn(h)) @ rule.weights)
            right.append(terms[None,] * steps * h + terms[None, None] * (steps * h) ** 2 / 2)
        return (found[1] - found[0])[:, None] / half, (right[1] - right[0])[:, None] / half


class UnevenSteps(Steps):
    """A loop's step after a longer one without noise, of which it must keep no h or √h."""

    def can_test(self, part: Part, power: float, order: float) -> bool:
        # Higher terms of the first step may depend on the whole grid, but they are not random.
        return (power <= 1 or part == "scatter") and super().can_test(part, power, order)

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        t, y = start
        equation = replace(self.solver.equation(self.case), start=t, initial=np.array(y))
        times = h * np.array([0, LEAD_IN, LEAD_IN + 1])
        paths = self.increments.over(h)
        both = paths.after_quiet_step()
        lead_in = replace(equation, uneven_times=times[:2])
        middle = self.solver.solve_alone(lead_in, both.until(1)[:1]).ends
        ends = self.solver.solve_like(self.case, replace(equation, uneven_times=times), both).ends
        return ends - middle, taylor_move(self.case, (t + times[1], tuple(middle[:, 0])), paths)


class ManyNoiseSteps(Steps):
    """Steps on a few outcomes of more noises than a rule of quadrature can afford."""

    @cached_property
    def increments(self) -> Increments:
        (paths,) = draw_paths(0, 1, 1, len(self.case.noises), FEW_OUTCOMES, with_integrals=True)
        assert paths.areas is not None and paths.integrals is not None
        w, weights = paths.increments[0], np.full(FEW_OUTCOMES, 1 / FEW_OUTCOMES)
        return Increments(w, paths.integrals[0] - w / 2, paths.areas[0], weights)

    def can_test(self, part: Part, power: float, order: float) -> bool:
        # So few outcomes give no true mean, but a term that differs among them is random.
        return part == "scatter" and super().can_test(part, power, order)


def _moments(moves: Floats) -> Floats:
    """Return the terms moveⁿ/n! of each state and of some sums of states, lowest power first."""
    rows = np.vstack([moves, MIXES @ moves]) if len(moves) > 1 else moves
    powers = [rows]
    for n in range(2, MAX_MOMENT + 1):
        powers.append(powers[-1] * rows / n)
    return np.vstack(powers)


def moment_of(term: Term, states: int) -> tuple[int, float]:
    """Return which moment of the step a term is in, and its coefficient there."""
    degree = 1 + term.row // (states + len(MIXES) if states > 1 else 1)
    return degree, term.size * math.factorial(degree)


def is_one_step_method(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether a run is its steps one after another.

    Only then does one step bound the order. A multistep method may start with a rougher step.
    """
    equation = solver.equation(case)
    if solver.draws_own_noise:
        if not draws.draws_afresh(solver, case):
            return False
        equation = without_noise(equation)
    steps = HALF_RUNS[0] + 1  # The run outlasts any start-up that `StepsInRun` allows for.
    (path,) = draw_paths(0, steps / 16, steps, len(case.noises), 1, with_integrals=True)
    assert path.areas is not None and path.integrals is not None
    whole = solver.solve_alone(equation, path)
    for n in range(path.steps):
        step = Paths(path.h, *(x[n : n + 1] for x in (path.increments, path.areas, path.integrals)))
        end = solver.solve_alone(equation, step).ends[:, 0]
        equation = replace(equation, start=equation.start + path.h, initial=end)
    return bool(np.abs(end - whole.ends[:, 0]).max() < SAME_STATE)
