"""This module measures a run's errors against the exact solution and the published profiles."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import Measured, error_name
from testbench.solvers.sph.run import Frame

FIT_POINTS = 24
"""Interpolation fits its six quadratic coefficients to this many of the nearest particles."""


def exact_errors(
    case: SphCase, frames: Sequence[Frame], t: Floats, quantities: dict[str, Floats]
) -> dict[str, float]:
    """Return the relative errors of the fields in `frames`, and then those of the quantities.

    The velocity's error comes first, and is a mass-weighted root mean square. The others are
    maxima. Anything whose exact value is zero has no relative error, and is left out.
    """
    # Each of these holds the norm of the error and the norm of the exact solution.
    velocity_norms, pressure_norms = np.zeros(2), np.zeros(2)
    for frame in frames:
        exact = case.exact.fields(frame.x + 1j * frame.y, frame.t)
        if "u" in exact:
            squared_error = (frame.u - exact["u"]) ** 2 + (frame.v - exact["v"]) ** 2
            squared_speed = exact["u"] ** 2 + exact["v"] ** 2
            velocity_norms += (frame.mass * squared_error).sum(), (frame.mass * squared_speed).sum()
        if "p" in exact and np.ptp(exact["p"]):
            error_and_exact = np.array([frame.p - exact["p"], exact["p"]])
            if not case.geometry.free_surface:  # then only differences of pressure mean anything
                error_and_exact -= error_and_exact.mean(axis=1, keepdims=True)
            pressure_norms = np.maximum(pressure_norms, np.abs(error_and_exact).max(axis=1))
    norms = {"velocity_error": np.sqrt(velocity_norms), "pressure_error": pressure_norms}
    for name, values in case.exact.histories(t).items():
        # At the end alone, a wrong amplitude could pass unseen.
        second_half = t >= t[-1] / 2
        errors = np.abs(case.fill_dry_readings(name, quantities[name]) - values)[second_half]
        norms[error_name(name)] = np.array([errors.max(), np.abs(values).max()])
    return {name: float(error / size) for name, (error, size) in norms.items() if size}


def profile_errors(case: SphCase, frame: Frame) -> dict[str, float]:
    """Return the largest deviation from each measured profile, in that profile's unit.

    The profiles are for the end of the span, so an earlier frame gives none.
    """
    errors: dict[str, float] = {}
    for measured in case.measured:
        if measured.points and frame.t >= case.until * (1 - 1e-9):
            name = f"{measured.quantity}_deviation"
            deviation = np.abs(profile(measured, frame) - measured.values).max() / measured.unit
            errors[name] = max(errors.get(name, 0.0), float(deviation))
    return errors


def profile(measured: Measured, frame: Frame) -> Floats:
    """Return the frame's field at the points of a measured profile."""
    return interpolate(frame, getattr(frame, measured.quantity), np.array(measured.points))


def interpolate(frame: Frame, values: np.ndarray, points: Complexes) -> np.ndarray:
    """Return the particles' `values` at `points`, by a weighted quadratic least-squares fit.

    The fit is of higher order than the schemes, so that it adds little to their error.
    """
    from scipy.spatial import KDTree  # slow to import

    count = min(FIT_POINTS, len(values))
    tree = KDTree(np.column_stack([frame.x, frame.y]))
    distance, nearest = tree.query(np.column_stack([points.real, points.imag]), range(1, count + 1))
    scale = 1.05 * distance[:, -1:] + np.finfo(float).tiny
    x = (frame.x[nearest] - points.real[:, None]) / scale
    y = (frame.y[nearest] - points.imag[:, None]) / scale
    weight = 1 - (distance / scale) ** 2
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1) * weight[..., None]
    return (np.linalg.pinv(basis, rcond=1e-4)[:, 0] * weight * values[nearest]).sum(axis=1)
