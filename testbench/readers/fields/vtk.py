"""VTK files, which meshio reads. VTK itself, a far larger library, reads the other kinds."""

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

_XML = {
    b"UnstructuredGrid": ".vtu",
    b"StructuredGrid": ".vts",
    b"RectilinearGrid": ".vtr",
    b"ImageData": ".vti",
    b"PolyData": ".vtp",
}
_AS_CUBES = {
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
"""By VTK's number for a kind of cell: its nodes in the order of a cube's corners."""
_VERTICES = (1, 2)
PATIENCE = 300
_DAMAGED = "is a damaged VTK file. Save it again."


class _Block(NamedTuple):
    """Cells of one kind."""

    kind: int
    nodes: Ints
    data: dict[str, Any]


class _Content(NamedTuple):
    points: Floats
    data: dict[str, Any]
    blocks: list[_Block]
    whole: dict[str, Any]
    """What belongs to no point or cell, such as the time."""

    @property
    def sound(self) -> bool:
        points = self.points
        if points.ndim != 2 or not points.size or points.shape[1] > 3:
            return False
        return all(
            x.nodes.dtype.kind in "iu"
            and x.nodes.shape[1] > max(_AS_CUBES[x.kind])
            and ((x.nodes >= 0) & (x.nodes < len(points))).all()
            and all(len(each) == len(x.nodes) for each in x.data.values())
            for x in self.blocks
            if x.data and x.kind in _AS_CUBES
        )


def vtk_suffix(data: bytes) -> str:
    """By its content, since a program writes to a name that it is given. Empty if it is not VTK."""
    if data[:14].lower() == b"# vtk datafile":
        return ".vtk"
    kind = re.search(rb"<VTKFile[^>]*?\stype=.(\w+)", data[:2000])
    return _XML.get(kind[1], ".pvd") if kind else ""


def read_vtk(
    data: bytes, suffix: str, axes: Sequence[str]
) -> list[tuple[dict[str, Floats], Polytopes | None]]:
    """What is given at the points, and what is given in the cells, each with its coordinates."""
    if suffix == ".pvd":
        raise InputError("only lists other VTK files. Give the last time's, in one piece.")
    if suffix != ".vtk" and b"</VTKFile" not in data[-1000:]:
        raise InputError(_DAMAGED)
    with tempfile.TemporaryDirectory(prefix="testbench-") as folder:
        path = Path(folder, f"field{suffix}")
        path.write_bytes(data)
        content = _by_meshio(path, data) or _by_vtk(path)
    if not content.sound:
        raise InputError(_DAMAGED)
    points = np.pad(content.points.T.astype(float), ((0, 3 - content.points.shape[1]), (0, 0)))
    points = points[["xyz".index(axis) for axis in axes]]
    at_points = {name: np.asarray(x, float) for name, x in (content.whole | content.data).items()}
    found: list[Any] = [(at_points | dict(zip(axes, points, strict=True)), None)]
    blocks = [x for x in content.blocks if x.data and x.kind not in _VERTICES]
    for block in (x for x in blocks if x.kind not in _AS_CUBES):
        if content.data:
            return found
        raise InputError(
            f"has data in cells of VTK's kind {block.kind}. Save their centres and volumes as a "
            "table."
        )
    # Cells of a lower dimension mark the boundary.
    if blocks := [x for x in blocks if len(_AS_CUBES[x.kind]) >= 2 ** len(axes)]:
        with np.errstate(all="ignore"):  # a centre that is not finite is refused by name
            cells = Polytopes(np.concatenate([_corners(x, points) for x in blocks], axis=2))
            centres, volumes = cells.centroids_and_volumes()
        named = {key: np.concatenate([x.data[key] for x in blocks]) for key in blocks[0].data}
        named = {name: np.asarray(x, float) for name, x in (content.whole | named).items()}
        found.append((named | dict(zip(axes, centres, strict=True), volume=volumes), cells))
    return found


def _corners(block: _Block, points: Floats) -> Floats:
    """A plane problem may be on a slab that is one cell thick. Then a cell is its largest face."""
    faces = [points[:, block.nodes[:, _AS_CUBES[block.kind]]].transpose(2, 0, 1)]
    while (count := len(faces[0])) > 2 ** len(points):
        directions = range(count.bit_length() - 1)
        faces = [x[np.arange(count) >> k & 1 == 0] for x in faces for k in directions]
    if len(faces) == 1:
        return faces[0]
    sizes = np.array([Polytopes(face).centroids_and_volumes()[1] for face in faces])
    return np.take_along_axis(np.array(faces), sizes.argmax(axis=0)[None, None, None], 0)[0]


def _by_meshio(path: Path, data: bytes) -> _Content | None:
    """None if it is not there or can't. It passes over a legacy file's time, and warns of gaps."""
    if path.suffix == ".vtk" and re.search(rb"^(?:TIME|TimeValue) 1 1 ", data[:2000], re.M):
        return None
    try:
        from meshio import _vtk_common, vtk, vtu

        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as warned:
            mesh = {".vtk": vtk, ".vtu": vtu}[path.suffix].read(str(path))
        kinds = [_vtk_common.meshio_to_vtk_type[cells.type] for cells in mesh.cells]
    except Exception:  # it raises whatever a file that it does not expect leads to
        return None
    blocks = [
        _Block(kind, cells.data, {name: each[i] for name, each in mesh.cell_data.items()})
        for i, (kind, cells) in enumerate(zip(kinds, mesh.cells, strict=True))
    ]
    content = _Content(mesh.points, mesh.point_data, blocks, mesh.field_data)
    return None if warned.getvalue() else content


def _by_vtk(path: Path) -> _Content:
    if not importlib.util.find_spec("vtkmodules"):
        raise InputError(
            "is a VTK file that can't be read without the `vtk` extra. Install the testbench with "
            "that, or save the field as a table."
        )
    command = [sys.executable, "-P", str(Path(__file__).with_name("vtk_library.py")), str(path)]
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread would reserve memory
    try:
        subprocess.run(command, env=alone, capture_output=True, check=True, timeout=PATIENCE)
    except subprocess.SubprocessError:
        raise InputError(_DAMAGED) from None
    points, data, blocks, whole = pickle.loads(path.with_suffix(".pickle").read_bytes())
    return _Content(points, data, [_Block(*each) for each in blocks], whole)
