"""Formulas as typst maths.

Only what the parser accepted is printed, and a name, which holds only letters, digits and
underscores, goes in quotes unless it is one letter. So no text of a user's is ever typst markup.
"""

import math
import re
import unicodedata
from collections.abc import Collection
from enum import IntEnum, auto
from typing import NamedTuple

from testbench.base.errors import InputError
from testbench.expressions.graph import Expr, apply, nodes
from testbench.expressions.parser import NAME
from testbench.expressions.partials import PartialsParser
from testbench.results.records import Equation

MAX_SOURCE_LENGTH = 2000
"""A formula whose typst source has more characters than this is shown as plain text."""
_NO_SPACE = "#h(0pt);"
"""This separates two things without the space that typst puts beside a word."""
_RELATIONS = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "=", "!=": "!="}
_ENCLOSING_FUNCTIONS = {
    "sqrt": "sqrt({})",
    "cbrt": "root(3, {})",
    "abs": "abs({})",
    "floor": "floor({})",
    "ceil": "ceil({})",
}
GREEK = {
    unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"): letter
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
"""Greek letters by their names, such as ω for "omega" and Ω for "Omega"."""
GREEK |= {name.title(): letter.upper() for name, letter in GREEK.items()}


class _Precedence(IntEnum):
    """How tightly an expression binds, from the loosest to the tightest."""

    LOGIC = auto()
    COMPARISON = auto()
    SUM = auto()
    PRODUCT = auto()
    FRACTION = auto()
    POWER = auto()
    ATOM = auto()


class _SumKeepingParser(PartialsParser):
    """A parser that keeps a series as it was typed. The solver's writes it out term by term."""

    def series(self, args: list[Expr]) -> Expr:
        return apply("sum", *args) if len(args) == 4 else super().series(args)


class _Printed(NamedTuple):
    """An expression as typst source, with the precedence of its outermost operation."""

    source: str
    precedence: _Precedence = _Precedence.ATOM

    def operand(self, needed: _Precedence) -> str:
        """Return the source, in brackets if it binds less tightly than `needed`."""
        return self.source if self.precedence >= needed else f"({self.source})"


def typeset(equation: Equation, states: Collection[str]) -> str | None:
    """Return the equation as typst maths, or None if it is not a formula of a printable size."""
    right = _typeset_formula(equation.formula, states)
    if right is None:
        return None
    if equation.section == "event":
        return right
    if not re.fullmatch(NAME, equation.name):
        left = _typeset_formula(equation.name, states)
        return None if left is None else f"{left} = {right}"
    left = typeset_name(equation.name)
    left_sides = {
        "derivative": f"frac(dif{_NO_SPACE}{left}, dif t)",
        "initial": f"{left}{_NO_SPACE}(t_0)",
        "exact": f"{left}{_NO_SPACE}(t)",
    }
    return f"{left_sides.get(equation.section, left)} = {right}"


def typeset_name(name: str) -> str:
    """Return x₁ for `x1`, ω₀ for `omega_0`, vₓ for `vx`, and upright letters for a word."""
    if name.endswith("(t0)"):
        return f"{typeset_name(name.removesuffix('(t0)'))}{_NO_SPACE}(t_0)"
    match = re.fullmatch(r"([^_]+?)(?:_([^_]+)|([0-9]+|(?<=^[afgpquv])[xyz][0-9]*))", name)
    if match:
        base = match[1]
        subscript = match[2] or match[3]
        if len(GREEK.get(base, base)) == 1:
            return f"attach({_typeset_word(base)}, br: {_typeset_word(subscript)})"
    return _typeset_word(name)


def _typeset_word(word: str) -> str:
    word = GREEK.get(word, word)
    return word if re.fullmatch("[A-Za-zΑ-Ωα-ω]|[0-9]+", word) else f'upright("{word}")'


def _typeset_formula(formula: str, states: Collection[str]) -> str | None:
    """Return the formula as typst maths, or None if it does not parse or is too long."""
    try:
        root = _SumKeepingParser(formula, states).parse_all()
    except InputError:
        return None
    printed: dict[Expr, _Printed] = {}
    for node in nodes([root]):
        printed[node] = _print_node(node, [printed[arg] for arg in node.args])
        if len(printed[node].source) > MAX_SOURCE_LENGTH:
            return None
    return printed[root].source


def _print_node(node: Expr, args: list[_Printed]) -> _Printed:
    """Print one node of a graph, given its arguments as they were printed."""
    op = node.op
    if op == "number":
        return _print_number(node.value)
    if op == "symbol":
        return _Printed(typeset_name(node.name))
    first, last = args[0], args[-1]
    if op in ("+", "-"):
        follows_minus = op == "-" or last.source.startswith("-")
        right = last.operand(_Precedence.PRODUCT if follows_minus else _Precedence.SUM)
        return _Printed(f"{first.operand(_Precedence.SUM)} {op} {right}", _Precedence.SUM)
    if op == "negate":
        return _Printed(f"-{first.operand(_Precedence.PRODUCT)}", _Precedence.SUM)
    if op == "*":
        return _print_product(node, first, last)
    if op == "/":
        return _Printed(f"frac({first.source}, {last.source})", _Precedence.FRACTION)
    if op == "^":
        base = first.operand(_Precedence.ATOM)
        return _Printed(f"attach({base}, tr: {last.source})", _Precedence.POWER)
    if op in _RELATIONS:
        left, right = first.operand(_Precedence.SUM), last.operand(_Precedence.SUM)
        return _Printed(f"{left} {_RELATIONS[op]} {right}", _Precedence.COMPARISON)
    if op in ("and", "or"):
        left, right = first.operand(_Precedence.COMPARISON), last.operand(_Precedence.COMPARISON)
        return _Printed(f'{left} " {op} " {right}', _Precedence.LOGIC)
    if op == "not":
        return _Printed(f'"not " {first.operand(_Precedence.SUM)}', _Precedence.LOGIC)
    if op == "where":
        return _print_cases(node, *args)
    if op == "d":
        return _print_partial_derivative(node, first, last)
    if op == "sum":
        term, index, start, end = args
        limits = f"b: {index.source} = {start.source}, t: {end.source}"
        source = f"attach(sum, {limits}) {term.operand(_Precedence.PRODUCT)}"
        return _Printed(source, _Precedence.SUM)
    if op in _ENCLOSING_FUNCTIONS:
        precedence = _Precedence.POWER if op in ("sqrt", "cbrt") else _Precedence.ATOM
        return _Printed(_ENCLOSING_FUNCTIONS[op].format(first.source), precedence)
    return _Printed(f'op("{op}") ({" comma ".join(arg.source for arg in args)})')


def _print_cases(
    node: Expr, condition: _Printed, if_true: _Printed, if_false: _Printed
) -> _Printed:
    """Print a conditional as cases under a brace. A chain of conditionals shares one brace."""
    first_case = f'{if_true.source} quad & "if " {condition.source}'
    if node.args[2].op == "where":
        other_cases = if_false.source.removeprefix("cases(").removesuffix(")")
    else:
        other_cases = f'{if_false.source} quad & "otherwise"'
    return _Printed(f"cases({first_case}, {other_cases})", _Precedence.LOGIC)


def _print_partial_derivative(node: Expr, operand: _Printed, variable: _Printed) -> _Printed:
    """Print a field's derivative of any order as one fraction, and any other as ∂/∂x (…)."""
    variables = []
    while node.op == "d":
        node, variable_node = node.args
        variables.append(variable_node.name)
    if node.op != "symbol":
        source = f"frac(partial, partial {variable.source}) ({operand.source})"
        return _Printed(source, _Precedence.PRODUCT)

    def with_power(base: str, power: int) -> str:
        return base if power == 1 else f"attach({base}, tr: {power})"

    numerator = f"{with_power('partial', len(variables))} {typeset_name(node.name)}"
    denominator = " ".join(
        f"partial {with_power(name, variables.count(name))}" for name in sorted(set(variables))
    )
    return _Printed(f"frac({numerator}, {denominator})", _Precedence.FRACTION)


def _print_product(node: Expr, first: _Printed, second: _Printed) -> _Printed:
    """Print two factors side by side, with a dot where words or digits would run together."""
    # -a*b is read as (-a)*b, and needs no brackets.
    is_negated = first.source.startswith("-") and node.args[0].op in ("negate", "*")
    left = first.source if is_negated else first.operand(_Precedence.PRODUCT)
    right = second.operand(_Precedence.PRODUCT)
    meets_word = left.endswith('")') or right.startswith(("upright(", "attach(upright("))
    meets_number = re.match(r"(attach\()*[0-9]|frac", right)
    separator = "dot" if meets_word or meets_number else "thin"
    precedence = _Precedence.SUM if is_negated else _Precedence.PRODUCT
    return _Printed(f"{left} {separator} {right}", precedence)


def _print_number(value: float) -> _Printed:
    if value == math.pi:
        return _Printed("π")
    mantissa, _, exponent = repr(value).removesuffix(".0").partition("e")
    if not exponent:
        return _Printed("infinity" if mantissa == "inf" else mantissa)
    power = f"attach(10, tr: {int(exponent)})"
    if mantissa == "1":
        return _Printed(power, _Precedence.POWER)
    return _Printed(f"{mantissa} times {power}", _Precedence.PRODUCT)
