import pytest

from testbench import InputError
from testbench.readers.tables.reader import parse_table

TOP = """# Created by: gmx energy
@    title "GROMACS Energies"
@    xaxis  label "Time (ps)"
@    yaxis  label "E (kJ mol\\S-1\\N)"
@TYPE xy
@ view 0.15, 0.15, 0.75, 0.85
"""


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            '@ s0 legend "LJ (SR)"\n@ s1 legend "Kinetic En."\n0 1 2\n1 3 4\n',
            ["LJ (SR)", "Kinetic En."],
        ),
        ('@ legend string 0 "dH/d\\xl\\f{}"\n0 1\n1 3\n&\n', ["dH/dλ"]),
        ("0 1\n1 3\n", ["E (kJ mol-1)"]),
    ],
)
def test_legends_are_the_names(text, names):
    table = parse_table((TOP + text).encode(), "energy.xvg")
    assert (table.names, table.column(1).tolist()) == (["Time (ps)", *names], [1, 3])


def test_more_legends_than_columns_are_refused():
    with pytest.raises(InputError, match=r"2\D*1"):
        parse_table(b'@ s0 legend "a"\n@ s1 legend "b"\n0 1\n1 2\n&\n0 3\n1 4', "sets.xvg")
