"""`solve`, `list`, `converge`, `stability`, `energy` and `report`: output and exit status."""

import csv
import json
import subprocess
import sys

import pytest
from pytest import approx

import testbench as tb

BLOW_UP = 'span = [0, 2]\n[derivatives]\ny = "1 + y^2"\n[initial]\ny = 0\n'


def strict_json(result):
    return json.loads(result.stdout, parse_constant=lambda text: pytest.fail(f"{text} in JSON"))


def test_help_imports_nothing_heavy():
    script = (
        "import sys, testbench.cli.main; print({'numpy', 'rich', 'pydantic'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert process.stdout.strip() == "set()"


def test_list(command):
    lines = [line.split() for line in command("list").output.splitlines()]
    names = {(cells[0], cells[1]) for cells in lines if len(cells) > 2}
    assert names >= {
        ("case", "dam-break"),
        ("method", "scipy:BDF"),
        ("scheme", "delta"),
        ("recipe", "stiff"),
    }


def test_solve_as_json(command):
    result = command("solve", "bouncing-ball", "--until", 30, "--json")
    facts = strict_json(result)
    assert (result.exit_code, facts["status"], facts["t"]) == (0, "accumulated", 30)
    assert facts["accumulation_time"] == approx(23.894672887, abs=1e-9)
    assert facts["events"][0] == {"name": "bounce", "t": approx(2.224316832959398)}
    assert facts["final"] == {"y": 0, "v": 0}
    assert facts["evaluations"] > facts["steps"] > 0 < facts["seconds"]
    assert facts["error"] < 1e-10


def test_solve_for_people(command):
    output = command("solve", "hanging-spring", "--set", "k=100", "--dt", "1/100").output
    assert "finished" in output
    assert "8.6007702115" in output


@pytest.mark.parametrize("mine", ["span = [0, 1]\n", "t,x,v\n0,1,0\n", "time,x\n0.0,1.5\n"])
def test_the_csv_replaces_only_an_earlier_run(command, tmp_path, mine):
    path = tmp_path / "run.csv"
    path.touch()
    for case in ("pendulum", "free-fall", "pendulum"):
        assert command("solve", case, "--csv", path).exit_code == 0
    path.write_text(mine)
    refused = command("solve", "pendulum", "--csv", path)
    assert (refused.exit_code, "run.csv" in refused.output, path.read_text()) == (2, True, mine)


def test_the_csv_holds_every_bit(command, tmp_path):
    path = tmp_path / "new folder" / "run.csv"
    assert command("solve", "pendulum", "--csv", path).exit_code == 0
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == ["t", "theta", "omega"]
    assert [float(row[2]) for row in rows] == tb.solve("pendulum").y[1].tolist()


def test_solve_a_tank(command, tmp_path):
    path = tmp_path / "tank.csv"
    facts = strict_json(command("solve", "dam-break", "--until", 0.01, "--csv", path, "--json"))
    assert (facts["particles"], facts["lost"], facts["steps"]) == (800, 0, 10)
    assert facts["final"]["kinetic_energy"] == approx(0.4201207869745)
    assert path.read_text().startswith("t,kinetic_energy")


@pytest.mark.parametrize("options", [[], ["--method", "rk4"], ["--method", "euler", "--dt", 0.1]])
def test_a_blow_up_exits_with_1_and_keeps_the_solution_so_far(
    options, command, case_file, tmp_path
):
    result = command(
        "solve", case_file(BLOW_UP), *options, "--csv", tmp_path / "so far.csv", "--json"
    )
    facts = strict_json(result)
    assert (result.exit_code, facts["error"]) == (1, None)
    assert facts["status"] in ("failed", "diverged")
    assert "1.57" in facts["message"]
    assert len((tmp_path / "so far.csv").read_text().splitlines()) > 10


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("solve hanging-sprng", "'hanging-spring'"),
        ("solve hanging-spring --dt 0", "dt is 0"),
        ("solve hanging-spring --dt 0,01", "point"),
        ("solve hanging-spring --set k", "NAME=VALUE"),
        ("solve hanging-spring --scheme delta", "scheme"),
        ("solve hanging-spring --csv .", ".: "),
        ("solve hanging-spring --csv mine.toml", "mine.toml"),
        ("solve dam-break --rtol 1e-3", "rtol"),
        ("solve dam-break --scheme detla", "'delta'"),
        ("slove hanging-spring", "'solve'"),
        ("converge lorenz --method verlet", "verlet"),
        ("stability pendulum --method scipy:RK45", "scipy:RK45"),
        ("energy lorenz", "invariants"),
        ("report stif", "'stiff'"),
        ("report dam-break --method rk5", "'rk5'"),
        ("report pendulum --jobs 0", "jobs is 0"),
        ("report pendulum --from x", "from"),
        ("report --from nowhere", "nowhere"),
    ],
)
def test_bad_input_exits_with_2(arguments, culprit, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert culprit in result.stderr


@pytest.mark.slow
def test_converge(command):
    result = command("converge", "pendulum", "--method", "rk4", "--method", "verlet", "--json")
    findings = strict_json(result)
    assert result.exit_code == 0
    keys = "case", "method", "verdict", "expected_order"
    assert [[finding[key] for key in keys] for finding in findings] == [
        ["pendulum", "rk4", "confirmed", 4],
        ["pendulum", "verlet", "confirmed", 2],
    ]
    assert {"h", "error", "used"} <= findings[0]["levels"][0].keys()

    # The last lines name the method that is cheapest for an error of 1e-06.
    output = command("converge", "pendulum", "--method", "rk4", "--method", "euler").output
    assert "1e-06" in output and "rk4" in output.rpartition("1e-06")[2]
    assert command("converge", "robertson", "--method", "euler").exit_code == 1


@pytest.mark.slow
def test_a_divergence_that_theory_predicts_exits_with_0(command):
    result = command("stability", "hanging-spring", "--json")
    limits = {row["method"]: (row["verdict"], row["critical_dt"]) for row in strict_json(result)}
    assert (result.exit_code, limits["euler"], limits["verlet"]) == (
        0,
        ("never", None),
        ("conditional", approx(0.2)),
    )
    result = command(
        "energy", "hanging-spring", "--method", "euler", "--dt", 1, "--until", 1000, "--json"
    )
    assert (result.exit_code, strict_json(result)[0]["verdict"]) == (0, "diverged")


def test_report_on_a_users_case_with_a_run_that_diverges(command, case_file, tmp_path):
    out, again = tmp_path / "out", tmp_path / "again"
    result = command("report", case_file(BLOW_UP), "free-fall", "--method", "rk4", "--out", out)
    assert result.exit_code == 0
    record = json.loads((out / "results" / "results.json").read_text("utf-8"))
    assert [case["convergence"][0]["verdict"] for case in record["cases"]] == ["diverged", "exact"]
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")
    assert command("report", "--from", out, "--out", again, "--strict").exit_code == 1
    assert (again / "report.html").read_bytes() == (out / "report.html").read_bytes()


def test_a_report_that_cannot_be_written_is_refused_before_it_runs(command, tmp_path):
    (tmp_path / "file").touch()
    result = command("report", "--out", tmp_path / "file" / "out")
    assert result.exit_code == 2
    assert "file" in result.stderr
