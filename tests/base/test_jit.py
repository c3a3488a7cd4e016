"""Compiling, and each private part of numba that it counts on."""

import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import codegen

from testbench.base import numba_internals
from testbench.base.bundles import bundle, pin_bundle
from testbench.base.jit import compiled, compiled_callee
from testbench.base.numba_internals import call_at_address, native_address

MODULE = """
from testbench.base.jit import compiled
from other import times

@compiled()
def function(x):
    return times(x) + 1
"""
OTHER = (
    "from testbench.base.jit import compiled_callee\ntimes = compiled_callee()(lambda x: {} * x)"
)
SCRIPT = """
import resource, signal, sys
from testbench.base.progress import compile_watchers
from module import function
if sys.argv[1:]:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
compile_watchers.append(print)
print(function(2.0))
"""


@bundle
class Inner(NamedTuple):
    values: np.ndarray
    scale: float


@bundle
class Outer(NamedTuple):
    inner: Inner
    out: np.ndarray


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBENCH_CACHE", str(tmp_path / "cache"))


@pytest.mark.skipif(os.name == "nt", reason="limits the size of files")
def test_machine_code_is_kept_unless_it_is_stale_or_damaged_or_the_disk_is_full(tmp_path):
    """Counts on `CompileResult._reduce` and `_rebuild`, and on what a pipeline is made with."""

    def run(*arguments):
        command = [sys.executable, "-B", "-c", SCRIPT, *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert not process.stderr
        return process.stdout.split()

    (tmp_path / "module.py").write_text(MODULE)
    (tmp_path / "other.py").write_text(OTHER.format(3))
    assert run() == ["1", "-1", "7.0"]
    assert run() == ["7.0"], "numba's compiled code is no longer stored or loaded as it was"
    (entry,) = tmp_path.glob("cache/compiled/*.pickle")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert run("on a full disk") == ["1", "-1", "7.0"]
    (tmp_path / "other.py").write_text(OTHER.format(5))
    assert run() == ["1", "-1", "11.0"]


def test_only_what_python_calls_becomes_machine_code(monkeypatch):
    """Counts on the methods of `JITCodeLibrary`, and on the flag `no_compile`."""
    made = []
    finalize = codegen.JITCodeLibrary._finalize_final_module
    monkeypatch.setattr(
        codegen.JITCodeLibrary,
        "_finalize_final_module",
        lambda code: made.append(code.name) or finalize(code),
    )

    @compiled_callee()
    def scaled(x, factor):
        return x * factor

    @compiled_callee()
    def middle(x):
        return scaled(x, 2) + scaled(x, 3)

    @compiled()
    def entry(x):
        return middle(x) + scaled(x, 4)

    assert entry(1.0) == 9
    ours = [name.rpartition(".")[2] for name in made if "<locals>" in name]
    assert ours == ["entry"], "numba finishes its code libraries in another way"
    assert len(scaled.overloads) == 1, "a callee is compiled for each constant again"


def test_the_passes_that_are_left_out_are_still_numbas():
    plain = numba.njit(lambda: 0)
    plain()
    ran = plain.get_metadata(())["pipeline_times"]["nopython"]
    missing = numba_internals.SKIPPED_PASSES - {name.partition("_")[2] for name in ran}
    assert not missing, "numba has renamed or dropped these passes"


def test_a_bundle_goes_by_its_address_even_through_a_pointer():
    """Counts on numba's calling convention, and on its names for functions."""

    @compiled()
    def fill(outer, offset):
        for i in range(len(outer.out)):
            outer.out[i] = outer.inner.scale * outer.inner.values[i] + offset
        return outer.out[0] > 0

    @compiled()
    def through(address, outer):
        return call_at_address(address, outer, 0.5)

    for scale in (2.0, -3.0):
        outer = Outer(Inner(np.array([1.0, 2.0]), scale), np.zeros(2))
        assert through(native_address(fill, outer, 0.5), outer) == (scale > 0)
        assert outer.out.tolist() == [scale + 0.5, 2 * scale + 0.5]
    (code,) = fill.overloads.values()
    assert len(code.target_context.get_arg_packer(code.signature.args).argument_types) == 2


def test_a_pinned_bundle_is_the_same_bundle_for_as_long_as_it_is_held():
    """Counts on an entry point that unboxes its arguments without a look at their types."""

    @compiled()
    def add(outer):
        outer.out[0] += outer.inner.scale * outer.inner.values[1]

    out = np.zeros(1)
    outer = Outer(Inner(np.array([1.0, 2.0]), 3.0), out)
    entry, address = add.compile((numba.typeof(outer),)), pin_bundle(outer)
    outer.inner.values[1] = 5.0
    del outer
    litter = [np.full(2, np.nan) for _ in range(100)]  # would take the place of a freed array
    for _ in litter:
        entry(address)
    assert out[0] == 100 * 3.0 * 5.0
