"""The part of an invariant's change that the solver is to blame for.

If the equations conserve it, that is all of its change but the jumps at resets, and no reference is
needed: this holds for chaotic cases and runs of any length. If they don't (damping, forcing), the
change that it has along the reference is physical, and is taken off.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from testbench.analysis.floor import EPSILON, round_off
from testbench.analysis.oscillation import OscillationError, oscillation_error, turning_points
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.contracts import ROUND_OFF, Deviation
from testbench.experiments.ode.jumps import jumps_in
from testbench.expressions import calculus
from testbench.expressions.graph import ONE, symbols
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.results.findings import Why
from testbench.results.records import Jump
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

NEAR_ZERO = 1e-3
"""A starting value below this fraction of its terms is no scale to measure drift against."""
GOOD_REFERENCE = 1e-6
"""With a higher floor, taking off the physics would add more than most methods drift."""
MANY_JUMPS = 12
DIGITS = Why("too-few-digits", "hidden by the digits that it prints or computes with")


class Quantity(ABC):
    """An invariant, with what the true solution of `case` shows about it."""

    def __init__(self, case: OdeCase, formula: Any) -> None:
        self.case, self.formula = case, formula
        t, y = reference_for(case).nodes(256)
        start = abs(float(case.values([formula], case.span[0], case.initial)[0]))
        terms = self._terms(t, y)
        self.size, self.sensitivity = np.nan_to_num(terms, posinf=0).max(axis=1).tolist()
        self.from_start = start > NEAR_ZERO * self.size
        """Whether the scale is the starting value, and not the size of the terms."""
        self.scale = start if self.from_start else self.size or 1.0
        self.conserved = self._is_conserved(t, y)
        """Between events, by the equations."""

    @abstractmethod
    def _terms(self, t: Floats, y: Floats) -> Floats:
        """Two rows: its size if nothing cancelled, and its round-off in machine epsilons."""

    @abstractmethod
    def _is_conserved(self, t: Floats, y: Floats) -> bool: ...

    @property
    def degree(self) -> float:
        """As a polynomial in the states, if that is known to be 2 or less and it is free of t."""
        return 3

    @property
    def hamiltonian(self) -> bool:
        """Whether it is known to be Σ m·v²/2 and a function of the positions, with every m > 0."""
        return False

    def at(self, t: Floats, y: Floats) -> Floats:
        return self.case.values([self.formula], t, y)[0]

    def _needs_reference(self, run: Solution) -> bool:
        """A table has no events, and need not show both sides of a reset."""
        return not (self.conserved and (run.events or not run.arcs[-1]))

    def _true_states(self, run: Solution) -> Floats:
        return run.y - reference_for(self.case.ending_at(run.until)).curve.differences(run)

    def drift(self, run: Solution, values: Floats | None = None) -> Floats:
        """At each of the run's times, with any jumps still in it."""
        values = self.at(run.t, run.y) if values is None else values
        if self._needs_reference(run):
            return values - self.at(run.t, self._true_states(run))
        return np.append(0, np.cumsum(np.where(np.diff(run.arcs), 0, np.diff(values))))

    def _jumps(self, run: Solution, y: Floats, values: Floats, noise: float) -> Floats:
        """For each step along these states, how much the invariant jumps in it.

        Where a force is cut off too, the step across has an error that is of a piece with the jump.
        It goes with the jump, unless there are so many that those errors add up to a drift.
        """
        changes = np.where(np.diff(run.arcs), 0, np.diff(values))
        jumps = jumps_in(self.at, run.t, y, changes, noise)
        return jumps if np.count_nonzero(jumps) >= MANY_JUMPS else np.where(jumps, changes, 0)

    def deviation(self, rounding_of: Callable[[Solution], float], run: Solution) -> Deviation:
        values, rounding = self.at(run.t, run.y), rounding_of(run)
        usable = np.abs(values) < 1e300
        count = len(values) if usable.all() else max(1, int(usable.argmin()))
        noise = round_off(run.steps) * self.size
        noise += self.sensitivity * max(EPSILON * math.sqrt(run.steps), 4 * rounding)
        with np.errstate(all="ignore"):
            jumps = self._jumps(run, run.y, values, noise) * run.completed
            drift = self.drift(run, values) - np.append(0, np.cumsum(jumps))
            if self._needs_reference(run):
                reference = reference_for(self.case.ending_at(run.until))
                if jumps.any():  # the true solution has them too, though perhaps a step apart
                    true = self._true_states(run)
                    drift[1:] += np.cumsum(self._jumps(run, true, self.at(run.t, true), noise))
                if reference.floor > GOOD_REFERENCE or reference.chaotic:
                    drift *= np.nan
                noise += self.sensitivity * (reference.error or 0)
            physical = float(values[count - 1] - values[0] - drift[count - 1] - jumps.sum())
            values = drift[:count] / self.scale
        taken_off = f"A physical change of {physical / self.scale:+.3g} is taken off first."
        return Deviation(
            run.t[:count],
            values,
            noise / self.scale,
            self.scale,
            "its starting value" if self.from_start else f"the size of its terms, {self.scale:.4g}",
            [taken_off] * (abs(physical) > 10 * noise and run.completed),
            self._cycles(run),
            self._oscillation(run),
            DIGITS if rounding > 100 * EPSILON else ROUND_OFF,
            [
                Jump(float(run.t[i + 1]), float(jumps[i] / self.scale))
                for i in np.flatnonzero(jumps)
            ],
        )

    def _cycles(self, run: Solution) -> float:
        """Of the slowest state that turns at all; none if a position goes on for ever."""
        if run.status != "finished":
            return math.inf  # a longer run would end in the same place
        turns = [len(turning_points(row)) for row in run.y if np.ptp(row) > 0]
        return min(turns, default=0) / 2

    def _oscillation(self, run: Solution) -> OscillationError | None:
        reference = reference_for(self.case)
        if len(run.y) != 2 or run.arcs[-1] or not run.completed or reference.floor > GOOD_REFERENCE:
            return None
        # Over a long run the phase error may wrap, and the first stretch tells the rate as well.
        early = np.abs(run.t - run.t[0]) <= self.case.duration
        return oscillation_error(run.t[early], run.y[:, early], reference.curve.at(run.t[early]))


class _Formula(Quantity):
    case: FormulaCase

    def _terms(self, t: Floats, y: Floats) -> Floats:
        formula = self.formula
        return self.case.values([calculus.magnitude(formula), calculus.round_off(formula)], t, y)

    def _is_conserved(self, t: Floats, y: Floats) -> bool:
        case, scale = self.case, reference_for(self.case).solved.scale
        shake = np.random.default_rng(0).normal(size=y.shape) * scale[:, None]
        rate = case.equations.rates([self.formula])[0]
        rates, noise = case.values([rate, calculus.round_off(rate)], t, y + 1e-3 * shake)
        return not np.any(np.abs(rates) > 100 * EPSILON * noise)

    @cached_property
    def degree(self) -> float:
        states, formulas = self.case.states, [self.formula]
        for degree in range(3 * ("t" not in symbols(formulas))):
            if not symbols(formulas) & {*states}:
                return degree
            formulas = calculus.differentiate(formulas, self.case.equations.tangents)
        return 3 if symbols(formulas) & {"t", *states} else 2

    @cached_property
    def hamiltonian(self) -> bool:
        case, pairs = self.case, self.case.equations.velocity_of
        if 2 * len(pairs) != len(case.states) or "t" in symbols([self.formula]):
            return False
        t, y = reference_for(case).nodes(16)
        y = y + np.random.default_rng(0).random(y.shape) * reference_for(case).solved.scale[:, None]
        momenta = [
            calculus.differentiate([self.formula], {case.states[i]: ONE})[0] for i in pairs.values()
        ]
        masses = case.values(momenta, t, y) / y[list(pairs.values())]
        return bool((masses > 0).all() and np.allclose(masses, masses[:, :1], rtol=1e-8, atol=0))


class _Function(Quantity):
    """Nothing is known of its form, so theory promises nothing for it."""

    case: FunctionCase

    def _terms(self, t: Floats, y: Floats) -> Floats:
        values = self.case.values([self.formula], t, y)
        for i in np.flatnonzero(~np.isfinite(values[0]))[:1]:
            if fault := self.formula.fault(float(t[i]), y[:, i], self.case.equations.args):
                raise InputError(f"{self.case.name}: {fault.words}")
        noise = self.case.noise([self.formula], t, y)
        # A quadratic term answers a shake with twice its size.
        return np.vstack([np.maximum(np.abs(values), (noise - np.abs(values)) / 2), noise])

    def _is_conserved(self, t: Floats, y: Floats) -> bool:
        """Along the reference, to within what that solve's steps could add up to."""
        solved = reference_for(self.case).solved
        allowed = self.sensitivity * solved.rtol * (100 + solved.solution.steps)
        values = self.at(t, y)
        if np.ptp(values) <= allowed:
            return True
        # The solve's steps crowd round a jump, so that nothing else changes across it.
        t, y = solved.solution.t, solved.solution.y
        changes = np.diff(self.at(t, y))
        with np.errstate(all="ignore"):
            jumps = jumps_in(self.at, t, y, changes, allowed)
        return bool(jumps.any() and np.ptp(np.cumsum(np.where(jumps, 0, changes))) <= allowed)


def quantity_of(case: OdeCase, name: str) -> Quantity:
    kind = _Function if isinstance(case, FunctionCase) else _Formula
    return kind(case, case.invariants[name])
