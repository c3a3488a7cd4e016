"""A table as LaTeX that fits the page of a plain article, however long or wide it is.

All widths are in units of one digit, at the size of a footnote.
"""

import math
import re
from collections.abc import Iterator

from testbench.reporting.document import Table
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import SUPERSCRIPTS

PAGE_WIDTH = 76
"""This many digits fit across the 345 points of an article."""
COLUMN_GAP = 1.4
"""The space between two columns."""
MIN_PROSE_WIDTH = 22
"""A column of sentences is at least this wide."""
MAX_UNBROKEN_WORD_LENGTH = 16
"""A word with more characters than this may break anywhere."""
MAX_FLOATING_TABLE_LINES = 32
"""A table with more lines than this does not float, so that it can continue over pages."""

_FROM_SUPERSCRIPTS = {superscript: plain for plain, superscript in SUPERSCRIPTS.items()}
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{letter: f"$\\{name}$" for name, letter in GREEK.items() if name.islower()},
    **{
        GREEK[name]: f"$\\{name}$"
        for name in ("Gamma", "Delta", "Theta", "Lambda", "Sigma", "Phi", "Omega")
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\u00a0": "~",
    "\n": " ",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "∝": r"$\propto$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "µ": r"$\mu$",
    "→": r"$\to$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "↗": r"$\nearrow$",
    "↘": r"$\searrow$",
    "✓": r"$\surd$",
    "✗": r"$\times$",
    **{chr(0x2080 + digit): f"$_{digit}$" for digit in range(10)},
}


def table_to_latex(table: Table) -> str:
    """Return the table. If it is too wide it comes in parts, which repeat the first column."""
    parts = [
        _part_to_latex(table, columns, is_first=i == 0)
        for i, columns in enumerate(_split_columns(table))
    ]
    packages = "booktabs,tabularx"
    if any("{longtable}" in part for part in parts):
        packages += ",longtable"
    notes = [rf"{{\footnotesize\raggedright {_escape(note.text)}\par}}" for note in table.notes]
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", *parts, *notes]) + "\n"


def _text_width(text: str) -> float:
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in "mwMW%@" or not character.isascii():
        return 1.8
    return 1.5 if character.isupper() else 1


def _column_width_range(table: Table, column: int) -> tuple[float, float]:
    """Return the least width that a column needs, and the width at which nothing in it wraps."""
    texts = [table.columns[column], *(cell.text for cell in table.cells_in_column(column))]
    words = [word[:MAX_UNBROKEN_WORD_LENGTH] for text in texts for word in text.split(" ")]
    least = max(map(_text_width, words))
    unwrapped = max(map(_text_width, texts))
    if unwrapped > 2 * MIN_PROSE_WIDTH:
        least = max(least, MIN_PROSE_WIDTH)
    return max(least, 1), max(unwrapped, 1)


def _split_columns(table: Table) -> list[list[int]]:
    """Return the indices of the columns in each part of the table."""
    parts = [[0]] if table.columns else []
    for column in range(1, len(table.columns)):
        needed = sum(_column_width_range(table, i)[0] + COLUMN_GAP for i in [*parts[-1], column])
        if needed > PAGE_WIDTH:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _column_widths(table: Table, columns: list[int]) -> list[float]:
    """Give each column its least width, and the same fraction of what more it could use."""
    least, unwrapped = zip(*(_column_width_range(table, i) for i in columns), strict=True)
    spare = PAGE_WIDTH - sum(least) - COLUMN_GAP * len(columns)
    fraction = min(1, max(spare, 0) / (sum(unwrapped) - sum(least) or 1))
    return [low + fraction * (high - low) for low, high in zip(least, unwrapped, strict=True)]


def _lines_in_cell(text: str, column_width: float) -> int:
    """Estimate how many lines a cell takes, allowing a quarter more for ragged ends."""
    width = _text_width(text)
    return math.ceil(1.25 * width / column_width) if width > column_width else 1


def _part_to_latex(table: Table, columns: list[int], is_first: bool) -> str:
    """Return some columns of the table as a floating table or, if they are tall, a longtable."""
    widths = _column_widths(table, columns)
    grid = [[table.columns[i] for i in columns]]
    grid += [[row.cells[i].text for i in columns] for row in table.rows]
    lines = sum(max(map(_lines_in_cell, row, widths)) for row in grid)
    headings, *rows = (" & ".join(map(_cell_to_latex, row)) + r" \\" for row in grid)
    specifiers = "".join(_column_specifiers(table, columns, widths))
    if is_first:
        caption = rf"\caption{{{_escape(table.caption)}}}\label{{tab:{table.anchor}}}"
    else:
        caption = r"\caption{Continued.}"
    small_type = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    header = [r"\toprule", headings, r"\midrule"]
    if lines > MAX_FLOATING_TABLE_LINES:
        opening = [f"{{{small_type}", rf"\begin{{longtable}}{{{specifiers}}}", rf"{caption}\\"]
        opening += [*header, r"\endfirsthead", *header, r"\endhead"]
        closing = [r"\end{longtable}}"]
    else:
        opening = [r"\begin{table}", rf"\centering{small_type}", caption]
        opening += [rf"\begin{{tabular}}{{{specifiers}}}", *header]
        closing = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*opening, *rows, r"\bottomrule", *closing])


def _column_specifiers(table: Table, columns: list[int], widths: list[float]) -> Iterator[str]:
    kinds = table.column_kinds()
    for column, width in zip(columns, widths, strict=True):
        if table.is_matrix and column > 0:
            alignment = "centering"
        elif kinds[column] == "number":
            alignment = "raggedleft"
        else:
            alignment = "raggedright"
        fraction = math.floor(1000 * width / PAGE_WIDTH) / 1000
        yield rf">{{\{alignment}\arraybackslash}}p{{{fraction}\linewidth}}"


def _cell_to_latex(text: str) -> str:
    """Escape a cell's text, and let a long word break anywhere except inside an exponent."""
    words = []
    for word in text.split(" "):
        if len(word) > MAX_UNBROKEN_WORD_LENGTH:
            pieces = re.findall("(?s)[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+|.", word)
            words.append(r"\allowbreak{}".join(map(_escape, pieces)))
        else:
            words.append(_escape(word))
    return " ".join(words)


def _escape(text: str) -> str:
    """Return LaTeX that prints the text as it is."""
    escaped = "".join(_ESCAPES.get(character, character) for character in text)
    escaped = re.sub(r"-(?=-)", "-{}", escaped)  # or two hyphens would become a dash
    return re.sub(
        "[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda match: f"$^{{{match[0].translate(_FROM_SUPERSCRIPTS)}}}$", escaped
    )
