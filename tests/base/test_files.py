import pytest

from testbench import InputError
from testbench.base import cache
from testbench.base.files import replacing


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(InputError, match="can't be written"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_a_damaged_cache_entry_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda name: tmp_path)
    cache.remember("any", "key", [1.0, 2.0], most=5)
    assert cache.recalled("any", "key") == [1.0, 2.0]
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"\xf0", b"\xf8"))  # still a valid pickle
    assert cache.recalled("any", "key") is None


def test_a_cache_that_cannot_be_made_falls_back(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TESTBENCH_CACHE", str(tmp_path / "file"))
    folder = cache.cache_folder.__wrapped__("compiled")
    assert folder.is_dir()
    assert tmp_path not in folder.parents
