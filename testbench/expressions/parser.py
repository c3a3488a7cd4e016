"""The parser turns text into a graph. Its grammar is only arithmetic, so nothing else can run."""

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
"""A formula may have this many characters."""
MAX_DEPTH = 100
"""A formula may be nested this deep. The parser is recursive, so it needs a bound."""
MAX_NODES = 20_000
"""The formulas of a case may have this many operations, and so may a series or a derivative."""

NAME = r"[^\W\d²³][^\W²³]*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{NAME})|(?P<mark>\*\*|[<>=!]=|\S)"
)
_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">="}
# These are the levels of precedence, from the loosest to the tightest.
_IF, _OR, _AND, _NOT, _COMPARE, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 10)
_PRECEDENCE = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(COMPARISONS, _COMPARE),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "^": _POWER,
}


class _Token(NamedTuple):
    """A piece of a formula, whose kind is "number", "name", "mark" or "end"."""

    kind: str
    text: str
    column: int


def start_value(state: str) -> str:
    """Return the name of the symbol that `state(t0)` is read as."""
    return f"{state}(t0)"


def parse(text: str, states: Collection[str] = ()) -> Expr:
    """Return a formula's graph, with its names unresolved. For a state y, `y(t0)` is a symbol."""
    return Parser(text, states).parse_all()


@cache
def parse_template(text: str) -> Expr:
    """Parse one of the testbench's own formulas, which use the placeholders a, b and c."""
    return substitute(parse(text), {"pi": number(math.pi)})


def fill(text: str, *args: Expr) -> Expr:
    """Return the template `text` with `args` in the place of a, b and c."""
    return substitute(parse_template(text), dict(zip("abc", args, strict=False)))


class Parser:
    """A parser by precedence climbing.

    Words such as `if` and `and` are keywords only between operands, so they can also be names.
    """

    def __init__(self, text: str, states: Collection[str]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"is over {MAX_LENGTH:,} characters long. Split it into [definitions]."
            )
        self.text = text.replace("²", "^2").replace("³", "^3")
        self.states = states
        self.tokens = [
            _Token(match.lastgroup or "", _SPELLINGS.get(match[0], match[0]), match.start() + 1)
            for match in _TOKEN.finditer(self.text)
        ]
        self.tokens.append(_Token("end", "", len(self.text) + 1))
        self.position = 0
        self.depth = 0
        self.unrolled_nodes = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        """Consume the next token, and return it."""
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        """Consume the next token if it is `text`, and return whether it was."""
        if self.next.text != text:
            return False
        self.take()
        return True

    def expect(self, text: str) -> None:
        """Consume the next token, which must be `text`."""
        if not self.accept(text):
            self.refuse(f"Put '{text}' there.")

    def refuse(self, advice: str) -> NoReturn:
        """Raise a syntax error at the next token. A common slip gets its own advice instead."""
        token = self.next
        after_operand = self.position > 0 and (
            self.tokens[self.position - 1].kind != "mark"
            or self.tokens[self.position - 1].text == ")"
        )
        if after_operand and (token.kind in ("name", "number") or token.text == "("):
            advice = "Put an operator before it: products need *, as in 2*x."
        elif token.text == "," and self.tokens[self.position + 1].kind == "number":
            advice = "Write decimals with a point, not a comma."
        if token.text:
            problem = f"unexpected {token.text!r} at column {token.column}"
        else:
            problem = "the formula ends too soon"
        quoted = self.text if len(self.text) < 80 else self.text[:77] + "..."
        raise InputError(f"{quoted!r} is not arithmetic: {problem}. {advice}")

    def parse_all(self) -> Expr:
        """Parse all of the text as one expression."""
        result = self.expression()
        if self.next.kind != "end":
            self.refuse("Use only numbers, names, + - * / ^, comparisons and functions.")
        return result

    def expression(self, min_precedence: int = _IF) -> Expr:
        """Parse an expression, up to the first operator that is looser than `min_precedence`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"is nested over {MAX_DEPTH} deep. Split it into [definitions].")
        left = self.operand()
        while (precedence := _PRECEDENCE.get(self.next.text, 0)) >= min_precedence:
            if precedence == _COMPARE:
                left = self.comparison(left)
            else:
                left = self.binary(left, precedence)
        self.depth -= 1
        return left

    def binary(self, left: Expr, precedence: int) -> Expr:
        """Parse the operator after `left`, and its right operand. Only ^ groups to the right."""
        op = self.take().text
        if op == "if":
            condition = self.expression(_OR)
            self.expect("else")
            return apply("where", condition, left, self.expression())
        right = self.expression(_SIGN if op == "^" else precedence + 1)
        return apply("mod" if op == "%" else op, left, right)

    def comparison(self, left: Expr) -> Expr:
        """Parse a chain of comparisons, in which `a < b < c` means `a < b and b < c`."""
        ops = []
        sides = [left]
        while self.next.text in COMPARISONS:
            ops.append(self.take().text)
            sides.append(self.expression(_SUM))
        tests = [apply(op, *pair) for op, pair in zip(ops, pairwise(sides), strict=True)]
        return reduce(lambda a, b: apply("and", a, b), tests)

    def operand(self) -> Expr:
        """Parse a number, a name, a call, a bracket, or a prefix operator with its operand."""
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
        """Parse the arguments of a call, whose name and opening bracket have been consumed."""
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
            raise InputError(
                f"'{name}' is a state, and not a function. Write just {name}. Only in [exact] may "
                f"{name}(t0) stand for its initial value."
            )
        if name == "sum":
            return self.series(args)
        return _piecewise(args) if name == "piecewise" else _function_call(name, args)

    def series(self, args: list[Expr]) -> Expr:
        """Return `sum(term, n, first, last)` written out term by term."""
        has_right_form = [arg.op for arg in args[1:]] == ["symbol", "number", "number"]
        if not (has_right_form and all(limit.value.is_integer() for limit in args[2:])):
            raise InputError("write a series as sum(term, n, 0, 20), with whole numbers as limits.")
        term, index, first, last = args
        term_count = max(0, int(last.value - first.value) + 1)
        self.unrolled_nodes += len(nodes([term])) * term_count
        if self.unrolled_nodes > MAX_NODES:
            raise InputError(f"the series has over {MAX_NODES:,} operations. Use fewer terms.")
        indices = range(int(first.value), int(last.value) + 1)
        terms = [substitute(term, {index.name: number(n)}) for n in indices]
        return reduce(lambda a, b: apply("+", a, b), terms or [number(0)])


def _piecewise(args: list[Expr]) -> Expr:
    """Return `piecewise(condition, value, ..., otherwise)` as nested `where` operations."""
    if len(args) < 3 or len(args) % 2 == 0:
        raise InputError("write piecewise(condition, value, ..., value otherwise).")
    result = args[-1]
    for i in range(len(args) - 3, -1, -2):
        result = apply("where", args[i], args[i + 1], result)
    return result


def _function_call(name: str, args: list[Expr]) -> Expr:
    """Return a call of a function or a shorthand, after checking its number of arguments."""
    if name in ("min", "max", "hypot") and len(args) > 2:
        return reduce(lambda a, b: apply(name, a, b), args)
    shorthand = SHORTHANDS.get(name)
    arity = len(symbols([parse_template(shorthand)])) if shorthand else FUNCTIONS[name].arity
    if len(args) != arity:
        noun = "argument" if arity == 1 else "arguments"
        raise InputError(f"{name}() takes {arity} {noun}, not {len(args)}.")
    return fill(shorthand, *args) if shorthand else apply(name, *args)
