"""Linear stability on a case: measured on the stepper, and predicted from its coefficients."""

from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from testbench.analysis.growth import (
    NEGLIGIBLE,
    SCAN,
    Growth,
    Limit,
    constrains,
    find_limit,
    linear_scan,
    matrix_growth,
    modal_growth,
)
from testbench.base.arrays import Complexes, Floats, Ints
from testbench.contracts import Theory
from testbench.expressions.graph import symbols
from testbench.methods.amplification import (
    amplification,
    coefficients,
    region_boundary,
    splitting_matrix,
)
from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Series, series
from testbench.solvers.ode.propagator import Propagator
from testbench.solvers.ode.reference.reference import reference_for

POINTS = 256
Rule = Tableau | Splitting | Multistep


@dataclass(frozen=True)
class Modes:
    """The case's equations, linearised and frozen at points along its true path."""

    times: Floats
    jacobians: Floats
    spectrum: Complexes
    eigenvalues: Complexes
    """Those that can limit the step: in each direction from the origin, the largest."""
    points: Ints
    """Where each of them occurs."""
    leeway: float
    """The fastest that any oscillation truly grows."""
    recurs: bool
    """The equations are linear with constant coefficients, unforced, and nothing in them grows."""

    @property
    def fastest(self) -> float:
        return float(np.abs(self.eigenvalues).max(initial=0))


@lru_cache(maxsize=4)
def modes_of(case: OdeCase) -> Modes:
    if symbols(case.equations.linearised) & {"t", *case.states}:
        t, y = reference_for(case).nodes(max(8, min(POINTS, 4096 // len(case.states))))
    else:
        t, y = np.array(case.span[:1]), case.initial[:, None]
    jacobians = case.jacobians(t, y) * np.sign(case.span[1] - case.span[0])
    usable = np.isfinite(jacobians).all(axis=(1, 2))
    t, jacobians = t[usable], jacobians[usable]
    spectrum = np.linalg.eigvals(jacobians).astype(complex)

    size = np.abs(spectrum)
    limiting = constrains(spectrum, max(size.max(initial=0), 0.01 / case.duration))
    growing = (spectrum.real > NEGLIGIBLE * size) & (spectrum.imag > NEGLIGIBLE * size)
    leeway = spectrum.real[growing].max(initial=0) if len(t) > 1 else 0
    points, which = np.nonzero(limiting & (spectrum.imag >= 0))
    order = np.argsort(-size[points, which], kind="stable")
    eigenvalues, points = spectrum[points, which][order], points[order]
    _, largest = np.unique(np.angle(eigenvalues).round(6), return_index=True)
    plain = not (case.equations.events or "t" in symbols(case.equations.derivatives))
    recurs = plain and len(t) == 1 and bool((limiting & (spectrum.real <= NEGLIGIBLE * size)).all())
    return Modes(
        t, jacobians, spectrum.ravel(), eigenvalues[largest], points[largest], float(leeway), recurs
    )


def linear_theory(case: OdeCase, method: Method) -> Theory:
    modes, rule = modes_of(case), coefficients(method)
    if not len(modes.times):
        words = "The Jacobian is not finite anywhere on the path."
        return Theory(None, words, linearised=Limit("unresolved", 0))
    if not modes.fastest:
        words = "No disturbance decays, or oscillates more than it grows: nothing limits the step."
        return Theory(None, words)

    predicted, point = _predict(case, modes, rule)
    jacobian, partitioned = modes.jacobians[point], isinstance(rule, Splitting)
    propagator = Propagator(method, jacobian, case.equations.velocity_of)
    measured = cache(lambda dt: _growth(propagator.matrix(dt), modes, point, dt, partitioned))
    steps = (SCAN[(SCAN >= 0.03) & (SCAN <= 30)] / modes.fastest).tolist()
    curves = {"measured": [measured(dt).factor for dt in steps]}
    if rule:
        curves["predicted"] = [_predicted_factor(case, modes, rule, point, dt) for dt in steps]
    shown = np.unique(modes.spectrum)
    shown = shown[np.linspace(0, len(shown) - 1, min(len(shown), 200)).astype(int)]
    frozen = (
        f"This is for small disturbances, with the equations frozen at t = "
        f"{modes.times[point]:.4g}, where they are hardest; nonlinear effects may come sooner."
    )
    with np.errstate(divide="ignore"):
        growth = [series(label, steps, np.log10(factors)) for label, factors in curves.items()]
    return Theory(
        None,
        frozen * (len(modes.times) > 1),
        predicted,
        find_limit(measured, linear_scan(modes.fastest, partitioned)),
        binding=len(modes.times) == 1,
        shown={
            "growth": growth,
            "boundary": _boundary(rule) if isinstance(rule, Tableau | Multistep) else None,
            "eigenvalues": series("eigenvalues", shown.real, shown.imag, "marks"),
        },
    )


def predicted_limit(case: OdeCase, method: Method) -> Limit | None:
    modes = modes_of(case)
    return _predict(case, modes, coefficients(method))[0] if modes.fastest else None


def _predict(case: OdeCase, modes: Modes, rule: Rule | None) -> tuple[Limit | None, int]:
    """The limit, and the point of the path that sets it."""
    stiffest = int(modes.points[np.abs(modes.eigenvalues).argmax()])
    if rule is None:
        return None, stiffest
    if isinstance(rule, Splitting):
        of_matrix = partial(_split_growth, case, modes, rule, stiffest)
        return find_limit(of_matrix, linear_scan(modes.fastest, True)), stiffest

    def of_modes(dt: float) -> tuple[Growth, int]:
        factors = amplification(rule, modes.eigenvalues * dt)
        return modal_growth(factors, modes.eigenvalues, dt, modes.leeway)

    limit = find_limit(lambda dt: of_modes(dt)[0], linear_scan(modes.fastest, False))
    beyond = min((dt for dt in limit.tried if dt > limit.dt), default=0)
    return limit, int(modes.points[of_modes(beyond)[1]]) if beyond else stiffest


def _growth(step: Floats, modes: Modes, point: int, dt: float, partitioned: bool) -> Growth:
    return matrix_growth(step, modes.jacobians[point], dt, modes.fastest, modes.leeway, partitioned)


def _split_growth(case: OdeCase, modes: Modes, rule: Splitting, point: int, dt: float) -> Growth:
    step = splitting_matrix(rule, modes.jacobians[point], list(case.equations.velocity_of), dt)
    return _growth(step, modes, point, dt, True)


def _predicted_factor(case: OdeCase, modes: Modes, rule: Rule, point: int, dt: float) -> float:
    """It is drawn beside the measured one, so it is for that one point too."""
    if isinstance(rule, Splitting):
        return _split_growth(case, modes, rule, point, dt).factor
    there = modes.spectrum.reshape(len(modes.times), -1)[point]
    return amplification(rule, there[constrains(there, modes.fastest)] * dt).max()


@cache
def _boundary(rule: Tableau | Multistep) -> Series:
    edge = region_boundary(rule).round(3)
    return series("stability region", edge.real, np.where(np.isnan(edge), np.nan, edge.imag))
