"""The interval on an order, from errors whose true order and sampling noise are known."""

from collections import Counter

import numpy as np
import pytest

import testbench as tb
from testbench.analysis.judge import decide
from testbench.contracts import OrderClaim, Sample
from testbench.results.records import Level

H = 0.25 / 2 ** np.arange(6)


def samples(errors, seed, shared=0.0, own=0.02):
    """Errors from 64 batches, whose relative noise is partly common to all steps."""
    rng = np.random.default_rng(seed)
    noise = 8 * (shared * rng.normal(size=64) + own * rng.normal(size=(len(H), 64)))
    batches = errors[:, None] * (1 + noise)
    return [
        Sample(Level(h, x.mean()), stderr=x.std() / 8 / x.mean(), sampled=True, batches=list(x))
        for h, x in zip(H, batches, strict=True)
    ]


@pytest.mark.parametrize(
    ("errors", "order"),
    [
        (H * (1 - 1.5 * H), 1),
        (H**2 * (1 + 2 * H + H**2), 2),
        (H**0.5 * (1 + 0.8 * H**0.5) / 2, 0.5),
    ],
)
def test_the_interval_holds_the_order_in_spite_of_higher_terms(errors, order):
    found = [decide(samples(errors, seed, 0.05), OrderClaim(order)) for seed in range(100)]
    assert sum(abs(x.order - order) <= x.uncertainty for x in found) >= 93
    outcomes = Counter(x.outcome for x in found)
    assert outcomes["pass"] >= 95 and not outcomes["fail"]


def test_noise_that_the_steps_share_does_not_widen_the_interval():
    shared = decide(samples(H, 0, shared=0.1, own=0.005), OrderClaim(1))
    independent = decide(samples(H, 0, own=0.1), OrderClaim(1))
    assert shared.uncertainty < independent.uncertainty / 4


@pytest.mark.parametrize("errors", [H**0.5 / 2, H + 0.02, H + 0.3 * H**0.5])
def test_a_lower_order_does_not_pass(errors):
    assert not any(decide(samples(errors, seed), OrderClaim(1)).passed for seed in range(30))


def test_a_wide_interval_asks_for_samples_and_not_for_a_run():
    found = decide(samples(H, 1, own=0.3)[:4], OrderClaim(1))
    assert (found.reason, found.next_run) == ("sampling-noise", None)
    assert found.more_samples > 4


def test_a_table_whose_finest_errors_are_noise_shows_its_order():
    h = 0.25 / 2 ** np.arange(8)
    errors = np.abs(np.random.default_rng(0).normal(h, 0.002, (100, len(h))))
    tables = [{"dt": h, "error": row, "stderr": [0.002] * len(h)} for row in errors]
    right, wrong = (Counter(tb.gci(x, order=order).outcome for x in tables) for order in (1, 2))
    assert right["pass"] >= 95 and not right["fail"]
    assert wrong["fail"] >= 95 and not wrong["pass"]


@pytest.mark.parametrize("name", ["stderr", "Standard error", "error_se", "std_err", "SE"])
def test_the_names_of_a_column_of_standard_errors(name):
    (finding,) = tb.gci({"dt": H, "error": H, name: [0.1] * len(H)}, order=1)
    assert (finding.quantity, finding.reason) == ("error", "sampling-noise")


def test_a_negative_standard_error_is_refused():
    with pytest.raises(tb.InputError, match="stderr"):
        tb.gci({"dt": H, "error": H, "stderr": -H})
