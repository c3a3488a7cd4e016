import numpy as np
import pytest

from testbench.analysis.judge import decide
from testbench.analysis.judge.fitted import FitOnly, FittedOrder
from testbench.contracts import Sample
from testbench.results.records import Level

H = 1 / (40 * 2.0 ** np.arange(6))


def samples(errors):
    """Return the samples of a unit jump, whose place in its cell is worth half a cell."""
    return [
        Sample(Level(h, e), possible_floor=h / 2, stderr=0.2 * min(1, h / 2 / e), saturates=False)
        for h, e in zip(H, errors, strict=True)
    ]


@pytest.mark.parametrize(
    ("errors", "claim", "reason"),
    [
        (H * [0.6, 0.05, 0.4, 0.03, 0.02, 0.6], 1, "as-claimed"),
        (H**0.5, 0.5, "as-claimed"),
        (H**0.5, 2 / 3, "below-claim"),
        (H**0.5, 1, "below-claim"),
        (0.1 + H, 0.5, "error-stalls"),
        (1e-3 / H**0.5 + 2 * H**2, 0.5, "error-grows"),
        (3e-3 + 4 * H, 0.5, "not-asymptotic"),
    ],
)
def test_reasons(errors, claim, reason):
    assert decide(samples(errors), FittedOrder(claim)).reason == reason


def test_three_grids_whose_rate_drops_below_the_claim_do_not_pass():
    def reason(rates):
        errors = 0.5 * 2.0 ** -np.cumsum([0, *rates, 0, 0, 0])
        return decide(samples(errors)[:3], FittedOrder(0.5)).reason

    assert reason([0.55, 0.33]) == "not-asymptotic"
    assert reason([0.38, 0.5]) == reason([0.9, 0.55]) == "as-claimed"


def test_the_order_is_fitted_over_all_grids_and_only_measured_without_a_claim():
    judgement = decide(samples(H**0.25), FitOnly())
    assert (judgement.outcome, judgement.order) == ("measured", pytest.approx(0.25))
    assert all(level.used for level in judgement.levels)
