import numpy as np
import pytest

from testbench.analysis.drift import classify_drift
from testbench.contracts import Deviation

T = np.linspace(0, 100, 2001)


@pytest.mark.parametrize(
    ("deviation", "verdict"),
    [
        (1e-15 * np.sin(T), "conserved"),
        (np.sin(T), "bounded"),
        (np.sin(T) ** 2, "bounded"),
        (T * np.exp(-T / 10), "bounded"),
        (1e-9 * T, "growing"),
        (np.expm1(T), "growing"),
        (np.sin(T) + T / 500, "growing"),
        (T * np.sin(T) ** 2, "growing"),
        (T / 100 - 2 * np.sin(T) ** 100 * (T > 40), "growing"),  # with spikes back through zero
        (-np.floor(T / 7), "decaying"),
        (np.expm1(-T), "decaying"),
        (np.where(T < 50, 0, np.nan), "unresolved"),
        (T[:5], "unresolved"),
    ],
)
def test_verdicts(deviation, verdict):
    assert (
        classify_drift(Deviation(T[: len(deviation)], deviation, 1e-13, 1, "")).verdict == verdict
    )
