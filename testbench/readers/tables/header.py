"""The names of a table's columns."""

import re
from collections.abc import Sequence

from testbench.base.errors import InputError
from testbench.readers.tables.numbers import number
from testbench.readers.tables.style import COMMENT, Style

DERIVED = re.compile(r"(?:^|[\W_])(?:order|rate|ratio|eoc|slope)s?(?:$|[\W_\d])|^p$", re.IGNORECASE)
"""A column worked out from two rows, which therefore has nothing in the first."""

_BRACKETED = r"\[[^\]]*\]|\([^)]*\)"
_NAME = re.compile(rf'"[^"]*"|(?:{_BRACKETED}|[^\s,])+(?:\s+(?:{_BRACKETED}|/\s+\S+))?')
_UNIT = re.compile(rf"(?:{_BRACKETED}|[-1]?|(?:[kmcµμn]?(?:m|s|g|J|N|Pa)|sec|rad|deg)(?:/\S+)?)")
_LABEL = re.compile(
    rf"""(?<!\w)([^\W\d]\w*(?:{_BRACKETED})?)["']?\s*[=:]\s*(?:np\.float\d+\()?([^\s;|)}}]+)"""
)
_LEAD_IN = re.compile(r"^\s*(?:[#%!@;]+|//|--)")
LOOKED_AT = 8
LONGEST_NAME = 80


def bare(name: str) -> str:
    """Without its unit, its column number or its markup: `2:x [m]` is x, and `y[0]` is y0."""
    name = re.sub(r"[\[(](\d+)[\])]", r"\1", re.sub(r"^\d+[:.]\s*|[$\\*`]", "", name))
    return re.sub(rf"\s*(?:{_BRACKETED}|/\s*\S+$|\sin\s+\S+$)", "", name).strip()


def labelled(line: str) -> tuple[tuple[str, ...], str]:
    """For a line such as `t=0.1 x=2`: its labels, and its values as a row."""
    pairs = [] if COMMENT.match(line) else _LABEL.findall(line[:20_000])
    if any("=" in value for _, value in pairs):
        pairs = _LABEL.findall(re.sub(r",(?=[^\W\d])", " ", line))
    elif any(":" in value for _, value in pairs):
        pairs = _LABEL.findall(line.replace(',"', ' "'))
    return tuple(name for name, _ in pairs), "\t".join(x.rstrip(",") for _, x in pairs)


def names_in(line: str, style: Style) -> list[str]:
    text = re.sub(r"\\\\.*", "", _LEAD_IN.sub("", line) if COMMENT.match(line) else line)
    text = re.sub(r"^\s*(?:columns?|variables)\s*[:=]", "", text, flags=re.IGNORECASE)
    ways = [_NAME.findall(text), re.split(r"\s*\t\s*|\s{2,}", text.strip())]
    if style.separator:
        if style.separator == "|":
            text = text.strip().removeprefix("|").removesuffix("|")
        cells = _parted(text, style.separator)
        while len(cells) > len(style.numeric) and not cells[-1].strip():
            cells.pop()
        ways.insert(0, cells)
    elif text.strip()[:1] in ("[", "(") and "," in text:
        ways.insert(0, text.strip("[]() ").split(","))
    fitting = next((way for way in ways if len(way) == len(style.numeric)), ways[0])
    return [name.strip().strip("\"'") for name in fitting]


def _parted(text: str, separator: str) -> list[str]:
    """At each separator that is outside quotes and brackets."""
    outside = re.compile(rf"{re.escape(separator)}(?![^\[(]{{0,{LONGEST_NAME}}}[\])])")
    parts = re.split(r'("[^"]*")', text)
    parts[::2] = [outside.sub("\0", part) for part in parts[::2]]
    return "".join(parts).split("\0")


def find_names(above: Sequence[tuple[int, str]], style: Style, counted: bool) -> list[str]:
    """From the lines of text above the rows; empty if none of them is a header.

    If the first column is `counted`, it may have no name, as pandas and R print it.
    Empty columns at the end of the rows have their names too.
    """
    width, found = len(style.numeric), []
    for i, line in reversed(above[-LOOKED_AT:]):
        names = names_in(line[:20_000], style)
        if counted and len(names) == width - 1:
            names.insert(0, "")
        if "=" in names or sum(number(name) is not None for name in names) * 2 > len(names):
            continue
        if width <= len(names) <= width + style.blanks:
            found.append(names)
        elif i == above[-1][0] and _is_meant_as_header(line, names, style):
            raise InputError(
                f"line {style.example}: has {width} cells, but the header on line {i} names "
                f"{len(names)}. {mend_for(style)}"
            )
    real = [names for names in found if not all(map(_UNIT.fullmatch, names))]
    return (real or found or [[]])[0]


def _is_meant_as_header(line: str, names: Sequence[str], style: Style) -> bool:
    """Single words with the table's own separator between them, unlike a title."""
    words = len(names) > 1 and all(re.fullmatch(r"[\w']*", bare(name)) for name in names)
    return words and style.separator in (",", ";") and not COMMENT.match(line)


def mend_for(style: Style) -> str:
    if style.separator == ",":
        return (
            "If commas are both separators and decimal marks, the table is ambiguous: write "
            "decimal points, or separate with semicolons. Otherwise give every row all its cells."
        )
    return "Give every row the same columns, with a separator between them."
