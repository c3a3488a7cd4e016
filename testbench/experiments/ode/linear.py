"""Linear stability on a case: measured on the stepper, and predicted from its coefficients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial

import numpy as np
import scipy  # which loads scipy.linalg on first use

from testbench.analysis.growth import (
    SCALED_SCAN_STEPS,
    ZERO_EIGENVALUE_FRACTION,
    LinearSystem,
    find_limit,
    limiting_modes,
    linear_scan,
    modal_growth,
)
from testbench.analysis.oscillation import turning_points
from testbench.base.arrays import Bools, Complexes, Floats, Ints
from testbench.contracts import Growth, Limit, StabilityFigureData, Theory
from testbench.experiments.ode.invariants import invariant_quantity
from testbench.methods.amplification import (
    amplification,
    region_boundary,
    splitting_matrix,
)
from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Series, series
from testbench.sentences import linear_theory as theory_sentences
from testbench.solvers.ode.propagator import Propagator
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.spectrum import outer_spectrum

MAX_FROZEN_POINTS = 256
"""The most points of the path at which the equations are linearised, as a rule."""
MAX_FROZEN_POINTS_WITH_GROWTH = 1024
"""The most where an oscillation grows. A limit's error then falls only as fast as their spacing."""
MAX_FROZEN_EIGENVALUES = 4096
"""A case with many states gets fewer points, since a search tries every mode at every step."""
MAX_CHANCE_NEUTRAL_FRACTION = 0.01
"""An oscillation that is undamped for less of the span is only passing from decay to growth."""
LARGE_CASE_FROZEN_POINTS = 6
"""The number of such points for a large case."""
MAX_STEPPED_STATES = 12
"""With more states only the limiting mode is stepped, since all of them take cubic time."""
MAX_NORMAL_CONDITION = 10
"""Eigenvectors with a lower condition number allow no more transient growth than this factor."""
MAX_DRAWN_EIGENVALUES = 200
"""The most eigenvalues that a finding keeps for its figure."""

Coefficients = Tableau | Splitting | Multistep


@dataclass(frozen=True, eq=False)
class Modes:
    """The case's equations, linearised and frozen at points along its true path."""

    times: Floats
    jacobians: Floats
    """One for each time. Those of a large case are empty."""
    spectrum: Complexes
    """The eigenvalues at every time; for a large case, only the outermost."""
    eigenvalues: Complexes
    """Those that can limit the step: in each direction from the origin, the largest."""
    time_indices: Ints
    """The index in `times` at which each of those occurs."""
    true_growth_rate: float
    """The fastest that any oscillation truly grows."""
    constant: bool
    """Whether the Jacobian is the same everywhere."""
    nonlinear: bool
    forced: bool
    """Whether t or events drive the case."""

    @property
    def is_linear_recurrence(self) -> bool:
        """Whether a run is a linear recurrence in which every mode decays or oscillates."""
        none_grows = (self.spectrum.real <= ZERO_EIGENVALUE_FRACTION * np.abs(self.spectrum)).all()
        all_move = self.fastest and limiting_modes(self.spectrum, self.fastest).all()
        return bool(self.constant and not self.forced and none_grows and all_move)

    @property
    def size_shows_transients(self) -> bool:
        """Whether the size of a run tells of transient growth, and not of a missed forcing."""
        if not self.jacobians.size:
            return True
        vectors = np.linalg.eig(scipy.linalg.matrix_balance(self.jacobians[0])[0])[1]
        return not self.forced or bool(np.linalg.cond(vectors) > MAX_NORMAL_CONDITION)

    @property
    def neutral(self) -> bool:
        """Whether some oscillation neither grows nor decays, at most points and not just a few."""
        spectrum = self.spectrum.reshape(len(self.times), -1)
        undamped = np.abs(spectrum.real) < ZERO_EIGENVALUE_FRACTION * np.abs(spectrum)
        return bool(undamped.any(axis=1).mean() > 0.5)

    @property
    def has_growing_swing(self) -> bool:
        """Whether some oscillation grows along the path, by more than round-off."""
        return self.true_growth_rate > ZERO_EIGENVALUE_FRACTION * self.spectral_radius

    @property
    def fastest(self) -> float:
        """The largest |λ| among the eigenvalues that can limit the step, or 0 if none can."""
        return float(np.abs(self.eigenvalues).max(initial=0))

    @property
    def spectral_radius(self) -> float:
        """The largest |λ| of all, growing modes included."""
        return float(np.abs(self.spectrum).max(initial=0))


@lru_cache(maxsize=4)
def modes_of(case: OdeCase) -> Modes:
    """Linearise a case along its reference, or at its start if its Jacobian is constant."""
    forced, nonlinear, unsteady = case.dependence
    varying = nonlinear or unsteady
    if varying:
        t, jacobians, spectrum = _linearise_along_path(case)
    else:
        t, jacobians, spectrum = _linearise(case, np.array(case.span[:1]), case.initial[:, None])

    size = np.abs(spectrum)
    limiting = limiting_modes(spectrum, max(size.max(initial=0), 0.01 / case.duration))
    rows, columns = np.nonzero(limiting & (spectrum.imag >= 0))
    largest_first = np.argsort(-size[rows, columns], kind="stable")
    eigenvalues, rows = spectrum[rows, columns][largest_first], rows[largest_first]
    _, outermost = np.unique(np.angle(eigenvalues).round(6), return_index=True)
    return Modes(
        times=t,
        jacobians=jacobians,
        spectrum=spectrum.ravel(),
        eigenvalues=eigenvalues[outermost],
        time_indices=rows[outermost],
        true_growth_rate=_fastest_swing_growth(spectrum) if len(t) > 1 else 0.0,
        constant=not varying,
        nonlinear=nonlinear,
        forced=forced or bool(case.equations.events),
    )


def _linearise_along_path(case: OdeCase) -> tuple[Floats, Floats, Complexes]:
    """Return what `_linearise` does, at enough points of the reference to find a limit."""
    if case.large:
        affordable = LARGE_CASE_FROZEN_POINTS
    else:
        affordable = max(8, MAX_FROZEN_EIGENVALUES // len(case.states))
    nodes = reference_for(case).nodes
    t, jacobians, spectrum = _linearise(case, *nodes(min(affordable, MAX_FROZEN_POINTS)))
    if not _fastest_swing_growth(spectrum):
        return t, jacobians, spectrum
    if affordable > MAX_FROZEN_POINTS:
        count = min(affordable, MAX_FROZEN_POINTS_WITH_GROWTH)
        t, jacobians, spectrum = _linearise(case, *nodes(count))
    kept = ~_is_undamped_by_chance(t, spectrum)
    return t[kept], jacobians[kept], spectrum[kept]


def _fastest_swing_growth(spectrum: Complexes) -> float:
    """Return the fastest rate at which an oscillation grows, or 0 if none does."""
    negligible = ZERO_EIGENVALUE_FRACTION * np.abs(spectrum)
    grows = (spectrum.real > negligible) & (spectrum.imag > negligible)
    return float(spectrum.real[grows].max(initial=0))


def _is_undamped_by_chance(t: Floats, spectrum: Complexes) -> Bools:
    """Return which points fall just where an oscillation turns from decay to growth.

    There it would pass for an undamped one, which unlike its neighbours is allowed no growth.
    """
    is_neutral = np.abs(spectrum.real) < ZERO_EIGENVALUE_FRACTION * spectrum.imag
    undamped = np.count_nonzero(is_neutral, axis=1) > 0
    time_undamped = np.abs(np.diff(t))[undamped[:-1] & undamped[1:]].sum()
    return undamped & (time_undamped < MAX_CHANCE_NEUTRAL_FRACTION * np.ptp(t))


def _linearise(case: OdeCase, t: Floats, y: Floats) -> tuple[Floats, Floats, Complexes]:
    """Return the times at which the Jacobian is finite, and the Jacobians and eigenvalues there."""
    direction = np.sign(case.span[1] - case.span[0])
    if case.large:
        spectra = np.array([outer_spectrum(case, *point) for point in zip(t, y.T, strict=True)])
        if case.dae:  # only the size of the fastest mode is asked of a DAE, and roughly
            masses = abs(case.dae.mass).sum(axis=1)
            spectra = (
                -np.abs(spectra) * direction / masses.min(initial=np.inf, where=masses > 0) + 0j
            )
        usable = np.isfinite(spectra).all(axis=1)
        return t[usable], np.empty((usable.sum(), 0, 0)), direction * spectra[usable]
    if case.dae:
        jacobians = case.pencil(case.dae.mass, t, y.T).ode_jacobians * direction
    else:
        jacobians = case.jacobians(t, y) * direction
    usable = np.isfinite(jacobians).all(axis=(1, 2))
    return t[usable], jacobians[usable], np.linalg.eigvals(jacobians[usable]).astype(complex)


@dataclass(frozen=True)
class _FrozenSystem:
    """The linearised equations at one point of the path, or only the limiting mode there."""

    modes: Modes
    time: float
    jacobian: Floats
    velocity_of: Mapping[int, int]
    partitioned: bool

    @cached_property
    def _system(self) -> LinearSystem:
        fastest, allowed = self.modes.fastest, self.modes.true_growth_rate
        return LinearSystem(self.jacobian, fastest, allowed, self.partitioned)

    @cached_property
    def _limiting_eigenvalues(self) -> Complexes:
        eigenvalues = np.linalg.eigvals(self.jacobian).astype(complex)
        return eigenvalues[limiting_modes(eigenvalues, self.modes.fastest)]

    def predicted_growth(self, rule: Coefficients, dt: float) -> Growth:
        if isinstance(rule, Splitting):
            step_matrix = splitting_matrix(rule, self.jacobian, [*self.velocity_of], dt)
            return self._system.growth(step_matrix, dt)
        return _worst_mode(rule, self.modes, self._limiting_eigenvalues, dt)[0]

    def growth_measurer(self, method: Method) -> Callable[[float], Growth]:
        """Return a function of dt that measures the growth in the method's own step."""
        propagator = Propagator(method, self.jacobian, self.velocity_of)
        return cache(lambda dt: self._system.growth(propagator.matrix(dt), dt))

    def limit(self, growth_at: Callable[[float], Growth]) -> Limit:
        return find_limit(growth_at, linear_scan(self.modes.fastest, self.partitioned))


def linear_theory(case: OdeCase, method: Method) -> Theory:
    """Return a method's limit on the frozen equations, both measured and predicted."""
    modes, rule = modes_of(case), method.rule.coefficients
    if not len(modes.times):
        message = theory_sentences.jacobian_not_finite()
        return Theory(None, message, linearised=Limit("unresolved", 0), holds_for_any_span=False)
    if not modes.fastest:
        return Theory(None, theory_sentences.nothing_limits())

    # A stepper's own coefficients predict nothing, but they tell where to look.
    frozen = _freeze_at_limiting_mode(case, modes, method.rule.tableau or rule)
    measured_growth = frozen.growth_measurer(method)
    figure_data = _figure_data(frozen, measured_growth, rule)
    return Theory(
        None,
        "" if modes.constant else theory_sentences.frozen_at(frozen.time),
        predicted=predicted_limit(case, method),
        linearised=frozen.limit(measured_growth),
        holds_for_any_span=modes.constant,
        spirals=_spirals_outwards(case, method, frozen),
        figure_data=figure_data,
    )


def _figure_data(
    frozen: _FrozenSystem, measured_growth: Callable[[float], Growth], rule: Coefficients | None
) -> StabilityFigureData:
    """Return the growth against dt, the edge of the stability region, and the eigenvalues."""
    steps = (
        SCALED_SCAN_STEPS[(SCALED_SCAN_STEPS >= 0.03) & (SCALED_SCAN_STEPS <= 30)]
        / frozen.modes.fastest
    ).tolist()
    curves = {"measured": measured_growth}
    if rule:
        curves["predicted"] = partial(frozen.predicted_growth, rule)
    with np.errstate(divide="ignore"):
        growth = [
            series(label, steps, np.log10([growth_at(dt).factor for dt in steps]))
            for label, growth_at in curves.items()
        ]
    distinct = np.unique(frozen.modes.spectrum)
    count = min(len(distinct), MAX_DRAWN_EIGENVALUES)
    drawn = distinct[np.linspace(0, len(distinct) - 1, count).astype(int)]
    return {
        "growth": growth,
        "boundary": _region_edge(rule) if isinstance(rule, Tableau | Multistep) else None,
        "eigenvalues": series("eigenvalues", drawn.real, drawn.imag, "marks"),
    }


def _spirals_outwards(case: OdeCase, method: Method, frozen: _FrozenSystem) -> bool:
    """Return whether the orbits are closed, and the method amplifies a rotation at every step."""
    modes = frozen.modes
    if modes.constant or modes.neutral or frozen.partitioned or not _has_closed_orbits(case):
        return False
    rotation = replace(frozen, jacobian=_oscillator(1j * modes.fastest), velocity_of={0: 1})
    return rotation.limit(rotation.growth_measurer(method)).verdict == "never"


def predicted_limit(case: OdeCase, method: Method) -> Limit | None:
    """Return the limit from the method's coefficients; None without them or a limiting mode."""
    modes, rule = modes_of(case), method.rule.coefficients
    if not (modes.fastest and rule):
        return None
    if isinstance(rule, Splitting):
        frozen = _freeze_at_limiting_mode(case, modes, rule)
        return frozen.limit(partial(frozen.predicted_growth, rule))
    return _modal_limit(rule, modes)


def _worst_mode(
    rule: Tableau | Multistep, modes: Modes, eigenvalues: Complexes, dt: float
) -> tuple[Growth, int]:
    """Return the growth of the least stable of these modes, and its index."""
    factors = amplification(rule, eigenvalues * dt)
    return modal_growth(factors, eigenvalues, dt, modes.true_growth_rate)


@lru_cache(maxsize=4)
def _modal_limit(rule: Tableau | Multistep, modes: Modes) -> Limit:
    scan = linear_scan(modes.fastest, False)
    return find_limit(lambda dt: _worst_mode(rule, modes, modes.eigenvalues, dt)[0], scan)


def _freeze_at_limiting_mode(
    case: OdeCase, modes: Modes, rule: Coefficients | None
) -> _FrozenSystem:
    """Freeze the equations where the mode is that goes unstable first, or else the fastest."""
    sizes = np.abs(modes.eigenvalues)
    index = int(sizes.argmax())
    if isinstance(rule, Tableau | Multistep):
        limit = _modal_limit(rule, modes)
        unstable_steps = [dt for dt in limit.tried if dt > limit.dt]
        if unstable_steps:
            index = _worst_mode(rule, modes, modes.eigenvalues, min(unstable_steps))[1]
    is_damped = case.equations.velocities_in_forces and not (modes.constant or case.large)
    if isinstance(rule, Splitting) and is_damped:
        return _freeze_at_hardest_point(case, modes, rule, index)
    oscillates = modes.eigenvalues.imag > ZERO_EIGENVALUE_FRACTION * sizes
    if rule and rule.partitioned and oscillates.any() and not oscillates[index]:
        # The fastest mode may be a saddle's, which a splitting follows at any step.
        fastest_oscillation = int(np.where(oscillates, sizes, 0).argmax())
        systems = [_freeze_at_mode(case, modes, rule, i) for i in (index, fastest_oscillation)]
        return min(
            systems, key=lambda system: system.limit(partial(system.predicted_growth, rule)).dt
        )
    return _freeze_at_mode(case, modes, rule, index)


def _freeze_at_hardest_point(
    case: OdeCase, modes: Modes, rule: Splitting, fastest_index: int
) -> _FrozenSystem:
    """Freeze the equations where a splitting fails first. Damping moves that off the fastest."""
    _, indices = np.unique(modes.time_indices, return_index=True)
    systems = [_freeze_at_mode(case, modes, rule, index) for index in indices]
    hardest = _freeze_at_mode(case, modes, rule, fastest_index)
    for _ in systems:  # each round moves to a point with a lower limit
        limit = hardest.limit(partial(hardest.predicted_growth, rule))
        if limit.verdict == "never":
            break
        dt = min(limit.dt, SCALED_SCAN_STEPS[-1] / modes.fastest)
        worst = max(systems, key=lambda system: system.predicted_growth(rule, dt).margin)
        if worst.predicted_growth(rule, dt).margin <= 1:
            break
        hardest = worst
    return hardest


def _freeze_at_mode(
    case: OdeCase, modes: Modes, rule: Coefficients | None, index: int
) -> _FrozenSystem:
    """Freeze the equations at the time of one of the limiting eigenvalues."""
    point = modes.time_indices[index]
    partitioned = bool(rule and rule.partitioned)
    jacobian, velocity_of = modes.jacobians[point], case.equations.velocity_of
    mixes_modes = not rule or (partitioned and case.equations.velocities_in_forces)
    if case.large or (len(jacobian) > MAX_STEPPED_STATES and not mixes_modes):
        jacobian, velocity_of = _oscillator(modes.eigenvalues[index]), {0: 1}
    return _FrozenSystem(modes, modes.times[point], jacobian, velocity_of, partitioned)


def _oscillator(eigenvalue: complex) -> Floats:
    """Return the Jacobian of a position and its velocity whose only moving mode is this one."""
    if abs(eigenvalue.imag) <= ZERO_EIGENVALUE_FRACTION * abs(eigenvalue):
        return np.array([[0, 1], [0, eigenvalue.real]])
    return np.array([[0, 1], [-(abs(eigenvalue) ** 2), 2 * eigenvalue.real]])


def _has_closed_orbits(case: OdeCase) -> bool:
    """Return whether the path is plane, keeps turning and conserves something, and so is closed."""
    if len(case.states) != 2 or modes_of(case).forced:
        return False
    turns = min(len(turning_points(row)) for row in reference_for(case).nodes(4096)[1])
    return turns > 2 and any(invariant_quantity(case, name).conserved for name in case.invariants)


@cache
def _region_edge(rule: Tableau | Multistep) -> Series:
    edge = region_boundary(rule).round(3)
    return series("stability region", edge.real, np.where(np.isnan(edge), np.nan, edge.imag))
