"""The two halves of the stepping loop, for steppers that are written in Python."""

from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.primitives import entry, hermite
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.compiled.timeline import plan_fixed_step, prepare_step


@entry
def begin_step(work: Workspace) -> bool:
    """Plan the next step. Return False if the run has ended or should pause."""
    if not prepare_step(work):
        return False
    work.run.output.terms = 0
    if work.run.clock.dt > 0:
        plan_fixed_step(work.run.clock)
    return True


@entry
def end_step(work: Workspace, events: Events) -> None:
    """Finish the step in `work.y_new`. A stepper that gave no interpolant gets the cubic."""
    if work.run.output.wants_dense and work.run.output.terms == 0:
        hermite(work)
    finish_step(work, events)
