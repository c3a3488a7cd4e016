"""How far a run is from its references."""

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.model.sph.case import SphCase
from testbench.model.sph.evidence import Measured, error_name
from testbench.sph.run import Frame

FIT_POINTS = 24


def exact_errors(
    case: SphCase, frame: Frame, t: Floats, quantities: dict[str, Floats]
) -> dict[str, float]:
    """Relative errors at the end of a run, the velocity's first. Zero has no relative error."""
    errors, exact = {}, case.exact.fields(frame.x + 1j * frame.y, frame.t)
    if "u" in exact and (size := _rms(frame, exact["u"], exact["v"])):
        errors["velocity_error"] = _rms(frame, frame.u - exact["u"], frame.v - exact["v"]) / size
    if "p" in exact:
        misfit, p = frame.p - exact["p"], exact["p"]
        if not case.geometry.free_surface:  # then only differences of pressure mean anything
            misfit, p = misfit - misfit.mean(), p - p.mean()
        if np.ptp(p):
            errors["pressure_error"] = np.abs(misfit).max() / np.abs(p).max()
    for name, values in case.exact.histories(t).items():
        if size := np.abs(values).max():
            errors[error_name(name)] = abs(quantities[name][-1] - values[-1]) / size
    return {name: float(error) for name, error in errors.items()}


def profile_errors(case: SphCase, frame: Frame) -> dict[str, float]:
    """The largest distance from each measured profile, in its unit, if the span has been run."""
    errors: dict[str, float] = {}
    for measured in case.measured:
        if measured.points and frame.t >= case.until * (1 - 1e-9):
            name = f"{measured.quantity}_deviation"
            misfit = np.abs(profile(measured, frame) - measured.values).max() / measured.unit
            errors[name] = max(errors.get(name, 0.0), float(misfit))
    return errors


def profile(measured: Measured, frame: Frame) -> Floats:
    return interpolate(frame, getattr(frame, measured.quantity), np.array(measured.points))


def interpolate(frame: Frame, values: np.ndarray, points: Complexes) -> np.ndarray:
    """By a weighted quadratic fit to the nearest particles: more accurate than any of the schemes."""
    from scipy.spatial import KDTree  # slow to import

    count = min(FIT_POINTS, len(values))
    tree = KDTree(np.column_stack([frame.x, frame.y]))
    distance, near = tree.query(np.column_stack([points.real, points.imag]), range(1, count + 1))
    scale = 1.05 * distance[:, -1:] + np.finfo(float).tiny
    x, y = (
        (frame.x[near] - points.real[:, None]) / scale,
        (frame.y[near] - points.imag[:, None]) / scale,
    )
    weight = 1 - (distance / scale) ** 2
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1) * weight[..., None]
    return (np.linalg.pinv(basis, rcond=1e-4)[:, 0] * weight * values[near]).sum(axis=1)


def _rms(frame: Frame, u: Floats, v: Floats) -> float:
    return float(np.sqrt(np.average(u * u + v * v, weights=frame.mass)))
