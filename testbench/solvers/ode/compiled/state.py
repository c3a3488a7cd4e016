"""Everything that a run remembers between steps."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle

EPSILON = float(np.finfo(float).eps)
DENSE_TERMS = 7
REMEMBERED = 7
"""How many of an event's latest times are kept, to see whether they accumulate."""
SAMPLES = 9
"""Of each event function, in each piece of a step."""


class Ending(IntEnum):
    RUNNING = 0
    FINISHED = 1
    STOPPED = 2
    PILED_UP = 3
    NOT_FINITE = 4
    STEP_UNDERFLOW = 5
    NO_CONVERGENCE = 6
    TOO_MANY_STEPS = 7
    EVENT_NOT_FINITE = 8
    EVENT_TOO_FAST = 9
    TOO_MANY_EVENTS = 10


# Columns of a row of output, before the states and any interpolant.
TIME, STEP, ARC, LENGTH, STATES = range(5)


def _record(**fields: type | np.dtype) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_INT, _FLOAT = np.int64, np.float64

FUNCTIONS = _record(  # the addresses of the case's compiled functions
    rhs=_INT,
    jvp=_INT,  # the Jacobian times a vector; without it, `jac`, and without that, differences
    jac=_INT,
    surfaces=_INT,  # of all the events at once; without it, each event has a function of its own
    impact=_INT,
    search=_INT,  # `events.uneventful`, if the case has events
    kernel=_INT,  # a whole step written out for this case and method, or 0
    sprint=_INT,  # the same for many fixed steps in a row
)
CONTROL = _record(  # the rules that steps are chosen by
    max_step=_FLOAT,
    rtol=_FLOAT,
    atol=_FLOAT,
    exponent=_FLOAT,  # 1 / (order of the error estimate + 1)
    safety=_FLOAT,
    most_growth=_FLOAT,
    most_shrinkage=_FLOAT,
    stretch=_FLOAT,
    matlab=bool,
    land_on_changes=bool,  # take a step again, to end on an event that sets or stops
    land_on_all=bool,
    watched=bool,  # note where the equations have no value
    max_steps=_INT,
    pause=_INT,  # the effort at which to return to Python
)
CLOCK = _record(  # the span, and where the step in hand lies in it
    start=_FLOAT,
    end=_FLOAT,
    direction=_FLOAT,
    dt=_FLOAT,  # 0 for an adaptive run
    t=_FLOAT,
    t_new=_FLOAT,
    h=_FLOAT,
    size=_FLOAT,  # of the next adaptive step; 0 until chosen
    limit=_FLOAT,  # the time that this step must not pass
    aim=_FLOAT,  # where a step that is taken again should end; NaN otherwise
    earliest=_FLOAT,  # the equations are evaluated between these two times
    latest=_FLOAT,
    next_break=_INT,
    rejections=_INT,  # of this step
    retakes=_INT,
)
MEMORY = _record(  # what earlier steps left behind, until the solution or its derivative jumps
    history=_INT,  # steps taken since then
    f_known=bool,
    f_new_known=bool,
    jacobian_fresh=bool,
    factored=_FLOAT,  # the step size of the stored LU factors; 0 if there are none
    last_h=_FLOAT,
    last_error=_FLOAT,
)
OUTPUT = _record(  # what is written out, and how much is waiting to be collected
    keep_dense=bool,
    wants_dense=bool,
    terms=_INT,  # of the interpolant
    refine=_INT,
    stride=_INT,  # a power of two: every stride-th step is written out
    arc=_INT,
    rows=_INT,
    logged=_INT,
)
COUNTS = _record(
    steps=_INT,
    rejected=_INT,
    evaluations=_INT,
    jacobians=_INT,
    pieces=_INT,  # searched for events
)
ENDING = _record(
    code=_INT,
    culprit=_INT,  # the event that ended the run
    accumulation=_FLOAT,
    accumulated=_INT,  # the event that did
)
RUN = _record(
    functions=FUNCTIONS,
    control=CONTROL,
    clock=CLOCK,
    memory=MEMORY,
    output=OUTPUT,
    counts=COUNTS,
    ending=ENDING,
)
"""One block, since numba spends a microsecond on each record that Python hands it."""

# A side is the sign of an event's function, or 0 while the state is on its surface.
EVENT = _record(
    direction=_FLOAT,
    stops=bool,
    sets=bool,
    rests=bool,
    function=_INT,
    at_start=_FLOAT,  # its value
    spared=_INT,  # how often it may still fire before it stops the run
    spared_before_step=_INT,
    due=bool,
    side=_FLOAT,
    side_before_step=_FLOAT,
    wall=_FLOAT,  # the side that the last reset threw the state back to
    leaving=_FLOAT,  # the speed that it did so with
    band=_FLOAT,  # how far from zero still counts as on the surface
    noise=_FLOAT,
    value=_FLOAT,
    peak=_FLOAT,  # the farthest from the surface since it last fired
    count=_INT,
    first=_FLOAT,
)

ASSIGNMENT = _record(event=_INT, state=_INT, at_rest=bool)


@bundle
class Events(NamedTuple):
    each: Any
    """An `EVENT` for each."""
    assignments: Any
    """An `ASSIGNMENT` for each line of every `set` and `rest`."""
    resting: Floats
    """1 while an event's `rest` holds. This is the tail of `Work.p`, where the equations see it."""
    g: Floats
    """The output of `surfaces`: each event's function."""
    impact: Floats
    """The output of `impact`: each event's rate, each one's round-off, then each assignment."""
    samples: Floats
    past: Floats
    """For each event, the time and the state after each of its latest resets, the newest first."""
    log: Floats
    """A row for each event fired: the time, which one, and the state before it."""


@bundle
class Work(NamedTuple):
    run: Any
    """A `RUN`."""
    p: Floats
    y: Floats
    f: Floats
    y_new: Floats
    f_new: Floats
    stage: Floats
    room: Floats
    """For the arguments and results of a sprint, or of an event's own function."""
    dense: Floats
    """y(t + θh) = y + θ(d0 + (1 − θ)(d1 + θ(d2 + (1 − θ)(d3 + ...)))), a row for each d."""
    breaks: Floats
    """The break points in the order they are met, and last the end of the span."""
    rows: Floats
    weights: Floats
    """Each state's absolute tolerance, in units of `atol`."""
    undefined: Floats
    """If watched: the last time and state at which the equations had no value."""
