"""The live page for any ODE case."""

import math

from testbench.experiments.ode.choice import methods_for
from testbench.methods.catalogue import METHODS, objection, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.teaching.export import SMALL, least_dt, model_of, most_steps
from testbench.teaching.page import (
    NO_COEFFICIENTS,
    Page,
    Slider,
    offered,
    round_numbers,
    stage,
    steppable,
    title_of,
)
from testbench.teaching.staging import label, real_seconds

MOST_PARAMETERS = 12
PAGE_KEYS = ("dt", "methods", "state")


def explorer(case: FormulaCase) -> Page:
    methods = page_methods(case)
    names = [method.name for method in methods]
    own, dt = own_method(case).name, starting_dt(case)
    shortest = max(case.duration / most_steps(case), dt / 100)
    longest = max(dt, min(case.duration / 10, case.max_step or case.duration))
    unit = case.file.units.get("t")
    stops = sorted({dt, *round_numbers(min(shortest, dt), longest)})
    typed = [*stops, *round_numbers(least_dt(case), min(case.max_step or math.inf, case.duration))]
    sliders = [Slider("dt", f"dt ({unit})" if unit else "dt", dt, stops, (min(typed), max(typed)))]
    sliders += [_parameter(case, name) for name in list(case.parameters)[:MOST_PARAMETERS]]
    every = [*METHODS.values(), own_method(case)]
    declined = {each.name: _why_not(each, case) for each in every if each.name not in names}
    return Page(
        "index.html",
        case.title,
        case.name,
        "case",
        "explorer",
        sliders,
        [model_of(case)],
        offered(methods, case, regions=len(case.states) <= SMALL),
        chosen=list(dict.fromkeys(["euler", own if own in names else "rk4"])),
        several=True,
        data={
            "stage": stage(case, real_seconds(case) or 12),
            "description": case.description,
            "equations": list(case.file.derivatives.items()),
            "definitions": list(case.file.definitions.items()),
            "ownDt": case.dt,
            "ownMethod": [title_of(own), declined.get(own)],
        },
        declined=declined,
    )


def page_methods(case: FormulaCase) -> list[Method]:
    """Those of fixed step that suit the case, and its own if that can take fixed steps."""
    every = methods_for(case, [*METHODS.values(), own_method(case)])
    return [method for method in every if not _why_not(method, case)]


def _why_not(method: Method, case: FormulaCase) -> str:
    if not steppable(method):
        return NO_COEFFICIENTS
    if method.adaptive and method.fingerprint != own_method(case).fingerprint:
        return "it chooses its own steps, and this page is about the choice of dt"
    if method.implicit and len(case.states) > SMALL:
        return f"it is implicit, which is too slow for a page with over {SMALL} states"
    return objection(method, case)


def starting_dt(case: FormulaCase) -> float:
    """The case's own step, unless that makes too long a run for a page."""
    shortest = case.duration / most_steps(case)
    dt = case.dt or round_numbers(case.duration / DEFAULT_STEPS, case.duration)[0]
    dt = dt if dt >= shortest else round_numbers(shortest, case.duration)[0]
    return min(dt, case.max_step or dt)


def _parameter(case: FormulaCase, name: str) -> Slider:
    value = case.parameters[name]
    around = (value * i / 20 if value else i / 20 - 1 for i in range(bool(value), 41) if i != 20)
    stops = sorted({value, *(float(f"{each:.3g}") for each in around)})
    key = f"set.{name}" if name in PAGE_KEYS else name
    return Slider(key, label(case, name), value, stops, (-math.inf, math.inf), name)
