import testbench as tb
from testbench.base.progress import no_progress
from testbench.teaching.animation.motion import record_motion
from testbench.teaching.animation.ode_film import REFERENCE_COLOUR, make_ode_film


def test_no_two_panels_share_a_colour():
    case = tb.load("projectile").ending_at(10)
    motion = record_motion(case, ["heun", "tsit5", "rk4", "dop853"], 1, no_progress)
    film = make_ode_film(motion)
    colours = {line.get_color() for axes in film.figure.axes for line in axes.lines}
    assert len(colours - {REFERENCE_COLOUR}) == 4
