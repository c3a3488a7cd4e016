import math

import numpy as np
import pytest
from pytest import approx

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Tableau

# Where |R(z)| first exceeds 1 on the real and on the imaginary axis, from a scan at 60 digits.
LIMITS = {
    "euler": (2, None),
    "midpoint": (2, None),
    "heun": (2, None),
    "ssprk3": (2.512745, 1.732051),
    "bs3": (2.512745, 1.732051),
    "rk4": (2.785294, 2.828427),
    "dopri5": (3.306568, 0.997189),
    "tsit5": (3.506847, 0.477979),
    "dop853": (6.393652, 5.960360),
    "ab2": (1, None),
}
A_STABLE = ["backward-euler", "trapezoid", "implicit-midpoint", "gauss4", "bdf2", "radau5"]


@pytest.mark.parametrize("method", LIMITS)
def test_limits_on_both_axes(method, make_case):
    real, imaginary = LIMITS[method]
    decay = tb.stability(make_case([0, 1], y=("-50*y", 1)), method)
    assert (decay.critical_dt, decay.predicted_dt) == approx((real / 50, real / 50), rel=1e-5)
    swing = tb.stability("hanging-spring", method)
    assert swing.passed
    assert swing.verdict == ("conditional" if imaginary else "never")
    assert swing.critical_dt == (imaginary and approx(imaginary / 10, rel=1e-5))


@pytest.mark.parametrize("method", ["symplectic-euler", "verlet"])
def test_partitioned_methods(method):
    finding = tb.stability("hanging-spring", method)
    assert (finding.critical_dt, finding.predicted_dt) == approx((0.2, 0.2), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", A_STABLE)
def test_a_stable_methods(method):
    for case in ("hanging-spring", "prothero-robinson"):
        finding = tb.stability(case, method)
        assert (finding.verdict, finding.critical_dt, finding.passed) == ("always", None, True)
    orbit = tb.stability("kepler", method)  # a long step is flung out, or has no solution
    assert (orbit.linear_verdict, orbit.verdict) == ("always", "conditional")
    assert (orbit.set_by, orbit.outcome) == ("nonlinearity", "measured")


@pytest.mark.slow
@pytest.mark.parametrize("end", [0.1, 20, 1e5])
def test_euler_needs_damping_however_long_the_run(end, make_case):
    assert tb.stability(make_case([0, end], x=("v", 1), v=("-x", 0)), "euler").verdict == "never"
    damped = make_case([0, end], x=("v", 1), v=("-x - 0.4*v", 0))
    assert tb.stability(damped, "euler").critical_dt == approx(0.4, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ab2", "abm4", "yoshida4", "yoshida6", "verlet", "rk4"])
def test_real_runs_hold_below_the_limit_and_blow_up_above(method):
    case = "hanging-spring" if "yoshida" in method else "damped-spring"
    limit = tb.stability(case, method).critical_dt
    below, above = (
        tb.solve(case, method, dt=dt, until=5000 * dt) for dt in (0.98 * limit, 1.02 * limit)
    )
    assert np.abs(below.y).max() < 1e4
    assert np.abs(above.y).max() > 1e10


@pytest.mark.parametrize("method", ["euler", "rk4", "backward-euler", "bdf2"])
def test_true_growth_is_not_instability(method, make_case):
    assert tb.stability(make_case([0, 1], y=("3*y", 1)), method).verdict == "always"
    mixed = tb.stability(make_case([0, 1], y=("3*y", 1), z=("y - 10*z", 1)), method)
    expected = {"euler": approx(0.2), "rk4": approx(0.2785294)}.get(method)
    assert (mixed.critical_dt, mixed.passed) == (expected, True)


def test_a_nonlinear_case_is_held_to_its_hardest_point():
    finding = tb.stability("kepler", "verlet")
    assert finding.linear_dt == approx(2 * math.sqrt(0.4**3), rel=1e-3)  # ω² = 1/r³ at r = 1 - e
    assert finding.critical_dt < finding.linear_dt
    assert (finding.set_by, finding.outcome) == ("nonlinearity", "measured")


def test_a_free_pair_of_masses_has_modes_that_do_not_count(make_case):
    force = "b - a + (w - u)/10"
    case = make_case([0, 10], a=("u", 0), b=("w", 1), u=(force, 0), w=(f"-({force})", 0))
    assert tb.stability(case, "euler").critical_dt == approx(0.1, rel=1e-3)
    assert tb.stability(case).passed


def test_a_stepper_that_differs_from_its_coefficients_fails(monkeypatch):
    monkeypatch.setattr(Tableau, "coefficients", METHODS["ssprk3"].rule)
    finding = tb.stability("hanging-spring", "rk4")
    assert not finding.passed
    assert (finding.critical_dt, finding.predicted_dt) == approx((0.2828427, 0.1732051), rel=1e-5)


def test_eulers_region_is_the_unit_circle_about_minus_one():
    finding = tb.stability("hanging-spring", "euler")
    assert np.hypot(np.array(finding.boundary.x) + 1, finding.boundary.y) == approx(1, abs=0.01)
    assert sorted(finding.eigenvalues.y) == approx([-10, 10])


@pytest.mark.slow
def test_a_slowly_growing_oscillation_still_limits_the_step(make_case):
    case = make_case([0, 10], x=("0.01*x - 100*y", 1), y=("100*x + 0.01*y", 0))
    assert tb.stability(case, "rk4").critical_dt == approx(0.02828, rel=1e-3)
    assert tb.stability(case, "radau5").verdict == "always"
    assert tb.stability(case).passed


def test_a_narrow_unstable_band_is_not_stepped_over():
    assert np.abs(tb.solve("hanging-spring", "yoshida6", dt=0.23, until=500).y).max() > 1e20
    assert np.abs(tb.solve("hanging-spring", "yoshida6", dt=0.25, until=500).y).max() < 1e4
    assert tb.stability("hanging-spring", "yoshida6").critical_dt < 0.23
