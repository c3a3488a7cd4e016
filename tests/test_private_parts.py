"""These tests check what is relied on in other libraries, beyond their documented interfaces.

The compiler's own parts are tried in `base/test_jit.py`.
"""

import re
from pathlib import Path

import numba
import numpy as np
import pytest

import testbench
from testbench.base import numba_internals

PACKAGE = Path(testbench.__file__).parent
ALLOWED_FILES = {
    r"numba\.core import .*\b(codegen|compiler|serialize)|rtsys|cpu_target|\.entry_point\b": {
        "base/numba_internals.py"
    },
    r"_nrt_python|CPUDispatcher": {"gate/allocations.py"},
    r"numba\.core\.dispatcher": {"gate/timing/probe/origins.py"},
    r"create_mcjit_compiler": {"base/machine_code.py"},
    r"pytest_benchmark\.": {"gate/timing/probe/run_pytest.py"},
}


@pytest.mark.parametrize("pattern", ALLOWED_FILES)
def test_a_private_interface_is_used_in_only_one_file(pattern):
    users = (file for file in PACKAGE.rglob("*.py") if re.search(pattern, file.read_text("utf-8")))
    assert {file.relative_to(PACKAGE).as_posix() for file in users} == ALLOWED_FILES[pattern]


def test_numba_counts_allocations():
    from numba.core.registry import CPUDispatcher
    from numba.core.runtime import _nrt_python as runtime

    names = "stats_enabled", "enable_stats", "disable_stats", "get_stats_alloc"
    missing = [name for name in names if not hasattr(runtime, f"memsys_{name}")]
    assert not missing, "numba's runtime has other statistics; see gate/allocations.py"
    assert "__call__" not in vars(CPUDispatcher), "gate/allocations.py would delete numba's own"


def test_a_dispatcher_tells_of_its_cache_and_its_versions():
    from numba.core.dispatcher import Dispatcher

    double = numba.njit(lambda x: 2 * x)
    double(1)
    assert isinstance(double, Dispatcher), "the gate's probe would not find compiled functions"
    stats = double.stats.cache_path, sum(double.stats.cache_misses.values())
    assert stats == (None, 1), "`stats` has changed; see gate/timing/probe/origins.py"
    before = numba_internals.compilation_id(double)
    double.recompile()
    assert numba_internals.compilation_id(double) != before, "a recompiled model would be stale"


def test_numba_tells_the_size_of_a_value():
    kind = numba.typeof((1.0, np.int64(2), 3j))
    assert numba_internals.size_in_bytes(kind) == 32, "numba lays out tuples in another way"


def test_the_benchmark_fixture_can_be_given_times(benchmark):
    hint = "pytest-benchmark has changed; see gate/timing/probe/run_pytest.py"
    assert {"__call__", "pedantic"} <= set(vars(type(benchmark))), hint
    benchmark.disabled = False  # as it is under xdist
    benchmark.pedantic(int)
    benchmark.stats.stats.data[:] = [1.0, 3.0]
    assert benchmark.stats.stats.mean == 2, hint
    benchmark.stats.stats.data.clear()  # which keeps it out of the summary
