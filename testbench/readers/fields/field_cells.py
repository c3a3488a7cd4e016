"""Matches a field with the cells that came with it."""

from dataclasses import replace

import numpy as np

from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.connectivity import require_nodes_in_range
from testbench.readers.fields.names import ArrayFinder, NamedArray
from testbench.readers.fields.vtk_cells import Topology, cell_shapes


def cells_of_field(arrays: Arrays, field: str, coordinate: str, count: int) -> Topology | None:
    """Return the cells of a field that has `count` points, if it has any.

    `coordinate` is the name of its first coordinate. If that is its own, as x_p is, the common
    cells may well be another field's.
    """
    own = arrays.topologies.get(f"cells_{field}")
    cells = own or arrays.topologies.get("cells")
    if not cells or not len(cells.kinds):
        return None
    if arrays.nodes is not None:
        return cells
    if not own and coordinate.endswith(f"_{field}") and cells.nodes.max() + 1 != count:
        return None
    require_nodes_in_range(cells, count)
    return cells


def move_into_cells(
    arrays: Arrays, finder: ArrayFinder, field: str, array: NamedArray
) -> Arrays | None:
    """Return the arrays that have a value for each cell, if the field does and the points don't."""
    cells = arrays.topologies.get(f"cells_{field}") or arrays.topologies.get("cells")
    if not cells or arrays.cells_are != "elements" or array.values.shape != cells.kinds.shape:
        return None
    found = [each for axis in finder.axes if (each := finder.find_coordinate(axis, field))]
    counts = {coordinate.values.size for coordinate in found}
    if len(found) < len(finder.axes) or len(counts) > 1 or counts == {array.values.size}:
        return None
    nodes = np.array([coordinate.values.ravel() for coordinate in found])
    require_nodes_in_range(cells, nodes.shape[1])
    with np.errstate(all="ignore"):  # A centre that is not finite is refused later, by name.
        shapes = cell_shapes(cells, nodes)
        centres, volumes = shapes.centroids_and_volumes()
    coordinate_names = {coordinate.name for coordinate in found}
    named = {name: values for name, values in arrays.named.items() if name not in coordinate_names}
    named |= dict(zip(finder.axes, centres, strict=True)) | {"volume": volumes}
    return replace(arrays, named=named, cells=shapes, nodes=nodes)
