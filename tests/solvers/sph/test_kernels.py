import numpy as np
import pytest
from scipy.integrate import simpson

from testbench.solvers.sph.kernels import KERNELS

H = 0.37
pytestmark = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


def test_it_integrates_to_one_and_has_its_stated_width(kernel):
    r = np.linspace(0, kernel.reach * H, 6001)
    w, _ = kernel.evaluate(r, H)
    assert simpson(2 * np.pi * r * w, x=r) == pytest.approx(1, abs=1e-10)
    assert simpson(2 * np.pi * r**3 * w, x=r) == pytest.approx(kernel.width(H) ** 2, rel=1e-10)


def test_its_gradient_is_the_slope_of_its_value(kernel):
    r, step = np.linspace(1e-3, 1.1 * kernel.reach * H, 500), 1e-6
    slope = (kernel.evaluate(r + step, H)[0] - kernel.evaluate(r - step, H)[0]) / (2 * step)
    assert r * kernel.evaluate(r, H)[1] == pytest.approx(slope, abs=1e-6)


def test_it_ends_at_its_support_and_is_finite_at_its_centre(kernel):
    w, f = kernel.evaluate(kernel.reach * H * np.array([0, 0.999, 1.001, 5]), H)
    assert w[0] > w[1] > 0 and np.isfinite(f[0])
    assert not w[2:].any() and not f[2:].any()
