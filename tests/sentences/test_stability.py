import math

import pytest

from testbench.sentences import stability
from testbench.sentences.stability import StepLimit

LINEAR = StepLimit("conditional", 0.2)


@pytest.mark.parametrize(
    ("limit", "opening"),
    [
        (StepLimit("conditional", 0.2828427, 1), "Stable for dt < 0.28284"),
        (StepLimit("always", math.inf), "Stable at every dt"),
        (StepLimit("always", math.inf, 100), "Stable at every dt (tried up to 1e+02)"),
        (StepLimit("never", 1.2e-7, 1), "Unstable at every dt (seen down to dt = 1e-07)"),
    ],
)
def test_each_kind_of_limit(limit, opening):
    assert stability.as_predicted(limit) == f"{opening}, as predicted."


def test_a_limit_against_its_prediction():
    assert stability.against_prediction(StepLimit("conditional", 0.1), LINEAR) == (
        "Stable for dt < 0.1, but the method is predicted to be stable for dt < 0.2."
    )


def test_a_limit_that_trials_set():
    limit = StepLimit("conditional", 0.1)
    assert stability.set_by_trials(limit, "nonlinearity", LINEAR, None) == (
        "Stable for dt < 0.1. Real runs set that limit, since the equations are nonlinear. "
        "By linear theory, with the equations frozen, the method is stable for dt < 0.2."
    )
    assert "broke down: No root. By" in stability.set_by_trials(limit, "span", LINEAR, "No root.")


def test_no_limit():
    assert stability.no_limit_found(1e-5, "", None) == "Runs fail at steps down to dt = 1e-05."
