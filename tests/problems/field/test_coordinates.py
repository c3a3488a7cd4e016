import subprocess

import numpy as np
import pytest

import testbench as tb
from tests.conftest import installed

POLAR = """[domain]
r = [1, 2]
{0} = [0, 1]
[equations]
T = "-d(r*d(T, r), r)/r - d(T, {1}, {1})/r^2"
[exact]
T = "r^4*sin({1})"
"""


@pytest.mark.parametrize("name", ["theta", "θ", "lambda", "v1", "np", "R", "sin_t"])
def test_any_name_will_do_for_a_coordinate(case_file, name):
    mms = tb.mms(case_file(POLAR.format(f'"{name}"', name)))
    assert mms.source_T(1.5, 0.3) == pytest.approx(-15 * 1.5**2 * np.sin(0.3))


@pytest.mark.parametrize("name", ["R", "f", "sqrt_", "end"])
def test_no_name_clashes_in_fortran(case_file, tmp_path, name):
    (tmp_path / "mms.f90").write_text(tb.mms(case_file(POLAR.format(name, name)), "fortran"))
    command = [installed("gfortran"), "-fsyntax-only", "mms.f90"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 0


def test_the_coordinates_keep_the_files_order_unless_they_are_x_y_and_z(case_file):
    def variables(a, b):
        text = f'[domain]\n{a} = [1, 2]\n{b} = [1, 2]\n[equations]\nu = "d(u, {a}) + d(u, {b})"'
        return tb.load(case_file(text)).variables

    assert (variables("z", "r"), variables("z", "x")) == (["z", "r"], ["x", "z"])


@pytest.mark.parametrize("equation", ["-d(r*d(T, r), r)/r", "-d(r^2*d(T, r), r)"])
def test_a_made_up_solution_is_regular_on_an_axis_of_symmetry(case_file, equation):
    text = f'[domain]\nr = [0, 2]\n[equations]\nT = "{equation}"\nw = "-d(r*d(w, r), r)/r + w/r^2"'
    mms = tb.mms(case_file(text))
    assert mms.exact_T_r(0.0) == mms.exact_w(0.0) == 0
    assert abs(mms.source_T(1e-6)) < 10 and abs(mms.source_w(1e-4)) < 10


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("t = [0, 1]", "domain.t: .*span"),
        ("pi = [0, 1]", "domain.pi: "),
        ("a = [0, 1]\nb = [0, 1]\nc = [0, 1]\nr = [0, 1]", "domain: .*4"),
        ("a = [0, 1]\n[parameters]\nr = 1", "equations.u: .*by a"),
        ("r = [0, 1]\n[parameters]\nr = 1", r"parameters.r: .*\[domain\]"),
    ],
)
def test_bad_coordinates(case_file, text, named):
    with pytest.raises(tb.InputError, match=named):
        tb.load(case_file(f'[equations]\nu = "d(u, r)"\n[domain]\n{text}'))
