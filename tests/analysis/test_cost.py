import numpy as np
from pytest import approx

from testbench.analysis.cost import cheapest
from testbench.results.records import Convergence, Level

H = 0.5 ** np.arange(1, 13)


def ladder(name, order, seconds_a_step, spread=0.0):
    levels = [
        Level(h, h**order, evaluations=round(1 / h), seconds=seconds_a_step / h, spread=spread / h)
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
    assert "fastest method is second: 2 ms" in answer.message
    assert "third needs the fewest evaluations" in answer.message


def test_runs_too_short_to_time_are_ranked_by_evaluations():
    answer = cheapest([ladder("second", 2, 1e-8), ladder("third", 3, 1e-6)])
    assert "third needs the fewest evaluations" in answer.message
    assert "fastest" not in answer.message


def test_a_lead_within_the_spread_is_a_tie():
    assert (
        "ties with b"
        in cheapest([ladder("a", 2, 1e-6, 1e-7), ladder("b", 2, 1.1e-6, 1e-7)]).message
    )
    assert "No method" in cheapest([ladder("a", 1, 1e-8)]).message
