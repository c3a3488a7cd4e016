"""Smooths values on a mesh of any shape, by fitting a polynomial round each point of interest."""

from collections.abc import Sequence
from itertools import product
from math import factorial, prod

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.analysis.region import spread_sample
from testbench.base.arrays import Bools, Floats

MAX_SAMPLED_POINTS = 40_000
"""The fits are made to a random sample of up to this many of a mesh's points."""
MAX_BINS = 8000
"""The sample is averaged in about so many bins, so that a stretched mesh weighs like any other."""
WALL_LAYER = 1.2
"""Points within this many cells of a wall are left out. A code may write there what it was given,
and the error there may zigzag along the wall."""
MAX_DEGREE = 4
"""A higher degree follows the noise that an irregular mesh puts in an error."""
POINTS_PER_TERM = 5
"""A fit takes at least this many points for each term of its polynomial."""
WIDE_FIT_FRACTION = 0.06
"""A fit of the highest degree, which is for second derivatives, takes this much of all points."""
RIDGE = 1e-10
"""This much damping keeps a fit regular where its points lie on too few lines."""


class LocalFit:
    """A smooth function that follows the values on a mesh, by moving least squares."""

    def __init__(self, mesh: Mesh, values: Floats) -> None:
        from scipy.spatial import KDTree  # slow to import

        chosen = spread_sample(len(values), MAX_SAMPLED_POINTS)
        is_inner = _is_clear_of_walls(mesh, mesh.points[:, chosen])
        if is_inner.mean() > 0.5:
            chosen = chosen[is_inner]
        points = mesh.points[:, chosen]
        volume = mesh.region.volume if mesh.region else np.diff(mesh.box).prod()
        width = (volume / MAX_BINS) ** (1 / len(points))
        places = ((points - points.min(axis=1, keepdims=True)) / width).astype(int)
        flat = np.ravel_multi_index(tuple(places), places.max(axis=1) + 1)
        _, bins, counts = np.unique(flat, return_inverse=True, return_counts=True)
        self._values = np.bincount(bins, values[chosen]) / counts
        self._tree = KDTree(np.transpose([np.bincount(bins, row) / counts for row in points]))
        self._fits: dict[tuple[bytes, int], dict[tuple[int, ...], Floats]] = {}

    def at(self, points: Sequence[Floats], by: Sequence[int] = (), degree: int = 3) -> Floats:
        """Return the function at points, differentiated along each axis in `by`.

        `points` has a row for each axis.
        """
        rows, degree = np.array(points), min(degree, MAX_DEGREE)
        key = rows.tobytes(), degree
        if key not in self._fits:
            self._fits[key] = self._derivatives(rows.T, degree)
        powers = tuple(list(by).count(axis) for axis in range(len(rows)))
        return self._fits[key].get(powers, np.zeros(rows.shape[1]))

    def _derivatives(self, centres: Floats, degree: int) -> dict[tuple[int, ...], Floats]:
        """Return every derivative of the fit round each centre, by its order along each axis."""
        exponents = product(range(degree + 1), repeat=centres.shape[1])
        monomials = [powers for powers in exponents if sum(powers) <= degree]
        count = POINTS_PER_TERM * len(monomials)
        if degree == MAX_DEGREE:
            count = max(count, int(WIDE_FIT_FRACTION * len(self._values)))
        distances, near = self._tree.query(centres, range(1, min(count, len(self._values)) + 1))
        radii = 1.05 * distances[:, -1:] + np.finfo(float).tiny
        offsets = np.moveaxis(self._tree.data[near] - centres[:, None], 2, 0) / radii
        weights = 1 - (distances / radii) ** 2
        columns = [weights * prod(map(pow, offsets, powers)) for powers in monomials]
        basis = np.stack(columns, axis=1)
        normal = basis @ basis.swapaxes(1, 2) + RIDGE * np.eye(len(monomials))
        fitted = np.linalg.solve(normal, basis @ (weights * self._values[near])[:, :, None])
        return {
            powers: fitted[:, i, 0] * prod(map(factorial, powers)) / radii[:, 0] ** sum(powers)
            for i, powers in enumerate(monomials)
        }


def _is_clear_of_walls(mesh: Mesh, points: Floats) -> Bools:
    layer = WALL_LAYER * mesh.h
    if not mesh.region:
        return depths_in(mesh, points) > layer
    return np.isinf(mesh.region.tree.query(points.T, distance_upper_bound=layer)[0])


def depths_in(mesh: Mesh, points: Floats) -> Floats:
    """Return each point's distance from the walls of a mesh's region, which is negative outside."""
    if mesh.region:
        return mesh.region.depths(points)[0]
    return np.minimum(points - mesh.box[:, :1], mesh.box[:, 1:] - points).min(axis=0)


def points_by_volume(mesh: Mesh, count: int) -> Floats:
    """Return a sample of a mesh's points that is spread evenly over its volume."""
    chosen = np.random.default_rng(0).choice(len(mesh.weights), count, p=mesh.weights)
    return mesh.points[:, chosen]
