"""The terms of an equation, at every level at which a code could get one wrong."""

from collections.abc import Iterator
from functools import reduce

from testbench.expressions.graph import Expr, add, apply, symbols
from testbench.expressions.partials import VARIABLES, expanded, jets_in
from testbench.expressions.printing import typed
from testbench.problems.field.case import FieldCase

MOST_TERMS = 200
DEEPEST = 40


def text_of(case: FieldCase, term: Expr) -> str:
    """With the case's own definitions, and without its sign unless it is a sum."""
    names = {root: name for name, root in case.scope.meanings.items() if root.args}
    unsigned = term.args[0] if term.op == "negate" else term
    text = typed(unsigned, names)
    return text if unsigned.op in ("+", "-") else text.removeprefix("-")


def single_terms(case: FieldCase, equation: str) -> list[Expr]:
    """With sums multiplied out. They add up to the equation."""
    pending, found = [case.equations[equation]], list[Expr]()
    while pending and len(found) + len(pending) < MOST_TERMS:
        term = pending.pop()
        parts = next(_splits(term, set(), DEEPEST), [])
        found += [] if parts else [term]
        pending += reversed(parts)
    return found + pending


def suspects(case: FieldCase, equation: str) -> list[Expr]:
    """Every part of the equation that is a term or a natural group of them, the plainest first."""
    found = [case.equations[equation]]
    for term in found:
        if len(found) < MOST_TERMS:
            splits = _splits(term, {*case.fields, *VARIABLES}, DEEPEST)
            found += [part for parts in splits for part in parts if part not in found]
    singles = single_terms(case, equation)
    orders = {term: _order(case, term) for term in singles}
    groups = [[x for x in singles if orders[x] == order] for order in sorted({*orders.values()})]
    groups += [[x for x in singles if name in symbols([x])] for name in case.parameters]
    found += [reduce(_joined, group) for group in groups if group]
    return sorted(dict.fromkeys(found), key=lambda term: len(text_of(case, term)))


def is_of_one_kind(case: FieldCase, equation: str) -> bool:
    """As a Laplacian is, so that one coefficient may well be wrong in all of it."""
    return len({_order(case, term) for term in single_terms(case, equation)}) == 1


def _order(case: FieldCase, term: Expr) -> int:
    jets = jets_in([expanded(term, case.fields)], case.fields)
    return max((-1 if "t" in by else len(by) for _, by in jets), default=0)


def _joined(a: Expr, b: Expr) -> Expr:
    if b.op != "negate":
        return add(a, b)
    return _negated(add(a.args[0], b.args[0])) if a.op == "negate" else apply("-", a, b.args[0])


def _negated(term: Expr) -> Expr:
    return term.args[0] if term.op == "negate" else apply("negate", term)


def _put(node: Expr, position: int, part: Expr) -> Expr:
    """`node` with `part` for an argument in which it is linear. A sign comes to the front."""
    if part.op == "negate":
        return _negated(_put(node, position, part.args[0]))
    return apply(node.op, *node.args[:position], part, *node.args[position + 1 :])


def _splits(node: Expr, varying: set[str], depth: int) -> Iterator[list[Expr]]:
    """Each way to write it as a sum of two. A product of `varying` things has the product rule."""
    if node.op in ("+", "-"):
        yield [node.args[0], node.args[1] if node.op == "+" else _negated(node.args[1])]
    elif node.op == "negate" and depth:
        yield from ([*map(_negated, x)] for x in _splits(node.args[0], varying, depth - 1))
    elif node.op in ("*", "/", "d") and depth:
        for i in (1, 0) if node.op == "*" else (0,):
            for parts in _splits(node.args[i], varying, depth - 1):
                yield [_put(node, i, part) for part in parts]
        inner = node.args[0]
        if node.op == "d" and inner.op == "*" and all(symbols([x]) & varying for x in inner.args):
            yield [_put(inner, i, _put(node, 0, inner.args[i])) for i in (0, 1)]
