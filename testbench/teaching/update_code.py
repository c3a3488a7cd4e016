"""One step of a method as a few lines of code, written from its coefficients."""

from collections.abc import Sequence
from fractions import Fraction

from testbench.methods.rules import Method, Multistep, Splitting, Tableau
from testbench.problems.ode.case import OdeCase

MOST_STAGES = 4
LONGEST_FORMULA = 40


def update_code(method: Method, case: OdeCase) -> str:
    rule = method.rule.coefficients
    assert rule
    if isinstance(rule, Multistep):
        return "\n".join(_multistep(rule))
    x, v, force = _mechanics(case)
    if isinstance(rule, Splitting):
        lines = _splitting(rule, x, v, force or "force(t, x, v)")
    elif force and rule.a.tolist() == [[0]] and rule.weights[0] == 1:
        lines = [f"a = {force}", f"{x} += dt*{v}  # the old {v}", f"{v} += dt*a"]
    elif force and rule.a.tolist() == [[1]] and rule.weights[0] == 1:
        lines = [f"a = {force}", f"{v} += dt*a  # a at the new {x} and {v},"]
        lines.append(f"{x} += dt*{v}  # so solve all three")
    else:
        lines = _tableau(rule)
    return "\n".join(lines)


def _mechanics(case: OdeCase) -> tuple[str, str, str]:
    """The names of a lone position and its velocity, and the formula of its acceleration."""
    if len(case.states) != 2 or not case.equations.velocity_of or "a" in case.states:
        return "x", "v", ""
    x, v = (case.states[i] for i in next(iter(case.equations.velocity_of.items())))
    force = " ".join(case.file.derivatives.get(v, "").split())
    return x, v, force if 0 < len(force) <= LONGEST_FORMULA else f"force(t, {x}, {v})"


def _splitting(rule: Splitting, x: str, v: str, force: str) -> list[str]:
    lines = []
    for kick, drift in zip(rule.kicks, rule.drifts, strict=True):
        lines += [f"a = {force}", f"{v} += {_times(kick, 'dt')}*a"]
        lines += [f"{x} += {_times(drift, 'dt')}*{v}  # the new {v}"] * bool(drift)
    if len(rule.kicks) > 2:
        return [*lines[:3], f"# and {len(rule.kicks) - 1} more kicks, with drifts between"]
    return lines


def _tableau(rule: Tableau) -> list[str]:
    stages = len(rule.weights)
    k = [f"k{s + 1}" for s in range(stages)]
    lines = ["# solve for the k together"] * rule.implicit
    for s in range(min(stages, MOST_STAGES)):
        time = f"t + {_times(rule.c[s], 'dt')}" if rule.c[s] else "t"
        change = _step(rule.a[s, :stages].tolist(), k)
        lines.append(f"{k[s]} = f({time}, y{change and ' + '}{change})")
    if stages > MOST_STAGES:
        return [*lines[:2], f"# and so on, to k{stages}", "y += dt*(a weighted mean of the k)"]
    return [*lines, f"y += {_step(rule.weights, k)}"]


def _multistep(rule: Multistep) -> list[str]:
    back = ["n", *(f"n-{j}" for j in range(1, len(rule.alpha)))]
    states, slopes = _sum(rule.alpha, [f"y[{j}]" for j in back]), [f"f[{j}]" for j in back]
    lines = ["f[n] = f(t, y[n])"]
    if rule.predictor:
        lines += [f"guess = {states} + {_step(rule.predictor, slopes)}", "f[n+1] = f(t+dt, guess)"]
    lines.append(f"y[n+1] = {states} + {_step([rule.gamma, *rule.beta], ['f[n+1]', *slopes])}")
    return lines + ["# solve it for y[n+1]"] * rule.implicit


def _step(weights: Sequence[float], names: Sequence[str]) -> str:
    total = _sum(weights, names)
    return total and (f"dt*({total})" if " " in total or total[0] == "-" else f"dt*{total}")


def _sum(weights: Sequence[float], names: Sequence[str]) -> str:
    terms = [_times(weight, name) for weight, name in zip(weights, names, strict=True) if weight]
    return " + ".join(terms).replace("+ -", "- ")


def _times(weight: float, name: str) -> str:
    """As in `k1/6`, `2*k2/3` and `0.2113*k3`."""
    ratio = Fraction(weight).limit_denominator(100)
    if abs(ratio - weight) > 1e-14:
        return f"{weight:.4g}*{name}"
    top = {1: "", -1: "-"}.get(ratio.numerator, f"{ratio.numerator}*")
    return f"{top}{name}" + (f"/{ratio.denominator}" if ratio.denominator > 1 else "")
