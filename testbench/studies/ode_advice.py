"""What advice on an ODE case needs: the methods to try, its stiffness, and the lines to paste."""

import numbers
from collections.abc import Mapping
from typing import Any

from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.errors import InputError
from testbench.contracts import Advisable, Choices, Setting
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.method import method_experiment
from testbench.methods.catalogue import METHODS, objection
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.functions import FunctionCase
from testbench.solvers.ode.python_binding import jacobian_options
from testbench.solvers.ode.reference.reference import reference_for

MOST_WRITTEN_OUT = 6
"""Numbers of y0 or of args, in a line to paste."""


def candidates(case: OdeCase) -> tuple[list[Advisable], dict[str, str]]:
    """The likeliest first; and why each of the other methods does not suit the case."""
    stiff = reference_for(case).solved.stiff

    def promise(method: Method) -> tuple[bool, bool, float]:
        return method.adaptive, method.implicit == stiff, method.order or 6

    methods = sorted(METHODS.values(), key=promise, reverse=True)
    unsuitable = {x.name: why for x in methods if (why := objection(x, case))}
    suitable = (x for x in methods if x.name not in unsuitable)
    return [method_experiment(case, x, None, Setting(), Choices()) for x in suitable], unsuitable


def obstacle(case: OdeCase, target: float) -> str:
    """Why no run could be shown to meet the target; empty if one could."""
    reference = reference_for(case)
    if reference.error is None and case.too_dense and reference.solved.stiff:
        raise InputError(f"{case.name}: {reference.solved.solution.message}")
    if reference.error is None:
        return f"No error can be measured, for want of a reference. {reference.source}"
    least = max(reference.floor, reference.round_off(100)) / FLOOR_MARGIN
    if least < target and not reference.blind:
        return ""
    if reference.chaotic:
        cause = f"errors grow {reference.solved.amplification:.0e} times over the span"
        mend = "Shorten the span with until"
    else:
        cause, mend = f"the reference can vouch for {least:.0e} at best", "Give a larger target"
    return f"An error of {target:g} can't be confirmed, since {cause}. {mend}."


def stiffness(case: OdeCase) -> tuple[bool, str]:
    """It is stiff if stability, and not accuracy, sets most of an explicit method's many steps."""
    if not reference_for(case).solved.stiff:
        return False, "It is not stiff: stability does not force many steps on an explicit method."
    fastest = modes_of(case).fastest
    mode = f" Its fastest mode has a time scale of {1 / fastest:.2g}," if fastest else ""
    return True, (
        "It is stiff: stability, and not accuracy, sets the steps of an explicit method."
        + f"{mode} in a span of {case.duration:g}." * bool(mode)
    )


def keywords(setting: Setting) -> dict[str, float]:
    """As `tb.solve` takes them."""
    given = {"dt": setting.dt, "rtol": setting.tolerance, "atol": setting.atol}
    return {key: value for key, value in given.items() if value}


def call(function: str, *arguments: str, **named: Any) -> str:
    return f"{function}({', '.join([*arguments, *(f'{k}={v}' for k, v in named.items())])})"


def scipy_line(case: OdeCase, method: str, setting: Setting) -> str:
    """The call of `solve_ivp` that takes the same steps; empty if one call can't."""
    events = case.equations.events
    if case.complex_states or len(case.break_points) or any(event.resets for event in events):
        return ""
    named: dict[str, Any] = {"method": f'"{method.removeprefix("scipy:")}"', **keywords(setting)}
    told: Mapping[str, Any] = {"jac": "jac"} if METHODS[method].implicit else {}
    function = "f"
    if isinstance(case, FunctionCase):
        told = jacobian_options(case, METHODS[method])
        label, args = case.equations.fun.label, case.equations.args
        function = label if label == getattr(case.equations.fun.call, "__name__", "") else "f"
        named |= {"args": _written(tuple, args, "args")} if args else {}
    named |= {key: value if isinstance(value, int) else key for key, value in told.items()}
    named |= {"events": "events"} if events else {}
    named |= {} if case.t_eval is None else {"t_eval": "t_eval"}
    named |= {x: getattr(case, x) for x in ("first_step", "max_step") if getattr(case, x)}
    return call("solve_ivp", function, str(case.span), _written(list, case.initial, "y0"), **named)


def _written(kind: type, values: Any, name: str) -> str:
    """A few numbers as they are, and anything else by name."""
    if len(values) > MOST_WRITTEN_OUT or not all(isinstance(x, numbers.Real) for x in values):
        return name
    return str(kind(int(x) if isinstance(x, numbers.Integral) else float(x) for x in values))
