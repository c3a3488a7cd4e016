"""VTK files, which meshio reads. VTK itself, a far larger library, reads the other kinds."""

import io
import re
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
    with tempfile.TemporaryDirectory(prefix="testbench-") as folder:
        path = Path(folder, f"field{suffix}")
        path.write_bytes(data)
        content = _by_meshio(path, data) or _by_vtk(path)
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
    try:
        from vtkmodules import vtkCommonCore, vtkFiltersCore, vtkIOLegacy, vtkIOXML
        from vtkmodules.util.numpy_support import vtk_to_numpy
    except ImportError:
        raise InputError(
            "is a VTK file that can't be read without the `vtk` extra. Install the testbench with "
            "that, or save the field as a table."
        ) from None

    def arrays(data: Any) -> dict[str, Any]:
        every = map(data.GetArray, range(data.GetNumberOfArrays()))
        return {x.GetName(): vtk_to_numpy(x).copy() for x in every if x}

    vtkCommonCore.vtkLogger.SetStderrVerbosity(vtkCommonCore.vtkLogger.VERBOSITY_OFF)
    vtkCommonCore.vtkObject.GlobalWarningDisplayOff()
    reader = vtkIOXML.vtkXMLGenericDataObjectReader()
    if path.suffix == ".vtk":
        reader = vtkIOLegacy.vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
    reader.SetFileName(str(path))
    reader.Update()
    read = reader.GetOutputDataObject(0)
    if read is None or not read.GetNumberOfPoints():
        raise InputError("is a damaged VTK file. Save it again.")
    unstructured = vtkFiltersCore.vtkAppendFilter()
    unstructured.SetOutputPointsPrecision(unstructured.DOUBLE_PRECISION)
    unstructured.AddInputData(read)
    unstructured.Update()
    grid, blocks = unstructured.GetOutput(), []
    if grid.GetNumberOfCells() and (in_cells := arrays(grid.GetCellData())):
        kinds = np.fromiter(map(grid.GetCellType, range(grid.GetNumberOfCells())), int)
        starts = vtk_to_numpy(grid.GetCells().GetOffsetsArray())[:-1]
        nodes = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
        for kind in np.unique(kinds).tolist():
            own, corners = kinds == kind, np.arange(1 + max(_AS_CUBES.get(kind, [0])))
            data = {name: each[own] for name, each in in_cells.items()}
            blocks.append(_Block(kind, nodes[starts[own][:, None] + corners], data))
    points = vtk_to_numpy(grid.GetPoints().GetData()).copy()
    return _Content(points, arrays(grid.GetPointData()), blocks, arrays(read.GetFieldData()))
