"""The picker hides a curve or a panel by the method that its data give, whatever its words are."""

from dataclasses import replace

import pytest

from testbench.reporting.content.case_view import case_views
from testbench.reporting.content.checks import checks_of
from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure
from testbench.reporting.figures.plots import Plot, methods_in
from testbench.reporting.style import style_of
from testbench.results.exhibits import Chart, Panel, Particles, Snapshot, Statement, series
from testbench.results.records import CaseResult, Results


def curve(label, method=""):
    return series(label, [0, 1], [0, 1]).of(method)


def panel(*curves):
    return Panel("t", "x", list(curves))


@pytest.fixture
def results_with(make_convergence):
    def results(*exhibits, methods=("delta", "rk4")):
        findings = [make_convergence(method, 1) for method in methods]
        return Results("", [CaseResult("a", convergence=findings, solution=list(exhibits))])

    return results


def figures(results):
    return [block for block in compose(results).blocks if isinstance(block, Figure)]


def shown(results):
    return list(map(methods_in, figures(results)[0].panels))


def test_a_panel_shows_the_methods_of_its_curves_or_else_that_of_its_figure(results_with):
    chart = Chart("", [panel(curve("x", "delta"), curve("y")), panel(curve("x"))]).of("rk4")
    assert shown(results_with(chart)) == [["delta"], ["rk4"]]
    snapshot = Snapshot("", 1, [0], [0], [0])
    particles = Particles("", "p", [snapshot.of("delta"), snapshot]).of("rk4")
    assert shown(results_with(particles)) == [["delta"], ["rk4"]]


def test_a_method_that_cannot_be_picked_is_never_hidden(results_with):
    chart = Chart("", [panel(curve("x", "verlet"))]).of("verlet")
    statement = Statement("Its run", "", reason="run-failed").of("verlet")
    results = results_with(chart, statement, statement.of("rk4"))
    assert shown(results) == [[]]
    assert [check.method for check in checks_of(*case_views(results))[-2:]] == ["", "rk4"]


def test_a_name_that_is_a_word_of_another_solvers_figure_does_not_take_it(results_with):
    chart = Chart("The error of u from a.", [panel(curve("error"), curve("u"))]).of("a")
    assert shown(results_with(chart, methods=["a", "error", "u"])) == [["a"]]


def test_each_curve_of_a_study_that_has_a_methods_label_is_that_methods(results):
    methods = results.cases[0].methods
    curves = [
        each
        for figure in figures(replace(results, cases=results.cases[:1]))
        for plot in figure.panels
        if isinstance(plot, Plot) and "-solution-" not in figure.anchor
        for each in plot.curves
        if each.label in methods
    ]
    assert len(curves) > 3 * len(methods)
    assert [each.method for each in curves] == [each.label for each in curves]


def test_other_curves_keep_clear_of_the_colours_of_methods(results_with):
    named = curve("delta", "delta"), curve("delta, halved", "delta"), curve("u", "rk4")
    (plot,) = figures(results_with(Chart("", [panel(*map(curve, "abcdefghij"), *named)])))[0].panels
    styles = {each.label: each.style for each in plot.curves}
    assert len({style.colour for style in styles.values()}) == 13
    assert styles["delta"] == style_of("delta") and styles["u"] == style_of("rk4")
