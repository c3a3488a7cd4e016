"""The two halves of the stepping loop, for steppers that are written in Python."""

from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.primitives import entry, hermite
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.compiled.timeline import fixed_step, ready


@entry
def begin_step(w: Work) -> bool:
    if not ready(w):
        return False
    w.run.output.terms = 0
    if w.run.clock.dt > 0:
        fixed_step(w.run.clock)
    return True


@entry
def end_step(w: Work, events: Events) -> None:
    if w.run.output.wants_dense and w.run.output.terms == 0:
        hermite(w)
    finish(w, events)
