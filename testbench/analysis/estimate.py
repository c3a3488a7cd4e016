"""The best value of a quantity that depends on the spacing and scatters from run to run.

It is the finest spacing's mean. The spacing's part of its uncertainty is Roache's grid convergence
index, at the claimed order, or at the one seen if that is lower. The scatter's part is the 95%
interval of the limit that this extrapolates to. The two add in quadrature.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from testbench.analysis.gci import SAFETY, classify, observed_order
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.base.arrays import Floats

CONFIDENCE = 0.95
SLOWEST = 0.5
"""An order. Towards 0 any change extrapolates to infinity, even one that is only scatter."""


@dataclass(frozen=True)
class Band:
    value: float
    from_spacing: float
    from_scatter: float

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.from_spacing, self.from_scatter)


def pooled_scatter(h: Floats, values: Floats) -> tuple[float, int]:
    """The standard deviation among runs at the same spacing, and its degrees of freedom."""
    groups = [values[h == each] for each in np.unique(h)]
    freedom = len(values) - len(groups)
    squares = sum(float(((group - group.mean()) ** 2).sum()) for group in groups)
    return math.sqrt(squares / freedom) if freedom else math.nan, freedom


def estimate(h: Floats, values: Floats, order: float) -> Band | None:
    """From each run's spacing and value. None without three spacings, one of them repeated."""
    spacings, (scatter, freedom) = np.unique(h), pooled_scatter(h, values)
    if len(spacings) < MIN_RUNS or not freedom:
        return None
    ends = spacings[[0, len(spacings) // 2, -1]]
    means = np.array([values[h == each].mean() for each in ends])
    if (trend := classify(ends, means)) in ("monotone", "diverging"):
        seen = observed_order(ends, means) if trend == "monotone" else 0
        order = min(order, max(seen, SLOWEST))
    fine = h <= spacings[MIN_RUNS - 1]
    terms = np.column_stack([np.ones(fine.sum()), (h[fine] / spacings[0]) ** order])
    solver = np.linalg.pinv(terms)
    limit, slope = solver @ values[fine]
    # Values that stray from the line by more than they scatter make its limit that much less sure.
    misfit = np.linalg.norm(terms @ (limit, slope) - values[fine]) / math.sqrt(fine.sum() - 2)
    doubt = max(scatter, misfit) * np.linalg.norm(solver[0])
    value = float(values[h == spacings[0]].mean())
    student = stdtrit(freedom, (1 + CONFIDENCE) / 2)
    return Band(value, float(SAFETY * abs(value - limit)), float(student * doubt))
