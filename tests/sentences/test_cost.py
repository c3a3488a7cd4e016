import pytest

from testbench.results.records import Cost
from testbench.sentences import cost


@pytest.mark.parametrize(
    ("seconds", "text"), [(2.5e-5, "25 µs"), (2e-3, "2 ms"), (1.234, "1.23 s")]
)
def test_durations(seconds, text):
    assert cost.duration(seconds) == text


def test_the_fastest_method():
    assert cost.fastest(1e-6, Cost("rk4", 1200, 2e-3, 0)) == (
        "For an error of 1e-06 the fastest method is rk4: 2 ms and 1,200 evaluations."
    )
    assert cost.fastest(1e-6, Cost("rk4", 8, 2e-3, 0, bound=True)).endswith("evaluations at most.")


def test_runs_too_short_to_time():
    sentence = cost.too_short_to_time(1e-6, ["rk4", "heun"], 1e-4)
    assert "under 100 µs with rk4 and heun." in sentence and "fastest" not in sentence


def test_a_tie():
    assert cost.ties("a", ["b", "c"]) == "Within the spread of the timings, a ties with b, c."
