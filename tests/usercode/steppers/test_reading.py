"""Solvers are taken as they are written, and a doubt about that is never put down to them."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import slips as slip_sentences
from testbench.usercode.steppers.methods import user_method

WRITTEN = runpy.run_path(str(Path(__file__).with_name("written.py")))
rk4_step = WRITTEN["rk4_step"]


@pytest.mark.parametrize(("name", "order"), WRITTEN["ORDERS"].items())
def test_each_form_is_read_and_known_for_what_it_is(name, order, make_case):
    method = user_method(WRITTEN[name])
    assert method.order == order
    decay, spring = {"y": ("-y", 1)}, {"v": ("-x", 0), "x": ("v", 1)}
    mechanical = getattr(getattr(method.rule, "needs", None), "mechanical", False)
    case = make_case([1, 2], **(spring if mechanical else decay))
    run = tb.solve(case, method, **({"rtol": 1e-6} if method.adaptive else {"dt": 0.01}))
    true = np.cos(run.t[-1] - 1) if mechanical else np.exp(1 - run.t[-1])
    assert run.t[-1] > 1.98 and run.y[-1, -1] == pytest.approx(true, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["over_a_span", "counting_points", "last_state_only", "leapfrog", "wrapped_scipy"]
)
def test_loops_pass_the_battery(name):
    finding = tb.verify(WRITTEN[name], order=WRITTEN["ORDERS"][name])
    assert finding.outcome == "pass"
    rule = user_method(WRITTEN[name]).rule
    assert rule.loop is not None and finding.reading == rule.reading


@pytest.mark.parametrize("name", ["state_first", "counting_points", "verlet", "Remembering"])
def test_the_form_that_is_shown_can_be_given_back(name):
    reading = user_method(WRITTEN[name]).rule.reading
    assert user_method(WRITTEN[name], reading.split("'")[1]).rule.reading == reading


def increment(f, t, y, h):
    return rk4_step(f, t, y, h) - y


def downhill(g, x, v, h):
    v = v - h * g(x)
    return x + h * v, v


def growing(f, t0, y, h, n):
    rows = [y]
    for i in range(n):
        y += h * f(t0 + i * h, y)
        rows.append(y)
    return rows


def weighted(f, t, y, h, share):
    k = f(t, y)
    return y + h * (k + (f(t + share * h, y + share * h * k) - k) / (2 * share))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "right", "wrong"),
    [
        (increment, "f(t, y), t0, y, h -> dy", "f(t, y), t0, y, h -> y"),
        (downhill, "gradient(x), x, v, h -> x, v", "force(x), x, v, h -> x, v"),
        (growing, "f(t, y), t0, float(y), h, n -> y", "f(t, y), t0, array(y), h, n -> y"),
    ],
)
def test_where_a_slip_would_look_the_same_it_asks(solver, right, wrong):
    with pytest.raises(tb.InputError) as asked:
        tb.verify(solver)
    assert f"'{right}'" in str(asked.value) and f"'{wrong}'" in str(asked.value)
    assert user_method(solver, right).order in (1, 4)
    assert tb.verify(solver, form=wrong, order=1).outcome == "fail"


def test_a_parameter_that_cannot_be_guessed_is_given_its_value(command, tmp_path):
    with pytest.raises(tb.InputError, match=r"\).*\bshare\b"):
        tb.verify(weighted)
    spec, form = f"{__file__}:weighted", "f, t, y, dt, 0.5"
    result = command("converge", "forced-spring", "--method", spec, "--form", form, "--until", 1)
    assert result.exit_code == 0 and "explicit midpoint" in result.stdout
    (tmp_path / "r.toml").write_text(f"[[cases]]\nstepper = '{spec}'\nform = '{form}'")
    from testbench.studies.recipe import load_recipe

    assert load_recipe(tmp_path / "r.toml").standalone[0].name == "weighted"


@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("f, t, y", "form: .*step"),
        ("f, t, y, hh, 1", "'hh'"),
        ("f(t, y", "form: .*read"),
        ("f, t, y, h", r"form: .*\(f, t, y, h, share\)"),
        ("f, t, y, h, 1 + x", r"'1 \+ x'"),
    ],
)
def test_bad_forms(form, named):
    with pytest.raises(tb.InputError, match=named):
        tb.verify(weighted, form=form)


def by_points(f, a, b, y, n):
    t, rows = np.linspace(a, b, n), [y]
    for time in t[:-1]:
        rows.append(rk4_step(f, time, rows[-1], (b - a) / n))
    return t, rows


def clock_stopped(f, t, y, h, n):
    rows = [y]
    for _ in range(n):
        rows.append(rk4_step(f, t, rows[-1], h))
    return rows


def euler_start(f, t, y, h, n):
    rows, k = [y], []
    for i in range(n):
        k.insert(0, f(t + i * h, rows[-1]))
        rows.append(rows[-1] + h * (k[0] if i < 2 else np.dot([23, -16, 5], k[:3]) / 12))
    return rows


def history_lost(f, t, y, h, n):
    rows = [y, rk4_step(f, t, y, h)]
    for i in range(1, n):
        new = f(t + i * h, rows[-1])
        old = new
        rows.append(rows[-1] + h * (3 * new - old) / 2)
    return rows


FORCE_IN_NEW_POSITION = coefficient_sentences.force_share_label(None, 1)


def kicks_together(accel, x, v, dt):
    v = v + dt / 2 * accel(x)
    v = v + dt / 2 * accel(x)
    return x + dt * v, v


def half_lost(accel, x, v, dt):
    new = x + v * dt + accel(x) * dt**2
    return new, v + dt / 2 * (accel(x) + accel(new))


def square_lost(accel, x, v, dt):
    new = x + v * dt + accel(x) * dt / 2
    return new, v + dt / 2 * (accel(x) + accel(new))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "order", "expected"),
    [
        (by_points, 4, slip_sentences.off_by_one_step(behind=True)),
        (clock_stopped, 4, slip_sentences.time_stands_still()),
        (euler_start, 3, coefficient_sentences.starter_limits_order("forward Euler (euler)", 2, 2)),
        (history_lost, 2, coefficient_sentences.same_formulas("forward Euler", 1, 2)),
        (kicks_together, 2, "semi-implicit Euler"),
        (
            half_lost,
            2,
            coefficient_sentences.describe_difference(
                coefficient_sentences.Difference(FORCE_IN_NEW_POSITION, 1, 1 / 2)
            ),
        ),
        (square_lost, 2, slip_sentences.wrong_power_of_h(FORCE_IN_NEW_POSITION.meaning)),
    ],
)
def test_the_loop_itself_is_what_runs_and_its_fault_is_named(solver, order, expected):
    finding = tb.verify(solver, order=order)
    assert finding.outcome == "fail" and expected in finding.message, finding.message


@pytest.mark.parametrize(
    ("name", "case", "named"),
    [
        ("without_time", "forced-spring", r"\btime\b"),
        ("counting_points", "pendulum", "number"),
        ("verlet", "damped-spring", "velocit"),
        ("verlet", "lorenz", "position"),
        ("predictor_corrector", "bouncing-ball", "events"),
    ],
)
def test_a_case_that_it_was_not_written_for_is_refused(name, case, named):
    with pytest.raises(tb.InputError, match=named):
        tb.converge(case, WRITTEN[name])


@pytest.mark.parametrize("timed", [False, True])
def test_positions_alone_are_not_taken_for_a_whole_state(timed):
    def stormer(a, x0, v0, dt, n):
        xs = [x0, x0 + dt * v0 + dt**2 / 2 * a(x0)]
        for _ in range(n - 1):
            xs.append(2 * xs[-1] - xs[-2] + dt**2 * a(xs[-1]))
        return (dt * np.arange(n + 1), xs) if timed else xs

    with pytest.raises(tb.InputError, match="velocities"):
        tb.verify(stormer)


def test_a_loop_has_every_study():
    loop = WRITTEN["over_times"]
    assert tb.stability("hanging-spring", loop).critical_dt == pytest.approx(8**0.5 / 10, rel=1e-3)
    assert tb.energy("hanging-spring", loop).verdict == "decaying"
    assert tb.solve("bouncing-ball", loop, dt=0.05).error < 1e-9
    assert tb.solve("pendulum", loop, dt=0.3, until=1).t == pytest.approx([0, 0.3, 0.6, 0.9, 1])
    verlet = tb.stability("hanging-spring", WRITTEN["verlet_in_place"])
    assert verlet.critical_dt == pytest.approx(0.2, rel=1e-3)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("while True: pass", r"0.5 s.*bad.py, line 2"),
        ("while n < 50 or True: f(t0, y0)", "20,000"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return f(t0, y0)[5]", "IndexError.*bad.py, line 2"),
        ("return [f(t0, y0)[0]] * 5", r"returned \[.*row"),
    ],
)
def test_a_loop_that_misbehaves(tmp_path, body, named):
    (tmp_path / "bad.py").write_text(f"def solve(f, t0, y0, h, n):\n    {body}")
    with pytest.raises(tb.InputError, match=named):
        tb.verify(f"{tmp_path}/bad.py:solve", timeout=0.5 if "pass" in body else 60)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "order"), [("Heun33", 3), ("SSP53", 3), ("BS5", 5)])
def test_nodepys_methods(name, order):
    """SSP53's weights add up to 1 only within 3e-10."""
    from nodepy.runge_kutta_method import loadRKM

    method = loadRKM(name).__num__()
    assert user_method(method.__step__).rule.recovered.order == order
    assert tb.verify(method.__step__, order=order).outcome == "pass"


def test_an_adaptive_loop_is_refused_on_a_case_with_events():
    with pytest.raises(tb.InputError, match="events"):
        tb.solve("bouncing-ball", solve_ivp)
