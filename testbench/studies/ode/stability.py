"""The largest stable step: measured on the stepper, and predicted from its coefficients."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from testbench.analysis.growth import (
    NEGLIGIBLE,
    SCAN,
    Growth,
    Limit,
    constrains,
    find_limit,
    matrix_growth,
    modal_growth,
)
from testbench.base.arrays import Complexes, Floats, Ints
from testbench.base.errors import InputError
from testbench.expressions.graph import symbols
from testbench.methods.amplification import (
    amplification,
    coefficients,
    region_boundary,
    splitting_matrix,
)
from testbench.methods.catalogue import require_suitable
from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Series, finite, series
from testbench.results.records import Stability
from testbench.solvers.ode.propagator import Propagator
from testbench.solvers.ode.reference.reference import reference_for

AGREEMENT = 0.005
POINTS = 256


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
    return Modes(
        t, jacobians, spectrum.ravel(), eigenvalues[largest], points[largest], float(leeway)
    )


def stability(case: OdeCase, method: Method) -> Stability:
    require_suitable(method, case)
    if not method.takes_fixed_steps:
        raise InputError(
            f"{method.name} can't take fixed steps, so it has no step limit to measure."
        )
    modes, rule = modes_of(case), coefficients(method)
    if not len(modes.times):
        message = "The Jacobian is not finite anywhere on the path, so nothing can be said."
        return Stability(case.name, method.name, "unresolved", None, None, False, message)
    if not modes.fastest:
        message = (
            "No disturbance decays, or oscillates more than it grows: nothing limits the step."
        )
        return Stability(case.name, method.name, "always", None, None, True, message)

    predicted, point = _predict(case, modes, rule)
    jacobian, partitioned = modes.jacobians[point], isinstance(rule, Splitting)
    propagator = Propagator(method, jacobian, case.equations.velocity_of)
    measured = find_limit(
        lambda dt: matrix_growth(
            propagator.matrix(dt), jacobian, dt, modes.fastest, modes.leeway, partitioned
        ),
        modes.fastest,
        partitioned,
    )
    agrees = predicted is None or (
        measured.verdict == predicted.verdict
        and (measured.verdict != "conditional" or abs(measured.dt / predicted.dt - 1) <= AGREEMENT)
    )
    shown = np.unique(modes.spectrum)
    shown = shown[np.linspace(0, len(shown) - 1, min(len(shown), 200)).astype(int)]
    curves = {"measured": measured, "predicted": predicted}
    return Stability(
        case.name,
        method.name,
        measured.verdict,
        critical_dt=_critical(measured),
        predicted_dt=_critical(predicted),
        agrees=agrees,
        message=_message(measured, predicted, agrees, modes, point),
        growth=[_curve(label, limit, modes.fastest) for label, limit in curves.items() if limit],
        boundary=_boundary(rule) if isinstance(rule, Tableau | Multistep) else None,
        eigenvalues=series("eigenvalues", shown.real, shown.imag, "marks"),
    )


def predicted_limit(case: OdeCase, method: Method) -> Limit | None:
    modes = modes_of(case)
    return _predict(case, modes, coefficients(method))[0] if modes.fastest else None


def _predict(
    case: OdeCase, modes: Modes, rule: Tableau | Splitting | Multistep | None
) -> tuple[Limit | None, int]:
    """The limit, and the point of the path that sets it."""
    stiffest = int(modes.points[np.abs(modes.eigenvalues).argmax()])
    if rule is None:
        return None, stiffest
    if isinstance(rule, Splitting):
        jacobian, positions = modes.jacobians[stiffest], list(case.equations.velocity_of)

        def of_matrix(dt: float) -> Growth:
            step = splitting_matrix(rule, jacobian, positions, dt)
            return matrix_growth(step, jacobian, dt, modes.fastest, modes.leeway, True)

        return find_limit(of_matrix, modes.fastest, partitioned=True), stiffest

    def of_modes(dt: float) -> tuple[Growth, int]:
        factors = amplification(rule, modes.eigenvalues * dt)
        return modal_growth(factors, modes.eigenvalues, dt, modes.leeway)

    limit = find_limit(lambda dt: of_modes(dt)[0], modes.fastest)
    point = stiffest if limit.verdict == "always" else int(modes.points[of_modes(limit.dt)[1]])
    # The curve is drawn beside the measured one, so it is for that one point too.
    there = modes.spectrum.reshape(len(modes.times), -1)[point]
    there = there[constrains(there, modes.fastest)]
    factors = [amplification(rule, there * step).max() for step in SCAN / modes.fastest]
    return replace(limit, factors=np.array(factors)), point


def _critical(limit: Limit | None) -> float | None:
    return finite(limit.dt) if limit and limit.verdict == "conditional" else None


def _said(limit: Limit) -> str:
    if limit.verdict == "conditional":
        return f"stable for dt < {limit.dt:.5g}"
    return "stable at every dt" if limit.verdict == "always" else "unstable at every dt"


def _message(
    measured: Limit, predicted: Limit | None, agrees: bool, modes: Modes, point: int
) -> str:
    text = _said(measured).capitalize()
    if measured.verdict == "never":
        text += f" (below dt = {measured.dt:.1g} the growth of one step is under round-off)"
    if measured.verdict == "always":
        text += f" (tried up to {SCAN[-1] / modes.fastest:.2g})"
    if predicted is None:
        text += ". Its coefficients are unknown, so there is no prediction to hold this against."
    elif agrees:
        text += ", as its coefficients predict."
    else:
        text += f", but by its coefficients it should be {_said(predicted)}."
    if len(modes.times) > 1:
        text += (
            f" This is for small disturbances, with the equations frozen at t = "
            f"{modes.times[point]:.4g}, where they are hardest; nonlinear effects may come sooner."
        )
    return text


def _curve(label: str, limit: Limit, fastest: float) -> Series:
    shown = (SCAN >= 0.03) & (SCAN <= 30)
    with np.errstate(divide="ignore"):
        return series(label, SCAN[shown] / fastest, np.log10(limit.factors[shown]))


@cache
def _boundary(rule: Tableau | Multistep) -> Series:
    edge = region_boundary(rule).round(3)
    return series("stability region", edge.real, np.where(np.isnan(edge), np.nan, edge.imag))
