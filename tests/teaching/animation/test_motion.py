import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import no_progress
from testbench.teaching.animation.motion import record_motion


def test_the_ball_is_read_from_its_interpolant_fifteen_times_a_second():
    motion = record_motion(tb.load("bouncing-ball"), [], None, no_progress)
    t = motion.times[:34]  # before the first bounce
    assert t == pytest.approx(np.arange(34) / 15)
    assert motion.panels[0].tracks[0].y_at_frames[0, :34] == pytest.approx(2 + 10 * t - 4.9 * t**2)
    assert motion.ground_level == pytest.approx(0, abs=1e-9)


def test_five_balls_are_thrown_by_both_eulers_unless_one_is_asked_for():
    case = tb.load("vertical-throw")
    panels = record_motion(case, [], None, no_progress).panels
    assert [panel.method for panel in panels] == ["euler", "symplectic-euler"]
    assert [track.y[1, 0] for track in panels[0].tracks] == [10, 20, 30, 40, 50]
    (panel,) = record_motion(case.with_parameters({"launch": 7}), ["rk4"], None, no_progress).panels
    assert [track.y[1, 0] for track in panel.tracks] == [7]
