"""A script that reads each file in a folder with VTK, and pickles what it holds beside it.

It has a process of its own because a damaged file can crash VTK, or make it fill the memory. Its
arguments are the folder, and the most numbers that the files may hold together. If they hold
more, it leaves a file called `too-large`.
"""

import os
import pickle
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules import vtkCommonCore, vtkFiltersCore, vtkIOLegacy, vtkIOXML
from vtkmodules.util.numpy_support import vtk_to_numpy

BASE_MEMORY_BYTES = 2**31
"""The process may use this much memory, besides what its file may unpack to."""
MAX_COMPRESSION_RATIO = 1000
"""A file may unpack to this many times its size."""
MAX_BYTES_PER_NUMBER = 32
"""A number may be held in four copies at once: as read, in a grid, in an array and pickled."""
READERS: dict[str, Any] = {
    ".vtk": vtkIOLegacy.vtkDataSetReader,
    ".vtu": vtkIOXML.vtkXMLUnstructuredGridReader,
    ".vts": vtkIOXML.vtkXMLStructuredGridReader,
    ".vtr": vtkIOXML.vtkXMLRectilinearGridReader,
    ".vti": vtkIOXML.vtkXMLImageDataReader,
    ".vtp": vtkIOXML.vtkXMLPolyDataReader,
}


def limit_memory(paths: list[Path], max_numbers: int) -> None:
    """Limit this process's memory to what the files could need, on platforms that allow that."""
    with suppress(ImportError, ValueError):
        import resource

        unpacked = MAX_COMPRESSION_RATIO * max(path.stat().st_size for path in paths)
        limit = BASE_MEMORY_BYTES + min(unpacked, MAX_BYTES_PER_NUMBER * max_numbers)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def numeric_arrays(data: Any) -> list[Any]:
    """Return the arrays of VTK's point, cell or field data, other than those of text or bits."""
    arrays = map(data.GetArray, range(data.GetNumberOfArrays()))
    return [array for array in arrays if array and array.GetDataType() != vtkCommonCore.VTK_BIT]


def numpy_arrays(data: Any) -> dict[str, Any]:
    """Return the numeric arrays of VTK's point, cell or field data, by name."""
    # VTK gives a name as bytes if it is not UTF-8.
    return {str(array.GetName() or ""): vtk_to_numpy(array) for array in numeric_arrays(data)}


def append_end_marker(path: Path) -> None:
    """Append a record to an ASCII file, so that VTK reports an error if its data stops short.

    If nothing follows such data, VTK fills it with zeros in silence.
    """
    with path.open("r+b") as file:
        if re.search(rb"(?im)^\s*ASCII\s*$", file.read(600)):
            file.seek(0, os.SEEK_END)
            file.write(b"\nFIELD end 0\n")


def read_dataset(path: Path) -> Any:
    """Return a file's VTK data set, or exit with status 1 if VTK reports an error."""
    log = vtkCommonCore.vtkStringOutputWindow()
    vtkCommonCore.vtkOutputWindow.SetInstance(log)
    reader = READERS[path.suffix]()
    reader.SetFileName(str(path))
    if path.suffix == ".vtk":
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
        append_end_marker(path)
    reader.Update()
    if re.search("ERROR|Error reading", log.GetOutput()):  # VTK would go on, with stray values.
        sys.exit(1)
    return reader.GetOutputDataObject(0)


def count_numbers(dataset: Any) -> int:
    """Return how many numbers a data set has, with the points and cells that a grid implies."""
    attributes = dataset.GetPointData(), dataset.GetCellData(), dataset.GetFieldData()
    values = sum(array.GetNumberOfValues() for data in attributes for array in numeric_arrays(data))
    nodes = dataset.GetNumberOfCells() * min(dataset.GetMaxCellSize(), 8)  # as in a hexahedron
    return values + nodes + 3 * dataset.GetNumberOfPoints()


def piece_fields(dataset: Any) -> tuple[Any, ...]:
    """Return a data set's points, cells and arrays, in the order of `vtk_pieces.Piece`."""
    cells = (np.zeros(0, int),) * 3
    if not dataset.GetNumberOfPoints():
        return np.zeros((0, 3)), {}, cells, {}, {}, False
    data = dataset.GetPointData(), dataset.GetCellData(), dataset.GetFieldData()
    point_data, cell_data, field_data = map(numpy_arrays, data)
    grid = dataset
    if not dataset.IsA("vtkUnstructuredGrid"):
        # Without its flags, a grid keeps its hidden cells, which then match the arrays.
        dataset.GetPointData().RemoveArray("vtkGhostType")
        dataset.GetCellData().RemoveArray("vtkGhostType")
        to_unstructured = vtkFiltersCore.vtkAppendFilter()
        to_unstructured.SetOutputPointsPrecision(to_unstructured.DOUBLE_PRECISION)
        to_unstructured.AddInputData(dataset)
        to_unstructured.Update()
        grid = to_unstructured.GetOutput()
    if count := grid.GetNumberOfCells():
        cells = (
            np.fromiter(map(grid.GetCellType, range(count)), int),
            np.diff(vtk_to_numpy(grid.GetCells().GetOffsetsArray())).astype(int),
            vtk_to_numpy(grid.GetCells().GetConnectivityArray()).astype(int),
        )
    points = vtk_to_numpy(grid.GetPoints().GetData())
    is_structured = not (dataset.IsA("vtkUnstructuredGrid") or dataset.IsA("vtkPolyData"))
    return points, point_data, cells, cell_data, field_data, is_structured


def convert_folder(folder: Path, max_numbers: int) -> None:
    """Pickle the folder's files, whose names are numbers, in order."""
    paths = sorted(folder.iterdir(), key=lambda path: int(path.stem))
    limit_memory(paths, max_numbers)
    numbers = 0
    for path in paths:
        dataset = read_dataset(path)
        numbers += count_numbers(dataset)
        if numbers > max_numbers:
            (folder / "too-large").touch()
            return
        unfinished = folder / "unfinished"
        unfinished.write_bytes(pickle.dumps(piece_fields(dataset)))
        unfinished.replace(path.with_suffix(".pickle"))


if __name__ == "__main__":
    convert_folder(Path(sys.argv[1]), int(sys.argv[2]))
