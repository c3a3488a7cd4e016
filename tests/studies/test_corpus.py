"""A seeded sample of `benchmarks/verdicts.py`, with other problems than its figures come from."""

import copy
from itertools import islice

import numpy as np
import pytest
import verdicts
from corpus import grid_studies, planted


@pytest.mark.slow
def test_no_faulty_method_is_confirmed():
    faulty = islice(verdicts.faulty_methods(seed=2), 200)
    assert [method.name for method in faulty if verdicts.first_failure(method) is None] == []


@pytest.mark.slow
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
    assert [description for result, description in results if not result.startswith(allowed)] == []


@pytest.mark.slow
def test_no_faulty_adaptive_solver_passes():
    assert {result for result, _ in islice(verdicts.controls(seed=1), 10)} == {"fail"}


@pytest.mark.parametrize("kind", [grid_studies.smooth, *grid_studies.ROUGH])
def test_error_bands_hold_the_limit(kind):
    ratios = [study.band_over_error(False) for study in islice(grid_studies.studies(kind, 1), 200)]
    given = np.array([*filter(None, ratios)])
    assert len(given) >= 100 and np.mean(given >= 1) >= 0.95 and given.min() > 0.1
    assert kind is not grid_studies.smooth or np.median(given) < 4


@pytest.mark.slow
def test_a_fault_in_any_form_and_family_is_named():
    results = verdicts.in_python(islice(planted.faulty_solvers(seed=1), 8))
    assert [
        description for result, description in results if not result.startswith("fail, named")
    ] == []


@pytest.mark.parametrize(
    ("family", "method", "form", "key", "i", "name"),
    [
        ("embedded pair", "Fehlberg", planted.adaptive_loop, "c", 1, "c2"),
        ("multistep", "AB3", planted.counted_loop, "β", 1, "β1"),
    ],
)
def test_a_lost_sign_is_named(family, method, form, key, i, name):
    given = copy.deepcopy(planted.FAMILIES[family][0][method][1])
    given[key][i] *= -1
    ((result, description),) = verdicts.in_python(
        [planted.written(family, method, form, given, name)]
    )
    assert result.startswith("fail, named"), description


@pytest.mark.slow
def test_no_faulty_program_passes():
    results = islice(verdicts.faulty_programs(seed=1), 3)
    assert [description for result, description in results if not result.startswith("fail")] == []
