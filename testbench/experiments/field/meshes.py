"""Builds the mesh of a field from its cells, or else from its points."""

from dataclasses import replace

import numpy as np

from testbench.analysis.cell_region import cover_with_cells
from testbench.analysis.mesh import Mesh, build_mesh, tensor_mesh_if_any
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.experiments.field.reference import FieldReference
from testbench.readers.fields.columns import PointValues
from testbench.readers.fields.connectivity import element_blocks
from testbench.sentences import regions as region_sentences


def prepare_cells(given: PointValues, reference: FieldReference) -> PointValues:
    """Return the field without cells that are no elements, or without points that no cell has.

    A mesh generator leaves such points, as at the centre of an arc, and no code solves for them.
    """
    cells = given.topology
    if not cells:
        return given
    if reference.is_flow or not len(cells.kinds):
        return replace(given, topology=None)
    is_at_nodes = given.arrays.nodes is None
    blocks = element_blocks(cells, len(reference.axes))
    if isinstance(blocks, str):
        notes = [region_sentences.cells_not_integrated(blocks)] if is_at_nodes else []
        return replace(given, topology=None, notes=[*given.notes, *notes])
    if not is_at_nodes:
        return given
    is_used = np.zeros(len(given.values), bool)
    is_used[cells.nodes] = True
    if is_used.all():
        return given
    note = region_sentences.unused_points(int(np.sum(~is_used)))
    return replace(given.subset(is_used), notes=[*given.notes, note])


def build_field_mesh(given: PointValues, volumes: Floats | None, reference: FieldReference) -> Mesh:
    """Return the mesh of a field that `prepare_cells` has seen. `volumes` are the user's own."""
    points, rounding, box = given.points, given.coordinate_rounding, reference.box
    if not given.topology:
        return reference.mesh(points, rounding, volumes)
    blocks = element_blocks(given.topology, len(box))
    assert not isinstance(blocks, str)
    nodes = given.arrays.nodes
    if nodes is not None and not np.isfinite(nodes).all():
        raise InputError("has a node whose coordinates are not finite. Correct the mesh.")
    elements, weights, spacing, region = cover_with_cells(
        blocks, points if nodes is None else nodes, box
    )
    if nodes is None and given.arrays.cells_are != "implied" and reference.equations:
        grid_mesh = None if region else tensor_mesh_if_any(points, box, rounding)
        mesh = grid_mesh or Mesh(box, points, weights, spacing)
        return replace(mesh, weights=weights, h=spacing, region=region, elements=elements)
    if volumes is not None:
        weights = volumes / volumes.sum()
    if region:
        return Mesh(box, points, weights, spacing, region=region)
    return build_mesh(points, box, rounding, volumes)
