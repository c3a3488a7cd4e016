"""A user's program or function that is run at several sizes, with no case."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from testbench.base.errors import InputError
from testbench.base.time_limit import TimeLimitExceeded
from testbench.base.tracebacks import format_user_exception
from testbench.readers.roles import (
    CELL_COUNT_NAME,
    POINTS_PER_AXIS_NAME,
    SPACING_NAME,
    TIME_STEP_NAME,
    name_key,
)
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.usercode.loading import load_object
from testbench.usercode.program import TOLERANCE_PLACEHOLDERS, Program, ProgramFailed

SizeName = Literal["n", "h", "steps", "dt"]
SIZE_NAMES: tuple[SizeName, ...] = ("n", "h", "steps", "dt")
"""These are what a code may be given. The first that it takes is its grid's size."""


@dataclass(frozen=True)
class RefinedCode:
    """A user's program or function, in the one form that a grid study calls."""

    name: str
    takes: Sequence[SizeName]
    call: Callable[[Mapping[SizeName, float]], object]
    """Runs the code and returns its output, or raises `ProgramFailed`."""
    timeout: float


def size_name(name: str) -> SizeName | None:
    """Return which size a parameter's name stands for, as `nx` does for n."""
    key = name_key(name)
    in_time = TIME_STEP_NAME.fullmatch(key) or key in ("numsteps", "timesteps")
    if SPACING_NAME.fullmatch(key):
        return "dt" if in_time else "h"
    if in_time:
        return "steps"
    return "n" if POINTS_PER_AXIS_NAME.fullmatch(key) or CELL_COUNT_NAME.fullmatch(key) else None


def refined_program(program: Program) -> RefinedCode:
    """Wrap a program, after checking that it takes nothing that only a case could give."""
    if program.takes(*TOLERANCE_PLACEHOLDERS, "until"):
        raise InputError(
            "command: with no case, a program is given {n}, {h}, {steps}, {dt} and {out}. Write "
            "its tolerance and its end time as numbers."
        )

    def call(sizes: Mapping[SizeName, float]) -> bytes:
        return program.run({name: repr(size) for name, size in sizes.items()})

    takes = [name for name in SIZE_NAMES if program.takes(name)]
    return RefinedCode(program.name, takes, call, program.timeout)


def refined_function(given: object, timeout: float) -> RefinedCode:
    """Wrap a Python function, or the one that `given` names in a file.

    A parameter is known by its name. If none is, the first that has no default is n.
    """
    name, function = load_object(given, timeout)
    name = "solver" if name == "stepper" else name
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise InputError(f"{name}: has no signature. Wrap it, as in lambda n: {name}(n).") from None
    named = [
        p for p in signature.parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    # A parameter with a default is the user's own setting, unless nothing else can be refined.
    required = [p for p in named if p.default is p.empty]
    chosen = required or [p for p in named if size_name(p.name)][:1]
    meanings = {p.name: size_name(p.name) for p in chosen}
    if len(required) == 1:
        meanings = {key: meaning or "n" for key, meaning in meanings.items()}
    if not meanings or None in meanings.values():
        raise InputError(
            f"{name}: write it as {name}(n), {name}(h), {name}(steps), {name}(dt) or "
            f"{name}(n, steps), with defaults for anything else."
        )

    def call(sizes: Mapping[SizeName, float]) -> object:
        arguments = {key: sizes[meaning] for key, meaning in meanings.items() if meaning}
        bound = inspect.BoundArguments(signature, OrderedDict(arguments))
        try:
            with guarding_user_code(name, timeout):
                return function(*bound.args, **bound.kwargs)
        except (Exception, SystemExit) as error:
            if isinstance(error.__context__, TimeLimitExceeded):
                raise ProgramFailed(str(error), stopped=True) from None
            listing = ", ".join(f"{key}={value:g}" for key, value in arguments.items())
            message = f"{name}({listing}) raised {format_user_exception(error)}."
            raise ProgramFailed(message) from None

    return RefinedCode(name, [x for x in SIZE_NAMES if x in meanings.values()], call, timeout)
