"""Reads the cells that a function returns, and sorts any mesh's cells into kinds of element."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from testbench.analysis.elements import ELEMENTS, Block
from testbench.analysis.region import place_keys
from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError, suggest
from testbench.readers.fields.vtk_cells import Topology, fills_space

_VTK_KINDS = {
    "line": 3,
    "line3": 21,
    "triangle": 5,
    "triangle6": 22,
    "quad": 9,
    "quad8": 23,
    "quad9": 28,
    "tetra": 10,
    "tetra10": 24,
    "hexahedron": 12,
    "hexahedron20": 25,
    "hexahedron27": 29,
    "wedge": 13,
    "pyramid": 14,
    "polygon": 7,
    "vertex": 1,
}
"""VTK's number for each of meshio's names."""
_NODE_COUNTS = {name: element.node_count for name, element in ELEMENTS.items()} | {
    "wedge": 6,
    "pyramid": 5,
    "vertex": 1,
}
_NAMES = {kind: name for name, kind in _VTK_KINDS.items()}
_LAGRANGE_KINDS = {
    68: ("line", "line3"),
    69: ("triangle", "triangle6"),
    70: ("quad", "quad9"),
    71: ("tetra", "tetra10"),
    72: ("hexahedron", "hexahedron27"),
}
"""VTK's cells of any degree. At the first two degrees they are these, with the same nodes."""
_ALIGNED_KINDS = {8: ("quad", [0, 1, 3, 2]), 11: ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6])}
"""VTK's pixels and voxels, with the order in which their nodes make an element."""
_KNOWN_KINDS = {*range(17), *range(21, 38), 41, 42, *range(51, 57), *range(60, 82)}
"""The numbers that VTK gives to kinds of cell."""


def read_cells(given: Any, key: str, dimensions: int) -> Topology | None:
    """Return the cells under `key` in a function's output, or None if that is something else.

    They may be arrays by meshio's names, meshio's blocks, or one array whose shape tells its kind.
    """
    blocks = [
        (_VTK_KINDS[name], _checked_nodes(f"{key}['{name}']", name, nodes))
        for name, nodes in _named_blocks(given, key, dimensions)
        if len(nodes)
    ]
    if not blocks:
        return None
    cells = Topology(
        np.concatenate([np.full(len(nodes), kind) for kind, nodes in blocks]),
        np.concatenate([np.full(len(nodes), nodes.shape[1]) for _, nodes in blocks]),
        np.concatenate([nodes.ravel() for _, nodes in blocks]),
    )
    in_domain = fills_space(cells.kinds, dimensions)
    if not in_domain.any():
        raise InputError(
            f"{key}: has only cells of fewer than {dimensions} dimensions. Give those that fill "
            "the region."
        )
    return cells if in_domain.all() else cells.subset(in_domain)


def _named_blocks(given: Any, key: str, dimensions: int) -> Iterator[tuple[str, Any]]:
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, list | tuple) and all(map(_is_block, given)):
        pairs = [(each.type, each.data) if hasattr(each, "type") else each for each in given]
    else:
        pairs = _infer_kind(given, key, dimensions)
    for name, nodes in pairs:
        if name not in _VTK_KINDS:
            raise InputError(
                f"{key}: '{name}' is an unknown kind of cell. {suggest(str(name), _VTK_KINDS)} "
                "For any other kind, leave out the cells, and the error is measured at the points."
            )
        if not hasattr(nodes, "__len__"):
            raise InputError(f"{key}['{name}']: is no array. Give a row of nodes for each cell.")
        yield name, nodes


def _is_block(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)
    return is_pair or hasattr(item, "type")


def _infer_kind(given: Any, key: str, dimensions: int) -> list[tuple[str, Any]]:
    """Return a bare table of integers with the name of its element, and nothing for the rest."""
    try:
        nodes = np.asarray(given)
    except ValueError:
        return []
    if nodes.ndim != 2 or nodes.dtype.kind not in "iu":
        return []
    for count in nodes.shape[::-1]:
        for name, element in ELEMENTS.items():
            if (element.shape.dimensions, element.node_count) == (dimensions, count):
                return [(name, nodes)]
    raise InputError(
        f"{key}: has the shape {nodes.shape}, which is that of no known kind of cell. Name the "
        'kind, as in {"triangle6": array}.'
    )


def _checked_nodes(label: str, name: str, given: Any) -> Ints:
    """Return a block's nodes with a row for each cell, though it may have had a column for each."""
    try:
        nodes = np.asarray(given)
    except ValueError:
        nodes = np.zeros(0)
    if nodes.ndim != 2 or nodes.dtype.kind not in "iuf":
        raise InputError(f"{label}: is no table of numbers. Give a row of nodes for each cell.")
    count = _NODE_COUNTS.get(name, max(3, nodes.shape[1]))
    if count not in nodes.shape:
        raise InputError(
            f"{label}: has the shape {nodes.shape}, and a {name} has {count} nodes. Correct the "
            "kind, or the nodes."
        )
    with np.errstate(invalid="ignore"):
        indices = nodes.astype(np.int64)
    if nodes.dtype.kind == "f" and (indices != nodes).any():
        raise InputError(f"{label}: has a node that is no integer. Give the points' indices.")
    return indices if nodes.shape[1] == count else indices.T


def require_nodes_in_range(cells: Topology, point_count: int) -> None:
    """Refuse cells that have a node which is not one of the points."""
    nodes = cells.nodes
    if not len(nodes) or (nodes.min() >= 0 and nodes.max() < point_count):
        return
    first = int(((nodes < 0) | (nodes >= point_count)).argmax())
    cell = np.searchsorted(np.cumsum(cells.sizes), first, "right")
    advice = "Number them from 0" if nodes.min() == 1 else "Give all the points that cells use"
    raise InputError(
        f"cell {cell} has the node {nodes[first]}, which is out of range: the {point_count:,} "
        f"points are numbered from 0 to {point_count - 1}. {advice}."
    )


def distinct_kinds(cells: Topology) -> list[int]:
    """Return VTK's numbers for the kinds of cell in a mesh, and refuse any that it has not."""
    kinds = np.unique(cells.kinds).tolist()
    for kind in set(kinds) - _KNOWN_KINDS:
        raise InputError(
            f"has cells of the unknown kind {kind}. Correct their type, as VTK numbers them."
        )
    return kinds


def element_blocks(cells: Topology, dimensions: int) -> list[Block] | str:
    """Return the cells by kind of element, or else describe a kind that is no element here."""
    by_name: dict[str, list[Ints]] = {}
    kinds = distinct_kinds(cells)
    for kind in kinds:
        of_kind = cells if len(kinds) == 1 else cells.subset(cells.kinds == kind)
        name, order = _ALIGNED_KINDS.get(kind, (_NAMES.get(kind, ""), None))
        for candidate in _LAGRANGE_KINDS.get(kind, ()):
            if (of_kind.sizes == _NODE_COUNTS[candidate]).all():
                name = candidate
        if name not in ELEMENTS or ELEMENTS[name].shape.dimensions != dimensions:
            return f"the kind {name} in {dimensions}D" if name else f"VTK's kind {kind}"
        count = _NODE_COUNTS[name]
        if (wrong := of_kind.sizes[of_kind.sizes != count]).size:
            raise InputError(
                f"has a {name} cell with {wrong[0]} nodes, and not {count}. Correct its type."
            )
        nodes = of_kind.nodes.reshape(-1, count).T
        by_name.setdefault(name, []).append(nodes[order] if order else nodes)
    return [Block(name, np.ascontiguousarray(np.hstack(parts))) for name, parts in by_name.items()]


def renumber_for_subset(cells: Topology, points: Floats, kept: Bools) -> Topology:
    """Return the cells with their nodes numbered among the kept points.

    A node that goes is replaced by a kept one in its place, as where two pieces of a mesh meet. If
    there is none, its cell goes too. `points` has a row for each thing that must agree.
    """
    numbers = np.where(kept, np.cumsum(kept) - 1, -1)
    if kept.any() and not kept[cells.nodes].all():
        keys = place_keys(np.nan_to_num(points, posinf=0, neginf=0))
        order = np.argsort(keys[kept])
        found = order[np.searchsorted(keys[kept], keys[~kept], sorter=order) % len(order)]
        numbers[~kept] = np.where(keys[kept][found] == keys[~kept], found, -1)
    cells = cells._replace(nodes=numbers[cells.nodes])
    is_whole = np.ones(len(cells.kinds), bool)
    is_whole[np.searchsorted(np.cumsum(cells.sizes), np.flatnonzero(cells.nodes < 0), "right")] = 0
    return cells if is_whole.all() else cells.subset(is_whole)
