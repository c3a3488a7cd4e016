"""Turns values on any mesh into a smooth function, or bins them, so that meshes compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats, Ints

MAX_GRID_LINES = 129
"""More lines along an axis would add nothing to a picture of a smooth error."""
FACE_TOLERANCE = 1e-6
"""A line within this fraction of the box from a face is on that face."""
MAX_SCATTERED_POINTS = 30_000
"""A surface is fitted to a random sample of up to this many scattered points."""
LATTICE_POINTS = {1: 33, 2: 17, 3: 9}
"""Scattered values are fitted at this many points along each axis, by the number of dimensions."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A smooth function, given by its `values` on the tensor grid of `lines`."""

    lines: list[Floats]
    values: Floats

    def at(self, lines: Sequence[Floats], by: Sequence[int] = (), degree: int = 3) -> Floats:
        """Interpolate by splines to a tensor grid, differentiating along each axis in `by`."""
        from scipy.interpolate import make_interp_spline  # slow to import

        values = self.values
        for axis, (old, new) in enumerate(zip(self.lines, lines, strict=True)):
            spline = make_interp_spline(old, values, min(degree, len(old) - 1), axis=axis)
            values = spline(new, list(by).count(axis))
        return values


def fit_surface(mesh: Mesh, values: Floats) -> Surface:
    """Return the values on a mesh as a smooth function."""
    if mesh.grid and mesh.regular:
        kept = [
            _inner_lines(line, ends) for line, ends in zip(mesh.grid.lines, mesh.box, strict=True)
        ]
        lines = [line[i] for line, i in zip(mesh.grid.lines, kept, strict=True)]
        return Surface(lines, mesh.grid.arranged(values)[np.ix_(*kept)])
    return _fit_scattered(mesh, values)


def _inner_lines(line: Floats, ends: Floats) -> Ints:
    """Return the indices of evenly chosen lines, without those on the faces if enough remain.

    On the faces a code may just write what it was given, which is not what it used.
    """
    inside = np.flatnonzero(np.abs(line - ends.mean()) < (0.5 - FACE_TOLERANCE) * np.ptp(ends))
    if len(inside) <= 2:
        inside = np.arange(len(line))
    count = min(len(inside), MAX_GRID_LINES)
    return inside[np.linspace(0, len(inside) - 1, count).round().astype(int)]


def _fit_scattered(mesh: Mesh, values: Floats) -> Surface:
    """Fit by moving least squares: a quadratic through the points near each node of a lattice."""
    from scipy.spatial import KDTree  # slow to import

    dimensions = len(mesh.box)
    sample_size = min(len(values), MAX_SCATTERED_POINTS)
    chosen = np.random.default_rng(0).choice(len(values), sample_size, replace=False)
    points, values = mesh.fractions.T[chosen], values[chosen]
    side = LATTICE_POINTS[dimensions]
    nodes = np.indices([side] * dimensions).reshape(dimensions, -1).T / (side - 1)
    neighbours = min(len(values), max(10 * dimensions, 4 * len(values) // len(nodes)))
    distances, near = KDTree(points).query(nodes, range(1, neighbours + 1))
    radius = 1.05 * distances[:, -1:] + np.finfo(float).tiny
    offsets = np.moveaxis(points[near] - nodes[:, None], 2, 0) / radius
    factor_pairs = combinations_with_replacement([np.ones(near.shape), *offsets], 2)
    weights = 1 - (distances / radius) ** 2
    basis = np.stack([a * b * weights for a, b in factor_pairs], axis=-1)
    fitted = (np.linalg.pinv(basis, rcond=1e-4)[:, 0] * weights * values[near]).sum(axis=1)
    lines = [np.linspace(low, high, side) for low, high in mesh.box]
    return Surface(lines, fitted.reshape([side] * dimensions))


def largest_in_bins(mesh: Mesh, values: Floats, bins: int) -> Floats:
    """Return the largest |value| in each bin, with `bins` along each axis. An empty bin is NaN."""
    shape = (bins,) * len(mesh.box)
    places = (mesh.fractions * bins).astype(int).clip(0, bins - 1)
    largest = np.full(bins ** len(shape), -1.0)
    np.maximum.at(largest, np.ravel_multi_index(tuple(places), shape), np.abs(values))
    return np.where(largest < 0, np.nan, largest).reshape(shape)
