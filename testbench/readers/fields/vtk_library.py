"""A script that reads a file with VTK itself, and pickles what it holds beside it.

It has a process of its own because a damaged file can crash VTK, or make it fill the memory.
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


def limit_memory(path: Path) -> None:
    """Limit this process's memory to what the file could need, on platforms that allow that."""
    with suppress(ImportError, ValueError):
        import resource

        limit = BASE_MEMORY_BYTES + MAX_COMPRESSION_RATIO * path.stat().st_size
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def numpy_arrays(data: Any) -> dict[str, Any]:
    """Return the numeric arrays of VTK's point, cell or field data, by name."""
    arrays = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {array.GetName() or "": vtk_to_numpy(array) for array in arrays if array}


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
    reader = vtkIOXML.vtkXMLGenericDataObjectReader()
    if path.suffix == ".vtk":
        reader = vtkIOLegacy.vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
        append_end_marker(path)
    reader.SetFileName(str(path))
    reader.Update()
    if re.search("ERROR|Error reading", log.GetOutput()):  # VTK would go on, with stray values.
        sys.exit(1)
    return reader.GetOutputDataObject(0)


def mesh_fields(dataset: Any) -> tuple[Any, ...]:
    """Return a data set's points, point data, blocks of cells and field data, as in `vtk._Mesh`."""
    to_unstructured = vtkFiltersCore.vtkAppendFilter()
    to_unstructured.SetOutputPointsPrecision(to_unstructured.DOUBLE_PRECISION)
    to_unstructured.AddInputData(dataset)
    to_unstructured.Update()
    grid = to_unstructured.GetOutput()
    blocks = []
    if grid.GetNumberOfCells() and (cell_data := numpy_arrays(grid.GetCellData())):
        kinds = np.fromiter(map(grid.GetCellType, range(grid.GetNumberOfCells())), int)
        offsets = vtk_to_numpy(grid.GetCells().GetOffsetsArray())
        connectivity = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
        for kind in np.unique(kinds).tolist():
            of_kind = kinds == kind
            nodes_per_cell = np.diff(offsets)[of_kind].min()
            nodes = connectivity[offsets[:-1][of_kind][:, None] + np.arange(nodes_per_cell)]
            data = {name: values[of_kind] for name, values in cell_data.items()}
            blocks.append((kind, nodes, data))
    points = vtk_to_numpy(grid.GetPoints().GetData())
    return points, numpy_arrays(grid.GetPointData()), blocks, numpy_arrays(dataset.GetFieldData())


if __name__ == "__main__":
    vtk_file = Path(sys.argv[1])
    limit_memory(vtk_file)
    vtk_file.with_suffix(".pickle").write_bytes(pickle.dumps(mesh_fields(read_dataset(vtk_file))))
