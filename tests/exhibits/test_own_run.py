import numpy as np
import pytest

from testbench.exhibits.ode import describe
from testbench.problems.catalogue import load


def test_the_error_of_a_falling_ball_grows_in_proportion_to_the_time():
    """Symplectic Euler is g·dt·t/2 too low, and has the velocity right."""
    result = describe(load("free-fall"), with_own_run=True)
    (curve,) = result.error_history.series
    assert curve.y == pytest.approx(100 * result.error * np.divide(curve.x, 6), abs=1e-9)
