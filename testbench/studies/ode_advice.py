"""What advice on an ODE case needs: the methods to try, its stiffness, and the lines to paste."""

import numbers
from collections.abc import Collection, Mapping

from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.errors import InputError
from testbench.contracts import Advisable, Choices, Setting
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.method import method_experiment
from testbench.methods.catalogue import METHODS, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase
from testbench.sentences import advice as advice_sentences
from testbench.solvers.ode.python_binding import jacobian_options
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


def scipy_line(case: OdeCase, method: str, setting: Setting) -> str:
    """Return the call of `solve_ivp` that takes the same steps, or "" if no single call can."""
    events = case.equations.events
    if case.complex_states or len(case.break_points) or any(event.resets for event in events):
        return ""
    options: dict[str, object] = {"method": f'"{method.removeprefix("scipy:")}"'}
    options.update(solve_keywords(setting))
    jacobian: Mapping[str, object] = {"jac": "jac"} if METHODS[method].implicit else {}
    function = "f"
    if isinstance(case, FunctionCase):
        jacobian = jacobian_options(case, METHODS[method])
        label = case.equations.fun.label
        if label == getattr(case.equations.fun.call, "__name__", ""):
            function = label
        if case.equations.args:
            options["args"] = _literal_or_name(tuple, case.equations.args, "args")
    for key, value in jacobian.items():
        # A bandwidth is written out. A function or a matrix is left to a variable of that name.
        options[key] = value if isinstance(value, int) else key
    if events:
        options["events"] = "events"
    if case.t_eval is not None:
        options["t_eval"] = "t_eval"
    if case.first_step:
        options["first_step"] = case.first_step
    if case.max_step:
        options["max_step"] = case.max_step
    y0 = _literal_or_name(list, case.initial, "y0")
    return format_call("solve_ivp", function, str(case.span), y0, **options)


def _literal_or_name(container: type, values: Collection[object], name: str) -> str:
    """Return a few real numbers as the text of a list or a tuple, and anything else as `name`."""
    if len(values) > MAX_WRITTEN_NUMBERS:
        return name
    plain: list[float] = []
    for value in values:
        if not isinstance(value, numbers.Real):
            return name
        plain.append(int(value) if isinstance(value, numbers.Integral) else float(value))
    return str(container(plain))
