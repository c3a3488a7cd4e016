import numba
import numpy as np

from testbench.gate.allocations import with_allocations


@numba.njit
def fill(arrays, copies):
    source, target = arrays
    for i in range(copies):
        target[i] = source.copy()[i]


def test_only_what_compiled_code_allocates_is_counted():
    arrays = np.ones(100), np.zeros(100)
    assert with_allocations(lambda: [fill(arrays, 0) for _ in range(50)])[1] == 0
    assert with_allocations(lambda: fill(arrays, 1))[1] == 1
    assert with_allocations(lambda: [fill(arrays, 37), fill(arrays, 5)])[1] == 42
