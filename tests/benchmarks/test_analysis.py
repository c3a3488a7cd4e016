import numpy as np

from testbench.analysis.drift import Deviation, judge_drift
from testbench.analysis.order import Claim, Sample, judge_order
from testbench.results.records import Level


def test_order_fit(benchmark):
    samples = [Sample(Level(h, h**2 + h**3), 1e-14) for h in 0.5 ** np.arange(2, 20)]
    assert benchmark(judge_order, samples, Claim(2)).verdict == "confirmed"


def test_drift_verdict(benchmark):
    t = np.linspace(0, 1000, 20_000)
    assert benchmark(judge_drift, Deviation(t, 1e-3 * np.sin(t), 1e-12, 1, "")).verdict == "bounded"
