"""What `mms` prints is run, and held against mpmath's differences of the same solution."""

import mpmath as mp
import numpy as np
import pytest

import testbench as tb
from tests.problems.field.running import COMPILED_AND_INTERPRETED, run_listing

CASE = """
span = [0, 1]
[domain]
x = [-1, 1]
y = [0, 2]
[parameters]
lambda = 0.3
[definitions]
k = "lambda*(1 + T^2)"
[equations]
T = "d(T, t) - d(k*d(T, x), x) - d(T, x, y) + tan(ρ/3)*erf(T)"
"ρ" = "d(ρ*T, t) + d(ρ*(T - 4)^3/T, y) - d(ρ, x, x, x)/ρ^-2 + max(T, 1)*abs(x - y) + (x > 0)"
t_ = "t_ - cbrt(x - 2)*log1p(y)*expm1(x) + atan2(y, x) + mod(x, 0.4) + sign(x) - floor(3*x)"
[exact]
T = "2 + sin(x - t)*cosh(y/2)/2"
"ρ" = "exp(-x*y/3)*sqrt(1 + t + x^2) + where(y > 1 and not x > 5, y^2, -y)"
t_ = 7
"""
POINTS = [(0.3, 1.4, 0.2), (-0.7, 0.6, 0.9)]


def heat(x, y, t):
    return 2 + mp.sin(x - t) * mp.cosh(y / 2) / 2


def density(x, y, t):
    return mp.exp(-x * y / 3) * mp.sqrt(1 + t + x**2) + (y**2 if y > 1 else -y)


def expected(*at):
    def d(function, *by, at=at):
        return mp.diff(function, at, tuple(by.count(axis) for axis in "xyt"))

    def flux(*at):
        return mp.mpf("0.3") * (1 + heat(*at) ** 2) * d(heat, "x", at=at)

    (x, y, _), T, rho = at, heat(*at), density(*at)
    return {
        "source_T": d(heat, "t") - d(flux, "x") - d(heat, "x", "y") + mp.tan(rho / 3) * mp.erf(T),
        "source_rho": d(lambda *p: density(*p) * heat(*p), "t")
        + d(lambda *p: density(*p) * (heat(*p) - 4) ** 3 / heat(*p), "y")
        - d(density, "x", "x", "x") * rho**2
        + max(T, 1) * abs(x - y)
        + (x > 0),
        "source_t_": 7
        + mp.cbrt(2 - x) * mp.log1p(y) * mp.expm1(x)
        + mp.atan2(y, x)
        + x % 0.4
        + mp.sign(x)
        - mp.floor(3 * x),
        "exact_T": T,
        "exact_T_x": d(heat, "x"),
        "exact_rho_y": d(density, "y"),
        "exact_rho_t": d(density, "t"),
        "exact_t_": 7,
        "exact_t__x": 0,
    }


@pytest.fixture(scope="module")
def truth():
    with mp.workdps(30):
        return [{name: float(x) for name, x in expected(*at).items()} for at in POINTS]


@pytest.fixture
def case(case_file):
    with pytest.warns(UserWarning, match="polynomial"):
        yield case_file(CASE)


def test_python_on_arrays(case, truth, command):
    names = {}
    exec(tb.mms(case, "python"), names)
    for name in truth[0]:
        values = names[name](*np.transpose(POINTS))
        assert values == pytest.approx(np.array([row[name] for row in truth]), rel=1e-12)
    assert tb.mms(case).exact_T_x(*POINTS[0]) == pytest.approx(truth[0]["exact_T_x"])
    assert command("mms", case).stdout == tb.mms(case, "python")


@pytest.mark.parametrize("language", COMPILED_AND_INTERPRETED)
def test_other_languages(case, truth, language, tmp_path):
    values = run_listing(tb.mms(case, language), language, list(truth[0]), POINTS, tmp_path)
    for name, row in zip(truth[0], values, strict=True):
        assert row == pytest.approx([at[name] for at in truth], rel=1e-12)


def test_names_stay_apart_and_text_stays_out(case_file):
    long = "a" * 70
    equations = "\n".join(f'"{name}" = "d({name}, x)"' for name in ("u", "U", "u_x", "温", long))
    case = case_file(f'title = "*/ evil"\n[domain]\nx = [0, 1]\n[equations]\n{equations}')
    source = tb.mms(case, "fortran")
    names = [x.split()[2].partition("(")[0] for x in source.splitlines() if "elemental" in x]
    assert len({name.lower() for name in names}) == len(names) == 15
    assert max(map(len, names)) <= 63 and source.isascii() and "evil" not in tb.mms(case, "c")


def test_shared_parts_are_worked_out_once():
    source = tb.mms("compressible-euler", "fortran")
    body = source.partition("function source_p")[2].partition("end function")[0]
    assert body.count("sin(") + body.count("cos(") == 16  # of 8 waves
    assert max(map(len, source.splitlines())) <= 132
