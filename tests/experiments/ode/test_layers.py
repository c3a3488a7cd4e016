"""A heat equation whose initial values do not fit its ends limits every method's order."""

import numpy as np
import pytest

import testbench as tb
from testbench.diagnosis import rows

POINTS = 60
X = np.arange(1, POINTS + 1) / (POINTS + 1)
SECOND_DIFFERENCE = (np.eye(POINTS, k=1) - 2 * np.eye(POINTS) + np.eye(POINTS, k=-1)) / X[0] ** 2
ENDS = 5
BENT, FLAT, SINE = X * (1 - X), np.ones(POINTS), np.sin(np.pi * X)


def heat(bump):
    def slope(t, u):
        return SECOND_DIFFERENCE @ (u - ENDS)

    return tb.Case(slope, (0, 1), ENDS + bump, jac=SECOND_DIFFERENCE)


def radau3(bump, steps, conductivity=1):
    """The method's stability function is the (1, 2) Padé approximant of the exponential."""
    z, one = conductivity * SECOND_DIFFERENCE / steps, np.eye(POINTS)
    step, states = np.linalg.solve(one - 2 * z / 3 + z @ z / 6, one + z / 3), [bump]
    for _ in range(steps):
        states.append(step @ states[-1])
    return np.linspace(0, 1, steps + 1), ENDS + np.transpose(states)


def test_radau5_is_not_failed():
    assert tb.converge(heat(BENT), "radau5").outcome != "fail"


@pytest.mark.parametrize(
    ("bump", "conductivity", "reason"),
    [
        (BENT, 1, "too-coarse"),
        (FLAT, 1, "too-coarse"),
        (BENT, 1.2, "error-stalls"),
        (SINE, 1.001, "error-stalls"),
    ],
)
def test_only_an_error_that_the_transient_explains_is_excused(
    bump, conductivity, reason, monkeypatch
):
    monkeypatch.setattr(rows, "diagnose", lambda *_: [])  # naming the method would take long
    runs = [radau3(bump, steps, conductivity) for steps in (21, 42, 84, 168, 336)]
    assert tb.verify(heat(bump), *runs, order=3).reason == reason
