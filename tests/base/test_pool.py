import os
import sys

import pytest

from testbench.base import pool, progress
from testbench.base.errors import WorkerLost
from testbench.base.pool import pool_size, process_pool


@pytest.mark.parametrize(
    ("platform", "quota", "jobs", "size"),
    [
        ("linux", "max 100000", 500, 128),
        ("linux", "max 100000", None, 70),
        ("linux", "250000 100000", None, 3),
        ("win32", "", 500, 61),
        ("win32", "", 60, 60),
    ],
)
def test_the_size_of_a_pool(platform, quota, jobs, size, monkeypatch, tmp_path):
    (tmp_path / "quota").write_text(quota)
    monkeypatch.setattr(pool, "QUOTA", tmp_path / "quota")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(sys, "platform", platform)
    assert pool_size(jobs, worthwhile=70.5) == size


def test_a_worker_has_one_thread_and_is_heard_compiling_and_missed_if_it_dies(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.setattr(progress, "compile_watchers", [(heard := []).append])
    with pytest.raises(WorkerLost, match="died"), process_pool(1) as workers:
        assert workers.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
        workers.submit(progress.announce_compile, 1).result()
        workers.submit(os._exit, 1).result()
    assert (heard, os.environ["OMP_NUM_THREADS"]) == ([1], "7")
