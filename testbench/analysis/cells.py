"""Cells of a mesh, and the mean of a function over each by Gauss–Legendre quadrature."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats, Ints

FACE_TOLERANCE = 0.01
"""Faces that are worked out from the centres must meet the box to this fraction of a cell."""
Quadrature = Iterator[tuple[Floats, Floats | float]]
"""Each point of a quadrature rule, in every cell at once, with the volume that it stands for."""


def _points_per_axis(dimensions: int, cells: int) -> int:
    """Return how many Gauss points give an error near round-off. A finer mesh needs fewer."""
    cells_across = max(cells ** (1 / dimensions), 2)
    return min(6, max(2, math.ceil(6.5 / math.log10(cells_across))))


def _gauss_rule(dimensions: int, points_per_axis: int) -> Iterator[tuple[Floats, float]]:
    """Yield each point and weight of the tensor-product Gauss–Legendre rule on the unit cube."""
    nodes, weights = np.polynomial.legendre.leggauss(points_per_axis)
    for indices in map(list, product(range(points_per_axis), repeat=dimensions)):
        yield (nodes[indices] + 1) / 2, float((weights[indices] / 2).prod())


@dataclass(frozen=True, eq=False)
class Bricks:
    """Cells with their sides along the axes. Both arrays have a row for each axis."""

    centres: Floats
    widths: Floats

    def quadrature(self) -> Quadrature:
        volumes = self.volumes
        dimensions, cells = self.centres.shape
        for point, weight in _gauss_rule(dimensions, _points_per_axis(dimensions, cells)):
            yield self.centres + (point[:, None] - 0.5) * self.widths, weight * volumes

    @property
    def volumes(self) -> Floats:
        return self.widths.prod(axis=0)


@dataclass(frozen=True, eq=False)
class Polytopes:
    """Cells that are multilinear images of the unit cube.

    A triangle or a tetrahedron is such a cell with corners that coincide.
    """

    corners: Floats
    """Indexed by corner, axis and cell. Bit k of a corner's index is its side along axis k."""

    def quadrature(self, points_per_axis: int | None = None) -> Quadrature:
        """Yield the mapped Gauss points and their weights. By default the mesh sets how many."""
        _, dimensions, cells = self.corners.shape
        if points_per_axis is None:
            points_per_axis = _points_per_axis(dimensions, cells)
        bits = np.arange(2**dimensions)[:, None] >> np.arange(dimensions) & 1
        for point, weight in _gauss_rule(dimensions, points_per_axis):
            factors = np.where(bits, point, 1 - point)
            shape_functions = factors.prod(axis=1)
            gradients = shape_functions[:, None] / factors * (2 * bits - 1)
            jacobians = np.tensordot(gradients.T, self.corners, 1).transpose(2, 0, 1)
            points = np.tensordot(shape_functions, self.corners, 1)
            yield points, weight * np.abs(np.linalg.det(jacobians))

    def centroids_and_volumes(self) -> tuple[Floats, Floats]:
        """Return the centroids, with a row for each axis, and the volumes."""
        moments, volumes = np.zeros(self.corners.shape[1:]), np.zeros(self.corners.shape[2])
        for points, weights in self.quadrature(points_per_axis=2):  # which is exact for these
            moments, volumes = moments + points * weights, volumes + weights
        return moments / np.maximum(volumes, np.finfo(float).tiny), volumes


@dataclass(frozen=True, eq=False)
class Mosaics:
    """Cells that are each made of one or more parts, as a polygon is of a fan of triangles."""

    parts: Polytopes
    owners: Ints
    """The cell of each part."""
    signs: Floats
    """Parts of opposite signs cancel, as where the fan of a concave polygon folds back."""

    def sum_parts(self, integrals: Floats) -> Floats:
        """Return the integrals over the cells, up to their signs, from those over the parts."""
        return np.bincount(self.owners, self.signs * integrals).astype(float)

    def centroids_and_volumes(self) -> tuple[Floats, Floats]:
        """Return the centroids, with a row for each axis, and the volumes."""
        centroids, volumes = self.parts.centroids_and_volumes()
        moments = np.array([self.sum_parts(row * volumes) for row in centroids])
        signed = self.sum_parts(volumes)
        return moments / np.where(signed == 0, 1, signed), np.abs(signed)


Cells = Bricks | Mosaics


def cell_means(function: Callable[[Floats], Floats], cells: Cells) -> Floats:
    """Return the mean of a function over each cell."""
    parts = cells.parts if isinstance(cells, Mosaics) else cells
    total, volume = np.zeros(1), np.zeros(1)
    for points, weights in parts.quadrature():
        total, volume = total + function(points) * weights, volume + weights
    if isinstance(cells, Mosaics):
        return cells.sum_parts(total) / cells.sum_parts(volume)
    return total / volume


def bricks_around(mesh: Mesh) -> Bricks | None:
    """Return the cells of a tensor grid whose points are the centres of cells that fill the box.

    Returns None for any other mesh.
    """
    if not mesh.grid:
        return None
    widths = []
    for line, places, (low, high) in zip(mesh.grid.lines, mesh.grid.places, mesh.box, strict=True):
        # Each face is the mirror image of the one before it, in the centre between them.
        signs = (-1.0) ** np.arange(len(line))
        faces = np.append(low, signs * (2 * np.cumsum(signs * line) - low))
        sizes = np.diff(faces)
        if sizes.min() <= 0 or abs(faces[-1] - high) > FACE_TOLERANCE * sizes[-1]:
            return None
        widths.append(sizes[places])
    return Bricks(mesh.points, np.array(widths))
