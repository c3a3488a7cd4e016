"""Expressions as machine code that compiled steppers call through a pointer.

The code holds only numbers, places in its arrays and our own functions: no text of the user's.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import mul

from testbench.base.jit import pointed_to
from testbench.base.machine_code import provide
from testbench.expressions import tables
from testbench.expressions.code import REAL, WHOLE, Array, Code, Value, call
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import OPERATIONS

Places = Mapping[str, Callable[[], Value]]
"""How to get each symbol's value, if it is needed."""
MOST_FACTORS = 8
"""Up to this, whole and half powers are several times faster as products than by pow()."""


def native(outputs: Sequence[Expr], states: Sequence[str], parameters: Sequence[str]) -> int:
    """The address of `void f(double t, double *y, double *p, double *out)`."""
    code = Code()
    places = {"t": lambda: code.t, **held_in(code.y, states), **held_in(code.p, parameters)}
    for i, value in enumerate(values_of(outputs, code, places)):
        code.out.store(i, value)
    return code.address()


def held_in(array: Array, names: Sequence[str], pitch: int = 1, width: int = 1) -> Places:
    return {name: partial(array.load, i * pitch, width) for i, name in enumerate(names)}


def values_of(roots: Sequence[Expr], code: Code, places: Places, width: int = 1) -> list[Value]:
    known: dict[Expr, Value] = {}
    for node in nodes(roots):
        if node.op == "number":
            known[node] = code.constant([node.value] * width)
        elif node.op == "symbol":
            known[node] = places[node.name]()
        elif node.op == "table":
            start = places[tables.slot(node.args[1].value)]()
            known[node] = _look_up(known[node.args[0]], start, node.args[2].value)
        else:
            known[node] = _operation(node, [known[arg] for arg in node.args])
    return [known[root] for root in roots]


def _operation(node: Expr, args: list[Value]) -> Value:
    if node.op == "^" and node.args[1].op == "number":
        base, exponent = args[0], node.args[1].value
        whole, fraction = divmod(abs(exponent), 1)
        if whole <= MOST_FACTORS and fraction in (0, 0.5):
            factors = [base] * int(whole) + ([call("sqrt", base)] if fraction else [])
            result = reduce(mul, factors) if factors else base.like(1)
            return 1 / result if exponent < 0 else result
    compiled = OPERATIONS[node.op].compiled
    assert compiled, "cases refuse functions that can't be compiled"
    return compiled(*args)


def _look_up(x: Value, start: Value, derivative: float) -> Value:
    code, name = x.code, "testbench_look_up"
    provide(name, pointed_to(tables.look_up_packed).address)
    code.declare("void", name, [REAL, *["double*"] * 3], "")
    arrays = code.p.after(start.to(WHOLE)), code.p, code.scratch
    code.scratch.store(0, x.like(derivative))
    code.do(f"call void @{name}({x}, {', '.join(f'double* {a.name}' for a in arrays)})")
    return code.scratch.load(0)
