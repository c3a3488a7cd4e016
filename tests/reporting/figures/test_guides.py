import numpy as np
import pytest

from testbench.reporting.figures.guides import place_slope_guides
from testbench.reporting.figures.layout import lay_out_frames
from testbench.reporting.figures.plots import Curve, Plot
from testbench.reporting.style import REFERENCE_STYLE

H = np.geomspace(1e-4, 1, 9)


def drawn(error, slopes):
    plot = Plot(
        "h",
        "e",
        [Curve("a", H, error, REFERENCE_STYLE)],
        log_x=True,
        log_y=True,
        guide_slopes=slopes,
    )
    (frame,) = lay_out_frames([plot], 1)
    curve = frame.x.scale.normalise(H) * frame.width, frame.y.scale.normalise(error) * frame.height
    return curve, *place_slope_guides(plot, frame)


def test_a_guide_is_parallel_to_data_of_its_order():
    (x, y), tips, _ = drawn(H**3, [2, 3])
    assert tips[1, 1] / tips[1, 0] == pytest.approx((y[-1] - y[0]) / (x[-1] - x[0]))


@pytest.mark.parametrize("order", [2, -2])
def test_the_fan_keeps_clear_of_the_data(order):
    (x, y), tips, origin = drawn(H**order, [2])
    gaps = [point[1] - np.interp(point[0], x, y) for point in (origin, origin + tips[0])]
    assert min(gaps) > 5 or max(gaps) < -5
