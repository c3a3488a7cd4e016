"""A user's function that runs their solver on one case: `run(steps)`, `run(dt)` or `run(tol)`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from testbench.base.errors import InputError
from testbench.base.progress import announce_task
from testbench.base.time_limit import TimeLimitExceeded
from testbench.base.tracebacks import format_user_exception
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.usercode.loading import load_object
from testbench.usercode.program import STEP_PLACEHOLDERS, TOLERANCE_PLACEHOLDERS, ProgramFailed

_NAMES_BY_PLACEHOLDER = {
    "steps": "steps n nt nstep nsteps numsteps numberofsteps timesteps ntimesteps",
    "dt": "dt dt0 h tau step stepsize timestep deltat δt",
    "tol": "tol tolerance eps",
    "rtol": "rtol reltol",
    "atol": "atol abstol",
    "until": "until tend tfinal tmax tf t1 tstop endtime finaltime",
}
"""The parameters that take each of a command's placeholders, in lower case, without underscores."""
_PLACEHOLDER_BY_NAME = {
    name: placeholder
    for placeholder, names in _NAMES_BY_PLACEHOLDER.items()
    for name in names.split()
}


@dataclass(frozen=True, eq=False)
class RunFunction:
    """A function whose parameters take the values that a command's placeholders would."""

    name: str
    function: Callable[..., object]
    placeholders: Mapping[str, str]
    """The placeholder that each parameter stands for. Any other parameter keeps its default."""
    timeout: float

    def takes(self, *placeholders: str) -> bool:
        """Return whether a parameter stands for any of these placeholders."""
        return any(placeholder in placeholders for placeholder in self.placeholders.values())

    def describe_call(self, values: Mapping[str, float]) -> str:
        """Return the call with these values as it would be typed, such as "run(steps=40)"."""
        arguments = (f"{name}={values[key]:.9g}" for name, key in self.placeholders.items())
        return f"{self.name}({', '.join(arguments)})"

    def run(self, values: Mapping[str, float]) -> object:
        """Return the function's result, or raise `ProgramFailed` with the call that failed."""
        call = self.describe_call(values)
        announce_task(call)
        signature = inspect.signature(self.function)
        bound = signature.bind_partial()
        bound.arguments.update({name: values[key] for name, key in self.placeholders.items()})
        try:
            with guarding_user_code(call, self.timeout):
                return self.function(*bound.args, **bound.kwargs)
        except (Exception, SystemExit) as error:
            if isinstance(error.__context__, TimeLimitExceeded):
                raise ProgramFailed(str(error), stopped=True) from None
            raise ProgramFailed(f"{call} raised {format_user_exception(error)}.") from None


class UnreadableStepper(InputError):
    """No way was found to call a user's object as a stepper."""


class NotARunFunction(InputError):
    """A user's object does not take the steps, the step or the tolerance, and nothing else."""


def load_run_function(given: object, timeout: float) -> RunFunction:
    """Return a user's function, or the one that FILE.py:NAME names, with its parameters read."""
    name, function = load_object(given, timeout)
    if name == "stepper":  # what a lambda is called
        name = "run"
    if isinstance(function, type) or not callable(function):
        raise _refusal(name, "is not a function")
    try:
        declared = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise _refusal(name, "has no signature") from None
    named = [each for each in declared if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return RunFunction(name, function, _choose_placeholders(name, named), timeout)


def _choose_placeholders(name: str, parameters: list[inspect.Parameter]) -> dict[str, str]:
    """Return the placeholder of each parameter that is to be given a value.

    A parameter with a default is refined only if no other is, since the `tol` in
    `run(steps, tol=1e-12)` is for an iteration, and the `tau` in `run(steps, tau=2)` is physical.
    """
    chosen: dict[str, str] = {}
    optional: dict[str, str] = {}
    for parameter in parameters:
        placeholder = _PLACEHOLDER_BY_NAME.get(parameter.name.replace("_", "").lower())
        is_required = parameter.default is parameter.empty
        if is_required and parameter.name == "T":  # with a default, it may be a temperature
            placeholder = "until"
        if is_required and not placeholder:
            raise _refusal(name, f"takes '{parameter.name}', for which the testbench has no value")
        if placeholder:
            is_given = is_required or placeholder == "until"
            (chosen if is_given else optional)[parameter.name] = placeholder

    if set(chosen.values()) <= {"until"}:
        if not optional:
            raise _refusal(name, "takes no number of steps, step or tolerance")
        first_name, first = next(iter(optional.items()))
        together = ("rtol", "atol") if first in TOLERANCE_PLACEHOLDERS else ()
        chosen |= {key: each for key, each in optional.items() if each in together}
        chosen[first_name] = first
    taken = set(chosen.values())
    if taken.intersection(STEP_PLACEHOLDERS) and taken.intersection(TOLERANCE_PLACEHOLDERS):
        raise _refusal(name, "takes both a step and a tolerance, and only one can be refined")
    return chosen


def _refusal(name: str, cause: str) -> NotARunFunction:
    return NotARunFunction(
        f"{name} {cause}. Give a function that runs your solver on the case, as run(steps), "
        "run(dt) or run(tol), with defaults for anything else. To try a stepper on a case, give it "
        "to converge as the method."
    )


@contextmanager
def offering_run_function(name: str) -> Iterator[None]:
    """Add the lines of a run function to any `InputError` from reading the stepper `name`."""
    try:
        yield
    except InputError as error:
        raise UnreadableStepper(
            f"{error}\n"
            "Or run it yourself on one case, which works for a solver of any form:\n\n"
            "    import numpy as np\n"
            "    import testbench as tb\n\n"
            "    case = tb.Case(f, (0, T), y0)  # your equations y' = f(t, y), as for solve_ivp\n\n"
            "    def run(steps):\n"
            "        t = np.linspace(0, T, steps + 1)\n"
            f"        y = ...  # the states at those times, from {name} with a step of T / steps\n"
            "        return t, y\n\n"
            "    print(tb.verify(case, run))\n\n"
            "On the command line that is `testbench verify FILE.py:case FILE.py:run`."
        ) from None
