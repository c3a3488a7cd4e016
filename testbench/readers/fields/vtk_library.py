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

SPARE_BYTES, MOST_COMPRESSED = 2**31, 1000


def limit_memory(path: Path) -> None:
    with suppress(ImportError, ValueError):  # not every platform can
        import resource

        most = SPARE_BYTES + MOST_COMPRESSED * path.stat().st_size
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def arrays(data: Any) -> dict[str, Any]:
    every = map(data.GetArray, range(data.GetNumberOfArrays()))
    return {x.GetName() or "": vtk_to_numpy(x) for x in every if x}


def mark_end(path: Path) -> None:
    """Text that stops short is filled with zeros in silence, unless something else follows it."""
    with path.open("r+b") as file:
        if re.search(rb"(?im)^\s*ASCII\s*$", file.read(600)):
            file.seek(0, os.SEEK_END)
            file.write(b"\nFIELD end 0\n")


def read(path: Path) -> Any:
    vtkCommonCore.vtkOutputWindow.SetInstance(said := vtkCommonCore.vtkStringOutputWindow())
    reader = vtkIOXML.vtkXMLGenericDataObjectReader()
    if path.suffix == ".vtk":
        reader = vtkIOLegacy.vtkDataSetReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
        mark_end(path)
    reader.SetFileName(str(path))
    reader.Update()
    if re.search("ERROR|Error reading", said.GetOutput()):  # it would go on, with stray values
        sys.exit(1)
    return reader.GetOutputDataObject(0)


def content(data: Any) -> tuple[Any, ...]:
    """The points and their data; each kind of cell, its nodes and its data; and the rest."""
    unstructured = vtkFiltersCore.vtkAppendFilter()
    unstructured.SetOutputPointsPrecision(unstructured.DOUBLE_PRECISION)
    unstructured.AddInputData(data)
    unstructured.Update()
    grid, blocks = unstructured.GetOutput(), []
    if grid.GetNumberOfCells() and (in_cells := arrays(grid.GetCellData())):
        kinds = np.fromiter(map(grid.GetCellType, range(grid.GetNumberOfCells())), int)
        offsets = vtk_to_numpy(grid.GetCells().GetOffsetsArray())
        nodes = vtk_to_numpy(grid.GetCells().GetConnectivityArray())
        for kind in np.unique(kinds).tolist():
            own = kinds == kind
            places = offsets[:-1][own][:, None] + np.arange(np.diff(offsets)[own].min())
            blocks.append((kind, nodes[places], {name: x[own] for name, x in in_cells.items()}))
    points = vtk_to_numpy(grid.GetPoints().GetData())
    return points, arrays(grid.GetPointData()), blocks, arrays(data.GetFieldData())


if __name__ == "__main__":
    limit_memory(file := Path(sys.argv[1]))
    file.with_suffix(".pickle").write_bytes(pickle.dumps(content(read(file))))
