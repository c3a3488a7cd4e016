"""The method that page one recommends is the one that a user would wait least for."""

from dataclasses import replace

import pytest

from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Taylor
from testbench.reporting.content.case_view import case_views
from testbench.reporting.content.recommendation import recommendation, sums_a_series
from testbench.results.records import CaseResult, Cheapest, Cost, Results


@pytest.fixture
def recommend(make_convergence):
    def recommend(costs, verdict="confirmed"):
        findings = [make_convergence(method, 2, verdict=verdict) for method in costs]
        ranked = [Cost(method, *figures, 0) for method, figures in costs.items()]
        cheapest = Cheapest(1e-6, "", sorted(ranked, key=lambda cost: cost.seconds))
        case = CaseResult("a", method="euler", convergence=findings, cheapest=cheapest)
        return recommendation(*case_views(Results("", [case])))

    return recommend


@pytest.mark.parametrize(
    ("costs", "best"),
    [
        ({"taylor": (10, 5e-3), "rk4": (900, 1e-3)}, "rk4"),
        ({"taylor": (900, 1e-3), "rk4": (10, 5e-3)}, "taylor"),
        ({"radau5": (10, 5e-3), "rk4": (900, 5e-5)}, "rk4"),
        ({"taylor": (10, 3e-5), "dop853": (90, 5e-5), "rk4": (900, 2e-5)}, "dop853"),
        ({"euler": (900, 6e-5), "rk4": (10, 2e-5)}, "euler"),
    ],
)
def test_time_decides_and_a_series_wins_nothing_by_its_evaluations(recommend, costs, best):
    assert f"use {best} (" in recommend(costs)


@pytest.mark.parametrize("seconds", [1.7e-5, 1.9e-5])
def test_noise_in_short_runs_does_not_choose_among_exact_methods(recommend, seconds):
    costs = {"verlet": (6, seconds), "yoshida6": (50, 1.8e-5)}
    assert recommend(costs, "exact").startswith("Use verlet,")


def test_every_series_method_in_the_catalogue_is_known_as_one():
    for name, method in METHODS.items():
        assert sums_a_series(name) == sums_a_series(f"{name}-2") == isinstance(method.rule, Taylor)


def test_a_method_is_not_exact_because_one_of_its_variables_is(make_convergence):
    exact = replace(make_convergence("radau5", 5, verdict="exact"), field="x", variable_index=1)
    other = replace(make_convergence("radau5", 3), field="lam", variable_index=2)
    case = CaseResult("a", method="bdf2", convergence=[exact, other])
    assert recommendation(*case_views(Results("", [case]))) is None
