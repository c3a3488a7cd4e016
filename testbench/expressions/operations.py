"""This module lists every operation that an expression may use.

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

KEPLER_ITERATIONS = 20
"""Kepler's equation gets this many Newton iterations, with no test of convergence."""


@dataclass(frozen=True)
class Operation:
    """An operator or a function, in each of the forms that the testbench needs."""

    evaluate: Callable[..., Any]
    """The operation on numpy arrays."""
    compiled: Callable[..., Value] | None
    """A function that emits the operation as machine code, or None if it can't be compiled."""
    partials: tuple[str | None, ...]
    """The derivative by each of the arguments a, b and c, or None for one that must be constant."""
    recurrence: Recurrence = chain
    """The recurrence for the Taylor coefficients of the result.

    The chain rule serves any function whose repeated partials use only a few other functions.
    """

    @property
    def arity(self) -> int:
        return len(self.partials)


def _scipy_special(name: str) -> Callable[..., Any]:
    # scipy.special is slow to import, and few cases need it.
    return lambda *args: getattr(importlib.import_module("scipy.special"), name)(*args)


def _jacobi_elliptic(index: int, derivative: str) -> Operation:
    """Return sn, cn or dn, by its index in the results of SciPy's `ellipj`."""
    return Operation(lambda u, m: _scipy_special("ellipj")(u, m)[index], None, (derivative, None))


def _eccentric_anomaly(mean: Any, eccentricity: Any) -> Any:
    """Solve Kepler's equation E - e sin E = M for E, by Newton's method from Danby's start."""
    anomaly = mean + 0.85 * eccentricity * np.sign(np.sin(mean))
    for _ in range(KEPLER_ITERATIONS):
        residual = anomaly - eccentricity * np.sin(anomaly) - mean
        anomaly = anomaly - residual / (1 - eccentricity * np.cos(anomaly))
    return anomaly


def _predicate(
    function: Callable[..., Any], holds: Callable[..., Value], arity: int = 2
) -> Operation:
    """Return an operation whose value is 1 where a condition holds, and 0 elsewhere."""
    return Operation(
        evaluate=lambda *args: function(*args) * 1.0,
        compiled=lambda *args: holds(*args).choose(1, 0),
        partials=("0",) * arity,
        recurrence=linear,
    )


def _comparison(function: Callable[..., Any], relation: str) -> Operation:
    return _predicate(function, lambda a, b: a.test(relation, b))


def _c_function(name: str, *partials: str, recurrence: Recurrence = chain) -> Operation:
    """Return a function of C's library, which has the same name in numpy or scipy.special."""
    function = getattr(np, name, None) or _scipy_special(name)
    return Operation(function, partial(call, name), partials, recurrence)


def _min_or_max(function: Callable[..., Any], picks_a: str, picks_b: str) -> Operation:
    """Return min or max, given the relations of a to b under which each argument is the result."""

    def compiled(a: Value, b: Value) -> Value:
        # a != a picks a when it is NaN, so that NaN propagates from either side, as in numpy.
        return (a.test(picks_a, b) | a.test("!=", a)).choose(a, b)

    return Operation(function, compiled, (f"a {picks_a} b", f"a {picks_b} b"), linear)


def _sign(a: Value) -> Value:
    """Emit the sign of a. As in numpy, it is 0 for zero and NaN for NaN."""
    return a.test(">", 0).choose(1, a.test("<", 0).choose(-1, abs(a)))


def _modulo(a: Value, b: Value) -> Value:
    """Emit a mod b with the sign of b, as in Python. C's fmod gives it the sign of a."""
    remainder = call("fmod", a, b)
    return (_sign(remainder) * b).test("<", 0).choose(remainder + b, remainder)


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
    "and": _predicate(np.logical_and, lambda a, b: a.test("!=", 0) & b.test("!=", 0)),
    "or": _predicate(np.logical_or, lambda a, b: a.test("!=", 0) | b.test("!=", 0)),
    "not": _predicate(np.logical_not, lambda a: a.test("==", 0), arity=1),
    **COMPARISONS,
}

FUNCTIONS = {
    "sqrt": _c_function("sqrt", "0.5/sqrt(a)", recurrence=power),
    "cbrt": _c_function("cbrt", "1/(3*cbrt(a)^2)"),
    "exp": _c_function("exp", "exp(a)"),
    "expm1": _c_function("expm1", "exp(a)"),
    "log": _c_function("log", "1/a"),
    "log1p": _c_function("log1p", "1/(1 + a)"),
    "log2": _c_function("log2", "1/(a*log(2))"),
    "log10": _c_function("log10", "1/(a*log(10))"),
    "sin": _c_function("sin", "cos(a)"),
    "cos": _c_function("cos", "-sin(a)"),
    "tan": _c_function("tan", "1 + tan(a)^2"),
    "asin": _c_function("asin", "1/sqrt(1 - a^2)"),
    "acos": _c_function("acos", "-1/sqrt(1 - a^2)"),
    "atan": _c_function("atan", "1/(1 + a^2)"),
    "atan2": _c_function("atan2", "b/(a^2 + b^2)", "-a/(a^2 + b^2)"),
    "sinh": _c_function("sinh", "cosh(a)"),
    "cosh": _c_function("cosh", "sinh(a)"),
    "tanh": _c_function("tanh", "1 - tanh(a)^2"),
    "asinh": _c_function("asinh", "1/sqrt(a^2 + 1)"),
    "acosh": _c_function("acosh", "1/sqrt(a^2 - 1)"),
    "atanh": _c_function("atanh", "1/(1 - a^2)"),
    "hypot": _c_function("hypot", "a/hypot(a, b)", "b/hypot(a, b)"),
    "erf": _c_function("erf", "2/sqrt(pi)*exp(-a^2)"),
    "erfc": _c_function("erfc", "-2/sqrt(pi)*exp(-a^2)"),
    "abs": Operation(np.abs, abs, ("sign(a)",), linear),
    "min": _min_or_max(np.minimum, "<=", ">"),
    "max": _min_or_max(np.maximum, ">=", "<"),
    "sign": Operation(np.sign, _sign, ("0",), linear),
    "floor": _c_function("floor", "0", recurrence=linear),
    "ceil": _c_function("ceil", "0", recurrence=linear),
    "mod": Operation(np.mod, _modulo, ("1", "-floor(a/b)"), linear),
    "where": Operation(
        lambda test, a, b: np.where(test != 0, a, b),
        lambda test, a, b: test.test("!=", 0).choose(a, b),
        ("0", "a != 0", "a == 0"),
        branch,
    ),
    "ellipk": Operation(_scipy_special("ellipk"), None, (None,)),
    "ellipf": Operation(_scipy_special("ellipkinc"), None, ("1/sqrt(1 - b*sin(a)^2)", None)),
    "sn": _jacobi_elliptic(0, "cn(a, b)*dn(a, b)"),
    "cn": _jacobi_elliptic(1, "-sn(a, b)*dn(a, b)"),
    "dn": _jacobi_elliptic(2, "-b*sn(a, b)*cn(a, b)"),
    "kepler": Operation(_eccentric_anomaly, None, ("1/(1 - b*cos(kepler(a, b)))", None)),
}

OPERATIONS = OPERATORS | FUNCTIONS
OPERATIONS_AND_TABLE = OPERATIONS | {"table": Operation(look_up, None, ("", None, None))}
"""A table's derivative and compiled form are special cases, in `calculus` and `native`."""

SWITCHES = {
    **dict.fromkeys([*COMPARISONS, "min", "max"], "a - b"),
    **dict.fromkeys(["sign", "abs"], "a"),
    **dict.fromkeys(["floor", "ceil"], "sin(pi*a)"),
    "mod": "sin(pi*a/b)",
}
"""Each operation that is not smooth has a formula that changes sign at its kinks or jumps."""

STEEP = ("exp", "expm1", "tanh", "cosh", "erf", "erfc", "atan")
"""Far from zero these or their reciprocals are flat, so they can make a pulse or a smooth step."""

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
"""These functions are rewritten in terms of the others as they are read."""
