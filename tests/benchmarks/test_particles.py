from contextlib import closing

import pytest

import testbench as tb
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.settings import choose_settings


def test_neighbour_search(benchmark):
    flow = Flow(
        choose_settings(tb.load("dam-break"), "classic", spacing=0.004), threads=1, seed=None
    )
    with closing(flow.threads):
        benchmark(flow.search, sort=True)
    assert flow.neighbours.pairs > 10 * flow.n_fluid


@pytest.mark.parametrize(
    ("case", "scheme", "until"),
    [
        ("dam-break", "classic", 0.04),
        ("dam-break", "delta", 0.004),
        ("taylor-green", "corrected", 0.002),
    ],
)
def test_steps(benchmark, case, scheme, until):
    run = benchmark(tb.solve, tb.load(case), scheme=scheme, until=until, threads=1)
    assert run.status == "finished"
