"""Filling a case's shapes with particles, and what the kernel adds up to among them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError
from testbench.problems.sph.geometry import TOUCHING
from testbench.problems.sph.shapes import Circle, Rectangle, Shape
from testbench.problems.sph.solids import Solid
from testbench.solvers.sph.settings import Settings

PERTURBATION = 1e-3
"""Of a spacing: far too little to change the flow, and soon amplified if it is chaotic."""


@dataclass(frozen=True)
class Cloud:
    points: Complexes
    areas: Floats

    def where(self, keep: np.ndarray) -> "Cloud":
        return Cloud(self.points[keep], self.areas[keep])


class KernelSums(NamedTuple):
    """On a square lattice."""

    packing: float
    """Σ V·W."""
    flat_shortfall: float
    """What that falls short by in the top row under a flat surface, over its slope there."""
    renormaliser: float
    """The factor that makes the gradient of a linear field exact."""


def fluid_cloud(settings: Settings, seed: int | None) -> Cloud:
    """With a `seed`, every particle is moved a little at random."""
    geometry, spacing = settings.case.geometry, settings.spacing
    submerged = [solid for solid in geometry.solids if solid.submerged]
    cloud = _joined([_fill_around(region, submerged, spacing) for region in geometry.regions])
    for solid in submerged:
        # Nearer than this, a particle would start inside the body's own first layer.
        cloud = cloud.where(solid.depth(cloud.points, solid.motion.poses(0.0), 0) < -0.3 * spacing)
    if not len(cloud.points):
        raise InputError(f"spacing {spacing:g} leaves no fluid around the bodies. Make it smaller.")
    if seed is None:
        return cloud
    noise = np.random.default_rng(seed).uniform(-1, 1, (2, len(cloud.points)))
    return Cloud(cloud.points + PERTURBATION * spacing * (noise[0] + 1j * noise[1]), cloud.areas)


def solid_cloud(solid: Solid, spacing: float, layers: int) -> Cloud:
    """As the shape is written, before any motion. A thick body is left hollow."""
    shape, thickness = solid.shape, layers * spacing
    if not solid.hollow:
        cloud = Cloud(*shape.fill(spacing))
        return cloud.where(shape.distance(cloud.points) > -thickness)
    back = solid.back(thickness)
    if isinstance(shape, Circle) or isinstance(back, Circle):
        inner = shape.thickness / 2
        return Cloud(*Circle(shape.centre, inner + thickness).fill(spacing, inner))
    # The walls and their corners are filled apart, so that they line up with the fluid's cells.
    columns = [(back.x[0], shape.x[0]), shape.x, (shape.x[1], back.x[1])]
    rows = [(back.y[0], shape.y[0]), shape.y, (shape.y[1], back.y[1])]
    pieces = [Rectangle(x, y) for y in rows for x in columns]
    return _joined([Cloud(*p.fill(spacing)) for p in pieces if p.area > 0 and p != shape])


def kernel_sums(settings: Settings) -> KernelSums:
    offsets, w, f = _stencil(settings)
    missing = offsets.imag > 0
    shortfall = w[missing].sum() / -(f * offsets.imag)[missing].sum()
    return KernelSums(w.sum(), shortfall, -1 / (f * offsets.imag**2).sum())


def exposures(settings: Settings, solid: Solid, points: Complexes, facing: Complexes) -> Floats:
    """Σ V·W at each of a solid's `points`, over fluid that covers the side which it is `facing`."""
    face, total = solid.face(settings.layers * settings.spacing), np.zeros(len(points))
    for step, w, _ in zip(*_stencil(settings), strict=True):
        offset = step * facing if isinstance(face, Circle) else step
        outside = (face.distance(points + offset) < 0) == solid.hollow
        total += w * (outside & ((offset / facing).real > -TOUCHING * settings.spacing))
    return total


def _stencil(settings: Settings) -> tuple[Complexes, Floats, Floats]:
    """The places of a square lattice within a kernel's reach, and V·W and V·F at each."""
    steps = np.arange(-settings.layers, settings.layers + 1) * settings.spacing
    offsets = (steps + 1j * steps[:, None]).ravel()
    offsets = offsets[np.abs(offsets) < settings.support]
    w, f = settings.kernel.evaluate(np.abs(offsets), settings.h)
    return offsets, w * settings.spacing**2, f * settings.spacing**2


def _fill_around(region: Shape, submerged: list[Solid], spacing: float) -> Cloud:
    """The rings of a round region start at a round body in its middle, if there is one."""
    for solid in submerged:
        body = solid.shape
        if isinstance(region, Circle) and isinstance(body, Circle):
            [centre] = solid.motion.place(np.array([body.centre]), solid.motion.poses(0.0))
            if abs(centre - region.centre) < 1e-6 * spacing and body.radius < region.radius:
                return Cloud(*region.fill(spacing, body.radius))
    return Cloud(*region.fill(spacing))


def _joined(clouds: list[Cloud]) -> Cloud:
    return Cloud(
        np.concatenate([cloud.points for cloud in clouds]),
        np.concatenate([cloud.areas for cloud in clouds]),
    )
