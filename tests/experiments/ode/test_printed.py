import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import testbench as tb

EXAMPLES = Path(__file__).parents[3] / "examples/solvers"
STEPS = [0.1, 0.05, 0.025, 0.0125]


def tool(name):
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on the PATH")
    return name


@pytest.fixture
def decay(tmp_path):
    path = tmp_path / "decay.toml"
    path.write_text('span = [0, 1]\n[derivatives]\ny = "-y"\n[initial]\ny = 1')
    return path


@pytest.fixture
def saved(tmp_path):
    def save(runs, form="%.17g"):
        for i, run in enumerate(runs):
            np.savetxt(tmp_path / f"{i}.txt", run, form)
        return [tmp_path / f"{i}.txt" for i in range(len(runs))]

    return save


def taylor(order, h, rate=1):
    """A method of this order on y' = −rate·y, from its growth factor."""
    factor = sum((-rate * h) ** k / np.prod(range(1, k + 1)) for k in range(order + 1))
    n = np.arange(round(1 / h) + 1)
    return np.column_stack([n * h, factor**n])


def script(decay, body, **settings):
    code = f"import sys\nh = float(sys.argv[1])\nn = round(1 / h)\n{body}"
    return tb.verify(decay, command=[sys.executable, "-Sc", code, "{dt}"], **settings)


@pytest.mark.parametrize(
    ("claimed", "verdict"), [(2, "confirmed"), (None, "observed"), (4, "lower")]
)
def test_saved_tables(decay, saved, claimed, verdict):
    found = tb.verify(decay, saved([taylor(2, h) for h in STEPS]), order=claimed)
    assert (found.verdict, round(found.order, 1)) == (verdict, 2)
    assert [level.h for level in found.levels] == STEPS
    assert found.levels[0].error == pytest.approx(0.905**10 - np.exp(-1), rel=1e-6)


@pytest.mark.parametrize(("form", "digits"), [("%g", "6 significant"), ("%.5f", "5 decimals")])
def test_too_few_digits_blames_the_file(decay, saved, form, digits):
    found = tb.verify(decay, saved([taylor(4, h) for h in STEPS], form), order=4)
    assert (found.verdict, found.order) == ("unresolved", None)
    assert found.reason == "too-few-digits" and digits in found.message


def test_rounded_times_are_put_back_on_their_steps(decay, saved):
    tables = saved([taylor(4, 1 / n) for n in (7, 15, 31, 63)], ["%.4f", "%.17g"])
    assert tb.verify(decay, tables, order=4).verdict == "confirmed"


def test_single_precision_is_not_taken_for_a_stall(decay, saved):
    found = tb.verify(decay, saved([taylor(4, h).astype("f4") for h in STEPS]), order=4)
    assert (found.verdict, found.reason) == ("unresolved", "single-precision")


def test_a_fixed_number_of_steps_does_not_pass_for_one_order_more(decay, saved):
    found = tb.verify(decay, saved([taylor(1, h)[:11] for h in STEPS]), order=2)
    assert not found.passed and "stops-short" in {level.code for level in found.levels}


def test_another_equation_stalls(decay, saved):
    found = tb.verify(decay, saved([taylor(4, h, rate=1.001) for h in STEPS]))
    assert (found.verdict, found.reason) == ("stalled", "error-stalls")
    assert "another problem" in found.message


def test_rows_printed_a_step_late_are_noticed(decay, saved):
    late = [np.column_stack([run[:-1, 0], run[1:, 1]]) for run in (taylor(4, h) for h in STEPS)]
    found = tb.verify(decay, saved(late), order=4)
    assert found.verdict == "lower" and "own time" in found.message


@pytest.mark.slow
def test_an_order_that_is_not_whole_is_measured_or_claimed(decay, saved):
    runs = [taylor(8, h) + np.array([0, h**0.5 / 100]) for h in STEPS]
    unclaimed = tb.verify(decay, saved(runs))
    assert (unclaimed.outcome, unclaimed.order) == ("measured", pytest.approx(0.5, abs=0.01))
    assert tb.verify(decay, saved(runs), order=0.5).passed


def test_tables_of_one_step_are_refused(decay, saved):
    with pytest.raises(tb.InputError, match=r"0\.txt and .*1\.txt .* 0\.1\b"):
        tb.verify(decay, saved([taylor(2, h) for h in (0.1, 0.1, 0.05)]))


@pytest.mark.parametrize(("method", "verdict"), [("euler", "confirmed"), ("rk4", "exact")])
def test_tables_across_events(saved, method, verdict):
    runs = [tb.solve("bouncing-ball", method, dt=h / 25).to_frame() for h in STEPS]
    assert tb.verify("bouncing-ball", saved(runs), order=1).verdict == verdict


@pytest.mark.parametrize("claimed", [3, None])
def test_a_steep_slope_at_large_steps_does_not_make_heun_third_order(saved, claimed):
    runs = [tb.solve("pendulum", "heun", dt=h).to_frame() for h in (0.02, 0.01, 0.005)]
    assert tb.verify("pendulum", saved(runs), order=claimed).verdict == "unresolved"


@pytest.mark.slow
def test_a_ball_that_sticks_to_the_ground_does_not_pass(saved):
    landing = (10 + np.sqrt(100 + 4 * 9.8)) / 9.8
    times = [np.arange(0, 3, h / 10) for h in STEPS]
    runs = [[t, 2 + 10 * (s := np.minimum(t, landing)) - 4.9 * s**2, 10 - 9.8 * s] for t in times]
    assert (
        tb.verify("bouncing-ball", saved(list(map(np.transpose, runs))), until=3).verdict
        == "stalled"
    )


def test_a_small_error_of_low_order_is_found_under_a_good_start(decay):
    found = script(decay, "print(1, (1 - h + h*h/2 * 1.0005) ** n)", order=2)
    assert found.verdict in ("lower", "erratic")


def test_a_program_may_crash_at_large_steps_and_print_banners(decay):
    body = "assert h < 0.06\nprint('Solver 1.0')\nprint(1, (1 - h) ** n)\nprint('took 2 s')"
    assert script(decay, body, order=1).verdict == "confirmed"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("import math\nfor i in range(11): print(i / 10, math.exp(-i / 10))", "ignores-step"),
        ("for i in range(11): print(i * h, (1 - h) ** i)", "stops-short"),
        ("print(0, 1)", "stops-short"),
    ],
)
def test_programs_that_prove_nothing(decay, body, reason):
    found = script(decay, body)
    assert (found.outcome, found.reason) == ("undecided", reason)


def test_a_program_that_crashes_at_small_steps_is_quoted(decay):
    found = script(decay, "assert n < 100, 'array full'\nprint(1, (1 - h) ** n)")
    assert found.reason == "crashed" and "array full" in found.message


def test_the_c_example(tmp_path):
    subprocess.run(
        [tool("gcc"), "-O2", "-o", tmp_path / "spring", EXAMPLES / "spring.c", "-lm"], check=True
    )
    found = tb.verify("hanging-spring", command=[tmp_path / "spring", "{dt}", "{until}"], order=4)
    assert found.verdict == "confirmed"


def test_the_javascript_example():
    found = tb.verify(
        "hanging-spring", command=[tool("node"), EXAMPLES / "spring.js", "{dt}"], order=1
    )
    assert (found.verdict, found.identified) == ("confirmed", "symplectic-euler")
    assert "forward Euler" in found.message  # which it is often taken for


def test_the_python_example():
    command = [sys.executable, EXAMPLES / "pendulum.py", "{steps}", "{until}", "{out}"]
    found = tb.verify("pendulum", command=command, order=2, until=3)
    assert (found.verdict, found.identified) == ("confirmed", "verlet")


@pytest.mark.parametrize("claimed", [3, None])
def test_slopes_that_move_away_from_the_claim_do_not_pass(saved, claimed):
    runs = [tb.solve("pendulum", "heun", dt=10 / n).to_frame()[::5] for n in (640, 1280, 2560)]
    found = tb.verify("pendulum", saved(runs), order=claimed)
    assert (found.verdict, found.outcome) == ("unresolved", "undecided")


SPRING = """
import sys
h, end = float(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 10
x, v = 10.0, 10.0
for n in range(round(end / h) + 1):
    print("%.17g %FORMAT %FORMAT" % (n * h, x, v))
    STEP
"""
EULER = "x, v = x + h * v, v + h * (9.80665 - 100 * x)"
VERLET = "v += h / 2 * (9.80665 - 100 * x); x += h * v; v += h / 2 * (9.80665 - 100 * x)"


def spring(step, *placeholders, form=".17g"):
    code = SPRING.replace("STEP", step).replace("FORMAT", form)
    return [sys.executable, "-Sc", code, "{dt}", *placeholders]


@pytest.mark.slow
@pytest.mark.parametrize("form", [".17g", ".6g"])
@pytest.mark.parametrize("placeholders", [[], ["{until}"]])
def test_a_programs_stability_limit(placeholders, form):
    found = tb.stability("hanging-spring", command=spring(VERLET, *placeholders, form=form))
    assert (found.verdict, found.outcome, found.agrees) == ("conditional", "measured", None)
    assert found.critical_dt == pytest.approx(2 / 10, rel=2e-3)
    euler = tb.stability("hanging-spring", command=spring(EULER, *placeholders, form=form))
    assert euler.verdict == "never"


def test_a_programs_limit_on_a_nonlinear_case():
    command = [sys.executable, "-S", EXAMPLES / "pendulum.py", "{steps}", "{until}", "{out}"]
    dt = tb.stability("pendulum", command=command).critical_dt
    assert 0.3 < dt < 2 and np.abs(tb.solve("pendulum", "verlet", dt=0.9 * dt).y).max() < 30


def test_a_programs_drift():
    euler = tb.energy("hanging-spring", command=spring(EULER, "{until}"), until=2)
    assert (euler.verdict, euler.outcome) == ("growing", "measured")
    assert euler.drift == pytest.approx(1.01**200 - 1)
    verlet = tb.energy("hanging-spring", command=spring(VERLET))
    assert (verlet.verdict, verlet.dt_exponent) == ("bounded", pytest.approx(2, abs=0.05))


@pytest.mark.parametrize(
    ("step", "form", "settings", "reason"),
    [
        (VERLET, ".3g", {"dt": 1e-3}, "too-few-digits"),
        (VERLET, ".17g", {"until": 20}, "run-failed"),
        ("sys.exit(3)", ".17g", {}, "run-failed"),
    ],
)
def test_a_programs_drift_that_cannot_be_told(step, form, settings, reason):
    found = tb.energy("hanging-spring", command=spring(step, form=form), **settings)
    assert (found.outcome, found.reason) == ("undecided", reason)


def test_a_program_that_never_runs_has_no_stability_limit():
    found = tb.stability("hanging-spring", command=spring("sys.exit(3)"))
    assert (found.verdict, found.outcome) == ("unresolved", "undecided")
    assert "status 3" in found.message
