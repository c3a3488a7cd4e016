import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbench.base.errors import InputError
from testbench.results.exhibits import Animation, Particles, Table, remark
from testbench.results.records import CaseResult, Convergence, Level, Results
from testbench.results.store import as_stored, from_data, load, save, to_data

FORMAT_1 = Path(__file__).parent / "format-1"


def with_levels(*levels):
    study = Convergence(
        "a", "=mine", "lower", -0.5, 2.0, 'Says "no",\ntwice.', list(levels), reason="below-claim"
    )
    return Results("ばね", [CaseResult("a", "A", "ode", convergence=[study])])


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_every_digit_comes_back_from_json_and_from_csv(tmp_path_factory, errors):
    folder = tmp_path_factory.mktemp("stored")
    results = with_levels(*(Level(0.1, error) for error in errors))
    save(results, folder)
    assert load(folder) == results
    table = pd.read_csv(folder / "levels.csv", converters={"error": float})
    assert table["error"].tolist() == errors


def test_what_a_report_draws_is_what_is_read_back(tmp_path):
    results = with_levels(Level(1, float("nan")), Level(np.float64(0.1), 1 / 3))
    save(results, tmp_path)
    assert repr(as_stored(results)) == repr(load(tmp_path))


def test_csv_text_is_safe_in_a_spreadsheet_and_negative_numbers_are_numbers(tmp_path):
    save(with_levels(), tmp_path)
    row = pd.read_csv(tmp_path / "convergence.csv").iloc[0]
    assert (row["case"], row["method"], row["order"]) == ("a", "'=mine", -0.5)
    assert row["message"] == 'Says "no",\ntwice.' and not row["passed"]


def test_numpy_values_become_plain_and_what_is_not_finite_becomes_null():
    level = Level(np.float32(0.5), np.float64("nan"), np.True_, steps=np.int64(3), seconds=np.inf)
    text = json.dumps(to_data(level), allow_nan=False)
    assert from_data(Level, json.loads(text)) == Level(0.5, None, True, steps=3)


def test_each_exhibit_and_each_cell_keeps_its_kind():
    table = Table("", ["a"], [["1"], [1], [1.0], [None]])
    case = CaseResult(
        "a",
        "",
        "sph",
        exhibits=[table, Particles("", "", []), Animation("", "", []), remark("", "")],
    )
    assert repr(from_data(CaseResult, to_data(case)).exhibits[0]) == repr(table)
    assert from_data(CaseResult, to_data(case)) == case


def test_format_1_still_opens():
    (spring, *_) = load(FORMAT_1).cases
    limits = {study.method: study.critical_dt for study in spring.stability}
    assert limits["symplectic-euler"] == pytest.approx(2 / 10, rel=5e-3)
    assert [x.method for x in spring.solution[0].panels[0].series] == ["", "symplectic-euler"]


def test_a_reports_folder_or_its_results_folder_will_do(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "results")
    assert load(tmp_path) == load(tmp_path / "results") == load(FORMAT_1)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"format_version":3', '"format_version":4', "format 4.*format 3"),
        ('"format_version":3', '"format_version":true', "format_version"),
        ('"format_version":3,', "", "format_version"),
        ('"h":0.25', '"h":NaN', "NaN"),
        ('"h":0.25', '"h":1e999', r"cases\.0\.convergence\.0\.levels\.0\.h "),
        ('"h":0.25,', "", r"levels\.0\.h .*field required"),
        ('"solution":[]', '"solution":[{"x":[1],"y":[]}]', "'x': 1, 'y': 0"),
        ('"lower"', '"fine"', r"convergence\.0\.verdict "),
        ('"author":""}', "", "line 2"),
        ('"families":{}', '"families":' + "[" * 100_000, "is damaged"),
    ],
    ids=range(10),
)
def test_damaged_or_newer_results_are_refused_by_name(tmp_path, old, new, complaint):
    save(with_levels(Level(0.25, 1.0)), tmp_path)
    path = tmp_path / "results.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"results\.json: .*{complaint}"):
        load(tmp_path)


def test_a_field_from_a_later_release_is_passed_over():
    assert from_data(Level, {"h": 1.0, "error": None, "added_later": 3}) == Level(1.0, None)


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"nowhere: .*results\.json"):
        load(tmp_path / "nowhere")


def test_importing_is_light():
    code = "import sys, testbench.results.store, testbench.reporting.report; "
    code += "print({'numpy', 'pandas', 'pydantic', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
