"""[tables] in a case file."""

import json
import math
import pickle
import re
import sys

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.interpolate import CubicSpline

import testbench as tb

X = np.arange(33) / 4
Y = np.round(np.cos(X) + 0.3 * np.sin(37 * X**2), 2)
CSV = "hour,other,u\n" + "".join(f"{x},0,{y}\n" for x, y in zip(X, Y, strict=True))
BETWEEN = {
    "linear": lambda x: np.interp(x, X, Y),
    "hold": lambda x: Y[int(4 * x)],
    "cubic": CubicSpline(X, Y),
}


@pytest.fixture
def tabled(tmp_path, make_case):
    def make(slope="u(t) - y", keys="", text=CSV, end=8, start=1):
        (tmp_path / "u.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_case((0, end), tables=f'[tables.u]\nfile = "u.csv"\n{keys}', y=(slope, start))

    return make


def response(u, kinks):
    """y(8) for y' = u(t) − y and y(0) = 1."""
    return math.exp(-8) + quad(lambda t: math.exp(t - 8) * u(t), 0, 8, points=kinks, limit=999)[0]


@pytest.mark.parametrize("between", BETWEEN)
def test_values_and_order(tabled, between):
    case = tabled(keys=f'between = "{between}"')
    for method in "dop853", "radau5":
        run = tb.solve(case, method, rtol=1e-12, atol=1e-12)
        assert run.final["y"] == pytest.approx(response(BETWEEN[between], X), abs=1e-10)
        assert np.isin(X, run.t).all()
    findings = tb.converge(case, ["heun", "rk4", "bs3", "dopri5", "dop853"])
    assert [finding.verdict for finding in findings[:3]] == ["confirmed"] * 3
    assert "fail" not in [finding.outcome for finding in findings]


@pytest.mark.parametrize(
    ("formula", "argument"),
    [
        ("t/3 + 1", lambda t: t / 3 + 1),
        ("mod(t, 2.1)", lambda t: t % 2.1),
        ("8 - t", lambda t: 8 - t),
    ],
)
def test_the_samples_of_any_formula_in_t_are_break_points(tabled, formula, argument):
    case = tabled(f"u({formula})", 'between = "hold"', start=0)
    t = (np.arange(8 * 6000) + 0.5) / 6000  # the jumps fall between these
    area = Y[(4 * argument(t)).astype(int)].sum() / 6000
    assert tb.solve(case, "rk4", dt=1).final["y"] == pytest.approx(area, abs=1e-12)


def test_a_table_of_a_state(tabled):
    case = tabled("u(y)", text="y,u\n0,1\n0.5,1\n9,18\n", end=1.4, start=0.0123)
    true = math.exp(2 * (1.4 - 0.4877)) / 2
    assert tb.solve(case, "radau5", rtol=1e-11).final["y"] == pytest.approx(true, rel=1e-8)
    finding = tb.converge(case, "rk4")
    assert finding.reason == "not-smooth" and "'u'" in finding.message


PROGRAM = """\
import sys, numpy as np
x, _, u = np.loadtxt("u.csv", delimiter=",", skiprows=1, unpack=True)
f = lambda t, y: np.interp(t, x, u) - y
n = int(sys.argv[1]); h, y = 8 / n, 1.0
print("t,y"); print(0, y, sep=",")
for i in range(n):
    t = i * h
    a = f(t, y); b = f(t + h/2, y + h/2*a); c = f(t + h/2, y + h/2*b); d = f(t + h, y + h*c)
    y += h * (a if sys.argv[2] == "euler" else (a + 2*b + 2*c + d) / 6)
    print(t + h, y, sep=",")
"""


def test_kinks_excuse_a_program_only_for_what_they_can_cause(tabled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case, program = tabled(), compile(PROGRAM, "program", "exec")
    (tmp_path / "program.py").write_text(PROGRAM)

    def saved(method):
        for n in 25 * 3 ** np.arange(5):
            monkeypatch.setattr(sys, "argv", ["", n, method])
            with (tmp_path / f"{n}.csv").open("w") as file:
                exec(program, {"print": lambda *x, file=file, **k: print(*x, **k, file=file)})
            yield f"{n}.csv"

    finding = tb.verify(case, list(saved("rk4")), order=4)
    assert (finding.outcome, finding.reason) == ("undecided", "not-smooth")
    assert "'u'" in finding.message and "32" in finding.message
    assert tb.verify(case, list(saved("euler")), order=4).outcome == "fail"
    command = [sys.executable, "program.py", "{steps}", "rk4"]
    assert tb.verify(case, command=command, order=4).verdict == "confirmed"


@pytest.mark.parametrize(
    ("slope", "time"), [("u(t + 3)", "5"), ("u(t + 1) > 0", "7"), ("3 + 0*u(y)", "2.3333")]
)
def test_past_its_end_is_an_error_that_names_the_time(tabled, slope, time):
    for function in tb.solve, tb.converge:
        with pytest.raises(tb.InputError, match=rf"t = {time}\d* .*'u'.* 8"):
            function(tabled(slope), "dopri5")


def test_a_table_need_not_cover_what_is_not_asked_of_it(tabled):
    assert tb.solve(tabled("where(t < 8, u(t), 0)", end=10)).status == "finished"
    assert tb.solve(tabled(end=10), until=8).status == "finished"


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("0 1\n8 3\n", ""),
        ("t;U [°C];v\r\n8;3,0;9\r\n0;1,0;9\r\n".encode("utf-16"), ""),
        ("# logger\nt,v,U (m/s)\n0,9,1\n0,9,1\n8,9,3\n", ""),
        (",t,wind\n0,0,1\n1,8,3\n", ""),
        ("t,u,wind\n0,9,1\n8,9,3\n", 'column = "wind"'),
        ("0,9,1\n8,9,3\n", "column = 3"),
    ],
)
def test_files_as_people_save_them(tabled, text, keys):
    assert tb.solve(tabled("u(t)", keys, text, start=0)).final["y"] == pytest.approx(16)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"text": "t,u\n0,1\n5,1\n4,2\n8,1\n"}, "line 4.*sort"),
        ({"text": "t,u\n0,1\n4,1\n4,2\n8,1\n"}, "line 4.*hold"),
        ({"text": "t,u\n0,1\n4,nan\n8,1\n"}, "line 3.*not finite"),
        ({"text": "t,u\n0,1\n"}, r"tables\.u: .*\b2\b"),
        ({"text": "day,a,u\nMon,0,1\nTue,8,2\n"}, "first column"),
        ({"text": "0,1\n" * 2_100_000}, "1,000,000"),
        ({"keys": 'column = "othr"'}, "'other'"),
        ({"keys": 'between = "spline"'}, "between.*'linear'.*'hold'.*'cubic'"),
        ({"slope": "u - y"}, r"u\(t\)"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_bad_tables(tabled, arguments, named):
    with pytest.raises(tb.InputError, match=named):
        tabled(**arguments)


def test_samples_are_part_of_the_key_and_travel(tabled, tmp_path, command):
    first = tabled()
    assert tb.solve(first).error < 1e-5
    second = tabled(text=CSV.replace("\n4.0,0,", "\n4.0,0,9").replace("9-", "9"))
    assert first.fingerprint != second.fingerprint
    solved = json.loads(command("solve", tmp_path / "case.toml", "--json").stdout)
    assert solved["error"] < 1e-5 < abs(solved["final"]["y"] - tb.solve(first).final["y"])
    lesson = command("demo", tmp_path / "case.toml")
    assert lesson.exit_code == 2 and "lesson" in lesson.output
    assert pickle.loads(pickle.dumps(first)).fingerprint == first.fingerprint


def test_a_dask_worker_needs_no_file(tabled, tmp_path):
    distributed = pytest.importorskip("distributed")
    case = tabled()
    (tmp_path / "u.csv").unlink()
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        written = tb.report(case, method="rk4", out=tmp_path / "out", scheduler=address, fresh=True)
    assert written.convergence.verdict == "confirmed"
    assert re.search(r"\b33 [\w ]*u\.csv", written.html.read_text())


def test_negatives_in_brackets(tabled):
    case = tabled("u(t)", text="hour,u\n0,1.00\n4,(1.00)\n8,(3.00)\n", start=0)
    assert tb.solve(case).final["y"] == pytest.approx(-8)


@pytest.mark.parametrize("text", ["hour,wind,u\n0,1,\n8,3,", "hour,u,wind\n0,,5\n4,,6\n8,,7"])
def test_no_other_column_stands_in_for_an_empty_namesake(tabled, text):
    with pytest.raises(tb.InputError, match=r"tables\.u: .*'u'"):
        tabled(text=text)
