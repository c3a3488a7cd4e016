"""What advice on an ODE case needs: the methods to try, its stiffness, and the lines to paste."""

import math
import numbers

from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.errors import InputError
from testbench.contracts import Advisable, Choices, Setting
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.method import method_experiment
from testbench.methods.catalogue import METHODS, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase
from testbench.problems.ode.sparsity import ReshapedJacobian
from testbench.sentences import advice as advice_sentences
from testbench.sentences import dae as dae_sentences
from testbench.solvers.ode.python_binding import implicit_options
from testbench.solvers.ode.reference.reference import reference_for

MAX_WRITTEN_NUMBERS = 6
"""A line to paste writes out y0 or args if they have up to this many numbers."""


def candidates(case: OdeCase) -> tuple[list[Advisable], dict[str, str]]:
    """Return an experiment for each method that suits the case, and why each other does not.

    The likeliest to be cheap come first: adaptive, implicit only if the case is stiff, and then of
    high order.
    """
    stiff = reference_for(case).numerical.stiff

    def likelihood(method: Method) -> tuple[bool, bool, float]:
        return method.adaptive, method.implicit == stiff, method.order or 6

    experiments: list[Advisable] = []
    unsuitable = {}
    for method in sorted(METHODS.values(), key=likelihood, reverse=True):
        if why := why_unsuitable(method, case):
            unsuitable[method.name] = why
        else:
            experiments.append(method_experiment(case, method, None, Setting(), Choices()))
    return experiments, unsuitable


def why_unconfirmable(case: OdeCase, target: float) -> str | None:
    """Return why no run could be shown to meet the target, or None if one could."""
    reference = reference_for(case)
    if reference.error is None and case.too_dense and reference.numerical.stiff:
        raise InputError(f"{case.name}: {reference.numerical.solution.message}")
    if reference.error is None:
        return advice_sentences.no_reference(reference.source)
    smallest_error = max(reference.floor, reference.round_off(100)) / FLOOR_MARGIN
    if smallest_error < target and not reference.too_inaccurate:
        return None
    if reference.chaotic:
        return advice_sentences.chaotic(target, reference.numerical.amplification)
    return advice_sentences.beyond_reference(target, smallest_error)


def stiffness(case: OdeCase) -> tuple[bool, str]:
    """Return whether a case is stiff, and a sentence that says so.

    A case is stiff if stability, and not accuracy, sets most of an explicit method's many steps.
    """
    if case.dae:
        return True, dae_sentences.only_implicit_methods(case.index)
    if not reference_for(case).numerical.stiff:
        return False, advice_sentences.not_stiff()
    fastest = modes_of(case).fastest
    return True, advice_sentences.stiff(1 / fastest if fastest else None, case.duration)


def solve_keywords(setting: Setting) -> dict[str, float]:
    """Return a setting as the keyword arguments of `tb.solve`."""
    given = {"dt": setting.dt, "rtol": setting.tolerance, "atol": setting.atol}
    return {key: value for key, value in given.items() if value}


def format_call(function: str, *arguments: str, **named: object) -> str:
    """Return the source text of a call, whose arguments are written as they are given."""
    assignments = [f"{name}={value}" for name, value in named.items()]
    return f"{function}({', '.join([*arguments, *assignments])})"


def scipy_line(case: OdeCase, source: str, method: str, setting: Setting) -> str:
    """Return the call of `solve_ivp` that takes the same steps, or "" if no single call can.

    What can't be written out is left to a variable that is named as the argument of `tb.Case` is.
    What the user has in another form is taken from the case, which is `source` in Python.
    """
    events = case.equations.events
    if case.complex_states or len(case.break_points) or any(event.resets for event in events):
        return ""
    options: dict[str, object] = {"method": f'"{method.removeprefix("scipy:")}"'}
    options.update(solve_keywords(setting))
    function = "f"
    if isinstance(case, FunctionCase):
        function = case.equations.fun_name or function
        options.update(_function_options(case, source, METHODS[method]))
    elif METHODS[method].implicit:
        options["jac"] = "jac"
    if events:
        options["events"] = "events"
    if case.t_eval is not None:
        first, last = sorted(case.span)  # `until` may have left some of the times outside
        count = ((first <= case.t_eval) & (case.t_eval <= last)).sum()
        options["t_eval"] = "t_eval" if count == len(case.t_eval) else f"t_eval[:{count}]"
    if case.first_step:
        options["first_step"] = min(case.first_step, case.duration)
    if case.max_step:
        options["max_step"] = case.max_step
    return format_call("solve_ivp", function, str(case.span), _y0_source(case, source), **options)


def _function_options(case: FunctionCase, source: str, method: Method) -> dict[str, object]:
    """Return, as Python, the options that tell `solve_ivp` about a user's functions."""
    options: dict[str, object] = {}
    if case.equations.vectorized:
        options["vectorized"] = True
    if case.equations.args:
        options["args"] = _args_source(case)
    for key, value in implicit_options(case, method).items():
        if key in ("lband", "uband", "min_step"):
            options[key] = value
        elif isinstance(value, ReshapedJacobian) or (key == "jac_sparsity" and case.equations.band):
            options[key] = f"{source}.{key}"
        else:
            options[key] = key
    return options


def _y0_source(case: OdeCase, source: str) -> str:
    """Return the initial values as Python, with any changes that were made to them."""
    if len(case.initial) <= MAX_WRITTEN_NUMBERS:
        return str(case.initial.tolist())
    if case.changes.keys().isdisjoint(case.states):
        return "y0"
    return f"{source}.with_parameters({dict(case.changes)}).initial"


def _args_source(case: FunctionCase) -> str:
    """Return `args` as Python, with any changes that were made to the parameters among them."""
    literals = [_number_literal(value) for value in case.equations.args]
    is_short = all(literals) and len(literals) <= MAX_WRITTEN_NUMBERS
    if not is_short and case.changes.keys().isdisjoint(case.parameters):
        return "args"
    items = [literal or f"args[{i}]" for i, literal in enumerate(literals)]
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _number_literal(value: object) -> str | None:
    """Return a finite real number as Python, or None for anything else."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    return str(float(value)) if isinstance(value, numbers.Real) and math.isfinite(value) else None
