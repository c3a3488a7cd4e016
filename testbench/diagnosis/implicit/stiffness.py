"""What a solver does on stiff problems: its order there, its damping, and whether it can cope."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from testbench.analysis.judge import decide
from testbench.base.arrays import Floats
from testbench.contracts import Sample
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES
from testbench.diagnosis.implicit.jacobians import REMEDIES, entries_that_are_read
from testbench.diagnosis.implicit.order_runs import START, SYSTEM_SIZE, Cause
from testbench.methods.equations import Equations
from testbench.methods.user_rules import StepFunction
from testbench.results.records import Level
from testbench.sentences import implicit as sentences

DAMPING_STIFFNESSES = (1e6, 1e4, 1e2)
"""Values of |λ|·h. A lower one is tried if round-off keeps an iteration from its tolerance."""
MAX_STABLE_FACTOR = 1.001
"""A mode that is multiplied by more than this in a step grows."""
LOST_IN_TOLERANCE = 1e-4
"""Once a mode has fallen to this fraction, an iteration's tolerance may hide its further fall."""
STIFF_RATES = (1e6, 1e4)
"""Values of |λ| for the order, of which the second is again for a solver that refuses the first."""
STIFF_STEP_COUNTS = (6, 8, 12, 16, 24, 32, 48)
"""These steps on a unit span are all far longer than 1/|λ|."""
STIFF_FLOOR = 1e-13
"""On a stiff problem each step forgets the round-off of those before it."""
ITERATION_FLOOR = 1e-8
"""An iteration, or differences of f, may leave errors up to this."""
MEMORY_STEPS = 16
"""A run of this many steps shows a multistep method long after its starter."""
MODES = np.array([-0.1, -5.0, -60.0])
"""These are the values of λ·h in the stiff systems, which are mild enough for any tolerance."""
AMPLITUDE = 0.01
"""Their modes start this small, so that round-off does not keep an iteration from its tolerance."""
COUPLED_SYSTEMS = 8
"""So many systems are tried, since an iteration with a wrong Jacobian converges on some."""
MAX_BOUNDED_SIZE = 2
"""A run on those has stayed bounded if it ends under this many times its start."""
SAME_RUN_TOLERANCE = 1e-3
"""A sound solver's runs agree to this fraction of the start, in any coordinates."""
WRONG_RUN_DISTANCE = 0.03
"""A run that is this fraction of the start from where it should be is wrong."""


def linear_equations(matrix: Floats, jacobian: Floats | None = None) -> Equations:
    """Return y′ = matrix·y. A solver that takes a Jacobian gets `jacobian`, if that is given."""
    given = matrix if jacobian is None else jacobian
    return Equations(lambda t, y: matrix @ y, lambda t, y: given.copy(), lambda t, y: 0 * y)


class Damping(NamedTuple):
    """The factor by which a step multiplies the size of a mode with this |λ|·h."""

    factor: float
    stiffness: float

    @property
    def is_stable(self) -> bool:
        return self.factor <= MAX_STABLE_FACTOR


def measure_damping(rule: StepFunction) -> Damping | None:
    """Return what steps do to a very stiff mode, or None if the solver refuses every one."""
    size = 1 if rule.needs.scalar else 2
    for stiffness in DAMPING_STIFFNESSES:
        f = linear_equations(-stiffness * np.eye(size))
        try:
            if not rule.remembers:
                end = rule.independent_step(f, START, np.ones(size), 1.0)
                return Damping(float(np.nan_to_num(np.abs(end).max(), nan=math.inf)), stiffness)
            rows = rule.march(f, START, np.ones(size), 1.0, MEMORY_STEPS)[1]
        except SOLVER_FAILURES:
            continue
        return Damping(_factor_after_starter(np.abs(rows).max(axis=1)), stiffness)
    return None


def _factor_after_starter(sizes: Floats) -> float:
    """Return the mean factor of a step, from the peak that a starter may have left."""
    if not np.isfinite(sizes).all():
        return math.inf
    if len(sizes) == 2:  # the solver returns only its last state
        return float(sizes[1] ** (1 / MEMORY_STEPS))
    sizes = sizes[1:]
    half = len(sizes) // 2
    sizes = np.maximum.accumulate(sizes[::-1])[::-1] if sizes[-1] <= sizes[:half].max() else sizes
    if not sizes.any():
        return 0
    peak = int(np.flatnonzero(sizes[:half] == sizes[:half].max())[-1])
    fallen = np.flatnonzero(sizes[peak:] < LOST_IN_TOLERANCE * sizes[peak])
    steps = fallen[0] if len(fallen) else len(sizes) - 1 - peak
    return float((sizes[peak + steps] / sizes[peak]) ** (1 / steps))


class StiffOrder(NamedTuple):
    """The result of a ladder on Prothero and Robinson's problem, with this |λ|."""

    order: float | None
    largest_error: float
    rate: float


def measure_stiff_order(rule: StepFunction) -> StiffOrder | None:
    """Return the order on y′ = λ·(y − φ(t)) + φ′(t), or None if the solver can't be run on it."""
    if rule.needs.scalar and rule.needs.autonomous:
        return None
    for rate in STIFF_RATES:
        try:
            samples = [_stiff_sample(rule, rate, steps) for steps in STIFF_STEP_COUNTS]
        except SOLVER_FAILURES:
            continue
        if not all(math.isfinite(sample.error) for sample in samples):
            return None
        judgement = decide(samples, None)
        order = judgement.order if judgement.verdict == "observed" else None
        return StiffOrder(order, max(sample.error for sample in samples), rate)
    return None


def _stiff_sample(rule: StepFunction, rate: float, steps: int) -> Sample:
    """Return the largest error over the later half of a run, where φ is sin 3t."""
    has_clock = not rule.needs.scalar
    reads_clock = rule.needs.autonomous

    def f(t: float, y: Floats) -> Floats:
        time = y[1] if reads_clock else t
        slope = -rate * (y[0] - math.sin(3 * time)) + 3 * math.cos(3 * time)
        return np.array([slope, 1][: len(y)])

    def forcing_slope(t: float) -> float:
        return 3 * rate * math.cos(3 * t) - 9 * math.sin(3 * t)

    def jacobian(t: float, y: Floats) -> Floats:
        by_clock = forcing_slope(y[1]) if reads_clock else 0
        return np.array([[-rate, by_clock], [0, 0]])[: len(y), : len(y)]

    equations = Equations(f, jacobian, lambda t, y: np.array([forcing_slope(t), 0][: len(y)]))
    start = np.array([math.sin(3 * START), START][: 1 + has_clock])
    times, rows = rule.march(equations, START, start, 1 / steps, steps)
    error = float(np.abs(rows[:, 0] - np.sin(3 * times))[len(times) // 2 :].max())
    return Sample(Level(1 / steps, error), STIFF_FLOOR, possible_floor=ITERATION_FLOOR)


@dataclass(frozen=True)
class StiffSystem:
    """A stiff linear system, whose modes are the columns of `basis`."""

    basis: Floats
    modes: Floats = field(default_factory=MODES.copy)

    @property
    def matrix(self) -> Floats:
        return self.basis @ np.diag(self.modes) @ np.linalg.inv(self.basis)

    def end(self, rule: StepFunction, jacobian: Floats | None = None) -> Floats | None:
        """Return each mode's share after a run, or None if the solver refuses it."""
        amplitude = max(AMPLITUDE, (rule.iteration_tolerance or 0) / SAME_RUN_TOLERANCE**2)
        start = amplitude * self.basis.sum(axis=1)
        f = linear_equations(self.matrix, jacobian)
        try:
            rows = rule.march(f, START, start, 1.0, MEMORY_STEPS if rule.remembers else 4)[1]
        except SOLVER_FAILURES:
            return None
        return np.nan_to_num(np.linalg.inv(self.basis) @ rows[-1] / amplitude, nan=math.inf)


@dataclass(frozen=True)
class StiffFailure:
    """A stiff system that a solver can't solve, though it solves a like one."""

    behaviour: str
    is_fault: bool
    """False if the solver only refuses the system, as a sound one with a rough Jacobian may."""
    cause: Cause | None = None


def find_stiff_failure(rule: StepFunction) -> StiffFailure | None:
    """Look for a Jacobian that is wrong, which an iteration hides unless the problem is stiff.

    A sound method treats each mode of a linear system alike, whatever its coordinates.
    """
    if rule.needs.scalar:
        return None
    uncoupled = StiffSystem(np.eye(SYSTEM_SIZE)).end(rule)
    if uncoupled is None or not _is_bounded(uncoupled):
        return _failure_without_coupling(rule, refuses=uncoupled is None)

    def distance(system: StiffSystem, jacobian: Floats | None = None) -> float:
        end = system.end(rule, jacobian)
        return math.inf if end is None else float(np.abs(end - uncoupled).max())

    def are_solved(bases: Iterable[Floats]) -> bool:
        return all(distance(StiffSystem(basis)) < SAME_RUN_TOLERANCE for basis in bases)

    candidates = map(StiffSystem, _coupled_bases())
    systems = [system for system in candidates if distance(system) > WRONG_RUN_DISTANCE][:2]
    if len(systems) < 2:
        return None
    refuses = systems[0].end(rule) is None
    behaviour = sentences.fails_when_coupled(None if refuses else distance(systems[0]))
    if rule.takes_jacobian:
        cause, _ = REMEDIES[0]
        if all(distance(system, system.matrix.T) < SAME_RUN_TOLERANCE for system in systems):
            return StiffFailure(behaviour, True, cause)
        used = entries_that_are_read(rule)
        if used.diagonal().all() and not used.all():
            cause = Cause("incomplete-jacobian", sentences.incomplete_jacobian(used.tolist()))
            return StiffFailure(behaviour, not refuses, cause)
        return StiffFailure(behaviour, not refuses)
    if are_solved(np.linalg.qr(system.basis)[0] for system in systems):
        cause = Cause("transposed-jacobian", sentences.transposes_own_jacobian())
        return StiffFailure(behaviour, True, cause)
    # What is left out of a triangular Jacobian only delays an iteration by a turn or two.
    ones = np.ones((SYSTEM_SIZE, SYSTEM_SIZE))
    if are_solved([np.triu(ones), np.tril(ones)]):
        cause = Cause("incomplete-jacobian", sentences.incomplete_own_jacobian())
        return StiffFailure(behaviour, not refuses, cause)
    return StiffFailure(behaviour, not refuses)


def _coupled_bases() -> list[Floats]:
    """Return sets of modes that are far from orthogonal, and yet well conditioned."""
    random = np.random.default_rng(4)
    shape = 10 * COUPLED_SYSTEMS, SYSTEM_SIZE, SYSTEM_SIZE
    bases = [basis for basis in random.uniform(-1, 1, shape) if 3 < np.linalg.cond(basis) < 10]
    return bases[:COUPLED_SYSTEMS]


def _failure_without_coupling(rule: StepFunction, refuses: bool) -> StiffFailure | None:
    """Tell a wrong diagonal of the Jacobian from a method that is not meant for stiffness."""
    units = np.eye(SYSTEM_SIZE)
    behaviour = sentences.fails_when_uncoupled(refuses)
    systems = [StiffSystem(units, modes=factor * MODES) for factor in (1, 10)]
    if rule.takes_jacobian and all(_is_bounded(each.end(rule, -each.matrix)) for each in systems):
        return StiffFailure(behaviour, True, REMEDIES[1][0])
    alone, stiffer = (
        [_is_bounded(StiffSystem(units, modes=each.modes[-1] * unit).end(rule)) for unit in units]
        for each in systems
    )
    if alone == stiffer and any(alone) and not all(alone):
        message = sentences.missing_diagonal(
            [i + 1 for i in range(SYSTEM_SIZE) if not alone[i]], SYSTEM_SIZE
        )
        return StiffFailure(behaviour, True, Cause("incomplete-jacobian", message))
    # Every known implicit method is A-stable, and with its Jacobian one iteration would solve this.
    if rule.takes_jacobian and rule.intended_method and not refuses:
        return StiffFailure(sentences.iteration_diverges(), True)
    return None


def _is_bounded(end: Floats | None) -> bool:
    return end is not None and bool(np.abs(end).max() < MAX_BOUNDED_SIZE)
