"""A table as LaTeX that fits the page of a plain article, however long or wide it is."""

import math
import re
from collections.abc import Iterator

from testbench.reporting.document import Table
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import SUPERSCRIPTS

ACROSS = 76
"""Digits that fit across the 345 points of an article, in the size of its footnotes."""
GAP = 1.4
"""Between columns, in digits."""
PROSE = 22
"""A column of sentences gets at least this many."""
LONGEST_WORD = 16
"""A longer one may break anywhere."""
MOST_LINES = 32
"""A taller table does not float, so that it can go on over pages."""

_FROM_SUPERSCRIPTS = {above: plain for plain, above in SUPERSCRIPTS.items()}
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},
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


def as_latex(table: Table) -> str:
    """If it is too wide it comes in parts, each of which repeats the first column."""
    parts = [_part(table, columns, first=not i) for i, columns in enumerate(_parts(table))]
    packages = "booktabs,tabularx" + ",longtable" * any("{longtable}" in part for part in parts)
    notes = [rf"{{\footnotesize\raggedright {_latex(x.text)}\par}}" for x in table.notes]
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", *parts, *notes]) + "\n"


def _size(text: str) -> float:
    return sum(1.8 if x in "mwMW%@" or not x.isascii() else 1.5 if x.isupper() else 1 for x in text)


def _widths(table: Table, column: int) -> tuple[float, float]:
    """The least that it can take, and all that it could use."""
    texts = [table.columns[column], *(row.cells[column].text for row in table.rows)]
    words = [word[:LONGEST_WORD] for text in texts for word in text.split(" ")]
    least, most = max(map(_size, words)), max(map(_size, texts))
    return max(least, min(most, PROSE) * (most > 2 * PROSE), 1), max(most, 1)


def _parts(table: Table) -> list[list[int]]:
    parts = [[0]] if table.columns else []
    for i in range(1, len(table.columns)):
        if sum(_widths(table, j)[0] + GAP for j in [*parts[-1], i]) > ACROSS:
            parts.append([0])
        parts[-1].append(i)
    return parts


def _part(table: Table, columns: list[int], first: bool) -> str:
    least, most = zip(*(_widths(table, i) for i in columns), strict=True)
    spare = ACROSS - sum(least) - GAP * len(columns)
    share = min(1, max(spare, 0) / (sum(most) - sum(least) or 1))
    widths = [low + share * (high - low) for low, high in zip(least, most, strict=True)]
    grid = [[table.columns[i] for i in columns]]
    grid += [[row.cells[i].text for i in columns] for row in table.rows]
    # Ragged lines are a quarter empty.
    height = sum(
        max(
            math.ceil(1.25 * _size(x) / w) if _size(x) > w else 1
            for x, w in zip(row, widths, strict=True)
        )
        for row in grid
    )
    heading, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in grid)
    layout = "".join(_layout(table, columns, widths))
    caption = rf"\caption{{{_latex(table.caption)}}}\label{{tab:{table.anchor}}}"
    caption = caption if first else r"\caption{Continued.}"
    small, head = r"\footnotesize\setlength{\tabcolsep}{3pt}", [r"\toprule", heading, r"\midrule"]
    if height > MOST_LINES:
        opening = [f"{{{small}", rf"\begin{{longtable}}{{{layout}}}", rf"{caption}\\", *head]
        opening += [r"\endfirsthead", *head, r"\endhead"]
        return "\n".join([*opening, *rows, r"\bottomrule", r"\end{longtable}}"])
    opening = [r"\begin{table}", rf"\centering{small}", caption, rf"\begin{{tabular}}{{{layout}}}"]
    return "\n".join([*opening, *head, *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _layout(table: Table, columns: list[int], widths: list[float]) -> Iterator[str]:
    kinds = table.alignments()
    for i, width in zip(columns, widths, strict=True):
        side = "raggedleft" if kinds[i] == "number" else "raggedright"
        side = "centering" if table.matrix and i else side
        share = math.floor(1000 * width / ACROSS) / 1000
        yield rf">{{\{side}\arraybackslash}}p{{{share}\linewidth}}"


def _cell(text: str) -> str:
    return " ".join(
        r"\allowbreak{}".join(map(_latex, re.findall("(?s)[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+|.", word)))
        if len(word) > LONGEST_WORD
        else _latex(word)
        for word in text.split(" ")
    )


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in text)
    escaped = re.sub(r"-(?=-)", "-{}", escaped)
    return re.sub(
        "[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda x: f"$^{{{x[0].translate(_FROM_SUPERSCRIPTS)}}}$", escaped
    )
