"""A user's stepper or SciPy solver as a `Method`, to stand wherever a built-in one can."""

import inspect
from typing import Any

from testbench.external.steppers.calling import Stepper, contained
from testbench.external.steppers.diagnosis import order_of
from testbench.external.steppers.loading import load_object
from testbench.external.steppers.probing import recognise, recover_tableau
from testbench.ode.methods.rules import Control, Method, ScipySolver, StepFunction


def is_scipy_solver(thing: object) -> bool:
    if not isinstance(thing, type):
        return False
    from scipy.integrate import OdeSolver

    return issubclass(thing, OdeSolver)


def user_method(given: Any) -> Method:
    name, thing = load_object(given)
    if is_scipy_solver(thing):
        implicit = any("jac" in inspect.signature(each.__init__).parameters for each in thing.mro())
        rule = ScipySolver(thing, implicit)
        return Method(name, "user", None, rule, "a subclass of SciPy's OdeSolver", Control())

    stepper = Stepper(name, thing)
    with contained():
        tableau = recover_tableau(stepper)
        known = None if tableau else recognise(stepper)
    order = order_of(tableau) if tableau else known.order if known else None
    return Method(name, "user", order or None, StepFunction(stepper, tableau), "a Python stepper")
