"""The catalogue lists the built-in methods, finds one by name, and says whether it suits a case."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from testbench.base.errors import InputError, suggest
from testbench.methods import tableaus
from testbench.methods.dop853 import DOP853
from testbench.methods.needs import unmet_requirement, why_no_mass_matrix
from testbench.methods.rules import Control, Method, Multistep, ScipySolver, Splitting, Taylor
from testbench.methods.tableau_file import load_tableau
from testbench.methods.user_rules import AdaptiveLoop, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.model import SCIPY_ATOL, SCIPY_RTOL
from testbench.problems.ode.schema import MAX_DENSE_STATES
from testbench.sentences import methods as method_sentences


def _verlet_composition(*outer: float) -> Splitting:
    """Return a symmetric composition of Verlet steps.

    The steps are the `outer` fractions of dt, a middle step for the rest, and `outer` in reverse.
    """
    drifts: Sequence[float] = [*outer, 1 - 2 * sum(outer), *reversed(outer)]
    return Splitting([(a + b) / 2 for a, b in pairwise([0, *drifts, 0])], [*drifts, 0])


_DEFAULT_CONTROL = Control()
_SCIPY_CONTROL = Control(upstream_tolerances=(SCIPY_RTOL, SCIPY_ATOL))
_TAYLOR_CONTROL = Control(min_rtol=1e-18)  # The Taylor method's sums are compensated.
_ODE45_CONTROL = Control(
    rtol=1e-3,
    atol=1e-6,
    upstream_tolerances=(1e-3, 1e-6),
    matlab=True,
    safety=0.8,
    max_step_factor=5,
    min_step_factor=0.1,
    stretch=1.1,
    min_steps=10,
    refine=4,
)
# These are the triple jump and solution A of Yoshida (1990).
_YOSHIDA4 = _verlet_composition(1 / (2 - 2 ** (1 / 3)))
_YOSHIDA6 = _verlet_composition(
    0.78451361047755726382, 0.23557321335935813368, -1.17767998417887100695
)
_AB2 = Multistep([1, 0], [3 / 2, -1 / 2], tableaus.RK4)
_ABM4 = Multistep(
    alpha=[1, 0, 0, 0],
    beta=[19 / 24, -5 / 24, 1 / 24, 0],
    gamma=9 / 24,
    predictor=[55 / 24, -59 / 24, 37 / 24, -9 / 24],
    starter=tableaus.RK4,
)
_BDF2 = Multistep([4 / 3, -1 / 3], [0, 0], tableaus.RADAU3, gamma=2 / 3)


def _scipy_method(name: str, order: int | None, implicit: bool = False) -> Method:
    summary = f"SciPy's solve_ivp method {name}"
    return Method(
        f"scipy:{name}", "scipy", order, ScipySolver(name, implicit), summary, _SCIPY_CONTROL
    )


# fmt: off
METHODS = {method.name: method for method in [
    Method("euler", "explicit", 1, tableaus.EULER, "forward Euler: moves with the old velocity"),
    Method("symplectic-euler", "symplectic", 1, Splitting([1], [1]),
           "semi-implicit Euler: moves with the new velocity"),
    Method("midpoint", "explicit", 2, tableaus.MIDPOINT, "the explicit midpoint rule"),
    Method("heun", "explicit", 2, tableaus.HEUN, "the explicit trapezoid rule, or improved Euler"),
    Method("ssprk3", "explicit", 3, tableaus.SSPRK3, "Shu and Osher's strong-stability method"),
    Method("rk4", "explicit", 4, tableaus.RK4, "the classical Runge–Kutta method"),
    Method("verlet", "symplectic", 2, _verlet_composition(), "velocity Verlet, or leapfrog"),
    Method("yoshida4", "symplectic", 4, _YOSHIDA4, "three Verlet steps"),
    Method("yoshida6", "symplectic", 6, _YOSHIDA6, "seven Verlet steps"),
    Method("ab2", "multistep", 2, _AB2, "Adams–Bashforth"),
    Method("abm4", "multistep", 4, _ABM4, "Adams–Bashforth–Moulton predictor and corrector"),
    Method("ode45", "adaptive", 5, tableaus.DOPRI5,
           "Dormand–Prince, following the rules of MATLAB's ode45", _ODE45_CONTROL),
    Method("bs3", "adaptive", 3, tableaus.BS3, "Bogacki–Shampine 3(2)",
           _DEFAULT_CONTROL),
    Method("dopri5", "adaptive", 5, tableaus.DOPRI5, "Dormand–Prince 5(4)",
           _DEFAULT_CONTROL),
    Method("tsit5", "adaptive", 5, tableaus.TSIT5, "Tsitouras 5(4)", _DEFAULT_CONTROL),
    Method("dop853", "adaptive", 8, DOP853, "Dormand–Prince 8(5,3)", _DEFAULT_CONTROL),
    Method("taylor", "adaptive", None, Taylor(),
           "Taylor series of the case's formulas, with the order from the tolerance",
           _TAYLOR_CONTROL),
    Method("backward-euler", "implicit", 1, tableaus.BACKWARD_EULER, "implicit Euler"),
    Method("trapezoid", "implicit", 2, tableaus.TRAPEZOID, "the trapezoid rule, or Crank–Nicolson"),
    Method("implicit-midpoint", "implicit", 2, tableaus.IMPLICIT_MIDPOINT,
           "the implicit midpoint rule; symplectic"),
    Method("gauss4", "implicit", 4, tableaus.GAUSS4, "two-stage Gauss–Legendre; symplectic"),
    Method("bdf2", "implicit", 2, _BDF2, "the two-step backward differentiation formula"),
    Method("radau5", "implicit", 5, tableaus.RADAU5, "Radau IIA, for stiff problems",
           _DEFAULT_CONTROL),
    _scipy_method("RK23", 3),
    _scipy_method("RK45", 5),
    _scipy_method("DOP853", 8),
    _scipy_method("Radau", 5, implicit=True),
    _scipy_method("BDF", None, implicit=True),
    _scipy_method("LSODA", None, implicit=True),
]}
# fmt: on
ALIASES = {"semi-implicit-euler": "symplectic-euler", "leapfrog": "verlet"}
_BY_SPELLING = {name.lower(): method for name, method in METHODS.items()} | {
    alias: METHODS[name] for alias, name in ALIASES.items()
}


def find_method(method: str | os.PathLike[str] | Method) -> Method:
    """Return the built-in method with this name, or load a user's tableau from this path."""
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


def default_method(case: OdeCase) -> Method:
    """Return the method that the case names, or else rk4 if it has a dt and dopri5 if not.

    For a DAE it is radau5.
    """
    ode_default = "dopri5" if case.dt is None else "rk4"
    try:
        return find_method(case.method or ("radau5" if case.dae else ode_default))
    except InputError as error:
        raise InputError(f"{case.name}: method: {error}") from None


def why_unsuitable(method: Method, case: OdeCase) -> str:
    """Return a clause that says why `method` does not suit `case`, or "" if it does suit."""
    rule = method.rule
    state_count = len(case.states)
    if case.dae and not rule.dae_family:
        return why_no_mass_matrix(method, case.index)
    if method.implicit and case.too_dense:
        return method_sentences.dense_jacobian_too_large(state_count, MAX_DENSE_STATES)
    if isinstance(rule, ScipySolver) and rule.solver == "LSODA" and case.large:
        bandwidth = case.equations.bandwidth
        banded_entries = state_count * min(3 * bandwidth, state_count)
        if banded_entries > MAX_DENSE_STATES**2:
            return method_sentences.band_too_wide(bandwidth)
    if isinstance(rule, Taylor) and not isinstance(case, FormulaCase):
        return method_sentences.needs_formulas()
    if isinstance(rule, StepFunction | AdaptiveLoop):
        return unmet_requirement(rule, case) or ""
    if isinstance(rule, Splitting):
        if not case.equations.velocity_of:
            return method_sentences.needs_positions_and_velocities()
        velocities = case.equations.velocities_in_forces
        is_composition = min(rule.drifts) < 0
        if velocities and is_composition:
            return method_sentences.composition_gains_no_order(velocities[0])
    return ""


def require_suitable(method: Method, case: OdeCase) -> None:
    """Refuse a method that does not suit the case, and say why."""
    if reason := why_unsuitable(method, case):
        others = "radau5, bdf2 or backward-euler" if case.dae else "rk4 or dopri5"
        raise InputError(f"{method.name} does not suit {case.name}: {reason}. Try {others}.")
