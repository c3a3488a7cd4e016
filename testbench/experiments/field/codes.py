"""A user's code, as a program or as a Python function, run on a grid with some number of steps."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from testbench.base.errors import InputError
from testbench.base.processes import last_lines
from testbench.base.time_limit import Overdue
from testbench.base.tracebacks import where_raised
from testbench.experiments.field.errors import BlownUp, FieldRun, errors_in, require_fields
from testbench.experiments.field.reference import Reference
from testbench.readers.fields.arrays import arrays_of
from testbench.solvers.ode.user_code import contained
from testbench.usercode.loading import load_object
from testbench.usercode.program import GRIDS, STEPS, TOLERANCES, Program, ProgramFailed

_MEANINGS = {
    "n": ("n", "nx", "ny", "nz", "cells", "ncells", "numcells", "resolution", "nelements", "nel"),
    "h": ("h", "dx", "spacing"),
    "steps": ("steps", "nt", "nsteps", "numsteps", "timesteps"),
    "dt": ("dt", "timestep", "tau"),
    "until": ("until", "tend", "tfinal", "tmax", "tf"),
}
"""What a function's parameter is given, by its name without underscores."""

Values = Mapping[str, float]


@dataclass(frozen=True)
class Code:
    name: str
    call: Callable[[Values], Any]
    """Given n, h, steps, dt and until. It raises `ProgramFailed`."""
    stepped: bool
    """False if it has no step, or chooses its own."""
    timeout: float

    def run(self, reference: Reference, averages: bool, n: int, steps: int) -> FieldRun:
        """With `n` cells a side. `steps` is 0 unless it is `stepped`."""
        values: dict[str, float] = {"n": n, "h": reference.side / n}
        if span := reference.span:
            values |= {"steps": steps, "dt": (span[1] - span[0]) / max(steps, 1), "until": span[1]}
        started = time.monotonic()
        source = f"the output of {self.name} with n = {n}" + f" and {steps} steps" * bool(steps)
        try:
            output = self.call(values)
        except ProgramFailed as failure:
            return FieldRun({}, "failed", str(failure), steps, patience=failure.stopped)
        run = FieldRun(steps=steps, patience=(time.monotonic() - started) / self.timeout)
        try:
            sets = arrays_of(output, source, reference.axes, reference.fields)
        except InputError as error:  # a step that is too large may spoil a table
            if not isinstance(output, bytes):
                raise
            last = f" Its last lines:\n{last_lines(output)}" * (b"\0" not in output[-4000:])
            refusal = InputError(f"{error}{last}")
            return replace(run, status="failed", message=str(error), refusal=refusal)
        try:
            errors = errors_in(sets, reference, averages, steps)
        except BlownUp as error:
            return replace(run, status="diverged", message=str(error))
        require_fields(errors, sets, reference.required)
        return replace(run, errors=errors)


def program_code(program: Program, reference: Reference) -> Code:
    if not program.takes(*GRIDS):
        raise InputError(
            "command: has no {n} or {h}, so the grid would never be refined. Write it as in "
            '"./solver {n} {out}".'
        )
    if program.takes(*TOLERANCES):
        raise InputError("command: a field's tolerance is not refined. Write it as a number.")
    if program.takes(*STEPS, "until") and not reference.span:
        raise InputError(f"command: {reference.name} is steady, so it has no steps. Remove them.")

    def call(values: Values) -> bytes:
        return program.run({name: repr(x).removesuffix(".0") for name, x in values.items()})

    return Code(program.name, call, program.takes(*STEPS), program.timeout)


def function_code(given: Any, reference: Reference, timeout: float) -> Code:
    name, function = load_object(given, timeout)
    name = "solver" if name == "stepper" else name
    meanings = _meanings(name, function, bool(reference.span))

    def call(values: Values) -> Any:
        arguments = {parameter: values[meaning] for parameter, meaning in meanings.items()}
        first = [x for x in arguments if x.kind is x.POSITIONAL_ONLY]
        named = {x.name: value for x, value in arguments.items() if x not in first}
        try:
            with contained(name, timeout):
                return function(*map(arguments.get, first), **named)
        except (Exception, SystemExit) as error:
            if isinstance(error.__context__, Overdue):
                raise ProgramFailed(str(error), stopped=True) from None
            shown = ", ".join(f"{x.name}={value:g}" for x, value in arguments.items())
            raise ProgramFailed(f"{name}({shown}) raised {where_raised(error)}.") from None

    return Code(name, call, bool({*STEPS} & {*meanings.values()}), timeout)


def _meanings(name: str, function: Any, unsteady: bool) -> dict[inspect.Parameter, str]:
    """By name. Of the others that it needs, the first is n and the second the number of steps."""
    known = {x: meaning for meaning, names in _MEANINGS.items() for x in names}
    known = {x: meaning for x, meaning in known.items() if unsteady or meaning in GRIDS}
    try:
        every = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{name}: has no signature. Wrap it, as in lambda n: {name}(n).") from None
    parameters = [x for x in every if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    # A default of an unhashable kind would spoil a parameter as a key.
    needed = {x.name for x in parameters if x.default is x.empty}
    parameters = [inspect.Parameter(x.name, x.kind) for x in parameters]
    found = {x: known[key] for x in parameters if (key := x.name.lower().replace("_", "")) in known}
    for kinds, meaning in ((GRIDS, "n"), *[(STEPS, "steps")] * unsteady):
        rest = [x for x in parameters if x not in found and x.name in needed]
        if rest and not {*kinds} & {*found.values()}:
            found[rest[0]] = meaning
    missing = needed - {x.name for x in found}
    if missing or not {*GRIDS} & {*found.values()}:
        wanted = f"{name}(n, steps) or {name}(n, dt)" if unsteady else f"{name}(n)"
        cause = f"needs '{min(missing)}'" if missing else "takes no number of cells"
        raise InputError(f"{name}: {cause}. Write it as {wanted}, with defaults for anything else.")
    return found
