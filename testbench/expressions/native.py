"""Expressions as machine code that compiled steppers call through a pointer.

The generated source holds only `y[i]`, `p[i]`, numbers and our own functions: no text of the
user's. It is written to the cache under its hash, because numba caches only real files.
"""

import importlib.util
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numba

from testbench.base.cache import cache_folder, digest
from testbench.base.files import write_text
from testbench.base.jit import SIGNATURE, caching_in
from testbench.expressions import tables
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import OPERATIONS


def native(outputs: Sequence[Expr], states: Sequence[str], parameters: Sequence[str]) -> int:
    """The address of `void f(double t, double *y, double *p, double *out)`."""
    places = {
        "t": "t",
        **{name: f"y[{i}]" for i, name in enumerate(states)},
        **{name: f"p[{i}]" for i, name in enumerate(parameters)},
    }
    targets = [f"out[{i}]" for i in range(len(outputs))]
    return compile_body("\n".join(assignments(targets, outputs, places)) or "pass")


def assignments(
    targets: Sequence[str], values: Sequence[Expr], places: Mapping[str, str]
) -> list[str]:
    """Lines of source that work out all the values, and only then store them."""
    lines: list[str] = []
    local: dict[Expr, str] = {}
    for node in nodes(values):
        if node.op == "number":
            local[node] = f"({node.value!r})"
        else:
            local[node] = f"v{len(lines)}"
            code = _operation(node, local, places) if node.args else places[node.name]
            lines.append(f"{local[node]} = {code}")
    return lines + [
        f"{target} = {local[value]}" for target, value in zip(targets, values, strict=True)
    ]


def _operation(node: Expr, local: Mapping[Expr, str], places: Mapping[str, str]) -> str:
    args = [local[arg] for arg in node.args]
    if node.op == "table":
        start = places[tables.slot(node.args[1].value)]
        return f"look_up(p, int({start}), {args[0]}, int{args[2]})"
    if node.op == "^" and node.args[1].op == "number":
        # Small whole and half powers are several times faster than pow().
        whole, fraction = divmod(node.args[1].value, 1)
        if 0 <= whole <= 8 and fraction in (0, 0.5):
            factors = [args[0]] * int(whole) + [f"np.sqrt({args[0]})"] * (fraction > 0)
            return " * ".join(factors) or "1.0"
    source = OPERATIONS[node.op].source
    assert source is not None, "cases refuse functions that can't be compiled"
    return source.format(*args)


def compile_body(body: str) -> int:
    """The address of the function of (t, y, p, out) with this body."""
    return _compiled(body).address


@cache  # also keeps the machine code alive
def _compiled(body: str) -> Any:
    indented = body.replace("\n", "\n    ")
    helpers = tables.COMPILED * ("look_up" in body)
    source = (
        f"import math\nimport numpy as np\n{helpers}\ndef function(t, y, p, out):\n    {indented}\n"
    )
    name = f"testbench_generated_{digest(source)}"
    path = cache_folder("generated") / f"{name}.py"
    if not path.is_file() or path.read_bytes() != source.encode():
        write_text(path, source)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with caching_in(path.parent):
        return numba.cfunc(SIGNATURE, cache=True, error_model="numpy")(module.function)
