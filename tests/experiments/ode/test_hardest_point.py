import numpy as np
import pytest
from scipy.integrate import solve_ivp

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
