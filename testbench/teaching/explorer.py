"""The live page for any ODE case."""

import math

from testbench.experiments.ode.choice import methods_for
from testbench.experiments.ode.linear import modes_of
from testbench.methods.catalogue import METHODS, default_method, why_unsuitable
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.settings import DEFAULT_STEPS
from testbench.teaching.page import (
    NO_COEFFICIENTS,
    Page,
    Slider,
    method_title,
    offer_methods,
    page_can_step,
    round_numbers_between,
    stage_json,
)
from testbench.teaching.page_data import (
    MAX_STATES_FOR_JACOBIAN,
    max_slider_steps,
    min_typed_dt,
    page_model,
)
from testbench.teaching.presentation import axis_label, real_time_seconds

MAX_PARAMETER_SLIDERS = 12
"""Only this many of a case's parameters get a slider."""
DEFAULT_PLAYING_SECONDS = 12
"""A span that is not played at its true speed takes this long."""
RESERVED_LINK_KEYS = ("dt", "methods", "state")
"""The page's own settings in a link. A parameter with one of these names gets a prefix."""


def explorer_page(case: FormulaCase) -> Page:
    """Return a page with sliders for dt and the parameters, and every method that it can run."""
    methods = page_methods(case)
    offered_names = [method.name for method in methods]
    own = default_method(case)
    declined = {
        method.name: reason
        for method in [*METHODS.values(), own]
        if method.name not in offered_names and (reason := _reason_to_decline(method, case))
    }
    parameters = list(case.parameters)[:MAX_PARAMETER_SLIDERS]
    second_method = own.name if own.name in offered_names else "rk4"
    return Page(
        file="index.html",
        title=case.title,
        short_title=case.name,
        template="case",
        script="explorer",
        sliders=[_dt_slider(case), *(_parameter_slider(case, name) for name in parameters)],
        models=[page_model(case)],
        methods=offer_methods(
            methods, case, with_regions=len(case.states) <= MAX_STATES_FOR_JACOBIAN
        ),
        initial_methods=list(dict.fromkeys(["euler", second_method])),
        allows_several_methods=True,
        data={
            "stage": stage_json(case, real_time_seconds(case) or DEFAULT_PLAYING_SECONDS),
            "description": case.description,
            "describesOwnValues": not case.changes,
            "equations": list(case.file.derivatives.items()),
            "definitions": list(case.file.definitions.items()),
            "jacobians": _frozen_jacobians(case),
            "ownDt": case.dt,
            "ownMethod": {"title": method_title(own.name), "whyDeclined": declined.get(own.name)},
        },
        declined=declined,
    )


def page_methods(case: FormulaCase) -> list[Method]:
    """Return the fixed-step methods that suit the case, and its own if that can fix its step."""
    suitable = methods_for(case, [*METHODS.values(), default_method(case)])
    return [method for method in suitable if not _reason_to_decline(method, case)]


def _reason_to_decline(method: Method, case: FormulaCase) -> str | None:
    """Return why a page can't offer the method, as a clause after its name, or None if it can."""
    if not page_can_step(method):
        return NO_COEFFICIENTS
    if method.adaptive and method.fingerprint != default_method(case).fingerprint:
        return "the method chooses its own steps, and this page is about the choice of dt"
    if method.implicit and len(case.states) > MAX_STATES_FOR_JACOBIAN:
        return (
            f"an implicit method is too slow for a page with over {MAX_STATES_FOR_JACOBIAN} states"
        )
    return why_unsuitable(method, case) or None


def starting_dt(case: FormulaCase) -> float:
    """Return the case's own step, or a larger one if that makes too long a run for a page."""
    dt = case.dt or round_numbers_between(case.duration / DEFAULT_STEPS, case.duration)[0]
    shortest = case.duration / max_slider_steps(case)
    if dt < shortest:
        dt = round_numbers_between(shortest, case.duration)[0]
    return min(dt, case.max_step or dt)


def _frozen_jacobians(case: FormulaCase) -> list[list[list[float]]] | None:
    """Return the Jacobians that the handout's limits come from, or None if a page judges none.

    A limit depends on where the path is sampled, so the page would otherwise give another.
    """
    if len(case.states) > MAX_STATES_FOR_JACOBIAN:
        return None
    # Those of `modes_of` are for the direction of the run, and a page takes them for rising t.
    direction = math.copysign(1, case.span[1] - case.span[0])
    return list((direction * modes_of(case).jacobians).tolist())


def _dt_slider(case: FormulaCase) -> Slider:
    """Return a logarithmic slider round the starting step. A wider range may be typed."""
    dt = starting_dt(case)
    shortest = min(dt, max(case.duration / max_slider_steps(case), dt / 100))
    longest = max(dt, min(case.duration / 10, case.max_step or case.duration))
    stops = sorted({dt, *round_numbers_between(shortest, longest)})
    max_typed_dt = min(case.max_step or math.inf, case.duration)
    allowed = [*stops, *round_numbers_between(min_typed_dt(case), max_typed_dt)]
    unit = case.file.units.get("t")
    return Slider("dt", f"dt ({unit})" if unit else "dt", dt, stops, (min(allowed), max(allowed)))


def _parameter_slider(case: FormulaCase, name: str) -> Slider:
    """Return a slider from 5% to 200% of the parameter's value, or from −1 to 1 if that is 0."""
    value = case.parameters[name]
    if value:
        others = [value * i / 20 for i in range(1, 41) if i != 20]
    else:
        others = [i / 20 - 1 for i in range(41) if i != 20]
    stops = sorted({value, *(float(f"{other:.3g}") for other in others)})
    key = f"set.{name}" if name in RESERVED_LINK_KEYS else name
    return Slider(key, axis_label(case, name), value, stops, (-math.inf, math.inf), parameter=name)
