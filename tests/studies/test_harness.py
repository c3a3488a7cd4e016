"""Recipes, and running a study in this process, in a pool and on a cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import testbench as tb
from testbench.adapters.subjects import subjects_of
from testbench.base.progress import silent
from testbench.results import store
from testbench.results.store import to_data
from testbench.studies import finished
from testbench.studies.execute import Workers
from testbench.studies.harness import STUDIES, run_studies
from testbench.studies.recipe import built_in_recipes, gather

DECAY = 'span = [0, 1]\n[parameters]\nk = 2\n[derivatives]\ny = "-k*y"\n[initial]\ny = 1\n'
RECIPE = """
title = "Mine"
methods = ["heun", "dopri5"]
cases = [
    "decay.toml",
    { case = "decay.toml", parameters = { k = 4 }, methods = ["rk4"], steps = [0.1, 0.05, 0.025] },
    { case = "hanging-spring", studies = ["energy"], energy_dt = 0.02 },
]
"""


@pytest.fixture
def recipe(case_file):
    case_file(DECAY, "decay.toml")
    return gather([case_file(RECIPE, "mine.toml")], False)


def study(recipe, progress=silent, **workers):
    return run_studies(subjects_of(recipe.requests), Workers(**workers), progress, True)


def without_times(data):
    if isinstance(data, dict):
        timed = ("seconds", "spread", "cheapest")
        return {key: without_times(value) for key, value in data.items() if key not in timed}
    return [without_times(item) for item in data] if isinstance(data, list) else data


def test_a_recipe_chooses_cases_methods_ladders_and_studies(recipe):
    first, second, spring = study(recipe)
    assert (recipe.title, first.name, second.name) == ("Mine", "decay", "decay-2")
    assert [each.method for each in first.convergence] == ["heun", "dopri5"]
    assert [level.h for level in second.convergence[0].levels] == [0.1, 0.05, 0.025]
    assert second.stability[0].critical_dt == pytest.approx(2.785294 / 4)
    assert (spring.convergence, spring.stability, spring.energy[0].dt) == ([], [], 0.02)


@pytest.mark.parametrize("name", built_in_recipes())
def test_shipped_recipes_load(name):
    assert gather([name], False).requests


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('cases = ["pendulm"]', r"cases\[1\].*Did you mean 'pendulum'"),
        ('Methods = ["rk4"]\ncases = ["pendulum"]', "Did you mean 'methods'"),
        ('studies = ["order"]\ncases = ["pendulum"]', r"studies\[1\]"),
        ('steps = [0.1, 0.05]\ncases = ["pendulum"]', "steps.*at least 3"),
        ("cases = []", "cases"),
    ],
)
def test_bad_recipes(text, complaint, case_file):
    with pytest.raises(tb.InputError, match=f"bad.toml: .*{complaint}"):
        gather([case_file(text, "bad.toml")], False)


def test_an_interrupted_study_does_only_what_is_missing(recipe, monkeypatch, case_file):
    monkeypatch.setattr(finished, "_setting", os.urandom(8).hex)
    ran, converge = [], STUDIES["convergence"]

    def watched(experiment):
        ran.append((experiment.problem.name, experiment.name))
        if len(ran) == 2:
            raise KeyboardInterrupt
        return converge(experiment)

    monkeypatch.setitem(STUDIES, "convergence", watched)
    with pytest.raises(KeyboardInterrupt):
        study(recipe)
    study(recipe)
    assert ran == [("decay", "heun"), ("decay", "dopri5"), ("decay", "dopri5"), ("decay-2", "rk4")]

    del ran[2:]
    edited = tb.load(case_file(DECAY.replace("k = 2", "k = 3"), "decay.toml"))
    study(replace(recipe, requests=[replace(recipe.requests[0], case=edited)]))
    assert ran[2:] == [("decay", "heun"), ("decay", "dopri5")]


def test_a_pool_gives_the_same_results(recipe):
    serial, pooled = (to_data(study(recipe, jobs=jobs, fresh=True)) for jobs in (1, 2))
    assert without_times(pooled) == without_times(serial)


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback."""
    dask, note = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    here = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [
        subprocess.Popen(
            [*dask, "scheduler", *here, "--port", "0", "--scheduler-file", note], **quiet
        )
    ]
    try:
        for _ in range(1200):
            if note.exists() and note.read_text().endswith("}"):
                break
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        worker = [*dask, "worker", address, *here, "--nthreads", "1", "--no-nanny"]
        processes += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        yield address, processes[1:]
    finally:
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_lost(recipe, cluster, tmp_path):
    address, workers = cluster
    serial = to_data(study(recipe, fresh=True))
    (tmp_path / "decay.toml").unlink()
    remote = study(recipe, lambda *_: workers[0].kill(), scheduler=address, fresh=True)
    assert without_times(to_data(remote)) == without_times(serial)


def test_an_unreachable_scheduler(recipe, monkeypatch):
    monkeypatch.setattr("testbench.studies.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(tb.InputError, match=r"can't reach.*dask scheduler"):
            study(recipe, scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")


def test_two_reports_at_once_share_the_cache_and_survive_a_third_being_killed(case_file, tmp_path):
    unseen = DECAY.replace("-k*y", f"-k*y*{1 + int.from_bytes(os.urandom(4)) / 1e12!r}")
    words = [sys.executable, "-m", "testbench", "report", case_file(unseen), "--method", "rk4"]
    runs = [subprocess.Popen([*words, "--out", tmp_path / name, "--strict"]) for name in "abc"]
    time.sleep(1)
    runs[0].kill()
    assert [run.wait() for run in runs][1:] == [0, 0]
    first, second = (to_data(store.load(tmp_path / name).cases) for name in "bc")
    assert without_times(first) == without_times(second)
