"""Slope guides: a fan of lines from one point, put where it covers no data. All in points."""

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.figures.layout import Frame
from testbench.reporting.figures.plots import Plot

LENGTH = 20.0
LABEL_GAP = 4.0
CLEAR = 7.0
"""Far enough from a curve, or for two labels from each other."""


def fan(plot: Plot, frame: Frame) -> tuple[Floats, Floats]:
    """Each line's tip as an offset from the fan's origin, and that origin."""
    size = np.array([frame.width, frame.height])
    decade = size / [frame.x.scale.span, frame.y.scale.span]
    tips: list[Floats] = []
    for slope in plot.slopes:
        direction = decade * [1, slope] / np.hypot(*(decade * [1, slope]))
        tip = LENGTH * direction
        # Steep lines lie close together, so one is drawn longer to keep their labels apart.
        while any(np.hypot(*(tip - other)) < CLEAR for other in tips):
            tip = tip + 2 * direction
        tips.append(tip)

    shape = np.concatenate([np.outer([0, 0.4, 0.8, 1.2], tip) for tip in tips])
    far = np.maximum(size - shape.max(axis=0) - 4, 4)
    # The lower right comes first: it is where plots of error against step are empty.
    places = [(x, y) for y in np.linspace(4, far[1], 8) for x in np.linspace(far[0], 4, 8)]
    data = _along_curves(plot, frame) * size

    def clearance(place: tuple[float, float]) -> float:
        gaps = np.linalg.norm((shape + place)[:, None] - data, axis=-1)
        return float(gaps.min(initial=CLEAR))

    return np.array(tips), np.array(max(places, key=clearance))


def _along_curves(plot: Plot, frame: Frame) -> Floats:
    """Points on the curves that are in view, as fractions of the frame."""
    points = [np.empty((0, 2))]
    for curve in plot.curves:
        at = np.column_stack([frame.x.scale.place(curve.x), frame.y.scale.place(curve.y)])
        points += [at, *(at[:-1] + part * np.diff(at, axis=0) for part in (0.25, 0.5, 0.75))]
    every = np.concatenate(points)
    return every[(np.abs(every - 0.5) <= 0.5).all(axis=1)]
