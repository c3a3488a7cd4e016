"""This module splits an equation into terms, at every level at which a code could get one wrong."""

from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING

from testbench.expressions.graph import Expr, add, apply, symbols
from testbench.expressions.partials import expand_derivatives, jets_in
from testbench.expressions.printing import format_formula

if TYPE_CHECKING:
    from testbench.problems.field.case import FieldCase

MAX_TERMS = 200
"""Splitting stops at about this many terms, since multiplying out can give very many."""
MAX_SPLIT_DEPTH = 40
"""A sum is looked for under at most this many products, signs and derivatives."""
_TIME_DERIVATIVE = -1
"""Time derivatives count as this order, so that they group apart and sort before the others."""


def format_term(case: "FieldCase", term: Expr) -> str:
    """Return a term as text, in the case's own definitions, and unsigned unless it is a sum."""
    names = {root: name for name, root in case.scope.meanings.items() if root.args}
    unsigned = term.args[0] if term.op == "negate" else term
    text = format_formula(unsigned, names)
    return text if unsigned.op in ("+", "-") else text.removeprefix("-")


def single_terms(case: "FieldCase", equation: str) -> list[Expr]:
    """Return the terms of the equation with its sums multiplied out. They add up to it."""
    pending = [case.equations[equation]]
    terms: list[Expr] = []
    while pending and len(terms) + len(pending) < MAX_TERMS:
        term = pending.pop()
        parts = next(_two_term_splits(term, set(), MAX_SPLIT_DEPTH), [])
        if parts:
            pending += reversed(parts)
        else:
            terms.append(term)
    return terms + pending


def candidate_terms(case: "FieldCase", equation: str) -> list[Expr]:
    """Return every term of the equation and every natural group of terms, the shortest first.

    A group is a part as it was typed, all terms of one order of derivative, or all terms with one
    parameter.
    """
    candidates = [case.equations[equation]]
    for term in candidates:  # the list grows as it is read, so that parts are split in their turn
        if len(candidates) < MAX_TERMS:
            splits = _two_term_splits(term, {*case.fields, *case.variables}, MAX_SPLIT_DEPTH)
            candidates += [part for parts in splits for part in parts if part not in candidates]
    singles = single_terms(case, equation)
    orders = {term: _derivative_order(case, term) for term in singles}
    groups = [
        [term for term in singles if orders[term] == order] for order in sorted({*orders.values()})
    ]
    groups += [[term for term in singles if name in symbols([term])] for name in case.parameters]
    candidates += [reduce(_signed_sum, group) for group in groups if group]
    return sorted(dict.fromkeys(candidates), key=lambda term: len(format_term(case, term)))


def has_one_derivative_order(case: "FieldCase", equation: str) -> bool:
    """Return whether all terms of the equation have one order of derivative.

    A Laplacian's do, so one coefficient may well be wrong in all of it.
    """
    return len({_derivative_order(case, term) for term in single_terms(case, equation)}) == 1


def _derivative_order(case: "FieldCase", term: Expr) -> int:
    """Return the order of the term's highest spatial derivative, or `_TIME_DERIVATIVE`."""
    jets = jets_in([expand_derivatives(term, case.fields)], case.fields)
    return max((_TIME_DERIVATIVE if "t" in by else len(by) for _, by in jets), default=0)


def _signed_sum(a: Expr, b: Expr) -> Expr:
    """Return a + b, written as a difference or a negated sum where terms are negated."""
    if b.op != "negate":
        return add(a, b)
    return _negated(add(a.args[0], b.args[0])) if a.op == "negate" else apply("-", a, b.args[0])


def _negated(term: Expr) -> Expr:
    return term.args[0] if term.op == "negate" else apply("negate", term)


def _with_argument(node: Expr, position: int, part: Expr) -> Expr:
    """Return `node` with `part` for an argument in which it is linear, and any sign in front."""
    if part.op == "negate":
        return _negated(_with_argument(node, position, part.args[0]))
    return apply(node.op, *node.args[:position], part, *node.args[position + 1 :])


def _two_term_splits(node: Expr, varying: set[str], depth: int) -> Iterator[list[Expr]]:
    """Yield each way to write `node` as a sum of two terms.

    The derivative of a product of factors that depend on `varying` is also split by the product
    rule.
    """
    if node.op in ("+", "-"):
        yield [node.args[0], node.args[1] if node.op == "+" else _negated(node.args[1])]
    elif node.op == "negate" and depth:
        yield from (
            [*map(_negated, item)] for item in _two_term_splits(node.args[0], varying, depth - 1)
        )
    elif node.op in ("*", "/", "d") and depth:
        for i in (1, 0) if node.op == "*" else (0,):
            for parts in _two_term_splits(node.args[i], varying, depth - 1):
                yield [_with_argument(node, i, part) for part in parts]
        inner = node.args[0]
        if (
            node.op == "d"
            and inner.op == "*"
            and all(symbols([item]) & varying for item in inner.args)
        ):
            yield [_with_argument(inner, i, _with_argument(node, 0, inner.args[i])) for i in (0, 1)]
