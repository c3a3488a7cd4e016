import io
import os
import subprocess
import sys

import pytest

from testbench.base import progress
from testbench.base.errors import WorkerLost
from testbench.base.pool import pool_size, process_pool

V2 = "/sys/fs/cgroup/cpu.max"
V1_QUOTA, V1_PERIOD = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("files", "jobs", "size"),
    [
        ({V2: "max 100000"}, 500, 128),
        ({V2: "max 100000"}, None, 70),
        ({V2: "250000 100000"}, None, 3),
        ({V1_QUOTA: "150000\n", V1_PERIOD: "100000\n"}, 8, 2),
        ({V1_QUOTA: "-1\n", V1_PERIOD: "100000\n"}, 500, 128),
    ],
)
def test_the_size_of_a_pool(files, jobs, size, monkeypatch):
    from loky.backend import context

    with monkeypatch.context() as machine:
        machine.setattr(context, "open", lambda path: io.StringIO(files[path]), raising=False)
        machine.setattr(os.path, "exists", files.__contains__)
        machine.setattr(os, "cpu_count", lambda: 128)
        machine.setattr(os, "sched_getaffinity", lambda _: set(range(128)), raising=False)
        found = pool_size(jobs, worthwhile=70.5)
    assert found == size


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
