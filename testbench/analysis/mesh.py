"""The points at which a field is given, the volume that each stands for, and their spacing."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.analysis.elements import Elements
from testbench.analysis.point_region import MAX_USUAL_GAP, cover_with_points
from testbench.analysis.region import Region
from testbench.base.arrays import Floats, Ints

COORDINATE_TOLERANCE = 1e-10
"""Coordinates that differ by no more than this fraction of the box are one line of a grid."""
MAX_STRETCH_RATIO = 3.5
"""Neighbouring cells of a smoothly stretched grid differ by less. Chebyshev's differ by up to 3."""
MAX_VORONOI_POINTS = 2**13
"""Up to this many scattered points have their Voronoi cells measured. More use a faster tree."""
MAX_VORONOI_SAMPLES = 2**17
"""Voronoi cells are measured by counting up to this many quasi-random samples of the box."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The structure of a mesh that is a tensor product."""

    lines: list[Floats]
    """Along each axis, the distinct coordinates in rising order."""
    places: list[Ints]
    """Along each axis, the index of the line that each point is on."""
    cells: list[int]
    """Along each axis, the number of cells that fill the box."""

    def arranged(self, values: Floats) -> Floats:
        """Return values with an index for each axis, averaged where points coincide, as in DG."""
        shape = tuple(map(len, self.lines))
        flat = np.ravel_multi_index(self.places, shape)
        return (np.bincount(flat, values) / np.bincount(flat)).reshape(shape)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Points in a box, with the weights that turn values at them into norms."""

    box: Floats
    """The two ends of the box, in a row for each axis."""
    points: Floats
    """The coordinates, in a row for each axis."""
    weights: Floats
    """The fraction of the volume that each point stands for."""
    h: float
    """The side of a cube with a cell's mean volume."""
    grid: Grid | None = None
    """The tensor-product structure, or None if the points are scattered."""
    even: bool = False
    """Whether the coordinates are those of an even grid, from which rounding has been removed."""
    region: Region | None = None
    """The part of the box that the mesh covers, or None if it fills the box."""
    elements: Elements | None = None
    """The cells that have these points for their nodes, if they are known."""

    @property
    def fractions(self) -> Floats:
        """The points, scaled to a box that runs from 0 to 1."""
        return (self.points - self.box[:, :1]) / np.diff(self.box)

    @property
    def across(self) -> float:
        """How many cells of the mean size lie along the box's longest side."""
        return float(np.diff(self.box).max()) / self.h

    @property
    def regular(self) -> bool:
        """Whether this is a smooth tensor grid, so that finer meshes likely have the same shape."""
        if not self.grid:
            return False
        log_stretches = (np.abs(np.diff(np.log(np.diff(line)))) for line in self.grid.lines)
        return all(
            stretch.max(initial=0) < math.log(MAX_STRETCH_RATIO) for stretch in log_stretches
        )

    def norms(self, values: Floats) -> dict[str, float]:
        """Return the L1, L2 and Linf norms per unit volume, which are all equal for a constant."""
        size = np.abs(values)
        with np.errstate(over="ignore", invalid="ignore"):
            return {
                "L1": float(self.weights @ size),
                "L2": float(np.sqrt(self.weights @ size**2)),
                "Linf": float(size.max()),
            }


def build_mesh(points: Floats, box: Floats, rounding: float, volumes: Floats | None = None) -> Mesh:
    """Build a mesh from points whose coordinates may be off by `rounding`.

    Any `volumes` of the points are taken as they are. Otherwise they are worked out.
    """
    weights = None if volumes is None else volumes / volumes.sum()
    if grid := _find_grid(points, box):
        return _tensor_mesh(grid, box, rounding, weights)
    return _scattered_mesh(points, box, weights)


def build_mesh_of_region(
    points: Floats, box: Floats, rounding: float, volumes: Floats | None = None
) -> Mesh:
    """Build a mesh as `build_mesh` does, from points that need not fill the box."""
    weights = None if volumes is None else volumes / volumes.sum()
    grid = _find_grid(points, box)
    fills_box = grid and all(map(_reaches_ends, grid.lines, box))
    if not fills_box and (coverage := cover_with_points(points, box)):
        weights = coverage.weights if weights is None else weights
        return Mesh(box, points, weights, coverage.region.spacing, region=coverage.region)
    if grid:
        return _tensor_mesh(grid, box, rounding, weights)
    return _scattered_mesh(points, box, weights)


def tensor_mesh_if_any(points: Floats, box: Floats, rounding: float) -> Mesh | None:
    """Return the mesh of points that form a tensor grid, or None if they form none."""
    grid = _find_grid(points, box)
    return _tensor_mesh(grid, box, rounding, None) if grid else None


def _reaches_ends(line: Floats, ends: Floats) -> bool:
    """Return whether a grid's lines come within about a cell of both faces of the box."""
    if len(line) < 2:
        return True
    return max(line[0] - ends[0], ends[1] - line[-1]) <= MAX_USUAL_GAP * np.diff(line).max()


def _tensor_mesh(grid: Grid, box: Floats, rounding: float, weights: Floats | None) -> Mesh:
    """Build the mesh of a tensor grid, with the rounding taken off each axis that is even."""
    lines = []
    all_even = True
    for line, ends, cells in zip(grid.lines, box, grid.cells, strict=True):
        snapped = _snap_to_even(line, ends, cells, rounding)
        lines.append(line if snapped is None else snapped)
        all_even = all_even and snapped is not None
    grid = Grid(lines, grid.places, grid.cells)
    points = np.array([line[i] for line, i in zip(lines, grid.places, strict=True)])
    h = float((np.diff(box)[:, 0] / grid.cells).prod()) ** (1 / len(box))
    if weights is None:
        weights = _dual_volumes(grid, box)
    return Mesh(box, points, weights, h, grid, all_even)


def _scattered_mesh(points: Floats, box: Floats, weights: Floats | None) -> Mesh:
    """Build the mesh of points that form no tensor grid."""
    sides = np.diff(box)[:, 0]
    fractions = ((points - box[:, :1]) / sides[:, None]).clip(0, 1)
    # A node on a face has half a cell, and one at a corner a quarter or an eighth.
    faces_touched = (np.abs(fractions - 0.5) > 0.5 - COORDINATE_TOLERANCE).sum(axis=0)
    cells = (0.5**faces_touched).sum()
    if weights is None:
        is_small = points.shape[1] <= MAX_VORONOI_POINTS
        weights = _voronoi_volumes(fractions) if is_small else _tree_volumes(fractions)
    return Mesh(box, points, weights, float(sides.prod() / cells) ** (1 / len(box)))


def _find_grid(points: Floats, box: Floats) -> Grid | None:
    """Return the tensor grid that the points fill, or None if they fill none."""
    lines = []
    for row, (low, high) in zip(points, box, strict=True):
        ordered = np.sort(row)
        lines.append(
            ordered[np.diff(ordered, prepend=-np.inf) > COORDINATE_TOLERANCE * (high - low)]
        )
        if math.prod(map(len, lines)) > points.shape[1]:
            return None
    places = [
        np.searchsorted(line, row, "right") - 1 for line, row in zip(lines, points, strict=True)
    ]
    shape = tuple(map(len, lines))
    if not np.bincount(np.ravel_multi_index(places, shape), minlength=math.prod(shape)).all():
        return None
    return Grid(
        lines, places, [_count_cells(line, ends) for line, ends in zip(lines, box, strict=True)]
    )


def _count_cells(line: Floats, ends: Floats) -> int:
    """Return the number of cells along one axis.

    The count is the same for nodes, cell centres, inner nodes only, and a periodic grid without its
    last node.
    """
    if len(line) < 2:
        return 1
    cells_beyond_ends = np.array([line[0] - ends[0], ends[1] - line[-1]]) / np.diff(line)[[0, -1]]
    return len(line) - 1 + round(float(cells_beyond_ends.clip(0, 1).sum()))


def _snap_to_even(line: Floats, ends: Floats, cells: int, rounding: float) -> Floats | None:
    """Return the exact nodes or centres of an even grid, if the line is those to its rounding."""
    width = (ends[1] - ends[0]) / cells
    first = round(2 * (line[0] - ends[0]) / width) / 2
    exact = ends[0] + (first + np.arange(len(line))) * width
    allowed = min(1.01 * rounding, width / 20) + 4 * np.spacing(np.abs(ends).max())
    return exact if np.abs(exact - line).max() <= allowed else None


def _dual_volumes(grid: Grid, box: Floats) -> Floats:
    """Return each point's share of the box, which reaches halfway to its neighbours.

    Points that coincide divide their share equally.
    """
    weights = np.ones(len(grid.places[0]))
    for line, places, (low, high) in zip(grid.lines, grid.places, box, strict=True):
        edges = np.concatenate([[low], (line[1:] + line[:-1]) / 2, [high]]).clip(low, high)
        weights *= (np.diff(edges) / (high - low))[places]
    shape = tuple(map(len, grid.lines))
    if len(weights) > math.prod(shape):
        flat = np.ravel_multi_index(grid.places, shape)
        weights /= np.bincount(flat)[flat]
    return weights


def _voronoi_volumes(fractions: Floats) -> Floats:
    """Return the share of the box that is nearest to each point, by quasi-Monte Carlo."""
    from scipy.spatial import KDTree  # slow to import

    # The generalised golden ratio gives a lattice that falls in with no mesh (Roberts' R-sequence).
    ratio = {1: 1.618033988750, 2: 1.324717957245, 3: 1.220744084606}[len(fractions)]
    count = min(MAX_VORONOI_SAMPLES, 200 * fractions.shape[1])
    samples = (np.arange(count)[:, None] + 0.5) * ratio ** -np.arange(1.0, len(fractions) + 1) % 1
    hits = np.bincount(KDTree(fractions.T).query(samples)[1], minlength=fractions.shape[1])
    return (hits + 1 / count) / (hits + 1 / count).sum()


def _tree_volumes(fractions: Floats) -> Floats:
    """Return each point's share of the box, in a tree that halves it until each cell has one.

    That takes one sort, along the Z-order (Morton) curve: two neighbours on the curve part at the
    coarsest cut between them.
    """
    dimensions = len(fractions)
    # This table spreads the bits of a byte apart, so that the axes can be interleaved.
    byte = np.arange(256)
    spread = sum(((byte >> bit) & 1) << (bit * dimensions) for bit in range(8))
    bits = 48 // dimensions
    codes = np.zeros(fractions.shape[1], np.int64)
    for axis, row in enumerate(fractions):
        quantised = np.minimum(row * 2**bits, 2**bits - 1).astype(np.int64)
        for shift in range(0, bits, 8):
            codes |= np.take(spread, (quantised >> shift) & 255) << (shift * dimensions + axis)
    codes, code_of_point, points_per_code = np.unique(
        codes, return_inverse=True, return_counts=True
    )
    highest_differing_bit = np.frexp(codes[1:] ^ codes[:-1])[1] - 1
    cuts = np.concatenate(
        [[0], codes[1:] >> highest_differing_bit << highest_differing_bit, [2**48]]
    )
    return (np.diff(cuts) / points_per_code / 2**48)[code_of_point]
