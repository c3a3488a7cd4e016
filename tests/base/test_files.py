import pytest

from testbench import InputError
from testbench.base.files import replacing_atomically


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(InputError, match=r"kept\.txt"), replacing_atomically(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]
