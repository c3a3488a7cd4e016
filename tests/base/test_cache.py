"""The cache only ever costs time."""

import os
import subprocess
import sys
import threading
import time

import pytest

from testbench.base import cache
from testbench.base.cache import digest, load_cached, load_or_make, store_cached
from testbench.base.files import LOCK_FILE, locked


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TESTBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_bytes_until_prune", 0)
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data.replace(b"\x3f\xf0", b"\x3f\xf8"),  # still a valid pickle
    ],
)
def test_a_damaged_entry_is_made_again(root, damage):
    assert load_or_make("compiled", digest(1), lambda: [1.0, 2.0]) == [1.0, 2.0]
    assert load_or_make("compiled", digest(1), list) == [1.0, 2.0]
    for file in root.glob("*/*"):
        file.write_bytes(damage(file.read_bytes() or b"no lock"))
    assert load_or_make("compiled", digest(1), lambda: "again") == "again"
    assert load_cached("compiled", digest(1)) == "again"


def test_an_entry_under_another_name_is_not_used(root):
    store_cached("finished", digest(1), "one")
    (root / "finished" / f"{digest(1)}.pickle").rename(root / "finished" / f"{digest(2)}.pickle")
    assert load_cached("finished", digest(2)) is None


def test_a_cache_that_cannot_be_made(root, monkeypatch):
    (root / "file").touch()
    monkeypatch.setenv("TESTBENCH_CACHE", str(root / "file"))
    assert load_or_make("compiled", digest(1), lambda: "made") == "made"
    folder = cache.cache_folder.__wrapped__("gate")
    assert folder.is_dir() and root not in folder.parents


def test_what_is_being_made_is_waited_for(root):
    started = threading.Event()

    def slowly():
        started.set()
        time.sleep(0.2)
        return "first"

    other = threading.Thread(target=load_or_make, args=("compiled", digest(1), slowly))
    other.start()
    started.wait()
    assert load_or_make("compiled", digest(1), lambda: "second") == "first"
    other.join()


def test_a_lock_dies_with_its_process(tmp_path):
    code = (
        "import pathlib, sys; from testbench.base.files import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / LOCK_FILE], **pipes) as holder:
        holder.stdout.readline()
        with locked(tmp_path / LOCK_FILE, 0.05) as acquired:
            assert not acquired
        holder.kill()
    with locked(tmp_path / LOCK_FILE) as acquired:
        assert acquired


def test_the_bound_drops_what_is_unused_and_nothing_of_the_users(root, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 10**6)

    def plant(name, dated):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(bytes(50_000))
        os.utime(root / dated, (1, 1))
        return root / name

    old = [plant(f"gate/{digest(0)}/part", f"gate/{digest(0)}")]
    # These have names like the cache's own, and lack its marks.
    names = [f"references/{digest(0)}{suffix}" for suffix in ("", ".pickle", ".lock", ".py")]
    users = [plant(name, name) for name in (*names, "references/paper.pdf")]
    users.append(plant(f"gate/{digest(2)}/part", f"gate/{digest(2)}"))
    spared = [*users, plant(f"gate/{digest(1)}/part", f"gate/{digest(1)}")]
    for path in (old[0], spared[-1]):
        cache.mark_folder(path.parent)
        os.utime(path.parent, (1, 1))
    kinds = ["compiled", "machine-code", "references", "finished"]
    with locked(spared[-1].with_name(LOCK_FILE)):
        os.utime(spared[-1].parent, (1, 1))
        store_cached("compiled", digest("used"), "often")
        for i in range(60):
            store_cached(kinds[i % 4], digest(i), bytes(40_000))
            assert load_cached("compiled", digest("used")) == "often"
    assert all(path.exists() for path in spared) and not any(path.exists() for path in old)
    assert load_cached("finished", digest(59)) and not load_cached("machine-code", digest(1))
    ours = [path for path in root.rglob("*") if path.is_file() and path not in users]
    assert 0.7e6 < sum(path.stat().st_size for path in ours) <= 1e6


def test_only_a_marked_folder_that_is_old_and_idle_is_removed(tmp_path):
    for name in ("old", "in use", "recent"):
        cache.mark_folder(tmp_path / name)
    (tmp_path / digest(0)).mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "in use")
    with locked(tmp_path / "in use" / LOCK_FILE):
        for name in ("old", "in use", digest(0)):
            os.utime(tmp_path / name, (1, 1))
        cache.remove_unused(tmp_path, 1000)
    assert {path.name for path in tmp_path.iterdir()} == {"in use", "recent", "link", digest(0)}
