"""Real Dask clusters on loopback, started with the manual's commands."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import testbench as tb
from testbench.base.errors import WorkerLost
from testbench.base.jobs import Job
from testbench.base.progress import no_progress
from testbench.studies import cluster as clusters
from testbench.studies import finished
from testbench.studies.execute import Workers, execute
from testbench.studies.harness import _plan_jobs
from testbench.studies.recipe import gather_recipe
from testbench.studies.subjects import build_subjects

MANUAL = (Path(__file__).parents[2] / "docs/reference/cluster.md").read_text("utf-8")


class Dask:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, role, *more, **settings):
        (line,) = re.findall(rf"(?m)^dask {role} (.*) &$", MANUAL)
        arguments = re.sub(r"tcp://\S+|--nworkers \d", "", line).replace(":8787", ":0").split()
        assert arguments.count("127.0.0.1") == arguments.count("127.0.0.1:0") == 1, (
            "not on loopback"
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-m", "dask", role, *arguments, *more]
        self.processes.append(subprocess.Popen(command, **quiet, **settings))
        return self.processes[-1]

    def start_scheduler(self):
        note = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", note)
        while not (note.exists() and note.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.1)
        self.address = json.loads(note.read_text())["address"]

    def add_worker(self, **settings):
        return self.start("worker", self.address, "--no-nanny", **settings)

    def run(self, jobs, progress=no_progress):
        return [x.result for x in execute(jobs, Workers(scheduler=self.address), progress)]


@pytest.fixture
def dask(tmp_path, monkeypatch):
    monkeypatch.setattr(finished, "_environment_digest", os.urandom(8).hex)
    monkeypatch.setattr(clusters, "MAX_WAIT_SECONDS", 120)
    dask = Dask(tmp_path)
    try:
        dask.start_scheduler()
        yield dask
    finally:
        for process in dask.processes:
            process.kill()
            process.wait()


def naps(*seconds):
    """Jobs that take so long, and are started in this order."""
    return [Job(f"nap {i}", 100 - i, time.sleep, (x,)) for i, x in enumerate(seconds)]


def kept(jobs):
    return [i for i, _ in finished.recall(jobs)]


pytestmark = pytest.mark.filterwarnings("ignore:The cluster has no worker")


def test_the_same_results_even_if_a_worker_is_lost(dask, case_file):
    text = 'span = [0, 1]\n[derivatives]\ny = "-2*y"\n[initial]\ny = 1\n'
    path = case_file(text, "decay.toml")
    recipe = case_file('cases = ["decay.toml"]\nstudies = ["stability"]', "recipe.toml")
    first, _ = dask.add_worker(), dask.add_worker()
    jobs = _plan_jobs(build_subjects(gather_recipe([recipe], False).requests)[0], True)
    serial = [job.function(*job.args) for job in jobs]
    path.unlink()
    assert dask.run(jobs, lambda *_: first.kill()) == serial

    sockets = [
        x for y in dask.processes if y is not first for x in psutil.Process(y.pid).net_connections()
    ]
    assert {connection.laddr.ip for connection in sockets if connection.status == "LISTEN"} == {
        "127.0.0.1"
    }


@pytest.mark.slow
def test_a_late_worker_with_other_code_is_found_out(dask, tmp_path):
    copy = tmp_path / "other" / "testbench"
    shutil.copytree(Path(tb.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / "analysis" / "order.py").open("a") as file:
        file.write("MIN_POINTS = 1\n")
    honest, jobs = dask.add_worker(), naps(0, 600)

    def swap_workers(*_):
        honest.kill()
        dask.add_worker(cwd=copy.parent, env=os.environ | {"PYTHONPATH": str(copy.parent)})

    with pytest.raises(tb.InputError, match=r"worker tcp://127.* version"):
        dask.run(jobs, swap_workers)
    assert kept(jobs) == [0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "blow", "complaint"),
    [
        (1, "SIGKILL", "last worker"),
        (0, "SIGKILL", "scheduler at tcp://127"),
        (0, "SIGSTOP", "scheduler at tcp://127"),
    ],
)
def test_a_loss_ends_the_wait_and_keeps_what_finished(
    dask, monkeypatch, capfd, victim, blow, complaint
):
    dask.add_worker()
    jobs = naps(0, 600)

    def strike(*_):
        monkeypatch.setattr(clusters, "MAX_WAIT_SECONDS", 1)
        monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.5)
        dask.processes[victim].send_signal(getattr(signal, blow))

    with pytest.raises(WorkerLost, match=complaint):
        dask.run(jobs, strike)
    assert kept(jobs) == [0]
    assert not capfd.readouterr().err


def test_no_worker_and_no_scheduler(dask, monkeypatch):
    monkeypatch.setattr(clusters, "MAX_WAIT_SECONDS", 1)
    with pytest.raises(tb.InputError, match="dask worker"), pytest.warns(match=" 1 s"):
        dask.run(naps(0))
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.5)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        dask.address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(tb.InputError, match=rf"{dask.address}.*dask scheduler"):
            dask.run(naps(0))
