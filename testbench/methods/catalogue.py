"""The built-in methods, finding one by name, and whether it suits a case."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from testbench.base.errors import InputError, suggest
from testbench.methods import tableaus
from testbench.methods.dop853 import DOP853
from testbench.methods.needs import unmet
from testbench.methods.rules import (
    AdaptiveLoop,
    Control,
    Method,
    Multistep,
    ScipySolver,
    Splitting,
    StepFunction,
    Taylor,
)
from testbench.methods.tableau_file import load_tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.model import SCIPY_ATOL, SCIPY_RTOL
from testbench.problems.ode.schema import MAX_DENSE


def _composition(*outer: float) -> Splitting:
    """Verlet steps of these fractions of dt, a middle one for the rest, and these again."""
    drifts: Sequence[float] = [*outer, 1 - 2 * sum(outer), *reversed(outer)]
    return Splitting([(a + b) / 2 for a, b in pairwise([0, *drifts, 0])], [*drifts, 0])


_ADAPTIVE = Control()
_SOLVE_IVP = Control(namesake=(SCIPY_RTOL, SCIPY_ATOL))
_SERIES = Control(least_rtol=1e-18)  # its sums are compensated
_ODE45 = Control(
    rtol=1e-3,
    atol=1e-6,
    namesake=(1e-3, 1e-6),
    matlab=True,
    safety=0.8,
    most_growth=5,
    most_shrinkage=0.1,
    stretch=1.1,
    fewest_steps=10,
    refine=4,
)
# Yoshida (1990): the triple jump, and his solution A.
_YOSHIDA4 = _composition(1 / (2 - 2 ** (1 / 3)))
_YOSHIDA6 = _composition(0.78451361047755726382, 0.23557321335935813368, -1.17767998417887100695)
_AB2 = Multistep([1, 0], [3 / 2, -1 / 2], tableaus.RK4)
_ABM4 = Multistep(
    alpha=[1, 0, 0, 0],
    beta=[19 / 24, -5 / 24, 1 / 24, 0],
    gamma=9 / 24,
    predictor=[55 / 24, -59 / 24, 37 / 24, -9 / 24],
    starter=tableaus.RK4,
)
_BDF2 = Multistep([4 / 3, -1 / 3], [0, 0], tableaus.RADAU3, gamma=2 / 3)


def _scipy(name: str, order: int | None, implicit: bool = False) -> Method:
    summary = f"SciPy's solve_ivp method {name}"
    return Method(f"scipy:{name}", "scipy", order, ScipySolver(name, implicit), summary, _SOLVE_IVP)


# fmt: off
METHODS = {method.name: method for method in [
    Method("euler", "explicit", 1, tableaus.EULER, "forward Euler: moves with the old velocity"),
    Method("symplectic-euler", "symplectic", 1, Splitting([1], [1]),
           "semi-implicit Euler: moves with the new velocity"),
    Method("midpoint", "explicit", 2, tableaus.MIDPOINT, "the explicit midpoint rule"),
    Method("heun", "explicit", 2, tableaus.HEUN, "the explicit trapezoid rule, or improved Euler"),
    Method("ssprk3", "explicit", 3, tableaus.SSPRK3, "Shu and Osher's strong-stability method"),
    Method("rk4", "explicit", 4, tableaus.RK4, "the classical Runge–Kutta method"),
    Method("verlet", "symplectic", 2, _composition(), "velocity Verlet, or leapfrog"),
    Method("yoshida4", "symplectic", 4, _YOSHIDA4, "three Verlet steps"),
    Method("yoshida6", "symplectic", 6, _YOSHIDA6, "seven Verlet steps"),
    Method("ab2", "multistep", 2, _AB2, "Adams–Bashforth"),
    Method("abm4", "multistep", 4, _ABM4, "Adams–Bashforth–Moulton predictor and corrector"),
    Method("ode45", "adaptive", 5, tableaus.DOPRI5,
           "Dormand–Prince, following the rules of MATLAB's ode45", _ODE45),
    Method("bs3", "adaptive", 3, tableaus.BS3, "Bogacki–Shampine 3(2)", _ADAPTIVE),
    Method("dopri5", "adaptive", 5, tableaus.DOPRI5, "Dormand–Prince 5(4)", _ADAPTIVE),
    Method("tsit5", "adaptive", 5, tableaus.TSIT5, "Tsitouras 5(4)", _ADAPTIVE),
    Method("dop853", "adaptive", 8, DOP853, "Dormand–Prince 8(5,3)", _ADAPTIVE),
    Method("taylor", "adaptive", None, Taylor(),
           "Taylor series of the case's formulas, with the order from the tolerance", _SERIES),
    Method("backward-euler", "implicit", 1, tableaus.BACKWARD_EULER, "implicit Euler"),
    Method("trapezoid", "implicit", 2, tableaus.TRAPEZOID, "the trapezoid rule, or Crank–Nicolson"),
    Method("implicit-midpoint", "implicit", 2, tableaus.IMPLICIT_MIDPOINT,
           "the implicit midpoint rule; symplectic"),
    Method("gauss4", "implicit", 4, tableaus.GAUSS4, "two-stage Gauss–Legendre; symplectic"),
    Method("bdf2", "implicit", 2, _BDF2, "the two-step backward differentiation formula"),
    Method("radau5", "implicit", 5, tableaus.RADAU5, "Radau IIA, for stiff problems", _ADAPTIVE),
    _scipy("RK23", 3),
    _scipy("RK45", 5),
    _scipy("DOP853", 8),
    _scipy("Radau", 5, implicit=True),
    _scipy("BDF", None, implicit=True),
    _scipy("LSODA", None, implicit=True),
]}
# fmt: on
ALIASES = {"semi-implicit-euler": "symplectic-euler", "leapfrog": "verlet"}
_BY_SPELLING = {name.lower(): method for name, method in METHODS.items()} | {
    alias: METHODS[name] for alias, name in ALIASES.items()
}


def find_method(method: str | os.PathLike[str] | Method) -> Method:
    """A built-in method by name, or a user's tableau by its path."""
    if isinstance(method, Method):
        return method
    name = os.fspath(method)
    if name.lower() in _BY_SPELLING:
        return _BY_SPELLING[name.lower()]
    if name.lower().endswith(".toml") or os.path.isfile(name):  # noqa: PTH113
        return load_tableau(Path(name))
    raise InputError(
        f"unknown method '{name}'. {suggest(name, [*METHODS, *ALIASES])} "
        "A method is a built-in name (see `testbench list`), a tableau's path or FILE.py:NAME."
    )


def own_method(case: OdeCase) -> Method:
    try:
        return find_method(case.method or ("dopri5" if case.dt is None else "rk4"))
    except InputError as error:
        raise InputError(f"{case.name}: method: {error}") from None


def objection(method: Method, case: OdeCase) -> str:
    """Why `method` does not suit `case`; empty if it does."""
    if method.implicit and case.too_dense:
        count = len(case.states)
        return (
            f"a dense Jacobian of {count:,} states is over the limit of {MAX_DENSE:,}, and would "
            f"take {8e-9 * count**2:.2g} GB. Give the case its sparsity, as jac_sparsity or as "
            "lband and uband"
        )
    if getattr(method.rule, "solver", None) == "LSODA" and case.large:
        width = case.equations.bandwidth
        if len(case.states) * min(3 * width, len(case.states)) > MAX_DENSE**2:
            return f"it takes no sparse Jacobian, and this one's band is {width:,} wide"
    if isinstance(method.rule, Taylor) and not isinstance(case, FormulaCase):
        return "it expands the formulas of a case file, and can't see inside a Python function"
    if isinstance(method.rule, StepFunction | AdaptiveLoop):
        return unmet(method.rule, case)
    if not isinstance(method.rule, Splitting):
        return ""
    if not case.equations.velocity_of:
        return (
            "it needs positions with their velocities, and no state's derivative is another state"
        )
    velocities = case.equations.velocities_in_forces
    if velocities and min(method.rule.drifts) < 0:
        return (
            f"the forces depend on {velocities[0]}, so its Verlet steps are not symmetric and "
            "composing them gains no order"
        )
    return ""


def require_suitable(method: Method, case: OdeCase) -> None:
    if reason := objection(method, case):
        raise InputError(f"{method.name} does not suit {case.name}: {reason}. Try rk4 or dopri5.")
