"""This module builds the Verlet neighbour list that every scheme uses."""

import math

import numpy as np

from testbench.sentences import tank_runs as tank_sentences
from testbench.solvers.sph.compiled import search
from testbench.solvers.sph.compiled.lanes import LANES
from testbench.solvers.sph.compiled.layout import BOX, GRID, Records
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.threads import Threads

MAX_CROWDING = 8
"""A particle with this many times its share of neighbours is in a run that has collapsed."""
MAX_CELLS_PER_PARTICLE = 16
"""This keeps the grid small when a few particles are far from the rest."""


class Neighbours:
    """This lists, for each particle, those within `radius` of it when the lists were made.

    Row i of `neighbour_rows` has its fluid neighbours up to `counts[i, 0]`, and then its solid ones
    up to `counts[i, 1]`. The rows are widened if the `expected` number is too few.
    `anchors` holds the positions at the last search or `bound_approach`.
    """

    def __init__(self, radius: float, expected: float, threads: Threads) -> None:
        self.radius = radius
        self.threads = threads
        self.width = math.ceil(1.2 * expected) + 4
        self.max_width = MAX_CROWDING * self.width
        self.neighbour_rows = np.empty((0, 0), np.uint32)
        self.grid = np.zeros(1, GRID)

    def sort_into_cells(self, particles: Records, constants: Records) -> None:
        """Sort the particles into cells. `order` then starts with the fluid, cell by cell."""
        const = constants[0]
        cell_count = self._fit_grid(particles, float(const["period_x"]), float(const["period_y"]))
        count = int(const["n_fluid"]) + int(const["n_solid"])
        self.starts = np.zeros(2 * cell_count + 1, np.int32)
        self.boxes = np.empty(cell_count, BOX)
        # The search reads whole vectors, so these two are padded.
        self.order = np.zeros(count + LANES, np.uint32)
        self.positions = np.zeros((2, count + LANES))
        sorted_rows = self.starts, self.order, self.positions
        search.sort_into_cells(
            particles, constants, self.grid, *sorted_rows, np.empty(count, np.int64)
        )

    def build_lists(self, particles: Records, constants: Records, solid_list_limit: int) -> None:
        """Make the lists from the cells. Rows from `solid_list_limit` on list only the fluid."""
        rows = len(particles)
        self.counts = np.empty((rows, 2), np.uint32)
        self.anchors = np.empty((rows, 2))
        cells = self.grid, self.starts, self.order, self.positions
        while True:
            if len(self.neighbour_rows) < rows or self.neighbour_rows.shape[1] < self.width + LANES:
                del self.neighbour_rows  # first, so that two lists are never held at once
                self.neighbour_rows = np.empty((rows, self.width + LANES), np.uint32)
            lists = solid_list_limit, self.neighbour_rows, self.counts, self.anchors
            by_thread = self.threads.run(
                search.list_neighbours, rows, particles, constants, *cells, *lists
            )
            longest = max(length for length, _ in by_thread)
            if longest < self.width:
                break
            if longest > self.max_width:
                raise Diverged(tank_sentences.particles_piled_up(longest))
            self.width = math.ceil(1.1 * longest) + 1
        self.pairs = sum(total for _, total in by_thread)

    def bound_approach(self, particles: Records, constants: Records) -> float:
        """Return how far within `radius` any pair that is not listed can have come."""
        cells = self.grid, self.starts, self.order, self.positions, self.boxes
        return search.bound_approach(particles, constants, *cells, self.anchors)

    def _fit_grid(self, particles: Records, period_x: float, period_y: float) -> int:
        """Cover the particles with cells at least `radius` across, and return their number."""
        left, right, bottom, top = search.extent(particles)
        lengths = period_x or right - left, period_y or top - bottom
        max_cells = MAX_CELLS_PER_PARTICLE * len(particles)
        side = max(self.radius, math.sqrt(math.prod(lengths) / max_cells), max(lengths) / max_cells)
        columns, rows = (max(1, int(length / side)) for length in lengths)
        width = period_x or max(lengths[0], side)
        height = period_y or max(lengths[1], side)
        self.grid[0] = left, bottom, columns / width, rows / height, self.radius, columns, rows
        return columns * rows


class InterleavedLists:
    """These are the lists of some rows, side by side, for loops over several particles at once.

    `search.interleave` describes `starts` and `lines`.
    """

    def __init__(self) -> None:
        self.starts = np.zeros(1, np.int64)
        self.lines = np.empty((0, LANES), np.uint32)

    def fill(self, neighbours: Neighbours, first_row: int, rows: int) -> None:
        """Copy the lists of this many rows, from `first_row` on."""
        self.starts = np.zeros(2 * math.ceil(rows / LANES) + 1, np.int64)
        search.count_lines(neighbours.counts[first_row : first_row + rows], self.starts)
        needed = int(self.starts[-1])
        if len(self.lines) < needed:
            del self.lines  # first, so that two lists are never held at once
            self.lines = np.empty((needed + needed // 16, LANES), np.uint32)
        lists = neighbours.neighbour_rows, neighbours.counts, self.starts, self.lines
        neighbours.threads.run(search.interleave, rows, first_row, *lists, cheap=True)
