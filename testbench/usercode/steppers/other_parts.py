"""Split solvers that take a part as a matrix or as an exact flow, which the battery can't give.

Such a solver goes wrong when it is handed a function for the part, and must not be blamed for that.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES, within_budget
from testbench.methods.equations import Equations, Function
from testbench.methods.user_rules import StepFunction
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.entry import EntryPoint
from testbench.usercode.steppers.form import Form
from testbench.usercode.steppers.form_probe import (
    MAX_SOLVING_ERROR,
    PROBE_START,
    PROBE_STEP,
    FormProbe,
    probe_form,
    probe_start,
)
from testbench.usercode.steppers.split_forms import may_be_part

PROBE_MATRIX = np.array([[-1.0, 2.0], [0.25, -2.0]])
"""This is not symmetric or diagonal, so only a true product with it gives the right step."""


def refuse_flows(probes: Sequence[FormProbe], checkpoint: Checkpoint) -> None:
    """Raise `InputError` if a solver takes what one of its parts returns for the new state.

    A slope that does nothing returns zero, and a flow that does nothing returns its state.
    """
    for probe in probes:
        if not (probe.ran and probe.form.parts):
            continue
        caller = Caller(probe.entry, probe.form, checkpoint)
        y = probe_start(probe.form, scalar=probe.form.container == "float")
        for parts in [(_zero, _zero), (_same, _same), (_same, _zero), (_zero, _same)]:
            if not np.allclose(_step(caller, Equations(_zero, parts=parts), y), y, rtol=1e-12):
                continue
            named = zip(probe.form.parts, parts, strict=True)
            if flows := [name for name, part in named if part is _same]:
                raise _unsupported_error(probe.entry, " and ".join(flows), "an exact flow")
            break


def refuse_matrices(
    entry: EntryPoint, forms_without: Callable[[str], Iterable[Form]], checkpoint: Checkpoint
) -> None:
    """Raise `InputError` if a solver is one of y' = ±A·y + f, with a parameter for the matrix A.

    `forms_without` yields the forms that the other parameters may have.
    """
    for name in filter(may_be_part, entry.required):
        for form in forms_without(name):
            if form.mechanical:
                continue
            without_part = replace(form, constants={name: 0 * PROBE_MATRIX}, container="array")
            probe = probe_form(entry, without_part, checkpoint)
            if not probe.solves:
                continue
            caller = Caller(entry, probe.form, checkpoint).with_constants({name: PROBE_MATRIX})
            y = probe_start(form, scalar=False)
            slope = (_step(caller, _zero, y) - y) / PROBE_STEP
            product = PROBE_MATRIX @ y
            error = min(np.linalg.norm(slope - sign * product) for sign in (1, -1))
            if error < MAX_SOLVING_ERROR * np.linalg.norm(product):
                raise _unsupported_error(entry, name, "a matrix")


def _zero(t: float, y: Floats) -> Floats:
    return np.zeros(len(y))


def _same(t: float, y: Floats) -> Floats:
    return y.copy()


def _step(caller: Caller, f: Function, y: Floats) -> Floats:
    """Return the state after one step, which is NaN if the solver raises."""
    rule = within_budget(StepFunction(caller.step, caller.reset))
    try:
        return np.asarray(rule.independent_step(f, PROBE_START, y, PROBE_STEP))
    except SOLVER_FAILURES:
        return np.full(len(y), np.nan)


def _unsupported_error(entry: EntryPoint, name: str, kind: str) -> InputError:
    return InputError(
        f"{entry} takes {kind} for {name}, and the battery can only give a part as a function "
        "that returns its slope. Verify the solver with tb.verify(case, run), or wrap it so that "
        "it takes such functions."
    )
