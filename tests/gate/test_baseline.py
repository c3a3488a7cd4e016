import pytest

from testbench import InputError
from testbench.gate.baseline import read_baseline, write_baseline

FORMAT_1 = """{
  "format": 1,
  "checks": {
    "ω-spring: rk4": {
      "status": "finished",
      "error": "round-off",
      "order verdict": ["confirmed", "higher"],
      "order": 4.002,
      "drift of energy": "chaotic",
      "evaluations": 4000,
      "steps": [980, 1030]
    }
  }
}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_is_read_however_it_was_saved_and_written_back_the_same(tmp_path, encoding):
    path = tmp_path / "baseline.json"
    path.write_text(FORMAT_1, encoding=encoding, newline="\r\n")
    write_baseline(path, read_baseline(path, ""))
    assert path.read_bytes() == FORMAT_1.encode()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 100_000,
        FORMAT_1[:150],
        "<<<<<<< HEAD\n" + FORMAT_1,
        '{"format": 1, "checks": {}}',
        '{"format": 1, "checks": {"s": {}}}',
        FORMAT_1.replace('"steps"', '"order"'),
        FORMAT_1.replace('"finished"', "3"),
        *(FORMAT_1.replace("4.002", x) for x in ["NaN", "1e999", "null", "true", '"4"', "[4]"]),
    ],
    ids=lambda text: str(len(text)),
)
def test_damage_is_refused_with_the_command_that_repairs_it(tmp_path, text):
    (path := tmp_path / "baseline.json").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=r"baseline.json: .*`the command`"):
        read_baseline(path, "the command")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (path := tmp_path / "baseline.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 2"):
        read_baseline(path, "")
