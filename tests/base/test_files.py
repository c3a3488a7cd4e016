import pytest

from testbench import InputError
from testbench.base.files import read_text, replacing_atomically


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(InputError, match=r"kept\.txt"), replacing_atomically(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]


@pytest.mark.parametrize("comment", ["", "20 °C", "presión", "½ m v²", "Ø 5 Å"])
@pytest.mark.parametrize("formula", ["k–x", "2·k", "2×k", "6÷k", "-k*x³ - v²", "µ*x"])
def test_western_signs_keep_their_meaning(comment, formula, tmp_path):
    text = f'# {comment}\nspan = [0, 2]\n[derivatives]\ny = "{formula}"\n'
    (tmp_path / "case.toml").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "case.toml", 1000) == text


def test_a_letter_after_much_ascii(tmp_path):
    text = "# plain\n" * 100_000 + "ω"
    (tmp_path / "long").write_bytes(text.encode())
    assert read_text(tmp_path / "long", 2**20) == text
