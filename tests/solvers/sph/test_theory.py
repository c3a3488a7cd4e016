import numpy as np
import pytest
from scipy.special import jv

from testbench.problems.catalogue import load
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.theory import stable_dt


def test_with_many_neighbours_the_acoustic_limit_is_that_of_the_kernels_transform():
    settings = choose_settings(load("dam-break"), smoothing=6)
    kh = np.linspace(0.1, 10, 2000)
    fastest = 10 / settings.h * (kh * 384 * jv(4, kh) / kh**4).max()  # c·k·Ŵ(k), for Poly6
    assert stable_dt(settings, viscosity=False) == pytest.approx(2 / fastest, rel=0.01)


def test_the_viscous_limits_of_two_steppers_are_in_the_ratio_of_their_real_intervals():
    rk4, heun = (
        stable_dt(choose_settings(load("poiseuille"), stepper=name), sound=False)
        for name in ("rk4", "heun")
    )
    assert rk4 / heun == pytest.approx(2.785294 / 2, rel=2e-3)
