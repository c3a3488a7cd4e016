"""The colour, marker and dashes that a method keeps wherever it is drawn.

Colours are from the schemes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell
apart. Further colours are used only when more methods are shown together than those schemes have.
Within a family no two methods share a marker, so figures also read in grey.
"""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from testbench.base.arrays import Floats


@dataclass(frozen=True)
class Style:
    """How one curve is drawn."""

    colour: str
    marker: str = ""
    """The marker, as matplotlib names it."""
    dashes: tuple[float, ...] = ()
    """The lengths of dashes and gaps, in line widths. A solid line has none."""


BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
SKY = "#56b4e9"
INDIGO = "#332288"
WINE = "#882255"
OLIVE = "#8a8a2b"
INK = "#1c1c1c"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, INDIGO, SKY, WINE, OLIVE)
LIGHTNESS_RANGE = (0.42, 0.76)
"""A further colour's lightness in Oklab. A darker line looks black, and a paler one is faint."""
CHROMA_RANGE = (0.06, 0.2)
"""A further colour's chroma in Oklab. A duller line looks like the grey ones in the background."""

DASHED = (4.0, 1.6)
DOTTED = (1.2, 1.4)
DASH_DOT = (5.0, 1.4, 1.2, 1.4)

REFERENCE_STYLE = Style(INK, dashes=DASHED)
"""The style of the reference solution, which no method shares."""

_BUILT_IN_STYLES = {
    "euler": Style(RED, "o"),
    "midpoint": Style(SKY, "v"),
    "heun": Style(GREEN, "^", DASHED),
    "ssprk3": Style(PINK, "<", DASH_DOT),
    "rk4": Style(INDIGO, "D"),
    "symplectic-euler": Style(BLUE, "s"),
    "verlet": Style(ORANGE, "P"),
    "yoshida4": Style(WINE, "p", DASHED),
    "yoshida6": Style(GREEN, "*", DASH_DOT),
    "ab2": Style(OLIVE, "X", DOTTED),
    "abm4": Style(SKY, ">", DASHED),
    "ode45": Style(WINE, "h"),
    "bs3": Style(ORANGE, "d", DASH_DOT),
    "dopri5": Style(SKY, "P", DASHED),
    "tsit5": Style(GREEN, "X"),
    "dop853": Style(INDIGO, ">", DOTTED),
    "taylor": Style(PINK, "o", DASH_DOT),
    "backward-euler": Style(GREEN, "d"),
    "trapezoid": Style(PINK, "p"),
    "implicit-midpoint": Style(BLUE, "<", DASHED),
    "gauss4": Style(ORANGE, "^", DOTTED),
    "bdf2": Style(INDIGO, "v", DASH_DOT),
    "radau5": Style(RED, "*", DASHED),
    "scipy:RK23": Style(ORANGE, "o", DOTTED),
    "scipy:RK45": Style(BLUE, "^", DOTTED),
    "scipy:DOP853": Style(GREEN, "s", DOTTED),
    "scipy:Radau": Style(RED, "D", DOTTED),
    "scipy:BDF": Style(PINK, "v", DOTTED),
    "scipy:LSODA": Style(INDIGO, "X", DOTTED),
    "euler-maruyama": Style(RED, "o"),
    "milstein": Style(BLUE, "s"),
    "stochastic-heun": Style(GREEN, "^", DASHED),
    "classic": Style(RED, "s"),
    "delta": Style(BLUE, "o", DASHED),
    "corrected": Style(GREEN, "D", DASH_DOT),
}
_SPARE_MARKERS = "HXPd"
"""Markers for users' methods. Each has an inside, so that it can be drawn open."""


def style_of(method: str) -> Style:
    """Return the style of a method that is shown alone. A user's depends only on its name."""
    index = zlib.crc32(method.encode(errors="replace"))
    spare = Style(PALETTE[index % len(PALETTE)], _SPARE_MARKERS[index % len(_SPARE_MARKERS)])
    return _BUILT_IN_STYLES.get(method, spare)


def styles_of(*groups: Iterable[str]) -> dict[str, Style]:
    """Return a style for each method, such that no two methods of a group share a colour.

    A group is the methods that are shown together. Each keeps `style_of` it where it can, with the
    built-in methods first. The others get the colour that is least like those of their companions.
    """
    companions: dict[str, set[str]] = {}
    for group in map(set, groups):
        for method in group:
            companions.setdefault(method, set()).update(group)
    built_in = [method for method in _BUILT_IN_STYLES if method in companions]
    methods = built_in + sorted(companions.keys() - built_in)
    styles: dict[str, Style] = {}

    def beside(method: str) -> list[Style]:
        return [styles[other] for other in companions[method] if other in styles]

    for method in methods:
        if all(style.colour != style_of(method).colour for style in beside(method)):
            styles[method] = style_of(method)
    for method in methods:
        if method not in styles:
            colour = unused_colour({style.colour for style in beside(method)})
            styles[method] = replace(style_of(method), colour=colour)
    for method in methods[len(built_in) :]:
        style = styles.pop(method)
        markers = [other.marker for other in beside(method)]
        rarest = min([style.marker, *_SPARE_MARKERS], key=markers.count)
        styles[method] = replace(style, marker=rarest)
    return styles


def nth_style(index: int) -> Style:
    """Return a style for a curve that is not a method, such as one for each spacing."""
    markers = "os^DvP<X>p"
    dashes = ((), (), DASHED, DASH_DOT, DOTTED)
    colours = list(PALETTE)
    while len(colours) <= index:
        colours.append(unused_colour(colours))
    return Style(colours[index], markers[index % len(markers)], dashes[index % len(dashes)])


def unused_colour(used: Collection[str]) -> str:
    """Return the colour that is least like any in `used`: one of the palette, if any is left."""
    candidates = tuple(colour for colour in PALETTE if colour not in used) or _further_colours()
    differences = _to_oklab(candidates)[:, None] - _to_oklab((INK, *sorted(used)))
    return candidates[int(np.linalg.norm(differences, axis=2).min(axis=1).argmax())]


@cache
def _further_colours() -> tuple[str, ...]:
    """Return the colours, of a lattice in RGB, that make a clear line on white."""
    lattice = tuple("#" + bytes(rgb).hex() for rgb in product(range(0, 256, 17), repeat=3))
    lightness, a, b = _to_oklab(lattice).T
    chroma = np.hypot(a, b)
    is_clear = (lightness.clip(*LIGHTNESS_RANGE) == lightness) & (
        chroma.clip(*CHROMA_RANGE) == chroma
    )
    return tuple(lattice[i] for i in np.flatnonzero(is_clear))


def _to_oklab(colours: tuple[str, ...]) -> Floats:
    """Return a row for each colour in Ottosson's Oklab (2020), where distance is as it is seen."""
    digits = "".join(colours).replace("#", "")
    rgb = np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(-1, 3) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    to_lab = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.asarray(np.cbrt(linear @ np.transpose(to_cones)) @ np.transpose(to_lab))
