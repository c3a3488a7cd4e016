"""The expression graph.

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


_known: WeakValueDictionary[tuple[object, ...], Expr] = WeakValueDictionary()


def number(value: float) -> Expr:
    value = float(value)
    return _known.setdefault(("number", value.hex()), Expr("number", value=value))


def symbol(name: str) -> Expr:
    return _known.setdefault(("symbol", name), Expr("symbol", name=name))


def apply(op: str, *args: Expr) -> Expr:
    return _known.setdefault((op, *map(id, args)), Expr(op, args))


ZERO = number(0)
ONE = number(1)


def nodes(
    roots: Iterable[Expr], below: Callable[[Expr], Sequence[Expr]] = attrgetter("args")
) -> list[Expr]:
    """Every distinct sub-expression, each after those `below` it."""
    done: dict[Expr, None] = {}
    pending = list(roots)[::-1]
    while pending:
        waiting = [arg for arg in reversed(below(pending[-1])) if arg not in done]
        if waiting:
            pending += waiting
        else:
            done[pending.pop()] = None
    return list(done)


def symbols(roots: Iterable[Expr]) -> set[str]:
    return {node.name for node in nodes(roots) if node.op == "symbol"}


def substitute(root: Expr, replacements: Mapping[str, Expr]) -> Expr:
    return substitute_all([root], replacements)[0]


def substitute_all(roots: Sequence[Expr], replacements: Mapping[str, Expr]) -> list[Expr]:
    new: dict[Expr, Expr] = {}
    for node in nodes(roots):
        if node.args:
            new[node] = apply(node.op, *(new[arg] for arg in node.args))
        else:
            new[node] = replacements.get(node.name, node)
    return [new[root] for root in roots]


def dependents(roots: Iterable[Expr], names: Iterable[str]) -> list[Expr]:
    """The sub-expressions whose value depends on any of `names`, each after its arguments."""
    wanted = set(names)
    found: dict[Expr, None] = {}
    for node in nodes(roots):
        if node.name in wanted or any(arg in found for arg in node.args):
            found[node] = None
    return list(found)


def add(a: Expr, b: Expr) -> Expr:
    return b if a is ZERO else a if b is ZERO else apply("+", a, b)


def multiply(a: Expr, b: Expr) -> Expr:
    if ZERO in (a, b):
        return ZERO
    return b if a is ONE else a if b is ONE else apply("*", a, b)
