"""Formulas as typst maths.

Only what the parser accepted is printed, and a name, which holds only letters, digits and
underscores, goes in quotes unless it is one letter. So no text of a user's is ever typst markup.
"""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from testbench.base.errors import InputError
from testbench.expressions.graph import Expr, apply, nodes
from testbench.expressions.parser import NAME
from testbench.expressions.partials import PartialsParser
from testbench.results.records import Equation

MAX_LENGTH = 2000
_LOGIC, _COMPARE, _SUM, _PRODUCT, _FRACTION, _POWER, _ATOM = range(7)
_TIGHT = "#h(0pt);"
"""Parts two things without the space that typst puts beside a word."""
_RELATIONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "=", "!=": "!="}
_BRACKETS = {"sqrt": "sqrt({})", "cbrt": "root(3, {})", "abs": "abs({})"}
_BRACKETS |= {"floor": "floor({})", "ceil": "ceil({})"}
GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
GREEK |= {name.title(): letter.upper() for name, letter in GREEK.items()}


class _KeepingSums(PartialsParser):
    """Leaves a series as it was typed, where the solver's parser writes it out term by term."""

    def series(self, args: list[Expr]) -> Expr:
        return apply("sum", *args) if len(args) == 4 else super().series(args)


class _Printed(NamedTuple):
    source: str
    binding: int = _ATOM

    def within(self, weakest: int) -> str:
        """In brackets, if it binds less tightly than `weakest`."""
        return self.source if self.binding >= weakest else f"({self.source})"


def typeset(equation: Equation, states: Collection[str]) -> str | None:
    """The equation as typst maths, or None if it is not a formula of a printable size."""
    right = _formula(equation.formula, states)
    if right is None:
        return None
    if equation.section == "event":
        return right
    if not re.fullmatch(NAME, equation.name):
        left = _formula(equation.name, states)
        return left and f"{left} = {right}"
    left = name(equation.name)
    forms = {
        "derivative": f"frac(dif{_TIGHT}{left}, dif t)",
        "initial": f"{left}{_TIGHT}(t_0)",
        "exact": f"{left}{_TIGHT}(t)",
    }
    return f"{forms.get(equation.section, left)} = {right}"


def name(text: str) -> str:
    """As in x₁ for `x1`, ω₀ for `omega_0`, vₓ for `vx`, and upright letters for a word."""
    if text.endswith("(t0)"):
        return f"{name(text[:-4])}{_TIGHT}(t_0)"
    parts = re.fullmatch(r"([^_]+?)(?:_([^_]+)|([0-9]+|(?<=^[afgpquv])[xyz][0-9]*))", text)
    if parts and len(GREEK.get(parts[1], parts[1])) == 1:
        return f"attach({_word(parts[1])}, br: {_word(parts[2] or parts[3])})"
    return _word(text)


def _word(text: str) -> str:
    text = GREEK.get(text, text)
    return text if re.fullmatch("[A-Za-zΑ-Ωα-ω]|[0-9]+", text) else f'upright("{text}")'


def _formula(text: str, states: Collection[str]) -> str | None:
    try:
        root = _KeepingSums(text, states).whole()
    except InputError:
        return None
    printed: dict[Expr, _Printed] = {}
    for node in nodes([root]):
        printed[node] = _node(node, [printed[arg] for arg in node.args])
        if len(printed[node].source) > MAX_LENGTH:
            return None
    return printed[root].source


def _node(node: Expr, args: list[_Printed]) -> _Printed:
    op = node.op
    if op == "number":
        return _number(node.value)
    if op == "symbol":
        return _Printed(name(node.name))
    a, b = args[0], args[-1]
    if op in ("+", "-"):
        bracket = b.source.startswith("-") or op == "-"
        return _Printed(f"{a.within(_SUM)} {op} {b.within(_PRODUCT if bracket else _SUM)}", _SUM)
    if op == "negate":
        return _Printed(f"-{_factor(a)}", _SUM)
    if op == "*":
        return _product(node, a, b)
    if op == "/":
        return _Printed(f"frac({a.source}, {b.source})", _FRACTION)
    if op == "^":
        return _Printed(f"attach({a.within(_ATOM)}, tr: {b.source})", _POWER)
    if op in _RELATIONS:
        return _Printed(f"{a.within(_SUM)} {_RELATIONS[op]} {b.within(_SUM)}", _COMPARE)
    if op in ("and", "or"):
        return _Printed(f'{a.within(_COMPARE)} " {op} " {b.within(_COMPARE)}', _LOGIC)
    if op == "not":
        return _Printed(f'"not " {a.within(_SUM)}', _LOGIC)
    if op == "where":
        first = f'{args[1].source} quad & "if " {a.source}'
        chained = node.args[2].op == "where"
        rest = b.source[len("cases(") : -1] if chained else f'{b.source} quad & "otherwise"'
        return _Printed(f"cases({first}, {rest})", _LOGIC)
    if op == "d":
        return _partial(node, a, b)
    if op == "sum":
        limits = f"b: {args[1].source} = {args[2].source}, t: {b.source}"
        return _Printed(f"attach(sum, {limits}) {_factor(a)}", _SUM)
    if op in _BRACKETS:
        return _Printed(_BRACKETS[op].format(a.source), _POWER if op.endswith("rt") else _ATOM)
    return _Printed(f'op("{op}") ({" comma ".join(arg.source for arg in args)})', _ATOM)


def _partial(node: Expr, inner: _Printed, by: _Printed) -> _Printed:
    """A field's is one fraction, however high. That of anything else has it in brackets."""
    variables = []
    while node.op == "d":
        node, variable = node.args
        variables.append(variable.name)
    if node.op != "symbol":
        return _Printed(f"frac(partial, partial {by.source}) ({inner.source})", _PRODUCT)

    def raised(base: str, power: int) -> str:
        return base if power == 1 else f"attach({base}, tr: {power})"

    below = " ".join(f"partial {raised(x, variables.count(x))}" for x in sorted({*variables}))
    above = f"{raised('partial', len(variables))} {name(node.name)}"
    return _Printed(f"frac({above}, {below})", _FRACTION)


def _factor(printed: _Printed) -> str:
    return printed.within(_PRODUCT)


def _product(node: Expr, a: _Printed, b: _Printed) -> _Printed:
    # -a*b is read as (-a)*b, and needs no brackets.
    signed = a.source.startswith("-") and node.args[0].op in ("negate", "*")
    left, right = a.source if signed else _factor(a), _factor(b)
    words = left.endswith('")') or right.startswith(("upright(", "attach(upright("))
    figures = re.match(r"(attach\()*[0-9]|frac", right)
    sign = "dot" if words or figures else "thin"
    return _Printed(f"{left} {sign} {right}", _SUM if signed else _PRODUCT)


def _number(value: float) -> _Printed:
    if value == 3.141592653589793:
        return _Printed("π")
    mantissa, _, exponent = repr(value).removesuffix(".0").partition("e")
    if not exponent:
        return _Printed(mantissa if mantissa != "inf" else "infinity")
    power = f"attach(10, tr: {int(exponent)})"
    return (
        _Printed(power, _POWER)
        if mantissa == "1"
        else _Printed(f"{mantissa} times {power}", _PRODUCT)
    )
