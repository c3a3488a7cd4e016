"""Reads VTK files with meshio where it can, and else with VTK itself, a far larger library."""

import importlib.util
import io
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from testbench.analysis.cells import Polytopes
from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError

_XML_SUFFIXES = {
    b"UnstructuredGrid": ".vtu",
    b"StructuredGrid": ".vts",
    b"RectilinearGrid": ".vtr",
    b"ImageData": ".vti",
    b"PolyData": ".vtp",
}
_CUBE_CORNERS = {
    kind: nodes
    for kinds, nodes in [
        ((3, 21, 35, 68), [0, 1]),  # lines
        ((5, 22, 34, 69), [0, 1, 2, 2]),  # triangles
        ((9, 23, 28, 70), [0, 1, 3, 2]),  # quadrilaterals
        ((8,), [0, 1, 2, 3]),  # pixels
        ((10, 24, 71), [0, 1, 2, 2, 3, 3, 3, 3]),  # tetrahedra
        ((14, 27), [0, 1, 3, 2, 4, 4, 4, 4]),  # pyramids
        ((13, 26, 32, 73), [0, 1, 2, 2, 3, 4, 5, 5]),  # wedges
        ((12, 25, 29, 72), [0, 1, 3, 2, 4, 5, 7, 6]),  # hexahedra
        ((11,), [0, 1, 2, 3, 4, 5, 6, 7]),  # voxels
    ]
    for kind in kinds
}
"""For each of VTK's numbers for a kind of cell, its nodes in the order of a cube's corners."""
_VERTEX_KINDS = (1, 2)
_DAMAGED = "is a damaged VTK file. Save it again."

VTK_TIMEOUT_SECONDS = 300
"""A file that VTK has not read in this time is taken to be damaged."""


class _Block(NamedTuple):
    """The cells of one kind, with their data."""

    kind: int
    nodes: Ints
    data: dict[str, Any]


class _Mesh(NamedTuple):
    """What a VTK file holds, whichever library has read it."""

    points: Floats
    point_data: dict[str, Any]
    blocks: list[_Block]
    field_data: dict[str, Any]
    """What belongs to no point or cell, such as the time."""

    @property
    def is_consistent(self) -> bool:
        """Whether it has points, and each cell with data has valid nodes and one of each value."""
        points = self.points
        if points.ndim != 2 or not points.size or points.shape[1] > 3:
            return False
        return all(
            block.nodes.dtype.kind in "iu"
            and block.nodes.shape[1] > max(_CUBE_CORNERS[block.kind])
            and ((block.nodes >= 0) & (block.nodes < len(points))).all()
            and all(len(values) == len(block.nodes) for values in block.data.values())
            for block in self.blocks
            if block.data and block.kind in _CUBE_CORNERS
        )


def vtk_suffix(data: bytes) -> str | None:
    """Return the suffix that a VTK file with this content should have, or None if it is not VTK.

    The file's own name can't tell, since a program writes to a name that it is given.
    """
    if data[:14].lower() == b"# vtk datafile":
        return ".vtk"
    kind = re.search(rb"<VTKFile[^>]*?\stype=.(\w+)", data[:2000])
    return _XML_SUFFIXES.get(kind[1], ".pvd") if kind else None


def read_vtk(
    data: bytes, suffix: str, axes: Sequence[str]
) -> list[tuple[dict[str, Floats], Polytopes | None]]:
    """Return the arrays at the points and, if there are any, those in the cells with their shapes.

    Each set includes its coordinates, under the names of the axes.
    """
    if suffix == ".pvd":
        raise InputError("only lists other VTK files. Give the last time's, in one piece.")
    if suffix != ".vtk" and b"</VTKFile" not in data[-1000:]:
        raise InputError(_DAMAGED)
    with tempfile.TemporaryDirectory(prefix="testbench-") as folder:
        path = Path(folder, f"field{suffix}")
        path.write_bytes(data)
        mesh = _read_with_meshio(path, data) or _read_with_vtk(path)
    if not mesh.is_consistent:
        raise InputError(_DAMAGED)
    points_3d = np.pad(mesh.points.T.astype(float), ((0, 3 - mesh.points.shape[1]), (0, 0)))
    points = points_3d[["xyz".index(axis) for axis in axes]]
    at_points = _float_arrays(mesh.field_data | mesh.point_data)
    at_points |= dict(zip(axes, points, strict=True))
    blocks = [block for block in mesh.blocks if block.data and block.kind not in _VERTEX_KINDS]
    unsupported = [block.kind for block in blocks if block.kind not in _CUBE_CORNERS]
    if unsupported and not mesh.point_data:
        raise InputError(
            f"has data in cells of VTK's kind {unsupported[0]}. Save their centres and volumes as "
            "a table."
        )
    if unsupported:
        return [(at_points, None)]
    # Cells of a lower dimension only mark the boundary.
    blocks = [block for block in blocks if len(_CUBE_CORNERS[block.kind]) >= 2 ** len(axes)]
    if not blocks:
        return [(at_points, None)]
    with np.errstate(all="ignore"):  # A centre that is not finite is refused later, by name.
        corners = [_cell_corners(block, points) for block in blocks]
        cells = Polytopes(np.concatenate(corners, axis=2))
        centres, volumes = cells.centroids_and_volumes()
    cell_data = {
        name: np.concatenate([block.data[name] for block in blocks]) for name in blocks[0].data
    }
    in_cells = _float_arrays(mesh.field_data | cell_data)
    in_cells |= dict(zip(axes, centres, strict=True), volume=volumes)
    return [(at_points, None), (in_cells, cells)]


def _float_arrays(arrays: dict[str, Any]) -> dict[str, Floats]:
    return {name: np.asarray(values, float) for name, values in arrays.items()}


def _cell_corners(block: _Block, points: Floats) -> Floats:
    """Return the corners of a block's cells, indexed by corner, axis and cell.

    A plane problem may be on a slab that is one cell thick. Then a cell is its largest face.
    """
    faces = [points[:, block.nodes[:, _CUBE_CORNERS[block.kind]]].transpose(2, 0, 1)]
    while (corner_count := len(faces[0])) > 2 ** len(points):
        # Bit k of a corner's index is its side along direction k of the cube.
        directions = range(corner_count.bit_length() - 1)
        on_lower_side = [(np.arange(corner_count) >> k) & 1 == 0 for k in directions]
        faces = [face[corners] for face in faces for corners in on_lower_side]
    if len(faces) == 1:
        return faces[0]
    sizes = np.array([Polytopes(face).centroids_and_volumes()[1] for face in faces])
    return np.take_along_axis(np.array(faces), sizes.argmax(axis=0)[None, None, None], 0)[0]


def _read_with_meshio(path: Path, data: bytes) -> _Mesh | None:
    """Return the mesh, or None if meshio is not installed or can't read all of the file.

    meshio ignores the time in a legacy file, and warns of anything else that it leaves out.
    """
    if path.suffix == ".vtk" and re.search(rb"^(?:TIME|TimeValue) 1 1 ", data[:2000], re.M):
        return None
    try:
        from meshio import _vtk_common, vtk, vtu

        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as stderr:
            mesh = {".vtk": vtk, ".vtu": vtu}[path.suffix].read(str(path))
        kinds = [_vtk_common.meshio_to_vtk_type[cells.type] for cells in mesh.cells]
    except Exception:  # meshio raises whatever a file that it does not expect leads to.
        return None
    blocks = [
        _Block(kind, cells.data, {name: by_block[i] for name, by_block in mesh.cell_data.items()})
        for i, (kind, cells) in enumerate(zip(kinds, mesh.cells, strict=True))
    ]
    if stderr.getvalue():
        return None
    return _Mesh(mesh.points, mesh.point_data, blocks, mesh.field_data)


def _read_with_vtk(path: Path) -> _Mesh:
    """Return the mesh as VTK reads it in a process of its own, or raise InputError."""
    if not importlib.util.find_spec("vtkmodules"):
        raise InputError(
            "is a VTK file that can't be read without the `vtk` extra. Install the testbench with "
            "that, or save the field as a table."
        )
    command = [sys.executable, "-P", str(Path(__file__).with_name("vtk_library.py")), str(path)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread would reserve memory.
    try:
        subprocess.run(
            command, env=environment, capture_output=True, check=True, timeout=VTK_TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError:
        raise InputError(_DAMAGED) from None
    points, point_data, blocks, field_data = pickle.loads(path.with_suffix(".pickle").read_bytes())
    return _Mesh(points, point_data, [_Block(*block) for block in blocks], field_data)
