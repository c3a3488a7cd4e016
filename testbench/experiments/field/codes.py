"""A user's code, as a program or as a Python function, run on a grid with some number of steps."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from testbench.base.errors import InputError
from testbench.base.processes import last_lines
from testbench.base.time_limit import TimeLimitExceeded
from testbench.base.tracebacks import format_user_exception
from testbench.experiments.field.errors import BlownUp, FieldRun, field_errors, require_fields
from testbench.experiments.field.reference import FieldReference
from testbench.readers.fields.arrays import read_arrays
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.usercode.loading import load_object
from testbench.usercode.program import (
    GRID_PLACEHOLDERS,
    STEP_PLACEHOLDERS,
    TOLERANCE_PLACEHOLDERS,
    Program,
    ProgramFailed,
)

_PARAMETER_NAMES = {
    "n": ("n", "nx", "ny", "nz", "cells", "ncells", "numcells", "resolution", "nelements", "nel"),
    "h": ("h", "dx", "spacing"),
    "steps": ("steps", "nt", "nsteps", "numsteps", "timesteps"),
    "dt": ("dt", "timestep", "tau"),
    "until": ("until", "tend", "tfinal", "tmax", "tf"),
}
"""For each value that a function can be given, the parameters that take it, without underscores."""

RunValues = Mapping[str, float]
"""The values of n and h for one run, and of steps, dt and until if the case is unsteady."""


@dataclass(frozen=True)
class FieldCode:
    """A user's program or function, in the one form that the experiment calls."""

    name: str
    call: Callable[[RunValues], object]
    """Runs the code and returns its output, or raises `ProgramFailed`."""
    takes_steps: bool
    """False if the code has no time step, or chooses its own."""
    timeout: float
    quote_output: Callable[[bytes], str] = last_lines
    """Returns the end of what the code printed, as it may be shown."""

    def run(self, reference: FieldReference, averages: bool, n: int, steps: int) -> FieldRun:
        """Run the code with `n` cells a side. `steps` is 0 for a code that is given none."""
        values: dict[str, float] = {"n": n, "h": reference.side / n}
        if span := reference.span:
            values |= {"steps": steps, "dt": (span[1] - span[0]) / max(steps, 1), "until": span[1]}
        source = f"the output of {self.name} with n = {n}"
        if steps:
            source += f" and {steps} steps"
        started = time.monotonic()
        try:
            output = self.call(values)
        except ProgramFailed as failure:
            used = 1 if failure.stopped else 0
            return FieldRun({}, "failed", str(failure), steps, timeout_fraction=used)
        run = FieldRun(steps=steps, timeout_fraction=(time.monotonic() - started) / self.timeout)
        try:
            array_sets = read_arrays(output, source, reference.axes, reference.fields)
        except InputError as error:  # a step that is too large may spoil a table
            if not isinstance(output, bytes):
                raise
            message = str(error)
            if b"\0" not in output[-4000:]:  # binary output has no lines to show
                message += f" The output's last lines:\n{self.quote_output(output)}"
            return replace(run, status="failed", message=str(error), refusal=InputError(message))
        try:
            errors = field_errors(array_sets, reference, averages, steps)
        except BlownUp as error:
            return replace(run, status="diverged", message=str(error))
        require_fields(errors, array_sets, reference.required_fields)
        return replace(run, errors=errors)


def program_code(program: Program, reference: FieldReference) -> FieldCode:
    """Wrap a program, after checking that its placeholders suit the case."""
    if not program.takes(*GRID_PLACEHOLDERS):
        raise InputError(
            "command: has no {n} or {h}, so the grid would never be refined. Write it as in "
            '"./solver {n} {out}".'
        )
    if program.takes(*TOLERANCE_PLACEHOLDERS):
        raise InputError("command: a field's tolerance is not refined. Write it as a number.")
    if program.takes(*STEP_PLACEHOLDERS, "until") and not reference.span:
        raise InputError(f"command: {reference.name} is steady, so it has no steps. Remove them.")

    def call(values: RunValues) -> bytes:
        return program.run({name: repr(value).removesuffix(".0") for name, value in values.items()})

    takes_steps = program.takes(*STEP_PLACEHOLDERS)
    return FieldCode(program.name, call, takes_steps, program.timeout, program.quote_output)


def function_code(given: object, reference: FieldReference, timeout: float) -> FieldCode:
    """Wrap a Python function, or the one that `given` names in a file."""
    name, function = load_object(given, timeout)
    name = "solver" if name == "stepper" else name
    meanings = _parameter_meanings(name, function, bool(reference.span))

    def call(values: RunValues) -> object:
        arguments = {parameter: values[meaning] for parameter, meaning in meanings.items()}
        positional, keywords = [], {}
        for parameter, value in arguments.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                keywords[parameter.name] = value
        try:
            with guarding_user_code(name, timeout):
                return function(*positional, **keywords)
        except (Exception, SystemExit) as error:
            if isinstance(error.__context__, TimeLimitExceeded):
                raise ProgramFailed(str(error), stopped=True) from None
            listing = ", ".join(f"{key.name}={value:g}" for key, value in arguments.items())
            raise ProgramFailed(
                f"{name}({listing}) raised {format_user_exception(error)}."
            ) from None

    takes_steps = any(meaning in STEP_PLACEHOLDERS for meaning in meanings.values())
    return FieldCode(name, call, takes_steps, timeout)


def _parameter_meanings(
    name: str, function: Callable[..., Any], unsteady: bool
) -> dict[inspect.Parameter, str]:
    """Return which value each of a function's parameters is given.

    A parameter is known by its name. Of the others that have no default, the first is n and the
    second the number of steps.
    """
    known = {
        alias: meaning
        for meaning, aliases in _PARAMETER_NAMES.items()
        for alias in aliases
        if unsteady or meaning in GRID_PLACEHOLDERS
    }
    try:
        declared = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"{name}: has no signature. Wrap it, as in lambda n: {name}(n).") from None
    named = [p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = {p.name for p in named if p.default is p.empty}
    # A default of an unhashable kind would spoil a parameter as a key.
    parameters = [inspect.Parameter(p.name, p.kind) for p in named]
    meanings = {}
    for parameter in parameters:
        alias = parameter.name.lower().replace("_", "")
        if alias in known:
            meanings[parameter] = known[alias]

    def has_any(kinds: tuple[str, ...]) -> bool:
        return any(meaning in kinds for meaning in meanings.values())

    unknown = [p for p in parameters if p not in meanings and p.name in required]
    if unknown and not has_any(GRID_PLACEHOLDERS):
        meanings[unknown.pop(0)] = "n"
    if unknown and unsteady and not has_any(STEP_PLACEHOLDERS):
        meanings[unknown.pop(0)] = "steps"
    if unknown or not has_any(GRID_PLACEHOLDERS):
        form = f"{name}(n, steps) or {name}(n, dt)" if unsteady else f"{name}(n)"
        cause = f"needs '{min(p.name for p in unknown)}'" if unknown else "takes no number of cells"
        raise InputError(f"{name}: {cause}. Write it as {form}, with defaults for anything else.")
    return meanings
