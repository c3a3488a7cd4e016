"""This module finds an equation's fluxes, and checks that a solution keeps them continuous.

Where the flux in d(flux, x) jumps, the derivative is a delta function, which a source that is given
as a formula does not have. No code could then converge to the solution.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.graph import (
    ONE,
    Expr,
    add,
    apply,
    multiply,
    nodes,
    substitute_all,
    symbols,
)
from testbench.expressions.partials import derivative, expand_derivatives, jet_formulas
from testbench.problems.field.switches import Crossings, switch_levels
from testbench.problems.field.terms import format_term

if TYPE_CHECKING:
    from testbench.problems.field.case import FieldCase

MAX_FLUX_MISMATCH = 1e-6
"""A flux may jump by this fraction of itself. More would show in a fine grid's error."""
MAX_SHOCK_MISMATCH = 1e-3
"""A shock's states are often typed with five digits, and no grid resolves it as well as this."""
MIN_LOCAL_SCALE = 1e-3
"""A flux that is near zero at an interface is measured against this much of its largest value."""


class Flux(NamedTuple):
    """The term factor · d(inner, by) of an equation."""

    factor: Expr
    inner: Expr
    by: str


def fluxes_in(root: Expr) -> list[Flux]:
    """Return the outermost derivatives in which a formula is linear, each with its factor."""
    order = nodes([root])
    factors = {root: ONE}
    fluxes = []
    for node in reversed(order):  # so each node has its whole factor before it passes that on
        if node not in factors:
            continue
        factor = factors[node]
        if node.op == "d":
            fluxes.append(Flux(factor, node.args[0], node.args[1].name))
        for arg, part in _linear_parts(node, factor):
            factors[arg] = add(factors[arg], part) if arg in factors else part
    return fluxes[::-1]


def _linear_parts(node: Expr, factor: Expr) -> list[tuple[Expr, Expr]]:
    """Return each argument in which a node is linear, with the factor that it has."""
    if node.op == "negate":
        return [(node.args[0], apply("negate", factor))]
    if node.op not in ("+", "-", "*", "/"):
        return []
    a, b = node.args
    if node.op == "*":
        return [(a, multiply(factor, b)), (b, multiply(factor, a))]
    if node.op == "/":
        return [(a, apply("/", factor, b))]
    return [(a, factor), (b, factor if node.op == "+" else apply("negate", factor))]


def broken_flux(
    case: "FieldCase", solution: Mapping[str, Expr], surfaces: Sequence[Crossings] | None = None
) -> str | None:
    """Return a clause that says where a solution makes a flux jump, or None if it never does.

    It is looked for on these `surfaces`, or else wherever any formula switches.
    """
    if not switch_levels([*case.equations.values(), *solution.values()], [*case.box, *case.fields]):
        return None
    for name, equation in case.equations.items():
        for fluxes, is_first_order in _balances(equation):
            if fault := _imbalance(case, solution, fluxes, is_first_order, surfaces):
                return f"in the equation for {name}, {fault}"
    return None


def _balances(equation: Expr) -> Iterator[tuple[list[Flux], bool]]:
    """Yield the fluxes of an equation and of each flux inside it, the innermost first.

    With each comes whether the equation has first derivatives only, and so may have shocks.
    """
    inners = [node.args[0] for node in nodes([equation]) if node.op == "d"]
    nested = list(filter(None, map(fluxes_in, dict.fromkeys(inners))))
    for fluxes in filter(None, [*nested, fluxes_in(equation)]):
        yield fluxes, not nested


def _imbalance(
    case: "FieldCase",
    solution: Mapping[str, Expr],
    fluxes: Sequence[Flux],
    is_first_order: bool,
    surfaces: Sequence[Crossings] | None,
) -> str | None:
    """Describe the first surface across which the normal part of these fluxes jumps."""

    def on_solution(roots: Sequence[Expr]) -> list[Expr]:
        expanded = [expand_derivatives(root, case.fields) for root in roots]
        return substitute_all(expanded, jet_formulas(expanded, solution))

    inners = on_solution([flux.inner for flux in fluxes])
    factors = on_solution([flux.factor for flux in fluxes])
    nonlinear = [
        factor
        for factor, flux in zip(factors, fluxes, strict=True)
        if is_first_order and symbols([flux.factor]) & {*case.fields}
    ]
    sizes = np.nan_to_num(np.abs(case.values(inners, case.sample_points))).max(axis=1)[:, None]
    tolerance = MAX_SHOCK_MISMATCH if is_first_order else MAX_FLUX_MISMATCH
    for crossings in case.crossings(inners) if surfaces is None else surfaces:
        normal = crossings.values([derivative(crossings.level, flux.by) for flux in fluxes])
        mismatch = _mismatch(crossings, inners, factors, normal, sizes)
        # A term such as u*d(u, x) has no one meaning at a shock.
        mismatch[crossings.jumps(nonlinear).any(axis=0)] = 0
        if mismatch.max() > tolerance:
            worst = crossings.subset(np.arange(len(mismatch)) == mismatch.argmax())
            return _describe(case, worst, fluxes, inners, normal[:, mismatch.argmax()])
    return None


@np.errstate(all="ignore")
def _mismatch(
    crossings: Crossings, inners: list[Expr], factors: list[Expr], normal: Floats, sizes: Floats
) -> Floats:
    """Return the strength of the delta function at each crossing, as a fraction of the flux.

    Where a factor jumps as well, its value on either side or their mean may be the one meant.
    """
    before, after = (crossings.values(factors, side) for side in (-1, 1))
    jumps = crossings.jumps(inners) * normal
    strengths = [np.abs((jumps * f).sum(axis=0)) for f in (before, after, (before + after) / 2)]
    local = np.maximum(*(np.abs(crossings.values(inners, side)) for side in (-1, 1)))
    weights = np.abs(normal) * np.minimum(np.abs(before), np.abs(after))
    # A flux that does not jump, such as a large advected one, sets no scale for those that do.
    scale = (weights * np.maximum(local, MIN_LOCAL_SCALE * sizes) * (jumps != 0)).sum(axis=0)
    return np.nan_to_num(np.min(strengths, axis=0) / scale, posinf=0)


def _describe(
    case: "FieldCase", point: Crossings, fluxes: Sequence[Flux], inners: list[Expr], normal: Floats
) -> str:
    """Say which flux jumps most at one point, and by how much."""
    place = ", ".join(f"{name} = {point.at[name][0]:.4g}" for name in case.variables)
    jumps = np.abs(point.jumps(inners)[:, 0] * normal)
    if any(flux.by == "t" and jump for flux, jump in zip(fluxes, jumps, strict=True)):
        return f"the jump at {place} does not move at the speed that its fluxes give it"
    i = int(jumps.argmax())
    before, after = (point.values(inners, side)[i, 0] for side in (-1, 1))
    term = format_term(case, fluxes[i].inner)
    return f"{term} jumps from {before:.7g} to {after:.7g} at {place}"
