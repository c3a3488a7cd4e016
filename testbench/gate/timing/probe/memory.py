"""Changes where the next allocations will land.

A loop can be a fifth slower if its arrays do not start on a cache line, and malloc gives it the
same places call after call. Left alone, that would be one side's luck for all of a process's life.
"""

import ctypes
import os
import random

BLOCK_SIZES = [int(2 ** (exponent / 2)) for exponent in range(10, 44)]
"""These run from 32 bytes to 3 MB. The blocks are never written to, so they take no memory."""


class HeapPadding:
    """Blocks of random sizes, which are held so as to displace the benchmark's allocations."""

    def __init__(self) -> None:
        self.random = random.Random(os.urandom(8))
        self.blocks: list[int] = []
        self.malloc = ctypes.pythonapi["PyMem_RawMalloc"]
        self.malloc.argtypes = [ctypes.c_size_t]
        self.malloc.restype = ctypes.c_void_p
        self.free = ctypes.pythonapi["PyMem_RawFree"]
        self.free.argtypes = [ctypes.c_void_p]
        self.free.restype = None

    def shuffle(self) -> None:
        """Free the blocks, and allocate others of new sizes in a new order."""
        for block in self.blocks:
            self.free(block)
        sizes = self.random.sample(BLOCK_SIZES * 2, len(BLOCK_SIZES) * 2)
        self.blocks = [self.malloc(self.random.randrange(size // 2, size)) for size in sizes]
