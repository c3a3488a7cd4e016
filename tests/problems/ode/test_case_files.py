import math
import pickle
import re

import pytest
from pytest import approx

import testbench as tb

SPRING = """\
title = "Ressort à tester"
span = [0, 2]
[parameters]
k = 4.0
[derivatives]
x = "v"
v = "-k*x"
[initial]
x = -1.5
v = 0
"""
EXACT = '[exact]\nx = "-1.5*cos(2*t)"\nv = "3*sin(2*t)"\n'


def final_x(path):
    return tb.solve(path, rtol=1e-11).final["x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_save_them(encoding, newline, tmp_path):
    path = tmp_path / "mes cas é" / "ばね 1.toml"
    path.parent.mkdir()
    path.write_bytes(SPRING.replace("\n", newline).encode(encoding))
    assert tb.load(path).title == "Ressort à tester"
    assert final_x(str(path)) == approx(-1.5 * math.cos(4))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("k = 4.0", 'k = "4.0"'),
        ("k = 4.0", 'k = "2^2"'),
        ("k = 4.0", 'k = "w*w"\nw = 2'),
        ("x = -1.5", "x = −1.5"),
        ("x = -1.5", 'x = "−1.5"'),
        ("-k*x", "−k·x"),
        ("[0, 2]", '["0", "k/2"]'),
        ("k = 4.0", "k\u00a0= 4.0  # raideur − N/m"),
    ],
)
def test_other_spellings(old, new, case_file):
    assert final_x(case_file(SPRING.replace(old, new))) == approx(-1.5 * math.cos(4))


@pytest.mark.parametrize(
    "name", ["e", "gamma", "lambda", "I", "N", "S", "ω", "sin", "if", "p", "y", "out"]
)
def test_any_name_is_the_users(name, case_file):
    text = SPRING.replace("k = 4.0", f'"{name}" = 4.0').replace("-k*x", f"-{name}*x")
    assert final_x(case_file(text)) == approx(-1.5 * math.cos(4))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('v = "-k*x"', 'v = "-k*x', "line 7"),
        ('v = "-k*x"', "v = -k*x", "line 7.*quotes"),
        ("k = 4.0", "k = 4,0", "line 4.*comma"),
        ("k = 4.0", 'k = "4,0"', "parameters.k.*point"),
        ("k = 4.0", "k = nan", "parameters.k.*finite"),
        ("k = 4.0", "k = true", "parameters.k.*number"),
        ("k = 4.0", "k = [4]", "parameters.k.*number"),
        ("k = 4.0", "k = 4.0\nt = 1", "parameters.t: "),
        ("k = 4.0", "k = 4.0\nx = 1", r"parameters.x.*\[derivatives\]"),
        ("k = 4.0", 'k = "x"', "parameters.k.*'x'"),
        ("span =", "Span =", "'Span'.*'span'"),
        ("[initial]", "[Initial]", "'initial'"),
        ("span = [0, 2]", "", "span: "),
        ("[0, 2]", "[0, 2,5]", "span: .*3"),
        ("[0, 2]", "[1, 1]", "span: .*1 to 1"),
        ("[0, 2]", "[0, 2]\ndt = -0.1", r"dt.*-0\.1"),
        ("[0, 2]", "[0, 2]\nrtol = 0", "rtol.* 0"),
        ("-k*x", "-kk*x", "derivatives.v: .*'kk'.*'k'"),
        ("-k*x", "open('f')", "derivatives.v: .*open"),
        ("-k*x", "x(t0)", r"derivatives.v: .*x\(t0\)"),
        ("-k*x", "sn(x, 0.5)", r"derivatives.v: .*sn\(\)"),
        ("v = 0\n", "", "initial.v: "),
        ("v = 0\n", "v = 0\nw = 0\n", "initial.w: "),
        ("v = 0\n", 'v = "x"\n', "initial.v: .*'x'"),
        ("v = 0\n", 'v = "log(k - 4)"\n', "initial.v: .*-inf"),
        ("v = 0\n", 'v = 0\n[[events]]\nwhen = "x < 0"', r"events\[1\].when: "),
        ("v = 0\n", 'v = 0\n[[events]]\nwhen = "x"\ndirection = "down"', r"events\[1\].direction"),
        ("v = 0\n", 'v = 0\n[[events]]\nwhen = "x"\nset = { k = 1 }', r"events\[1\].set.k: "),
        ("v = 0\n", "v = 0\n" + EXACT.replace("2*t", "2.0001*t"), r"exact\.[xv]: .*derivatives\."),
        (
            "v = 0\n",
            "v = 0\n" + EXACT.replace("1.5", "3").replace('"3*', '"6*'),
            r"exact.x: .*-3.*-1\.5",
        ),
        ("v = 0\n", 'v = 0\n[exact]\nx = "-1.5*cos(2*t)"', "exact.v: "),
        ("k = 4.0", "k = " + "[" * 200 + "]" * 200, "nested"),
        ("k = 4.0", "k = 4.0\n#" + "x" * 2**20, "1 MiB"),
        ('x = "v"', "\n".join(f's{i} = "1"' for i in range(300)), "derivatives: .*300"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_name_the_file_and_the_key(old, new, named, case_file):
    with pytest.raises(tb.InputError, match=f"case.toml: .*{named}"):
        tb.load(case_file(SPRING.replace(old, new)))


def test_a_right_formula_is_accepted(case_file):
    assert tb.solve(case_file(SPRING + EXACT), rtol=1e-11).error < 1e-10


def test_nothing_in_a_file_is_executed(case_file, tmp_path):
    trace = tmp_path / "ran"
    with pytest.raises(tb.InputError):
        tb.load(case_file(SPRING.replace("-k*x", f"__import__('pathlib').Path('{trace}').touch()")))
    assert not trace.exists()


def test_unknown_cases(tmp_path):
    with pytest.raises(tb.InputError, match="'hanging-spring'"):
        tb.load("hanging_spring")
    for path in (tmp_path / "absent.toml", tmp_path):
        with pytest.raises(tb.InputError, match=re.escape(path.name)):
            tb.load(path)


def test_bodies_on_a_spring(case_file):
    path = case_file("""
        span = [0, 3]
        pair_potential = "(r - 1)^2/2"
        [bodies]
        a = { mass = 2, position = [0], velocity = [0] }
        b = { mass = 2, position = [1.5], velocity = [0] }
    """)
    final = tb.solve(path, rtol=1e-11).final
    assert final["x_b"] - final["x_a"] == approx(1 + 0.5 * math.cos(3))
    assert tb.energy(path, "trapezoid").verdict == "conserved"


def test_a_changed_case_survives_pickling():
    case = tb.load("bouncing-ball").with_parameters({"e": 0.5, "y": 3}).ending_at(4)
    assert tb.solve(pickle.loads(pickle.dumps(case))).final == tb.solve(case).final
