"""Recipes, and running a study in this process, in a pool and on a cluster."""

import multiprocessing
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.results import store
from testbench.results.store import to_data
from testbench.studies import execute, finished, harness
from testbench.studies.execute import Workers
from testbench.studies.harness import STUDIES, run_studies
from testbench.studies.recipe import built_in_recipes, gather_recipe
from testbench.studies.subjects import build_subjects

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
    return gather_recipe([case_file(RECIPE, "mine.toml")], False)


def study(recipe, progress=no_progress, **workers):
    return run_studies(build_subjects(recipe.requests), Workers(**workers), progress, True)


def without_times(data):
    if isinstance(data, dict):
        timed = ("seconds", "spread", "cheapest")
        return {key: without_times(value) for key, value in data.items() if key not in timed}
    return [without_times(item) for item in data] if isinstance(data, list) else data


def test_a_recipe_chooses_cases_methods_ladders_and_studies(recipe):
    first, second, spring = study(recipe)
    assert (recipe.title, first.name, second.name) == ("Mine", "decay", "decay-2")
    assert [finding.method for finding in first.convergence] == ["heun", "dopri5"]
    assert [level.h for level in second.convergence[0].levels] == [0.1, 0.05, 0.025]
    assert second.stability[0].critical_dt == pytest.approx(2.785294 / 4)
    assert (spring.convergence, spring.stability, spring.energy[0].dt) == ([], [], 0.02)


@pytest.mark.parametrize("name", built_in_recipes())
def test_shipped_recipes_load(name):
    assert gather_recipe([name], False).requests


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('cases = ["pendulm"]', r"cases\[1\].*'pendulum'"),
        ('Methods = ["rk4"]\ncases = ["pendulum"]', "'methods'"),
        ('studies = ["order"]\ncases = ["pendulum"]', r"studies\[1\]"),
        ('steps = [0.1, 0.05]\ncases = ["pendulum"]', "steps.* 3"),
        ("cases = []", "cases"),
    ],
)
def test_bad_recipes(text, complaint, case_file):
    with pytest.raises(tb.InputError, match=f"bad.toml: .*{complaint}"):
        gather_recipe([case_file(text, "bad.toml")], False)


def test_an_interrupted_study_does_only_what_is_missing(recipe, monkeypatch, case_file):
    monkeypatch.setattr(finished, "_environment_digest", os.urandom(8).hex)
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


def test_runs_timed_in_a_crowd_are_timed_again_even_by_a_later_study(recipe, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(finished, "_environment_digest", os.urandom(8).hex)
    monkeypatch.setattr(execute, "pool_size", lambda jobs, _: jobs)
    monkeypatch.setattr(harness, "time_ladder", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study(recipe, jobs=2)
    calls = []

    def timed(experiment, finding, crowded):
        calls.append((crowded, multiprocessing.active_children()))
        return finding

    monkeypatch.setattr(harness, "time_ladder", timed)
    study(recipe, jobs=1)
    assert calls == [(True, [])] * 3


def test_a_script_needs_no_main_guard(case_file, tmp_path):
    case_file(DECAY, "decay.toml")
    call = "tb.report('decay.toml', method='rk4', jobs=2, fresh=True)"
    script = f"import testbench as tb\nprint({call}.passed)"
    process = subprocess.run(
        [sys.executable, case_file(script, "script.py")],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (process.stdout, process.stderr) == ("True\n", "")


@pytest.mark.slow
def test_two_reports_at_once_share_the_cache_and_survive_a_third_being_killed(case_file, tmp_path):
    unseen = DECAY.replace("-k*y", f"-k*y*{1 + int.from_bytes(os.urandom(4)) / 1e12!r}")
    arguments = [sys.executable, "-m", "testbench", "report", case_file(unseen), "--method", "rk4"]
    runs = [subprocess.Popen([*arguments, "--out", tmp_path / name, "--strict"]) for name in "abc"]
    time.sleep(1)
    runs[0].kill()
    assert [run.wait() for run in runs][1:] == [0, 0]
    first, second = (to_data(store.load(tmp_path / name).cases) for name in "bc")
    assert without_times(first) == without_times(second)
