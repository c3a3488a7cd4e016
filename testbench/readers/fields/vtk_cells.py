"""Works out the shapes of a VTK mesh's cells, from their kinds and their nodes."""

from typing import NamedTuple

import numpy as np

from testbench.analysis.cells import Mosaics, Polytopes
from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError
from testbench.readers.fields.vtk_xml import DAMAGED

_POLYGON = 7
_CUBE_CORNERS = {
    kind: nodes
    for kinds, nodes in [
        ((3, 21, 35, 68, 75), [0, 1]),  # lines
        ((5, 22, 34, 69, 76), [0, 1, 2, 2]),  # triangles
        ((9, 23, 28, 70, 77), [0, 1, 3, 2]),  # quadrilaterals
        ((8,), [0, 1, 2, 3]),  # pixels
        ((10, 24, 71, 78), [0, 1, 2, 2, 3, 3, 3, 3]),  # tetrahedra
        ((14, 27), [0, 1, 3, 2, 4, 4, 4, 4]),  # pyramids
        ((13, 26, 32, 73, 80), [0, 1, 2, 2, 3, 4, 5, 5]),  # wedges
        ((12, 25, 29, 72, 79), [0, 1, 3, 2, 4, 5, 7, 6]),  # hexahedra
        ((11,), [0, 1, 2, 3, 4, 5, 6, 7]),  # voxels
    ]
    for kind in kinds
}
"""For each of VTK's numbers for a kind of cell, its nodes in the order of a cube's corners."""
_DIMENSIONS = {kind: len(nodes).bit_length() - 1 for kind, nodes in _CUBE_CORNERS.items()} | {
    0: 0,  # an empty cell
    1: 0,  # a vertex
    2: 0,  # several vertices
    4: 1,  # a chain of lines
    6: 2,  # a strip of triangles
    _POLYGON: 2,
}
"""The dimension of each kind of cell. Any other is taken to be a solid."""


class Topology(NamedTuple):
    """The cells of a mesh, as VTK stores them."""

    kinds: Ints
    sizes: Ints
    """The number of nodes in each cell."""
    nodes: Ints
    """The indices of the points of each cell in turn."""

    def subset(self, kept: Bools) -> "Topology":
        """Return the cells at which `kept` is true."""
        return Topology(self.kinds[kept], self.sizes[kept], self.nodes[np.repeat(kept, self.sizes)])


def fills_space(kinds: Ints, dimensions: int) -> Bools:
    """Return which cells make up the domain. Those of a lower dimension mark its boundary."""
    present = {kind: _DIMENSIONS.get(kind, 3) for kind in np.unique(kinds).tolist()}
    highest = max([dimensions, *present.values()])
    return np.isin(kinds, [kind for kind in present if present[kind] == highest])


def unsupported_kind(kinds: Ints, dimensions: int) -> int | None:
    """Return a kind of cell whose shape can't be worked out, if there is any."""
    supported = {*_CUBE_CORNERS, _POLYGON} if dimensions == 2 else set(_CUBE_CORNERS)
    return min(set(np.unique(kinds).tolist()) - supported, default=None)


def cell_shapes(cells: Topology, points: Floats) -> Mosaics:
    """Return the shapes of cells of supported kinds. `points` has a row for each axis."""
    starts = np.cumsum(cells.sizes) - cells.sizes
    corners, owners, signs = [], [], []
    for kind in np.unique(cells.kinds).tolist():
        of_kind = np.flatnonzero(cells.kinds == kind)
        if cells.sizes[of_kind].min() <= max(_CUBE_CORNERS.get(kind, [2])):
            raise InputError(DAMAGED)
        if kind == _POLYGON:
            owner, places = _fan_triangles(of_kind, cells.sizes[of_kind])
            parts = _corners(cells.nodes[starts[owner, None] + places], points)
            sign = _orientations(parts)
        else:
            owner, sign = of_kind, np.ones(len(of_kind))
            parts = _corners(cells.nodes[starts[owner, None] + _CUBE_CORNERS[kind]], points)
        corners.append(parts)
        owners.append(owner)
        signs.append(sign)
    all_parts = Polytopes(np.concatenate(corners, axis=2))
    return Mosaics(all_parts, np.concatenate(owners), np.concatenate(signs))


def _fan_triangles(polygons: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Cut polygons into triangles that meet at their first nodes.

    Returns each triangle's polygon, and the places of its corners among that polygon's nodes.
    """
    counts = sizes - 2
    second = 1 + np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    places = np.column_stack([np.zeros_like(second), second, second + 1, second + 1])
    return np.repeat(polygons, counts), places


def _orientations(triangles: Floats) -> Floats:
    """Return 1 for each triangle in the plane whose corners run anticlockwise, and else −1 or 0."""
    first, second = triangles[1:3] - triangles[0]
    return np.sign(first[0] * second[1] - first[1] * second[0])


def _corners(nodes: Ints, points: Floats) -> Floats:
    """Return the corners of cells, indexed by corner, axis and cell. `nodes` has a row for each.

    A plane problem may be on a slab that is one cell thick. Then a cell is its largest face.
    """
    faces = [points[:, nodes].transpose(2, 0, 1)]
    while (corner_count := len(faces[0])) > 2 ** len(points):
        # Bit k of a corner's index is its side along direction k of the cube.
        directions = range(corner_count.bit_length() - 1)
        on_lower_side = [(np.arange(corner_count) >> k) & 1 == 0 for k in directions]
        faces = [face[corners] for face in faces for corners in on_lower_side]
    if len(faces) == 1:
        return faces[0]
    sizes = np.array([Polytopes(face).centroids_and_volumes()[1] for face in faces])
    return np.take_along_axis(np.array(faces), sizes.argmax(axis=0)[None, None, None], 0)[0]
