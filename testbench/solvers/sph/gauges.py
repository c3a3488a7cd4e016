"""This module reads a tank's gauges from its particles. A dry gauge reads NaN.

A point is wet if the fluid fills half or more of the space that the solids leave in a kernel round
it.
"""

import math

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.sph.formulas import FIELDS
from testbench.problems.sph.gauges import Gauge, LevelGauge, PointGauge
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.kernels import KERNELS

KERNEL = KERNELS["wendland-c2"]
"""Gauges use the same kernel for every scheme, so that their readings can be compared."""
MARKS_PER_SPACING = 8
"""A level gauge has this many marks in a spacing. Between two, the wetness is nearly linear."""
MIN_VARIANCE_RATIO = 0.01
"""The fit has no gradient along a direction in which the fluid is very thin.

That is where the variance of its positions is under this fraction of the largest.
"""


def read(gauge: Gauge, flow: Flow, t: float) -> float:
    """Return the gauge's reading at time `t`, or NaN if it is dry."""
    return (
        _read_level(gauge, flow) if isinstance(gauge, LevelGauge) else _read_point(gauge, flow, t)
    )


def _read_level(gauge: LevelGauge, flow: Flow) -> float:
    """Return the height of the top of the highest water. A lone drop is too small to count."""
    step = flow.settings.spacing / MARKS_PER_SPACING
    support = _support(flow)
    offsets = _offsets(flow, complex(gauge.x, 0))
    rows = np.flatnonzero(np.abs(offsets.real) < support)
    offsets = offsets[rows]
    is_fluid = rows < flow.n_fluid
    if not is_fluid.any():
        return math.nan

    # The gauge is a ruler with marks, and each particle adds to the marks within its support.
    half_width = math.ceil(support / step) + 1
    nearest_marks = np.rint(offsets.imag / step).astype(int)
    marks = nearest_marks[:, None] + np.arange(-half_width, half_width + 1)
    weights = _weights(flow, rows[:, None], offsets[:, None] - 1j * step * marks)
    heights = step * np.arange(marks.min(), marks.max() + 1)
    marks = marks - marks.min()
    fluid_sum, solid_sum = (
        np.bincount(marks[part].ravel(), weights[part].ravel(), len(heights)).astype(float)
        for part in (is_fluid, ~is_fluid)
    )
    wetness = _wetness(fluid_sum, solid_sum)
    clearance = _clearance(flow, gauge.x + 1j * heights)
    is_wet = (wetness > 0) & (clearance >= 0)
    if not is_wet.any():
        return math.nan

    # The water ends under a solid or else at the air, where one of these two crosses zero.
    top = np.flatnonzero(is_wet)[-1]
    crossing = clearance if clearance[top + 1] < 0 else wetness
    return float(heights[top] + step * crossing[top] / (crossing[top] - crossing[top + 1]))


def _read_point(gauge: PointGauge, flow: Flow, t: float) -> float:
    """Return the gauge's formula of the fields, from a linear fit to the fluid round the point.

    Unlike a kernel sum, the fit holds at a wall or a surface too.
    """
    offsets = _offsets(flow, gauge.point)
    rows = np.flatnonzero(np.abs(offsets) < _support(flow))
    weights = _weights(flow, rows, offsets[rows])
    is_fluid = rows < flow.n_fluid
    is_wet = _wetness(weights[is_fluid].sum(), weights[~is_fluid].sum()) > 0
    if not (is_wet and is_fluid.any()) or _clearance(flow, np.array([gauge.point])) < 0:
        return math.nan
    rows = rows[is_fluid]
    weights = weights[is_fluid] / weights[is_fluid].sum()
    positions = np.array([offsets[rows].real, offsets[rows].imag])
    centroid = positions @ weights
    positions -= centroid[:, None]
    covariance = (weights * positions) @ positions.T
    weights *= 1 - centroid @ np.linalg.pinv(covariance, rcond=MIN_VARIANCE_RATIO) @ positions
    variables = {name: weights @ flow.particles[name][rows] for name in FIELDS}
    variables |= {"x": gauge.point.real, "y": gauge.point.imag, "t": t}
    return float(flow.settings.case.formulas.field(gauge.formula, variables))


def _support(flow: Flow) -> float:
    return KERNEL.reach * KERNEL.smoothing * flow.settings.spacing


def _offsets(flow: Flow, point: complex) -> Complexes:
    """Return the offsets of the fluid's and the solids' particles from `point`."""
    particles = flow.particles[: flow.n_fluid + flow.n_solid]
    period_x, period_y = flow.settings.case.geometry.periods
    x = _nearest_image(particles["x"] - point.real, period_x)
    y = _nearest_image(particles["y"] - point.imag, period_y)
    return x + 1j * y


def _nearest_image(separation: Floats, period: float) -> Floats:
    """Return a separation taken the short way round, if its direction has a period."""
    return separation - period * np.rint(separation / period) if period else separation


def _weights(flow: Flow, rows: np.ndarray, offsets: Complexes) -> Floats:
    """Return V·W with the volume at rest, since `classic`'s own is too large at a surface."""
    w, _ = KERNEL.evaluate(np.abs(offsets), KERNEL.smoothing * flow.settings.spacing)
    return w * flow.particles["mass"][rows] / flow.settings.case.fluid.density


def _wetness(fluid_sum: Floats, solid_sum: Floats) -> Floats:
    """Return how far the fluid's Σ V·W exceeds half of what the solids leave."""
    return fluid_sum - np.maximum(1 - solid_sum, 0) / 2


def _clearance(flow: Flow, points: Complexes) -> Floats:
    """Return the distance to the nearest solid, plus a little so that a gauge can be on a face."""
    settings = flow.settings
    nearest = np.full(len(points), np.inf)
    for solid, pose in zip(settings.case.geometry.solids, flow.poses, strict=True):
        depth = solid.depth(points, pose, settings.layers * settings.spacing)
        nearest = np.minimum(nearest, -depth)
    return nearest + 1e-6 * settings.spacing
