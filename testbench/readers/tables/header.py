"""Finds the names of a table's columns."""

import re
from collections.abc import Callable, Sequence

from testbench.base.errors import InputError
from testbench.readers.tables.numbers import is_number
from testbench.readers.tables.style import COMMENT, Style

MAX_HEADER_LINES = 8
"""A header is looked for in this many lines of text above the first row."""
MAX_HEADER_CHARACTERS = 20_000
"""Only this much of a line is searched for names or labels."""
MAX_NAME_LENGTH = 80
"""A message quotes this much of a name, and a bracket within a name may be this long."""

RATE_NAME = re.compile(
    r"(?:^|[\W_])(?:order|rate|ratio|eoc|slope)s?(?:$|[\W_\d])|^p$", re.IGNORECASE
)
"""This matches the name of a column that is worked out from two rows, so has no first value."""

NameTest = Callable[[str], bool]
"""A function that says whether a column's name is of some kind."""

_BRACKETED = r"\[[^\]]*\]|\([^)]*\)"
_NAME = re.compile(rf'"[^"]*"|(?:{_BRACKETED}|[^\s,])+(?:\s+(?:{_BRACKETED}|/\s+\S+))?')
_UNIT = re.compile(rf"(?:{_BRACKETED}|[-1]?|(?:[kmcµμn]?(?:m|s|g|J|N|Pa)|sec|rad|deg)(?:/\S+)?)")
_LABEL = re.compile(
    rf"""(?<!\w)([^\W\d]\w*(?:{_BRACKETED})?)["']?\s*[=:]\s*(?:np\.float\d+\()?([^\s;|)}}]+)"""
)
_COMMENT_MARK = re.compile(r"^\s*(?:[#%!@;]+|//|--)")


def bare_name(name: str) -> str:
    """Return a name without its unit, column number or markup: `2:x [m]` is x, and `y[0]` is y0."""
    name = re.sub(r"^\d+[:.]\s*|[$\\*`]", "", name)
    name = re.sub(r"[\[(](\d+)[\])]", r"\1", name)
    return re.sub(rf"\s*(?:{_BRACKETED}|/\s*\S+$|\sin\s+\S+$)", "", name).strip()


def split_labelled(line: str) -> tuple[tuple[str, ...], str]:
    """Return the labels of a line such as `t=0.1 x=2`, and its values with tabs between them."""
    pairs = [] if COMMENT.match(line) else _LABEL.findall(line[:MAX_HEADER_CHARACTERS])
    # With no space after its comma, a value runs on into the next label.
    if any("=" in value for _, value in pairs):
        pairs = _LABEL.findall(re.sub(r",(?=[^\W\d])", " ", line))
    elif any(":" in value for _, value in pairs):
        pairs = _LABEL.findall(line.replace(',"', ' "'))
    return tuple(label for label, _ in pairs), "\t".join(value.rstrip(",") for _, value in pairs)


def split_names(line: str, style: Style) -> list[str]:
    """Split a line into names, if possible in a way that gives one for each column."""
    text = _COMMENT_MARK.sub("", line) if COMMENT.match(line) else line
    text = re.sub(r"\\\\.*", "", text)  # This ends a row in LaTeX.
    text = re.sub(r"^\s*(?:columns?|variables)\s*[:=]", "", text, flags=re.IGNORECASE)
    splits = [_NAME.findall(text), re.split(r"\s*\t\s*|\s{2,}", text.strip())]
    if style.separator:
        if style.separator == "|":
            text = text.strip().removeprefix("|").removesuffix("|")
        cells = _split_outside_brackets(text, style.separator)
        while len(cells) > len(style.numeric) and not cells[-1].strip():
            cells.pop()
        splits.insert(0, cells)
    elif text.strip()[:1] in ("[", "(") and "," in text:
        splits.insert(0, text.strip("[]() ").split(","))
    names = next((split for split in splits if len(split) == len(style.numeric)), splits[0])
    return [name.strip().strip("\"'") for name in names]


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split text at each separator that is outside quotes and brackets."""
    outside = re.compile(rf"{re.escape(separator)}(?![^\[(]{{0,{MAX_NAME_LENGTH}}}[\])])")
    parts = re.split(r'("[^"]*")', text)
    parts[::2] = [outside.sub("\0", unquoted) for unquoted in parts[::2]]
    return "".join(parts).split("\0")


def find_names(above: Sequence[tuple[int, str]], style: Style, has_row_numbers: bool) -> list[str]:
    """Return the names in the nearest header among the numbered lines above the rows, if any.

    A first column of row numbers may have no name, as pandas and R print it. Empty columns at the
    end of the rows have their names too. A line of units is taken only if there is no other.
    """
    width = len(style.numeric)
    headers = []
    for line_number, line in reversed(above[-MAX_HEADER_LINES:]):
        names = split_names(line[:MAX_HEADER_CHARACTERS], style)
        if has_row_numbers and len(names) == width - 1:
            names.insert(0, "")
        if "=" in names or 2 * sum(map(is_number, names)) > len(names):
            continue
        if width <= len(names) <= width + style.trailing_blanks:
            headers.append(names)
        elif line_number == above[-1][0] and _is_meant_as_header(line, names, style):
            raise InputError(
                f"line {style.example_line}: has {width} cells, but the header on line "
                f"{line_number} names {len(names)}. {advice_on_cell_count(style)}"
            )
    for names in headers:
        if not all(map(_UNIT.fullmatch, names)):
            return names
    return headers[0] if headers else []


def find_ignored_columns(
    lines: Sequence[str], is_ignored: NameTest | None, style: Style
) -> frozenset[int]:
    """Return the columns whose names are ignored, in the nearest header above the example row."""
    if is_ignored is None:
        return frozenset()
    width = len(style.numeric)
    above = [line for line in lines[: style.example_line - 1] if line.strip()]
    for line in reversed(above[-MAX_HEADER_LINES:]):
        names = split_names(line[:MAX_HEADER_CHARACTERS], style)
        # Where there are separators, columns at the end may be empty in most rows.
        fits = len(names) >= width if style.separator else len(names) == width
        if fits and not any(map(is_number, names)):
            ignored = frozenset(j for j, name in enumerate(names) if name and is_ignored(name))
            if ignored:
                return ignored
    return frozenset()


def _is_meant_as_header(line: str, names: Sequence[str], style: Style) -> bool:
    """Return whether a line has single words with the table's separator between, unlike a title."""
    are_words = len(names) > 1 and all(re.fullmatch(r"[\w']*", bare_name(name)) for name in names)
    return are_words and style.separator in (",", ";") and not COMMENT.match(line)


def advice_on_cell_count(style: Style) -> str:
    """Return the end of an error about a row with too many or too few cells."""
    if style.separator == ",":
        return (
            "If commas are both separators and decimal marks, the table is ambiguous: write "
            "decimal points, or separate with semicolons. Otherwise give every row all its cells."
        )
    return "Give every row the same columns, with a separator between them."
