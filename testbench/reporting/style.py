"""The colour, marker and dashes that a method keeps wherever it is drawn.

Colours are from the schemes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell
apart. Within a family no two methods share a marker, so figures also read in grey.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass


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
    "classic": Style(RED, "s"),
    "delta": Style(BLUE, "o", DASHED),
    "corrected": Style(GREEN, "D", DASH_DOT),
}
_SPARE_MARKERS = "Hx+1"
"""Markers that no built-in method has, for users' methods."""
_SPARE_STYLE_COUNT = len(PALETTE) * len(_SPARE_MARKERS)


def style_of(method: str) -> Style:
    """Return a method's style. That of a user's method depends only on its name."""
    return styles_of([method])[method]


def styles_of(methods: Iterable[str]) -> dict[str, Style]:
    """Return `style_of` each method, except that two methods avoid the same spare style."""
    styles: dict[str, Style] = {}
    for method in sorted(set(methods)):
        start = zlib.crc32(method.encode(errors="replace"))
        spares = (_spare_style(start + i) for i in range(_SPARE_STYLE_COUNT))
        unused = (style for style in spares if style not in styles.values())
        styles[method] = _BUILT_IN_STYLES.get(method) or next(unused, _spare_style(start))
    return styles


def nth_style(index: int) -> Style:
    """Return a style for a curve that is not a method, such as one for each spacing."""
    markers = "os^DvP<X>p"
    dashes = ((), (), DASHED, DASH_DOT, DOTTED)
    colour = PALETTE[index % len(PALETTE)]
    return Style(colour, markers[index % len(markers)], dashes[index % len(dashes)])


def _spare_style(index: int) -> Style:
    return Style(PALETTE[index % len(PALETTE)], _SPARE_MARKERS[index % len(_SPARE_MARKERS)])
