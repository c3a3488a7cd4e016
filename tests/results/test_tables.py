import csv

from testbench.results.exhibits import Particles, Snapshot, series
from testbench.results.records import CaseResult, Results, Stability
from testbench.results.tables import csv_tables


def rows_of(name, **parts):
    text = csv_tables(Results("", [CaseResult("a", **parts)]))[name]
    return list(csv.reader(text.splitlines()))[1:]


def test_the_edge_of_a_stability_region_is_among_the_curves():
    edge = series("", [0, -1, -2], [0, 1, 0])
    limit = Stability("a", "euler", "never", None, None, True, "", [], edge, reason="as-predicted")
    rows = rows_of("curves.csv", stability=[limit])
    assert {row[1] for row in rows} == {"region: euler"}
    assert [float(row[6]) for row in rows] == [0, -1, -2]


def test_a_map_has_a_row_for_each_patch_and_particles_have_none():
    patches = Snapshot("h = 1", 1, [0.5], [1.5], [2.5], cell=[1, 1])
    figure = Particles("The error. More.", "e", [patches, Snapshot("", 1, [0], [0], [0])])
    assert rows_of("maps.csv", solution=[figure]) == [
        ["a", "The error", "h = 1", "e", "0.5", "1.5", "2.5"]
    ]
