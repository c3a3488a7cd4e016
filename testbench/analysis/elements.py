"""Linear and quadratic elements, and the integrals of an error over a mesh of them.

The shape functions and the quadrature rules are scikit-fem's. They are applied to a few thousand
cells at a time, so that the memory that is needed does not grow with the number of Gauss points.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from testbench.analysis.region import spread_sample
from testbench.base.arrays import Bools, Floats, Ints

POINTS_PER_BATCH = 2**14
"""Arrays with a number for each of so many quadrature points stay in the processor's cache."""
MAX_MEASURED_CELLS = 50_000
"""A mean diameter is taken over up to so many cells of each kind."""
MAX_ORDER_SAMPLE = 500
"""The order of the nodes is a convention, so it is checked in only so many cells of each kind."""

Nodes = tuple[tuple[int, ...], ...]


class Shape(NamedTuple):
    """A reference cell, with its corners and edges in VTK's order."""

    corners: Nodes
    """The coordinates of each corner."""
    edges: Nodes
    facets: Nodes
    """The corners of each facet, which run anticlockwise as seen from outside."""

    @property
    def dimensions(self) -> int:
        return len(self.corners[0])

    @property
    def is_simplex(self) -> bool:
        return len(self.corners) == self.dimensions + 1


_TRIANGLE_EDGES = ((0, 1), (1, 2), (2, 0))
_SQUARE_EDGES = ((0, 1), (1, 2), (2, 3), (3, 0))
LINE = Shape(((0,), (1,)), ((0, 1),), ((0,), (1,)))
TRIANGLE = Shape(((0, 0), (1, 0), (0, 1)), _TRIANGLE_EDGES, _TRIANGLE_EDGES)
SQUARE = Shape(((0, 0), (1, 0), (1, 1), (0, 1)), _SQUARE_EDGES, _SQUARE_EDGES)
TETRAHEDRON = Shape(
    ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)),
    (*_TRIANGLE_EDGES, (0, 3), (1, 3), (2, 3)),
    ((0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)),
)
CUBE = Shape(
    tuple((*corner, z) for z in (0, 1) for corner in SQUARE.corners),
    (*_SQUARE_EDGES, (4, 5), (5, 6), (6, 7), (7, 4), (0, 4), (1, 5), (2, 6), (3, 7)),
    ((3, 0, 4, 7), (1, 2, 6, 5), (0, 1, 5, 4), (2, 3, 7, 6), (0, 3, 2, 1), (4, 5, 6, 7)),
)


class Element(NamedTuple):
    """A kind of cell over which a field can be integrated."""

    shape: Shape
    node_count: int
    library_class: str
    """The name of scikit-fem's class for it."""
    quadrature_order: int
    """That of the smallest of scikit-fem's rules that is exact for the square of the error's first
    term, and that has only positive weights and inner points."""

    @property
    def degree(self) -> int:
        return 1 if self.node_count == len(self.shape.corners) else 2

    @property
    def is_affine(self) -> bool:
        return self.degree == 1 and self.shape.is_simplex

    @property
    def reference_nodes(self) -> Floats:
        """A row for each node in VTK's order: corners, and the middles of edges, faces and all."""
        shape = self.shape
        corners = np.array(shape.corners, float)
        faces = shape.facets if shape.dimensions == 3 else ()
        middles = [corners[list(part)].mean(axis=0) for part in (*shape.edges, *faces)]
        return np.vstack([corners, *middles, corners.mean(axis=0)])[: self.node_count]


ELEMENTS = {
    "line": Element(LINE, 2, "ElementLineP1", 9),
    "line3": Element(LINE, 3, "ElementLineP2", 11),
    "triangle": Element(TRIANGLE, 3, "ElementTriP1", 4),
    "triangle6": Element(TRIANGLE, 6, "ElementTriP2", 6),
    "quad": Element(SQUARE, 4, "ElementQuad1", 5),
    "quad8": Element(SQUARE, 8, "ElementQuadS2", 7),
    "quad9": Element(SQUARE, 9, "ElementQuad2", 7),
    "tetra": Element(TETRAHEDRON, 4, "ElementTetP1", 7),
    "tetra10": Element(TETRAHEDRON, 10, "ElementTetP2", 7),
    "hexahedron": Element(CUBE, 8, "ElementHex1", 5),
    "hexahedron20": Element(CUBE, 20, "ElementHexS2", 7),
    "hexahedron27": Element(CUBE, 27, "ElementHex2", 7),
}
"""The elements, by meshio's names. Lines have rules to spare, since they cost so little."""


class Block(NamedTuple):
    """The cells of one kind in a mesh."""

    kind: str
    nodes: Ints
    """The index of each node's point, with a column for each cell."""

    @property
    def element(self) -> Element:
        return ELEMENTS[self.kind]

    @property
    def size(self) -> int:
        return self.nodes.shape[1]


class _Rule(NamedTuple):
    """A quadrature rule, with the shape functions at its points in a row for each point."""

    weights: Floats
    values: Floats
    slopes: Floats
    """The derivatives along each reference axis. If they are constant, each has only one row."""


@cache
def _rule(element: Element, order: int) -> _Rule:
    import skfem  # slow to import
    from skfem.quadrature import get_quadrature

    basis = getattr(skfem, element.library_class)()
    points, weights = get_quadrature(basis.refdom, order)
    # The library has its own order of nodes, so each is found by its place in the reference cell.
    gaps = np.abs(element.reference_nodes[:, None] - basis.doflocs).sum(axis=2)
    functions = [basis.lbasis(points, int(i)) for i in gaps.argmin(axis=1)]
    values, slopes = (np.stack(part, axis=-1) for part in zip(*functions, strict=True))
    return _Rule(weights, values, slopes[:, :1] if element.is_affine else slopes)


def _batches(block: Block, points_per_cell: int) -> Iterator[Ints]:
    size = POINTS_PER_BATCH // points_per_cell
    for start in range(0, block.size, size):
        yield block.nodes[:, start : start + size]


def _cofactors(jacobian: Floats) -> tuple[list[list[Floats]], Floats]:
    """Return the cofactors and the determinants of matrices that are indexed by row and column."""
    if len(jacobian) == 1:
        cofactors = [[np.ones_like(jacobian[0, 0])]]
    elif len(jacobian) == 2:
        (a, b), (c, d) = jacobian
        cofactors = [[d, -c], [-b, a]]
    else:
        others = [(1, 2), (2, 0), (0, 1)]
        cofactors = [
            [jacobian[i, k] * jacobian[j, m] - jacobian[i, m] * jacobian[j, k] for k, m in others]
            for i, j in others
        ]
    return cofactors, _dot(jacobian[0], cofactors[0])


def _dot(first: Sequence[Floats] | Floats, second: Sequence[Floats] | Floats) -> Floats:
    total = first[0] * second[0]
    for a, b in zip(first[1:], second[1:], strict=True):
        total += a * b
    return total


def signed_volumes(block: Block, points: Floats) -> tuple[Floats, Bools]:
    """Return each cell's volume, and whether its Jacobian changes sign within it.

    A volume is negative if the cell's nodes run the other way round than VTK's do.
    """
    element = block.element
    rule = _rule(element, 2 if element.degree == 1 else element.quadrature_order)
    volumes, tangled = [], []
    for nodes in _batches(block, rule.slopes.shape[1]):
        _, determinants = _cofactors(rule.slopes @ points.take(nodes, axis=1)[:, None])
        volumes.append((rule.weights[:, None] * determinants).sum(axis=0))
        tangled.append((determinants.min(axis=0) < 0) & (determinants.max(axis=0) > 0))
    return np.concatenate(volumes), np.concatenate(tangled)


def corrected_node_order(block: Block, points: Floats) -> list[int] | None:
    """Return the columns that put quadratic cells' nodes in VTK's order, or None if they are.

    Each node is matched to the nearest place for one in the straight-sided cell. Bending a thin
    cell may crowd its nodes towards one side, but only another order makes them change places.
    """
    element = block.element
    if element.degree == 1:
        return None
    cells = points[:, block.nodes[:, spread_sample(block.size, MAX_ORDER_SAMPLE)]]
    straight = _corner_weights(element) @ cells[:, : len(element.shape.corners)]
    nearest = np.linalg.norm(straight[:, :, None] - cells[:, None], axis=0).argmin(axis=1).T
    in_order = np.arange(element.node_count)
    is_permuted = (np.sort(nearest) == in_order).all(axis=1) & (nearest != in_order).any(axis=1)
    return nearest[is_permuted.argmax()].tolist() if is_permuted.any() else None


def _corner_weights(element: Element) -> Floats:
    """Return the linear shape functions at an element's nodes, in a row for each node."""
    nodes = element.reference_nodes
    if element.shape.is_simplex:
        return np.column_stack([1 - nodes.sum(axis=1), nodes])
    return np.where(element.shape.corners, nodes[:, None], 1 - nodes[:, None]).prod(axis=2)


class Integrals(NamedTuple):
    """The means of an error over a mesh, and its largest values."""

    mean: float
    mean_size: float
    mean_square: float
    mean_square_gradient: float
    peaks: Floats
    """For each point, the largest error at it, or in a cell whose worst spot is nearest to it."""


@dataclass(frozen=True, eq=False)
class Elements:
    """The cells of a mesh, within which a field follows its values at their nodes."""

    blocks: Sequence[Block]

    @property
    def degree(self) -> int:
        return min(block.element.degree for block in self.blocks)

    @property
    def counts(self) -> dict[str, int]:
        """The number of cells of each kind."""
        return {block.kind: block.size for block in self.blocks}

    @property
    def cube_count(self) -> float:
        """The number of cells, where two triangles make a square and six tetrahedra a cube."""
        total = 0.0
        for block in self.blocks:
            shape = block.element.shape
            total += block.size / (math.factorial(shape.dimensions) if shape.is_simplex else 1)
        return total

    def diameter(self, points: Floats) -> float:
        """Return a mean diameter of the cells, in which the large ones count as in an L2 error."""
        moment = volume = 0.0
        for block in self.blocks:
            sample = Block(
                block.kind, block.nodes[:, spread_sample(block.size, MAX_MEASURED_CELLS)]
            )
            volumes = np.abs(signed_volumes(sample, points)[0]) * block.size / sample.size
            corners = points[:, sample.nodes[: len(block.element.shape.corners)]].swapaxes(0, 1)
            squares = [((a - b) ** 2).sum(axis=0) for a, b in combinations(corners, 2)]
            moment, volume = moment + volumes @ np.max(squares, axis=0) ** 2, volume + volumes.sum()
        return (moment / volume) ** (1 / 4)

    def integrate(
        self, points: Floats, values: Floats, exact: Callable[[Floats], Floats] | None = None
    ) -> Integrals:
        """Integrate the difference between the field with these nodal values and an exact one.

        `exact` returns a row of values and a row for each derivative. Without it, it is zero.
        """
        totals = np.zeros(5)
        peaks = np.zeros(len(values))
        for block in self.blocks:
            rule = _rule(block.element, block.element.quadrature_order)
            nearest_node = rule.values.argmax(axis=1)
            for nodes in _batches(block, len(rule.weights)):
                places, nodal = points.take(nodes, axis=1), values.take(nodes)
                cofactors, determinants = _cofactors(rule.slopes @ places[:, None])
                slopes = rule.slopes @ nodal
                error = rule.values @ nodal
                gradient = np.array([_dot(row, slopes) for row in cofactors]) / determinants
                if exact:
                    true = exact(rule.values @ places)
                    error, gradient = error - true[0], gradient - true[1:]
                weights = rule.weights[:, None] * np.abs(determinants)
                size = np.abs(error)
                integrands = (error, size, size * size, _dot(gradient, gradient))
                totals[0] += weights.sum()
                totals[1:] += [(weights * integrand).sum() for integrand in integrands]
                worst, cells = size.argmax(axis=0), np.arange(nodes.shape[1])
                np.maximum.at(peaks, nodes[nearest_node[worst], cells], size[worst, cells])
        mean, mean_size, mean_square, mean_square_gradient = (totals[1:] / totals[0]).tolist()
        return Integrals(mean, mean_size, mean_square, mean_square_gradient, peaks)
