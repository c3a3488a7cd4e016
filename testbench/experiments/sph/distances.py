"""How far an SPH run is from a finer one, where there is no exact solution to measure it by."""

from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.experiments.sph.spacings import has_exact_solution
from testbench.problems.sph.case import SphCase
from testbench.sentences import tanks as tank_sentences
from testbench.solvers.sph.accuracy import interpolate
from testbench.solvers.sph.run import SphRun

SHAPE_QUANTITIES = ("centre_x", "centre_y", "front")
"""The histories that stand for the shape of a fluid with a free surface."""
MIN_MOTION_FRACTION = 0.01
"""Motion under this fraction of the case's typical size is measured against that fraction."""

Distance = Callable[[SphRun, SphRun], float]


def spacing_norm(case: SphCase, when: str) -> tuple[str, Distance | None]:
    """Return a sentence on how a spacing's error is measured, and the distance if it takes one."""
    quantity = _exact_quantity(case) if has_exact_solution(case) else None
    if quantity:
        return tank_sentences.norm_against_exact(quantity, when), None
    if not case.geometry.free_surface:
        return tank_sentences.norm_of_velocity_change(when), _velocity_field_distance
    return tank_sentences.norm_of_history_change(when), partial(_history_distance, case)


def _exact_quantity(case: SphCase) -> str | None:
    """Return the first exact quantity, in the order of `exact_errors`, that is not zero.

    One that is zero has no relative error.
    """
    box = case.geometry.fluid_box
    times = np.linspace(0, case.horizon, 7)
    points = box.centre + np.outer(np.linspace(-0.4, 0.45, 9), [box.width, 1j * box.height])
    fields = case.exact.fields(np.append(points, points.sum(axis=1) - box.centre), case.horizon)
    sizes = {
        "velocity": np.hypot(fields.get("u", 0), fields.get("v", 0)).max(),
        "pressure": np.ptp(fields.get("p", 0)),
        **{name: np.abs(values).max() for name, values in case.exact.histories(times).items()},
    }
    return next((name for name, size in sizes.items() if size), None)


def history_gap(case: SphCase, coarse: SphRun, fine: SphRun, name: str) -> float:
    """Return the RMS difference in one quantity over time."""
    from scipy.interpolate import CubicSpline  # slow to import

    coarse_values = case.fill_dry_readings(name, coarse.quantities[name])
    fine_values = CubicSpline(fine.t, case.fill_dry_readings(name, fine.quantities[name]))(coarse.t)
    return float(np.sqrt(np.mean((coarse_values - fine_values) ** 2)))


def _history_distance(case: SphCase, coarse: SphRun, fine: SphRun) -> float:
    """Return the RMS of the relative differences in the shape and the kinetic energy."""
    box = case.geometry.fluid_box
    length = max(box.width, box.height)
    gaps = [history_gap(case, coarse, fine, name) / length for name in SHAPE_QUANTITIES]
    typical_energy = fine.last.mass.sum() * case.fluid.speed**2 / 2
    energy = max(fine.quantities["kinetic_energy"].max(), MIN_MOTION_FRACTION * typical_energy)
    gaps.append(history_gap(case, coarse, fine, "kinetic_energy") / energy)
    return float(np.sqrt(np.mean(np.square(gaps))))


def _velocity_field_distance(coarse: SphRun, fine: SphRun) -> float:
    """Return the relative difference in the final velocity, at the coarse run's particles."""
    first, second = coarse.last, fine.last
    interpolated = interpolate(second, second.u + 1j * second.v, first.x + 1j * first.y)
    difference = first.u + 1j * first.v - interpolated
    return float(np.linalg.norm(difference) / (np.linalg.norm(interpolated) or 1.0))


def particle_distance(typical_speed: float, coarse: SphRun, fine: SphRun) -> float:
    """Return the relative difference in the velocities of the particles that both runs keep."""
    first, second = coarse.last, fine.last
    _, i, j = np.intersect1d(first.ids, second.ids, return_indices=True)
    at_rest = MIN_MOTION_FRACTION * typical_speed * np.sqrt(max(len(j), 1))
    size = max(np.linalg.norm([second.u[j], second.v[j]]), at_rest)
    return float(np.linalg.norm([first.u[i] - second.u[j], first.v[i] - second.v[j]]) / size)
