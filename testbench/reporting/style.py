"""The colour, marker and dashes that a method keeps wherever it is drawn.

Colours are from the schemes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell
apart. Within a family no two methods share a marker, so figures also read in grey.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str = ""
    """As matplotlib names it."""
    dashes: tuple[float, ...] = ()
    """Lengths of dash and gap, in line widths. Empty for a solid line."""


BLUE, RED, GREEN, ORANGE, PINK = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
SKY, INDIGO, WINE, OLIVE, INK = "#56b4e9", "#332288", "#882255", "#8a8a2b", "#1c1c1c"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, INDIGO, SKY, WINE, OLIVE)
DASHED, DOTTED, CHAIN = (4.0, 1.6), (1.2, 1.4), (5.0, 1.4, 1.2, 1.4)

REFERENCE = Style(INK, dashes=DASHED)
"""Of the true solution, which no method shares."""

_BUILT_IN = {
    "euler": Style(RED, "o"),
    "midpoint": Style(SKY, "v"),
    "heun": Style(GREEN, "^", DASHED),
    "ssprk3": Style(PINK, "<", CHAIN),
    "rk4": Style(INDIGO, "D"),
    "symplectic-euler": Style(BLUE, "s"),
    "verlet": Style(ORANGE, "P"),
    "yoshida4": Style(WINE, "p", DASHED),
    "yoshida6": Style(GREEN, "*", CHAIN),
    "ab2": Style(OLIVE, "X", DOTTED),
    "abm4": Style(SKY, ">", DASHED),
    "ode45": Style(WINE, "h"),
    "bs3": Style(ORANGE, "d", CHAIN),
    "dopri5": Style(SKY, "P", DASHED),
    "tsit5": Style(GREEN, "X"),
    "dop853": Style(INDIGO, ">", DOTTED),
    "backward-euler": Style(GREEN, "d"),
    "trapezoid": Style(PINK, "p"),
    "implicit-midpoint": Style(BLUE, "<", DASHED),
    "gauss4": Style(ORANGE, "^", DOTTED),
    "bdf2": Style(INDIGO, "v", CHAIN),
    "radau5": Style(RED, "*", DASHED),
    "scipy:RK23": Style(ORANGE, "o", DOTTED),
    "scipy:RK45": Style(BLUE, "^", DOTTED),
    "scipy:DOP853": Style(GREEN, "s", DOTTED),
    "scipy:Radau": Style(RED, "D", DOTTED),
    "scipy:BDF": Style(PINK, "v", DOTTED),
    "scipy:LSODA": Style(INDIGO, "X", DOTTED),
    "classic": Style(RED, "s"),
    "delta": Style(BLUE, "o", DASHED),
    "corrected": Style(GREEN, "D", CHAIN),
}
_SPARE_MARKERS = "Hx+1"
_SPARES = len(PALETTE) * len(_SPARE_MARKERS)


def style_of(method: str) -> Style:
    """A method's style. One that is not built in gets its own, which depends only on its name."""
    return styles_of([method])[method]


def styles_of(methods: Iterable[str]) -> dict[str, Style]:
    """`style_of` each method, except that two names never draw the same spare style."""
    styles: dict[str, Style] = {}
    for method in sorted(set(methods)):
        start = zlib.crc32(method.encode(errors="replace"))
        spares = (_spare(start + i) for i in range(_SPARES))
        free = (style for style in spares if style not in styles.values())
        styles[method] = _BUILT_IN.get(method) or next(free, _spare(start))
    return styles


def nth_style(index: int) -> Style:
    """For the curves of a chart that are not methods, such as one for each spacing."""
    dashes = ((), (), DASHED, CHAIN, DOTTED)[index % 5]
    return Style(PALETTE[index % len(PALETTE)], "os^DvP<X>p"[index % 10], dashes)


def _spare(index: int) -> Style:
    return Style(PALETTE[index % len(PALETTE)], _SPARE_MARKERS[index % len(_SPARE_MARKERS)])
