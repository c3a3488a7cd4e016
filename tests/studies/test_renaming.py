from dataclasses import replace

import pytest

from testbench.results.exhibits import Chart, Panel, remark, series
from testbench.results.records import CaseResult, Convergence, Results
from testbench.studies.combining import combine_results


def one_run(name, error, verdict, reason):
    finding = Convergence("decay", name, verdict, None, None, "", [], reason=reason)
    curves = [series("reference", [0], [1], "reference"), series(name, [0], [1 + error])]
    chart = Chart(f"The run of {name}, against the reference.", [Panel("t", "y", curves)])
    sentence = remark(f"{name}: {verdict}", "The error is a fraction of the solution's size.")
    case = CaseResult(
        "decay", span=[0, 1], convergence=[finding], solution=[chart], exhibits=[sentence]
    )
    return Results(f"With an error of {error}", [case])


@pytest.mark.parametrize("name", ["solution", "run", "reference", "out.csv", "a (b)+"])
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


def test_two_solvers_keep_a_statement_each_though_they_say_the_same():
    first = one_run("mine", 0, "within", "meets-target")
    (case,) = combine_results([first, replace(first, title="Again")]).cases
    assert [x.title for x in case.exhibits] == ["mine: within", "mine-2: within"]


def test_the_battery_is_titled_by_the_new_name():
    parts = [one_run("step", error, "within", "meets-target") for error in (0, 0.1)]
    for part in parts:
        findings = part.cases[0].convergence
        part.cases.append(CaseResult("battery", "step on the whole battery", convergence=findings))
    titles = [case.title for case in combine_results(parts).cases[1:]]
    assert titles == ["step on the whole battery", "step-2 on the whole battery"]
