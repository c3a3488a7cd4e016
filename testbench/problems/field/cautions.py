"""What a manufactured solution leaves untested."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from testbench.expressions.graph import Expr, nodes, number, substitute_all
from testbench.expressions.partials import expanded
from testbench.expressions.tidy import tidied
from testbench.problems.field.case import FieldCase
from testbench.problems.field.terms import single_terms, text_of

NEGLIGIBLE = 1e-10
"""A term that is this fraction of its equation's largest is only round-off."""
USUAL_ORDER = 2
"""Of a code for which none is claimed."""


def cautions(case: FieldCase, in_space: Mapping[str, float], in_time: float | None) -> list[str]:
    """Given the orders that are claimed, in space by field."""
    found = [said for name in case.fields for said in _idle_terms(case, name)]
    numbers = {name: number(value) for name, value in case.parameters.items()}
    for name in case.file.exact:
        (exact,) = tidied(substitute_all([case.exact[name]], numbers))
        # A centred stencil gains a degree by symmetry, and treats each axis by itself.
        order, degree = in_space.get(name, USUAL_ORDER), max(_degree(exact, x) for x in case.box)
        if degree <= order + 1:
            found.append(_polynomial(name, degree, " and in ".join(case.box), order))
        order, degree = in_time or USUAL_ORDER, _degree(exact, "t")
        if case.span and 0 < degree <= order:
            found.append(_polynomial(name, degree, "t", order))
    return found


def _polynomial(name: str, degree: float, variables: Collection[str], order: float) -> str:
    return (
        f"exact.{name} is a polynomial of degree {degree:g} in {variables}, which a scheme of "
        f"order {order:g} may get exactly. Add a sine, or leave it out to have one made up."
    )


def _idle_terms(case: FieldCase, equation: str) -> list[str]:
    terms = single_terms(case, equation)
    applied = case.applied([expanded(term, case.fields) for term in terms])
    sizes = np.abs(case.values(applied, case.probes)).max(axis=1)
    idle = [x for x, size in zip(terms, sizes, strict=True) if size <= NEGLIGIBLE * sizes.max()]
    if not idle:
        return []
    named, several = ", ".join(text_of(case, term) for term in idle[:8]), len(idle) > 1
    return [
        f"The term{'s' * several} {named} of the equation for {equation} "
        f"{'are' if several else 'is'} zero for this solution and these parameters, so a fault "
        "there would not show."
    ]


def _degree(root: Expr, variable: str) -> float:
    """As a polynomial in `variable`, at most; infinite if it is none."""
    degree: dict[Expr, float] = {}
    for node in nodes([root]):
        args = [degree[arg] for arg in node.args]
        power = node.args[1].value if node.op == "^" and node.args[1].op == "number" else -1.0
        if not any(args):
            degree[node] = int(node.name == variable)
        elif node.op in ("+", "-", "negate") or (node.op == "/" and not args[1]):
            degree[node] = max(args)
        elif node.op == "*":
            degree[node] = sum(args)
        else:
            degree[node] = args[0] * power if power > 0 and power.is_integer() else math.inf
    return degree[root]
