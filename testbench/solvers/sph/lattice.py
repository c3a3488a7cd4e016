"""This module fills a case's shapes with particles, and sums the kernel over their lattice."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError
from testbench.problems.sph.geometry import TOUCHING_TOLERANCE
from testbench.problems.sph.shapes import Circle, Rectangle, Shape
from testbench.problems.sph.solids import Solid
from testbench.solvers.sph.settings import Settings

PERTURBATION_FRACTION = 1e-3
"""A seed moves particles by up to this fraction of a spacing.

That is far too little to change the flow, but is soon amplified if the flow is chaotic.
"""
MIN_BODY_CLEARANCE = 0.3
"""Fluid nearer to a submerged body, in spacings, would start inside the body's own first layer."""


@dataclass(frozen=True)
class Cloud:
    """A cloud is a set of points x + iy, each with the area that it stands for."""

    points: Complexes
    areas: Floats

    def where(self, keep: np.ndarray) -> "Cloud":
        """Return the points for which the mask `keep` is true."""
        return Cloud(self.points[keep], self.areas[keep])


class KernelSums(NamedTuple):
    """These are sums of the kernel over a square lattice."""

    packing: float
    """This is Σ V·W, which would be 1 if the sum were an integral."""
    flat_deficit: float
    """This is the deficit of Σ V·W in the top row under a flat surface, over its gradient there."""
    renormaliser: float
    """This factor makes the gradient of a linear field exact."""


def fluid_cloud(settings: Settings, seed: int | None) -> Cloud:
    """Return the fluid's particles. With a `seed`, every one is moved a little at random."""
    geometry = settings.case.geometry
    spacing = settings.spacing
    submerged = [solid for solid in geometry.solids if solid.submerged]
    cloud = _concatenate([_fill_around(region, submerged, spacing) for region in geometry.regions])
    for solid in submerged:
        depth = solid.depth(cloud.points, solid.motion.poses(0.0), 0)
        cloud = cloud.where(depth < -MIN_BODY_CLEARANCE * spacing)
    if not len(cloud.points):
        raise InputError(f"spacing {spacing:g} leaves no fluid around the bodies. Make it smaller.")
    if seed is None:
        return cloud
    noise = np.random.default_rng(seed).uniform(-1, 1, (2, len(cloud.points)))
    return Cloud(
        cloud.points + PERTURBATION_FRACTION * spacing * (noise[0] + 1j * noise[1]), cloud.areas
    )


def solid_cloud(solid: Solid, spacing: float, layers: int) -> Cloud:
    """Return a solid's particles, before any motion. A thick body is left hollow."""
    shape = solid.shape
    thickness = layers * spacing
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
    walls = [piece for piece in pieces if piece.area > 0 and piece != shape]
    return _concatenate([Cloud(*wall.fill(spacing)) for wall in walls])


def kernel_sums(settings: Settings) -> KernelSums:
    """Return the kernel's sums over a square lattice of the run's spacing."""
    offsets, w, f = _stencil(settings)
    above_surface = offsets.imag > 0
    deficit = w[above_surface].sum() / -(f * offsets.imag)[above_surface].sum()
    return KernelSums(w.sum(), deficit, -1 / (f * offsets.imag**2).sum())


def submerged_sums(
    settings: Settings, solid: Solid, points: Complexes, normals: Complexes
) -> Floats:
    """Return Σ V·W at a solid's `points`, if fluid covered the side that their `normals` face."""
    face = solid.face(settings.layers * settings.spacing)
    total = np.zeros(len(points))
    for step, w, _ in zip(*_stencil(settings), strict=True):
        offset = step * normals if isinstance(face, Circle) else step
        in_fluid = (face.distance(points + offset) < 0) == solid.hollow
        in_front = (offset / normals).real > -TOUCHING_TOLERANCE * settings.spacing
        total[in_fluid & in_front] += w
    return total


def _stencil(settings: Settings) -> tuple[Complexes, Floats, Floats]:
    """Return the points of a square lattice within the support, and V·W and V·F at each."""
    steps = np.arange(-settings.layers, settings.layers + 1) * settings.spacing
    offsets = (steps + 1j * steps[:, None]).ravel()
    offsets = offsets[np.abs(offsets) < settings.support]
    w, f = settings.kernel.evaluate(np.abs(offsets), settings.h)
    return offsets, w * settings.spacing**2, f * settings.spacing**2


def _fill_around(region: Shape, submerged: list[Solid], spacing: float) -> Cloud:
    """Fill a region. The rings of a round one start at a round body in its middle, if any."""
    for solid in submerged:
        body = solid.shape
        if isinstance(region, Circle) and isinstance(body, Circle):
            [centre] = solid.motion.place(np.array([body.centre]), solid.motion.poses(0.0))
            if abs(centre - region.centre) < 1e-6 * spacing and body.radius < region.radius:
                return Cloud(*region.fill(spacing, body.radius))
    return Cloud(*region.fill(spacing))


def _concatenate(clouds: list[Cloud]) -> Cloud:
    return Cloud(
        np.concatenate([cloud.points for cloud in clouds]),
        np.concatenate([cloud.areas for cloud in clouds]),
    )
