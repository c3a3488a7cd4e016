"""This module builds the Verlet neighbour list that every scheme uses."""

import math

import numpy as np

from testbench.sentences import tank_runs as tank_sentences
from testbench.solvers.sph.compiled import search
from testbench.solvers.sph.compiled.layout import GRID, LANES, Records
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.threads import Threads

MAX_CROWDING = 8
"""A particle with this many times its share of neighbours is in a run that has collapsed."""
MAX_CELLS_PER_PARTICLE = 16
"""This keeps the grid small when a few particles are far from the rest."""


class Neighbours:
    """This lists, for each particle, those within `radius` of it when all were at `anchors`.

    Row i of `neighbour_rows` has its fluid neighbours up to `counts[i, 0]`, and then its solid ones
    up to `counts[i, 1]`. The rows are widened if the `expected` number is too few.
    """

    def __init__(self, radius: float, expected: float, threads: Threads) -> None:
        self.radius = radius
        self.threads = threads
        self.width = math.ceil(1.2 * expected) + 4
        self.max_width = MAX_CROWDING * self.width
        self.neighbour_rows = np.empty((0, 0), np.uint32)
        self.interleaved = np.empty((0, LANES), np.uint32)

    def sort_into_cells(self, particles: Records, constants: Records) -> None:
        """Sort the particles into cells. `order` then starts with the fluid, cell by cell."""
        const = constants[0]
        self.grid = self._make_grid(particles, const)
        count = const["n_fluid"] + const["n_solid"]
        self.starts = np.zeros(2 * self.grid["columns"][0] * self.grid["rows"][0] + 1, np.uint32)
        self.order = np.empty(count, np.uint32)
        self.positions = np.zeros((2, count + LANES))
        search.sort_into_cells(
            particles, constants, self.grid, self.starts, self.order, self.positions
        )

    def build_lists(self, particles: Records, constants: Records, solid_list_limit: int) -> None:
        """Make the lists from the cells. Rows from `solid_list_limit` on list only the fluid."""
        rows = len(particles)
        self.counts = np.empty((rows, 2), np.uint32)
        cells = self.grid, self.starts, self.order, self.positions
        while True:
            if len(self.neighbour_rows) < rows or self.neighbour_rows.shape[1] < self.width + LANES:
                del self.neighbour_rows  # first, so that two lists are never held at once
                self.neighbour_rows = np.empty((rows, self.width + LANES), np.uint32)
            lists = solid_list_limit, self.neighbour_rows, self.counts
            longest_by_thread = self.threads.run(
                search.list_neighbours, rows, particles, constants, *cells, *lists
            )
            longest = max(longest_by_thread)
            if longest < self.width:
                break
            if longest > self.max_width:
                raise Diverged(tank_sentences.particles_piled_up(longest))
            self.width = math.ceil(1.1 * longest) + 1
        self.anchors = np.column_stack([particles["x"], particles["y"]])
        self.pairs = int(self.counts[:, 1].sum())

    def interleave(self, rows: int) -> None:
        """Set the first `rows` lists side by side, for loops over several particles at once."""
        groups = math.ceil(rows / LANES)
        self.group_starts = np.zeros(2 * groups + 1, np.int64)
        search.count_lines(self.counts[:rows], self.group_starts)
        needed = int(self.group_starts.cumsum(out=self.group_starts)[-1])
        if len(self.interleaved) < needed:
            del self.interleaved
            self.interleaved = np.empty((needed + needed // 16, LANES), np.uint32)
        lists = self.neighbour_rows, self.counts, self.group_starts, self.interleaved
        self.threads.run(search.interleave, rows, *lists, cheap=True)

    def _make_grid(self, particles: Records, const: Records) -> Records:
        """Return a grid that covers the particles, with cells at least `radius` across."""
        left, right, bottom, top = search.extent(particles)
        lengths = const["period_x"] or right - left, const["period_y"] or top - bottom
        max_cells = MAX_CELLS_PER_PARTICLE * len(particles)
        side = max(self.radius, math.sqrt(math.prod(lengths) / max_cells), max(lengths) / max_cells)
        columns, rows = (max(1, int(length / side)) for length in lengths)
        width = const["period_x"] or max(lengths[0], side)
        height = const["period_y"] or max(lengths[1], side)
        fields = left, bottom, columns / width, rows / height, self.radius, columns, rows
        return np.array([fields], GRID)
