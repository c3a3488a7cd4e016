"""Cells, and the mean of a function over each by Gauss's quadrature."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats

CLOSES = 0.01
"""Faces that are worked out from the centres must meet the box to this much of a cell."""
Rule = Iterator[tuple[Floats, Floats | float]]
"""Each point of a quadrature, in every cell at once, with the volume that it stands for."""


def _gauss(dimensions: int, cells: int) -> Iterator[tuple[Floats, float]]:
    """On the unit cube. A finer mesh needs fewer points for an error near round-off."""
    across = max(cells ** (1 / dimensions), 2)
    count = min(6, max(2, math.ceil(6.5 / math.log10(across))))
    nodes, weights = np.polynomial.legendre.leggauss(count)
    for chosen in map(list, product(range(count), repeat=dimensions)):
        yield (nodes[chosen] + 1) / 2, float((weights[chosen] / 2).prod())


@dataclass(frozen=True, eq=False)
class Bricks:
    """Cells with their sides along the axes. Both arrays have a row for each axis."""

    centres: Floats
    widths: Floats

    def rule(self) -> Rule:
        volumes = self.volumes
        for at, weight in _gauss(*self.centres.shape):
            yield self.centres + (at[:, None] - 0.5) * self.widths, weight * volumes

    @property
    def volumes(self) -> Floats:
        return self.widths.prod(axis=0)


@dataclass(frozen=True, eq=False)
class Polytopes:
    """Images of the unit cube. A triangle or a tetrahedron is one with corners that coincide."""

    corners: Floats
    """By corner, axis and cell. Bit k of a corner's number is its place along direction k."""

    def rule(self, cells: int = 0) -> Rule:
        dimensions = self.corners.shape[1]
        bits = np.arange(2**dimensions)[:, None] >> np.arange(dimensions) & 1
        for at, weight in _gauss(dimensions, cells or self.corners.shape[2]):
            factors = np.where(bits, at, 1 - at)
            shapes = factors.prod(axis=1)
            slopes = shapes[:, None] / factors * (2 * bits - 1)
            jacobians = np.tensordot(slopes.T, self.corners, 1).transpose(2, 0, 1)
            yield np.tensordot(shapes, self.corners, 1), weight * np.abs(np.linalg.det(jacobians))

    def centroids_and_volumes(self) -> tuple[Floats, Floats]:
        moments, volumes = np.zeros(self.corners.shape[1:]), np.zeros(self.corners.shape[2])
        for points, weights in self.rule(cells=10**12):  # two points each way are exact for these
            moments, volumes = moments + points * weights, volumes + weights
        return moments / np.maximum(volumes, np.finfo(float).tiny), volumes


Cells = Bricks | Polytopes


def means(function: Callable[[Floats], Floats], cells: Cells) -> Floats:
    total, volume = np.zeros(1), np.zeros(1)
    for points, weights in cells.rule():
        total, volume = total + function(points) * weights, volume + weights
    return total / volume


def bricks_around(mesh: Mesh) -> Bricks | None:
    """The cells of a tensor grid, if they fill the box and its points are their centres."""
    if not mesh.grid:
        return None
    widths = []
    for line, places, (low, high) in zip(mesh.grid.lines, mesh.grid.places, mesh.box, strict=True):
        # Each face is the last one's mirror image in the centre between them.
        signs = (-1.0) ** np.arange(len(line))
        faces = np.append(low, signs * (2 * np.cumsum(signs * line) - low))
        sizes = np.diff(faces)
        if sizes.min() <= 0 or abs(faces[-1] - high) > CLOSES * sizes[-1]:
            return None
        widths.append(sizes[places])
    return Bricks(mesh.points, np.array(widths))
