"""The live page for any ODE case."""

from testbench.adapters.ode.choice import methods_for
from testbench.methods.catalogue import METHODS, objection, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.teaching.export import SMALL, model_of, most_steps
from testbench.teaching.page import Page, Slider, offered, round_numbers, stage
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
    sliders = [Slider("dt", f"dt ({unit})" if unit else "dt", dt, stops)]
    sliders += [_parameter(case, name) for name in list(case.parameters)[:MOST_PARAMETERS]]
    return Page(
        "index.html",
        case.title,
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
        },
    )


def page_methods(case: FormulaCase) -> list[Method]:
    """Those of fixed step that suit the case, and its own if that can take fixed steps."""
    own = own_method(case)
    usual = [method for method in METHODS.values() if not method.adaptive]
    return [
        method
        for method in methods_for(case, [*usual, own])
        if method.compiled
        and not objection(method, case)
        and (len(case.states) <= SMALL or not method.implicit)
    ]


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
    return Slider(key, label(case, name), value, stops, parameter=name)
