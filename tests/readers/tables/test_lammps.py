import pytest

from testbench import InputError
from testbench.readers.tables.reader import parse_table

START = "Per MPI rank memory allocation (min/avg/max) = 2.6 | 2.6 | 2.6 Mbytes\n"
END = """Loop time of 0.0123 on 1 procs for 20 steps with 2 atoms

Section |  min time  |  avg time  |  max time  |%varavg| %total
Pair    | 0.001      | 0.001      | 0.001      |   0.0 | 10.00
Histogram: 1 0 0 0 0 0 0 0 0 0
"""
BANNER = "LAMMPS (2 Aug 2023)\nregion box block 0 10 0 10 0 10\n  1 by 1 by 1 MPI processor grid\n"


def parse(*runs):
    return parse_table((BANNER + END.join(START + run for run in runs)).encode(), "log")


def test_runs_are_joined_by_the_names_of_their_columns():
    table = parse(
        "Step Temp\n0 9\n5 8\n",
        "Step TotEng Press c_x[1]\n0 1.5 7 3\nWARNING: Bond too long (fix.cpp:12)\n10 1.25 7 4\n",
        "   Step c_x[1] TotEng\n10 4 1.25\n20 5 1.0\n30 6",
    )
    assert table.names == ["Step", "c_x[1]", "TotEng"]
    assert table.values.tolist() == [[0, 3, 1.5], [10, 4, 1.25], [20, 5, 1]]
    assert len(table.notes) == 2


def test_a_run_whose_steps_start_again_keeps_every_row():
    run = "Time Step TotEng\n0 0 1\n0.5 10 2\n"
    assert parse(run, run).column(0).tolist() == [0, 0.5, 0, 0.5]


def test_a_log_with_no_columns_is_refused():
    with pytest.raises(InputError, match="thermo_style"):
        parse("------ Step 0 ----- CPU = 0 (sec) ------\nTotEng = 1.5 KinEng = 0.5\n")
