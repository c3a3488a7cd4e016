"""A seeded sample of `benchmarks/verdicts.py`, with other problems than its figures come from."""

from itertools import islice

import pytest
import verdicts


def test_no_faulty_method_is_confirmed():
    faulty = islice(verdicts.faulty_methods(seed=2), 200)
    assert [method.name for method in faulty if verdicts.first_failure(method) is None] == []


@pytest.mark.parametrize(
    ("part", "count", "allowed"),
    [
        (verdicts.stability, 24, ("within", "safe")),
        (verdicts.drift, 24, ("right",)),
        (verdicts.correct, 16, ("pass",)),
    ],
)
def test_verdicts_agree_with_brute_force(part, count, allowed):
    results = islice(part(seed=1, standard=False), count)
    assert [said for result, said in results if not result.startswith(allowed)] == []


def test_no_faulty_adaptive_solver_passes():
    assert {result for result, _ in islice(verdicts.planted(seed=1), 10)} == {"fail"}


def test_error_bands_hold_the_limit():
    held, widths = zip(*islice(verdicts.bands(seed=1), 200), strict=True)
    assert sum(held) >= 190
    assert sorted(widths)[100] <= 4
