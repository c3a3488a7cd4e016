"""Finding neighbours through a grid of cells."""

import numpy as np

from testbench.base.jit import compiled, helper
from testbench.solvers.sph.compiled.layout import FAST, LANES, Records
from testbench.solvers.sph.compiled.pairs import nearest_image
from testbench.solvers.sph.compiled.simd import load, positive

_BITS = np.arange(2**LANES)[:, None] >> np.arange(LANES) & 1
_SET_BITS = np.argsort(-_BITS, axis=1, kind="stable").astype(np.uint32)
"""For each byte, where its bits are set, and then where they are not."""
_BIT_COUNTS = _BITS.sum(axis=1)


@helper(forceinline=True)
def _index(position: float, count: int, periodic: bool) -> int:
    """Always within the grid, whatever the position, NaN included."""
    if periodic:
        position -= count * np.floor(position / count)
    return int(min(position, count - 1.0)) if position > 0 else 0


@helper(forceinline=True)
def _cell(a: Records, g: Records, k: Records) -> tuple[int, int]:
    column = _index((a.x - g.x) * g.per_width, g.columns, k.period_x > 0)
    return column, _index((a.y - g.y) * g.per_height, g.rows, k.period_y > 0)


@compiled()
def extent(particles: Records) -> tuple[float, float, float, float]:
    left = bottom = np.inf
    right = top = -np.inf
    for a in particles:
        left, right, bottom, top = min(left, a.x), max(right, a.x), min(bottom, a.y), max(top, a.y)
    return left, right, bottom, top


@compiled(_nrt=True)  # it allocates
def sort_into_cells(
    particles: Records, constants: Records, grid: Records, starts: Records, order: Records,
    places: Records,
) -> None:  # fmt: skip
    """A counting sort, of the fluid into one copy of the grid and of the solids into a second.

    Cell c then holds the rows `order[starts[c]:starts[c + 1]]`, which are at `places`.
    """
    k, g = constants[0], grid[0]
    cells = np.empty(len(order), np.int64)
    for i in range(len(order)):
        column, row = _cell(particles[i], g, k)
        cells[i] = (row + g.rows * (i >= k.fluid)) * g.columns + column
        starts[cells[i]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(order) - 1, -1, -1):
        starts[cells[i]] -= 1
        slot = starts[cells[i]]
        order[slot], places[0, slot], places[1, slot] = i, particles[i].x, particles[i].y


@compiled(fastmath=FAST)
def list_neighbours(
    first: int, last: int, particles: Records, constants: Records, grid: Records, starts: Records,
    order: Records, places: Records, with_solids: int, near: Records, counts: Records,
) -> int:  # fmt: skip
    """Fill `near[i]` with fluid neighbours up to `counts[i, 0]`, then solid up to `counts[i, 1]`.

    Rows from `with_solids` on get no solid neighbours. Returns the longest list: if that does not
    leave `LANES` + 1 columns free, the lists are cut short and must be made again with more room.
    """
    k, g = constants[0], grid[0]
    spare, longest, reach = near.shape[1] - LANES, 0, g.radius**2
    xs, ys = places[0], places[1]
    for i in range(first, last):
        x, y = particles[i].x, particles[i].y
        column, row = _cell(particles[i], g, k)
        low, high = max(column - 1, 0), min(column + 2, g.columns)
        wraps = k.period_x > 0 and high - low < min(g.columns, 3)
        opposite = 0 if column else g.columns - 1
        count = listed = 0
        for kind in range(2):
            before = min(count, spare)
            for step in range(3 if kind == 0 or i < with_solids else 0):
                line = row - 1 + step
                if k.period_y > 0 and step < g.rows:
                    line %= g.rows
                elif k.period_y > 0 or not 0 <= line < g.rows:
                    continue
                base = (line + kind * g.rows) * g.columns
                for part in range(1 + wraps):
                    begin, end = (opposite, opposite + 1) if part else (low, high)
                    stop = int(starts[base + end])
                    for slot in range(int(starts[base + begin]), stop, LANES):
                        dx, dy = nearest_image(x - load(xs, slot), y - load(ys, slot), k)
                        within = positive(reach - (dx * dx + dy * dy))
                        within &= (1 << min(stop - slot, LANES)) - 1
                        # Write all and count after: a branch here would be guessed wrong.
                        at, byte = np.uint64(min(count, spare)), np.uint64(within)
                        for lane in range(LANES):
                            near[i, at + np.uint64(lane)] = slot + _SET_BITS[byte, lane]
                        count += _BIT_COUNTS[byte]
            # So far they are slots. In place, they become rows, without the particle's own.
            for n in range(np.uint64(before), np.uint64(min(count, spare))):
                near[i, np.uint64(listed)] = other = order[near[i, n]]
                listed += other != i
            counts[i, kind] = listed
        longest = max(longest, count - 1)
    return longest


@compiled()
def count_lines(counts: Records, starts: Records) -> None:
    """For `interleave`: how many lines each group needs for the fluid, and for the solids."""
    for i in range(len(counts)):
        at = 2 * (i // LANES)
        starts[at + 1] = max(starts[at + 1], counts[i, 0])
        starts[at + 2] = max(starts[at + 2], counts[i, 1] - counts[i, 0])


@compiled()
def interleave(
    first: int, last: int, near: Records, counts: Records, starts: Records, lines: Records
) -> None:
    """Set the lists of each group of `LANES` rows side by side.

    Group g has its fluid neighbours in `lines[starts[2g]:starts[2g + 1]]`, and its solid ones up to
    `starts[2g + 2]`. A short list is padded with its own particle, which exerts no force.
    """
    for group in range(first // LANES, -(-last // LANES)):
        for lane in range(LANES):
            i = min(group * LANES + lane, last - 1)
            for kind in range(2):
                own = near[i, counts[i, 0] * kind : counts[i, kind]]
                column = lines[starts[2 * group + kind] : starts[2 * group + kind + 1], lane]
                for n in range(len(column)):
                    column[n] = own[n] if n < len(own) else i
