"""Reading a tank's gauges from its particles. A dry one reads NaN.

A place is wet if the fluid fills half or more of the room that the solids leave in a kernel round
it. The kernel is the same for every scheme, so that their readings can be compared.
"""

import math

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.problems.sph.formulas import FIELDS
from testbench.problems.sph.gauges import Gauge, LevelGauge, PointGauge
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.kernels import KERNELS

KERNEL = KERNELS["wendland-c2"]
MARKS = 8
"""In a spacing, on a level gauge. Between two, the wetness is as good as straight."""
THIN = 0.01
"""Fluid whose spread along a direction is under this much of that along another has no slope."""


def read(gauge: Gauge, flow: Flow, t: float) -> float:
    return _level(gauge, flow) if isinstance(gauge, LevelGauge) else _at_point(gauge, flow, t)


def _level(gauge: LevelGauge, flow: Flow) -> float:
    """The top of the highest water. A lone drop is too small to count."""
    step, reach = flow.settings.spacing / MARKS, _reach(flow)
    offsets = _offsets(flow, complex(gauge.x, 0))
    rows = np.flatnonzero(np.abs(offsets.real) < reach)
    fluid, offsets = rows < flow.fluid, offsets[rows]
    if not fluid.any():
        return math.nan
    # Each particle adds to the marks within its reach.
    span = math.ceil(reach / step) + 1
    marks = np.rint(offsets.imag / step).astype(int)[:, None] + np.arange(-span, span + 1)
    weights = _weights(flow, rows[:, None], offsets[:, None] - 1j * step * marks)
    heights, marks = step * np.arange(marks.min(), marks.max() + 1), marks - marks.min()
    water, solid = (
        np.bincount(marks[part].ravel(), weights[part].ravel(), len(heights)).astype(float)
        for part in (fluid, ~fluid)
    )
    clear = _clearance(flow, gauge.x + 1j * heights)
    wet = (_wetness(water, solid) > 0) & (clear >= 0)
    if not wet.any():
        return math.nan
    top = np.flatnonzero(wet)[-1]
    # It ends at the air, or else under a solid.
    ending = clear if clear[top + 1] < 0 else _wetness(water, solid)
    return float(heights[top] + step * ending[top] / (ending[top] - ending[top + 1]))


def _at_point(gauge: PointGauge, flow: Flow, t: float) -> float:
    """From a linear fit to the fluid round it, which holds at a wall or a surface too."""
    offsets = _offsets(flow, gauge.point)
    rows = np.flatnonzero(np.abs(offsets) < _reach(flow))
    weights, fluid = _weights(flow, rows, offsets[rows]), rows < flow.fluid
    wet = _wetness(weights[fluid].sum(), weights[~fluid].sum()) > 0
    if not (wet and fluid.any()) or _clearance(flow, np.array([gauge.point])) < 0:
        return math.nan
    rows, weights = rows[fluid], weights[fluid] / weights[fluid].sum()
    places = np.array([offsets[rows].real, offsets[rows].imag])
    centre = places @ weights
    places -= centre[:, None]
    spread = (weights * places) @ places.T
    weights *= 1 - centre @ np.linalg.pinv(spread, rcond=THIN) @ places
    at = {name: weights @ flow.particles[name][rows] for name in FIELDS}
    at |= {"x": gauge.point.real, "y": gauge.point.imag, "t": t}
    return float(flow.settings.case.formulas.field(gauge.formula, at))


def _reach(flow: Flow) -> float:
    return KERNEL.reach * KERNEL.smoothing * flow.settings.spacing


def _offsets(flow: Flow, point: complex) -> Complexes:
    """Of the fluid and the solids, the short way round any periodic direction."""
    real = flow.particles[: flow.fluid + flow.solids]
    x, y = (
        apart - period * np.rint(apart / period) if period else apart
        for apart, period in zip(
            (real["x"] - point.real, real["y"] - point.imag),
            flow.settings.case.geometry.periods,
            strict=True,
        )
    )
    return x + 1j * y


def _weights(flow: Flow, rows: np.ndarray, offsets: Complexes) -> Floats:
    """V·W, with the volume at rest: `classic`'s own is too large at a surface."""
    w, _ = KERNEL.evaluate(np.abs(offsets), KERNEL.smoothing * flow.settings.spacing)
    return w * flow.particles["mass"][rows] / flow.settings.case.fluid.density


def _wetness(water: Floats, solid: Floats) -> Floats:
    return water - np.maximum(1 - solid, 0) / 2


def _clearance(flow: Flow, points: Complexes) -> Floats:
    """The distance to the nearest solid, and a little, so that a gauge can be on its face."""
    settings, nearest = flow.settings, np.full(len(points), np.inf)
    for solid, pose in zip(settings.case.geometry.solids, flow.poses, strict=True):
        depth = solid.depth(points, pose, settings.layers * settings.spacing)
        nearest = np.minimum(nearest, -depth)
    return nearest + 1e-6 * settings.spacing
