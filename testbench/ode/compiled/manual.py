"""The two halves of the stepping loop, for steppers that are written in Python."""

from testbench.ode.compiled.basics import entry, hermite
from testbench.ode.compiled.events import finish
from testbench.ode.compiled.state import Events, Work
from testbench.ode.compiled.timeline import fixed_step, ready


@entry
def begin_step(w: Work) -> bool:
    if not ready(w):
        return False
    w.clock.terms = 0
    if w.clock.dt > 0:
        fixed_step(w.clock)
    return True


@entry
def end_step(w: Work, events: Events) -> None:
    if w.clock.wants_dense and w.clock.terms == 0:
        hermite(w)
    finish(w, events)
