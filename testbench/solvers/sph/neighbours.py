"""The neighbour list that every scheme uses."""

import math

import numpy as np

from testbench.solvers.sph.compiled import search
from testbench.solvers.sph.compiled.layout import GRID, LANES, Records
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.threads import Threads

CROWDING = 8
"""A particle with this many times its share of neighbours is in a run that has collapsed."""
CELLS_PER_PARTICLE = 16


class Neighbours:
    """For each particle, those within `radius` of it when they were at `anchors`."""

    def __init__(self, radius: float, expected: float, threads: Threads) -> None:
        self.radius, self.threads = radius, threads
        self.width = math.ceil(1.2 * expected) + 4
        self.most = CROWDING * self.width
        self.near = np.empty((0, 0), np.uint32)
        self.lines = np.empty((0, LANES), np.uint32)

    def bin(self, particles: Records, constants: Records) -> None:
        """Sort into cells. `order` then starts with the rows of the fluid, cell by cell."""
        k = constants[0]
        self.grid = self._grid(particles, k)
        count = k["fluid"] + k["solids"]
        self.starts = np.zeros(2 * self.grid["columns"][0] * self.grid["rows"][0] + 1, np.uint32)
        self.order, self.places = np.empty(count, np.uint32), np.zeros((2, count + LANES))
        search.sort_into_cells(
            particles, constants, self.grid, self.starts, self.order, self.places
        )

    def list(self, particles: Records, constants: Records, with_solids: int) -> None:
        """Make the lists from the cells. Rows from `with_solids` on list only the fluid."""
        rows = len(particles)
        self.counts = np.empty((rows, 2), np.uint32)
        cells = self.grid, self.starts, self.order, self.places
        while True:
            if len(self.near) < rows or self.near.shape[1] < self.width + LANES:
                del self.near  # first, so that two lists are never held at once
                self.near = np.empty((rows, self.width + LANES), np.uint32)
            lists = with_solids, self.near, self.counts
            found = self.threads.run(
                search.list_neighbours, rows, particles, constants, *cells, *lists
            )
            if max(found) < self.width:
                break
            if max(found) > self.most:
                raise Diverged(f"{max(found)} particles have piled up within one kernel")
            self.width = math.ceil(1.1 * max(found)) + 1
        self.anchors = np.column_stack([particles["x"], particles["y"]])
        self.pairs = int(self.counts[:, 1].sum())

    def interleave(self, rows: int) -> None:
        """Set the first `rows` lists side by side in `lines`, for loops over several at once."""
        self.line_starts = np.zeros(2 * -(-rows // LANES) + 1, np.int64)
        search.count_lines(self.counts[:rows], self.line_starts)
        needed = int(self.line_starts.cumsum(out=self.line_starts)[-1])
        if len(self.lines) < needed:
            del self.lines
            self.lines = np.empty((needed + needed // 16, LANES), np.uint32)
        lists = self.near, self.counts, self.line_starts, self.lines
        self.threads.run(search.interleave, rows, *lists, light=True)

    def _grid(self, particles: Records, k: Records) -> Records:
        left, right, bottom, top = search.extent(particles)
        lengths = k["period_x"] or right - left, k["period_y"] or top - bottom
        # Larger cells when a few particles are far apart, so that the grid stays small.
        budget = CELLS_PER_PARTICLE * len(particles)
        side = max(self.radius, math.sqrt(math.prod(lengths) / budget), max(lengths) / budget)
        columns, rows = (max(1, int(length / side)) for length in lengths)
        width = k["period_x"] or max(lengths[0], side)
        height = k["period_y"] or max(lengths[1], side)
        fields = left, bottom, columns / width, rows / height, self.radius, columns, rows
        return np.array([fields], GRID)
