"""Runs long enough that stepping, and not setting up, is most of the time."""

import pytest

import testbench as tb


@pytest.mark.parametrize("method", ["rk4", "verlet"])
def test_fixed_steps(benchmark, method):
    run = benchmark(tb.solve, tb.load("kepler"), method, dt=1e-3, until=50)
    assert run.steps == 50_000


@pytest.mark.parametrize("method", ["dopri5", "dop853"])
def test_adaptive_steps(benchmark, method):
    run = benchmark(tb.solve, tb.load("pleiades"), method, rtol=1e-12, atol=1e-12)
    assert run.status == "finished"


def test_stiff_steps(benchmark):
    run = benchmark(tb.solve, tb.load("hires"), "radau5", rtol=1e-11, atol=1e-13)
    assert run.status == "finished"


def test_events(benchmark):
    elastic = tb.load("bouncing-ball").with_parameters({"e": 1})
    run = benchmark(tb.solve, elastic, "dopri5", until=2000)
    assert len(run.events) > 800
