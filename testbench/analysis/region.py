"""The part of a box that a mesh covers, as the facets of its walls."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from testbench.base.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.spatial import KDTree

FACETS_THAT_VOTE = 4
"""So many of the nearest facets say which side a point is on, since one may be seen edge on."""
SEARCH_SLACK = 0.1
"""A facet that is this fraction further than the nearest will do, and is found much sooner."""
COINCIDENCE_TOLERANCE = 1e-9
"""Points that are closer than this fraction of the mesh's size are in one place."""


@dataclass(frozen=True, eq=False)
class Region:
    """A region of any shape. Its walls are points in one dimension, and segments in two."""

    volume: float
    corners: Floats
    """The corners of the walls' facets, by corner, axis and facet. A triangle repeats its last."""
    normals: Floats
    """The outward unit normals, with a row for each axis."""
    areas: Floats
    spacing: float
    """The side of a cube with a cell's mean volume."""
    from_cells: bool
    """False if the walls only join the outermost points, which may lie a cell within them."""

    @cached_property
    def centres(self) -> Floats:
        return self.corners.mean(axis=0)

    @cached_property
    def diameters(self) -> Floats:
        return 2 * np.linalg.norm(self.corners - self.centres, axis=1).max(axis=0)

    @cached_property
    def cell_sizes(self) -> Floats:
        """About how large the cells at each facet are, and no less than the mean."""
        return np.maximum(self.diameters, self.spacing)

    @cached_property
    def tree(self) -> "KDTree":
        """The facets' centres, for finding those near a point."""
        from scipy.spatial import KDTree  # slow to import

        # By default a search from far inside a wall's points visits nearly all of them.
        return KDTree(self.centres.T, compact_nodes=False, balanced_tree=False)

    def depths(self, points: Floats) -> tuple[Floats, Ints]:
        """Return each point's distance from the walls, negative outside, and its nearest facet."""
        count = min(FACETS_THAT_VOTE, len(self.areas))
        distances, near = self.tree.query(points.T, range(1, count + 1), SEARCH_SLACK)
        heights = ((self.centres[:, near] - points[:, :, None]) * self.normals[:, near]).sum(axis=0)
        # Each facet votes with the angle that it subtends, as in a winding number.
        softened = distances + COINCIDENCE_TOLERANCE * self.spacing
        votes = (heights * self.areas[near] / softened ** len(points)).sum(axis=1)
        nearest = near[:, 0]
        gaps = np.maximum(np.abs(heights[:, 0]), distances[:, 0] - self.diameters[nearest] / 2)
        return np.copysign(gaps, votes), nearest


def facet_geometry(corners: Floats, inner_points: Floats) -> tuple[Floats, Floats]:
    """Return the facets' areas, and their unit normals that lead away from `inner_points`."""
    dimensions = corners.shape[1]
    if dimensions == 1:
        vectors = np.ones(corners.shape[1:])
    elif dimensions == 2:
        along = corners[1] - corners[0]
        vectors = np.array([along[1], -along[0]])
    else:
        vectors = np.cross(corners[2] - corners[0], corners[-1] - corners[1], axis=0) / 2
    areas = np.linalg.norm(vectors, axis=0)
    outwards = ((corners.mean(axis=0) - inner_points) * vectors).sum(axis=0)
    return areas, vectors / np.copysign(np.where(areas > 0, areas, 1), outwards)


def place_keys(points: Floats) -> Ints:
    """Return a hash for each point that is the same for all points in one place.

    The hashes are small enough for the sum of eight to be an integer of 64 bits.
    """
    from pandas.util import hash_array  # slow to import

    lowest = points.min(axis=1)
    step = COINCIDENCE_TOLERANCE * (np.ptp(points, axis=1).max() or 1)
    keys = np.zeros(points.shape[1], np.uint64)
    for row, low in zip(points, lowest, strict=True):
        keys = hash_array(keys + np.rint((row - low) / step + 1).astype(np.uint64))
    return (keys >> np.uint64(5)).astype(np.int64)


def spread_sample(count: int, at_most: int) -> Ints:
    """Return up to `at_most` of so many indices, at random but the same each time."""
    if count <= at_most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, at_most, replace=False))
