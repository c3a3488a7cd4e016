"""Linear problems with exact solutions, of any size, scale and start."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import SolverRequirements

START = 0.5
DURATION = 1.5
"""The span is exact in binary, as its steps then are, so that no sum of steps misses the end."""
FAST_RATE = 16.0
"""A rate of decay, or a frequency, that sets an adaptive solver's step."""
CALM_RATE = 1 / 64
"""A rate that any step follows."""


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """y′ = A·(y − g) + g′, where g = level + drift·τ + Re(wave·exp(iωτ)) and τ = t − start.

    Its solution is g + exp(Aτ)·transient, and all of it is multiplied by `scale`.
    """

    matrix: Floats
    level: Floats
    transient: Floats
    drift: Floats | float = 0.0
    wave: np.ndarray | complex = 0j
    frequency: float = 2.0
    start: float = START
    duration: float = DURATION
    scale: float = 1

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def initial(self) -> Floats:
        return self.scale * (self.level + np.real(self.wave) + self.transient)

    def f(self, t: float, y: Floats) -> Floats:
        constant, cosine, sine = self._source
        phase = self.frequency * (t - self.start)
        return self.matrix @ y + constant + cosine * np.cos(phase) + sine * np.sin(phase)

    def exact(self, times: Floats) -> Floats:
        """Return the solution, with a row for each time."""
        elapsed, (rates, modes) = times[:, None] - self.start, self._modes
        free = np.exp(rates * elapsed) @ modes
        forced = self.wave * np.exp(1j * self.frequency * elapsed)
        return self.scale * (self.level + self.drift * elapsed + np.real(free + forced))

    @cached_property
    def sizes(self) -> Floats:
        """The largest value of each state."""
        return np.abs(self.exact(np.linspace(self.start, self.end, 33))).max(axis=0)

    @cached_property
    def _source(self) -> Floats:
        """The constant, cosine and sine parts of g′ − A·g. Any drift has A·drift = 0."""
        drift, wave = (np.broadcast_to(x, self.level.shape) for x in (self.drift, self.wave))
        driven = 1j * self.frequency * wave - self.matrix @ wave
        parts = np.array([drift - self.matrix @ self.level, driven.real, -driven.imag])
        # A part that should vanish must do so exactly, for a start from rest.
        return self.scale * np.where(np.abs(parts) > 1e-14 * np.abs(parts).max(), parts, 0)

    @cached_property
    def _modes(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues, and the part of the transient that belongs to each."""
        if not self.transient.any():
            return np.zeros(1), np.zeros((1, len(self.level)))
        rates, vectors = np.linalg.eig(self.matrix)
        return rates, (vectors * np.linalg.solve(vectors, self.transient)).T

    def interleaved(self) -> "LinearProblem":
        """Return the problem with each position beside its velocity."""
        order = np.arange(len(self.level)).reshape(2, -1).T.ravel()
        level, transient = self.level[order], self.transient[order]
        wave = np.broadcast_to(self.wave, len(order))[order]
        matrix = self.matrix[np.ix_(order, order)]
        return replace(self, matrix=matrix, level=level, transient=transient, wave=wave)

    def driven_from_rest(self) -> "LinearProblem":
        """Return y′ = A·y + b·sin(ωτ) from y = 0, whose first slope is exactly zero."""
        size = len(self.level)
        force = -1j * np.eye(size)[-1]
        wave = np.linalg.solve(1j * self.frequency * np.eye(size) - self.matrix, force)
        return replace(self, level=np.zeros(size), wave=wave, transient=-wave.real)

    def with_first_constant(self) -> "LinearProblem":
        """Return the problem with a first state whose derivative is zero."""
        others = np.arange(len(self.level)) > 0
        return replace(self, matrix=self.matrix * others[:, None], wave=self.wave * others)

    def in_time_unit(self, unit: float, mechanical: bool) -> "LinearProblem":
        """Return the same motion, with every time multiplied by `unit`."""
        factors = np.ones(len(self.level))
        if mechanical:
            factors[len(factors) // 2 :] /= unit
        return replace(
            self,
            matrix=self.matrix * factors[:, None] / factors / unit,
            level=self.level * factors,
            transient=self.transient * factors,
            wave=self.wave * factors,
            frequency=self.frequency / unit,
            start=self.start * unit,
            duration=self.duration * unit,
        )

    def from_integers(self) -> "LinearProblem":
        """Return the problem from the nearest positive integers."""
        initial = np.maximum(1, np.round(self.initial))
        return replace(self, transient=self.transient + initial - self.initial)


def coupled(size: int, needs: SolverRequirements) -> LinearProblem:
    """Return a system in which each state, or position, depends on all, and stays positive."""
    random = np.random.default_rng(size)
    basis = np.linalg.qr(random.normal(size=(size, size)))[0]
    symmetric = basis @ np.diag(random.uniform(1, 2, size)) @ basis.T
    level, transient = random.uniform(2, 3, size), random.uniform(0.5, 1, size)
    wave = np.exp(1j * random.uniform(0, 6, size)) / 2 * (not needs.autonomous)
    if needs.mechanical:
        return _oscillators(2 * symmetric, level, transient, wave)
    rotation = np.triu(random.normal(size=(size, size)), 1) / np.sqrt(size)
    return LinearProblem(rotation - rotation.T - symmetric, level, transient, wave=wave)


def uncoupled(fast: Floats, initial: Floats, needs: SolverRequirements) -> LinearProblem:
    """Return a system in which the states that are marked as `fast` make all of the error."""
    rates, zeros = np.where(fast, FAST_RATE, CALM_RATE), np.zeros(len(fast))
    if needs.mechanical:
        return _oscillators(np.diag(rates**2), zeros, initial, zeros)
    return LinearProblem(np.diag(-rates), zeros, initial)


def clock(needs: SolverRequirements) -> LinearProblem:
    """Return uniform motion, which any consistent method follows exactly if it keeps time."""
    if needs.mechanical:
        return LinearProblem(np.eye(2, k=1), np.ones(2), np.zeros(2), drift=np.array([1.0, 0]))
    size = 1 if needs.scalar else 2
    return LinearProblem(np.zeros((size, size)), np.ones(size), np.zeros(size), drift=1.0)


def _oscillators(
    stiffness: Floats, level: Floats, transient: Floats, wave: np.ndarray
) -> LinearProblem:
    """Return x″ = −K·x with a forcing, with all the positions first."""
    size, frequency = len(level), LinearProblem.frequency
    matrix = np.eye(2 * size, k=size)
    matrix[size:, :size] = -stiffness
    level, transient = (np.append(x, np.zeros(size)) for x in (level, transient))
    return LinearProblem(matrix, level, transient, wave=np.append(wave, 1j * frequency * wave))


@dataclass(frozen=True)
class RejectionProblem:
    """A clock z′ = 1, a parabola w′ ∝ z, and a third state whose slope flips again and again.

    A method of order 2 or more has no error in the first two, whichever steps it takes. If the
    flips give them one, a rejected step has left something behind. Only they are compared.
    """

    flips: bool
    compared: int
    """How many of the first states are compared."""
    start: float = START
    duration: float = DURATION
    scale: float = 1

    SMALL = 2.0**-20
    """The parabola's size, which keeps its errors out of the step control's sight."""

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def initial(self) -> Floats:
        return np.array([1, self.SMALL / 2, 1])

    @property
    def sizes(self) -> Floats:
        return self.exact(np.array([self.end]))[0]

    def f(self, t: float, y: Floats) -> Floats:
        third = np.tanh(40 * np.sin(9 * y[0])) if self.flips else -y[2]
        return np.array([1, self.SMALL * y[0], third])

    def exact(self, times: Floats) -> Floats:
        z = 1 + times - self.start
        return np.column_stack([z, self.SMALL * z**2 / 2][: self.compared])


@dataclass(frozen=True)
class AbruptEnd:
    """y′ = cos τ + λ·exp(λ·(t − end)): calm, until it rises by 1 in the span's last instant."""

    start: float = START
    duration: float = DURATION
    scale: float = 1

    RATE = 20_000.0
    MAX_ERROR = 3
    """A solver that steps over the rise is wrong by its size. A larger error comes from a step that
    met the rise and was accepted all the same."""

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def initial(self) -> Floats:
        return np.ones(2)

    @property
    def sizes(self) -> Floats:
        return self.exact(np.array([self.end]))[0]

    def f(self, t: float, y: Floats) -> Floats:
        # A solver may step past the end, and interpolate back.
        return np.full(
            2, np.cos(t - self.start) + self.RATE * np.exp(-self.RATE * abs(t - self.end))
        )

    def exact(self, times: Floats) -> Floats:
        tail = np.exp(-self.RATE * np.abs(times - self.end))
        rise = np.where(times <= self.end, tail, 2 - tail)
        return np.outer(1 + np.sin(times - self.start) + rise, np.ones(2))


@dataclass(frozen=True)
class SquareWave:
    """y′ = ±1 + cos(ωτ), whose sign flips often. The fast cosine keeps steps from passing two."""

    start: float = START
    duration: float = DURATION
    scale: float = 1

    HALF_PERIOD = 0.0973
    FREQUENCY = 60.0
    MAX_ERROR = 1e-3
    """A jump costs sound step control some hundreds of tolerances, which is far less than this."""

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def initial(self) -> Floats:
        return np.zeros(2)

    @property
    def sizes(self) -> Floats:
        return np.full(2, self.HALF_PERIOD)

    def f(self, t: float, y: Floats) -> Floats:
        elapsed = t - self.start
        sign = 1 if elapsed // self.HALF_PERIOD % 2 == 0 else -1
        return np.full(2, sign + np.cos(self.FREQUENCY * elapsed))

    def exact(self, times: Floats) -> Floats:
        elapsed = times - self.start
        triangle = self.HALF_PERIOD - np.abs(elapsed % (2 * self.HALF_PERIOD) - self.HALF_PERIOD)
        return np.outer(triangle + np.sin(self.FREQUENCY * elapsed) / self.FREQUENCY, np.ones(2))


Problem = LinearProblem | RejectionProblem | AbruptEnd | SquareWave
