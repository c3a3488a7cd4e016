import pytest

from testbench.reporting.content.attribution import method_named_in
from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure
from testbench.reporting.figures.plots import methods_in
from testbench.reporting.style import style_of
from testbench.results.exhibits import Chart, Panel, series
from testbench.results.records import CaseResult, Results

METHODS = ["euler", "symplectic-euler", "solve", "solve (2)", "a.py:f[0]"]


@pytest.mark.parametrize(
    ("text", "method"),
    [
        ("The run of euler, against the reference.", "euler"),
        ("symplectic-euler: stable", "symplectic-euler"),
        ("u from solve (2) on each grid", "solve (2)"),
        ("u from a.py:f[0].", "a.py:f[0]"),
        ("backward-euler, euler-maruyama and a solver", None),
        ("euler against solve", None),
    ],
)
def test_only_a_whole_name_that_stands_alone_counts(text, method):
    assert method_named_in(text, METHODS) == method


def panel(*labels, title=""):
    return Panel("t", "x", [series(label, [0, 1], [0, 1]) for label in labels], title)


@pytest.fixture
def panels_of(make_convergence):
    def compose_chart(caption, *panels):
        findings = [make_convergence(method, 1) for method in ("delta", "rk4")]
        case = CaseResult("a", convergence=findings, solution=[Chart(caption, list(panels))])
        return next(x for x in compose(Results("", [case])).blocks if isinstance(x, Figure)).panels

    return compose_chart


def test_labels_come_before_titles_and_titles_before_the_caption(panels_of):
    panels = panels_of(
        "Of rk4.", panel("rk4", title="delta"), panel("x", title="delta"), panel("x")
    )
    assert list(map(methods_in, panels)) == [["rk4"], ["delta"], []]
    assert list(map(methods_in, panels_of("Of rk4.", panel("x"), panel("y")))) == [["rk4"]] * 2


def test_other_curves_keep_clear_of_the_colours_of_methods(panels_of):
    (plot,) = panels_of("", panel(*"abcdefghij", "delta", "delta, halved", "u from rk4"))
    styles = {curve.label: curve.style for curve in plot.curves}
    assert len({style.colour for style in styles.values()}) == 13
    assert styles["delta"] == style_of("delta") and styles["u from rk4"] == style_of("rk4")
