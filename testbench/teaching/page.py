"""What a page is made of."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.reporting.style import styles_of
from testbench.teaching.export import Model, method_data
from testbench.teaching.regions import region
from testbench.teaching.staging import angles_of, staging_of
from testbench.teaching.update_code import update_code

TITLES = {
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
NO_COEFFICIENTS = "a page steps a method from its coefficients, and this one is not given by any"


@dataclass(frozen=True)
class Slider:
    key: str
    """Its name in a link."""
    label: str
    value: float
    stops: list[float]
    """Its positions, in rising order."""
    allowed: tuple[float, float]
    """The least and the most that may be typed, which is all that the page can run."""
    parameter: str = ""
    """The parameter of the case that it sets, if any."""
    step: float | None = None
    """If given, the positions are this far apart, and `stops` has only the ends."""
    snaps: bool = False
    """Whether only the positions will do or, if it has a `step`, only whole numbers."""


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    tab: str
    """Its name where there is little room."""
    template: str
    """The name of its words in templates/."""
    script: str
    """The name of its behaviour in web/lessons/."""
    sliders: list[Slider]
    models: list[Model] = field(default_factory=list)
    methods: list[dict[str, Any]] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    several: bool = False
    """Whether more than one method can be chosen."""
    data: dict[str, Any] = field(default_factory=dict)
    declined: dict[str, str] = field(
        default_factory=lambda: {
            name: NO_COEFFICIENTS for name, method in METHODS.items() if not steppable(method)
        }
    )
    """Why it does not offer a method that a link may ask for."""


def steppable(method: Method) -> bool:
    return method.compiled and method.rule.coefficients is not None


def title_of(method: str) -> str:
    return TITLES.get(method, method.replace("scipy:", "SciPy's "))


def offered(
    methods: Sequence[Method], case: FormulaCase, regions: bool = False
) -> list[dict[str, Any]]:
    """Each method's coefficients, with its look and its code."""
    styles = styles_of(method.name for method in methods)
    return [
        {
            **method_data(method, case),
            **asdict(styles[method.name]),
            "title": title_of(method.name),
            "code": update_code(method, case),
            "region": region(method.rule.coefficients) if regions else [],
        }
        for method in methods
    ]


def stage(case: FormulaCase, seconds: float) -> dict[str, Any]:
    """`seconds` is how long the whole span takes to play."""
    return {**asdict(staging_of(case)), "angles": angles_of(case), "seconds": seconds}


def round_numbers(low: float, high: float) -> list[float]:
    """Twenty to a decade, between `low` and `high`."""
    leading = (10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 70, 80, 90)
    decades = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)))
    every = (float(f"{digits}e{decade}") for decade in decades for digits in leading)
    return [value for value in every if low <= value <= high]
