"""Finds the region that some points cover, when their cells are not known.

The region is an alpha shape: the Delaunay triangulation without its voids. A void is a simplex
whose circumsphere is much larger than those of the simplices round it. That test holds on graded
and stretched meshes too, since it compares like with like.
"""

import math
from typing import NamedTuple

import numpy as np

from testbench.analysis.region import Region, facet_geometry, place_keys, spread_sample
from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError

MAX_TRIANGULATED_POINTS = 2**13
"""Of more points than this, only those near an empty part of the box are triangulated."""
MAX_WALL_POINTS_IN_3D = 400_000
"""Triangulating so many points of a lattice takes about half a minute."""
POINTS_PER_BIN = 16
"""A bin that would hold so many points, if they were spread evenly, is seldom empty by chance."""
MAX_CROWDING = 10
"""A bin with this many times the usual number of points may hide a small hole in a graded mesh."""
VOID_RATIO = 2
"""On a regular mesh, a void's radius is over this many times that of its neighbours."""
MIN_HOLE_SIMPLICES = {1: 1, 2: 5, 3: 30}
"""A hole has at least so many simplices, by the number of dimensions. Chance leaves fewer."""
MAX_USUAL_GAP = 1.3
"""Points that fill the box come within so many cells of its faces, as inner nodes do."""
MIN_USUAL_FRACTION = 0.85
"""They do so along this much of their outline. Scattered points leave some wider gaps."""
MAX_GAP = 3
"""None of those gaps is wider than so many cells."""
FLAT_FRACTION = 1e-9
"""A simplex whose volume is under this fraction of its radius to the power d is flat."""

_NO_VOLUME = (
    "has points that span no volume, as those of a profile or a slice do. Save the whole field."
)


class PointCoverage(NamedTuple):
    """A region, with the fraction of it that each point stands for."""

    region: Region
    weights: Floats


class _Triangulation(NamedTuple):
    simplices: Ints
    neighbours: Ints
    """The simplex across from each vertex of each simplex, or -1 if there is none."""
    centres: Floats
    """The centre of each circumsphere, with a row for each axis."""


class _Bins(NamedTuple):
    """Where each point is, on a grid of bins."""

    is_near_gap: Bools
    """Whether the point's bin touches an empty or a crowded one, or a face of the box."""
    is_triangulated: Bools
    """Whether it is in such a bin, or in the next layer of bins."""
    volumes: Floats
    """The point's share of its bin."""


def cover_with_points(points: Floats, box: Floats) -> PointCoverage | None:
    """Return the region that the points cover, or None if they fill the box."""
    count = points.shape[1]
    bins = _sort_into_bins(points, box)
    if not bins:
        return None
    chosen = np.flatnonzero(bins.is_triangulated)
    if len(box) == 3 and len(chosen) > MAX_WALL_POINTS_IN_3D:
        # A graded mesh leaves bins empty too, and a sample shows whether it fills the box.
        if not cover_with_points(points[:, spread_sample(count, MAX_TRIANGULATED_POINTS)], box):
            return None
        raise InputError(
            f"has {len(chosen):,} points near the walls of its region, and without cells the limit "
            f"is {MAX_WALL_POINTS_IN_3D:,}. Give its cells, or use coarser grids."
        )
    _, first, copy_of, copies = np.unique(
        place_keys(points[:, chosen]), return_index=True, return_inverse=True, return_counts=True
    )
    vertices = points[:, chosen[first]]
    triangulation = _triangulate(vertices)
    simplices = triangulation.simplices
    radii = np.linalg.norm(triangulation.centres - vertices[:, simplices[:, 0]], axis=0)
    radii[np.isnan(radii)] = np.inf
    # The simplices that span the untriangulated inside are large, and are no voids.
    is_inner = ~bins.is_near_gap[chosen[first]][simplices].any(axis=1)
    is_solid = is_inner | ~_find_voids(simplices, radii)
    is_solid |= _find_pockets(triangulation.neighbours, ~is_solid)

    edges = vertices.T[simplices[:, 1:]] - vertices.T[simplices[:, :1]]
    volumes = np.abs(np.linalg.det(edges)) / math.factorial(len(box)) * is_solid
    is_flat = volumes <= FLAT_FRACTION * radii ** len(box)
    facets, inner_points = _wall_facets(triangulation, vertices, is_solid, is_flat)
    corners = vertices[:, facets].transpose(2, 0, 1)
    areas, normals = facet_geometry(corners, inner_points)
    volume = float(volumes.sum())
    # A point on a wall has half a cell.
    cells = count * len(first) / len(chosen) - len(np.unique(facets)) / 2
    spacing = (volume / cells) ** (1 / len(box))
    region = Region(volume, corners, normals, areas, spacing, from_cells=False)
    if _follows_box(region, box):
        return None

    shares = np.bincount(simplices.ravel(), np.repeat(volumes, len(box) + 1), len(first))
    weights = bins.volumes.copy()
    near_gap = bins.is_near_gap[chosen]
    weights[chosen[near_gap]] = (shares / (len(box) + 1) / copies)[copy_of[near_gap]]
    return PointCoverage(region, weights / weights.sum())


def _sort_into_bins(points: Floats, box: Floats) -> _Bins | None:
    """Return which points are near the empty parts of the box, or None if there are none."""
    from scipy.ndimage import minimum_filter  # slow to import

    count, sides = points.shape[1], np.diff(box)
    if count <= MAX_TRIANGULATED_POINTS:
        return _Bins(np.ones(count, bool), np.ones(count, bool), np.zeros(count))
    width = (POINTS_PER_BIN * sides.prod() / count) ** (1 / len(box))
    shape = np.clip(sides // width, 1, count // POINTS_PER_BIN).astype(int)
    places = ((points - box[:, :1]) * (shape / sides)).astype(int).clip(0, shape - 1)
    bin_of_point = np.ravel_multi_index(tuple(places), shape[:, 0])
    counts = np.bincount(bin_of_point, minlength=shape.prod())
    is_plain = (counts > 0) & (counts < MAX_CROWDING * count / np.count_nonzero(counts))
    if is_plain.all():
        return None
    is_plain = is_plain.reshape(shape[:, 0])
    near_gap, triangulated = (
        ~minimum_filter(is_plain, size, mode="constant").ravel()[bin_of_point] for size in (3, 5)
    )
    return _Bins(near_gap, triangulated, (sides / shape).prod() / counts[bin_of_point])


def _triangulate(vertices: Floats) -> _Triangulation:
    """Return the Delaunay triangulation, or raise InputError if the points have no volume."""
    from scipy.spatial import Delaunay, QhullError  # slow to import

    if vertices.shape[1] <= len(vertices):
        raise InputError(_NO_VOLUME)
    if len(vertices) == 1:
        order = np.argsort(vertices[0])
        simplices = np.column_stack([order[:-1], order[1:]])
        neighbours = np.arange(len(simplices))[:, None] + np.array([1, -1])
        neighbours[-1, 0] = -1
        return _Triangulation(simplices, neighbours, vertices[:, simplices].mean(axis=2))
    middle, size = vertices.mean(axis=1, keepdims=True), np.ptp(vertices, axis=1).max()
    try:
        found = Delaunay((vertices - middle).T / size)
    except QhullError:
        raise InputError(_NO_VOLUME) from None
    # The plane of each simplex on Qhull's paraboloid gives its sphere, even if the simplex is flat.
    planes = found.equations.T
    with np.errstate(all="ignore"):
        centres = middle - size * planes[:-2] / (2 * found.paraboloid_scale * planes[-2])
    return _Triangulation(found.simplices, found.neighbors, centres)


def _find_voids(simplices: Ints, radii: Floats) -> Bools:
    """Return which simplices are much larger than the smallest ones at any vertex near them."""

    def at_vertices(combine: np.ufunc, start: float, values: Floats) -> Floats:
        combined = np.full(simplices.max() + 1, start, float)
        combine.at(combined, simplices.ravel(), np.repeat(values, simplices.shape[1]))
        return combined[simplices].max(axis=1)

    own_scale = at_vertices(np.minimum, radii[np.isfinite(radii)].max(initial=0), radii)
    local_scale = at_vertices(np.maximum, 0, own_scale)
    # Among random points the radii vary more, and a larger gap can be chance.
    spread = np.median(radii / own_scale)
    return radii > VOID_RATIO * max(1, spread) ** 2 * local_scale


def _find_pockets(neighbours: Ints, is_void: Bools) -> Bools:
    """Return the voids that are enclosed, and are too few together to be a hole."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    # The last node of the graph stands for all that is outside.
    is_open = np.append(is_void, True)
    count = len(is_open)
    void, side = np.nonzero(is_void[:, None] & is_open[neighbours])
    links = coo_array((np.ones(len(void)), (void, neighbours[void, side] % count)), (count, count))
    labels = connected_components(links, directed=False)[1]
    is_small = np.bincount(labels)[labels] < MIN_HOLE_SIMPLICES[neighbours.shape[1] - 1]
    return (is_open & is_small & (labels != labels[-1]))[:-1]


def _wall_facets(
    triangulation: _Triangulation, vertices: Floats, is_solid: Bools, is_flat: Bools
) -> tuple[Ints, Floats]:
    """Return the vertices of each facet between the solid and the rest, and a point inside it."""
    simplices, neighbours, centres = triangulation
    owner, opposite = np.nonzero(is_solid[:, None] & ~np.append(is_solid, False)[neighbours])
    dimensions = len(vertices)
    others = (opposite[:, None] + np.arange(1, dimensions + 1)) % (dimensions + 1)
    apexes = vertices[:, simplices[owner, opposite]]
    return simplices[owner[:, None], others], np.where(is_flat[owner], centres[:, owner], apexes)


def _follows_box(region: Region, box: Floats) -> bool:
    """Return whether a region's walls are the faces of the box, as nearly as its points allow."""
    gaps = np.minimum(region.centres - box[:, :1], box[:, 1:] - region.centres).min(axis=0)
    is_usual = gaps <= MAX_USUAL_GAP * region.spacing
    is_usual |= gaps <= region.diameters / 2
    return bool(
        np.average(is_usual, weights=region.areas) >= MIN_USUAL_FRACTION
        and (gaps <= MAX_GAP * region.cell_sizes).all()
    )
