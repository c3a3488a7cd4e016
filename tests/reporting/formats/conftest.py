"""A page with the kinds of case that try the picker and the downloads, made up from formulas."""

from dataclasses import replace

import pytest

from testbench.reporting.content.outline import compose
from testbench.reporting.formats.html import to_page
from testbench.reporting.formats.rendering import render
from testbench.results import store
from testbench.results.exhibits import Chart, Panel, Particles, Snapshot, series
from testbench.results.records import CaseResult, Cheapest, Cost, Results

STEPPED = ["euler", "midpoint", "heun", "rk4", "verlet", "radau5"]


def crowded_case(convergence):
    """Seven methods, of which taylor has no fixed step. A timing scatters by a quarter of it."""
    findings = [convergence(method, order) for order, method in enumerate([*STEPPED, "taylor"], 1)]
    findings = [
        replace(finding, levels=[replace(x, spread=x.seconds / 4) for x in finding.levels])
        for finding in findings
    ]
    findings[-1] = replace(findings[-1], refined="tolerance", tolerances=findings[-1].levels)
    costs = [Cost("rk4", 128, 0.003, 0.0005), Cost("taylor", 14, 0.004, 0.001, bound=True)]
    means = series("mean", [1, 2], [1.00000012, 1.00000003], "measured", [2e-8, None])
    return CaseResult(
        "orbit",
        "An orbit",
        scenario="Planets",
        convergence=findings,
        cheapest=Cheapest(1e-6, "rk4 is cheapest.", costs),
        exhibits=[Chart("Means.", [Panel("h", "mean", [means], '=A1, "B"')])],
    )


def merged_field_case(convergence):
    """Two solvers of a PDE, one of whose names begins with the other's."""
    findings, maps = [], []
    for order, solver in enumerate(["solve", "solve (2)"], 1):
        finding = replace(convergence(solver, order), refined="spacing", field="u")
        findings += [replace(finding, norm=norm) for norm in ("L1", "L2")]
        patches = Snapshot("h = 0.5", 0.5, [0.25, 0.75], [0.5, 0.5], [order, None], cell=[0.5, 1])
        caption = f"The error of u from {solver} on each grid."
        maps.append(Particles(caption, "error", [patches]).of(solver))
    return CaseResult("plate", "A plate", "external", solution=maps, convergence=findings)


@pytest.fixture(scope="session")
def crowded_results(make_convergence):
    return Results("Crowded", [crowded_case(make_convergence), merged_field_case(make_convergence)])


@pytest.fixture(scope="session")
def crowded_page(crowded_results, tmp_path_factory):
    """The path of their HTML."""
    folder = tmp_path_factory.mktemp("crowded")
    store.save(crowded_results, folder / "results")
    page = to_page(render(compose(crowded_results)), folder / "results")
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"
