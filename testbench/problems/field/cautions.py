"""This module warns of what a manufactured solution leaves untested."""

import math
from collections.abc import Mapping

import numpy as np

from testbench.expressions.graph import Expr, nodes, number, substitute_all
from testbench.expressions.partials import derivative, expand_derivatives
from testbench.expressions.tidy import tidied
from testbench.problems.field.case import FieldCase
from testbench.problems.field.terms import format_term, single_terms

NEGLIGIBLE_FRACTION = 1e-10
"""A term that is this fraction of its equation's largest is only round-off."""
IDLE_SLOPE_FRACTION = 1e-7
"""A slope that is this fraction of the steepest is zero, but for the distance from an interface."""
MAX_TERMS_LISTED = 8
"""A warning names at most this many terms."""
ASSUMED_ORDER = 2
"""A code for which no order is claimed is taken to have this one."""


def cautions(case: FieldCase, in_space: Mapping[str, float], in_time: float | None) -> list[str]:
    """Return warnings of terms that vanish, and of polynomials that a scheme may get exactly.

    `in_space` has the orders that are claimed in space, by field, and `in_time` the one in time.
    """
    warnings = []
    if not case.is_discontinuous:  # A term that is zero between the jumps still acts at them.
        warnings = [text for name in case.fields for text in _vanishing_term_warnings(case, name)]
        warnings += _idle_interface_warnings(case)
    numbers = {name: number(value) for name, value in case.parameters.items()}
    for name in case.file.exact:
        (exact,) = tidied(substitute_all([case.exact[name]], numbers))
        # A centred stencil gains a degree by symmetry, and treats each axis by itself.
        order = in_space.get(name, ASSUMED_ORDER)
        degree = max(_polynomial_degree(exact, axis) for axis in case.box)
        if degree <= order + 1:
            warnings.append(_polynomial_warning(name, degree, " and in ".join(case.box), order))
        order = in_time or ASSUMED_ORDER
        degree = _polynomial_degree(exact, "t")
        if case.span and 0 < degree <= order:
            warnings.append(_polynomial_warning(name, degree, "t", order))
    return warnings


def _idle_interface_warnings(case: FieldCase) -> list[str]:
    """Return a warning for each interface across which nothing diffuses."""
    slopes = [derivative(exact, axis) for exact in case.exact.values() for axis in case.box]
    if not case.interfaces:
        return []
    steepest = np.abs(case.values(slopes, case.sample_points)).max()
    return [
        f"The solution has no slope at the interface {interface.name}, so a fault in the flux "
        "across it may not show. Give an [exact] solution that has a flux there."
        for interface in case.interfaces
        if np.abs(interface.crossings.values(slopes, 1)).max() < IDLE_SLOPE_FRACTION * steepest
    ]


def _polynomial_warning(name: str, degree: float, variables: str, order: float) -> str:
    return (
        f"exact.{name} is a polynomial of degree {degree:g} in {variables}, which a scheme of "
        f"order {order:g} may get exactly. Add a sine, or leave it out to have one made up."
    )


def _vanishing_term_warnings(case: FieldCase, equation: str) -> list[str]:
    """Return a warning if any terms of the equation are zero for the case's solution."""
    terms = single_terms(case, equation)
    applied = case.substitute_exact([expand_derivatives(term, case.fields) for term in terms])
    sizes = np.abs(case.values(applied, case.sample_points)).max(axis=1)
    threshold = NEGLIGIBLE_FRACTION * sizes.max()
    vanishing = [term for term, size in zip(terms, sizes, strict=True) if size <= threshold]
    if not vanishing:
        return []
    listed = ", ".join(format_term(case, term) for term in vanishing[:MAX_TERMS_LISTED])
    noun, verb = ("term", "is") if len(vanishing) == 1 else ("terms", "are")
    return [
        f"The {noun} {listed} of the equation for {equation} {verb} zero for this solution and "
        "these parameters, so a fault there would not show."
    ]


def _polynomial_degree(root: Expr, variable: str) -> float:
    """Return a bound on the degree in `variable`, which is infinite for a non-polynomial."""
    degree: dict[Expr, float] = {}
    for node in nodes([root]):
        arg_degrees = [degree[arg] for arg in node.args]
        if not any(arg_degrees):
            degree[node] = 1 if node.name == variable else 0
        elif node.op in ("+", "-", "negate") or (node.op == "/" and not arg_degrees[1]):
            degree[node] = max(arg_degrees)
        elif node.op == "*":
            degree[node] = sum(arg_degrees)
        elif _is_positive_integer_power(node):
            degree[node] = arg_degrees[0] * node.args[1].value
        else:
            degree[node] = math.inf
    return degree[root]


def _is_positive_integer_power(node: Expr) -> bool:
    if node.op != "^" or node.args[1].op != "number":
        return False
    exponent = node.args[1].value
    return exponent > 0 and exponent.is_integer()
