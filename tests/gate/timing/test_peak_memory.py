"""Peak memory, with blocks of known sizes."""

import sys

import pytest

from testbench.gate.timing.peak_memory import judge_peaks
from tests.conftest import installed

MB = 10**6
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is measured on Linux")


@pytest.mark.parametrize(
    ("pairs", "result"),
    [
        ([(100, 119)], "pass"),
        ([(1, 4)], "pass"),
        ([(100, 121)] * 3, "fail"),
        ([(100, 121)] * 2, "inconclusive"),
        ([(100, 150), (140, 150), (100, 150)], "inconclusive"),
        ([(100, 150), (100, 100), (100, 100)], "pass"),
        ([(100, 50)], "improved"),
    ],
)
def test_a_rise_must_be_large_and_steady(pairs, result):
    assert judge_peaks("", [(old * MB, new * MB) for old, new in pairs], 0.2).result == result


@on_linux
def test_a_program_smaller_than_python_is_measured_and_the_limit_can_be_set(repository, gate):
    source = "volatile char a[{0}]; int main() {{ for (int i = 0; i < {0}; i += 999) a[i] = 1; }}"
    repository.commit({"main.c": source.format(1 * MB)})
    repository.write({"main.c": source.format(9 * MB)})
    build = f"{installed('cc')} main.c -o run"
    words = "--against=main", "--build", build, "--command=./run"
    status, checks, _ = gate(*words, threshold=99, layer="memory")
    check = checks["./run: peak memory"]
    assert status == 1 and check.after - check.before == pytest.approx(8 * MB, abs=MB)
    repository.write({"reports/gate.toml": "against = 'main'\nthresholds = { memory = 20 }"})
    assert gate(*words, threshold=99)[0] == 0


ASV = """
    import solver
    def time_grown(): solver.grown()
    def time_steady(): solver.block(1)
    def peakmem_grown(): solver.grown()
    def peakmem_steady(): solver.block(10)
"""
PYTEST = """
    import solver
    def test_grown(benchmark): benchmark.pedantic(solver.grown, rounds=3)
    def test_steady(benchmark): benchmark(solver.block, 1)
"""
SOLVER = "block = lambda megabytes: b'x' * (megabytes * 10**6)\ngrown = lambda: block({})"


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize(("file", "suite"), [("b.py", ASV), ("test_b.py", PYTEST)], ids=["a", "p"])
def test_only_the_benchmark_that_grew_fails(repository, gate, file, suite):
    repository.commit({f"benchmarks/{file}": suite, "solver.py": SOLVER.format(2)})
    repository.write({"solver.py": SOLVER.format(22)})
    _, checks, _ = gate("--against=main", threshold=999, layer="memory")
    assert len(checks) == suite.count("def ")
    for name, check in checks.items():
        result, rise = ("fail", 20 * MB) if "grown" in name else ("pass", 0)
        assert check.result == result, check
        assert check.after - check.before == pytest.approx(rise, abs=3 * MB)
