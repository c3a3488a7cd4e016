"""Expressions are compiled here to machine code, which steppers call through a pointer.

The code holds only numbers, indices into its arrays and our own functions: no text of the user's.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import mul

from testbench.base.jit import compile_cfunc
from testbench.base.machine_code import register_symbol
from testbench.expressions import tables
from testbench.expressions.code import INTEGER, REAL, Array, Code, Value, call
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import OPERATIONS

SymbolLoaders = Mapping[str, Callable[[], Value]]
"""Each symbol has a function that emits the load of its value, called only if it is used."""
MAX_MULTIPLIED_EXPONENT = 8
"""Whole and half powers up to this are several times faster as products than by pow()."""


def native(outputs: Sequence[Expr], states: Sequence[str], parameters: Sequence[str]) -> int:
    """Compile `outputs` as the function f(t, y, p, out) of a `Code`, and return its address."""
    code = Code()
    loaders = {
        "t": lambda: code.t,
        **array_loaders(code.y, states),
        **array_loaders(code.p, parameters),
    }
    for i, value in enumerate(emit_values(outputs, code, loaders)):
        code.out.store(i, value)
    return code.address()


def array_loaders(
    array: Array, names: Sequence[str], pitch: int = 1, width: int = 1
) -> SymbolLoaders:
    """Return loaders for symbols that lie in an array in this order, `pitch` entries apart."""
    return {name: partial(array.load, i * pitch, width) for i, name in enumerate(names)}


def emit_values(
    roots: Sequence[Expr], code: Code, loaders: SymbolLoaders, width: int = 1
) -> list[Value]:
    """Emit the code that evaluates the roots, and return their values."""
    values: dict[Expr, Value] = {}
    for node in nodes(roots):
        if node.op == "number":
            values[node] = code.constant([node.value] * width)
        elif node.op == "symbol":
            values[node] = loaders[node.name]()
        elif node.op == "table":
            start = loaders[tables.table_offset_name(node.args[1].value)]()
            values[node] = _emit_table_lookup(values[node.args[0]], start, node.args[2].value)
        else:
            values[node] = _emit_operation(node, [values[arg] for arg in node.args])
    return [values[root] for root in roots]


def _emit_operation(node: Expr, args: list[Value]) -> Value:
    """Emit one operation. A small constant power becomes products and a square root."""
    if node.op == "^" and node.args[1].op == "number":
        base, exponent = args[0], node.args[1].value
        whole, fraction = divmod(abs(exponent), 1)
        if whole <= MAX_MULTIPLIED_EXPONENT and fraction in (0, 0.5):
            factors = [base] * int(whole)
            if fraction:
                factors.append(call("sqrt", base))
            result = reduce(mul, factors) if factors else base.like(1)
            return 1 / result if exponent < 0 else result
    compiled = OPERATIONS[node.op].compiled
    assert compiled, "cases refuse functions that can't be compiled"
    return compiled(*args)


def _emit_table_lookup(x: Value, start: Value, derivative: float) -> Value:
    """Emit a call of `look_up_packed`, on the table that lies in p from index `start`."""
    code = x.code
    name = "testbench_look_up"
    register_symbol(name, compile_cfunc(tables.look_up_packed).address)
    code.declare("void", name, [REAL, *["double*"] * 3], "")
    arrays = code.p.after(start.to(INTEGER)), code.p, code.scratch
    code.scratch.store(0, x.like(derivative))
    pointers = ", ".join(f"double* {array.name}" for array in arrays)
    code.do(f"call void @{name}({x}, {pointers})")
    return code.scratch.load(0)
