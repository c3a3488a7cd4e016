"""The CSV of figures and tables holds all that they show."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Table
from testbench.reporting.formats.figure_data import figure_to_csv, has_data
from testbench.reporting.formats.tables import table_to_csv
from testbench.results.exhibits import Chart, Panel, series


def block_of(results, anchor):
    blocks = compose(results).blocks
    return next(x for x in blocks if isinstance(x, Figure | Table) and x.anchor == anchor)


def rows_of(results, anchor):
    block = block_of(results, anchor)
    text = figure_to_csv(block) if isinstance(block, Figure) else table_to_csv(block)
    return list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))


def test_a_table_keeps_its_spreads_and_its_bounds(crowded_results):
    rows = rows_of(crowded_results, "1-orbit-cheapest")
    assert [(x["Time (s)"], x["Time, ± (s)"], x["Time, bound"]) for x in rows] == [
        ("0.003", "0.0005", ""),
        ("0.004", "0.001", "≤"),
    ]


def test_an_order_keeps_its_uncertainty(results, make_convergence):
    finding = replace(make_convergence("rk4", 4), uncertainty=0.02)
    results = replace(results, cases=[replace(results.cases[0], convergence=[finding])])
    assert rows_of(results, "1-spring-orders")[0]["Order, ±"] == "0.02"


def test_a_figure_keeps_its_error_bars_in_both_directions(crowded_results):
    means = rows_of(crowded_results, "1-orbit-evidence-1")
    assert [(x["y"], x["y_spread"]) for x in means] == [("1.00000012", "2e-08"), ("1.00000003", "")]
    assert means[0]["title"] == '\'=A1, "B"'
    times = [x for x in rows_of(crowded_results, "1-orbit-work") if x["x_label"] == "time (s)"]
    assert len(times) == 35 and all(float(x["x_spread"]) == float(x["x"]) / 4 for x in times)


def test_a_map_has_a_row_for_each_patch(crowded_results):
    rows = [list(row.values()) for row in rows_of(crowded_results, "2-plate-solution-2")]
    assert rows == [["1", "h = 0.5", "0.25", "0.5", "2"], ["1", "h = 0.5", "0.75", "0.5", ""]]


def test_the_edge_of_eulers_region_is_the_unit_circle_about_minus_one(results):
    edge = [x for x in rows_of(results, "1-spring-regions") if x["series"] == "euler"]
    radii = [np.hypot(float(x["x"]) + 1, float(x["y"])) for x in edge]
    assert radii == pytest.approx([1] * 61)


def test_a_mesh_offers_no_empty_file(results):
    mesh = Chart("A mesh.", [Panel("x", "y", [series("", [0, 1], [0, 1], "mesh")])])
    results = replace(results, cases=[replace(results.cases[0], exhibits=[mesh])])
    assert not has_data(block_of(results, "1-spring-evidence-1"))
