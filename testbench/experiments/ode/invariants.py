"""The part of an invariant's change that the solver is to blame for.

If the equations conserve the invariant, that is all of its change but the jumps at resets, and no
reference is needed: this holds for chaotic cases and runs of any length. If they don't (damping,
forcing), the change that it has along the reference is physical, and is taken off.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, round_off
from testbench.analysis.oscillation import OscillationError, oscillation_error, turning_points
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.contracts import MODEL_PRECISION_FLOOR, ROUND_OFF, SINGLE_PRECISION_FLOOR, Deviation
from testbench.experiments.ode.jumps import find_jumps
from testbench.expressions import calculus
from testbench.expressions.graph import ONE, symbols
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.results.findings import Why
from testbench.results.records import Jump
from testbench.sentences import floors as floor_sentences
from testbench.sentences import invariants as invariant_sentences
from testbench.sentences.dae import is_constraint
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

MIN_START_FRACTION = 1e-3
"""A starting value below this fraction of its terms is no scale to measure drift against."""
MAX_REFERENCE_FLOOR = 1e-6
"""With a higher floor, taking off the physics would add more error than most methods drift."""
MIN_JUMPS_FOR_DRIFT = 12
"""From this many jumps on, the errors of the steps across them add up to a drift."""
SOLVER_DIGITS = Why("too-few-digits", floor_sentences.solver_digits())


class InvariantQuantity(ABC):
    """One of a case's invariants, with what the true solution shows about it."""

    def __init__(self, case: OdeCase, name: str) -> None:
        self.case, self.name = case, name
        self.formula = case.invariants[name]
        t, y = reference_for(case).nodes(256)
        start = abs(float(case.values([self.formula], case.span[0], case.initial)[0]))
        terms = self._size_and_round_off(t, y)
        self.size, self.sensitivity = np.nan_to_num(terms, posinf=0).max(axis=1).tolist()
        self.scale_is_start = start > MIN_START_FRACTION * self.size
        """Whether the scale is the starting value, and not the size of the terms."""
        self.scale = start if self.scale_is_start else self.size or 1.0
        self.conserved = self._is_kept_by_dae(t, y) if case.dae else self._is_conserved(t, y)
        """Whether the equations conserve the quantity between events."""

    @abstractmethod
    def _size_and_round_off(self, t: Floats, y: Floats) -> Floats:
        """Return two rows: the size if nothing cancelled, and the round-off in machine epsilons."""

    @abstractmethod
    def _is_conserved(self, t: Floats, y: Floats) -> bool:
        """Return whether the equations conserve the quantity, given points of the reference."""

    @property
    def polynomial_degree(self) -> int | None:
        """The degree in the states, if the quantity is known to be quadratic at most, without t."""
        return None

    @property
    def is_hamiltonian(self) -> bool:
        """Whether this is known to be Σ m·v²/2 plus a function of the positions, with all m > 0."""
        return False

    @property
    def own_rounding(self) -> float:
        """The machine epsilon with which the quantity is computed, or 0 for a double's."""
        return 0

    def _is_kept_by_dae(self, t: Floats, y: Floats) -> bool:
        """Return whether the reference keeps it, since that may hold only on the constraints."""
        error = max(reference_for(self.case).error or 0, round_off(len(t)))
        is_constant = np.ptp(self.at(t, y)) <= 10 * self.sensitivity * error
        return self.name in self.case.constraints or bool(is_constant)

    def at(self, t: Floats, y: Floats) -> Floats:
        return self.case.values([self.formula], t, y)[0]

    def _needs_reference(self, run: Solution) -> bool:
        """Return whether a physical change must be taken off.

        That includes resets in a table, which has no events and need not show both sides of one.
        """
        return not (self.conserved and (run.events or not run.segments[-1]))

    def _true_states(self, run: Solution) -> Floats:
        return run.y - reference_for(self.case.ending_at(run.until)).curve.differences(run)

    def drift(self, run: Solution, values: Floats | None = None) -> Floats:
        """Return the drift at each of the run's times, with any jumps still in it."""
        values = self.at(run.t, run.y) if values is None else values
        if self._needs_reference(run):
            return values - self.at(run.t, self._true_states(run))
        return np.append(0, np.cumsum(_changes_between_resets(run, values)))

    def _jumps(self, run: Solution, y: Floats, values: Floats, noise: float) -> Floats:
        """Return how much the invariant jumps in each step along these states.

        Where a force is cut off too, the step across has an error that belongs with the jump. That
        error is counted in the jump, unless there are so many that they add up to a drift.
        """
        changes = _changes_between_resets(run, values)
        jumps = find_jumps(self.at, run.t, y, changes, noise)
        if np.count_nonzero(jumps) >= MIN_JUMPS_FOR_DRIFT:
            return jumps
        return np.where(jumps, changes, 0)

    def deviation(self, rounding_of: Callable[[Solution], float], run: Solution) -> Deviation:
        """Return the run's drift, less any jumps, for as long as the invariant is finite."""
        values = self.at(run.t, run.y)
        rounding = rounding_of(run)
        usable = np.abs(values) < 1e300
        count = len(values) if usable.all() else max(1, int(usable.argmin()))
        noise = round_off(run.steps) * self.size
        noise += self.sensitivity * self._accumulated_rounding(run, rounding)
        with np.errstate(all="ignore"):
            if run.completed:
                jumps = self._jumps(run, run.y, values, noise)
            else:
                jumps = np.zeros(len(values) - 1)
            drift = self.drift(run, values) - np.append(0, np.cumsum(jumps))
            if self._needs_reference(run):
                reference = reference_for(self.case.ending_at(run.until))
                if jumps.any():  # the true solution has them too, though perhaps a step apart
                    true = self._true_states(run)
                    drift[1:] += np.cumsum(self._jumps(run, true, self.at(run.t, true), noise))
                if reference.floor > MAX_REFERENCE_FLOOR or reference.chaotic:
                    drift *= np.nan
                noise += self.sensitivity * (reference.error or 0)
            physical_change = float(values[count - 1] - values[0] - drift[count - 1] - jumps.sum())
            relative_drift = drift[:count] / self.scale
        notes = [is_constraint(self.name)] if self.name in self.case.constraints else []
        if run.completed and abs(physical_change) > 10 * noise:
            notes.append(invariant_sentences.physical_change(physical_change / self.scale))
        return Deviation(
            run.t[:count],
            relative_drift,
            noise / self.scale,
            self.scale,
            invariant_sentences.scale_name(self.scale, self.scale_is_start),
            notes,
            cycles=self._count_cycles(run),
            oscillation=self._oscillation_error(run),
            floored_by=self._cause_of_noise(rounding),
            jumps=[
                Jump(float(run.t[i + 1]), float(jumps[i] / self.scale))
                for i in np.flatnonzero(jumps)
            ],
        )

    def _accumulated_rounding(self, run: Solution, rounding: float) -> float:
        """Return the relative error that rounding leaves in the states, given that of each value.

        Printed digits are lost once. A solver's arithmetic rounds the states at every step, and a
        model's rounds only what each step adds to them.
        """
        model = self.case.equations.coarse_rounding
        per_step = SINGLE_EPSILON if rounding == SINGLE_EPSILON else EPSILON
        if model:
            step = np.ptp(run.t) / max(run.steps, 1) / reference_for(self.case).time_scale
            per_step = max(per_step, model * min(1, step))
        return max(per_step * math.sqrt(run.steps), 4 * max(rounding, model, self.own_rounding))

    def _cause_of_noise(self, rounding: float) -> Why:
        """Return what hides a small deviation, given the rounding of the run's states."""
        if rounding > 100 * EPSILON and rounding != SINGLE_EPSILON:
            return SOLVER_DIGITS
        if rounding == SINGLE_EPSILON or self.own_rounding:
            return SINGLE_PRECISION_FLOOR
        return MODEL_PRECISION_FLOOR if self.case.equations.coarse_rounding else ROUND_OFF

    def _count_cycles(self, run: Solution) -> float:
        """Return the cycles of the slowest state that varies, so 0 if a position never turns."""
        if run.status != "finished":
            return math.inf  # a longer run would end in the same place
        turns = [len(turning_points(row)) for row in run.y if np.ptp(row) > 0]
        return min(turns, default=0) / 2

    def _oscillation_error(self, run: Solution) -> OscillationError | None:
        """Return the errors in amplitude and phase, for a case with two states and no resets."""
        reference = reference_for(self.case)
        if len(run.y) != 2 or run.segments[-1] or not run.completed:
            return None
        if reference.floor > MAX_REFERENCE_FLOOR:
            return None
        # Over a long run the phase error may wrap, and the first stretch tells the rate as well.
        early = np.abs(run.t - run.t[0]) <= self.case.duration
        return oscillation_error(run.t[early], run.y[:, early], reference.curve.at(run.t[early]))


def _changes_between_resets(run: Solution, values: Floats) -> Floats:
    """Return the change in `values` over each step, with 0 across a reset."""
    return np.where(np.diff(run.segments), 0, np.diff(values))


class _FormulaInvariant(InvariantQuantity):
    """An invariant that is given as a formula, which can be differentiated."""

    case: FormulaCase

    def _size_and_round_off(self, t: Floats, y: Floats) -> Floats:
        formula = self.formula
        return self.case.values([calculus.magnitude(formula), calculus.round_off(formula)], t, y)

    def _is_conserved(self, t: Floats, y: Floats) -> bool:
        """Return whether the time derivative is only round-off at random points near the path."""
        case = self.case
        scale = reference_for(case).numerical.scale
        offsets = np.random.default_rng(0).normal(size=y.shape) * scale[:, None]
        rate = case.equations.rates([self.formula])[0]
        rates, noise = case.values([rate, calculus.round_off(rate)], t, y + 1e-3 * offsets)
        return not np.any(np.abs(rates) > 100 * EPSILON * noise)

    @cached_property
    def polynomial_degree(self) -> int | None:
        states, formulas = {*self.case.states}, [self.formula]
        if "t" in symbols(formulas):
            return None
        for degree in range(3):
            if not symbols(formulas) & states:
                return degree
            formulas = calculus.differentiate(formulas, self.case.equations.tangents)
        return None if symbols(formulas) & {"t", *states} else 2

    @cached_property
    def is_hamiltonian(self) -> bool:
        case = self.case
        velocities = list(case.equations.velocity_of.values())
        if 2 * len(velocities) != len(case.states) or "t" in symbols([self.formula]):
            return False
        reference = reference_for(case)
        t, y = reference.nodes(16)
        y = y + np.random.default_rng(0).random(y.shape) * reference.numerical.scale[:, None]
        momenta = [
            calculus.differentiate([self.formula], {case.states[i]: ONE})[0] for i in velocities
        ]
        masses = case.values(momenta, t, y) / y[velocities]
        return bool((masses > 0).all() and np.allclose(masses, masses[:, :1], rtol=1e-8, atol=0))


class _FunctionInvariant(InvariantQuantity):
    """An invariant that is a Python function. Its form is unknown, so theory promises nothing."""

    case: FunctionCase

    @cached_property
    def own_rounding(self) -> float:
        case = self.case
        return self.formula.result_epsilon(case.span[0], case.initial, case.equations.args)

    def _size_and_round_off(self, t: Floats, y: Floats) -> Floats:
        values = self.case.values([self.formula], t, y)
        not_finite = np.flatnonzero(~np.isfinite(values[0]))
        if len(not_finite):
            first = not_finite[0]
            if fault := self.formula.fault(float(t[first]), y[:, first], self.case.equations.args):
                raise InputError(f"{self.case.name}: {fault.message}")
        noise = self.case.noise([self.formula], t, y)
        # A relative change in the states changes a quadratic term by twice as much.
        return np.vstack([np.maximum(np.abs(values), (noise - np.abs(values)) / 2), noise])

    def _is_conserved(self, t: Floats, y: Floats) -> bool:
        """Return whether the reference keeps it to within what its steps' errors add up to."""
        solved = reference_for(self.case).numerical
        steps_error = solved.rtol * (100 + solved.solution.steps)
        allowed = self.sensitivity * (steps_error + 4 * self.own_rounding)
        if np.ptp(self.at(t, y)) <= allowed:
            return True
        # The solve's steps crowd round a jump, so that nothing else changes across it.
        t, y = solved.solution.t, solved.solution.y
        changes = np.diff(self.at(t, y))
        with np.errstate(all="ignore"):
            jumps = find_jumps(self.at, t, y, changes, allowed)
        return bool(jumps.any() and np.ptp(np.cumsum(np.where(jumps, 0, changes))) <= allowed)


def invariant_quantity(case: OdeCase, name: str) -> InvariantQuantity:
    """Return the case's invariant of this name."""
    if isinstance(case, FunctionCase):
        return _FunctionInvariant(case, name)
    return _FormulaInvariant(case, name)
