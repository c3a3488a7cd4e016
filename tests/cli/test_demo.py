import re

import pytest
from click.testing import CliRunner

from testbench.cli.main import main


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", *map(str, arguments)])


@pytest.mark.slow
def test_the_lessons_are_written_and_their_point_is_printed(tmp_path):
    result = demo("--out", tmp_path)
    assert result.exit_code == 0
    pages = {"index.html", "order.html", "frames.html", "ball.html", "tank.html", "handout.pdf"}
    assert {path.name for path in tmp_path.iterdir()} == pages
    rows = [" ".join(line.split()) for line in result.output.splitlines()]
    (euler,) = [row for row in rows if row.startswith("forward Euler 0.01 unstable")]
    assert float(euler.split()[-1]) == pytest.approx(1.01**1000, rel=1e-4)
    for cells in ("0.19 stable", "0.21 unstable", "backward Euler 0.01 stable"):
        assert any(cells in row for row in rows)


def test_a_case_file_gets_one_page(tmp_path):
    case = tmp_path / "decay.toml"
    case.write_text('span = [0, 10]\nderivatives = { y = "-4*y" }\ninitial = { y = 1 }')
    result = demo(case, "--out", tmp_path / "out")
    assert result.exit_code == 0
    assert re.search(r"\bstable\b.* 0\.5\b", result.output)  # Euler's limit is 2/4.
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"index.html", "handout.pdf"}


@pytest.mark.parametrize(
    ("case", "out", "culprit"),
    [
        ("dam-break", "new", "testbench animate"),
        ("geometric-brownian", "new", "noise"),
        ("hanging-sprin", "new", "'hanging-spring'"),
        ("hanging-spring", "file", "file"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, case, out, culprit):
    (tmp_path / "file").touch()
    result = demo(case, "--out", tmp_path / out)
    assert (result.exit_code, culprit in result.output) == (2, True)
    assert not (tmp_path / "new").exists()
