"""Slope guides: a fan of lines from one point, placed where it covers no data.

All lengths are in points.
"""

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.figures.layout import Frame
from testbench.reporting.figures.plots import Plot

GUIDE_LENGTH = 20.0
"""The length of a guide, unless it must be longer to keep its label clear of another's."""
GUIDE_LABEL_GAP = 4.0
"""The distance from the tip of a guide to its label."""
MIN_CLEARANCE = 7.0
"""The guides try to keep this far from the curves, and their labels this far from each other."""
_FRAME_MARGIN = 4
"""The fan stays this far inside the axes."""


def place_slope_guides(plot: Plot, frame: Frame) -> tuple[Floats, Floats]:
    """Return each guide's tip as an offset from the fan's origin, and that origin."""
    size = np.array([frame.width, frame.height])
    points_per_decade = size / [frame.x.scale.span, frame.y.scale.span]
    tips: list[Floats] = []
    for slope in plot.guide_slopes:
        direction = points_per_decade * [1, slope]
        direction = direction / np.hypot(*direction)
        tip = GUIDE_LENGTH * direction
        # Steep lines lie close together, so one is drawn longer to keep their labels apart.
        while any(np.hypot(*(tip - other)) < MIN_CLEARANCE for other in tips):
            tip = tip + 2 * direction
        tips.append(tip)

    # These are points along each guide. The last lies past the tip, where the label goes.
    fan_points = np.concatenate([np.outer([0, 0.4, 0.8, 1.2], tip) for tip in tips])
    max_x, max_y = np.maximum(size - fan_points.max(axis=0) - _FRAME_MARGIN, _FRAME_MARGIN)
    # The lower right comes first: it is where plots of error against step are empty.
    origins = [
        (x, y)
        for y in np.linspace(_FRAME_MARGIN, max_y, 8)
        for x in np.linspace(max_x, _FRAME_MARGIN, 8)
    ]
    curve_points = _points_along_curves(plot, frame) * size

    def clearance(origin: tuple[float, float]) -> float:
        distances = np.linalg.norm((fan_points + origin)[:, None] - curve_points, axis=-1)
        return float(distances.min(initial=MIN_CLEARANCE))

    return np.array(tips), np.array(max(origins, key=clearance))


def _points_along_curves(plot: Plot, frame: Frame) -> Floats:
    """Return the visible points on and between the curves' vertices, as fractions of the frame."""
    pieces = [np.empty((0, 2))]
    for curve in plot.curves:
        vertices = np.column_stack(
            [frame.x.scale.normalise(curve.x), frame.y.scale.normalise(curve.y)]
        )
        edges = np.diff(vertices, axis=0)
        pieces += [vertices, *(vertices[:-1] + fraction * edges for fraction in (0.25, 0.5, 0.75))]
    points = np.concatenate(pieces)
    return points[(np.abs(points - 0.5) <= 0.5).all(axis=1)]
