"""What was written against a release, or stored by it, still works.

Each release has a folder here, and nothing in it may be edited to make a test pass. `surface` wrote
f20be4b's `surface.json`.
"""

import gzip
import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import testbench as tb
from testbench.cli.main import main

RELEASES = ["f20be4b", "c1ca45d"]
UPGRADE_STEPS = {"tb.verify(case, tables).passed": "tb.verify(case, tables).passed is not False"}
"""From CHANGELOG.md, as they apply to the stored scripts."""
PRINTS_JSON = [
    "solve oscillator.toml",
    "solve dam-break --until 0.01",
    "converge oscillator.toml --method dopri5",
    "stability oscillator.toml --method rk4",
    "energy oscillator.toml --method rk4",
    "verify --stepper steppers.py:heun",
    "gci grids.csv",
    "report oscillator.toml --method rk4 --out out",
    "list",
]


def keys(data, above=""):
    """Every key, with the keys that lead to it."""
    if isinstance(data, list):
        return {key for item in data for key in keys(item, above)}
    found = data.items() if isinstance(data, dict) else ()
    return {x for key, value in found for x in (above + key, *keys(value, f"{above}{key}."))}


def surface(command):
    found = {
        f"testbench {name}": [flag for option in each.params for flag in option.opts]
        for name, each in main.commands.items()
    }
    for name in tb.__all__:
        if inspect.isfunction(function := getattr(tb, name)):
            arguments = inspect.signature(function).parameters.values()
            found[f"tb.{name}"] = [
                f"{x.name}" if x.kind is x.KEYWORD_ONLY else f"{i}: {x.name}"
                for i, x in enumerate(arguments)
            ]
    for line in PRINTS_JSON:
        found[line] = sorted(keys(json.loads(command(*line.split(), "--json").stdout)))
    for table in sorted(Path("out/results").glob("*.csv")):
        columns = table.read_text("utf-8-sig").splitlines()[0].split(",")
        found[table.name] = [f"{i}: {name}" for i, name in enumerate(columns)]
    return found


@pytest.fixture(autouse=True, params=RELEASES)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / request.param, tmp_path / "stored"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("results.json").write_bytes(gzip.decompress(Path("results.json.gz").read_bytes()))


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


@pytest.mark.parametrize("release", ["f20be4b"], indirect=True)
def test_flags_arguments_json_keys_and_csv_columns(command):
    now = surface(command)
    for what, names in read("surface.json").items():
        assert set(names) <= set(now[what]), what


def test_a_script(tmp_path):
    script = Path("script.py").read_text("utf-8")
    for before, after in UPGRADE_STEPS.items():
        script = script.replace(before, after)
    Path("script.py").write_text(script, "utf-8")
    subprocess.run([sys.executable, "script.py", tmp_path], check=True)


def test_results_are_drawn_again_with_every_value(command):
    assert command("report", "--from", "results.json", "--out", "out").exit_code == 0
    before, after = read("results.json"), read("out/results/results.json")
    assert keys(before) <= keys(after)
    for old, new in zip(before["cases"], after["cases"], strict=True):
        for study, names in {
            "convergence": ["order", "expected_order"],
            "stability": ["verdict", "critical_dt", "growth"],
            "energy": ["verdict", "max_deviation", "deviation"],
        }.items():
            for name in ["method", "message", *names]:
                assert [x[name] for x in old[study]] == [x[name] for x in new[study]]


@pytest.mark.parametrize("release", ["c1ca45d"], indirect=True)
def test_results_that_have_outcomes_open_unchanged(command):
    def holds(new, old):
        """Whether `new` has all that `old` has. It may have further keys."""
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    assert command("report", "--from", "results.json", "--out", "out").exit_code == 0
    assert holds(read("out/results/results.json")["cases"], read("results.json")["cases"])


@pytest.mark.slow
def test_a_recipe_covers_what_it_did(command):
    def covered(results):
        return {
            (case["name"], study, finding["method"])
            for case in results["cases"]
            for study in ("convergence", "stability", "energy")
            for finding in case[study]
        }

    assert command("report", "recipe.toml", "--out", "out").exit_code == 0
    assert covered(read("out/results/results.json")) >= covered(read("results.json"))


@pytest.mark.parametrize(
    "release", ["f20be4b", pytest.param("c1ca45d", marks=pytest.mark.slow)], indirect=True
)
def test_a_baseline_still_passes(command):
    done = command("gate", "gate.toml", "--strict")
    assert done.exit_code == 0, done.output
