"""Everything that a run remembers between steps."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from testbench.base.arrays import Floats

EPSILON = float(np.finfo(float).eps)
DENSE_TERMS = 7
REMEMBERED = 7
"""How many of an event's latest times are kept, to see whether they accumulate."""
SAMPLES = 9
"""Of each event function, in each piece of a step."""


class Outcome(IntEnum):
    RUNNING = 0
    FINISHED = 1
    STOPPED = 2
    PILED_UP = 3
    NOT_FINITE = 4
    STEP_UNDERFLOW = 5
    NO_CONVERGENCE = 6
    OVER_BUDGET = 7
    EVENT_NOT_FINITE = 8
    EVENT_TOO_FAST = 9
    TOO_MANY_EVENTS = 10


# Columns of a row of output, before the states and any interpolant.
TIME, STEP, ARC, LENGTH, STATES = range(5)

CLOCK = np.dtype(
    [
        # Addresses of the case's functions.
        ("rhs", "i8"),
        ("jvp", "i8"),
        ("surfaces", "i8"),
        ("impact", "i8"),
        ("search", "i8"),  # `events.uneventful`, if the case has events
        ("kernel", "i8"),  # a whole step written out for this case and method, or 0
        ("sprint", "i8"),  # the same for many fixed steps in a row
        # Settings.
        ("start", "f8"),
        ("end", "f8"),
        ("direction", "f8"),
        ("dt", "f8"),  # 0 for an adaptive run
        ("max_step", "f8"),
        ("rtol", "f8"),
        ("atol", "f8"),
        ("exponent", "f8"),  # 1 / (order of the error estimate + 1)
        ("safety", "f8"),
        ("most_growth", "f8"),
        ("most_shrinkage", "f8"),
        ("stretch", "f8"),
        ("matlab", "?"),
        ("land_on_changes", "?"),  # take a step again, to end on an event that sets or stops
        ("land_on_all", "?"),
        ("keep_dense", "?"),
        ("wants_dense", "?"),
        ("refine", "i8"),
        ("stride", "i8"),  # a power of two: every stride-th step is written out
        ("budget", "i8"),
        ("pause", "i8"),  # the effort at which to return to Python
        # The step in hand.
        ("t", "f8"),
        ("t_new", "f8"),
        ("h", "f8"),
        ("size", "f8"),  # of the next adaptive step; 0 until chosen
        ("limit", "f8"),  # the time that this step must not pass
        ("aim", "f8"),  # where a step that is taken again should end; NaN otherwise
        ("earliest", "f8"),  # the equations are evaluated between these two times
        ("latest", "f8"),
        ("next_break", "i8"),
        ("rejections", "i8"),  # of this step
        ("retakes", "i8"),
        ("terms", "i8"),  # of the interpolant
        ("history", "i8"),  # steps taken since the last jump in the solution or its slope
        ("f_known", "?"),
        ("f_new_known", "?"),
        ("jacobian_fresh", "?"),
        ("factored", "f8"),  # the step size of the stored LU factors; 0 if there are none
        ("last_h", "f8"),
        ("last_error", "f8"),
        # Results.
        ("outcome", "i8"),
        ("culprit", "i8"),  # the event that ended the run
        ("accumulation", "f8"),
        ("accumulated", "i8"),  # the event that did
        ("arc", "i8"),
        ("rows", "i8"),
        ("logged", "i8"),
        ("steps", "i8"),
        ("rejected", "i8"),
        ("evaluations", "i8"),
        ("jacobians", "i8"),
        ("pieces", "i8"),  # searched for events
    ],
    align=True,
)

# A side is the sign of an event's function, or 0 while the state is on its surface.
EVENT = np.dtype(
    [
        ("direction", "f8"),
        ("stops", "?"),
        ("sets", "?"),
        ("rests", "?"),
        ("due", "?"),
        ("side", "f8"),
        ("side_before_step", "f8"),
        ("wall", "f8"),  # the side that the last reset threw the state back to
        ("leaving", "f8"),  # the speed that it did so with
        ("band", "f8"),  # how far from zero still counts as on the surface
        ("noise", "f8"),
        ("value", "f8"),
        ("peak", "f8"),  # the farthest from the surface since it last fired
        ("count", "i8"),
        ("first", "f8"),
    ],
    align=True,
)

ASSIGNMENT = np.dtype([("event", "i8"), ("state", "i8"), ("at_rest", "?")], align=True)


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


class Work(NamedTuple):
    clock: Any
    p: Floats
    y: Floats
    f: Floats
    y_new: Floats
    f_new: Floats
    stage: Floats
    room: Floats
    """For the arguments and results of a sprint."""
    dense: Floats
    """y(t + θh) = y + θ(d0 + (1 − θ)(d1 + θ(d2 + (1 − θ)(d3 + ...)))), a row for each d."""
    breaks: Floats
    """The break points in the order they are met, and last the end of the span."""
    rows: Floats
