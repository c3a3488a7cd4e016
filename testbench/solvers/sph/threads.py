"""This module shares a loop among threads, in pieces that give the same result for any number."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

from testbench.base.errors import InputError
from testbench.solvers.sph.compiled.layout import BLOCK_ROWS, Records

MAX_THREADS = 256
"""A request for more threads than this is refused."""
MIN_PARTICLES_PER_THREAD = 10_000
"""With fewer, waking a thread costs more than it saves as soon as the cores are shared."""
MIN_ROWS_PER_THREAD = 500
"""A loop over neighbours is split only into pieces of at least this many rows."""
MIN_CHEAP_ROWS_PER_THREAD = 20_000
"""A loop that does little for each row needs larger pieces to be worth splitting."""

Result = TypeVar("Result")


def thread_count(requested: int | None, particles: int) -> int:
    """Return the `requested` number of threads, or else as many as the particles can use."""
    if requested is None:
        return max(1, min(particles // MIN_PARTICLES_PER_THREAD, numba.config.NUMBA_NUM_THREADS))
    if not 1 <= requested <= MAX_THREADS or requested != int(requested):
        raise InputError(f"threads is {requested}; give a whole number from 1 to {MAX_THREADS}.")
    return int(requested)


class Threads:
    """The compiled loops release the interpreter's lock, so plain threads run them side by side."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pool = ThreadPoolExecutor(max(1, count - 1))

    def run(
        self, loop: Callable[..., Result], rows: int, *args: Records | float, cheap: bool = False
    ) -> list[Result]:
        """Call `loop(first, last, *args)` on pieces of the rows, and return each one's result.

        A `cheap` loop does little for each row, so it takes many more to be worth sharing.
        """
        if self.count == 1:
            return [loop(0, rows, *args)]
        min_rows = MIN_CHEAP_ROWS_PER_THREAD if cheap else MIN_ROWS_PER_THREAD
        pieces = min(self.count, rows // min_rows)
        if pieces < 2:
            return [loop(0, rows, *args)]
        blocks = math.ceil(rows / BLOCK_ROWS)
        cuts = [min(rows, BLOCK_ROWS * (blocks * i // pieces)) for i in range(pieces + 1)]
        futures = [self.pool.submit(loop, cuts[i], cuts[i + 1], *args) for i in range(1, pieces)]
        first_result = loop(0, cuts[1], *args)
        return [first_result, *(future.result() for future in futures)]

    def close(self) -> None:
        self.pool.shutdown()
