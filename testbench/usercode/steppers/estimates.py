"""Letting a solver that estimates its error take a first step, to recover its embedded pair."""

from contextlib import suppress

import numpy as np

from testbench.base.errors import InputError
from testbench.diagnosis.pairs import recover_pair
from testbench.methods.rules import Tableau
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.form_probe import probe_start

FIRST_STEP = 0.125
"""A solver whose pair is sought is offered this step first."""
SPAN_IN_STEPS = 64
"""Its run covers up to this many steps of that size."""


def recover_pair_from_loop(caller: Caller) -> Tableau | None:
    """Return the embedded pair of a loop that chooses its own steps, if it has one."""

    def probe(f: Rhs, tolerance: float) -> None:
        caller.loop(f, 0.0, np.zeros(1), FIRST_STEP, SPAN_IN_STEPS, (tolerance, tolerance))

    return recover_pair(probe)


def recover_pair_from_step(caller: Caller, adaptive: bool) -> Tableau | None:
    """Return the embedded pair of a single step, if it has one.

    The step controls its own error, or else returns an estimate or a second solution.
    """
    layout = caller.form.layout
    assert layout
    with suppress(InputError, StepFailed):
        start = probe_start(caller.form, scalar=True)
        _, result, returned = caller.guarded_step(lambda t, y: -y, 0.0, start, 0.01)
        extras = layout.extra_outputs(returned) if layout.source == "items" else {}
        estimate_key = None
        if not adaptive:
            estimate_key = next((key for key in extras if key != layout.slope_key), None)
        is_solution = estimate_key is not None and np.allclose(extras[estimate_key], result, 0.01)

        def probe(f: Rhs, tolerance: float) -> None:
            """Take steps, and halve the size of any that is refused or is over the tolerance."""
            t = 0.0
            y = np.zeros(1)
            h = FIRST_STEP
            caller.reset()
            for _ in range(SPAN_IN_STEPS):
                reached, new_y, returned = caller.guarded_step(f, t, y, h, (tolerance, tolerance))
                error = 0.0
                if estimate_key is not None:
                    estimate = layout.extra_outputs(returned)[estimate_key]
                    error = np.abs(estimate - new_y if is_solution else estimate).max()
                if reached == t or error > tolerance:
                    h /= 2
                else:
                    t, y = reached, new_y

        try:
            return recover_pair(probe) if adaptive or estimate_key is not None else None
        finally:
            caller.reset()
    return None
