"""Works out how a table's lines divide into cells, from a sample of them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from testbench.base.errors import InputError
from testbench.readers.tables.numbers import MISSING, is_number

MAX_INSPECTED_CHARACTERS = 2000
"""Only this much of a line is searched when its kind is guessed, since a row may be very long."""
MAX_INSPECTED_CELLS = 500
"""Only this many cells of a row are searched for their decimal mark."""

# A spreadsheet's #DIV/0! or ##### in the first cell is damage, not a comment.
COMMENT = re.compile(
    r"\s*(?:#(?!#{2,}[;,\t]\s*[-\d]|N/A|DIV/0|NUM!|VALUE!|REF!)|%|!|//|@|--\s|;(?!.*\w;))"
)
WORD = re.compile(r"(?<![\w.])(?!(?:nan|inf|infinity)\b)[^\W\d]\w*", re.IGNORECASE)
"""This matches a word, but not the letter of an exponent, nor NaN or infinity."""
CURRENCY = "$€£¥￥"
"""A spreadsheet's currency formats are a common source of negatives in brackets."""

_WRAPPER = re.compile(r"(?:np\.|numpy\.)?(?:float\d+|int\d+|array|tensor|mpf|Decimal)\(|\(ind\)")
_BRACKETED_EXPONENT = re.compile(r"(?<=\d)\(([-+]\d{1,3})\)")  # 1.23(-4), as in older papers
_UNCERTAINTY = re.compile(r"(\.\d{1,20})\((\d+)\)")  # 1.23(4) is not two numbers, nor surely one
_TO_ASCII = str.maketrans(
    dict.fromkeys("()（）[]{}\xa0\u202f\u2009", " ")
    | dict.fromkeys(CURRENCY, "")
    | dict.fromkeys("−－–‐‑‒▲△", "-")  # the triangles are Japanese spreadsheets'
    | {"│": "|", "．": ".", "，": ",", "’": "'"}
)
_NUMERAL = re.compile(r"(?<![\w.])\d*\.?\d+|\b(?:nan|inf)", re.IGNORECASE)
_BETWEEN_TOUCHING_NUMBERS = re.compile(r"(?<=\d)(?=[-+]\d*\.\d)")
_TRAILING_COMMENT = re.compile(r"\s(?:#\s|#[a-z]|%\s*[^\W\d]|!|//).*|\\\\.*")
_WITH_DECIMAL_POINT = re.compile(
    r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[a-zA-Z][-+]?\d+)?"
)
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[ ']\d{3})+(?:[.,]\d+)?")
_SPREADSHEET_NUMBER = re.compile(r"(- *)?(\d[\d.,' ]{0,40}?) ?(%)?(-)?")
_LABEL_WITH_DIGITS = re.compile(
    r"""
    [\d.]+ \s* [xX×*] \s* \d .*  # a mesh, as 2369x449
    | \d+ (?: [²³] | \^[23] )  # or as 64^3
    | [\d.]+ \s? [kM]  # a rounded count
    | \d+ [-/.:] \d+ [-/.:] \d .*  # a date or a clock
    | \d+ [-_\s]? (?! (?:[kmcµμn]?(?:m|s|g|J|N|Pa|K|Hz)|sec|min|h|rad|deg) (?:/|$) )
      (?! [eEdD][-+]?\d ) [^\W\d] .*  # 2nd or 3D, but not a number with its unit
    """,
    re.VERBOSE,
)
_SWAP_MARKS = str.maketrans(",.", ".,")


class NoRows(InputError):
    """The error for text that holds no table at all, as against a damaged one."""


def normalise(text: str) -> str:
    """Return text with ASCII signs, and without the brackets that printing an array leaves."""
    if "(" in text:
        text = _BRACKETED_EXPONENT.sub(r"e\1", _WRAPPER.sub(" ", text)).replace(",(", ",")
        text = _UNCERTAINTY.sub(r"\1±\2", text)
    return text.translate(_TO_ASCII)


@dataclass(frozen=True)
class Style:
    """The way in which a table's rows are written."""

    separator: str | None
    """The character between cells; or None for white space, with or without a comma before it."""
    decimal_comma: bool = False
    numeric: tuple[bool, ...] = ()
    """For each cell of a row, whether it holds a number."""
    example_line: int = 0
    """The first line that has just those cells."""
    trailing_blanks: int = 0
    """How many empty cells follow them on that line."""
    ignored: frozenset[int] = frozenset()
    """The columns that nobody will use, so whose cells may hold anything."""

    def split(self, line: str) -> list[str]:
        """Return the cells of a line that has been through `normalise`."""
        line = _TRAILING_COMMENT.sub("", line)
        if self.separator is None:
            line = _BETWEEN_TOUCHING_NUMBERS.sub(
                " ", f"{line.rstrip().rstrip(';')} ".replace(", ", " ")
            )
            return [cell.strip("\"',") for cell in line.split()]
        if self.separator == "|":
            line = line.strip().removeprefix("|").removesuffix("|")
        cells = line.split(self.separator)
        if '"' in line and len(line) < csv.field_size_limit():
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        cells = [cell.strip().strip("'\"") for cell in cells]
        while len(cells) > len(self.numeric) and not cells[-1]:
            cells.pop()
        if not any(self.numeric[len(cells) :]):  # A last column of remarks may be left empty.
            cells += [""] * (len(self.numeric) - len(cells))
        return cells

    def without_ignored_text(self, cells: list[str]) -> list[str]:
        """Return the cells with a dash for each that is ignored, where a number should be."""
        if not self.ignored or not any(is_number(self.standardise(cell)) for cell in cells):
            return cells
        return [
            "-" if j in self.ignored and numeric and not is_number(self.standardise(cell)) else cell
            for j, (cell, numeric) in enumerate(zip(cells, self.numeric, strict=False))
        ] + cells[len(self.numeric) :]

    def standardise(self, cell: str) -> str:
        """Return a cell with a decimal point, its sign in front, and no marks between thousands.

        If its commas make no sense, it gets a question mark, so that it won't parse as a number.
        """
        cell = _without_spreadsheet_format(cell)
        if _SPACED_THOUSANDS.fullmatch(cell):
            cell = re.sub("[ ']", "", cell)
        swapped = cell.translate(_SWAP_MARKS) if self.decimal_comma else cell
        if "," not in swapped:
            return swapped
        return swapped.replace(",", "") if _WITH_DECIMAL_POINT.fullmatch(swapped) else f"{cell}?"


def _without_spreadsheet_format(cell: str) -> str:
    """Return `- 5` and `5-` as -5, and `5%` as 5e-2."""
    match = _SPREADSHEET_NUMBER.fullmatch(cell)
    if not match:
        return cell
    leading_minus, number, percent, trailing_minus = match.groups()
    if leading_minus and trailing_minus:
        return cell
    if leading_minus or trailing_minus:
        number = f"-{number}"
    return f"{number}e-2" if percent else number


def find_style(
    numbered_lines: Sequence[tuple[int, str]],
    separator: str | None,
    find_ignored: Callable[[Style], frozenset[int]],
) -> Style:
    """Return the style of most of these lines. `separator` is given if the file declares one.

    `find_ignored` gets the style once its width is known, and returns the columns to pass over.
    """
    rows = _likely_rows(numbered_lines)
    if not rows:
        raise NoRows(
            "has no rows of two or more numbers. A table needs a column of times or steps, and "
            "one or more of values."
        )
    style = Style(
        separator or _find_separator([line[:MAX_INSPECTED_CHARACTERS] for _, line in rows])
    )
    split_rows = [(line_number, style.split(line)) for line_number, line in rows]

    # The rows are reversed so that, of two widths that are equally common, the later one wins.
    width = Counter(len(cells) for _, cells in reversed(split_rows)).most_common(1)[0][0]
    full_rows = [cells for _, cells in split_rows if len(cells) == width]
    example_line = next(line_number for line_number, cells in split_rows if len(cells) == width)
    style = replace(style, numeric=(True,) * width, example_line=example_line)
    ignored = find_ignored(style)
    used_cells = [
        (line_number, [cell for j, cell in enumerate(cells) if j not in ignored])
        for line_number, cells in split_rows
    ]
    style = replace(style, ignored=ignored, decimal_comma=_has_decimal_commas(style, used_cells))

    def holds_numbers(column: Sequence[str]) -> bool:
        words = [
            cell
            for cell in column
            if cell.lower() not in MISSING
            and not is_number(style.standardise(cell))
            and (WORD.match(cell) or _LABEL_WITH_DIGITS.fullmatch(cell))
        ]
        return any(column) and 2 * len(words) <= len(column)

    numeric = tuple(map(holds_numbers, zip(*full_rows, strict=True)))
    example = dict(rows)[example_line].rstrip(" ")
    blanks = len(example) - len(example.rstrip(style.separator or ""))
    remark_count = _count_remark_columns(numbered_lines, style, blanks)
    numeric += (False,) * remark_count
    blanks = max(blanks - remark_count, 0)
    return replace(style, numeric=numeric, trailing_blanks=blanks)


def _count_remark_columns(
    numbered_lines: Sequence[tuple[int, str]], style: Style, blanks: int
) -> int:
    """Return how many columns follow the usual ones, which are empty in most rows.

    They are ignored, or else hold words where the other rows end in `blanks` empty cells.
    """
    if not blanks and not style.ignored:
        return 0
    width = len(style.numeric)
    lines = (style.split(normalise(line)) for _, line in numbered_lines if not COMMENT.match(line))
    rows = [cells for cells in lines if any(is_number(style.standardise(c)) for c in cells[:width])]
    count = 0
    for j in range(width, min(max(map(len, rows), default=0), width + MAX_INSPECTED_CELLS)):
        column = [cells[j] for cells in rows if j < len(cells) and cells[j]]
        are_remarks = j < width + blanks and all(map(WORD.search, column))
        if not are_remarks and j not in style.ignored:
            break
        count += 1
    return count


def _likely_rows(numbered_lines: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """Return the normalised lines of only numbers or, if those are few, of mostly numbers."""
    only_numbers, mostly_numbers = [], []
    for line_number, line in numbered_lines:
        if COMMENT.match(line):
            continue
        text = normalise(line)
        numerals = len(_NUMERAL.findall(text[:MAX_INSPECTED_CHARACTERS]))
        words = len(WORD.findall(text[:MAX_INSPECTED_CHARACTERS]))
        if numerals > 1 and not words:
            only_numbers.append((line_number, text))
        # A cell of remarks may have any number of words.
        cells = re.split(r"[,;|\t]", text[:MAX_INSPECTED_CHARACTERS])
        if numerals > max(1, words - 2) or sum(map(is_number, cells)) > 1:
            mostly_numbers.append((line_number, text))
    return only_numbers if 3 * len(only_numbers) >= len(mostly_numbers) else mostly_numbers


def _find_separator(rows: Sequence[str]) -> str | None:
    """Return the character between the cells of most rows, or None for white space."""

    def in_most_rows(pattern: str) -> bool:
        return 2 * sum(1 for row in rows if re.search(pattern, row)) > len(rows)

    for mark in ";|&":
        if in_most_rows(rf"\S\s*[{mark}]\s*[^\s{mark}]"):
            return mark
    if in_most_rows(r"[\d.]\s+[-+]?\.?\d"):
        # Tabs keep the place of an empty cell, unless they are only there to line things up.
        lined_up = in_most_rows(r"\t\t|^\t|[\d.] +[-+]?\.?\d")
        return "\t" if in_most_rows(r"\t") and not lined_up else None
    if in_most_rows(r"\d,\d") and in_most_rows(r",\s+[-+]?\d") and not in_most_rows(r"\."):
        return None  # These are decimal commas, as in "0,5, 1,5".
    return "," if in_most_rows(",") else None


def _has_decimal_commas(style: Style, rows: Sequence[tuple[int, list[str]]]) -> bool:
    """Return whether the comma is the decimal mark, or raise InputError if that can't be told."""
    all_cells = (
        (line, _without_spreadsheet_format(cell))
        for line, cells in rows
        for cell in cells[:MAX_INSPECTED_CELLS]
    )
    with_mark = [(line, cell) for line, cell in all_cells if re.match(r"[-+]?\d*[.,]\d", cell)]
    with_comma = [(line, cell) for line, cell in with_mark if "," in cell]
    if not with_comma:
        return False
    valid_with_point = sum(1 for _, cell in with_mark if _WITH_DECIMAL_POINT.fullmatch(cell))
    valid_with_comma = sum(
        1 for _, cell in with_mark if _WITH_DECIMAL_POINT.fullmatch(cell.translate(_SWAP_MARKS))
    )
    if valid_with_point != valid_with_comma:
        return valid_with_comma > valid_with_point
    if style.separator == ";" and len(with_comma) == len(with_mark):
        return True
    if style.separator == "," and len(with_comma) < len(with_mark):
        return False
    line, cell = with_comma[0]
    raise InputError(
        f"line {line}: the comma in '{cell:.40}' may be a decimal mark or may separate thousands. "
        "Write numbers with a decimal point and nothing between the thousands."
    )
