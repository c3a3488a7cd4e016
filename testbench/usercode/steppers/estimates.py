"""Letting a solver that estimates its error take a first step, to recover its embedded pair."""

from contextlib import suppress

import numpy as np

from testbench.base.errors import InputError
from testbench.diagnosis.pairs import recover_pair
from testbench.methods.rules import Tableau
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.trial import start_for


def pair_of_loop(caller: Caller) -> Tableau | None:
    def attempt(f: Rhs, tolerance: float) -> None:
        caller.loop(f, 0.0, np.zeros(1), 0.125, 64, (tolerance, tolerance))

    return recover_pair(attempt)


def pair_of_step(caller: Caller, adaptive: bool) -> Tableau | None:
    """From a step that controls its own error, or returns an estimate or a second solution."""
    layout, y = caller.form.layout, start_for(caller.form, True)
    assert layout
    with suppress(InputError, StepFailed):
        _, new, returned = caller.whole_step(lambda t, y: -y, 0.0, y, 0.01)
        spares = layout.spares(returned) if layout.source == "items" else {}
        key = next((x for x in spares if x != layout.slope and not adaptive), None)
        second = key is not None and np.allclose(spares[key], new, 0.01)

        def attempt(f: Rhs, tolerance: float) -> None:
            t, y, h = 0.0, np.zeros(1), 0.125
            caller.reset()
            for _ in range(64):
                reached, new, returned = caller.whole_step(f, t, y, h, (tolerance, tolerance))
                error = 0 if key is None else layout.spares(returned)[key] - second * new
                if reached == t or np.abs(error).max() > tolerance:
                    h /= 2
                else:
                    t, y = reached, new

        try:
            return recover_pair(attempt) if adaptive or key is not None else None
        finally:
            caller.reset()
    return None
