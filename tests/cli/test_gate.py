import json
import os
import shlex
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from testbench.cli.main import main
from testbench.gate import run
from testbench.gate.checks import Check, GateReport
from testbench.methods import catalogue
from testbench.methods.rules import Tableau
from testbench.sentences import gate as gate_sentences

CASE = """
span = [0, 4]
dt = 0.05
derivatives = { x = "v", v = "-x" }
initial = { x = 1, v = 0 }
exact = { x = "x(t0)*cos(t) + v(t0)*sin(t)", v = "v(t0)*cos(t) - x(t0)*sin(t)" }
invariants = { energy = "x^2 + v^2" }
"""
STEPPER = """
def step(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h * (k1 + 2 * k2 + 2 * k3 + k4) / 6
"""
PROGRAM = """
import sys
steps = int(sys.argv[1])
h, z = 4 / steps, 1 + 0j
print("t x v")
for i in range(steps + 1):
    print(i * h, z.real, z.imag)
    w = -1j * h
    z += z * (w + w**2 / 2 + w**3 / 6 + w**4 / 24)
print("# evaluations:", 4 * steps)
"""
BASELINE = Path("reports/gate.baseline.json")


def gate(*arguments):
    return CliRunner().invoke(main, ["gate", *arguments], catch_exceptions=False)


def failures(*arguments):
    done = gate("--json", *arguments)
    checks = json.loads(done.stdout)["checks"]
    failed = {c["name"].split(": ", 1)[1]: Check(**c) for c in checks if c["result"] == "fail"}
    assert done.exit_code == (1 if failed else 0)
    return failed


def edit(name, old, new):
    path = Path("reports", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a recipe, and its baseline unless told not to."""
    monkeypatch.chdir(tmp_path)
    Path("reports").mkdir()
    for name, text in [("spring.toml", CASE), ("mine.py", STEPPER), ("solver.py", PROGRAM)]:
        Path("reports", name).write_text(text)

    def write(recipe, update=True):
        Path("reports/gate.toml").write_text(recipe)
        assert not update or gate("--update").exit_code == 0

    return write


BUILT_IN = 'cases = ["spring.toml"]\nmethods = ["rk4", "dopri5"]\n'
OWN = (
    'cases = ["spring.toml"]\nmethods = ["mine.py:step"]\nstudies = ["convergence", "stability"]\n'
)


def test_the_baseline_holds_what_theory_says_and_unchanged_code_passes(project):
    project(BUILT_IN)
    stored = json.loads(BASELINE.read_text())["checks"]["spring: rk4"]
    assert (stored["steps"], stored["evaluations"], stored["allocations"]) == (80, 320, 0)
    assert stored["order"] == pytest.approx(4, abs=0.1)
    assert stored["stability limit"] == pytest.approx(8**0.5, rel=1e-3)
    assert stored["drift of energy"] == pytest.approx(80 * 0.05**6 / 72, rel=1e-2)
    assert not failures()
    assert results("--update") == {}


def test_a_wrong_coefficient_in_a_built_in_method_fails_on_accuracy(project, monkeypatch):
    project(BUILT_IN)
    wrong = Tableau([[], [0.5], [0, 0.5001], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6])
    monkeypatch.setitem(
        catalogue._BY_SPELLING, "rk4", replace(catalogue.METHODS["rk4"], rule=wrong)
    )
    failed = failures()
    verdict, error = failed["rk4: order verdict"], failed["rk4: error"]
    assert (verdict.before, verdict.after) == ("confirmed", "lower")
    assert error.after > error.before
    assert all(name.startswith("rk4") and "evaluations" not in name for name in failed)


def test_a_wrong_coefficient_in_a_users_stepper_fails_on_accuracy(project):
    project(OWN)
    edit("mine.py", "h / 2 * k2", "h / 2 * k1")
    failed = failures()
    assert failed["step: order"].after < failed["step: order"].before
    assert "step: evaluations" not in failed


@pytest.mark.slow
def test_an_extra_evaluation_fails_on_work_alone_and_every_output_says_so(project):
    project(OWN)
    before = BASELINE.read_bytes()
    edit("mine.py", "    return", "    f(t, y)\n    return")
    [(name, check)] = failures("--junit", "out/j.xml", "--markdown", "out/m.md").items()
    assert name == "step: evaluations" and check.after == 1.25 * check.before
    for text in (gate().stdout, Path("out/j.xml").read_text(), Path("out/m.md").read_text()):
        assert name in text and check.message in text
    assert BASELINE.read_bytes() == before

    assert "step: evaluations" in gate("--update").stdout
    assert not failures()
    edit("mine.py", "    f(t, y)\n    return", "    return")
    assert results()["spring: step: evaluations"] == "improved"


def test_a_stepper_that_gives_nan_fails(project):
    project(OWN.replace('"convergence", ', ""))
    edit("mine.py", "/ 6", "/ 6 * (1 if t < 3 else float('nan'))")
    failed = failures()
    assert failed["step: error"].after is None and "step: status" in failed


def test_small_losses_add_up_against_each_cases_own_threshold(project):
    entry = '{ case = "spring.toml", studies = ["energy"], thresholds = { work = 0.15 } }'
    project(f'cases = [{entry}]\nmethods = ["rk4"]\nthresholds = {{ work = 0, error = 0.5 }}')
    edit("spring.toml", "dt = 0.05", "dt = 0.046")
    assert not failures()
    edit("spring.toml", "dt = 0.046", "dt = 0.042")
    assert set(failures()) == {"rk4: evaluations", "rk4: steps"}


def test_a_check_that_is_dropped_from_the_recipe_fails(project):
    project(BUILT_IN)
    project(BUILT_IN.replace(', "dopri5"', "") + 'studies = ["convergence", "energy"]', False)
    failed = failures()
    assert set(failed) == {
        "dopri5",
        *(f"rk4: stability {x}" for x in ("verdict", "limit", "limit in runs")),
    }
    assert {check.message for check in failed.values()} == {gate_sentences.vanished()}


@pytest.mark.slow
def test_a_users_program_is_gated_on_accuracy_and_work(project):
    command = json.dumps(f"{shlex.quote(sys.executable)} solver.py {{steps}}")
    project(f'cases = [{{ case = "spring.toml", command = {command}, order = 4 }}]')
    edit("solver.py", "4 * steps", "5 * steps")
    assert set(failures()) == {"solver.py: evaluations"}
    edit("solver.py", "/ 24", "/ 12")
    assert failures()["solver.py: order verdict"].after == "lower"
    edit("solver.py", "import sys", "raise SystemExit('it broke')")
    assert "it broke" in failures()["solver.py: order verdict"].message


@pytest.mark.slow
def test_a_particle_case_is_gated_on_its_pairs(project):
    project('cases = ["taylor-green"]\nstudies = ["energy"]\nspacings = [0.0625, 0.05, 0.04]')
    data = json.loads(BASELINE.read_text())
    [values] = data["checks"].values()
    assert not failures()
    values["neighbour pairs"] = 16**2 * values["evaluations"]  # as if each had one neighbour
    BASELINE.write_text(json.dumps(data))
    assert set(failures()) == {"corrected: neighbour pairs"}


def test_chaotic_digits_are_not_stored(project):
    project('cases = [{ case = "lorenz", until = 80 }]\nmethods = ["dopri5"]\nstudies = ["energy"]')
    stored = json.loads(BASELINE.read_text())["checks"]["lorenz: dopri5"]
    assert not isinstance(stored.get("error"), float)
    edit("gate.toml", "until = 80", "until = 80, parameters = { x = 1.000000000000001 }")
    assert not failures()


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--strict"], 1)])
def test_inconclusive_fails_only_if_strict(monkeypatch, flags, status):
    monkeypatch.setattr(
        run, "check", lambda *_: GateReport([Check("time", "b", "inconclusive", "")])
    )
    done = gate("--against", "main", *flags)
    assert done.exit_code == status and ("Warning" in done.stderr) == (status == 0)


@pytest.mark.parametrize(
    ("recipe", "arguments", "named"),
    [
        (BUILT_IN, [], "`testbench gate reports/gate.toml --update`"),
        (BUILT_IN, ["stif"], "'stiff'"),
        (BUILT_IN, ["stiff"], "stiff.baseline.json"),
        (BUILT_IN, ["reports/spring.toml"], "spring.toml: cases:"),
        (BUILT_IN, ["--benchmarks", "b"], "--against"),
        (BUILT_IN, ["--against", "main", "--threshold", "0"], "--threshold"),
        (BUILT_IN, ["--update", "--against", "main"], "--update"),
        (BUILT_IN, ["--junit", "reports"], "reports:"),
        (BUILT_IN + "thresholds = { eror = 1 }", [], "'error'"),
        (BUILT_IN + "thresholds = { work = -1 }", [], "thresholds.work"),
        (BUILT_IN.replace("rk4", "rk44"), ["--update"], "cases[1]"),
        ('cases = [{ case = "dam-break", command = "a {dt}" }]', [], "velocity"),
    ],
)
def test_bad_input_exits_with_2_and_names_what_is_wrong(project, recipe, arguments, named):
    project(recipe, update=False)
    done = gate(*arguments)
    assert done.exit_code == 2 and named in done.stderr
    assert not BASELINE.exists()


def test_another_checkout_of_the_testbench_is_not_passed_on_this_ones_code(project):
    project(BUILT_IN, update=False)
    Path("testbench/gate").mkdir(parents=True)
    Path("testbench/gate/against_baseline.py").touch()
    done = gate("--update")
    assert done.exit_code == 2 and "python -m testbench gate" in done.stderr


def results(*arguments):
    return {x["name"]: x["result"] for x in json.loads(gate("--json", *arguments).stdout)["checks"]}


def stored():
    return json.loads(BASELINE.read_text())["checks"]


@pytest.mark.slow
def test_a_wrong_stage_time_fails_on_the_battery_and_not_on_an_unforced_case(project):
    project(
        'cases = [{ stepper = "mine.py:step", order = 4 }, "spring.toml"]\n'
        + OWN.partition("\n")[2]
    )
    assert not failures()
    edit("mine.py", "k3 = f(t + h / 2", "k3 = f(t + h")
    failed = {name for name, result in results().items() if result == "fail"}
    assert {"battery: step: order verdict", "battery: step: error on forced"} <= failed
    assert all(name.startswith("battery") and "autonomous" not in name for name in failed)


@pytest.mark.slow
def test_the_gate_stops_a_change_from_a_right_last_step_to_a_wrong_one(project):
    Path("reports/loop.py").write_text(
        "def solve(f, t, end, y, h):\n"
        "    rows = [(t, y)]\n"
        "    while t < end - 1e-9:\n"
        "        size = min(h, end - t)\n"
        "        y = y + size * f(t + size / 2, y + size / 2 * f(t, y))\n"
        "        t = min(t + h, end)\n"
        "        rows.append((t, y))\n"
        "    return rows\n"
    )
    project('cases = [{ stepper = "loop.py:solve", order = 2 }]')
    assert not failures()
    edit("loop.py", "size = min(h, end - t)", "size = h")
    assert results()["battery: solve: partial-step verdict"] == "fail"


@pytest.mark.parametrize("named", [False, True])
def test_an_entry_that_is_put_at_the_top_changes_nothing_for_the_others(project, named):
    def recipe(*ends):
        entries = [f'case = "spring.toml", until = {end}' for end in ends]
        if named:
            entries = [
                f'{text}, name = "to {end}"' for text, end in zip(entries, ends, strict=True)
            ]
        listed = ", ".join(f"{{ {entry} }}" for entry in entries)
        return f'cases = [{listed}]\nmethods = ["rk4"]\nstudies = ["energy"]'

    project(recipe(2, 4))
    before = stored()
    project(recipe(8, 2, 4), update=False)
    assert [result for result in results().values() if result != "pass"] == ["new"]
    gate("--update")
    assert before.items() < stored().items()
    assert not named or stored()["spring: to 8"]["steps"] == 160


def test_a_run_that_breaks_off_has_not_improved(project):
    project(OWN)
    edit("mine.py", "    k1 = ", "    y = y * (float('nan') if t > 2 else 1)\n    k1 = ")
    failed = results()
    assert failed["spring: step: status"] == "fail" and "improved" not in failed.values()


def test_work_that_is_not_known_is_not_stored_and_an_older_zero_is_let_be(project):
    project('cases = ["spring.toml"]\nmethods = ["scipy:RK45"]\nstudies = ["energy"]')
    data = json.loads(BASELINE.read_text())
    [values] = data["checks"].values()
    assert values["evaluations"] > 0 and values.get("rejected steps") != 0
    values["Jacobians"] = 0
    BASELINE.write_text(json.dumps(data))
    assert not failures()


C_PROGRAM = """
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
    int steps = atoi(words[1]);
    double complex z = 1, w = -4.0 * I / steps;
    printf("t x v\\n");
    for (int i = 0; i <= steps; i++, z += z * (w + w * w / 2))
        printf("%.17g %.17g %.17g\\n", 4.0 * i / steps, creal(z), cimag(z));
}
"""


@pytest.mark.skipif(not (shutil.which("cc") or os.environ.get("CI")), reason="needs cc")
def test_a_program_is_built_before_its_accuracy_is_checked(project):
    Path("reports/solver.c").write_text(C_PROGRAM)
    entry = '{ case = "spring.toml", command = "./solver {steps}", order = 2 }'
    project(f'build = "cc solver.c -o solver"\ncases = [{entry}]')
    # The midpoint rule's phase error is h²/6 in unit time.
    values = stored()["spring: solver"]
    assert values["error"] == pytest.approx(4 * values["dt of the run"] ** 2 / 6, rel=0.3)
    edit("solver.c", "w * w / 2", "w * w / 3")
    assert failures()["solver: order verdict"].after == "lower"
    edit("solver.c", "atoi", "no such")
    done = gate()
    assert done.exit_code == 1 and "solver.c:6:" in done.stdout


def test_a_programs_error_is_held_at_a_run_in_its_fitted_range(project):
    """Its coarse runs are far off, as those of a method that is unstable there would be."""
    command = json.dumps(f"{shlex.quote(sys.executable)} solver.py {{steps}}")
    edit("solver.py", "w**2 / 2 + w**3 / 6 + w**4 / 24", "w**2 / 2 * (steps > 200)")
    project(f'cases = [{{ case = "spring.toml", command = {command}, order = 2 }}]')
    values = stored()["spring: solver.py"]
    assert values["steps"] > 200
    assert values["error"] == pytest.approx(4 * values["dt of the run"] ** 2 / 6, rel=0.3)


def test_an_accepted_change_passes_and_is_on_the_record(project):
    project(OWN)
    edit("mine.py", "    return", "    f(t, y)\n    return")
    done = gate("--accept", "step: evaluations for dense output", "--markdown", "m.md")
    assert done.exit_code == 0
    for text in (done.stdout, Path("m.md").read_text()):
        assert gate_sentences.accepted("--accept", "for dense output") in " ".join(text.split())
    done = gate("--accept", "step: evalutions")
    assert done.exit_code == 1 and "step: evalutions" in done.stderr


def test_a_log_gets_lines_of_progress_and_keeps_to_columns(monkeypatch):
    def slow(name, given, progress):
        progress("timing " + "a long name " * 9, 0)
        time.sleep(0.3)
        return GateReport([Check("time", "name " * 20, "fail", "word " * 40)], ["note " * 30])

    monkeypatch.setattr(run, "check", slow)
    monkeypatch.setattr("testbench.cli.gate.FIRST_PROGRESS_SECONDS", 0.05)
    monkeypatch.setenv("COLUMNS", "50")
    done = gate("--against", "main")
    assert "s] timing a long name" in done.stderr and done.stdout.count("word") == 40
    assert max(map(len, done.output.splitlines())) <= 50
