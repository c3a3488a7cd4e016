"""Changing where the next allocations will land.

A loop can be a fifth slower if its arrays do not start on a cache line, and malloc gives it the
same places call after call. Left alone, that would be one side's luck for a process's whole life.
"""

import ctypes
import os
import random

SIZES = [int(2 ** (half / 2)) for half in range(10, 44)]
"""From 32 bytes to 3 MB. The blocks are never written to, so they take no memory."""


class Padding:
    def __init__(self) -> None:
        self.random = random.Random(os.urandom(8))
        self.blocks: list[int] = []
        self.malloc, self.free = (
            ctypes.pythonapi["PyMem_RawMalloc"],
            ctypes.pythonapi["PyMem_RawFree"],
        )
        self.malloc.argtypes, self.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
        self.free.argtypes, self.free.restype = [ctypes.c_void_p], None

    def shuffle(self) -> None:
        for block in self.blocks:
            self.free(block)
        sizes = self.random.sample(SIZES * 2, len(SIZES) * 2)
        self.blocks = [self.malloc(self.random.randrange(size // 2, size)) for size in sizes]
