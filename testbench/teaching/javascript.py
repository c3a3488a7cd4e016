"""Expressions as JavaScript. As in the compiled code, no text of the user's is ever printed."""

import json
from collections.abc import Mapping, Sequence

from testbench.expressions.graph import Expr, nodes

_MATH = "sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh "
_MATH += "asinh acosh atanh abs sign floor ceil"

# `special` is web/engine/special.js.
FORMS = {
    **{op: f"{{0}} {op} {{1}}" for op in "+-*/"},
    **{op: f"+({{0}} {op} {{1}})" for op in ("<", "<=", ">", ">=", "==", "!=")},
    **{op: f"Math.{op}({{0}})" for op in _MATH.split()},
    **{op: f"Math.{op}({{0}}, {{1}})" for op in ("atan2", "hypot", "min", "max")},
    **{op: f"special.{op}({{0}})" for op in ("erf", "erfc", "ellipk")},
    **{op: f"special.{op}({{0}}, {{1}})" for op in ("mod", "ellipf", "sn", "cn", "dn", "kepler")},
    "^": "special.power({0}, {1})",
    "negate": "-{0}",
    "and": "+({0} != 0 && {1} != 0)",
    "or": "+({0} != 0 || {1} != 0)",
    "not": "+({0} == 0)",
    "where": "{0} != 0 ? {1} : {2}",
}


def function(outputs: Sequence[Expr], states: Sequence[str], parameters: Sequence[str]) -> str:
    """The source of `(t, y, p, out) => out`, which fills `out` with the outputs."""
    places = {
        "t": "t",
        **{name: f"y[{i}]" for i, name in enumerate(states)},
        **{name: f"p[{i}]" for i, name in enumerate(parameters)},
    }
    return f"(t, y, p, out) => {{\n{_body(outputs, places)}return out;\n}}"


def _body(outputs: Sequence[Expr], places: Mapping[str, str]) -> str:
    lines: list[str] = []
    local: dict[Expr, str] = {}
    for node in nodes(outputs):
        if node.args:
            local[node] = f"v{len(lines)}"
            code = FORMS[node.op].format(*(local[arg] for arg in node.args))
            lines.append(f"const {local[node]} = {code};\n")
        else:
            local[node] = places[node.name] if node.name else f"({json.dumps(node.value)})"
    return "".join([*lines, *(f"out[{i}] = {local[each]};\n" for i, each in enumerate(outputs))])
