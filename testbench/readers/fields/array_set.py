"""A code's output as arrays by name, whichever format it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from testbench.analysis.cells import Mosaics
from testbench.base.arrays import Floats
from testbench.readers.fields.vtk_cells import Topology
from testbench.readers.tables.table import NumberTable


@dataclass(frozen=True, eq=False)
class Arrays:
    """A set of arrays that are given at the same points, or in the same cells."""

    source: str
    """What messages call them, such as their file's path."""
    named: Mapping[str, Floats]
    table: NumberTable | None = None
    """The table that they came from, if they were printed. Its columns are in the same order."""
    cells: Mosaics | None = None
    """The shapes of the cells, if they are a VTK file's cell data."""
    notes: list[str] = field(default_factory=list)
    """Sentences about how they were read."""
    time: float | None = None
    """The time that their file states for itself, which no array overrules."""
    unread: Sequence[str] = ()
    """Sentences about what else their file holds, for an error about a missing array."""
    repeats_points: bool = False
    """Whether they come from several pieces, each with a copy of the points where they meet."""
    topologies: Mapping[str, Topology] = field(default_factory=dict)
    """The cells and their nodes, under "cells" or, for one field's own, such as "cells_p"."""
    nodes: Floats | None = None
    """The coordinates of those nodes, if the arrays are in the cells and not at the nodes."""
    cells_are: Literal["elements", "saved", "implied"] = "elements"
    """A function gives the code's own elements. A file's cells may have been saved only to draw
    with, and those of a structured grid are only implied by its points."""
