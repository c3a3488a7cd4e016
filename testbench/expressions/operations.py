"""Every operation that an expression may use: its value, its compiled form and its derivative."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.expressions.tables import look_up


@dataclass(frozen=True)
class Operation:
    evaluate: Callable[..., Any]
    """On numpy arrays."""
    source: str | None
    """Python for numba, with {0}, {1}, {2} for the arguments; None if it can't be compiled."""
    partials: tuple[str | None, ...]
    """The derivative by each of the arguments a, b, c; None where that must be a constant."""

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


def _test(function: Callable[..., Any], source: str, arity: int = 2) -> Operation:
    return Operation(lambda *x: function(*x) * 1.0, f"(1.0 if {source} else 0.0)", ("0",) * arity)


def _numpy(name: str, *partials: str) -> Operation:
    arguments = ", ".join(f"{{{i}}}" for i in range(len(partials)))
    return Operation(getattr(np, name), f"np.{name}({arguments})", partials)


COMPARISONS = {
    "<": _test(np.less, "{0} < {1}"),
    "<=": _test(np.less_equal, "{0} <= {1}"),
    ">": _test(np.greater, "{0} > {1}"),
    ">=": _test(np.greater_equal, "{0} >= {1}"),
    "==": _test(np.equal, "{0} == {1}"),
    "!=": _test(np.not_equal, "{0} != {1}"),
}

OPERATORS = {
    "+": Operation(np.add, "{0} + {1}", ("1", "1")),
    "-": Operation(np.subtract, "{0} - {1}", ("1", "-1")),
    "*": Operation(np.multiply, "{0} * {1}", ("b", "a")),
    "/": Operation(np.divide, "{0} / {1}", ("1/b", "-(a/b)/b")),
    "^": Operation(np.power, "{0} ** {1}", ("b*a^(b - 1)", "a^b*log(a)")),
    "negate": Operation(np.negative, "-{0}", ("-1",)),
    "and": _test(np.logical_and, "({0} != 0) & ({1} != 0)"),
    "or": _test(np.logical_or, "({0} != 0) | ({1} != 0)"),
    "not": _test(np.logical_not, "{0} == 0", arity=1),
    **COMPARISONS,
}

FUNCTIONS = {
    "sqrt": _numpy("sqrt", "0.5/sqrt(a)"),
    "cbrt": _numpy("cbrt", "1/(3*cbrt(a)^2)"),
    "exp": _numpy("exp", "exp(a)"),
    "expm1": _numpy("expm1", "exp(a)"),
    "log": _numpy("log", "1/a"),
    "log1p": _numpy("log1p", "1/(1 + a)"),
    "log2": _numpy("log2", "1/(a*log(2))"),
    "log10": _numpy("log10", "1/(a*log(10))"),
    "sin": _numpy("sin", "cos(a)"),
    "cos": _numpy("cos", "-sin(a)"),
    "tan": _numpy("tan", "1 + tan(a)^2"),
    "asin": _numpy("arcsin", "1/sqrt(1 - a^2)"),
    "acos": _numpy("arccos", "-1/sqrt(1 - a^2)"),
    "atan": _numpy("arctan", "1/(1 + a^2)"),
    "atan2": _numpy("arctan2", "b/(a^2 + b^2)", "-a/(a^2 + b^2)"),
    "sinh": _numpy("sinh", "cosh(a)"),
    "cosh": _numpy("cosh", "sinh(a)"),
    "tanh": _numpy("tanh", "1 - tanh(a)^2"),
    "asinh": _numpy("arcsinh", "1/sqrt(a^2 + 1)"),
    "acosh": _numpy("arccosh", "1/sqrt(a^2 - 1)"),
    "atanh": _numpy("arctanh", "1/(1 - a^2)"),
    "hypot": _numpy("hypot", "a/hypot(a, b)", "b/hypot(a, b)"),
    "erf": Operation(_special("erf"), "math.erf({0})", ("2/sqrt(pi)*exp(-a^2)",)),
    "erfc": Operation(_special("erfc"), "math.erfc({0})", ("-2/sqrt(pi)*exp(-a^2)",)),
    "abs": _numpy("abs", "sign(a)"),
    "min": _numpy("minimum", "a <= b", "a > b"),
    "max": _numpy("maximum", "a >= b", "a < b"),
    "sign": _numpy("sign", "0"),
    "floor": _numpy("floor", "0"),
    "ceil": _numpy("ceil", "0"),
    "mod": _numpy("mod", "1", "-floor(a/b)"),
    "where": Operation(
        lambda test, a, b: np.where(test != 0, a, b),
        "({1} if {0} != 0 else {2})",
        ("0", "a != 0", "a == 0"),
    ),
    "ellipk": Operation(_special("ellipk"), None, (None,)),
    "ellipf": Operation(_special("ellipkinc"), None, ("1/sqrt(1 - b*sin(a)^2)", None)),
    "sn": _jacobi(0, "cn(a, b)*dn(a, b)"),
    "cn": _jacobi(1, "-sn(a, b)*dn(a, b)"),
    "dn": _jacobi(2, "-b*sn(a, b)*cn(a, b)"),
    "kepler": Operation(_eccentric_anomaly, None, ("1/(1 - b*cos(kepler(a, b)))", None)),
}

OPERATIONS = OPERATORS | FUNCTIONS
WITH_TABLES = OPERATIONS | {"table": Operation(look_up, "", ("", None, None))}
"""A table's derivative and compiled form are special cases, in `calculus` and `native`."""

SWITCHES = {
    **dict.fromkeys([*COMPARISONS, "min", "max"], "a - b"),
    **dict.fromkeys(["sign", "abs"], "a"),
    **dict.fromkeys(["floor", "ceil"], "sin(pi*a)"),
    "mod": "sin(pi*a/b)",
}
"""For each operation that is not smooth, what changes sign where it is not."""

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
