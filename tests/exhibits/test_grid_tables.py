import numpy as np

import testbench as tb
from testbench.exhibits.grids.report import exhibits
from testbench.exhibits.grids.values import celik_table, summary_table


def test_a_quantity_that_may_be_zero_gets_no_percentages():
    """The drag is 1 + h², the lift h²/10, and the side force is noise about 0."""
    columns = {
        "drag": [1.16, 1.04, 1.01],
        "lift": [0.016, 0.004, 0.001],
        "side": [2e-9, -1e-9, 3e-10],
    }
    found = list(tb.gci({"h": [0.4, 0.2, 0.1], **columns}))
    rows = {label: cells for label, *cells in celik_table(found).rows}
    assert rows["approximate relative error"] == ["2.97%", None, None]
    assert rows["approximate absolute error"] == [None, "0.003", "1.3e-09"]
    assert not any("%" in (cell or "") for cells in rows.values() for cell in cells[1:])
    assert [row[-1] is None for row in summary_table(found).rows] == [False, True, True]


def test_a_finding_on_one_line_of_a_field_names_the_line():
    runs = []
    for n in 8, 16, 32:
        x, y = np.mgrid[0 : n + 1, 0 : n + 1].reshape(2, -1) / n
        runs.append({"x": x, "y": y, "T": x + y + (1 + y) / n**2})
    statement, *_, chart = exhibits(list(tb.gci(runs, along="x=0.5")))
    assert statement.title.startswith("T at x = 0.5") and chart.caption.startswith("T at x = 0.5")
