import numpy as np
import pytest

import testbench as tb
from testbench.base.progress import silent
from testbench.teaching.animation.motion import motion_of


def test_the_ball_is_read_from_its_interpolant_fifteen_times_a_second():
    motion = motion_of(tb.load("bouncing-ball"), [], None, silent)
    t = motion.times[:34]  # before the first bounce
    assert t == pytest.approx(np.arange(34) / 15)
    assert motion.panes[0].tracks[0].at_frames[0, :34] == pytest.approx(2 + 10 * t - 4.9 * t**2)
    assert motion.floor == pytest.approx(0, abs=1e-9)


def test_five_balls_are_thrown_by_both_eulers_unless_one_is_asked_for():
    case = tb.load("vertical-throw")
    panes = motion_of(case, [], None, silent).panes
    assert [pane.method for pane in panes] == ["euler", "symplectic-euler"]
    assert [track.y[1, 0] for track in panes[0].tracks] == [10, 20, 30, 40, 50]
    (pane,) = motion_of(case.with_parameters({"launch": 7}), ["rk4"], None, silent).panes
    assert [track.y[1, 0] for track in pane.tracks] == [7]
