"""Finding out by trial whether a solver keeps anything from one step, or run, to the next."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.contracts import Obstacle
from testbench.diagnosis.probing import (
    probe_for,
    swinging,
)
from testbench.methods.rules import StepFunction
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.calling import Caller

PROBE_STEPS = 12
"""Past the start-up of any multistep method."""
_LEAKS = Obstacle(
    "keeps-state",
    "The same run gave two results, so it keeps something that can't be put back, or is random. "
    "Give a class or a factory that makes a new stepper.",
)


def with_memory(caller: Caller, rule: StepFunction) -> StepFunction:
    probes = [(*probe_for(rule.needs), 0.07)]
    if not rule.needs.scalar:  # it may take y to be a position and its velocity
        probes.append((swinging, np.array([0.8, -0.5]), 0.1))
    probes += probes

    def end(f: Rhs, y: Floats, h: float, singly: bool) -> Floats:
        with suppress(InputError, StepFailed):
            if not singly:
                times, rows = rule.march(f, 0.0, y, h, PROBE_STEPS + 1)  # it may omit its last
                if len(rows) == 2:  # or give no other
                    times, rows = rule.march(f, 0.0, y, h, PROBE_STEPS)
                return rows[np.abs(times - PROBE_STEPS * h).argmin()]
            for i in range(PROBE_STEPS):
                y = rule.afresh(f, i * h, y, h)
            return y
        return y * np.nan

    def runs(singly: bool) -> list[Floats]:
        return [end(*probe, singly) for probe in probes]

    def same(ours: list[Floats], theirs: list[Floats]) -> bool:
        # An iteration that starts from its last answer differs by its tolerance.
        return np.allclose(np.hstack(ours), np.hstack(theirs), rtol=0, atol=1e-9, equal_nan=True)

    fresh = runs(False)
    remembers = not same(fresh, runs(True))
    caller.restores = False
    caller.restores = not (same(fresh, runs(False)) and (caller.entry.maker or not remembers))
    caller.reset()
    repeats = same(fresh[: len(probes) // 2], fresh[len(probes) // 2 :])
    return replace(rule, remembers=remembers and repeats, obstacles=[] if repeats else [_LEAKS])
