import math

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad

import testbench as tb
from testbench.expressions.evaluate import evaluate
from testbench.expressions.operations import FUNCTIONS, SWITCHES
from testbench.expressions.scope import Scope
from testbench.methods.catalogue import METHODS
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.numerical import curve_of
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.taylor.stepper import taylor_code_for

TIGHT = {"rtol": 1e-14, "atol": 1e-14}
U, V = "(0.4 + 0.3*sin(2*t))", "(0.9 - t^2/5)"


def call_of(name, arity):
    first = f"{U} + 1" if name == "acosh" else U
    return f"{name}({first}, {V})" if arity > 1 else f"{name}({first})"


SMOOTH = [
    call_of(name, function.arity)
    for name, function in FUNCTIONS.items()
    if function.compiled and name not in (*SWITCHES, "where")
]
POWERS = [
    *(f"{U}^{p}" for p in ("7", "-1", "-3", "2.7", "(1/3)", "a", V)),
    f"2^{U} + {U}/{V} - a/{V}",
    f"a*{V}/sqrt({U})^3/sqrt({U})",
    f"(a*{U})^1.5*(-{V})^2/(-{U}*{V})^3",
    "cbrt(t - 3) + (t - 1)^5",
]


def integral(formula, points=None):
    read = Scope(["t", "a"], {}).read(formula)
    f = lambda t: evaluate([read], {"t": t, "a": 1.7})[0]  # noqa: E731
    return quad(f, 0, 2, points=points, epsabs=1e-13, epsrel=1e-13, limit=200)[0]


@pytest.mark.parametrize("formula", SMOOTH + POWERS)
def test_the_series_of_every_smooth_operation(formula, make_case):
    """With one wrong coefficient it would still get there, but by hundreds of rejected steps."""
    run = tb.solve(
        make_case([0, 2], "", "[parameters]\na = 1.7", y=(formula, 0)), "taylor", **TIGHT
    )
    assert run.final["y"] == approx(integral(formula), rel=2e-13)
    assert (run.rejected, run.steps < 30) == (0, True)


@pytest.mark.parametrize(
    ("formula", "points"),
    [
        ("abs(cos(3*t))", [math.pi / 6, math.pi / 2]),
        ("min(t^2, 1) + max(sin(t), 0.5)", [math.pi / 6, 1]),
        ("sign(t - 0.3)*exp(t)", [0.3]),
        ("floor(3*t)*t + ceil(t - 0.5)", [1 / 3, 0.5, 2 / 3, 1, 4 / 3, 1.5, 5 / 3]),
        ("mod(t^2, 1.5)", [1.5**0.5, 3**0.5]),
        ("where(t > 1.2, log(t - 1), t)", [1.2]),
        ("(t > 0.5 and t < 0.5001)*1e4", [0.5, 0.5001]),
        ("abs(abs(t - 1) - 0.5)", [0.5, 1, 1.5]),
        ("atan2(1 - t, -1)", [1]),
        ("max(t - 1, 0)^1.5", [1]),
        ("t > 0", [1]),
    ],
)
@pytest.mark.parametrize("clock", ["t", "s"])
def test_piecewise_formulas_switch_where_they_should(formula, points, clock, make_case):
    in_state = formula.replace("(t", "(s").replace("t ", "s ") if clock == "s" else formula
    run = tb.solve(make_case([0, 2], y=(in_state, 0), s=("1", 0)), "taylor", **TIGHT)
    assert run.final["y"] == approx(integral(formula, points), abs=1e-11)
    assert run.steps < (300 if "^1.5" in formula else 40)


def test_a_switch_is_located_even_at_a_loose_tolerance(make_case):
    relay = make_case([0, 41], x=("v", 0.5), v=("-sign(x)", 0))  # its period is 4
    run = tb.solve(relay, "taylor", rtol=1e-3)
    assert run.final == approx({"x": 0, "v": -1}, abs=1e-11)
    assert run.steps < 60


def test_hundreds_of_switches_within_one_polynomial(make_case):
    run = tb.solve(make_case([0, 10], y=("sin(100*t) > 0", 0)), "taylor")
    assert run.final["y"] == approx((159 * math.pi + 1000 % math.tau) / 100, abs=1e-11)


@pytest.mark.parametrize("between", ["linear", "hold", "cubic"])
@pytest.mark.parametrize("argument", ["t", "s", "2 - s"])
def test_tables(between, argument, make_case, tmp_path):
    from scipy.interpolate import CubicSpline

    x = np.array([0, 0.1, 0.45, 1.2, 1.3, 2])
    np.savetxt(
        tmp_path / "u.csv", np.c_[x, np.cos(3 * x)], delimiter=",", header="x,u", comments=""
    )
    table = f'[tables.u]\nfile = "u.csv"\nbetween = "{between}"'
    run = tb.solve(make_case([0, 2], "", table, y=(f"u({argument})", 0), s=("1", 0)), "taylor")
    expected = {
        "linear": np.trapezoid(np.cos(3 * x), x),
        "hold": np.cos(3 * x[:-1]) @ np.diff(x),
        "cubic": CubicSpline(x, np.cos(3 * x)).integrate(0, 2),
    }
    assert run.final["y"] == approx(expected[between], abs=1e-13)
    assert run.steps < 12


def test_a_series_with_gaps_is_not_taken_for_a_polynomial(make_case):
    """Only every fourth term is there at the start, and of t^30 none at all."""
    expected = float(mpmath.odefun(lambda t, y: t**2 + y**2, 0, 0)(1.5))
    for rtol in 10.0 ** -np.arange(6, 14):
        run = tb.solve(make_case([0, 1.5], y=("t^2 + y^2", 0)), "taylor", rtol=rtol, atol=rtol)
        assert run.final["y"] == approx(expected, rel=5 * rtol)
    assert tb.solve(make_case([0, 2], y=("t^30", 0)), "taylor").final["y"] == approx(2**31 / 31)


@pytest.mark.parametrize(
    ("slope", "area"),
    [
        ("exp(-((t - 6.3)/0.01)^2)", 0.01 * math.sqrt(math.pi)),
        ("sech((t - pi)/0.01)^2", 0.02),
        ("1 - tanh(100*(t - 7))^2", 0.02),
        ("1/(1 + exp(-1000*(t - 4)))", 6),  # which overflows, and the series with it
    ],
)
def test_a_pulse_is_seen_from_its_flat_tail(slope, area, make_case):
    run = tb.solve(make_case([0, 10], y=(slope, 0)), "taylor", rtol=1e-10, atol=1e-12)
    assert run.final["y"] == approx(area, rel=1e-8)


@pytest.mark.parametrize(
    ("states", "end", "expected"),
    [
        ({"y": ("sqrt(t)", 0)}, 4, 16 / 3),
        ({"y": ("-1 - y*sqrt(y^2)", 1)}, 2, -math.tanh(2 - math.pi / 4)),
        ({"y": ("-1 - y*hypot(y, u)", 0), "u": ("0", 0)}, 2, -math.tanh(2)),
        ({"y": ("-1e18*y", 1)}, 3e-18, math.exp(-3)),
        ({"y": ("-1e-18*y", 1)}, 3e18, math.exp(-3)),
        ({"y": ("-y", 1)}, -3, math.exp(3)),
    ],
)
def test_branch_points_and_extreme_time_scales(states, end, expected, make_case):
    run = tb.solve(make_case([0, end], **states), "taylor", rtol=1e-11, atol=1e-11)
    assert run.final["y"] == approx(expected, rel=1e-9)
    assert run.steps < 300


@pytest.mark.parametrize(
    ("slope", "expected"),
    [
        ("1 + y^2", "t = 0.785398"),
        ("-1 + 0*sqrt(y)", "NaN"),
        ("-sign(y) + 0.5", run_sentences.out_of_steps(20_000, has_state_switch=True)),
    ],
)
def test_it_fails_as_the_other_methods_do(slope, expected, make_case):
    run = tb.solve(make_case([0, 3], y=(slope, 1)), "taylor", rtol=1e-10, max_steps=20_000)
    assert run.status == "failed"
    assert expected in run.message


def test_compensated_sums_keep_a_long_run_to_its_last_digits(make_case):
    case = make_case([0, 1], "max_step = 1e-5", y=("y", 1))
    assert tb.solve(case, "taylor").final["y"] == approx(math.e, abs=1e-15, rel=0)


def test_the_polynomials_are_as_accurate_between_the_steps(make_case):
    case = make_case([0, 8], y=("y*cos(t)", 1))
    run = integrate(case, METHODS["taylor"], Stepping(None, 1e-13, 1e-13), keep_dense=True)
    t = np.linspace(0, 8, 1001)
    assert run.steps < 25
    assert curve_of(case, run).at(t)[0] == approx(np.exp(np.sin(t)), abs=1e-13)


@pytest.mark.parametrize("name", ["arenstorf", "forced-spring", "drag-projectile", "hires"])
def test_loops_and_written_out_code_agree_to_the_last_bit(name):
    case, stepping = tb.load(name), Stepping(None, 1e-9, 1e-9)
    code = taylor_code_for(case.equations)
    code.runs = 10
    loops, written = (
        integrate(case, METHODS["taylor"], stepping, specialise=on) for on in (False, True)
    )
    assert "expand" in vars(code.written_out(16))
    assert np.array_equal(loops.y, written.y)


def test_twenty_bodies_keep_their_energy(case_file):
    angles = np.arange(1, 20) * 2.4
    planets = "".join(
        f"[bodies.p{r}]\nmass = 1e-5\nposition = [{r * np.cos(a)}, {r * np.sin(a)}, 0.1]\n"
        f"velocity = [{-np.sin(a) / r**0.5}, {np.cos(a) / r**0.5}, 0]\n"
        for r, a in enumerate(angles, 1)
    )
    sun = "[bodies.sun]\nmass = 1\nposition = [0, 0, 0]\nvelocity = [0, 0, 0]\n"
    case = tb.load(case_file(f'span = [0, 50]\npair_potential = "-m1*m2/r"\n{sun}{planets}'))
    run = tb.solve(case, "taylor", rtol=1e-15, atol=1e-18)
    (energy,) = case.values([case.invariants["energy"]], run.t, run.y)
    assert energy == approx(energy[0], rel=1e-14, abs=0)
    assert run.rejected == 0


def test_what_it_declines():
    with pytest.raises(tb.InputError, match=r"taylor.*Python"):
        tb.solve(tb.Case(lambda t, y: -y, (0, 1), [1.0]), "taylor")
    with pytest.raises(tb.InputError, match=r"taylor.*dt"):
        tb.solve("pendulum", "taylor", dt=0.1)


@pytest.mark.parametrize("name", ["pendulum", "bouncing-ball", "lorenz"])
def test_its_errors_follow_the_tolerance(name):
    finding = tb.converge(name, "taylor")
    assert (finding.refined, finding.passed) == ("tolerance", True), finding.message
