from dataclasses import replace

import numpy as np
import pytest

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Table
from testbench.reporting.style import style_of
from testbench.results.exhibits import Chart, Panel, series
from testbench.results.records import CaseResult, Results


def find_block(results, name):
    blocks = [x for x in compose(results).blocks if isinstance(x, Figure | Table)]
    return next(x for x in blocks if x.anchor.endswith(name))


def results_with(families=None, **parts):
    return Results("", [CaseResult("a", "a", "ode", **parts)], families=families or {})


def test_a_method_keeps_its_style_in_every_figure(results):
    figures = [x for x in compose(results).blocks if isinstance(x, Figure) and not x.animation]
    curves = [c for x in figures for plot in x.panels for c in plot.curves if c.label == "euler"]
    assert len(curves) >= 6 and {curve.style for curve in curves} == {style_of("euler")}


def test_left_out_points_are_open_and_guides_have_the_expected_slopes(results):
    (plot,) = find_block(results, "error").panels
    assert plot.curves[0].hollow == [True, False, False, False, False]
    assert plot.guide_slopes == [1, 2, 3, 4]


def test_the_table_of_runs_gives_the_slope_between_neighbours(results):
    runs = find_block(results, "runs-2")
    slopes = [row.cells[runs.columns.index("Slope")].value for row in runs.rows]
    assert slopes == [None, *[pytest.approx(2)] * 4]


def test_a_crowded_figure_is_split_by_family(make_convergence):
    families = {f"{family}{i}": family for i in range(4) for family in "abc"}
    studies = [make_convergence(method, 2) for method in families]
    panels = find_block(results_with(families, convergence=studies), "error").panels
    assert [plot.title for plot in panels] == ["a", "b", "c"]
    assert all({curve.label[0] for curve in plot.curves} == {plot.title} for plot in panels)


def test_exact_methods_share_a_note_but_a_failure_keeps_its_row(make_convergence):
    exact = [replace(make_convergence(m, 9, verdict="exact"), message="Exact.") for m in "abcd"]
    failed = replace(make_convergence("e", 1, verdict="lower"), message="Exact.")
    orders = find_block(results_with(convergence=[*exact, failed]), "orders")
    assert [row.cells[0].text for row in orders.rows] == ["e"]
    assert "a, b, c and d" in orders.notes[0].spans[1].text


def test_eigenvalues_are_drawn_at_the_cases_step(results):
    (plot,) = find_block(results, "regions").panels
    marks = next(curve for curve in plot.curves if curve.label.startswith("λ·dt"))
    assert marks.y == pytest.approx([0.1, -0.1])


def test_a_run_that_blew_up_does_not_flatten_the_errors(make_convergence):
    study = make_convergence("euler", 1)
    study = replace(study, levels=[replace(study.levels[0], error=1e200), *study.levels[1:]])
    for name in ("error", "work"):
        assert find_block(results_with(convergence=[study]), name).panels[0].y_limits[1] < 100


@pytest.mark.parametrize("role", ["reference", "computed"])
def test_a_curve_that_blew_up_does_not_flatten_the_others(role):
    t = np.linspace(0, 10, 100)
    curves = [series("good", t, np.cos(t), role), series("bad", t, 10 ** (20 * t))]
    figure = find_block(results_with(exhibits=[Chart("", [Panel("t", "x", curves)])]), "evidence-1")
    low, high = figure.panels[0].y_limits
    assert -3 < low < -1 and 1 < high < 3 and "cut off" in figure.caption


def test_a_curve_that_is_merely_large_is_not_cut_off():
    t = np.linspace(0, 10, 100)
    curves = [series("kinetic", t, 100 * t**2), series("residual", t, 1e-6 * t)]
    figure = find_block(results_with(exhibits=[Chart("", [Panel("t", "E", curves)])]), "evidence-1")
    assert figure.panels[0].y_limits is None


def test_a_sentence_is_said_once_only_if_it_is_true_of_every_row(make_convergence):
    studies = [replace(make_convergence(m, 2), message=f"Of {m}. A caveat.") for m in "abc"]
    orders = find_block(results_with(convergence=studies), "orders")
    assert [row.cells[-1].text for row in orders.rows] == ["Of a.", "Of b.", "Of c."]
    assert orders.notes[0].spans[-1].text == "A caveat."
    orders = find_block(results_with(convergence=[*studies, make_convergence("d", 2)]), "orders")
    assert orders.rows[0].cells[-1].text == "Of a. A caveat." and not orders.notes


def test_a_method_without_fixed_steps_is_drawn_beside_the_other_adaptive_ones(make_convergence):
    pair, series_method = make_convergence("dopri5", 5), make_convergence("taylor", 1)
    studies = [replace(pair, tolerances=pair.levels), replace(series_method, refined="tolerance")]

    def labels(convergence, name):
        (plot,) = find_block(results_with(convergence=convergence), name).panels
        return [curve.label for curve in plot.curves]

    assert labels(studies, "error") == ["dopri5"]
    assert labels(studies, "tolerances")[:2] == ["dopri5", "taylor"]
    assert labels(studies[1:], "error") == ["taylor"]
