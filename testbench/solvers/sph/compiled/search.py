"""These loops find neighbours through a grid of cells."""

import numpy as np

from testbench.base.jit import compiled, compiled_callee
from testbench.solvers.sph.compiled.layout import FASTMATH_FLAGS, LANES, Records
from testbench.solvers.sph.compiled.pairs import nearest_image
from testbench.solvers.sph.compiled.simd import load, positive_mask

_BITS = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
_SET_BITS = np.argsort(-_BITS, axis=1, kind="stable").astype(np.uint32)
"""For each byte, this lists the positions of its set bits, and then those of the others."""
_BIT_COUNTS = _BITS.sum(axis=1)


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
    for a in particles:
        left, right, bottom, top = min(left, a.x), max(right, a.x), min(bottom, a.y), max(top, a.y)
    return left, right, bottom, top


@compiled(_nrt=True)  # numba's runtime is needed to allocate `cells`
def sort_into_cells(
    particles: Records,
    constants: Records,
    grid: Records,
    starts: Records,
    order: Records,
    positions: Records,
) -> None:
    """Sort the fluid into one copy of the grid and the solids into a second, by counting.

    Cell c then holds the rows `order[starts[c]:starts[c + 1]]`. Their x and y are in the same slots
    of `positions`.
    """
    const, mesh = constants[0], grid[0]
    cells = np.empty(len(order), np.int64)
    for i in range(len(order)):
        column, row = _cell(particles[i], mesh, const)
        cells[i] = (row + mesh.rows * (i >= const.n_fluid)) * mesh.columns + column
        starts[cells[i]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(order) - 1, -1, -1):
        starts[cells[i]] -= 1
        slot = starts[cells[i]]
        order[slot], positions[0, slot], positions[1, slot] = i, particles[i].x, particles[i].y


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
) -> int:
    """List each row's fluid neighbours up to `counts[i, 0]`, then solid up to `counts[i, 1]`.

    Rows from `solid_list_limit` on get no solid neighbours. The result is the length of the longest
    list. If that does not leave `LANES` + 1 columns free, the lists were cut short and must be made
    again with more columns.
    """
    const, mesh = constants[0], grid[0]
    capacity, longest, radius_squared = neighbours.shape[1] - LANES, 0, mesh.radius**2
    xs, ys = positions[0], positions[1]
    for i in range(first, last):
        x, y = particles[i].x, particles[i].y
        column, row = _cell(particles[i], mesh, const)
        low, high = max(column - 1, 0), min(column + 2, mesh.columns)
        wraps = const.period_x > 0 and high - low < min(mesh.columns, 3)
        opposite = 0 if column else mesh.columns - 1
        count = listed = 0
        for is_solid in range(2):
            first_slot = min(count, capacity)
            for step in range(3 if is_solid == 0 or i < solid_list_limit else 0):
                cell_row = row - 1 + step
                if const.period_y > 0 and step < mesh.rows:
                    cell_row %= mesh.rows
                elif const.period_y > 0 or not 0 <= cell_row < mesh.rows:
                    continue
                base = (cell_row + is_solid * mesh.rows) * mesh.columns
                for part in range(1 + wraps):
                    begin, end = (opposite, opposite + 1) if part else (low, high)
                    stop = int(starts[base + end])
                    for slot in range(int(starts[base + begin]), stop, LANES):
                        dx, dy = nearest_image(x - load(xs, slot), y - load(ys, slot), const)
                        within = positive_mask(radius_squared - (dx * dx + dy * dy))
                        within &= (1 << min(stop - slot, LANES)) - 1
                        # Write all lanes and count after, since a branch would be mispredicted.
                        offset, byte = np.uint64(min(count, capacity)), np.uint64(within)
                        for lane in range(LANES):
                            neighbours[i, offset + np.uint64(lane)] = slot + _SET_BITS[byte, lane]
                        count += _BIT_COUNTS[byte]
            # Turn the slots into rows, in place, and drop the particle's own.
            for n in range(np.uint64(first_slot), np.uint64(min(count, capacity))):
                neighbours[i, np.uint64(listed)] = other = order[neighbours[i, n]]
                listed += other != i
            counts[i, is_solid] = listed
        longest = max(longest, count - 1)
    return longest


@compiled()
def count_lines(counts: Records, starts: Records) -> None:
    """Count the lines that each group needs in `interleave`, for the fluid and for the solids."""
    for i in range(len(counts)):
        slot = 2 * (i // LANES)
        starts[slot + 1] = max(starts[slot + 1], counts[i, 0])
        starts[slot + 2] = max(starts[slot + 2], counts[i, 1] - counts[i, 0])


@compiled()
def interleave(
    first: int,
    last: int,
    neighbours: Records,
    counts: Records,
    starts: Records,
    interleaved: Records,
) -> None:
    """Set the lists of each group of `LANES` rows side by side, a neighbour of each to a line.

    Group g has its fluid neighbours on the lines from `starts[2g]` up to `starts[2g + 1]`, and its
    solid ones up to `starts[2g + 2]`. A short list is padded with its own particle, which exerts no
    force.
    """
    for group in range(first // LANES, -(-last // LANES)):
        for lane in range(LANES):
            i = min(group * LANES + lane, last - 1)
            for is_solid in range(2):
                own_list = neighbours[i, counts[i, 0] * is_solid : counts[i, is_solid]]
                column = interleaved[
                    starts[2 * group + is_solid] : starts[2 * group + is_solid + 1], lane
                ]
                for n in range(len(column)):
                    column[n] = own_list[n] if n < len(own_list) else i
