import pytest

from testbench import InputError
from testbench.readers.tables.reader import parse_table
from testbench.readers.tables.zones import read_zones

FIRST = """VARIABLES = "h", "CL", "CD"
ZONE T="a, I=9", I=3, DATAPACKING=BLOCK
0.4 0.2 0.1 1 2
3 4 5 6
"""


@pytest.fixture
def second_zone(tmp_path):
    def read(text):
        (tmp_path / "zones.dat").write_text(FIRST + text)
        table = list(read_zones(tmp_path / "zones.dat").values())[-1]
        return dict(zip(table.names, table.values.T.tolist(), strict=True))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "ZONE I=3, DATAPACKING=BLOCK, VARSHARELIST=([1]=1)\n7 7 8\n4 5 6",
        "ZONE I=3\n VARSHARELIST = ([1, 3])\n7\n7\n8",
        "ZONE I=3, F=POINT, D=(1)\n7 4\n7 5\n8 6",
        "zone varsharelist=([1]=1,[3-3]=1), f=block\n2*7, 8",
        "ZONE I=1, J=3, K=1\nAUXDATA I='5'\n0.4 7 4 0.2\n7 5 0.1 8 6",
        "ZONE I=3, VARSHARELIST=([1,3])\n7\n7\n8\nZONE I=3, VARSHARELIST=([1-3])",
        "ZONE N=3, E=2, ZONETYPE=FELINESEG\n0.4 7 4\n0.2 7 5\n0.1 8 6\n1 2\n2 3",
        "ZONE I=3\n0.4 7 4\n0.2 7 5\n0.1 8 6\nGEOMETRY X=0, Y=0, T=LINE\n1\n2\n0 0\n1 1",
    ],
)
def test_ways_to_write_a_zone(second_zone, text):
    assert second_zone(text) == {"h": [0.4, 0.2, 0.1], "CL": [7, 7, 8], "CD": [4, 5, 6]}


def test_a_passive_variable_is_left_out(second_zone):
    assert second_zone("ZONE I=2, PASSIVEVARLIST=[2]\n1 2\n3 4") == {"h": [1, 3], "CD": [2, 4]}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("ZONE I=3\n1 2 3\n4 5 6", r"line 5: \D*6\D*3\D*3\D*9"),
        ("ZONE I=1\n1 2 3\n4 5 6", r"line 5: \D*6\D*1\D*3\D*3"),
        ("ZONE I=3", r"line 5: \D*0"),
        ("ZONE F=BLOCK\n1 2 3 4", r"line 5: \D*4"),
        ("ZONE\n1 2\n3 4\n5 6", "line 7: "),
        ("ZONE I=3\n1 2 3\n4 5\n6 7 8 9", "line 7: "),
        ("ZONE I=2, VARSHARELIST=([1])\n1 2\n3 4", r"line 5: \D*2\D*1\D*3"),
        ("ZONE I=3, VARSHARELIST=([1]=2)\n1 2\n3 4\n5 6", "zone 2"),
        ("ZONE I=3, VARSHARELIST=([1-999999999])", "999999999"),
        ("ZONE I=3, VARLOCATION=([2]=CELLCENTERED)\n1 2 3", "line 5: "),
        ("ZONE\n999999999*1", "20,000,000"),
    ],
)
def test_what_does_not_fit_is_refused(second_zone, text, pattern):
    with pytest.raises(InputError, match=pattern):
        second_zone(text)


def test_zones_follow_one_another_in_a_single_table():
    text = FIRST + "ZONE I=3, VARSHARELIST=([1,3])\n7\n7\n8"
    assert parse_table(text.encode(), "zones").column(1).tolist() == [1, 2, 3, 7, 7, 8]
