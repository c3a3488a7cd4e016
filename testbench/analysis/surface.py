"""Values on any mesh as a smooth function, or gathered in bins, so that meshes can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats, Ints

MOST_LINES = 129
"""Of a tensor grid. More would add nothing to a picture of a smooth error."""
ON_A_FACE = 1e-6
"""Within this fraction of the box."""
MOST_SCATTERED = 30_000
LATTICE = {1: 33, 2: 17, 3: 9}
"""Points along each axis at which scattered values are fitted, by the number of dimensions."""


@dataclass(frozen=True, eq=False)
class Surface:
    lines: list[Floats]
    values: Floats

    def at(self, lines: Sequence[Floats], by: Sequence[int] = (), degree: int = 3) -> Floats:
        """On another tensor grid, by splines, and differentiated along each of the axes in `by`."""
        from scipy.interpolate import make_interp_spline  # slow to import

        values = self.values
        for axis, (old, new) in enumerate(zip(self.lines, lines, strict=True)):
            spline = make_interp_spline(old, values, min(degree, len(old) - 1), axis=axis)
            values = spline(new, list(by).count(axis))
        return values


def surface_of(mesh: Mesh, values: Floats) -> Surface:
    if mesh.grid and mesh.regular:
        kept = [_inner(*each) for each in zip(mesh.grid.lines, mesh.box, strict=True)]
        lines = [line[i] for line, i in zip(mesh.grid.lines, kept, strict=True)]
        return Surface(lines, mesh.grid.arranged(values)[np.ix_(*kept)])
    return _fitted(mesh, values)


def _inner(line: Floats, ends: Floats) -> Ints:
    """On the faces a code may just write what it was given, which is not what it used."""
    inside = np.flatnonzero(np.abs(line - ends.mean()) < (0.5 - ON_A_FACE) * np.ptp(ends))
    inside = inside if len(inside) > 2 else np.arange(len(line))
    return inside[np.linspace(0, len(inside) - 1, min(len(inside), MOST_LINES)).round().astype(int)]


def _fitted(mesh: Mesh, values: Floats) -> Surface:
    """Moving least squares: a quadratic through the points near each node of a lattice."""
    from scipy.spatial import KDTree  # slow to import

    dimensions = len(mesh.box)
    chosen = np.random.default_rng(0).choice(len(values), min(len(values), MOST_SCATTERED), False)
    points, values, side = mesh.fractions.T[chosen], values[chosen], LATTICE[dimensions]
    nodes = np.indices([side] * dimensions).reshape(dimensions, -1).T / (side - 1)
    count = min(len(values), max(10 * dimensions, 4 * len(values) // len(nodes)))
    distances, near = KDTree(points).query(nodes, range(1, count + 1))
    reach = 1.05 * distances[:, -1:] + np.finfo(float).tiny
    offsets = np.moveaxis(points[near] - nodes[:, None], 2, 0) / reach
    powers = combinations_with_replacement([np.ones(near.shape), *offsets], 2)
    weights = 1 - (distances / reach) ** 2
    basis = np.stack([a * b * weights for a, b in powers], axis=-1)
    fitted = (np.linalg.pinv(basis, rcond=1e-4)[:, 0] * weights * values[near]).sum(axis=1)
    lines = [np.linspace(low, high, side) for low, high in mesh.box]
    return Surface(lines, fitted.reshape([side] * dimensions))


def largest_in_bins(mesh: Mesh, values: Floats, bins: int) -> Floats:
    """The largest size in each of `bins` a side; NaN where there is no point."""
    shape = (bins,) * len(mesh.box)
    places = (mesh.fractions * bins).astype(int).clip(0, bins - 1)
    largest = np.full(bins ** len(shape), -1.0)
    np.maximum.at(largest, np.ravel_multi_index(tuple(places), shape), np.abs(values))
    return np.where(largest < 0, np.nan, largest).reshape(shape)
