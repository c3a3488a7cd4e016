"""The points at which a field is given: what volume each stands for, and how fine they are."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats, Ints

SAME = 1e-10
"""Coordinates that differ by this fraction of the box are one line of a grid."""
SMOOTH = 3.5
"""The most that neighbouring cells of a stretched grid differ by. Chebyshev's reach 3."""
FEW = 2**13
"""Scattered points up to this many have their Voronoi cells measured."""
DARTS = 2**17
"""Thrown at the box to do so."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Of a mesh that is a tensor product."""

    lines: list[Floats]
    places: list[Ints]
    """Along each axis, the line that each point is on."""
    cells: list[int]

    def arranged(self, values: Floats) -> Floats:
        """With an index for each axis. Points that coincide, as in DG, give their mean."""
        shape = tuple(map(len, self.lines))
        flat = np.ravel_multi_index(self.places, shape)
        return (np.bincount(flat, values) / np.bincount(flat)).reshape(shape)


@dataclass(frozen=True, eq=False)
class Mesh:
    box: Floats
    """A row for each axis, with its two ends."""
    points: Floats
    """A row for each axis."""
    weights: Floats
    """The fraction of the volume that each point stands for."""
    h: float
    """The side of a cube with a cell's mean volume."""
    grid: Grid | None = None
    even: bool = False
    """Its coordinates are those of an even grid, so their rounding has been taken off."""

    @property
    def fractions(self) -> Floats:
        """The points, in a box that runs from 0 to 1."""
        return (self.points - self.box[:, :1]) / np.diff(self.box)

    @property
    def across(self) -> float:
        """How many cells of the mean size lie along the box's longest side."""
        return float(np.diff(self.box).max()) / self.h

    @property
    def regular(self) -> bool:
        """Whether finer ones are likely to be of just the same shape."""
        gaps = [np.diff(line) for line in self.grid.lines] if self.grid else []
        return bool(gaps) and all(
            np.abs(np.diff(np.log(x))).max(initial=0) < math.log(SMOOTH) for x in gaps
        )

    def norms(self, values: Floats) -> dict[str, float]:
        """For each unit of volume, so that all three are the same for a constant."""
        size = np.abs(values)
        with np.errstate(over="ignore", invalid="ignore"):
            means = self.weights @ size, np.sqrt(self.weights @ size**2), size.max()
        return dict(zip(("L1", "L2", "Linf"), map(float, means), strict=True))


def mesh_of(points: Floats, box: Floats, rounding: float, volumes: Floats | None = None) -> Mesh:
    """Coordinates may be off by `rounding`. Any `volumes` of the points are taken as they are."""
    sides, weights = np.diff(box)[:, 0], None if volumes is None else volumes / volumes.sum()
    if not (grid := _grid_of(points, box)):
        fractions = ((points - box[:, :1]) / sides[:, None]).clip(0, 1)
        # A node on a face has half a cell, and one at a corner a quarter or an eighth.
        cells = (0.5 ** (np.abs(fractions - 0.5) > 0.5 - SAME).sum(axis=0)).sum()
        if weights is None:
            weights = (_voronoi if points.shape[1] <= FEW else _z_curve)(fractions)
        return Mesh(box, points, weights, float(sides.prod() / cells) ** (1 / len(box)))
    exact = [_even(*each, rounding) for each in zip(grid.lines, box, grid.cells, strict=True)]
    lines = [line if x is None else x for line, x in zip(grid.lines, exact, strict=True)]
    grid = Grid(lines, grid.places, grid.cells)
    points = np.array([line[i] for line, i in zip(lines, grid.places, strict=True)])
    h = float((sides / grid.cells).prod()) ** (1 / len(box))
    weights = _dual_volumes(grid, box) if weights is None else weights
    return Mesh(box, points, weights, h, grid, all(x is not None for x in exact))


def _grid_of(points: Floats, box: Floats) -> Grid | None:
    lines, count = [], points.shape[1]
    for row, (low, high) in zip(points, box, strict=True):
        ordered = np.sort(row)
        lines.append(ordered[np.diff(ordered, prepend=-np.inf) > SAME * (high - low)])
        if math.prod(map(len, lines)) > count:
            return None
    places = [np.searchsorted(x, row, "right") - 1 for x, row in zip(lines, points, strict=True)]
    shape = tuple(map(len, lines))
    if not np.bincount(np.ravel_multi_index(places, shape), minlength=math.prod(shape)).all():
        return None
    return Grid(lines, places, [_cells(*each) for each in zip(lines, box, strict=True)])


def _cells(line: Floats, ends: Floats) -> int:
    """Alike for nodes, cell centres, inner nodes only, and a periodic grid without its last."""
    if len(line) < 2:
        return 1
    beyond = np.array([line[0] - ends[0], ends[1] - line[-1]]) / np.diff(line)[[0, -1]]
    return len(line) - 1 + round(float(beyond.clip(0, 1).sum()))


def _even(line: Floats, ends: Floats, cells: int, rounding: float) -> Floats | None:
    width = (ends[1] - ends[0]) / cells
    first = round(2 * (line[0] - ends[0]) / width) / 2
    exact = ends[0] + (first + np.arange(len(line))) * width
    allowed = min(1.01 * rounding, width / 20) + 4 * np.spacing(np.abs(ends).max())
    return exact if np.abs(exact - line).max() <= allowed else None


def _dual_volumes(grid: Grid, box: Floats) -> Floats:
    weights = np.ones(len(grid.places[0]))
    for line, places, (low, high) in zip(grid.lines, grid.places, box, strict=True):
        edges = np.concatenate([[low], (line[1:] + line[:-1]) / 2, [high]]).clip(low, high)
        weights *= (np.diff(edges) / (high - low))[places]
    shape = tuple(map(len, grid.lines))
    if len(weights) > math.prod(shape):
        flat = np.ravel_multi_index(grid.places, shape)
        weights /= np.bincount(flat)[flat]
    return weights


def _voronoi(fractions: Floats) -> Floats:
    """The share of the box that is nearest to each point, counted on a lattice of darts."""
    from scipy.spatial import KDTree  # slow to import

    # The generalised golden ratio gives a lattice that falls in with no mesh (Roberts' R-sequence).
    ratio = {1: 1.618033988750, 2: 1.324717957245, 3: 1.220744084606}[len(fractions)]
    count = min(DARTS, 200 * fractions.shape[1])
    darts = (np.arange(count)[:, None] + 0.5) * ratio ** -np.arange(1.0, len(fractions) + 1) % 1
    hits = np.bincount(KDTree(fractions.T).query(darts)[1], minlength=fractions.shape[1])
    return (hits + 1 / count) / (hits + 1 / count).sum()


def _z_curve(fractions: Floats) -> Floats:
    """The cells of a tree that halves the box until each has one point, which takes one sort.

    Along the Z-shaped curve through the tree, two neighbours part at the coarsest cut between them.
    """
    dimensions, byte = len(fractions), np.arange(256)
    spread = sum(((byte >> bit) & 1) << (bit * dimensions) for bit in range(8))
    bits = 48 // dimensions
    codes = np.zeros(fractions.shape[1], np.int64)
    for axis, row in enumerate(fractions):
        whole = np.minimum(row * 2**bits, 2**bits - 1).astype(np.int64)
        for shift in range(0, bits, 8):
            codes |= np.take(spread, (whole >> shift) & 255) << (shift * dimensions + axis)
    codes, owner, sharing = np.unique(codes, return_inverse=True, return_counts=True)
    level = np.frexp(codes[1:] ^ codes[:-1])[1] - 1
    cuts = np.concatenate([[0], codes[1:] >> level << level, [2**48]])
    return (np.diff(cuts) / sharing / 2**48)[owner]
