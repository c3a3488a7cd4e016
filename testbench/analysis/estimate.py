"""Estimates a quantity that depends on the spacing and scatters from run to run.

The value is the mean at the finest spacing. The spacing's part of its uncertainty is Roache's grid
convergence index, at the claimed order, or at the observed one if that is lower. The scatter's part
is the 95% interval of the extrapolated limit. The two parts add in quadrature.
"""

import math
from dataclasses import dataclass

import numpy as np

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.analysis.richardson import SAFETY_FACTOR, classify, observed_order
from testbench.base.arrays import Floats

CONFIDENCE = 0.95
"""This is the two-sided confidence level of the scatter's part."""
MIN_ORDER = 0.5
"""Towards order 0 any change extrapolates to infinity, even one that is only scatter."""


@dataclass(frozen=True)
class Band:
    """A value with the two parts of its uncertainty, each as half the width of a band."""

    value: float
    from_spacing: float
    from_scatter: float

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.from_spacing, self.from_scatter)


def pooled_scatter(h: Floats, values: Floats) -> tuple[float, int]:
    """Return the standard deviation among runs at the same spacing, and its degrees of freedom.

    The deviation is NaN if no spacing is repeated.
    """
    groups = [values[h == spacing] for spacing in np.unique(h)]
    degrees_of_freedom = len(values) - len(groups)
    if not degrees_of_freedom:
        return math.nan, 0
    sum_of_squares = sum(float(((group - group.mean()) ** 2).sum()) for group in groups)
    return math.sqrt(sum_of_squares / degrees_of_freedom), degrees_of_freedom


def estimate(h: Floats, values: Floats, order: float) -> Band | None:
    """Return the best value and its band, from each run's spacing and value.

    Returns None unless there are three spacings, of which at least one is repeated.
    """
    spacings = np.unique(h)
    scatter, degrees_of_freedom = pooled_scatter(h, values)
    if len(spacings) < MIN_RUNS or not degrees_of_freedom:
        return None
    triple = spacings[[0, len(spacings) // 2, -1]]
    mean_values = np.array([values[h == spacing].mean() for spacing in triple])
    trend = classify(triple, mean_values)
    if trend == "monotone":
        order = min(order, max(observed_order(triple, mean_values), MIN_ORDER))
    elif trend == "diverging":
        order = min(order, MIN_ORDER)

    fine = h <= spacings[MIN_RUNS - 1]
    terms = np.column_stack([np.ones(fine.sum()), (h[fine] / spacings[0]) ** order])
    pseudo_inverse = np.linalg.pinv(terms)
    limit, slope = pseudo_inverse @ values[fine]
    # Values that stray from the line by more than they scatter make its limit that much less sure.
    misfit = np.linalg.norm(terms @ (limit, slope) - values[fine]) / math.sqrt(fine.sum() - 2)
    limit_stderr = max(scatter, misfit) * np.linalg.norm(pseudo_inverse[0])
    value = float(values[h == spacings[0]].mean())
    from scipy.special import stdtrit  # slow to import

    student_t = stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2)
    return Band(value, float(SAFETY_FACTOR * abs(value - limit)), float(student_t * limit_stderr))
