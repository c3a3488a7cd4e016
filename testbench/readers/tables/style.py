"""Working out how a table's lines divide into cells, from a sample of them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from testbench.base.errors import InputError
from testbench.readers.tables.numbers import MISSING, number

# A spreadsheet's #DIV/0! or ##### in the first cell is damage, not a comment.
COMMENT = re.compile(
    r"\s*(?:#(?!#{2,}[;,\t]\s*[-\d]|N/A|DIV/0|NUM!|VALUE!|REF!)|%|!|//|@|--\s|;(?!.*\w;))"
)
WORD = re.compile(r"(?<![\w.])(?!(?:nan|inf|infinity)\b)[^\W\d]\w*", re.IGNORECASE)
CURRENCY = "$€£¥￥"
"""A spreadsheet's currency formats are the nearest to hand that show negatives in brackets."""

_WRAPPER = re.compile(r"(?:np\.|numpy\.)?(?:float\d+|int\d+|array|tensor|mpf|Decimal)\(|\(ind\)")
_EXPONENT = re.compile(r"(?<=\d)\(([-+]\d{1,3})\)")  # 1.23(-4), as in older papers
_UNCERTAINTY = re.compile(r"(\.\d{1,20})\((\d+)\)")  # 1.23(4) is not two numbers, nor surely one
_PLAIN = str.maketrans(
    dict.fromkeys("()（）[]{}\xa0\u202f\u2009", " ")
    | dict.fromkeys(CURRENCY, "")
    | dict.fromkeys("−－–‐‑‒▲△", "-")  # the triangles are Japanese spreadsheets'
    | {"│": "|", "．": ".", "，": ",", "’": "'"}
)
_NUMERAL = re.compile(r"(?<![\w.])\d*\.?\d+|\b(?:nan|inf)", re.IGNORECASE)
_GLUED = re.compile(r"(?<=\d)(?=[-+]\d*\.\d)")
_REMARK = re.compile(r"\s(?:#\s|#[a-z]|%\s*[^\W\d]|!|//).*|\\\\.*")
_POINT = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[a-zA-Z][-+]?\d+)?")
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ ']\d{3})+(?:[.,]\d+)?")
_DRESSED = re.compile(r"(- *)?(\d[\d.,' ]{0,40}?) ?(%)?(-)?")
_SWAPPED = str.maketrans(",.", ".,")


def plain(text: str) -> str:
    """Without the brackets and wrappers that printing a list or an array leaves."""
    if "(" in text:
        text = _EXPONENT.sub(r"e\1", _WRAPPER.sub(" ", text)).replace(",(", ",")
        text = _UNCERTAINTY.sub(r"\1±\2", text)
    return text.translate(_PLAIN)


@dataclass(frozen=True)
class Style:
    separator: str | None
    """None for white space, with or without a comma before it."""
    decimal_comma: bool = False
    numeric: tuple[bool, ...] = ()
    """For each cell of a row, whether it holds a number."""
    example: int = 0
    """The first line that has just those cells."""
    blanks: int = 0
    """How many empty cells follow them there."""

    def split(self, line: str) -> list[str]:
        """The cells of a line that is already `plain`."""
        line = _REMARK.sub("", line)
        if self.separator is None:
            line = _GLUED.sub(" ", f"{line.rstrip().rstrip(';')} ".replace(", ", " "))
            return [cell.strip("\"',") for cell in line.split()]
        if self.separator == "|":
            line = line.strip().removeprefix("|").removesuffix("|")
        cells = line.split(self.separator)
        if '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        cells = [cell.strip().strip("'\"") for cell in cells]
        while len(cells) > len(self.numeric) and not cells[-1]:
            cells.pop()
        return cells

    def standard(self, cell: str) -> str:
        """With a decimal point, its sign in front, and without marks between the thousands."""
        cell = _undressed(cell)
        if _SPACED.fullmatch(cell):
            cell = re.sub("[ ']", "", cell)
        swapped = cell.translate(_SWAPPED) if self.decimal_comma else cell
        if "," not in swapped:
            return swapped
        return swapped.replace(",", "") if _POINT.fullmatch(swapped) else f"{cell}?"


def _undressed(cell: str) -> str:
    """From a spreadsheet's formats: `- 5` and `5-` are -5, and `5%` is 5e-2."""
    found = _DRESSED.fullmatch(cell)
    if not found or (found[1] and found[4]):
        return cell
    return "-" * bool(found[1] or found[4]) + found[2] + "e-2" * bool(found[3])


def find_style(sample: Sequence[tuple[int, str]], separator: str | None) -> Style:
    """`sample` has the number and the text of some lines. `separator` is one that was declared."""
    lines = [(i, plain(line)) for i, line in sample if not COMMENT.match(line)]
    counts = [(len(_NUMERAL.findall(x[:2000])), len(WORD.findall(x[:2000]))) for _, x in lines]
    pure = [line for line, (n, words) in zip(lines, counts, strict=True) if n > 1 and not words]
    mixed = [line for line, (n, words) in zip(lines, counts, strict=True) if n > max(1, words - 2)]
    rows = pure if 3 * len(pure) >= len(mixed) else mixed
    if not rows:
        raise InputError(
            "has no rows of two or more numbers. A table needs a column of times or steps, and "
            "one or more of values."
        )
    style = Style(separator or _separator([line[:2000] for _, line in rows]))
    split = [(i, style.split(line)) for i, line in rows]
    style = replace(style, decimal_comma=_has_decimal_commas(style, split))

    width = Counter(len(cells) for _, cells in reversed(split)).most_common(1)[0][0]
    full = [cells for _, cells in split if len(cells) == width]

    def holds_numbers(column: Sequence[str]) -> bool:
        words = [
            x for x in column if x.lower() not in MISSING and number(style.standard(x)) is None
        ]
        return any(column) and 2 * sum(bool(WORD.match(x)) for x in words) <= len(column)

    numeric = tuple(map(holds_numbers, zip(*full, strict=True)))
    example = next(i for i, cells in split if len(cells) == width)
    text = dict(rows)[example].rstrip(" ")
    blanks = len(text) - len(text.rstrip(style.separator or ""))
    return replace(style, numeric=numeric, example=example, blanks=blanks)


def _separator(rows: Sequence[str]) -> str | None:
    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, row)) for row in rows) > len(rows)

    for mark in ";|&":
        if usual(rf"\S\s*[{mark}]\s*[^\s{mark}]"):
            return mark
    if usual(r"[\d.]\s+[-+]?\.?\d"):
        # Tabs keep the place of an empty cell, unless they are only there to line things up.
        lined_up = usual(r"\t\t|^\t|[\d.] +[-+]?\.?\d")
        return "\t" if usual(r"\t") and not lined_up else None
    if usual(r"\d,\d") and usual(r",\s+[-+]?\d") and not usual(r"\."):
        return None
    return "," if usual(",") else None


def _has_decimal_commas(style: Style, rows: Sequence[tuple[int, list[str]]]) -> bool:
    every = ((i, _undressed(x)) for i, cells in rows for x in cells[:500])
    marked = [(i, x) for i, x in every if re.match(r"[-+]?\d*[.,]\d", x)]
    with_comma = [(i, cell) for i, cell in marked if "," in cell]
    if not with_comma:
        return False
    as_point = sum(bool(_POINT.fullmatch(cell)) for _, cell in marked)
    as_comma = sum(bool(_POINT.fullmatch(cell.translate(_SWAPPED))) for _, cell in marked)
    if as_point != as_comma:
        return as_comma > as_point
    if style.separator == ";" and len(with_comma) == len(marked):
        return True
    if style.separator == "," and len(with_comma) < len(marked):
        return False
    line, cell = with_comma[0]
    raise InputError(
        f"line {line}: the comma in '{cell:.40}' may be a decimal mark or may part thousands. "
        "Write numbers with a decimal point and nothing between the thousands."
    )
