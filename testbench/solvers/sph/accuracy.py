"""How far a run is from its references."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured, error_name
from testbench.solvers.sph.run import Frame

FIT_POINTS = 24


def exact_errors(
    case: SphCase, frames: Sequence[Frame], t: Floats, quantities: dict[str, Floats]
) -> dict[str, float]:
    """Relative errors, the velocity's first: of the fields in `frames`, then of the quantities.

    The velocity's is a root mean square and the others are maxima. Zero has no relative error.
    """
    velocity, pressure = np.zeros(2), np.zeros(2)  # each a misfit and a size
    for frame in frames:
        exact = case.exact.fields(frame.x + 1j * frame.y, frame.t)
        if "u" in exact:
            misfit = (frame.u - exact["u"]) ** 2 + (frame.v - exact["v"]) ** 2
            size = exact["u"] ** 2 + exact["v"] ** 2
            velocity += (frame.mass * misfit).sum(), (frame.mass * size).sum()
        if "p" in exact and np.ptp(exact["p"]):
            both = np.array([frame.p - exact["p"], exact["p"]])
            if not case.geometry.free_surface:  # then only differences of pressure mean anything
                both -= both.mean(axis=1, keepdims=True)
            pressure = np.maximum(pressure, np.abs(both).max(axis=1))
    pairs = {"velocity_error": np.sqrt(velocity), "pressure_error": pressure}
    for name, values in case.exact.histories(t).items():
        # Over half the run, since at the end alone a wrong amplitude can pass unseen.
        late = np.abs(case.filled(name, quantities[name]) - values)[t >= t[-1] / 2]
        pairs[error_name(name)] = np.array([late.max(), np.abs(values).max()])
    return {name: float(misfit / size) for name, (misfit, size) in pairs.items() if size}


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
    """By a weighted quadratic fit to the nearest particles, which is more accurate than they."""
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
