import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.contracts import Choices, Request
from testbench.problems.field.case import build_field_case
from testbench.results import store
from testbench.results.exhibits import METHOD, Chart, Panel, remark, series
from testbench.results.records import CaseResult, Convergence, Results
from testbench.studies.combining import combine_results
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subjects

RELEASED = Path(__file__).parents[1] / "released"
NAMES = ["a", "error", "the", "u", "x", "run", "reference", "out.csv", "rk4 (2)", "a (b)+", r"\1"]


def one_run(name, error, verdict, reason):
    finding = Convergence("decay", name, verdict, None, None, "", [], reason=reason)
    curves = [series("reference", [0], [1], "reference"), series(METHOD, [0], [1 + error]).of(name)]
    chart = Chart(f"The run of {METHOD}, against the reference.", [Panel("t", "y", curves)]).of(
        name
    )
    sentence = remark(f"{METHOD}: {verdict}", "The error is a fraction of its size.").of(name)
    case = CaseResult(
        "decay", span=[0, 1], convergence=[finding], solution=[chart], exhibits=[sentence]
    )
    return Results(f"With an error of {error}", [case])


@pytest.mark.parametrize("name", NAMES)
def test_only_the_solvers_name_changes_though_it_is_a_common_word(name):
    runs = (
        one_run(name, 0.1, "outside", "misses-target"),
        one_run(name, 0, "within", "meets-target"),
    )
    merged = combine_results(runs)
    (case,) = merged.cases
    assert [x.title for x in case.exhibits] == [f"{name}: outside", f"{name}-2: within"]
    assert case.exhibits[0].message == case.exhibits[1].message
    assert case.solution[0] == runs[0].cases[0].solution[0]
    assert case.solution[1].caption == f"The run of {name}-2, against the reference."
    assert [x.label for x in case.solution[1].panels[0].series] == ["reference", f"{name}-2"]
    assert merged.title == f"Report on decay, by {name} and {name}-2"


def test_two_solvers_keep_their_exhibits_though_they_show_the_same():
    first = one_run("mine", 0, "within", "meets-target")
    (case,) = combine_results([first, replace(first, title="Again")]).cases
    assert [x.title for x in case.exhibits] == ["mine: within", "mine-2: within"]
    assert [x.method for x in case.solution] == ["mine", "mine-2"]


def with_own_run(results, name):
    chart = Chart(f"The case's own run, {METHOD}.", []).of(name)
    return replace(results, cases=[replace(results.cases[0], method=name, solution=[chart])])


def test_the_cases_own_run_is_shown_once():
    parts = [with_own_run(one_run("verlet", x, "within", "meets-target"), "verlet") for x in (0, 1)]
    (case,) = combine_results(parts).cases
    assert [x.method for x in case.solution] == ["verlet"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_cases_own_run_is_not_given_to_a_users_solver_of_its_name(step):
    built_in = with_own_run(one_run("rk4", 0, "within", "meets-target"), "verlet")
    (case,) = combine_results(
        [built_in, one_run("verlet", 1, "within", "meets-target")][::step]
    ).cases
    own, users = case.solution[::step]
    assert own.method == case.method and own.method not in case.methods
    assert users.method in case.methods


def test_the_battery_is_titled_by_the_new_name():
    parts = [one_run("step", error, "within", "meets-target") for error in (0, 0.1)]
    for part in parts:
        findings = part.cases[0].convergence
        battery = CaseResult("battery", "step on the whole battery", convergence=findings)
        part.cases.append(replace(battery, title_template=f"{METHOD} on the whole battery"))
    titles = [case.title for case in combine_results(parts).cases[1:]]
    assert titles == ["step on the whole battery", "step-2 on the whole battery"]


def merged_with_itself(results):
    return combine_results([results, replace(results, title="Again")])


@pytest.mark.parametrize("name", ["u", "the", "error", "rod"])
def test_a_renamed_field_code_has_the_figures_that_it_would_have_had_under_that_name(name):
    rod = build_field_case("rod", {"domain": {"x": [0, 1]}, "equations": {"u": "-d(u, x, x)"}})
    grids, exact = [np.linspace(0, 1, n + 1) for n in (16, 32, 64)], tb.mms(rod).exact_u
    runs = [{"x": x, "u": exact(x) + x[1] ** 2 * x} for x in grids]

    def studied(name):
        request = Request(rod, Choices(studies=["convergence"], order=2), tables=runs, name=name)
        return run_studies(build_subjects([request]), UNCACHED_WORKERS, no_progress, True)

    (first,), (second,) = studied(name), studied(f"{name}-2")
    (case,) = merged_with_itself(Results("", [first])).cases
    assert len(first.solution) == 3 and case.solution == first.solution + second.solution


def released(release, folder, replacements=None):
    text = gzip.decompress((RELEASED / release / "results.json.gz").read_bytes()).decode()
    for old, new in (replacements or {}).items():
        text = text.replace(old, json.dumps(new)[1:-1])
    (folder / "results.json").write_text(text, "utf-8")
    return store.load(folder)


@pytest.mark.parametrize("name", ["u", "the", "error", "rod (2)"])
def test_the_exhibits_of_format_2_follow_their_solvers(name, tmp_path):
    results = released("c1ca45d", tmp_path, {"two_points": name, "frozen_time": name})
    cases = {case.name: case for case in merged_with_itself(results).cases}
    solvers = ["rod", name, "slow_flow", "rod-2", f"{name}-2", "slow_flow-2"]
    errors, orders = cases["rod"].solution[::2], cases["rod"].solution[1::2]
    for solver, error, order in zip(solvers, errors, orders, strict=True):
        assert error.method == order.method == solver
        assert error.caption.startswith(f"The error of u from {solver} on each grid")
        assert order.caption.startswith(f"The local order of u from {solver}, from the largest")
    own, *printed = cases["oscillator"].solution
    assert [x.method for x in (own, *printed)] == ["verlet", "program", "program-2"]
    assert printed[1].panels[0].series[1].label == "program-2 with dt = 0.25"
    assert "taylor-2 (stability)" in cases["oscillator"].unsuitable
    assert cases["battery-2"].title == f"{name}-2 on the whole battery"
    assert [x.method for x in cases["battery-2"].exhibits] == [f"{name}-2"]
    assert cases["grids.csv-2"].title == "The grids of grids.csv-2"


@pytest.mark.parametrize("release", ["f20be4b", "c1ca45d"])
def test_every_released_exhibit_that_names_a_solver_is_that_solvers(release, tmp_path):
    for case in released(release, tmp_path).cases:
        for exhibit in (*case.solution, *case.exhibits):
            curves = [x for panel in getattr(exhibit, "panels", []) for x in panel.series]
            for item in (exhibit, *curves):
                text = getattr(item, item.text_field)
                words = text.translate(str.maketrans("(),:", "    ")).split()
                named = [x for x in words if x in (*case.methods, case.method, "euler")]
                assert named == ([item.method] if item.template else []), text
                assert item.of(item.method) == item
