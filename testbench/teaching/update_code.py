"""One step of a method as a few lines of code, written from its coefficients."""

from collections.abc import Sequence
from fractions import Fraction

from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase

MAX_LISTED_STAGES = 4
"""The code of a method with more stages than this is abridged."""
MAX_INLINE_FORMULA_LENGTH = 40
"""An acceleration with more characters than this is shown as a call of `force`."""


def update_code(method: Method, case: OdeCase) -> str:
    """Return the code of one step, in the case's own names if it is one position and velocity."""
    rule = method.rule.coefficients
    assert rule
    if isinstance(rule, Multistep):
        return "\n".join(_multistep_lines(rule))
    x, v, force = _position_velocity_and_force(case)
    if isinstance(rule, Splitting):
        lines = _splitting_lines(rule, x, v, force or "force(t, x, v)")
    elif force and rule.a.tolist() == [[0]] and rule.weights[0] == 1:  # forward Euler
        lines = [f"a = {force}", f"{x} += dt*{v}  # the old {v}", f"{v} += dt*a"]
    elif force and rule.a.tolist() == [[1]] and rule.weights[0] == 1:  # backward Euler
        lines = [
            f"a = {force}",
            f"{v} += dt*a  # a at the new {x} and {v},",
            f"{x} += dt*{v}  # so solve all three",
        ]
    else:
        lines = _runge_kutta_lines(rule)
    return "\n".join(lines)


def _position_velocity_and_force(case: OdeCase) -> tuple[str, str, str | None]:
    """Return the names of a lone position and its velocity, and the acceleration's formula.

    Any other case gets the names x and v, and no formula.
    """
    if len(case.states) != 2 or not case.equations.velocity_of or "a" in case.states:
        return "x", "v", None
    position, velocity = next(iter(case.equations.velocity_of.items()))
    x, v = case.states[position], case.states[velocity]
    force = " ".join(case.file.derivatives.get(v, "").split())
    if not force or len(force) > MAX_INLINE_FORMULA_LENGTH:
        force = f"force(t, {x}, {v})"
    return x, v, force


def _splitting_lines(rule: Splitting, x: str, v: str, force: str) -> list[str]:
    lines = []
    for kick, drift in zip(rule.kicks, rule.drifts, strict=True):
        lines += [f"a = {force}", f"{v} += {_format_term(kick, 'dt')}*a"]
        if drift:
            lines.append(f"{x} += {_format_term(drift, 'dt')}*{v}  # the new {v}")
    if len(rule.kicks) > 2:
        return [*lines[:3], f"# and {len(rule.kicks) - 1} more kicks, with drifts between"]
    return lines


def _runge_kutta_lines(rule: Tableau) -> list[str]:
    stages = len(rule.weights)
    k = [f"k{stage + 1}" for stage in range(stages)]
    lines = ["# solve for the k together"] if rule.implicit else []
    for stage in range(min(stages, MAX_LISTED_STAGES)):
        time = f"t + {_format_term(rule.c[stage], 'dt')}" if rule.c[stage] else "t"
        increment = _format_increment(rule.a[stage, :stages].tolist(), k)
        state = f"y + {increment}" if increment else "y"
        lines.append(f"{k[stage]} = f({time}, {state})")
    if stages > MAX_LISTED_STAGES:
        return [*lines[:2], f"# and so on, to k{stages}", "y += dt*(a weighted mean of the k)"]
    return [*lines, f"y += {_format_increment(rule.weights, k)}"]


def _multistep_lines(rule: Multistep) -> list[str]:
    indices = ["n", *(f"n-{j}" for j in range(1, len(rule.alpha)))]
    past_states = _format_sum(rule.alpha, [f"y[{index}]" for index in indices])
    past_derivatives = [f"f[{index}]" for index in indices]
    lines = ["f[n] = f(t, y[n])"]
    if rule.predictor:
        lines.append(
            f"guess = {past_states} + {_format_increment(rule.predictor, past_derivatives)}"
        )
        lines.append("f[n+1] = f(t+dt, guess)")
    increment = _format_increment([rule.gamma, *rule.beta], ["f[n+1]", *past_derivatives])
    lines.append(f"y[n+1] = {past_states} + {increment}")
    if rule.implicit:
        lines.append("# solve this for y[n+1]")
    return lines


def _format_increment(weights: Sequence[float], names: Sequence[str]) -> str:
    """Return dt times a weighted sum, as in `dt*(k1/2 + k2/2)`, or "" if every weight is 0."""
    total = _format_sum(weights, names)
    if not total:
        return ""
    return f"dt*({total})" if " " in total or total.startswith("-") else f"dt*{total}"


def _format_sum(weights: Sequence[float], names: Sequence[str]) -> str:
    terms = [
        _format_term(weight, name) for weight, name in zip(weights, names, strict=True) if weight
    ]
    return " + ".join(terms).replace("+ -", "- ")


def _format_term(weight: float, name: str) -> str:
    """Return a weight times a name, as in `k1/6`, `2*k2/3` and `0.2113*k3`."""
    ratio = Fraction(weight).limit_denominator(100)
    if abs(ratio - weight) > 1e-14:
        return f"{weight:.4g}*{name}"
    factor = {1: "", -1: "-"}.get(ratio.numerator, f"{ratio.numerator}*")
    divisor = f"/{ratio.denominator}" if ratio.denominator > 1 else ""
    return f"{factor}{name}{divisor}"
