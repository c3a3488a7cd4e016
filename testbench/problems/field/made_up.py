"""This module makes up a smooth solution of order one, with no symmetry and no zero derivative.

Each field is a product of waves plus an oblique wave, so it is an eigenfunction of nothing, and one
term of an equation can't be mistaken for another. There is about half a wave across the box, so
that coarse grids are already in the asymptotic range.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr, symbols
from testbench.expressions.partials import VARIABLES, jet, jets_in
from testbench.expressions.tidy import tidied

Ranges = Mapping[str, tuple[float, float]]
MEAN_LEVELS = (1.0, 0.5, 2.0)
"""The fields vary about one of these levels, by half of it, so they stay positive.

That suits a density. A later level is for equations that the first does not suit, such as one with
sqrt(1 - u^2).
"""
_GOLDEN_FRACTION = 0.6180339887
"""Multiples of this, modulo 1, spread evenly and never repeat."""


class Envelope(NamedTuple):
    """What a field's waves are multiplied by, so that its flux is continuous at an interface."""

    level: float
    """The field's value on the interfaces, as a fraction of its usual mean."""
    factor: str
    """A formula whose largest size is about 1."""
    stream_factor: str
    """The same for a stream function, whose slope must be zero on the interfaces too."""


def make_up_solution(
    fields: Sequence[str],
    ranges: Ranges,
    operators: Mapping[str, Expr],
    parameters: Mapping[str, float],
    level: float,
    envelopes: Mapping[str, Envelope] | None = None,
) -> dict[str, str]:
    """Return a formula for each of `fields`. A velocity that must have no divergence has none."""
    names = list(operators)
    envelopes = envelopes or {}
    radius = radius_from_axis(ranges, operators, parameters)
    texts = {}
    for name in fields:
        text = f"{level:g} + {_wave_formula(names.index(name), ranges, level, radius)}"
        if envelope := envelopes.get(name):
            text = f"0.4*{envelope.factor}*({text})"
            text = f"{envelope.level * level:g} + {text}" if envelope.level else text
        if radius and _is_singular(operators, name, name, radius, ranges, parameters):
            text = f"{1 / ranges[radius][1]:.2g}*{radius}*({text})"  # as a radial velocity is
        texts[name] = text
    for operator in operators.values():
        velocity = _divergence_components(operator, names, [axis for axis in ranges if axis != "t"])
        if velocity and set(velocity.values()) <= set(fields):
            envelope = next((envelopes[v] for v in velocity.values() if v in envelopes), None)
            texts |= _solenoidal_velocity(velocity, ranges, level, len(names), envelope)
    return texts


def radius_from_axis(
    ranges: Ranges, operators: Mapping[str, Expr], parameters: Mapping[str, float]
) -> str | None:
    """Return a coordinate, other than x, y and z, that starts from an axis of symmetry.

    There an equation has a term such as d(u, r)/r, and a smooth field is even in r.
    """
    for axis, (low, _) in ranges.items():
        if axis in VARIABLES or low:
            continue
        for name in operators:
            if _is_singular(operators, name, jet(name, axis), axis, ranges, parameters):
                return axis
            if _is_singular(operators, name, name, axis, ranges, parameters):
                return axis
    return None


def _is_singular(
    operators: Mapping[str, Expr],
    field: str,
    variable: str,
    axis: str,
    ranges: Ranges,
    parameters: Mapping[str, float],
) -> bool:
    """Return whether the factor of a jet variable grows as 1/r or faster towards r = 0.

    It is taken relative to that of the field's highest derivative by r, since an equation may have
    been multiplied through by r.
    """
    jets = jets_in(operators.values(), operators)
    at = {jet(name, *by): 0.6 for name, by in jets} | dict(parameters)
    at |= {name: low + 0.4 * (high - low) for name, (low, high) in ranges.items()}
    near_axis = {**at, axis: np.array([1e-6, 1e-8]) * ranges[axis][1]}
    for operator in operators.values():
        orders = [by for _, by in jets_in([operator], [field]) if {*by} == {axis}]
        if orders:
            factors = [
                differentiate([operator], {name: ONE})[0]
                for name in (variable, jet(field, *max(orders)))
            ]
            factor, highest = np.abs(evaluate(factors, near_axis))
            if factor[1] * highest[0] > 10 * factor[0] * highest[1]:
                return True
    return False


def _wave_formula(seed: int, ranges: Ranges, amplitude: float, radius: str | None = None) -> str:
    """Return a product of waves plus an oblique wave, with wavenumbers that depend on `seed`.

    They are even in the coordinate `radius`.
    """

    def quasi_random(index: int, low: float, high: float) -> float:
        return low + (high - low) * ((1 + index + 7.3 * seed) * _GOLDEN_FRACTION % 1)

    def scaled(axis: str, wavenumber: float) -> str:
        low, high = ranges[axis]
        if axis == radius:
            return f"{wavenumber / high**2:.2g}*{axis}^2"
        sign = "+" if low < 0 else "-"
        shifted = f"({axis} {sign} {abs(low):.6g})" if low else axis
        return f"{wavenumber / (high - low):.2g}*{shifted}"

    factors = []
    for i, axis in enumerate(ranges):
        function = "sin" if i % 2 == 0 else "cos"
        phase = quasi_random(i + 4, 0.2, 0.7)
        factors.append(f"{function}({scaled(axis, quasi_random(i, 2, 3.2))} + {phase:.1f})")
    product = "*".join(factors)
    oblique = " + ".join(
        scaled(axis, quasi_random(i + 9, 0.8, 1.8)) for i, axis in enumerate(ranges)
    )
    oblique_wave = f"cos({oblique} + {quasi_random(13, 0, 3):.1f})"
    return f"{0.3 * amplitude:.3g}*{product} + {0.2 * amplitude:.3g}*{oblique_wave}"


def _divergence_components(
    operator: Expr, fields: Sequence[str], axes: Sequence[str]
) -> dict[str, str] | None:
    """Return the field along each axis, if the operator is a multiple of their divergence."""
    jets = jets_in([operator], fields)
    if len(axes) < 2 or {by for _, by in jets} != {(axis,) for axis in axes}:
        return None
    field_along = {by[0]: name for name, by in jets}
    if not len(jets) == len(set(field_along.values())) == len(axes):
        return None
    factors = tidied([differentiate([operator], {jet(name, *by): ONE})[0] for name, by in jets])
    has_one_constant_factor = len(set(factors)) == 1 and not symbols(factors) & {*axes, *fields}
    return field_along if has_one_constant_factor else None


def _solenoidal_velocity(
    velocity: Mapping[str, str], ranges: Ranges, level: float, seed: int, envelope: Envelope | None
) -> dict[str, str]:
    """Return a velocity with no divergence, from a stream function for each two adjacent axes."""
    texts = dict.fromkeys(velocity.values(), f"{level:g}")
    axes = sorted(velocity)
    for i, (a, b) in enumerate(pairwise(axes)):
        width = min(ranges[axis][1] - ranges[axis][0] for axis in (a, b))
        stream = _wave_formula(seed + i, ranges, level * width / 2)
        if envelope:
            stream = f"0.2*{envelope.stream_factor}*({level * width / 2:.2g} + {stream})"
        texts[velocity[a]] += f" + d({stream}, {b})"
        texts[velocity[b]] += f" - d({stream}, {a})"
    return texts
