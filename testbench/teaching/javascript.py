"""Expressions as JavaScript. As in the compiled code, no text of the user's is ever printed."""

import json
from collections.abc import Mapping, Sequence

from testbench.expressions.graph import Expr, nodes

_UNARY_MATH_FUNCTIONS = (
    "sqrt", "cbrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin",
    "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "abs", "sign", "floor",
    "ceil",
)  # fmt: skip

JAVASCRIPT_FORMS = {
    **{op: f"{{0}} {op} {{1}}" for op in "+-*/"},
    **{op: f"+({{0}} {op} {{1}})" for op in ("<", "<=", ">", ">=", "==", "!=")},
    **{op: f"Math.{op}({{0}})" for op in _UNARY_MATH_FUNCTIONS},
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
"""The format string of each operation. `special` is defined in web/engine/special.js."""


def javascript_function(
    outputs: Sequence[Expr], states: Sequence[str], parameters: Sequence[str]
) -> str:
    """Return the source of `(t, y, p, out) => out`, which fills `out` with the outputs."""
    symbol_code = {
        "t": "t",
        **{name: f"y[{i}]" for i, name in enumerate(states)},
        **{name: f"p[{i}]" for i, name in enumerate(parameters)},
    }
    return f"(t, y, p, out) => {{\n{_function_body(outputs, symbol_code)}return out;\n}}"


def _function_body(outputs: Sequence[Expr], symbol_code: Mapping[str, str]) -> str:
    """Return a statement for each operation in the graph, and then one for each output."""
    lines: list[str] = []
    node_code: dict[Expr, str] = {}
    for node in nodes(outputs):
        if node.args:
            variable = f"v{len(lines)}"
            value = JAVASCRIPT_FORMS[node.op].format(*(node_code[arg] for arg in node.args))
            lines.append(f"const {variable} = {value};\n")
            node_code[node] = variable
        elif node.name:
            node_code[node] = symbol_code[node.name]
        else:
            node_code[node] = f"({json.dumps(node.value)})"
    lines += [f"out[{i}] = {node_code[output]};\n" for i, output in enumerate(outputs)]
    return "".join(lines)
