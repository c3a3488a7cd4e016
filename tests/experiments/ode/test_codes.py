"""A function that runs a user's solver on a case: `run(steps)`, `run(dt)` or `run(tol)`."""

import json
import math
import runpy
import textwrap
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb

EXAMPLES = Path(__file__).parents[3] / "examples" / "solvers" / "runs.py"
SPRING = """
    span = [0, 10]
    [derivatives]
    x = "v"
    v = "-4*x"
    [initial]
    x = 1
    v = 0
    [invariants]
    energy = "v^2/2 + 2*x^2"
"""
SOURCE = """
    import numpy as np

    def run(steps, until=10, lag=0):
        h, x, v = until / steps, 1.0, 0.0
        rows = [(x, v)]
        for _ in range(steps):
            v -= 2 * h * x * (1 + lag)
            x += h * v
            v -= 2 * h * x * (1 - lag)
            rows.append((x, v))
        return np.linspace(0, until, steps + 1), np.array(rows)
"""
_names = {}
exec(textwrap.dedent(SOURCE), _names)
verlet = _names["run"]


@pytest.fixture
def spring(case_file):
    return tb.load(case_file(SPRING, "spring.toml"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "solver", "settings", "order"),
    [
        ("structure", "newmark", {}, 2),
        ("structure", "newmark", {"gamma": 0.8}, 1),  # only γ = 1/2 has order 2
        ("charge", "boris", {}, 2),
        ("reaction", "etd2", {}, 2),
        ("attitude", "quaternion", {}, 2),
        ("attitude", "quaternion", {"node": 0}, 1),  # Lie–Euler
    ],
)
def test_solvers_that_fit_no_form(case, solver, settings, order):
    names = runpy.run_path(str(EXAMPLES))
    found = tb.verify(names[case], partial(names[solver], **settings), order=2)
    assert found.outcome == ("pass" if order == 2 else "fail")
    assert found.order == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(
    "run",
    [
        verlet,
        lambda dt: verlet(round(10 / dt)),
        lambda n, tol=1e-12, tau=3: verlet(n, 10 * tau / 3 * tol / 1e-12),
        lambda steps=100: (verlet(steps)[0], *verlet(steps)[1].T),
        lambda steps, T: list(verlet(steps, T)),
        lambda steps: np.column_stack(verlet(steps)),
        lambda steps: dict(zip("txv", np.column_stack(verlet(steps)).T, strict=True)),
        lambda steps: verlet(steps)[1],
        lambda steps: verlet(steps)[1][-1],
        lambda steps: tuple(verlet(steps)[1][-1]),
        lambda steps: verlet(steps)[1][-1].astype(np.float32),
    ],
)
def test_each_way_to_take_the_size_and_to_return_the_run(spring, run):
    assert tb.verify(spring, run, order=2).verdict == "confirmed"


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_times_in_single_precision_are_a_floor(spring, dtype):
    def run(steps):
        t = np.linspace(0, 10, steps + 1)
        error = (10 / steps) ** 4 * np.sin(t)
        rounded = (t.astype(np.float32) / 3 * 3).astype(dtype)
        return rounded, np.cos(2 * t) + error, -2 * np.sin(2 * t)

    assert tb.verify(spring, run, order=4)
    assert tb.verify(spring, run, order=5).outcome == "fail"


def test_single_precision_may_err_the_same_way_in_each_step(spring):
    def run(steps, lag=0):
        t, y = verlet(steps, lag=lag)
        return t, (y * (1 + 4e-8) ** np.arange(steps + 1)[:, None]).astype(np.float32)

    assert tb.verify(spring, run, order=2)
    assert tb.verify(spring, partial(run, lag=0.5), order=2).reason == "below-claim"


def test_a_lower_order_fails(spring):
    found = tb.verify(spring, partial(verlet, lag=0.5), order=2)
    assert (found.outcome, round(found.order)) == ("fail", 1)


def test_a_span_that_runs_backwards(make_case):
    def euler(dt):
        k = np.arange(round(-1 / dt) + 1)
        return 1 + k * dt, (1 - dt) ** k

    assert tb.verify(make_case([1, 0], y=("-y", 1)), euler, order=1)


def test_a_tolerance(spring):
    def run(rtol, atol):
        return solve_ivp(lambda t, y: [y[1], -4 * y[0]], (0, 10), [1, 0], rtol=rtol, atol=atol)

    assert tb.verify(spring, run, order=5).reason == "follows-tolerance"
    assert tb.verify(spring, lambda tol: run(1e-3, 1e-3)).outcome == "fail"
    with pytest.raises(tb.InputError, match="no step limit"):
        tb.stability(spring, run)


def test_stability_and_energy(spring):
    assert tb.stability(spring, verlet).critical_dt == pytest.approx(2 / 2, rel=2e-3)  # 2/ω
    found = tb.energy(spring, verlet, dt=0.05)
    assert found.verdict == "bounded"
    assert found.max_deviation == pytest.approx((2 * 0.05) ** 2 / 4, rel=0.01)  # (ω·dt)²/4


def test_a_function_with_a_fixed_span_is_asked_for_no_other(spring):
    asked = []

    def run(steps):
        asked.append(steps)
        return verlet(steps)

    assert tb.energy(spring, run, dt=0.05).verdict == "bounded"
    assert 2000 not in asked
    assert "`until`" in tb.stability(spring, run).message


@pytest.mark.parametrize("fault", [lambda t, y: 1 / 0, lambda t, y: (t, y * np.nan)])
@pytest.mark.parametrize(("first", "named"), [(0, "run(steps="), (100, "run(steps=160)")])
def test_a_failure_names_its_size(spring, fault, first, named):
    def run(steps):
        return fault(*verlet(min(steps, 160))) if steps > first else verlet(steps)

    found = tb.verify(spring, run, order=2)
    assert not found
    assert found.reason in ("crashed", "error-grows")
    assert named in found.message


def test_raising_at_unstable_steps_does_not_end_the_ladder(make_case):
    def euler(steps):
        h, y = 1 / steps, [1.0]
        if 2000 * h > 2:
            raise OverflowError
        for k in range(steps):
            y.append(y[-1] + h * (-2000 * (y[-1] - math.cos(k * h)) - math.sin(k * h)))
        return y

    stiff = make_case([0, 1], y=("-2000*(y - cos(t)) - sin(t)", 1))
    assert tb.verify(stiff, euler, order=1)


@pytest.mark.parametrize(
    ("run", "named"),
    [
        (lambda steps: None, r"run\(steps=\d+\).*None"),
        (lambda steps: 1e-3, "observed_order"),
        (lambda steps: verlet(steps, 20), "go on to 20"),
        (lambda steps: np.column_stack(verlet(steps))[:, :2], "no times|shape"),
        (lambda k: verlet(k), "'k'"),
        (lambda steps, tol: verlet(steps), "both"),
        (lambda f, t, y, h: y, "converge"),
    ],
)
def test_what_is_refused(spring, run, named):
    with pytest.raises(tb.InputError, match=named):
        tb.verify(spring, run, order=2)


def test_a_run_function_needs_its_case():
    with pytest.raises(tb.InputError, match=r"verify\(case, run\)"):
        tb.verify(verlet, order=2)


def test_an_unreadable_stepper_is_shown_lines_that_run():
    def newmark(M, C, K, u0, v0, dt, n):
        raise NotImplementedError

    with pytest.raises(tb.InputError) as error:
        tb.verify(newmark)
    lines = [line for line in str(error.value).splitlines() if line.startswith("    ")]
    code = textwrap.dedent("\n".join(lines)).replace("...", "(1 - T / steps) ** (t * steps / T)")
    found = []
    exec(code, {"f": lambda t, y: -y, "T": 2, "y0": [1.0], "print": found.append})
    assert round(found[0].order) == 1


@pytest.mark.slow
def test_the_command_line_a_recipe_and_the_gate(case_file, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case_file(SPRING, "spring.toml")
    case_file(SOURCE, "solver.py")
    verified = command("verify", "spring.toml", "solver.py:run", "--order", 2, "--json")
    assert (verified.exit_code, json.loads(verified.stdout)[0]["method"]) == (0, "run")
    assert command("stability", "spring.toml", "--method", "solver.py:run").exit_code == 0

    case_file('[[cases]]\ncase = "spring.toml"\nmethods = ["solver.py:run"]\norder = 2', "g.toml")
    assert command("gate", "g.toml", "--update").exit_code == 0
    held = Path("g.baseline.json").read_text("utf-8")
    assert "stability limit" in held and "energy" in held
    assert command("gate", "g.toml").exit_code == 0
    case_file(SOURCE.replace("lag=0", "lag=0.5"), "solver.py")
    assert command("gate", "g.toml").exit_code == 1


@pytest.mark.slow
def test_a_report_has_every_study_but_cost(spring, tmp_path):
    written = tb.report(spring, method=[verlet, "rk4"], order=2, out=tmp_path / "out")
    for findings in written.convergence, written.stability, written.energy:
        assert {finding.method for finding in findings} == {"run", "rk4"}


@pytest.mark.slow
@pytest.mark.parametrize("double", [False, True])
def test_diffrax(spring, double):
    import diffrax
    import jax
    import jax.numpy as jnp

    term = diffrax.ODETerm(lambda t, y, args: {"x": y["v"], "v": -4 * y["x"]})

    def solve(solver, dt0, **options):
        start = {"x": jnp.asarray(1.0), "v": jnp.asarray(0.0)}
        saveat = diffrax.SaveAt(steps=True)
        return diffrax.diffeqsolve(term, solver, 0, 10, dt0, start, saveat=saveat, **options)

    def fixed(dt):
        return solve(diffrax.Heun(), jnp.asarray(dt))

    def adaptive(tol):
        control = diffrax.PIDController(rtol=jnp.asarray(tol), atol=jnp.asarray(tol))
        return solve(diffrax.Tsit5(), None, stepsize_controller=control)

    with jax.enable_x64(double):
        assert tb.verify(spring, fixed, order=2).verdict == "confirmed"
        assert tb.verify(spring, fixed, order=3).verdict == "lower"
        assert tb.verify(spring, adaptive, order=5).reason == "follows-tolerance"
        assert tb.verify(spring, adaptive(1e-5), within=1e-2).verdict == "within"
