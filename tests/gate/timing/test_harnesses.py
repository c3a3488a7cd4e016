"""Programs that time themselves are compared by their own figures, and never pass without."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from testbench.gate.timing.probe.figures import Figure, read_figures
from testbench.gate.timing.probe.fixed_time import Run, watches_cpu_clock
from testbench.sentences import timing as timing_sentences
from tests.conftest import installed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's shell and /proc")

KERNEL = """
    double work(int n) {{ volatile double x = 1; while (n--) x = 0.5 * x + 1; return x; }}
    double changed() {{ return work({} * 5000); }}
"""
GOOGLE = """
#include <benchmark/benchmark.h>
double changed();
static void BM_changed(benchmark::State& s) { for (auto _ : s) changed(); }
static void BM_stated(benchmark::State& s) { for (auto _ : s) s.SetIterationTime(0.25); }
static void BM_unsupported(benchmark::State& s) { s.SkipWithError("no GPU"); }
BENCHMARK(BM_changed)->Repetitions(2);
BENCHMARK(BM_stated)->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK(BM_unsupported);
BENCHMARK_MAIN();
"""
CATCH = """
#define CATCH_CONFIG_ENABLE_BENCHMARKING
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
double changed();
TEST_CASE("kernels") { SECTION("small") { BENCHMARK("changed") { return changed(); }; } }
"""


def compiled(source, file):
    command = [installed("g++"), "-xc++", "-c", "-", "-o", file]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    if "No such file" in done.stderr and not os.environ.get("CI"):
        pytest.skip("needs Debian's libbenchmark-dev and catch2")
    assert done.returncode == 0, done.stderr
    return shlex.quote(str(file))


def results(checks):
    return {name.rpartition(": ")[2]: check.result for name, check in checks.items()}


@pytest.mark.slow
def test_google_benchmark_is_compared_by_its_own_figures(repository, gate, tmp_path):
    build = f"g++ kernel.cpp {compiled(GOOGLE, tmp_path / 'main.o')} -lbenchmark -pthread -o run"
    repository.commit({"kernel.cpp": KERNEL.format(1), "go.sh": "./run --benchmark_out=x.json"})
    repository.write({"kernel.cpp": KERNEL.format(20)})
    commands = "--command", "./run", "--command", "sh go.sh"
    status, checks, _ = gate("--against", "main", "--build", build, *commands)
    assert status == 1
    for command in commands[1::2]:
        assert checks[f"{command}: BM_changed/repeats:2"].result == "fail"
        stated = checks[f"{command}: BM_stated/manual_time"]
        assert (stated.result, stated.before, stated.after) == ("pass", 0.25, 0.25)
    assert "no GPU" in checks["./run: BM_unsupported"].message


@pytest.mark.slow
def test_catch2_is_compared_by_its_own_figures(repository, gate, tmp_path):
    build = f"mkdir out && g++ kernel.cpp {compiled(CATCH, tmp_path / 'main.o')} -o out/run"
    repository.commit({"kernel.cpp": KERNEL.format(1)})
    repository.write({"kernel.cpp": KERNEL.format(100)})
    command = "cd out && ./run -r compact > log"
    _, checks, _ = gate("--against", "main", "--build", build, "--command", command)
    assert results(checks) == {"kernels/small/changed": "fail"}


def printing(**seconds):
    rows = [{"name": name, "seconds": value} for name, value in seconds.items()]
    return {"run.sh": f"echo starting; echo '{json.dumps({'benchmarks': rows}, indent=1)}'"}


def test_any_program_may_print_its_figures(repository, gate):
    repository.commit(printing(same=1, slower=1e-3, faster=4, gone=1, zero=1, meant=1))
    repository.write(printing(same=1, slower=3e-3, faster=1, added=1, zero=0, meant=2))
    status, checks, _ = gate("--against", "main", "--command", "sh run.sh", "--accept", "meant")
    assert status == 1 and checks["sh run.sh: slower"].after == pytest.approx(3e-3)
    assert results(checks) == {
        "same": "pass", "slower": "fail", "faster": "improved", "gone": "fail", "added": "new",
        "zero": "inconclusive", "meant": "accepted",
    }  # fmt: skip


def test_a_harness_whose_figures_are_unknown_does_not_pass(repository, gate):
    repository.commit({"README": ""})
    command = "echo 'BenchmarkSolve-8 5000 2100 ns/op'"
    status, checks, _ = gate("--against", "main", "--command", command, "--strict", threshold=9)
    assert status == 1 and checks[command].message == timing_sentences.fixed_time()


@pytest.mark.slow
def test_a_silent_loop_on_the_clock_is_told_from_fixed_work(repository, gate):
    loop = "import time\nend = time.monotonic() + 0.6\nwhile time.monotonic() < end: pass"
    repository.commit({"fitted.py": loop, "fixed.py": "sum(range(4_000_000))"})
    fitted, fixed = (f"{sys.executable} -S {name}.py" for name in ("fitted", "fixed"))
    _, checks, _ = gate("--against=main", "--command", fitted, "--command", fixed, threshold=9)
    by_file = {name.split()[-1]: check for name, check in checks.items()}
    assert by_file["fitted.py"].message == timing_sentences.fixed_time()
    assert by_file["fixed.py"].result == "pass"


@pytest.mark.parametrize(
    ("times", "printed", "fitted"),
    [
        ([0.321, 0.322, 0.320], ["900 iterations", "980 iterations", "940 iterations"], True),
        ([0.3011, 0.3012, 0.3011], ["1.2 us", "1.3 us", "1.1 us"], True),
        ([0.30, 0.33, 0.31], ["steps: 900", "steps: 980", "steps: 940"], False),
        ([0.321, 0.322, 0.320], [f"90 steps, {n} steps/s" for n in (270, 150, 200)], False),
        ([0.3011, 0.3012, 0.3011], ["done"] * 3, False),
    ],
)
def test_a_loop_on_the_cpu_clock_is_told_from_fixed_work(times, printed, fitted):
    assert watches_cpu_clock(list(map(Run, times, times, printed))) == fitted


def test_a_table_gives_no_figure_that_is_too_coarse_or_is_a_statistic():
    table = (
        "Benchmark         Time        CPU   Iterations\n"
        "BM_mean        2.00 s      1.00 s            1\n"
        "BM_coarse     0.002 ms    0.002 ms      300000\n"
        "BM_a_median    4.00 s      3.00 s            5\n"
        "BM_a_stddev   0.100 s     0.100 s            5\n"
    )
    expected = {"BM_mean": Figure(2, 1), "BM_coarse": Figure(), "BM_a": Figure(4, 3)}
    assert read_figures(table, "") == expected
