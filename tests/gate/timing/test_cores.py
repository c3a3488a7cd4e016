"""A benchmark that uses several cores is timed on all of them, and a busy machine misleads none."""

import pytest

from testbench.gate.timing import cores, ratio
from testbench.gate.timing.pair_timing import PairTiming
from testbench.gate.timing.time_check import judge_time
from tests.conftest import installed

PROGRAM = """
    int main(void) {{
        {}
        for (int i = 0; i < 2; i++) for (volatile int j = 0; j < 30000000; j++);
    }}
"""


@pytest.mark.slow
@pytest.mark.skipif(len(cores.usable_cores()) < 2, reason="needs two cores, on Linux")
def test_a_loss_of_openmp_does_not_pass(repository, gate, monkeypatch):
    monkeypatch.setattr(ratio, "MAX_PAIRS", 3)
    repository.commit({"main.c": PROGRAM.format("#pragma omp parallel for num_threads(2)")})
    repository.write({"main.c": PROGRAM.format("")})
    build = f"{installed('gcc')} -fopenmp main.c -o run"
    _, checks, _ = gate("--against=main", "--build", build, "--command=./run", threshold=0.05)
    assert checks["./run"].result in ("fail", "inconclusive")  # The latter on a busy machine.
    assert "several cores" in checks["./run"].message


@pytest.mark.parametrize(
    ("ratios", "asked", "crowded", "result"),
    [
        ([1.9, 2.1], (2, 1), False, "fail"),
        ([1.9, 2.1], (2, 1), True, "fail"),
        ([1.1, 1.2], (2, 2), False, "fail"),
        ([1.1, 1.2], (2, 2), True, "inconclusive"),
        ([1.0, 1.01], (2, 1), False, "pass"),
        ([1.0, 1.01], (2, 1), True, "inconclusive"),
        ([1.0, 1.01], (2, 2), True, "pass"),
    ],
)
def test_a_crowded_machine_needs_more_proof(ratios, asked, crowded, result):
    pairs = [PairTiming((1, ratio), ratio, None, asked, crowded) for ratio in ratios * 4]
    assert judge_time("", pairs, 0.05, 8).result == result
