"""Everything that a run remembers between steps."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle

Record: TypeAlias = Any
"""One of the NumPy records below. Compiled code reads its fields as attributes, Python by key."""
Records: TypeAlias = Any
"""An array of such records."""

EPSILON = float(np.finfo(float).eps)
DENSE_TERMS = 7
"""An interpolant has space for at least this many terms, which is what DOP853's needs."""
RESETS_KEPT = 7
"""So many of an event's latest resets are kept: three cycles, to see if they accumulate."""
SEARCH_NODES = 9
"""Each event function is evaluated at this many points in each piece of a step."""


class Ending(IntEnum):
    """How a run ended, or that it has not."""

    RUNNING = 0
    FINISHED = 1
    STOPPED = 2
    ACCUMULATED = 3
    NOT_FINITE = 4
    STEP_UNDERFLOW = 5
    NO_CONVERGENCE = 6
    TOO_MANY_STEPS = 7
    EVENT_NOT_FINITE = 8
    EVENT_TOO_FAST = 9
    TOO_MANY_EVENTS = 10


# Columns of a row of output, before the states and any interpolant.
TIME, STEP, SEGMENT, LENGTH, STATES = range(5)


def _record(**fields: type | np.dtype) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_INT, _FLOAT = np.int64, np.float64

FUNCTIONS = _record(  # the addresses of the case's compiled functions
    rhs=_INT,
    jvp=_INT,  # the Jacobian times a vector; without it, `jac`, and without that, differences
    jac=_INT,
    surfaces=_INT,  # all the event functions at once; without it, each event has its own
    impact=_INT,  # fills in `Events.impact`; without it, round-off is found by differences
    search=_INT,  # `events.search_step`, if the case has events
    kernel=_INT,  # one step written out for this case and method, or 0
    fused_steps=_INT,  # the same for many fixed steps in a row
)
CONTROL = _record(  # the rules that steps are chosen by
    max_step=_FLOAT,
    rtol=_FLOAT,
    atol=_FLOAT,
    exponent=_FLOAT,  # 1 / (order of the error estimate + 1)
    safety_factor=_FLOAT,
    max_step_factor=_FLOAT,
    min_step_factor=_FLOAT,
    max_stretch=_FLOAT,  # the factor by which a step may be lengthened to reach the end
    ode45_rules=bool,  # use ode45's error test, first step and handling of rejections
    land_on_changes=bool,  # take a step again, to end on an event that sets or stops
    land_on_all=bool,  # the same for every event
    tracks_undefined=bool,  # note where the equations have no value
    has_mass=bool,  # the equations are M·y′ = f
    index=_INT,  # their differentiation index
    max_steps=_INT,
    pause_at=_INT,  # return to Python when evaluations and pieces searched add up to this
)
CLOCK = _record(  # the span, and where the current step lies in it
    start=_FLOAT,
    end=_FLOAT,
    direction=_FLOAT,
    dt=_FLOAT,  # 0 for an adaptive run
    t=_FLOAT,
    t_new=_FLOAT,
    h=_FLOAT,
    proposed_size=_FLOAT,  # the size of the next adaptive step; 0 until chosen
    limit=_FLOAT,  # the time that this step must not pass
    retake_until=_FLOAT,  # where a step that is taken again should end; NaN otherwise
    earliest=_FLOAT,  # the equations are evaluated between these two times
    latest=_FLOAT,
    next_break=_INT,
    rejections=_INT,  # of this step
    retakes=_INT,  # how often this step was taken again because of an event
)
MEMORY = _record(  # what earlier steps left behind, until the solution or its derivative jumps
    steps_since_restart=_INT,  # steps taken since then
    f_known=bool,
    f_new_known=bool,
    jacobian_fresh=bool,
    factored_h=_FLOAT,  # the step size of the stored LU factors; 0 if there are none
    last_h=_FLOAT,
    last_error=_FLOAT,
)
OUTPUT = _record(  # what is written out, and how much is waiting to be collected
    keep_dense=bool,
    wants_dense=bool,
    terms=_INT,  # of the interpolant
    points_per_step=_INT,
    stride=_INT,  # a power of two: every stride-th step is written out
    segment=_INT,  # how many resets there have been
    rows=_INT,  # waiting in `Workspace.rows`
    events_logged=_INT,  # waiting in `Events.log`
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
    event=_INT,  # the event that ended the run
    accumulation_time=_FLOAT,  # when resets first accumulated; NaN if they have not
    accumulating_event=_INT,  # the event whose resets did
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
"""All of a run's records in one, since numba spends a microsecond on each that Python hands it."""

# A side is the sign of an event's function, or 0 while the state is on its surface.
EVENT = _record(
    direction=_FLOAT,
    stops=bool,
    sets=bool,
    rests=bool,
    function=_INT,
    initial_value=_FLOAT,  # of the event's function
    firings_before_stop=_INT,  # how often it may still fire before it stops the run
    firings_before_step=_INT,  # that count at the start of the step, for a retake
    due=bool,  # it fires at the crossing that is being handled
    side=_FLOAT,
    side_before_step=_FLOAT,
    wall=_FLOAT,  # the side that the last reset threw the state back to
    leaving_speed=_FLOAT,  # the speed that it did so with
    surface_band=_FLOAT,  # how far from zero still counts as on the surface
    noise=_FLOAT,  # a bound on the round-off in its function, over this step
    value_before_reset=_FLOAT,
    peak=_FLOAT,  # the farthest from the surface since it last fired
    resets=_INT,  # since the start, or since its rest was released
    first_reset_time=_FLOAT,
)

ASSIGNMENT = _record(event=_INT, state=_INT, at_rest=bool)


@bundle
class Events(NamedTuple):
    """The state of a run's events."""

    records: Records
    """An `EVENT` for each event."""
    assignments: Records
    """An `ASSIGNMENT` for each line of every `set` and `rest`."""
    resting: Floats
    """1 while an event's `rest` holds. The equations see it, as it is part of `Workspace.p`."""
    g: Floats
    """The value of each event's function."""
    impact: Floats
    """Each event's rate, then each one's round-off, then the value of each assignment."""
    node_values: Floats
    """For each event, its function at the nodes of the piece that is being searched."""
    reset_history: Floats
    """For each event, the time and the state after each of its latest resets, the newest first."""
    log: Floats
    """A row for each event fired: the time, which one, and the state before it."""


@bundle
class Workspace(NamedTuple):
    """The arrays that a run is stepped in. A step goes from `y` and its slope `f` to `y_new`."""

    run: Record
    """A `RUN`."""
    p: Floats
    """What the case's functions are handed beside t and y, such as the parameters."""
    y: Floats
    f: Floats
    y_new: Floats
    f_new: Floats
    stage: Floats
    scratch: Floats
    """Space for the arguments and results of fused steps, or of an event's own function."""
    dense: Floats
    """y(t + θh) = y + θ(d0 + (1 − θ)(d1 + θ(d2 + (1 − θ)(d3 + ...)))), a row for each d."""
    breaks: Floats
    """The break points in the order they are met, and last the end of the span."""
    rows: Floats
    """The output that Python has not yet collected."""
    weights: Floats
    """Each state's absolute tolerance, in units of `atol`."""
    undefined: Floats
    """If that is tracked, the last time and state at which the equations had no value."""
