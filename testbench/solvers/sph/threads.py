"""Sharing a loop among threads, in pieces that make the result the same for any number of them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

from testbench.base.errors import InputError
from testbench.solvers.sph.compiled.layout import BLOCK

MAX_THREADS = 256
PARTICLES_PER_THREAD = 10_000
"""With fewer, waking a thread costs more than it saves as soon as the cores are shared."""
LEAST_ROWS, LEAST_LIGHT_ROWS = 500, 20_000
"""In one piece of a loop."""


def thread_count(asked: int | None, particles: int) -> int:
    if asked is None:
        return max(1, min(particles // PARTICLES_PER_THREAD, numba.config.NUMBA_NUM_THREADS))
    if not 1 <= asked <= MAX_THREADS or asked != int(asked):
        raise InputError(f"threads is {asked}; give a whole number from 1 to {MAX_THREADS}.")
    return int(asked)


class Threads:
    """The compiled loops release the interpreter's lock, so plain threads run them side by side."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pool = ThreadPoolExecutor(max(1, count - 1))

    def run(
        self, loop: Callable[..., Any], rows: int, *args: Any, light: bool = False
    ) -> list[Any]:
        """`loop(first, last, *args)` over all the rows, and what each piece returned.

        A `light` loop does little for each row, so it takes many more to be worth sharing.
        """
        blocks = -(-rows // BLOCK)
        pieces = min(self.count, rows // (LEAST_LIGHT_ROWS if light else LEAST_ROWS))
        if pieces < 2:
            return [loop(0, rows, *args)]
        cuts = [min(rows, BLOCK * (blocks * i // pieces)) for i in range(pieces + 1)]
        others = [self.pool.submit(loop, *cuts[i : i + 2], *args) for i in range(1, pieces)]
        return [loop(0, cuts[1], *args), *(other.result() for other in others)]

    def close(self) -> None:
        self.pool.shutdown()
