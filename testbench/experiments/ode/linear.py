"""Linear stability on a case: measured on the stepper, and predicted from its coefficients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np
import scipy.linalg

from testbench.analysis.growth import (
    NEGLIGIBLE,
    SCAN,
    constrains,
    find_limit,
    linear_scan,
    matrix_growth,
    modal_growth,
)
from testbench.analysis.oscillation import turning_points
from testbench.base.arrays import Complexes, Floats, Ints
from testbench.contracts import Growth, Limit, Theory
from testbench.experiments.ode.invariants import quantity_of
from testbench.methods.amplification import (
    amplification,
    region_boundary,
    splitting_matrix,
)
from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Series, series
from testbench.solvers.ode.propagator import Propagator
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.spectrum import outer_spectrum

POINTS, LARGE_POINTS = 256, 6
WHOLE = 12
"""With more states, only the hardest mode is stepped: all of them take the cube of the time."""
NON_NORMAL = 10
"""Eigenvectors with a lower condition number allow no more transient growth than that."""
Rule = Tableau | Splitting | Multistep


@dataclass(frozen=True, eq=False)
class Modes:
    """The case's equations, linearised and frozen at points along its true path."""

    times: Floats
    jacobians: Floats
    """Of a large case they are empty, and `spectrum` has only the outermost eigenvalues."""
    spectrum: Complexes
    eigenvalues: Complexes
    """Those that can limit the step: in each direction from the origin, the largest."""
    points: Ints
    """Where each of them occurs."""
    leeway: float
    """The fastest that any oscillation truly grows."""
    constant: bool
    """The Jacobian is the same everywhere."""
    nonlinear: bool
    forced: bool
    """By t, or by events."""

    @property
    def recurs(self) -> bool:
        """Whether a run is a linear recurrence in which every mode decays or oscillates."""
        steady = (self.spectrum.real <= NEGLIGIBLE * np.abs(self.spectrum)).all()
        moving = self.fastest and constrains(self.spectrum, self.fastest).all()
        return bool(self.constant and not self.forced and steady and moving)

    @property
    def may_surge(self) -> bool:
        """Whether the size of a run tells of transient growth, and not of a missed forcing."""
        if not self.jacobians.size:
            return True
        vectors = np.linalg.eig(scipy.linalg.matrix_balance(self.jacobians[0])[0])[1]
        return not self.forced or bool(np.linalg.cond(vectors) > NON_NORMAL)

    @property
    def neutral(self) -> bool:
        """Whether some oscillation neither grows nor decays, at most points and not just a few."""
        spectrum = self.spectrum.reshape(len(self.times), -1)
        undamped = np.abs(spectrum.real) < NEGLIGIBLE * np.abs(spectrum)
        return bool(undamped.any(axis=1).mean() > 0.5)

    @property
    def fastest(self) -> float:
        return float(np.abs(self.eigenvalues).max(initial=0))


@lru_cache(maxsize=4)
def modes_of(case: OdeCase) -> Modes:
    forced, nonlinear, unsteady = case.dependence
    varying = nonlinear or unsteady
    if varying:
        t, y = reference_for(case).nodes(
            LARGE_POINTS if case.large else max(8, min(POINTS, 4096 // len(case.states)))
        )
    else:
        t, y = np.array(case.span[:1]), case.initial[:, None]
    t, jacobians, spectrum = _linearised(case, t, y)

    size = np.abs(spectrum)
    limiting = constrains(spectrum, max(size.max(initial=0), 0.01 / case.duration))
    growing = (spectrum.real > NEGLIGIBLE * size) & (spectrum.imag > NEGLIGIBLE * size)
    leeway = spectrum.real[growing].max(initial=0) if len(t) > 1 else 0
    points, which = np.nonzero(limiting & (spectrum.imag >= 0))
    order = np.argsort(-size[points, which], kind="stable")
    eigenvalues, points = spectrum[points, which][order], points[order]
    _, largest = np.unique(np.angle(eigenvalues).round(6), return_index=True)
    kinds = not varying, nonlinear, forced or bool(case.equations.events)
    limits = eigenvalues[largest], points[largest], float(leeway)
    return Modes(t, jacobians, spectrum.ravel(), *limits, *kinds)


def _linearised(case: OdeCase, t: Floats, y: Floats) -> tuple[Floats, Floats, Complexes]:
    """The times at which the Jacobian is finite, and it and its eigenvalues there."""
    direction = np.sign(case.span[1] - case.span[0])
    if case.large:
        spectra = np.array([outer_spectrum(case, *at) for at in zip(t, y.T, strict=True)])
        usable = np.isfinite(spectra).all(axis=1)
        return t[usable], np.empty((usable.sum(), 0, 0)), direction * spectra[usable]
    jacobians = case.jacobians(t, y) * direction
    usable = np.isfinite(jacobians).all(axis=(1, 2))
    return t[usable], jacobians[usable], np.linalg.eigvals(jacobians[usable]).astype(complex)


@dataclass(frozen=True)
class _Frozen:
    """The equations at one point of the path, or only the mode that is hardest there."""

    modes: Modes
    time: float
    jacobian: Floats
    velocity_of: Mapping[int, int]
    partitioned: bool

    def growth(self, step: Floats, dt: float) -> Growth:
        fastest, leeway = self.modes.fastest, self.modes.leeway
        return matrix_growth(step, self.jacobian, dt, fastest, leeway, self.partitioned)

    def predicted(self, rule: Rule, dt: float) -> Growth:
        if isinstance(rule, Splitting):
            return self.growth(splitting_matrix(rule, self.jacobian, [*self.velocity_of], dt), dt)
        here = np.linalg.eigvals(self.jacobian).astype(complex)
        return _of_modes(rule, self.modes, here[constrains(here, self.modes.fastest)], dt)[0]

    def measurer(self, method: Method) -> Callable[[float], Growth]:
        propagator = Propagator(method, self.jacobian, self.velocity_of)
        return cache(lambda dt: self.growth(propagator.matrix(dt), dt))

    def limit(self, growth: Callable[[float], Growth]) -> Limit:
        return find_limit(growth, linear_scan(self.modes.fastest, self.partitioned))


def linear_theory(case: OdeCase, method: Method) -> Theory:
    modes, rule = modes_of(case), method.rule.coefficients
    if not len(modes.times):
        words = "The Jacobian is not finite anywhere on the path."
        return Theory(None, words, linearised=Limit("unresolved", 0), binding=False)
    if not modes.fastest:
        words = "No disturbance decays, or oscillates more than it grows: nothing limits the step."
        return Theory(None, words)

    # A stepper's own coefficients predict nothing, but they tell where to look.
    frozen = _hardest(case, modes, method.rule.tableau or rule)
    measured = frozen.measurer(method)
    steps = (SCAN[(SCAN >= 0.03) & (SCAN <= 30)] / modes.fastest).tolist()
    curves = {"measured": measured} | (
        {"predicted": partial(frozen.predicted, rule)} if rule else {}
    )
    with np.errstate(divide="ignore"):
        growth = [
            series(x, steps, np.log10([at(dt).factor for dt in steps])) for x, at in curves.items()
        ]
    shown = np.unique(modes.spectrum)
    shown = shown[np.linspace(0, len(shown) - 1, min(len(shown), 200)).astype(int)]
    rotation = replace(frozen, jacobian=_oscillator(1j * modes.fastest), velocity_of={0: 1})
    return Theory(
        None,
        "" if modes.constant else f"The equations were frozen at t = {frozen.time:.4g}.",
        predicted_limit(case, method),
        frozen.limit(measured),
        binding=modes.constant,
        spirals=not (modes.constant or modes.neutral or frozen.partitioned)
        and _closed_orbits(case)
        and rotation.limit(rotation.measurer(method)).verdict == "never",
        shown={
            "growth": growth,
            "boundary": _boundary(rule) if isinstance(rule, Tableau | Multistep) else None,
            "eigenvalues": series("eigenvalues", shown.real, shown.imag, "marks"),
        },
    )


def predicted_limit(case: OdeCase, method: Method) -> Limit | None:
    modes, rule = modes_of(case), method.rule.coefficients
    if not (modes.fastest and rule):
        return None
    if isinstance(rule, Splitting):
        frozen = _hardest(case, modes, rule)
        return frozen.limit(partial(frozen.predicted, rule))
    return _modal_limit(rule, modes)


def _of_modes(
    rule: Tableau | Multistep, modes: Modes, eigenvalues: Complexes, dt: float
) -> tuple[Growth, int]:
    return modal_growth(amplification(rule, eigenvalues * dt), eigenvalues, dt, modes.leeway)


@lru_cache(maxsize=4)
def _modal_limit(rule: Tableau | Multistep, modes: Modes) -> Limit:
    scan = linear_scan(modes.fastest, False)
    return find_limit(lambda dt: _of_modes(rule, modes, modes.eigenvalues, dt)[0], scan)


def _hardest(case: OdeCase, modes: Modes, rule: Rule | None) -> _Frozen:
    sizes = np.abs(modes.eigenvalues)
    which = int(sizes.argmax())
    if isinstance(rule, Tableau | Multistep):
        limit = _modal_limit(rule, modes)
        if beyond := min((dt for dt in limit.tried if dt > limit.dt), default=0):
            which = _of_modes(rule, modes, modes.eigenvalues, beyond)[1]
    swinging = modes.eigenvalues.imag > NEGLIGIBLE * sizes
    if rule and rule.partitioned and swinging.any() and not swinging[which]:
        # The fastest mode may be a saddle's, which a splitting follows at any step.
        rivals = [_frozen(case, modes, rule, i) for i in (which, int((sizes * swinging).argmax()))]
        return min(rivals, key=lambda each: each.limit(partial(each.predicted, rule)).dt)
    return _frozen(case, modes, rule, which)


def _frozen(case: OdeCase, modes: Modes, rule: Rule | None, which: int) -> _Frozen:
    equations = case.equations
    point, partitioned = modes.points[which], bool(rule and rule.partitioned)
    jacobian, velocity_of = modes.jacobians[point], equations.velocity_of
    mixes_modes = not rule or (partitioned and equations.velocities_in_forces)
    if case.large or (len(jacobian) > WHOLE and not mixes_modes):
        jacobian, velocity_of = _oscillator(modes.eigenvalues[which]), {0: 1}
    return _Frozen(modes, modes.times[point], jacobian, velocity_of, partitioned)


def _oscillator(eigenvalue: complex) -> Floats:
    """The Jacobian of a position and its velocity with this mode, and no other that moves."""
    if abs(eigenvalue.imag) <= NEGLIGIBLE * abs(eigenvalue):
        return np.array([[0, 1], [0, eigenvalue.real]])
    return np.array([[0, 1], [-(abs(eigenvalue) ** 2), 2 * eigenvalue.real]])


def _closed_orbits(case: OdeCase) -> bool:
    """In the plane, a path that keeps turning while it conserves something is a closed one."""
    if len(case.states) != 2 or modes_of(case).forced:
        return False
    turns = min(len(turning_points(row)) for row in reference_for(case).nodes(4096)[1])
    return turns > 2 and any(quantity_of(case, x).conserved for x in case.invariants)


@cache
def _boundary(rule: Tableau | Multistep) -> Series:
    edge = region_boundary(rule).round(3)
    return series("stability region", edge.real, np.where(np.isnan(edge), np.nan, edge.imag))
