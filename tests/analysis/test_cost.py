import numpy as np
from pytest import approx

from testbench.analysis.cost import can_rank_by_time, cheapest, tied_with_first
from testbench.results.records import Convergence, Level

H = 0.5 ** np.arange(1, 13)


def ladder(name, order, seconds_per_step, spread=0.0):
    levels = [
        Level(
            h, h**order, evaluations=round(1 / h), seconds=seconds_per_step / h, spread=spread / h
        )
        for h in H
    ]
    return Convergence("case", name, "confirmed", order, order, "", levels, reason="as-claimed")


def test_the_cheapest_method():
    answer = cheapest(
        [ladder("first", 1, 1e-7), ladder("second", 2, 2e-6), ladder("third", 3, 1e-4)]
    )
    assert [(cost.method, cost.evaluations) for cost in answer.costs] == [
        ("second", approx(1000)),
        ("third", approx(100)),
    ]
    assert can_rank_by_time(answer.costs) and answer.costs[0].seconds == approx(2e-3)
    assert "second" in answer.message and "third" not in answer.message


def test_runs_too_short_to_time_tie():
    ladders = [ladder("second", 2, 1e-8), ladder("third", 3, 5e-7), ladder("fourth", 4, 1e-5)]
    answer = cheapest(ladders)
    assert tied_with_first(answer.costs) == ["third"]
    assert "second and third" in answer.message and "fourth" not in answer.message


def test_a_lead_within_the_spread_is_a_tie():
    answer = cheapest([ladder("heun", 2, 1e-6, 1e-7), ladder("ralston", 2, 1.1e-6, 1e-7)])
    assert tied_with_first(answer.costs) == ["ralston"]
    assert "ralston" in answer.message


def test_a_method_that_never_reaches_the_target_has_no_cost():
    answer = cheapest([ladder("euler", 1, 1e-8)])
    assert answer.costs == [] and "1e-06" in answer.message
