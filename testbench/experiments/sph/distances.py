"""How far an SPH run is from a finer one, where there is no exact solution to measure it by."""

from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.experiments.sph.spacings import has_exact
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.accuracy import interpolate
from testbench.solvers.sph.run import SphRun

SHAPE = ("centre_x", "centre_y", "front")
AT_REST = 0.01
"""Motion under this fraction of the case's typical size is measured against that fraction."""

Distance = Callable[[SphRun, SphRun], float]


def in_space(case: SphCase, when: str) -> tuple[str, Distance | None]:
    """How the error of a spacing is measured, in words, and the distance if it takes one."""
    if has_exact(case) and (what := _exact_quantity(case)):
        return f"Relative error of the {what} up to {when}, against the exact solution.", None
    if not case.geometry.free_surface:
        words = f"Relative RMS change in the velocity at {when}, from one spacing to the next."
        return words, _of_fields
    words = (
        f"Relative RMS change in the kinetic energy, the centre of mass and the front up to "
        f"{when}, from one spacing to the next (self-convergence: there is no exact solution)."
    )
    return words, partial(_of_histories, case)


def _exact_quantity(case: SphCase) -> str:
    """The first that has a relative error, as `exact_errors` orders them. Zero has none."""
    box, t = case.geometry.fluid_box, np.linspace(0, case.horizon, 7)
    points = box.centre + np.outer(np.linspace(-0.4, 0.45, 9), [box.width, 1j * box.height])
    fields = case.exact.fields(np.append(points, points.sum(axis=1) - box.centre), case.horizon)
    sizes = {
        "velocity": np.hypot(fields.get("u", 0), fields.get("v", 0)).max(),
        "pressure": np.ptp(fields.get("p", 0)),
        **{name: np.abs(values).max() for name, values in case.exact.histories(t).items()},
    }
    return next((name for name, size in sizes.items() if size), "")


def history_gap(case: SphCase, coarse: SphRun, fine: SphRun, name: str) -> float:
    """The RMS difference in one quantity over time."""
    from scipy.interpolate import CubicSpline  # slow to import

    here, there = (case.filled(name, run.quantities[name]) for run in (coarse, fine))
    return float(np.sqrt(np.mean((here - CubicSpline(fine.t, there)(coarse.t)) ** 2)))


def _of_histories(case: SphCase, coarse: SphRun, fine: SphRun) -> float:
    box, typical = case.geometry.fluid_box, fine.last.mass.sum() * case.fluid.speed**2 / 2
    gaps = [history_gap(case, coarse, fine, name) / max(box.width, box.height) for name in SHAPE]
    energy = max(fine.quantities["kinetic_energy"].max(), AT_REST * typical)
    gaps.append(history_gap(case, coarse, fine, "kinetic_energy") / energy)
    return float(np.sqrt(np.mean(np.square(gaps))))


def _of_fields(coarse: SphRun, fine: SphRun) -> float:
    a, b = coarse.last, fine.last
    there = interpolate(b, b.u + 1j * b.v, a.x + 1j * a.y)
    return float(np.linalg.norm(a.u + 1j * a.v - there) / (np.linalg.norm(there) or 1.0))


def of_particles(speed: float, coarse: SphRun, fine: SphRun) -> float:
    """Of the velocities of the particles that both still have."""
    a, b = coarse.last, fine.last
    _, i, j = np.intersect1d(a.ids, b.ids, return_indices=True)
    size = max(np.linalg.norm([b.u[j], b.v[j]]), AT_REST * speed * np.sqrt(max(len(j), 1)))
    return float(np.linalg.norm([a.u[i] - b.u[j], a.v[i] - b.v[j]]) / size)
