"""What a lesson's page is made of."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from testbench.methods.catalogue import METHODS, default_method
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.reporting.style import Style, styles_of
from testbench.teaching.page_data import PageModel, method_json
from testbench.teaching.presentation import pendulum_angles, presentation_of
from testbench.teaching.regions import stability_region
from testbench.teaching.update_code import update_code

EULER_METHODS = ("euler", "symplectic-euler", "backward-euler")
METHOD_TITLES = {
    "euler": "forward Euler",
    "symplectic-euler": "semi-implicit Euler",
    "backward-euler": "backward Euler",
    "midpoint": "explicit midpoint",
    "heun": "Heun",
    "ssprk3": "Shu–Osher RK3",
    "rk4": "RK4",
    "verlet": "Verlet",
    "yoshida4": "Yoshida 4",
    "yoshida6": "Yoshida 6",
    "ab2": "Adams–Bashforth 2",
    "abm4": "Adams–Bashforth–Moulton 4",
    "ode45": "MATLAB's ode45",
    "bs3": "Bogacki–Shampine 3",
    "dopri5": "Dormand–Prince 5",
    "tsit5": "Tsitouras 5",
    "dop853": "Dormand–Prince 8",
    "trapezoid": "trapezoid rule",
    "implicit-midpoint": "implicit midpoint",
    "gauss4": "Gauss–Legendre 4",
    "bdf2": "BDF2",
    "radau5": "Radau IIA",
    "taylor": "Taylor series",
}
NO_COEFFICIENTS = "a page steps a method from its coefficients, and this method has none"
"""Why a page can't offer such a method, worded to follow "is not offered:"."""


@dataclass(frozen=True)
class Slider:
    """A slider with its text box. The page's JavaScript reads these fields by name."""

    key: str
    """The name of the setting in a link."""
    label: str
    value: float
    """The initial value."""
    stops: list[float]
    """The slider's positions, in rising order."""
    allowed: tuple[float, float]
    """The least and the greatest value that may be typed, which is all that the page can run."""
    parameter: str | None = None
    """The parameter of the case that the slider sets, if any."""
    step: float | None = None
    """If given, the positions are this far apart, and `stops` has only the ends."""
    snaps: bool = False
    """Whether a typed value must be one of `stops` or, if there is a `step`, a whole number."""


@dataclass(frozen=True)
class Page:
    """One lesson, or the page of a user's case."""

    file: str
    title: str
    short_title: str
    """The title in the navigation of a narrow screen."""
    template: str
    """The name of the page's text in templates/."""
    script: str
    """The name of the page's behaviour in web/lessons/."""
    sliders: list[Slider]
    models: list[PageModel] = field(default_factory=list)
    methods: list[dict[str, object]] = field(default_factory=list)
    """The methods on offer, as `offer_methods` gives them."""
    initial_methods: list[str] = field(default_factory=list)
    """The methods that are ticked when the page opens."""
    allows_several_methods: bool = False
    data: dict[str, object] = field(default_factory=dict)
    """Whatever else the page's own template and script need, as JSON."""
    declined: dict[str, str] = field(
        default_factory=lambda: {
            name: NO_COEFFICIENTS for name, method in METHODS.items() if not page_can_step(method)
        }
    )
    """Why the page does not offer each method that a link may ask for."""


def page_can_step(method: Method) -> bool:
    """Return whether the method is given by coefficients, which is all that a page can run."""
    return method.compiled and method.rule.coefficients is not None


def method_title(method: str) -> str:
    """Return the name by which a textbook knows the method."""
    return METHOD_TITLES.get(method, method.replace("scipy:", "SciPy's "))


def offer_methods(
    methods: Sequence[Method], case: FormulaCase, with_regions: bool = False
) -> list[dict[str, object]]:
    """Return each method's coefficients, style, title, update code and stability region."""
    styles = _page_styles([method.name for method in methods], case)
    return [
        {
            **method_json(method, case),
            **asdict(styles[method.name]),
            "title": method_title(method.name),
            "code": update_code(method, case),
            "region": stability_region(method.rule.coefficients) if with_regions else [],
        }
        for method in methods
    ]


def _page_styles(names: list[str], case: FormulaCase) -> dict[str, Style]:
    """Return a style for each method, with no colour twice, since any may be shown together.

    The methods that are shown most, which are those of the handout, get the clearest colours.
    """
    styles = styles_of(names)
    foremost = styles_of(name for name in handout_method_names(case) if name in names)
    for name, style in foremost.items():
        for holder in [other for other in names if styles[other].colour == style.colour]:
            styles[holder] = replace(styles[holder], colour=styles[name].colour)
        styles[name] = style
    return styles


def handout_method_names(case: FormulaCase) -> list[str]:
    """Return the Euler methods, RK4 and the case's own method, which a handout compares."""
    return list(dict.fromkeys([*EULER_METHODS, "rk4", default_method(case).name]))


def stage_json(case: FormulaCase, playing_seconds: float) -> dict[str, object]:
    """Return how the page shows the case in motion, and how long the whole span takes to play."""
    presentation = presentation_of(case)
    return {
        "state": presentation.main_state,
        "planes": presentation.planes,
        "spring": presentation.is_spring,
        "angles": pendulum_angles(case),
        "seconds": playing_seconds,
    }


def round_numbers_between(low: float, high: float) -> list[float]:
    """Return numbers of two digits from `low` to `high`, twenty to a decade, in rising order."""
    mantissas = (10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 70, 80, 90)
    exponents = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)))
    values = (float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas)
    return [value for value in values if low <= value <= high]
