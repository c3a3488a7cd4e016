"""Every operation that an expression may use.

Each has its value, its compiled form, its derivatives, and the recurrence of its Taylor series.
"""

import importlib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from testbench.expressions.code import Value, call
from testbench.expressions.recurrences import (
    Recurrence,
    branch,
    chain,
    linear,
    power,
    product,
    quotient,
)
from testbench.expressions.tables import look_up


@dataclass(frozen=True)
class Operation:
    evaluate: Callable[..., Any]
    """On numpy arrays."""
    compiled: Callable[..., Value] | None
    """The same in machine code, if it can be."""
    partials: tuple[str | None, ...]
    """The derivative by each of the arguments a, b, c; None where that must be a constant."""
    recurrence: Recurrence = chain
    """The chain rule serves any function whose partials lead back to a few others."""

    @property
    def arity(self) -> int:
        return len(self.partials)


def _special(name: str) -> Callable[..., Any]:
    # scipy.special is slow to import, and few cases need it.
    return lambda *args: getattr(importlib.import_module("scipy.special"), name)(*args)


def _jacobi(index: int, derivative: str) -> Operation:
    return Operation(lambda u, m: _special("ellipj")(u, m)[index], None, (derivative, None))


def _eccentric_anomaly(mean: Any, eccentricity: Any) -> Any:
    """The root E of Kepler's equation E - e sin E = M, by Newton's method from Danby's start."""
    anomaly = mean + 0.85 * eccentricity * np.sign(np.sin(mean))
    for _ in range(20):
        residual = anomaly - eccentricity * np.sin(anomaly) - mean
        anomaly = anomaly - residual / (1 - eccentricity * np.cos(anomaly))
    return anomaly


def _test(function: Callable[..., Any], holds: Callable[..., Value], arity: int = 2) -> Operation:
    return Operation(
        lambda *x: function(*x) * 1.0, lambda *x: holds(*x).choose(1, 0), ("0",) * arity, linear
    )


def _comparison(function: Callable[..., Any], relation: str) -> Operation:
    return _test(function, lambda a, b: a.test(relation, b))


def _library(name: str, *partials: str, recurrence: Recurrence = chain) -> Operation:
    """By its name in C."""
    function = getattr(np, name, None) or _special(name)
    return Operation(function, partial(call, name), partials, recurrence)


def _extreme(function: Callable[..., Any], first: str, second: str) -> Operation:
    def compiled(a: Value, b: Value) -> Value:
        return (a.test(first, b) | a.test("!=", a)).choose(a, b)

    return Operation(function, compiled, (f"a {first} b", f"a {second} b"), linear)


def _sign(a: Value) -> Value:
    return a.test(">", 0).choose(1, a.test("<", 0).choose(-1, abs(a)))


def _modulo(a: Value, b: Value) -> Value:
    rest = call("fmod", a, b)
    return (_sign(rest) * b).test("<", 0).choose(rest + b, rest)


COMPARISONS = {
    "<": _comparison(np.less, "<"),
    "<=": _comparison(np.less_equal, "<="),
    ">": _comparison(np.greater, ">"),
    ">=": _comparison(np.greater_equal, ">="),
    "==": _comparison(np.equal, "=="),
    "!=": _comparison(np.not_equal, "!="),
}

OPERATORS = {
    "+": Operation(np.add, operator.add, ("1", "1"), linear),
    "-": Operation(np.subtract, operator.sub, ("1", "-1"), linear),
    "*": Operation(np.multiply, operator.mul, ("b", "a"), product),
    "/": Operation(np.divide, operator.truediv, ("1/b", "-(a/b)/b"), quotient),
    "^": Operation(np.power, partial(call, "pow"), ("b*a^(b - 1)", "a^b*log(a)"), power),
    "negate": Operation(np.negative, operator.neg, ("-1",), linear),
    "and": _test(np.logical_and, lambda a, b: a.test("!=", 0) & b.test("!=", 0)),
    "or": _test(np.logical_or, lambda a, b: a.test("!=", 0) | b.test("!=", 0)),
    "not": _test(np.logical_not, lambda a: a.test("==", 0), arity=1),
    **COMPARISONS,
}

FUNCTIONS = {
    "sqrt": _library("sqrt", "0.5/sqrt(a)", recurrence=power),
    "cbrt": _library("cbrt", "1/(3*cbrt(a)^2)"),
    "exp": _library("exp", "exp(a)"),
    "expm1": _library("expm1", "exp(a)"),
    "log": _library("log", "1/a"),
    "log1p": _library("log1p", "1/(1 + a)"),
    "log2": _library("log2", "1/(a*log(2))"),
    "log10": _library("log10", "1/(a*log(10))"),
    "sin": _library("sin", "cos(a)"),
    "cos": _library("cos", "-sin(a)"),
    "tan": _library("tan", "1 + tan(a)^2"),
    "asin": _library("asin", "1/sqrt(1 - a^2)"),
    "acos": _library("acos", "-1/sqrt(1 - a^2)"),
    "atan": _library("atan", "1/(1 + a^2)"),
    "atan2": _library("atan2", "b/(a^2 + b^2)", "-a/(a^2 + b^2)"),
    "sinh": _library("sinh", "cosh(a)"),
    "cosh": _library("cosh", "sinh(a)"),
    "tanh": _library("tanh", "1 - tanh(a)^2"),
    "asinh": _library("asinh", "1/sqrt(a^2 + 1)"),
    "acosh": _library("acosh", "1/sqrt(a^2 - 1)"),
    "atanh": _library("atanh", "1/(1 - a^2)"),
    "hypot": _library("hypot", "a/hypot(a, b)", "b/hypot(a, b)"),
    "erf": _library("erf", "2/sqrt(pi)*exp(-a^2)"),
    "erfc": _library("erfc", "-2/sqrt(pi)*exp(-a^2)"),
    "abs": Operation(np.abs, abs, ("sign(a)",), linear),
    "min": _extreme(np.minimum, "<=", ">"),
    "max": _extreme(np.maximum, ">=", "<"),
    "sign": Operation(np.sign, _sign, ("0",), linear),
    "floor": _library("floor", "0", recurrence=linear),
    "ceil": _library("ceil", "0", recurrence=linear),
    "mod": Operation(np.mod, _modulo, ("1", "-floor(a/b)"), linear),
    "where": Operation(
        lambda test, a, b: np.where(test != 0, a, b),
        lambda test, a, b: test.test("!=", 0).choose(a, b),
        ("0", "a != 0", "a == 0"),
        branch,
    ),
    "ellipk": Operation(_special("ellipk"), None, (None,)),
    "ellipf": Operation(_special("ellipkinc"), None, ("1/sqrt(1 - b*sin(a)^2)", None)),
    "sn": _jacobi(0, "cn(a, b)*dn(a, b)"),
    "cn": _jacobi(1, "-sn(a, b)*dn(a, b)"),
    "dn": _jacobi(2, "-b*sn(a, b)*cn(a, b)"),
    "kepler": Operation(_eccentric_anomaly, None, ("1/(1 - b*cos(kepler(a, b)))", None)),
}

OPERATIONS = OPERATORS | FUNCTIONS
WITH_TABLES = OPERATIONS | {"table": Operation(look_up, None, ("", None, None))}
"""A table's derivative and compiled form are special cases, in `calculus` and `native`."""

SWITCHES = {
    **dict.fromkeys([*COMPARISONS, "min", "max"], "a - b"),
    **dict.fromkeys(["sign", "abs"], "a"),
    **dict.fromkeys(["floor", "ceil"], "sin(pi*a)"),
    "mod": "sin(pi*a/b)",
}
"""For each operation that is not smooth, what changes sign where it is not."""

STEEP = ("exp", "expm1", "tanh", "cosh", "erf", "erfc", "atan")
"""Far from zero these are flat, or their inverses are: the makings of a pulse or a smooth step."""

SHORTHANDS = {
    "ln": "log(a)",
    "arcsin": "asin(a)",
    "arccos": "acos(a)",
    "arctan": "atan(a)",
    "arctan2": "atan2(a, b)",
    "sech": "1/cosh(a)",
    "pow": "a^b",
    "heaviside": "a >= 0",
    "step": "a >= 0",
    "clip": "min(max(a, b), c)",
    "if": "where(a, b, c)",
}
"""Functions that are rewritten in terms of the others as they are read."""
