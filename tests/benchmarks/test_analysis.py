import numpy as np

from testbench.analysis.drift import classify_drift
from testbench.analysis.judge import decide
from testbench.contracts import Deviation, OrderClaim, Sample
from testbench.results.records import Level


def test_order_fit(benchmark):
    samples = [Sample(Level(h, h**2 + h**3), 1e-14) for h in 0.5 ** np.arange(2, 20)]
    assert benchmark(decide, samples, OrderClaim(2)).verdict == "confirmed"


def test_drift_verdict(benchmark):
    t = np.linspace(0, 1000, 20_000)
    assert (
        benchmark(classify_drift, Deviation(t, 1e-3 * np.sin(t), 1e-12, 1, "")).verdict == "bounded"
    )
