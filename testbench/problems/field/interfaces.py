"""This module finds where a coefficient jumps, and shapes a solution that suits such interfaces.

If Φ is zero on every interface, then c + Φ·w/k has the flux w·∇Φ there, from either side. That is
continuous, and it is not zero, so a code that averages k wrongly is found out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import (
    ONE,
    ZERO,
    Expr,
    add,
    apply,
    multiply,
    nodes,
    number,
    substitute,
    symbol,
    symbols,
)
from testbench.expressions.partials import expand_derivatives, jet, jets_in
from testbench.expressions.printing import CASE_FILE_NOTATION, Text, format_node
from testbench.problems.field.fluxes import fluxes_in
from testbench.problems.field.made_up import Envelope
from testbench.problems.field.switches import Crossings, switch_levels

if TYPE_CHECKING:
    from testbench.problems.field.case import FieldCase

MIN_COEFFICIENT_JUMP = 1e-9
"""An equation that changes by less than this fraction across a switch has no interface there."""
MAX_TEXT_LENGTH = 20_000
"""No coefficient is written into a made-up solution if its text is longer than this."""
_EXACT_NOTATION = replace(CASE_FILE_NOTATION, number=lambda value: repr(value).removesuffix(".0"))


@dataclass(frozen=True, eq=False)
class Interface:
    """A surface across which a coefficient jumps."""

    name: str
    """Its equation, such as "x = 0.5"."""
    position: dict[str, float]
    """The axis and the coordinate of a plane that lies across an axis, and otherwise empty."""
    crossings: Crossings


def find_interfaces(case: "FieldCase") -> list[Interface]:
    """Return the surfaces on which the equations jump, whatever the fields are."""
    equations = list(case.equations.values())
    if not switch_levels(equations, case.box):
        return []
    # With the derivatives left undone, d(k*u, x) shows the jump of k and not only that of k'.
    parts = [part for node in nodes(equations) if node.op == "d" for part in node.args[:1]]
    roots = [expand_derivatives(root, case.fields) for root in (*equations, *parts)]
    jets = [jet(name, *by) for name, by in jets_in(roots, case.fields)]
    values = np.random.default_rng(0).uniform(0.3, 0.7, len(jets))
    for name, value in zip(jets, values, strict=True):
        roots = [substitute(root, {name: number(value)}) for root in roots]
    interfaces: list[Interface] = []
    for crossings in case.crossings(roots):
        threshold = MIN_COEFFICIENT_JUMP * np.abs(crossings.values(roots, 1))
        jumps = (np.abs(crossings.jumps(roots)) > threshold).any(axis=0)
        for known in interfaces:
            before, after = (crossings.values([known.crossings.level], n)[0] for n in (-1, 1))
            jumps &= before * after > 0
        if jumps.any():
            crossings = crossings.subset(np.asarray(jumps))
            interfaces.append(_interface(case, crossings))
    return interfaces


def _interface(case: "FieldCase", crossings: Crossings) -> Interface:
    """Return a surface, which is named by a coordinate's value if it is a plane across an axis."""
    for axis, (low, high) in case.box.items():
        if np.ptp(crossings.at[axis]) < 1e-9 * (high - low):
            steps = round((crossings.at[axis][0] - low) / (high - low), 12)
            value = float(low + steps * (high - low))
            return Interface(f"{axis} = {value:.6g}", {axis: value}, crossings)
    level = crossings.level
    a, b = level.args if level.op == "-" else (level, ZERO)
    return Interface(f"{_text(case, a):.100} = {_text(case, b):.100}", {}, crossings)


def envelopes(case: "FieldCase", radius: str | None) -> Iterator[dict[str, Envelope]]:
    """Yield ways to shape the fields at the interfaces, with the best test of a code first.

    The last has no slope at an interface. It suits most equations, but has no flux there to test.
    `radius` is a coordinate in which the fields must be even.
    """
    levels = [interface.crossings.level for interface in case.interfaces]
    if radius:
        opposite = {radius: apply("negate", symbol(radius))}
        for level_set in list(levels):
            mirrored = substitute(level_set, opposite)
            if not np.allclose(*case.values([level_set, mirrored], case.sample_points)):
                levels.append(mirrored)
    vanishing = reduce(multiply, levels)
    for axis in case.box:
        for level in (1.0, 0.0):
            shaped = {}
            for name in case.fields:
                conductivity = _jumping_coefficient(case, name, jet(name, axis), level)
                speed = _jumping_coefficient(case, name, name, level, along=axis)
                if conductivity:
                    shaped[name] = _envelope(case, level, vanishing, conductivity, vanishing)
                elif speed:
                    shaped[name] = _envelope(case, 0.0, ONE, speed, vanishing)
            if shaped:
                yield shaped
    for level in (1.0, 0.0):
        flat = _envelope(case, level, apply("^", vanishing, number(2)), ONE, vanishing)
        yield dict.fromkeys(case.fields, flat)


def _envelope(
    case: "FieldCase", level: float, numerator: Expr, divisor: Expr, vanishing: Expr
) -> Envelope:
    def normalised(root: Expr) -> str:
        size = np.nanmax(np.abs(case.values([root], case.sample_points)))
        return f"{1 / size:.2g}*({_text(case, root)})"

    shape = numerator if divisor is ONE else apply("/", numerator, divisor)
    return Envelope(level, normalised(shape), normalised(multiply(vanishing, shape)))


def _jumping_coefficient(
    case: "FieldCase", field: str, variable: str, level: float, along: str | None = None
) -> Expr | None:
    """Return what jumps in the factor of a jet variable, in a flux of the field's own equation.

    The flux is `along` an axis, which by default is that of the variable's derivative. The fields
    are taken to be at `level`, as they will be on an interface.
    """
    along = along or variable.rpartition("'")[2]
    inners = [flux.inner for flux in fluxes_in(case.equations[field]) if flux.by == along]
    expanded = [expand_derivatives(inner, case.fields) for inner in inners]
    coefficient = reduce(add, differentiate(expanded, {variable: ONE}), ZERO)
    coefficient = substitute(coefficient, dict.fromkeys(case.fields, number(level)))
    if jets_in([coefficient], case.fields):
        return None
    # A smooth factor, such as the radius, does no harm to the flux, and may be zero somewhere.
    jumping = [part for part in _factors(coefficient) if _jumps_anywhere(part, case.interfaces)]
    product = reduce(multiply, jumping, ONE)
    is_usable = jumping and np.abs(case.values([product], case.sample_points)).min() > 0
    return product if is_usable else None


def _factors(product: Expr) -> list[Expr]:
    factors: list[Expr] = []
    pending = [product]
    while pending and len(factors) < MAX_TEXT_LENGTH:
        node = pending.pop()
        if node.op in ("*", "negate"):
            pending += node.args
        else:
            factors.append(node)
    return factors


def _jumps_anywhere(root: Expr, interfaces: Sequence[Interface]) -> bool:
    if not symbols([root]):
        return False
    return any(interface.crossings.jumps([root]).any() for interface in interfaces)


def _text(case: "FieldCase", root: Expr) -> str:
    """Return a formula in full, with the names of the case's definitions where they fit."""
    names = {
        meaning: name
        for name, meaning in case.scope.meanings.items()
        if meaning.args and not symbols([meaning]) & {*case.fields}
    }
    texts: dict[Expr, Text] = {}
    for node in nodes([root], lambda node: () if node in names else node.args):
        texts[node] = (
            Text(names[node]) if node in names else format_node(node, texts, _EXACT_NOTATION)
        )
        if len(texts[node].text) > MAX_TEXT_LENGTH:
            raise InputError("equations: a coefficient is too long. Put it under [definitions].")
    return texts[root].text
