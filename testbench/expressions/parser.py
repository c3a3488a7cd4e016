"""Text to expression graph. Only arithmetic has a grammar here, so nothing else can be run."""

import math
import re
from collections.abc import Collection
from functools import cache, reduce
from itertools import pairwise
from typing import NamedTuple, NoReturn

from testbench.base.errors import InputError, suggest
from testbench.expressions.graph import Expr, apply, nodes, number, substitute, symbol, symbols
from testbench.expressions.operations import COMPARISONS, FUNCTIONS, SHORTHANDS

MAX_LENGTH = 10_000
MAX_DEPTH = 100
MAX_NODES = 20_000

NAME = r"[^\W\d²³][^\W²³]*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{NAME})|(?P<mark>\*\*|[<>=!]=|\S)"
)
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">="}
_IF, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 10)
_BINDING = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(COMPARISONS, _COMPARE),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "^": _POWER,
}


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


def start_value(state: str) -> str:
    """The name of the symbol that `state(t0)` is read as."""
    return f"{state}(t0)"


def parse(text: str, states: Collection[str] = ()) -> Expr:
    """The formula as typed, its names still unresolved. For `states`, `y(t0)` is a symbol."""
    return Parser(text, states).whole()


@cache
def template(text: str) -> Expr:
    """One of our own formulas in the placeholders a, b and c."""
    return substitute(parse(text), {"pi": number(math.pi)})


def fill(text: str, *args: Expr) -> Expr:
    return substitute(template(text), dict(zip("abc", args, strict=False)))


class Parser:
    """Precedence climbing. Words such as `if` and `and` are keywords only between operands."""

    def __init__(self, text: str, states: Collection[str]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"is over {MAX_LENGTH:,} characters long. Split it into [definitions]."
            )
        self.text = text.replace("²", "^2").replace("³", "^3")
        self.states = states
        self.tokens = [
            _Token(found.lastgroup or "", _SPELLINGS.get(found[0], found[0]), found.start() + 1)
            for found in _TOKEN.finditer(self.text)
        ]
        self.tokens.append(_Token("end", "", len(self.text) + 1))
        self.position = self.depth = self.unrolled = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.refuse(f"Put '{text}' there.")

    def refuse(self, mend: str) -> NoReturn:
        token = self.next
        after_operand = self.position > 0 and (
            self.tokens[self.position - 1].kind != "mark"
            or self.tokens[self.position - 1].text == ")"
        )
        if after_operand and (token.kind in ("name", "number") or token.text == "("):
            mend = "Put an operator before it: products need *, as in 2*x."
        elif token.text == "," and self.tokens[self.position + 1].kind == "number":
            mend = "Write decimals with a point, not a comma."
        found = f"unexpected {token.text!r} at column {token.column}" if token.text else "it ends"
        shown = self.text if len(self.text) < 80 else self.text[:77] + "..."
        raise InputError(f"{shown!r} is not arithmetic: {found}. {mend}")

    def whole(self) -> Expr:
        result = self.expression()
        if self.next.kind != "end":
            self.refuse("Use only numbers, names, + - * / ^, comparisons and functions.")
        return result

    def expression(self, weakest: int = _IF) -> Expr:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"is nested over {MAX_DEPTH} deep. Split it into [definitions].")
        left = self.operand()
        while (binding := _BINDING.get(self.next.text, 0)) >= weakest:
            left = self.comparison(left) if binding == _COMPARE else self.binary(left, binding)
        self.depth -= 1
        return left

    def binary(self, left: Expr, binding: int) -> Expr:
        op = self.take().text
        if op == "if":
            condition = self.expression(_OR)
            self.expect("else")
            return apply("where", condition, left, self.expression())
        right = self.expression(_SIGN if op == "^" else binding + 1)
        return apply("mod" if op == "%" else op, left, right)

    def comparison(self, left: Expr) -> Expr:
        """`a < b < c` means `a < b and b < c`."""
        ops, sides = [], [left]
        while self.next.text in COMPARISONS:
            ops.append(self.take().text)
            sides.append(self.expression(_SUM))
        tests = [apply(op, *pair) for op, pair in zip(ops, pairwise(sides), strict=True)]
        return reduce(lambda a, b: apply("and", a, b), tests)

    def operand(self) -> Expr:
        if self.accept("-"):
            return apply("negate", self.expression(_SIGN))
        if self.accept("+"):
            return self.expression(_SIGN)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self.next.kind == "number":
            return number(float(self.take().text))
        if self.next.kind != "name":
            self.refuse("Put a number, a name or '(' there.")
        name = self.take().text
        if name == "not" and (self.next.kind in ("name", "number") or self.next.text == "("):
            return apply("not", self.expression(_NOT))
        return self.call(name) if self.accept("(") else symbol(name)

    def call(self, name: str) -> Expr:
        known = [*FUNCTIONS, *SHORTHANDS, "piecewise", "sum"]
        if name not in known and name not in self.states:
            raise InputError(
                f"unknown function '{name}'. If it is a product, write {name}*(...). "
                + suggest(name, known)
            )
        args = [self.expression()]
        while self.accept(","):
            args.append(self.expression())
        self.expect(")")
        if name in self.states and args == [symbol("t0")]:
            return symbol(start_value(name))
        if name not in known:
            raise InputError(f"'{name}' is a state. Write {name}, or {name}(t0) in [exact].")
        if name == "sum":
            return self.series(args)
        return _piecewise(args) if name == "piecewise" else _function(name, args)

    def series(self, args: list[Expr]) -> Expr:
        """`sum(term, n, first, last)`, written out."""
        if [arg.op for arg in args[1:]] != ["symbol", "number", "number"] or any(
            not arg.value.is_integer() for arg in args[2:]
        ):
            raise InputError("write a series as sum(term, n, 0, 20), with whole numbers as limits.")
        term, index, first, last = args
        self.unrolled += len(nodes([term])) * max(0, int(last.value - first.value) + 1)
        if self.unrolled > MAX_NODES:
            raise InputError(f"the series has over {MAX_NODES:,} operations. Use fewer terms.")
        counts = range(int(first.value), int(last.value) + 1)
        terms = [substitute(term, {index.name: number(n)}) for n in counts]
        return reduce(lambda a, b: apply("+", a, b), terms or [number(0)])


def _piecewise(args: list[Expr]) -> Expr:
    if len(args) < 3 or len(args) % 2 == 0:
        raise InputError("write piecewise(condition, value, ..., value otherwise).")
    result = args[-1]
    for i in range(len(args) - 3, -1, -2):
        result = apply("where", args[i], args[i + 1], result)
    return result


def _function(name: str, args: list[Expr]) -> Expr:
    if name in ("min", "max", "hypot") and len(args) > 2:
        return reduce(lambda a, b: apply(name, a, b), args)
    shorthand = SHORTHANDS.get(name)
    arity = len(symbols([template(shorthand)])) if shorthand else FUNCTIONS[name].arity
    if len(args) != arity:
        raise InputError(f"{name}() takes {arity} argument(s), not {len(args)}.")
    return fill(shorthand, *args) if shorthand else apply(name, *args)
