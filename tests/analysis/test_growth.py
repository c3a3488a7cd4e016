"""The growth of a step's matrix, on systems whose modes are known."""

import numpy as np
import pytest
import scipy.linalg

from testbench.analysis.growth import LinearSystem, _eigensystem


@pytest.mark.parametrize("size", [1, 2, 5, 12])
def test_eigenvectors_are_those_of_scipy(size):
    for matrix in np.random.default_rng(size).normal(size=(5, size, size)):
        expected = scipy.linalg.eig(matrix, left=True)
        for found, wanted in zip(_eigensystem(matrix), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize(("dt", "stable"), [(0.39, True), (0.41, False)])
def test_euler_on_a_damped_spring_is_stable_up_to_the_damping(dt, stable):
    jacobian = np.array([[0, 1], [-1, -0.4]])
    growth = LinearSystem(jacobian, 1, 0, False).growth(np.eye(2) + dt * jacobian, dt)
    assert (growth.margin <= 1) == stable
    assert growth.factor == pytest.approx(np.sqrt(1 - 0.4 * dt + dt**2))
