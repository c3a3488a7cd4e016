"""Integrals over one cell of each kind, whose nodes are where VTK itself puts them."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from vtkmodules.vtkCommonDataModel import vtkGenericCell

from testbench.analysis.elements import ELEMENTS, Block, Elements, corrected_node_order
from testbench.readers.fields.connectivity import element_blocks
from testbench.readers.fields.vtk_cells import Topology

KINDS = [(kind, None) for kind in (3, 21, 5, 22, 8, 9, 23, 28, 10, 24, 11, 12, 25, 29)]
LAGRANGE = [(68, 3), (69, 3), (69, 6), (70, 9), (71, 10), (72, 8), (72, 27)]


def reference_cell(kind, count):
    generic = vtkGenericCell()
    generic.SetCellType(kind)
    cell = generic.GetRepresentativeCell()
    if count:
        cell.GetPointIds().SetNumberOfIds(count)
        cell.GetPoints().SetNumberOfPoints(count)
        if hasattr(cell, "SetUniformOrderFromNumPoints"):
            cell.SetUniformOrderFromNumPoints(count)
        cell.Initialize()
    return np.reshape(cell.GetParametricCoords(), (-1, 3)).T[: cell.GetCellDimension()]


@pytest.mark.parametrize(("kind", "count"), KINDS + LAGRANGE)
def test_the_error_of_interpolation(kind, count):
    """Of x^(p + 1) and any polynomial of degree p, the error is the nodal polynomial in x."""
    points = reference_cell(kind, count)
    dimensions, count = points.shape
    cells = Topology(np.array([kind]), np.array([count]), np.arange(count))
    elements = Elements(element_blocks(cells, dimensions))
    p, slope = len(set(points[0])) - 1, np.array([1, 2.3, -0.7])[:dimensions]

    def exact(at):
        level = 1 + np.tensordot(slope, at, 1)
        gradient = np.multiply.outer(slope, p * level ** (p - 1))
        gradient[0] += (p + 1) * at[0] ** p
        return np.array([at[0] ** (p + 1) + level**p, *gradient])

    error = -Polynomial.fromroots(np.linspace(0, 1, p + 1))
    is_simplex = points.sum(axis=0).max() == 1
    section = dimensions * Polynomial([1, -1]) ** (dimensions - 1) if is_simplex else 1
    means = [(section * each).integ()(1) for each in (error, error**2, error.deriv() ** 2)]
    found = elements.integrate(points, exact(points)[0], exact)
    assert elements.degree == p
    assert [found.mean, found.mean_square, found.mean_square_gradient] == pytest.approx(
        means, abs=1e-12
    )


@pytest.mark.parametrize(
    "kind", ["triangle6", "quad8", "quad9", "tetra10", "hexahedron20", "hexahedron27"]
)
def test_the_order_of_middle_nodes_is_found_and_a_thin_bent_cell_keeps_its_own(kind):
    element = ELEMENTS[kind]
    points, nodes = element.reference_nodes.T, np.arange(element.node_count)[:, None]
    bent = points.copy()
    bent[-1] = points[-1] / 1000 + points[0] ** 2 / 10
    assert corrected_node_order(Block(kind, nodes), bent) is None
    corners = len(element.shape.corners)
    turned = np.vstack([nodes[:corners], np.roll(nodes[corners:], 1)])
    order = corrected_node_order(Block(kind, turned), points)
    assert (turned[order] == nodes).all()
