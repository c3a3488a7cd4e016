"""`solve --csv` replaces only a table that it wrote, and that nobody has changed."""

import pytest


@pytest.fixture
def solve(command, tmp_path):
    return lambda *words: command("solve", "free-fall", *words, "--csv", tmp_path / "run.csv")


def test_an_earlier_table_is_replaced_whatever_its_line_ends(solve, tmp_path):
    table = tmp_path / "run.csv"
    table.touch()
    assert solve().exit_code == solve().exit_code == 0
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    assert solve("--dt", 2).exit_code == 0
    assert [line.split(",")[0] for line in table.read_text().split()] == [
        "t",
        "0.0",
        "2.0",
        "4.0",
        "6.0",
    ]


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_users_table_is_kept_though_it_looks_the_same(solve, tmp_path, was_ours):
    table, mine = tmp_path / "run.csv", "t,z,v\n0.0,120.0,0.0\n"
    if was_ours:
        solve()
    table.write_text(mine)
    result = solve()
    assert (result.exit_code, "run.csv" in result.output, table.read_text()) == (2, True, mine)
