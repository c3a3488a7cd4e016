"""Making up a solution: smooth, of order one, with no symmetry and no derivative that vanishes.

Each field is a product of waves and an oblique wave, so it is an eigenfunction of nothing, and one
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
LEVELS = (1.0, 0.5, 2.0)
"""About which the fields vary, by half of it. They stay positive, as a density must. A later level
is for equations that the first does not suit, such as one with sqrt(1 - u^2)."""
_GOLDEN = 0.6180339887


def invent(
    fields: Sequence[str], ranges: Ranges, operators: Mapping[str, Expr], level: float
) -> dict[str, str]:
    """A formula for each of `fields`. A velocity that must have no divergence has none."""
    names = list(operators)
    texts = {name: f"{level:g} + {_waves(names.index(name), ranges, level)}" for name in fields}
    for operator in operators.values():
        velocity = _divergence_of(operator, names, [axis for axis in ranges if axis != "t"])
        if velocity and set(velocity.values()) <= set(fields):
            texts |= _solenoidal(velocity, ranges, level, len(names))
    return texts


def _waves(seed: int, ranges: Ranges, size: float) -> str:
    def number(place: int, low: float, high: float) -> float:
        return low + (high - low) * ((1 + place + 7.3 * seed) * _GOLDEN % 1)

    def scaled(axis: str, wavenumber: float) -> str:
        low, high = ranges[axis]
        shifted = f"({axis} {'-+'[low < 0]} {abs(low):.6g})" if low else axis
        return f"{wavenumber / (high - low):.2g}*{shifted}"

    product = "*".join(
        f"{('sin', 'cos')[i % 2]}({scaled(axis, number(i, 2, 3.2))} + "
        f"{number(i + 4, 0.2, 0.7):.1f})"
        for i, axis in enumerate(ranges)
    )
    oblique = " + ".join(scaled(axis, number(i + 9, 0.8, 1.8)) for i, axis in enumerate(ranges))
    return f"{0.3 * size:.3g}*{product} + {0.2 * size:.3g}*cos({oblique} + {number(13, 0, 3):.1f})"


def _divergence_of(operator: Expr, fields: Sequence[str], axes: Sequence[str]) -> dict[str, str]:
    """The field along each axis, if the operator is a multiple of their divergence."""
    jets = jets_in([operator], fields)
    along = {by: name for name, by in jets}
    if not (sorted(along) == list(axes) and len(jets) == len({*along.values()}) == len(axes) > 1):
        return {}
    factors = tidied([differentiate([operator], {jet(*each): ONE})[0] for each in jets])
    return along if len(set(factors)) == 1 and not symbols(factors) & {*axes, *fields} else {}


def _solenoidal(
    velocity: Mapping[str, str], ranges: Ranges, level: float, seed: int
) -> dict[str, str]:
    """From a stream function for each pair of neighbouring axes."""
    texts = dict.fromkeys(velocity.values(), f"{level:g}")
    axes = sorted(velocity)
    for i, (a, b) in enumerate(pairwise(axes)):
        width = min(ranges[axis][1] - ranges[axis][0] for axis in (a, b))
        stream = _waves(seed + i, ranges, level * width / 2)
        texts[velocity[a]] += f" + d({stream}, {b})"
        texts[velocity[b]] += f" - d({stream}, {a})"
    return texts
