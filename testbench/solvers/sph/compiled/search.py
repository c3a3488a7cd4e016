"""Finding neighbours through a grid of cells."""

import numpy as np

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import FAST, Records
from testbench.solvers.sph.compiled.pairs import nearest_image


@compiled(forceinline=True)
def _index(position: float, count: int, periodic: bool) -> int:
    """Always within the grid, whatever the position, NaN included."""
    if periodic:
        position -= count * np.floor(position / count)
    return int(min(position, count - 1.0)) if position > 0 else 0


@compiled(forceinline=True)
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


@compiled()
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
        order[slot], places[slot, 0], places[slot, 1] = i, particles[i].x, particles[i].y


@compiled(fastmath=FAST)
def list_neighbours(
    first: int, last: int, particles: Records, constants: Records, grid: Records, starts: Records,
    order: Records, places: Records, with_solids: int, near: Records, counts: Records,
) -> int:  # fmt: skip
    """Fill `near[i]` with fluid neighbours up to `counts[i, 0]`, then solid up to `counts[i, 1]`.

    Rows from `with_solids` on get no solid neighbours. Returns the longest list: if that does not
    leave a column of `near` free, the lists are cut short and must be made again with more room.
    """
    k, g = constants[0], grid[0]
    spare, longest, reach = near.shape[1] - 1, 0, g.radius**2
    for i in range(first, last):
        x, y = particles[i].x, particles[i].y
        column, row = _cell(particles[i], g, k)
        low, high = max(column - 1, 0), min(column + 2, g.columns)
        wraps = k.period_x > 0 and high - low < min(g.columns, 3)
        opposite = 0 if column else g.columns - 1
        count = 0
        for kind in range(2):
            for step in range(3 if kind == 0 or i < with_solids else 0):
                line = row - 1 + step
                if k.period_y > 0 and step < g.rows:
                    line %= g.rows
                elif k.period_y > 0 or not 0 <= line < g.rows:
                    continue
                base = (line + kind * g.rows) * g.columns
                for part in range(1 + wraps):
                    begin, end = (opposite, opposite + 1) if part else (low, high)
                    for slot in range(starts[base + begin], starts[base + end]):
                        dx, dy = nearest_image(x - places[slot, 0], y - places[slot, 1], k)
                        # Write first and count after: a branch here would be guessed wrong.
                        near[i, np.uint64(min(count, spare))] = order[slot]
                        count += (dx * dx + dy * dy < reach) & (order[slot] != i)
            counts[i, kind] = min(count, spare)
        longest = max(longest, count)
    return longest
