"""This module makes up a smooth solution of order one, with no symmetry and no zero derivative.

Each field is a product of waves plus an oblique wave, so it is an eigenfunction of nothing, and one
term of an equation can't be mistaken for another. There is about half a wave across the box, so
that coarse grids are already in the asymptotic range.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, Expr, symbols
from testbench.expressions.partials import jet, jets_in
from testbench.expressions.tidy import tidied

Ranges = Mapping[str, tuple[float, float]]
MEAN_LEVELS = (1.0, 0.5, 2.0)
"""The fields vary about one of these levels, by half of it, so they stay positive.

That suits a density. A later level is for equations that the first does not suit, such as one with
sqrt(1 - u^2).
"""
_GOLDEN_FRACTION = 0.6180339887
"""Multiples of this, modulo 1, spread evenly and never repeat."""


def make_up_solution(
    fields: Sequence[str], ranges: Ranges, operators: Mapping[str, Expr], level: float
) -> dict[str, str]:
    """Return a formula for each of `fields`. A velocity that must have no divergence has none."""
    names = list(operators)
    texts = {
        name: f"{level:g} + {_wave_formula(names.index(name), ranges, level)}" for name in fields
    }
    for operator in operators.values():
        velocity = _divergence_components(operator, names, [axis for axis in ranges if axis != "t"])
        if velocity and set(velocity.values()) <= set(fields):
            texts |= _solenoidal_velocity(velocity, ranges, level, len(names))
    return texts


def _wave_formula(seed: int, ranges: Ranges, amplitude: float) -> str:
    """Return a product of waves plus an oblique wave, with wavenumbers that depend on `seed`."""

    def quasi_random(index: int, low: float, high: float) -> float:
        return low + (high - low) * ((1 + index + 7.3 * seed) * _GOLDEN_FRACTION % 1)

    def scaled(axis: str, wavenumber: float) -> str:
        low, high = ranges[axis]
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
    field_along = {by: name for name, by in jets}
    if len(axes) < 2 or sorted(field_along) != list(axes):
        return None
    if not len(jets) == len(set(field_along.values())) == len(axes):
        return None
    factors = tidied([differentiate([operator], {jet(name, by): ONE})[0] for name, by in jets])
    has_one_constant_factor = len(set(factors)) == 1 and not symbols(factors) & {*axes, *fields}
    return field_along if has_one_constant_factor else None


def _solenoidal_velocity(
    velocity: Mapping[str, str], ranges: Ranges, level: float, seed: int
) -> dict[str, str]:
    """Return a velocity with no divergence, from a stream function for each two adjacent axes."""
    texts = dict.fromkeys(velocity.values(), f"{level:g}")
    axes = sorted(velocity)
    for i, (a, b) in enumerate(pairwise(axes)):
        width = min(ranges[axis][1] - ranges[axis][0] for axis in (a, b))
        stream = _wave_formula(seed + i, ranges, level * width / 2)
        texts[velocity[a]] += f" + d({stream}, {b})"
        texts[velocity[b]] += f" - d({stream}, {a})"
    return texts
