import os
import subprocess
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
        ("win32", "", 500, 60),
        ("win32", "", 59, 59),
    ],
)
def test_the_size_of_a_pool(platform, quota, jobs, size, monkeypatch, tmp_path):
    (tmp_path / "quota").write_text(quota)
    monkeypatch.setattr(pool, "CPU_QUOTA_FILE", tmp_path / "quota")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(sys, "platform", platform)
    assert pool_size(jobs, worthwhile=70.5) == size


def test_a_worker_has_one_thread_and_is_heard_compiling_and_missed_if_it_dies(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    heard = []
    monkeypatch.setattr(progress, "compile_watchers", [heard.append])
    with pytest.raises(WorkerLost), process_pool(1) as workers:
        assert workers.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
        workers.submit(progress.announce_compile, 1).result()
        workers.submit(os._exit, 1).result()
    assert (heard, os.environ["OMP_NUM_THREADS"]) == ([1], "7")


def test_workers_do_not_run_the_script_again_and_end_when_it_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time\n"
        "from testbench.base.pool import process_pool\n"
        "print('started', flush=True)\n"
        "with process_pool(2) as workers:\n"
        "    workers.submit(os.getpid).result()\n"
        "    busy = workers.submit(time.sleep, 600)\n"
        "    print('busy', flush=True)\n"
        "    busy.result()\n"
    )
    script = subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE)
    assert [script.stdout.readline().strip() for _ in range(2)] == [b"started", b"busy"]
    script.kill()
    # The workers share its output, so that ends only when all of them have.
    assert script.communicate(timeout=60)[0] == b""
