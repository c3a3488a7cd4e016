"""These loops find neighbours through a grid of cells."""

import math

import numpy as np
from numba import int64

from testbench.base.jit import compiled, compiled_callee
from testbench.solvers.sph.compiled.lanes import LANES
from testbench.solvers.sph.compiled.layout import FASTMATH_FLAGS, Records
from testbench.solvers.sph.compiled.pairs import inlined, nearest_image
from testbench.solvers.sph.compiled.simd import copy_chosen, load, local_copy, positive_mask


@compiled_callee(forceinline=True)
def _cell_index(position: float, count: int, periodic: bool) -> int:
    """Return the cell along one axis, which is within the grid for any position, even NaN."""
    if periodic:
        position -= count * np.floor(position / count)
    return int(min(position, count - 1.0)) if position > 0 else 0


@compiled_callee(forceinline=True)
def _cell(a: Records, mesh: Records, const: Records) -> tuple[int, int]:
    """Return the column and the row of the particle's cell."""
    column = _cell_index((a.x - mesh.x) * mesh.per_width, mesh.columns, const.period_x > 0)
    return column, _cell_index((a.y - mesh.y) * mesh.per_height, mesh.rows, const.period_y > 0)


@compiled()
def extent(particles: Records) -> tuple[float, float, float, float]:
    """Return the left, right, bottom and top of the particles."""
    left = bottom = np.inf
    right = top = -np.inf
    for i in range(len(particles)):
        a = particles[i]
        left, right, bottom, top = min(left, a.x), max(right, a.x), min(bottom, a.y), max(top, a.y)
    return left, right, bottom, top


@compiled()
def sort_into_cells(
    particles: Records,
    constants: Records,
    grid: Records,
    starts: Records,
    order: Records,
    positions: Records,
    cells: Records,
) -> None:
    """Sort the fluid into one copy of the grid and the solids into a second, by counting.

    Cell c then holds the rows `order[starts[c]:starts[c + 1]]`. Their x and y are in the same slots
    of `positions`. `cells` is filled with the cell of each row.
    """
    const, mesh = constants[0], grid[0]
    for i in range(len(cells)):
        column, row = _cell(particles[i], mesh, const)
        cells[i] = (row + mesh.rows * (i >= const.n_fluid)) * mesh.columns + column
        starts[cells[i]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(cells) - 1, -1, -1):
        starts[cells[i]] -= 1
        slot = starts[cells[i]]
        order[slot], positions[0, slot], positions[1, slot] = i, particles[i].x, particles[i].y


@inlined
def _list_candidates(
    i: int,
    a: Records,
    slots: tuple[int, int],
    order: Records,
    positions: Records,
    neighbours: Records,
    count: int,
    radius_squared: float,
    const: Records,
) -> int:
    """Add those in a range of `slots` that are near `a` to its list, and return the new `count`."""
    (slot, stop), x, y, width = slots, a.x, a.y, neighbours.shape[1]
    while slot < stop:
        xs, ys = load(positions, slot), load(positions, positions.shape[1] + slot)
        dx, dy = nearest_image(x - xs, y - ys, const)
        within = positive_mask(dx * dx + dy * dy < radius_squared)
        within &= (1 << min(stop - slot, LANES)) - 1
        free = i * width + min(count, width - LANES)
        count += copy_chosen(order, slot, within, i, neighbours, free)
        slot += LANES
    return count


@compiled(fastmath=FASTMATH_FLAGS)
def list_neighbours(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    grid: Records,
    starts: Records,
    order: Records,
    positions: Records,
    solid_list_limit: int,
    neighbours: Records,
    counts: Records,
    anchors: Records,
) -> tuple[int, int]:
    """List each row's fluid neighbours up to `counts[i, 0]`, then solid up to `counts[i, 1]`.

    Rows from `solid_list_limit` on get no solid neighbours. Each row's position goes to `anchors`.
    The result is the length of the longest list, and that of all together. If the longest does not
    leave `LANES` columns free, the lists were cut short and must be made again with more columns.
    """
    const, mesh = local_copy(constants), local_copy(grid)
    radius_squared = mesh.radius * mesh.radius
    longest = total = 0
    end_row = first
    while end_row < last:
        # Consecutive rows in one cell have the same candidates, so they are listed together.
        first_row, lists_solids = end_row, end_row < solid_list_limit
        column, row = _cell(particles[first_row], mesh, const)
        while (
            end_row < last
            and _cell(particles[end_row], mesh, const) == (column, row)
            and (end_row < solid_list_limit) == lists_solids
        ):
            anchors[end_row, 0], anchors[end_row, 1] = particles[end_row].x, particles[end_row].y
            counts[end_row, 1] = 0
            end_row += 1
        low, high = max(column - 1, 0), min(column + 2, mesh.columns)
        wraps = const.period_x > 0 and high - low < min(mesh.columns, 3)
        opposite = 0 if column else mesh.columns - 1
        for is_solid in range(2):
            for step in range(3 if is_solid == 0 or lists_solids else 0):
                cell_row = row - 1 + step
                if const.period_y > 0 and step < mesh.rows:
                    cell_row %= mesh.rows
                elif const.period_y > 0 or not 0 <= cell_row < mesh.rows:
                    continue
                base = (cell_row + is_solid * mesh.rows) * mesh.columns
                for part in range(1 + wraps):
                    begin, end = (opposite, opposite + 1) if part else (low, high)
                    slots = int64(starts[base + begin]), int64(starts[base + end])
                    for i in range(first_row, end_row if slots[0] < slots[1] else first_row):
                        counts[i, 1] = _list_candidates(
                            i,
                            particles[i],
                            slots,
                            order,
                            positions,
                            neighbours,
                            int64(counts[i, 1]),
                            radius_squared,
                            const,
                        )
            for i in range(first_row, end_row):
                counts[i, is_solid] = counts[i, 1]
        for i in range(first_row, end_row):
            longest, total = max(longest, int64(counts[i, 1])), total + counts[i, 1]
    return longest, total


@compiled_callee(forceinline=True)
def _nearby_cell(index: int, count: int, periodic: bool) -> int:
    """Return the cell along one axis that stands for `index`, which may be beyond the grid."""
    return index % count if periodic else min(max(index, 0), count - 1)


@compiled()
def bound_approach(
    particles: Records,
    constants: Records,
    grid: Records,
    starts: Records,
    order: Records,
    positions: Records,
    boxes: Records,
    anchors: Records,
) -> float:
    """Return how far within the search radius any pair that was not listed can now be.

    A pair approaches by at most the difference of its displacements from `positions`. That is
    bounded here for pairs that started up to two cells apart, through a box round the displacements
    in each cell. Any other pair started at least two radii apart. Each particle's present position
    goes to `anchors`.
    """
    const, mesh = local_copy(constants), local_copy(grid)
    furthest = relative = 0.0
    for cell in range(len(boxes)):
        left = bottom = np.inf
        right = top = -np.inf
        for is_solid in range(2):
            copy = cell + is_solid * len(boxes)
            slot = starts[copy]
            while slot < starts[copy + 1]:
                i = order[np.uint64(slot)]
                x = anchors[i, 0] = particles[i].x
                y = anchors[i, 1] = particles[i].y
                x, y = x - positions[0, np.uint64(slot)], y - positions[1, np.uint64(slot)]
                left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
                furthest, slot = max(furthest, x * x + y * y), slot + 1
        box = boxes[cell]
        box.left, box.right, box.bottom, box.top = left, right, bottom, top
    for row in range(mesh.rows):
        for column in range(mesh.columns):
            box = boxes[row * mesh.columns + column]
            if box.left > box.right:
                continue  # the cell is empty
            x = y = 0.0
            for up in range(3):  # the rows below are compared with this one in their turn
                base = _nearby_cell(row + up, mesh.rows, const.period_y > 0) * mesh.columns
                for across in range(column - 2, column + 3):
                    other = boxes[
                        np.uint64(base + _nearby_cell(across, mesh.columns, const.period_x > 0))
                    ]
                    x = max(x, max(box.right - other.left, other.right - box.left))
                    y = max(y, max(box.top - other.bottom, other.top - box.bottom))
            relative = max(relative, x * x + y * y)
    return max(math.sqrt(relative), 2 * math.sqrt(furthest) - mesh.radius)


@compiled()
def count_lines(counts: Records, starts: Records) -> None:
    """Set where the lines of each group start in `interleave`, for the fluid and for the solids."""
    for group in range(len(starts) // 2):
        fluid = solid = 0
        for i in range(group * LANES, min((group + 1) * LANES, len(counts))):
            fluid_count, count = int64(counts[i, 0]), int64(counts[i, 1])
            fluid, solid = max(fluid, fluid_count), max(solid, count - fluid_count)
        starts[2 * group + 1] = starts[2 * group] + fluid
        starts[2 * group + 2] = starts[2 * group] + fluid + solid


@compiled()
def interleave(
    first: int,
    last: int,
    first_row: int,
    neighbours: Records,
    counts: Records,
    starts: Records,
    interleaved: Records,
) -> None:
    """Set the lists of each group of `LANES` rows side by side, a neighbour of each to a line.

    Groups are counted from `first_row`, as are `first` and `last`. Group g has its fluid neighbours
    on the lines from `starts[2g]` up to `starts[2g + 1]`, and its solid ones up to
    `starts[2g + 2]`. A short list is padded with its own particle.
    """
    for group in range(first // LANES, -(-last // LANES)):
        for lane in range(LANES):
            i = first_row + min(group * LANES + lane, last - 1)
            n = 0
            for is_solid in range(2):
                slot, end = 2 * group + is_solid, int64(counts[i, is_solid])
                line = starts[slot]
                while line < starts[slot + 1]:
                    other = neighbours[i, np.uint64(n)]
                    interleaved[np.uint64(line), lane] = other if n < end else i
                    n, line = min(n + 1, end), line + 1
