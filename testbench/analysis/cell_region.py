"""Checks a mesh's cells, and finds the region that they cover."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from testbench.analysis.elements import Block, Elements, corrected_node_order, signed_volumes
from testbench.analysis.region import Region, facet_geometry, place_keys
from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError

FLAT_FRACTION = 1e-10
"""A cell whose volume is under this fraction of its width to the power d is flat, to round-off."""
MAX_STRAY_CELLS = 3
"""Up to so many cells that run the other way round than all the rest have been inverted.

More than that is a convention: some libraries sort each cell's nodes, and so mix both ways.
"""
MAX_STRAY_FRACTION = 0.05
"""Those cells must also be under this fraction of all."""
FULL_BOX_TOLERANCE = 1e-4
"""Cells fill the box if their volume is within this fraction of it, as six digits leave it."""
HANGING_NEIGHBOURS = 8
"""The facet across a hanging node is among so many of the nearest."""
PLANE_TOLERANCE = 0.01
"""Two facets lie in one plane if they are this fraction of a facet, or of a radian, from it."""


class Coverage(NamedTuple):
    """What a mesh's cells cover."""

    elements: Elements
    """The cells, without any that are flat or that repeat another."""
    weights: Floats
    """The fraction of the volume at each point, if each cell shares its own among its nodes."""
    spacing: float
    region: Region | None
    """None if the cells fill the box."""


class _Facets(NamedTuple):
    """Some facets of cells."""

    corners: Floats
    cell_centres: Floats


def cover_with_cells(blocks: Sequence[Block], points: Floats, box: Floats) -> Coverage:
    """Return what the cells cover, or raise InputError if any is inverted or lies over another."""
    keys = place_keys(points)
    measured = [_solid_cells(block, points, keys) for block in blocks]
    measured = [(block, volumes) for block, volumes in measured if block.size]
    if not measured:
        raise InputError("none of its cells has any volume. Check their nodes and coordinates.")
    blocks = [block for block, _ in measured]
    is_positive = [volumes > 0 for _, volumes in measured]
    walls = _unshared_facets(blocks, is_positive, points, keys)
    _refuse_stray_cells(blocks, is_positive, points)

    weights = np.zeros(points.shape[1])
    for block, volumes in measured:
        shares = np.abs(volumes) / len(block.nodes)
        for row in block.nodes:
            weights += np.bincount(row, shares, len(weights))
    elements, volume = Elements(blocks), float(weights.sum())
    spacing = (volume / elements.cube_count) ** (1 / len(box))
    region = None
    if volume < (1 - FULL_BOX_TOLERANCE) * np.diff(box).prod():
        areas, normals = facet_geometry(*walls)
        region = Region(volume, walls.corners, normals, areas, spacing, from_cells=True)
        region = _without_inner_facets(region)
    return Coverage(elements, weights / volume, spacing, region)


def _solid_cells(block: Block, points: Floats, keys: Ints) -> tuple[Block, Floats]:
    """Return one of each cell that is not flat, with its signed volume."""
    if order := corrected_node_order(block, points):
        raise InputError(
            f"the nodes of its {block.kind} cells are not in VTK's order, which would turn them "
            f"inside out. Reorder them, as cells[:, {order}]."
        )
    volumes, tangled = signed_volumes(block, points)
    corners = block.nodes[: len(block.element.shape.corners)]
    width = max(np.abs(row[corners[0]] - row[corners[-1]]).max() for row in points)
    kept = np.abs(volumes) > FLAT_FRACTION * width ** len(points)
    # Only a cell that is small against the largest is worth measuring against its own width.
    small = np.flatnonzero(~kept)
    own_volumes = np.ptp(points[:, corners[:, small]], axis=1).max(axis=0) ** len(points)
    kept[small] = np.abs(volumes[small]) > FLAT_FRACTION * own_volumes
    if tangled.any():
        _refuse_inverted(
            block, tangled, points, "its Jacobian changes sign",
            "Give each cell's nodes in VTK's order, and untangle the mesh.",
        )  # fmt: skip
    identities = keys[corners].sum(axis=0)
    if (np.diff(np.sort(identities)) == 0).any():  # as where the pieces of a mesh overlap
        is_first = np.zeros_like(kept)
        is_first[np.unique(identities, return_index=True)[1]] = True
        kept &= is_first
    if kept.all():
        return block, volumes
    return Block(block.kind, block.nodes[:, kept]), volumes[kept]


def _refuse_stray_cells(
    blocks: Sequence[Block], is_positive: Sequence[Bools], points: Floats
) -> None:
    signs = np.concatenate(is_positive)
    usual = signs.mean() > 0.5
    strays = np.sum(signs != usual)
    if strays > min(MAX_STRAY_CELLS, MAX_STRAY_FRACTION * len(signs)):
        return
    for block, positive in zip(blocks, is_positive, strict=True):
        if (positive != usual).any():
            _refuse_inverted(
                block, positive != usual, points,
                "its nodes run the other way round than those of the rest", "Reverse them.",
            )  # fmt: skip


def _refuse_inverted(
    block: Block, is_inverted: Bools, points: Floats, cause: str, advice: str
) -> NoReturn:
    first = int(is_inverted.argmax())
    place = _format_point(points[:, block.nodes[:, first]].mean(axis=1))
    raise InputError(
        f"{block.kind} cell {first}, at {place}, is inverted: {cause} (so for "
        f"{is_inverted.sum():,} of {block.size:,} cells). {advice}"
    )


def _format_point(point: Floats) -> str:
    return f"({', '.join(f'{value:.4g}' for value in point)})"


def _unshared_facets(
    blocks: Sequence[Block], is_positive: Sequence[Bools], points: Floats, keys: Ints
) -> _Facets:
    """Return the facets that only one cell has. Refuse two cells on the same side of a facet.

    A facet's code is the sum of its corners' keys, and its last bit tells the side of its cell. So
    one sort brings the two cells of each facet together.
    """
    parts = []
    for block, positive in zip(blocks, is_positive, strict=True):
        shape = block.element.shape
        corner_keys = keys[block.nodes[: len(shape.corners)]]
        for number, facet in enumerate(shape.facets):
            own = [corner_keys[corner] for corner in facet]
            turns = _runs_forwards(own) if len(own) > 1 else bool(number)
            parts.append(2 * np.sum(own, axis=0) + (turns ^ positive))
    codes = np.concatenate(parts)
    order = np.argsort(codes)
    codes = codes[order]

    repeats = np.flatnonzero(codes[1:] == codes[:-1])
    if len(repeats):
        first, second = (_gather_facets(blocks, points, order[i]) for i in (repeats, repeats + 1))
        _refuse_overlaps(first, second)
    differs = np.concatenate([[True], codes[1:] >> 1 != codes[:-1] >> 1, [True]])
    return _gather_facets(blocks, points, order[differs[1:] & differs[:-1]])


def _runs_forwards(keys: Sequence[Ints]) -> Bools:
    """Return a bit that turning a facet's corners round keeps, and reversing them flips."""
    if len(keys) == 2:
        return keys[0] > keys[1]
    if len(keys) == 3:
        return (keys[0] > keys[1]) ^ (keys[1] > keys[2]) ^ (keys[2] > keys[0])
    a, b, c, d = keys
    return (a > c) ^ (b > d) ^ (np.minimum(a, c) > np.minimum(b, d))


def _gather_facets(blocks: Sequence[Block], points: Floats, numbers: Ints) -> _Facets:
    """Return the facets with these numbers, which count by block, then by facet, then by cell."""
    dimensions = len(points)
    corners = np.empty((2 ** (dimensions - 1), dimensions, len(numbers)))
    cell_centres = np.empty((dimensions, len(numbers)))
    start = 0
    for block in blocks:
        facets = np.array(block.element.shape.facets)
        facets = np.pad(facets, [(0, 0), (0, len(corners) - facets.shape[1])], "edge")
        end = start + len(facets) * block.size
        here = (start <= numbers) & (numbers < end)
        facet, cell = np.divmod(numbers[here] - start, block.size)
        corners[:, :, here] = points[:, block.nodes[facets[facet].T, cell]].swapaxes(0, 1)
        cell_corners = block.nodes[: len(block.element.shape.corners), cell]
        cell_centres[:, here] = points[:, cell_corners].mean(axis=1)
        start = end
    return _Facets(corners, cell_centres)


def _refuse_overlaps(first: _Facets, second: _Facets) -> None:
    """Refuse pairs of cells that lie on one side of their facet, unless that has collapsed."""
    (areas, normals), (_, other_normals) = facet_geometry(*first), facet_geometry(*second)
    widths = np.linalg.norm(first.corners[0] - first.cell_centres, axis=0)
    has_area = areas > FLAT_FRACTION * widths ** (len(normals) - 1)
    overlaps = has_area & ((normals * other_normals).sum(axis=0) > 0)
    if overlaps.any():
        place = _format_point(first.cell_centres[:, overlaps.argmax()])
        raise InputError(
            f"the cell at {place} or its neighbour is inverted: one folds over the other (so for "
            f"{overlaps.sum():,} pairs of cells). Untangle the mesh, and check that the cells' "
            "nodes are numbered as the points are, from 0."
        )


def _without_inner_facets(region: Region) -> Region:
    """Leave out facets with no area, and those that lie back to back, as at a hanging node."""
    count = min(HANGING_NEIGHBOURS, len(region.areas))
    _, near = region.tree.query(region.centres.T, range(1, count + 1))
    offsets = region.centres[:, :, None] - region.centres[:, near]
    normals, diameters = region.normals[:, near], region.diameters[near]
    backs_onto = (
        ((region.normals[:, :, None] * normals).sum(axis=0) < PLANE_TOLERANCE - 1)
        & (np.abs((offsets * normals).sum(axis=0)) <= PLANE_TOLERANCE * diameters)
        & (np.linalg.norm(offsets, axis=0) <= diameters / 2)
    )
    kept = (region.areas > FLAT_FRACTION * region.areas.max()) & ~backs_onto.any(axis=1)
    kept[near[backs_onto]] = False
    if not kept.any():
        return region
    return replace(
        region,
        corners=region.corners[:, :, kept],
        normals=region.normals[:, kept],
        areas=region.areas[kept],
    )
