"""No row, step, state or feature of the equations is left out of a verdict in silence."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb

SPRING = tb.Case(lambda t, y: [y[1], -y[0]], (0, 10), [1.0, 0], names=["x", "v"])


def case_from(tmp_path, text):
    (tmp_path / "case.toml").write_text(text)
    return tb.load(tmp_path / "case.toml")


def test_one_bad_row_among_many_is_found():
    t = np.linspace(0, 10, 450_001)
    y = np.array([np.cos(t), -np.sin(t)])
    y[0, 123_457] += 0.25
    finding = tb.verify(SPRING, (t, y), within=1e-6)
    assert (finding.error, finding.worst_at["t"]) == pytest.approx((0.25, t[123_457]))


def test_the_error_of_a_thinned_run_is_that_of_its_worst_step(tmp_path):
    text = 'span = [0, 400]\n[derivatives]\ny = "-500*(y - 1)"\n[initial]\ny = 2'
    run = tb.solve(case_from(tmp_path, text), "euler", dt=1e-4)
    steps = np.arange(200)
    worst = np.abs(0.95**steps - np.exp(-0.05 * steps)).max() / 2
    assert len(run.t) < run.steps and "one step in" in run.message
    assert run.error == pytest.approx(worst, rel=1e-6)


def test_the_drift_of_a_thinned_run_covers_every_step():
    span, dt = 600, 0.002
    finding = tb.energy("kepler", "verlet", dt=dt, until=span)[0]
    x, y, u, v = tb.solve("kepler", "verlet", dt=dt, until=span).y
    energy = (u**2 + v**2) / 2 - 1 / np.hypot(x, y)
    assert finding.max_deviation == pytest.approx(np.abs(energy / energy[0] - 1).max(), rel=1e-6)


def test_a_state_with_no_column_is_undecided_unless_it_is_skipped():
    t = np.linspace(0, 10, 21)
    table = {"t": t, "x": np.cos(t), "vel": 7 + t}
    assert tb.verify(SPRING, table, within=1e-6).reason == "states-missing"
    chosen = tb.verify(SPRING, table, within=1e-6, skip="v")
    assert (chosen.outcome, chosen.limits) == ("pass", ["state:v"])


def test_runs_that_all_end_early_are_undecided_unless_that_is_meant():
    runs = [tb.solve(SPRING, "heun", dt=dt, until=5).to_frame() for dt in (0.04, 0.02, 0.01)]
    assert tb.verify(SPRING, *runs, order=2).reason == "stops-short"
    assert tb.verify(SPRING, *runs, order=2, until=5).outcome == "pass"


@pytest.mark.parametrize(
    ("size", "named", "reason"),
    [(40, False, "trace-state"), (40, True, "misses-target"), (320, True, "misses-target")],
)
def test_a_wrong_trace_species_is_reported(size, named, reason):
    initial, t = np.ones(size), np.linspace(0, 1, 11)
    initial[7] = 1e-9
    names = [f"species{i}" for i in range(size)] if named else None
    y = initial[:, None] * np.exp(-t)
    y[7, 1:] *= 100
    finding = tb.verify(tb.Case(lambda t, y: -y, (0, 1), initial, names=names), (t, y), within=1e-4)
    assert finding.reason == reason and "7" in finding.message


def test_the_tail_of_a_field_is_no_trace_species():
    def heat(t, u):
        return np.convolve(u, [1, -2, 1], "same")

    initial = np.exp(-((np.arange(60) - 30.0) ** 2) / 8)
    run = solve_ivp(heat, (0, 1), initial, rtol=1e-6, atol=1e-8)
    assert tb.verify(tb.Case(heat, (0, 1), initial), run, within=1e-4).outcome == "pass"


@pytest.mark.parametrize("start", [0.123456, 0.5, 0.91])
def test_the_reference_finds_a_pulse_of_one_fifty_thousandth(start):
    def dosed(t, y):
        return [-y[0] + 50_000 * (start <= t < start + 1 / 50_000)]

    t = np.linspace(0, 1, 7)
    dose = 50_000 * np.expm1(1 / 50_000) * np.exp(start - t) * (t > start + 1e-4)
    case = tb.Case(dosed, (0, 1), [1.0])
    finding = tb.verify(case, (t, np.exp(-t) + dose), within=1e-6)
    assert finding.outcome == "pass" and "hide" in finding.message


@pytest.mark.parametrize("span", [3, 40])
def test_the_reference_finds_a_window_of_one_thousandth_of_a_states_range(span):
    def counted(t, y):
        return [y[1], -y[0], 500.0 * (0.3 < y[0] < 0.302)]

    angles = np.arccos([0.302, 0.3])
    passes = np.count_nonzero(np.diff(np.cos(np.linspace(0, span, 10_000)) > 0.3))
    end = [[np.cos(span)], [-np.sin(span)], [1 + 500 * np.ptp(angles) * passes]]
    run = [0, span], np.hstack([[[1], [0], [1]], end])
    assert tb.verify(tb.Case(counted, (0, span), [1.0, 0, 1]), run, within=1e-7).outcome == "pass"


def test_the_reference_is_checked_at_the_users_own_times():
    def dosed(t, y):
        return [1e7 * (0.4 <= t < 0.4 + 1e-7)]

    run = [0, 0.4, 0.4 + 5e-8, 0.41, 1], [[1, 1, 1.5, 2, 2]]
    assert tb.verify(tb.Case(dosed, (0, 1), [1.0]), run, within=1e-6).outcome == "pass"


def test_a_loss_through_contacts_is_not_bounded():
    def f(t, y):
        return [y[1], -100 * np.sign(y[0]) * max(abs(y[0]) - 1, 0)]

    def energy(t, y):
        return y[1] ** 2 / 2 + 50 * max(abs(y[0]) - 1, 0) ** 2

    finding = tb.energy(tb.Case(f, (0, 100), [0, 1.0], invariants={"E": energy}), "rk4", dt=0.04)
    assert finding.verdict == "decaying" and finding.drift < 0
    assert "gains" not in finding.message


@pytest.mark.parametrize("in_python", [False, True])
def test_jumps_at_a_cut_off_are_listed_apart_from_drift(tmp_path, in_python):
    def f(t, y):
        return [y[1], 48 * (2 * y[0] ** -13 - y[0] ** -7) * (y[0] < 2.2)]

    def energy(t, y):
        return (y[1] ** 2 + 1) / 4 + 4 * (y[0] ** -12 - y[0] ** -6) * (y[0] < 2.2)

    text = """span = [0, 3]
        pair_potential = "where(r < 2.2, 4*(r^-12 - r^-6), 0)"
        [bodies]
        a = { mass = 1, position = [0], velocity = [0] }
        b = { mass = 1, position = [2.6], velocity = [-1] }"""
    case = tb.Case(f, (0, 3), [2.6, -1], invariants={"energy": energy})
    finding = tb.energy(case if in_python else case_from(tmp_path, text), "verlet", dt=0.001)[0]
    step = 4 * (2.2**-12 - 2.2**-6) / 0.5
    assert finding.verdict == "bounded" and finding.max_deviation < 1e-3
    assert [jump.size for jump in finding.jumps] == pytest.approx([step, -step], abs=5e-4)
    assert finding.jumps[0].t == pytest.approx(0.4, abs=0.002)


def test_a_limit_on_stiff_contact_holds_between_the_steps_that_were_tried():
    def f(t, y):
        return [y[1], -9.8 - (1e5 * y[0] + 20 * y[1]) * (y[0] < 0)]

    case = tb.Case(f, (0, 2), [1, 0.0])
    limit, fastest = tb.stability(case, "rk4").critical_dt, (2 * 9.8) ** 0.5
    sizes = [np.abs(tb.solve(case, "rk4", dt=dt).y).max() for dt in limit * np.linspace(0.7, 1, 99)]
    assert limit > 0.005 and max(sizes) < 4 * fastest
