"""Programs that other people wrote: Boost odeint, the GSL, and one in Fortran."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import testbench as tb

HERE = Path(__file__).parent


def compiled(folder, compiler, source, *libraries):
    program = folder / Path(source).stem
    arguments = [compiler, "-o", program, HERE / source, *libraries]
    if not shutil.which(compiler) or subprocess.run(arguments).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{source} can't be compiled")
    return program


@pytest.fixture(scope="module")
def odeint(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("boost"), "g++", "odeint.cpp")


@pytest.fixture(scope="module")
def gsl(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("gsl"), "gcc", "gsl.c", "-lgsl", "-lgslcblas", "-lm")


@pytest.fixture
def driven(make_case):
    return make_case([0, 3], x=("v", 1.5), v=("-2*sin(x) + cos(2*t)", 0))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "identified"), [("rk4", "rk4"), ("abm4", "abm4")])
def test_odeint_with_fixed_steps(odeint, driven, name, identified):
    found = tb.verify(driven, command=[odeint, name, "{steps}"], order=4)
    assert (found.verdict, found.identified) == ("confirmed", identified)


@pytest.mark.slow
def test_odeints_adams_bashforth_makes_its_error_as_it_starts(odeint, driven):
    found = tb.verify(driven, command=[odeint, "ab5", "{steps}"], order=5)
    if found.passed:
        pytest.skip("this version of Boost starts it properly")
    assert (found.verdict, round(found.order)) == ("lower", 1)
    assert "4 steps" in found.message
    assert "Adams–Bashforth of order 5" in found.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "claims", "reason"),
    [
        ("dopri5", {"order": 5, "within": 100}, "follows-tolerance"),
        ("dopri5", {"within": 0.1}, "misses-target"),
        ("dopri5", {"order": 8}, "estimate-order"),
        ("bulirsch-stoer", {}, "follows-tolerance"),
        ("dense", {}, "follows-tolerance"),
        ("dense", {"order": 5}, "too-few-steps"),
    ],
)
def test_odeint_with_a_tolerance(odeint, driven, name, claims, reason):
    found = tb.verify(driven, command=[odeint, name, "{tol}"], **claims)
    assert (found.refined, found.reason) == ("tolerance", reason)
    assert found.worst_ratio == max(x.error / x.h for x in found.levels if x.trusted)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "order"), [("rk2", 3), ("rkf45", 5), ("rk8pd", 8), ("rk4imp", 4), ("msbdf", None)]
)
def test_the_gsl_with_two_tolerances_and_the_time_last(gsl, driven, name, order):
    found = tb.verify(driven, command=[gsl, name, "{rtol}", "{atol}"], order=order)
    assert (found.outcome, found.identified) == ("pass", None)
    assert "column 3" in found.reading


def test_the_gsl_with_a_clock_that_adds_up_its_steps(gsl, driven):
    assert tb.verify(driven, command=[gsl, "rk4", "{steps}"], order=4).verdict == "confirmed"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["1e-6", "1e-6", "{tol}"], "ignores-tolerance"), (["{rtol}", "1e-6"], "other-floor")],
)
def test_a_tolerance_that_does_not_get_through(gsl, driven, arguments, reason):
    assert tb.verify(driven, command=[gsl, "rkck", *arguments]).reason == reason


def test_one_changed_coefficient_is_named(tmp_path, make_case):
    cooling = make_case([0, 5], u=("-0.8*(u - 0.5*sin(t))", 3))
    command = [compiled(tmp_path, "gfortran", "cooling.f90"), "{steps}"]
    found = tb.verify(cooling, command=command, order=4)
    assert (found.verdict, round(found.order), found.identified) == ("lower", 1, None)
    assert re.search(r"a43 .* 1/2 .* 1\.", found.message)
    assert "neither forcing" in found.message


PYTHON = """
import math, sys
n = int(sys.argv[1]); h, t, y = 2 / n, 0, 0.5
f = lambda t, y: math.cos(3 * t) - y**3
for i in range(n + 1):
    if i == n or ALL: print(t + LATE * (i == n), y)
    STEP
    t += h
"""
RK4 = (
    "a = f(t, y); b = f(t + h/2, y + h/2*a); c = f(t + h/2, y + h/2*b); "
    "y += h/6*(a + 2*b + 2*c + f(t + h, y + h*c))"
)


def in_python(make_case, step, order, late=0, every=True):
    code = PYTHON.replace("STEP", step).replace("LATE", str(late)).replace("ALL", str(every))
    case = make_case([0, 2], y=("cos(3*t) - y^3", 0.5))
    return tb.verify(case, command=[sys.executable, "-Sc", code, "{steps}"], order=order)


@pytest.mark.parametrize("every", [True, False])
def test_a_clock_just_past_the_end_is_at_the_end(make_case, every):
    assert in_python(make_case, RK4, 4, 3e-11, every).verdict == "confirmed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "order", "needs"),
    [
        ("a = f(t, y); y += h*(0.3*a + 0.7*f(t, y + h*a/1.4))", 2, "needs forcing"),
        ("y += h*f(t + h/2, y + h/2*f(t + h/3, y + h/3*f(t, y)))", 3, "nonlinearity to show"),
    ],
)
def test_what_a_fault_needs_to_show(make_case, step, order, needs):
    """Neither is one slip from a known method. The second has order 3 on a spring."""
    message = in_python(make_case, step, order).message
    assert needs in message and "neither" not in message


def test_an_error_cannot_be_claimed_for_a_ladder_of_steps(driven):
    with pytest.raises(tb.InputError, match="within"):
        tb.verify(driven, command="./solver {dt}", within=1e-3)
