"""An expression is a directed acyclic graph of numbers, symbols and operations.

Equal sub-expressions are one object, so definitions can be substituted into each other without
growing, and everything is computed once. Terms stay in the order in which they were typed.
Every walk is a loop, so a long formula can't exhaust the stack.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from weakref import WeakValueDictionary


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A number, a symbol, or an operation on `args`. Build with `number`, `symbol` and `apply`."""

    op: str
    args: tuple["Expr", ...] = ()
    value: float = 0.0
    name: str = ""


_interned: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()


def number(value: float) -> Expr:
    """Return the node for a number. The key is its exact digits, so 0.0 and -0.0 differ."""
    value = float(value)
    return _interned.setdefault(("number", value.hex()), Expr("number", value=value))


def symbol(name: str) -> Expr:
    return _interned.setdefault(("symbol", name), Expr("symbol", name=name))


def apply(op: str, *args: Expr) -> Expr:
    """Return the node for an operation on `args`, without simplifying it."""
    return _interned.setdefault((op, *map(id, args)), Expr(op, args))


ZERO = number(0)
ONE = number(1)


def nodes(
    roots: Iterable[Expr], children: Callable[[Expr], Sequence[Expr]] = attrgetter("args")
) -> list[Expr]:
    """Return every distinct sub-expression, each after its `children`."""
    done: dict[Expr, None] = {}
    pending = list(roots)[::-1]
    while pending:
        waiting = [arg for arg in reversed(children(pending[-1])) if arg not in done]
        if waiting:
            pending += waiting
        else:
            done[pending.pop()] = None
    return list(done)


def symbols(roots: Iterable[Expr]) -> set[str]:
    """Return the names of the symbols that the roots use."""
    return {node.name for node in nodes(roots) if node.op == "symbol"}


def substitute(root: Expr, replacements: Mapping[str, Expr]) -> Expr:
    """Return `root` with the named symbols replaced."""
    return substitute_all([root], replacements)[0]


def substitute_all(roots: Sequence[Expr], replacements: Mapping[str, Expr]) -> list[Expr]:
    """Return the roots with the named symbols replaced, visiting shared nodes only once."""
    substituted: dict[Expr, Expr] = {}
    for node in nodes(roots):
        if node.args:
            substituted[node] = apply(node.op, *(substituted[arg] for arg in node.args))
        else:
            substituted[node] = replacements.get(node.name, node)
    return [substituted[root] for root in roots]


def dependents(roots: Iterable[Expr], names: Iterable[str]) -> list[Expr]:
    """Return the sub-expressions that depend on any of `names`, each after its arguments."""
    wanted = set(names)
    dependent: dict[Expr, None] = {}
    for node in nodes(roots):
        if node.name in wanted or any(arg in dependent for arg in node.args):
            dependent[node] = None
    return list(dependent)


def add(a: Expr, b: Expr) -> Expr:
    """Return a + b, leaving out a term that is zero."""
    if a is ZERO:
        return b
    if b is ZERO:
        return a
    return apply("+", a, b)


def multiply(a: Expr, b: Expr) -> Expr:
    """Return a·b, simplified if either factor is zero or one."""
    if a is ZERO or b is ZERO:
        return ZERO
    if a is ONE:
        return b
    if b is ONE:
        return a
    return apply("*", a, b)
