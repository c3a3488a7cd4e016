"""Has the VTK library read a data set's files, and joins them without ghost or hidden parts."""

import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.readers.fields.connectivity import require_nodes_in_range
from testbench.readers.fields.limits import (
    BYTES_PER_NUMBER,
    MAX_UNPACKED_BYTES,
    refuse_unpacked_size,
)
from testbench.readers.fields.vtk_cells import Topology
from testbench.readers.fields.vtk_files import VtkFiles
from testbench.readers.fields.vtk_xml import DAMAGED

VTK_TIMEOUT_SECONDS = 300
"""A file that VTK has not read in this time is taken to be damaged."""

_GHOST_POINT_BITS = {"vtkGhostType": 1 | 2, "vtkGhostLevels": 255, "avtGhostNodes": 255}
"""For each array of flags, the bits that leave a point out. VTK's are: duplicate, and hidden."""
_HIDDEN_POINT_BITS = {"vtkGhostType": 2}
_GHOST_CELL_BITS = {"vtkGhostType": 1 | 8 | 32, "vtkGhostLevels": 255, "avtGhostZones": 255}
"""The same for cells. VTK's are: duplicate, covered by finer cells, and hidden."""


class Piece(NamedTuple):
    """A mesh with its data."""

    points: Floats
    """A row of three coordinates for each point."""
    point_data: dict[str, Floats]
    cells: Topology
    cell_data: dict[str, Floats]
    field_data: dict[str, Floats]
    """What belongs to no point or cell, such as the time."""
    is_structured: bool = False
    """Whether the file has a grid of points, which only implies the cells."""

    @property
    def is_consistent(self) -> bool:
        """Whether the cells have their nodes, and each point and cell has one of each value."""
        kinds, sizes, nodes = self.cells
        return (
            self.points.shape[1:] == (3,)
            and len(sizes) == len(kinds)
            and sizes.min(initial=0) >= 0
            and sizes.sum() == len(nodes)
            and all(len(values) == len(self.points) for values in self.point_data.values())
            and all(len(values) == len(kinds) for values in self.cell_data.values())
        )


def read_pieces(files: VtkFiles) -> list[Piece]:
    """Return the mesh in each file that has one, as VTK reads it in a process of its own."""
    if not importlib.util.find_spec("vtkmodules"):
        raise InputError(
            "is a VTK file that can't be read without the `vtk` extra. Install the testbench with "
            "that, or save the field as a table."
        )
    script = Path(__file__).with_name("vtk_library.py")
    max_numbers = MAX_UNPACKED_BYTES // BYTES_PER_NUMBER
    command = [sys.executable, "-P", str(script), str(files.folder), str(max_numbers)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread would reserve memory.
    try:
        subprocess.run(command, env=environment, capture_output=True, timeout=VTK_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(DAMAGED) from None
    if (files.folder / "too-large").exists():
        refuse_unpacked_size()
    pieces = []
    for path, name in files.names.items():
        # The script stops at the first file that it can't read.
        piece = _load_piece(path.with_suffix(".pickle"))
        if not (piece and piece.is_consistent):
            raise InputError(f"{name}: {DAMAGED}" if name else DAMAGED)
        with prefix_errors(name) if name else nullcontext():
            require_nodes_in_range(piece.cells, len(piece.points))
        if len(piece.points):  # A process of a parallel run may have had no cells.
            pieces.append(piece)
    if not pieces:
        raise InputError("has no points, so it is empty or damaged. Save the VTK file again.")
    return pieces


def _load_piece(path: Path) -> Piece | None:
    if not path.exists():
        return None
    points, point_data, cells, *rest = pickle.loads(path.read_bytes())
    return Piece(points, point_data, Topology(*cells), *rest)


def visible_parts(piece: Piece) -> tuple[Bools, Bools]:
    """Return which points and which cells are neither ghosts nor hidden.

    A hidden point hides its cells, and a point goes if all of its cells do.
    """
    kinds, sizes, nodes = piece.cells
    point_count = len(piece.points)
    cell_of_node = np.repeat(np.arange(len(kinds)), sizes)
    cells = ~_flagged(piece.cell_data, _GHOST_CELL_BITS, len(kinds))
    hidden = _flagged(piece.point_data, _HIDDEN_POINT_BITS, point_count)
    blanked = np.zeros_like(cells)
    blanked[cell_of_node[hidden[nodes]]] = True
    points = np.ones(point_count, bool)
    points[nodes] = False
    points[nodes[cells[cell_of_node]]] = True
    return points & ~_flagged(piece.point_data, _GHOST_POINT_BITS, point_count), cells & ~blanked


def _flagged(data: dict[str, Floats], bits_by_name: dict[str, int], count: int) -> Bools:
    flagged = np.zeros(count, bool)
    for name, bits in bits_by_name.items():
        if name in data and data[name].ndim == 1:
            with np.errstate(invalid="ignore"):
                flagged |= data[name].astype(int) & bits != 0
    return flagged


def join_pieces(pieces: Sequence[Piece]) -> Piece:
    """Return the pieces as one mesh, with the arrays that all of them have."""
    first_points = np.cumsum([0, *(len(piece.points) for piece in pieces[:-1])])
    cells = Topology(
        np.concatenate([piece.cells.kinds for piece in pieces]),
        np.concatenate([piece.cells.sizes for piece in pieces]),
        np.concatenate([p.cells.nodes + i for p, i in zip(pieces, first_points, strict=True)]),
    )
    return Piece(
        np.concatenate([piece.points for piece in pieces]),
        _join_arrays([piece.point_data for piece in pieces]),
        cells,
        _join_arrays([piece.cell_data for piece in pieces if len(piece.cells.kinds)]),
        pieces[0].field_data,
        pieces[0].is_structured,
    )


def _join_arrays(sets: Sequence[dict[str, Floats]]) -> dict[str, Floats]:
    return {
        name: np.concatenate([arrays[name] for arrays in sets])
        for name, first in (sets[0] if sets else {}).items()
        if all(name in arrays and arrays[name].shape[1:] == first.shape[1:] for arrays in sets)
    }
