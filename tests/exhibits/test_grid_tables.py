import testbench as tb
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
