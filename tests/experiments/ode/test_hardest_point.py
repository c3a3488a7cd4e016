import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from testbench.experiments.ode.linear import predicted_limit
from testbench.methods.catalogue import METHODS


def test_damping_moves_a_splittings_limit_off_the_fastest_mode(make_case):
    case = make_case((0, 10), q=("w", 2.5), w=("-9*sin(q) - 0.8*w*abs(w)", 0))
    q, w = solve_ivp(
        lambda _, y: [y[1], -9 * np.sin(y[0]) - 0.8 * y[1] * abs(y[1])],
        (0, 10), [2.5, 0], t_eval=np.linspace(0, 10, 5001), rtol=1e-8,
    ).y  # fmt: skip
    k, c = 9 * np.cos(q), 1.6 * abs(w)
    limits = 4 / (c + np.sqrt(c**2 + 4 * k + 0j))[k > 0].real  # by Jury's test
    limit = predicted_limit(case, METHODS["symplectic-euler"])
    assert limit.dt == pytest.approx(limits.min(), rel=0.01)


def van_der_pols_euler_limit(mu):
    """Forward Euler's frozen limit from x = 1 and v = 0, at 20,000 points after the start."""
    x, v = solve_ivp(
        lambda _, y: [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]],
        (0, 20), [1, 0], t_eval=np.linspace(0.01, 20, 20_000), rtol=1e-8, atol=1e-10,
    ).y  # fmt: skip
    half_trace, determinant = mu * (1 - x**2) / 2, 1 + 2 * mu * x * v
    root = np.sqrt(half_trace**2 - determinant + 0j)
    modes = np.concatenate([half_trace + root, half_trace - root])
    fastest_growth = modes.real[modes.imag > 0].max()
    modes = modes[modes.real <= 0.2 * abs(modes)]
    allowed = np.maximum(np.where(modes.imag != 0, fastest_growth, 0), 2 * modes.real)
    return brentq(lambda dt: (abs(1 + modes * dt) - np.exp(allowed * dt)).max(), 1e-3, 1)


@pytest.mark.parametrize("mu", [0.3, 1, 20])
def test_a_start_that_is_undamped_by_chance_sets_no_limit(make_case, mu):
    case = make_case((0, 20), x=("v", 1), v=(f"{mu}*(1 - x^2)*v - x", 0))
    limit = predicted_limit(case, METHODS["euler"])
    assert limit.dt == pytest.approx(van_der_pols_euler_limit(mu), rel=0.04)


@pytest.mark.parametrize(
    "states",
    [
        {"x": ("v", 1), "v": ("-x - 0.5*abs(v)*v", 0)},  # the limit tends to 0 round each turn
        {"x": ("v", 1), "v": ("(1 - x^2)*v - x", 0), "q": ("w", 1), "w": ("-9*q", 0)},
    ],
)
def test_a_swing_that_is_truly_undamped_still_rules_out_forward_euler(make_case, states):
    assert predicted_limit(make_case((0, 20), **states), METHODS["euler"]).verdict == "never"
